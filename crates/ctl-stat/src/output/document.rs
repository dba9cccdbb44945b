//! The `ctl-stat/1` document.

use std::fmt::Display;
use std::fs::File;
use std::io::{Read, Seek, Write};

use nix::sys::memfd::{MFdFlags, memfd_create};
use perftally_core::event::Event;
use perftally_core::target::Target;
use perftally_report::document;
use perftally_report::host::Host;
use serde_json::{Value, json};

use super::entries::RunEntry;
use crate::counts::Recipes;
use crate::fatal::Fatal;
use crate::regions::EmptyCost;
use crate::run::{Plan, Run};

pub const SCHEMA: &str = "ctl-stat/1";

pub fn render(plan: &Plan, runs: Vec<Value>, costs: &[EmptyCost], warnings: &[String]) -> String {
    let cost =
        |cost: &EmptyCost| json!({"origin": cost.origin.name(), "cost_ns": cost.cost_ns, "reported_ns": cost.seen_ns});
    let mut body = result(plan, runs);
    body["empty_regions"] = costs.iter().map(cost).collect();
    body["warnings"] = warnings.into();
    document::render(SCHEMA, Some(&Host::detect()), &body)
}

/// What was counted, and its runs: the part that `ctl-stat compare` stores for each command.
pub fn result(plan: &Plan, runs: Vec<Value>) -> Value {
    let mut result = json!({
        "command": plan.command.iter().map(|word| word.to_string_lossy()).collect::<Value>(),
        "target": match plan.target {
            None => "command",
            Some(Target::Cpus(_)) => "cpus",
            Some(_) => "tasks",
        },
        "inherit": !plan.no_inherit,
        "no_aslr": plan.fixed_addresses,
    });
    result["runs"] = runs.into();
    result
}

/// Finished runs as JSON, kept outside the tool's own memory. A forked child starts with its parent's
/// resident pages, so a tool that grew would raise the peak memory of later runs.
pub struct Spool<'a> {
    events: &'a [Event],
    recipes: Recipes,
    file: File,
}

fn spool_failure(error: impl Display) -> Fatal {
    format!("cannot keep the runs: {error}").into()
}

impl<'a> Spool<'a> {
    pub fn new(events: &'a [Event]) -> Result<Spool<'a>, Fatal> {
        let file = memfd_create("ctl-stat-runs", MFdFlags::MFD_CLOEXEC).map_err(spool_failure)?.into();
        Ok(Spool { events, recipes: Recipes::new(events), file })
    }

    pub fn add(&mut self, run: &Run) -> Result<(), Fatal> {
        let text = serde_json::to_vec(&RunEntry::new(run, self.events, &self.recipes)).map_err(spool_failure)?;
        self.file.write_all(&text).map_err(spool_failure)
    }

    pub fn into_runs(mut self) -> Result<Vec<Value>, Fatal> {
        self.file.rewind().map_err(spool_failure)?;
        let mut text = String::new();
        self.file.read_to_string(&mut text).map_err(spool_failure)?;
        let runs = serde_json::Deserializer::from_str(&text).into_iter();
        runs.collect::<Result<_, _>>().map_err(spool_failure)
    }
}
