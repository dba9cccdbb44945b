//! The `ctl-stat/1` document.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, Seek, Write};
use std::os::unix::process::ExitStatusExt;

use nix::sys::memfd::{MFdFlags, memfd_create};
use perftally_core::event::Event;
use perftally_core::evlist::FailureKind;
use perftally_core::target::Target;
use perftally_report::document;
use perftally_report::host::Host;
use serde_json::{Value, json};

use crate::counts::{Cell, Metric, Recipes, UnitKind};
use crate::fatal::Fatal;
use crate::regions::{EmptyCost, Region, shares};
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
    writer: Writer<'a>,
    file: File,
}

fn spool_failure(error: impl Display) -> Fatal {
    format!("cannot keep the runs: {error}").into()
}

impl<'a> Spool<'a> {
    pub fn new(events: &'a [Event]) -> Result<Spool<'a>, Fatal> {
        let file = memfd_create("ctl-stat-runs", MFdFlags::MFD_CLOEXEC).map_err(spool_failure)?.into();
        Ok(Spool { writer: Writer { events, recipes: Recipes::new(events) }, file })
    }

    pub fn add(&mut self, run: &Run) -> Result<(), Fatal> {
        let text = serde_json::to_vec(&self.writer.run(run)).map_err(spool_failure)?;
        self.file.write_all(&text).map_err(spool_failure)
    }

    pub fn into_runs(mut self) -> Result<Vec<Value>, Fatal> {
        self.file.rewind().map_err(spool_failure)?;
        let runs = serde_json::Deserializer::from_reader(BufReader::new(self.file)).into_iter();
        runs.collect::<Result<_, _>>().map_err(spool_failure)
    }
}

/// A whole number is written as one.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value < u64::MAX as f64 { (value as u64).into() } else { value.into() }
}

struct Writer<'a> {
    events: &'a [Event],
    recipes: Recipes,
}

impl Writer<'_> {
    fn run(&self, run: &Run) -> Value {
        let (status, usage) = run.outcome.unzip();
        let regions = run.regions.iter().zip(shares(&run.regions, run.elapsed_ns as f64));
        json!({
            "exit_code": status.and_then(|status| status.code()),
            "signal": status.and_then(|status| status.signal()),
            "timed_out": run.was_cut_short,
            "elapsed_ns": run.elapsed_ns,
            "enabled_ns": run.enabled_ns,
            "windows": run.windows,
            "user_ns": usage.map(|usage| usage.user.as_nanos() as u64),
            "system_ns": usage.map(|usage| usage.system.as_nanos() as u64),
            "max_rss_bytes": usage.map(|usage| usage.max_rss_bytes),
            "counters": self.counters(&run.cells),
            "unrecorded_region_calls": run.unrecorded_calls,
            "regions": regions.map(|(region, share)| self.region(region, share)).collect::<Value>(),
        })
    }

    fn region(&self, region: &Region, share: Option<f64>) -> Value {
        let [total, mean, least, most] = region.times_ns().map(|time| time.map(number));
        json!({
            "label": region.label(),
            "path": region.path.iter().map(|label| &**label).collect::<Value>(),
            "origin": region.origin.name(),
            "thread": (region.thread.kind == UnitKind::Thread).then_some(&region.thread.label),
            "calls": number(region.calls()),
            "recursive_calls": number(region.recursive_calls),
            "still_open": number(region.never_ended),
            "unmatched_ends": number(region.unmatched_ends),
            "wall_ns": total,
            "wall_mean_ns": mean,
            "wall_least_ns": least,
            "wall_most_ns": most,
            "share_of_parent": share,
            "counters": self.counters(&region.cells),
        })
    }

    fn counters(&self, cells: &[Cell]) -> Value {
        cells.iter().zip(self.recipes.apply(cells)).map(|(cell, metrics)| self.counter(cell, &metrics)).collect()
    }

    fn counter(&self, cell: &Cell, metrics: &[Metric]) -> Value {
        let (event, count) = (&self.events[cell.event], cell.count.as_ref().ok());
        let metric = |metric: &Metric| json!({"value": metric.value, "unit": format!("{}{}", if metric.is_percent { "% " } else { "" }, metric.unit)});
        let mut counter = json!({
            "event": event.name,
            "status": match cell.count.as_ref().map_err(|failure| failure.kind) {
                Ok(_) => "counted",
                Err(FailureKind::Unsupported) => "unsupported",
                Err(FailureKind::Denied) => "denied",
                Err(_) => "not-counted",
            },
            "value": count.map(|count| number(count.value)),
            "unit": event.unit,
            "scope": cell.scope,
            "source": if count.is_some_and(|count| count.is_from_rusage) { "rusage" } else { "perf" },
            "running_share": count.map(|count| count.running_share),
            "reason": cell.count.as_ref().err().map(|failure| &failure.reason),
            "metrics": metrics.iter().map(metric).collect::<Value>(),
        });
        if let Some(cgroup) = &event.cgroup {
            counter["cgroup"] = cgroup.as_str().into();
        }
        if cell.unit.kind != UnitKind::All {
            counter[cell.unit.kind.name()] = cell.unit.label.as_str().into();
        }
        counter
    }
}
