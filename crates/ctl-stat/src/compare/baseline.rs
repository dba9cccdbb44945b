//! A saved result, from counting or from comparing.

use std::path::Path;

use perftally_report::document;
use perftally_report::host::Host;
use serde::Deserialize;
use serde_json::Value;

use super::samples::Side;
use crate::fatal::Fatal;
use crate::messages::Messages;
use crate::output;

pub struct Baseline {
    name: String,
    host: Host,
    /// One for each command; never empty.
    results: Vec<Value>,
}

impl Baseline {
    /// Refuses a file that cannot serve, before anything is measured.
    pub fn load(path: &Path) -> Result<Baseline, Fatal> {
        let mut saved = document::load(path, &[output::document::SCHEMA, super::SCHEMA])?;
        let name = path.display().to_string();
        let host = Host::deserialize(&saved["host"]).unwrap_or_default();
        let results = match saved["results"].take() {
            Value::Array(results) if !results.is_empty() => results,
            _ => vec![saved],
        };
        for result in &results {
            if Side::read(&name, result, false).map_err(|cause| format!("{name}: {cause}"))?.runs == 0 {
                return Err(format!("{name}: it holds no run that succeeded").into());
            }
        }
        Ok(Baseline { name, host, results })
    }

    pub fn event_names(&self) -> Vec<&str> {
        let counters = self.results[0]["runs"][0]["counters"].as_array().into_iter().flatten();
        let mut seen = std::collections::BTreeSet::new();
        counters.filter_map(|counter| counter["event"].as_str()).filter(|name| seen.insert(*name)).collect()
    }

    /// The saved runs of the same command, or else of the first.
    pub fn side_for(&self, new: &Side, regions_only: bool, messages: &mut Messages) -> Result<Side, Fatal> {
        let name = &self.name;
        let same = self.results.iter().find(|result| result["name"] == new.name);
        if same.is_none() && self.results.len() > 1 {
            messages.warn(format!("{name} does not hold '{}', so its first command is the baseline", new.name));
        }
        let side = Side::read(name, same.unwrap_or(&self.results[0]), regions_only)?;
        let differences = Host::detect().differences(&self.host);
        if !differences.is_empty() {
            messages.warn(format!("the baseline is from a different host ({})", differences.join("; ")));
        }
        if side.no_aslr.is_some() && side.no_aslr != new.no_aslr {
            messages.warn("only one of the baseline and this run has --no-aslr, which itself changes counts");
        }
        if side.failed_runs > 0 {
            messages.warn(format!("{} of the baseline's runs failed, and are left out", side.failed_runs));
        }
        Ok(side)
    }
}
