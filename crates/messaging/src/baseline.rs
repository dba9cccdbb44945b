//! Reads a saved result, and compares today's with it.

use std::path::Path;

use perftally_report::document;
use perftally_report::host::Host;
use perftally_report::stats::{self, Criteria, MIN_RUNS_FOR_RATIO};
use serde::Deserialize;
use serde_json::Value;

use crate::config::Config;
use crate::result::{Change, METRICS, Metric, SCHEMA, SWEEP_SCHEMA, Series, TOTAL};

pub struct Baseline {
    host: Host,
    saved: Vec<Series>,
}

impl Baseline {
    /// Fails unless the file has runs of at least one of `wanted`.
    pub fn load(path: &Path, wanted: &[Config]) -> Result<Baseline, String> {
        let document = document::load(path, &[SCHEMA, SWEEP_SCHEMA]).map_err(|error| format!("baseline {error}"))?;
        let refuse = |cause| format!("baseline {}: {cause}", path.display());
        let baseline = Baseline::read(&document).map_err(refuse)?;
        if !wanted.iter().any(|config| baseline.find(config).is_some()) {
            let (then, now) = (baseline.saved[0].config, wanted[0]);
            return Err(refuse(format!("it was measured with {then}, not {now}; only equal loads can be compared")));
        }
        Ok(baseline)
    }

    fn read(document: &Value) -> Result<Baseline, String> {
        let results = match document["schema"].as_str() {
            Some(SWEEP_SCHEMA) => items(document, "results")?,
            _ => std::slice::from_ref(document),
        };
        let host = Option::deserialize(&document["host"]).map_err(|error| format!("\"host\": {error}"))?;
        Ok(Baseline {
            host: host.unwrap_or_default(),
            saved: results.iter().map(read_series).collect::<Result<_, _>>()?,
        })
    }

    fn find(&self, config: &Config) -> Option<&Series> {
        self.saved.iter().find(|series| series.config == *config)
    }

    /// Fills in the changes of each series, and returns the warnings.
    pub fn compare(&self, all: &mut [Series], margin: f64) -> Vec<String> {
        let mut warnings = Vec::new();
        let differences = Host::detect().differences(&self.host);
        if !differences.is_empty() {
            warnings.push(format!("the baseline is from a different host ({})", differences.join("; ")));
        }
        let compared =
            |series: &Series| -> Vec<&Metric> { series.metrics().filter(|metric| metric.is_compared).collect() };
        let matched = all.iter().filter(|series| self.find(&series.config).is_some());
        let criteria = Criteria::new(margin, matched.map(|series| compared(series).len()).sum());
        for series in all {
            let Some(saved) = self.find(&series.config) else {
                warnings.push(format!("the baseline has no runs of {}", series.config));
                continue;
            };
            if saved.runs.len().max(series.runs.len()) < MIN_RUNS_FOR_RATIO {
                warnings.push(format!("a verdict on {} needs at least -r {MIN_RUNS_FOR_RATIO}", series.config));
            }
            let change = |metric| {
                let before = saved.samples(metric);
                let comparison = stats::unpaired(&before, &series.samples(metric), criteria);
                Change { metric, baseline_median: stats::median(&before), comparison }
            };
            series.changes = compared(series).into_iter().map(change).collect();
        }
        warnings
    }
}

fn items<'a>(object: &'a Value, key: &str) -> Result<&'a [Value], String> {
    let items = object[key].as_array().filter(|items| !items.is_empty());
    items.map(Vec::as_slice).ok_or_else(|| format!("\"{key}\" is missing, empty or not a list"))
}

fn read_series(result: &Value) -> Result<Series, String> {
    let config = Config::deserialize(&result["config"]).map_err(|error| format!("\"config\": {error}"))?;
    let runs = items(result, "runs")?;
    for (number, run) in (1..).zip(runs) {
        for metric in METRICS {
            let value = metric.find(run);
            let is_needed = metric.key == TOTAL.key;
            let is_usable = value.as_f64().is_some_and(|value| value > 0.0 || (value == 0.0 && !is_needed));
            if !is_usable && (is_needed || !value.is_null()) {
                return Err(format!("run {number}: \"{}\" is {value}, which is not a measurement", metric.key));
            }
        }
    }
    Ok(Series { runs: runs.to_vec(), ..Series::new(config) })
}
