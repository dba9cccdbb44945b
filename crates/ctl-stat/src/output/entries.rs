//! A run as the `ctl-stat/1` document stores it. The names of the fields are its keys.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;

use perftally_core::event::Event;
use perftally_core::evlist::FailureKind;
use serde::Serialize;
use serde_json::Value;

use crate::counts::{Cell, Metric, Recipes, UnitKind};
use crate::regions::{Region, shares};
use crate::run::Run;

#[derive(Serialize)]
pub struct RunEntry<'a> {
    exit_code: Option<i32>,
    signal: Option<i32>,
    timed_out: bool,
    elapsed_ns: u64,
    enabled_ns: u64,
    windows: u64,
    user_ns: Option<u64>,
    system_ns: Option<u64>,
    max_rss_bytes: Option<u64>,
    counters: Vec<CounterEntry<'a>>,
    regions: Vec<RegionEntry<'a>>,
    unrecorded_region_calls: u64,
}

#[derive(Serialize)]
struct RegionEntry<'a> {
    label: String,
    path: Vec<&'a str>,
    origin: &'static str,
    thread: Option<&'a str>,
    calls: Value,
    recursive_calls: Value,
    still_open: Value,
    unmatched_ends: Value,
    wall_ns: Option<Value>,
    wall_mean_ns: Option<Value>,
    wall_least_ns: Option<Value>,
    wall_most_ns: Option<Value>,
    share_of_parent: Option<f64>,
    counters: Vec<CounterEntry<'a>>,
}

#[derive(Serialize)]
struct CounterEntry<'a> {
    event: &'a str,
    status: &'static str,
    value: Option<Value>,
    unit: &'a str,
    scope: &'static str,
    source: &'static str,
    running_share: Option<f64>,
    reason: Option<&'a str>,
    metrics: Vec<MetricEntry>,
    /// The cgroup and the unit of aggregation, where they apply.
    #[serde(flatten)]
    place: BTreeMap<&'static str, &'a str>,
}

#[derive(Serialize)]
struct MetricEntry {
    value: f64,
    unit: String,
}

/// A whole number is written as one.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value < u64::MAX as f64 { (value as u64).into() } else { value.into() }
}

impl<'a> RunEntry<'a> {
    pub fn new(run: &'a Run, events: &'a [Event], recipes: &Recipes) -> RunEntry<'a> {
        let counters = |cells: &'a [Cell]| {
            let entry =
                |(cell, metrics): (&'a Cell, Vec<Metric>)| CounterEntry::new(cell, &events[cell.event], &metrics);
            cells.iter().zip(recipes.apply(cells)).map(entry).collect()
        };
        let (status, usage) = run.outcome.unzip();
        let regions = run.regions.iter().zip(shares(&run.regions, run.elapsed_ns as f64));
        RunEntry {
            exit_code: status.and_then(|status| status.code()),
            signal: status.and_then(|status| status.signal()),
            timed_out: run.was_cut_short,
            elapsed_ns: run.elapsed_ns,
            enabled_ns: run.enabled_ns,
            windows: run.windows,
            user_ns: usage.map(|usage| usage.user.as_nanos() as u64),
            system_ns: usage.map(|usage| usage.system.as_nanos() as u64),
            max_rss_bytes: usage.map(|usage| usage.max_rss_bytes),
            counters: counters(&run.cells),
            regions: regions.map(|(region, share)| RegionEntry::new(region, share, counters(&region.cells))).collect(),
            unrecorded_region_calls: run.unrecorded_calls,
        }
    }
}

impl<'a> RegionEntry<'a> {
    fn new(region: &'a Region, share_of_parent: Option<f64>, counters: Vec<CounterEntry<'a>>) -> RegionEntry<'a> {
        let [wall_ns, wall_mean_ns, wall_least_ns, wall_most_ns] = region.times_ns().map(|time| time.map(number));
        RegionEntry {
            label: region.label(),
            path: region.path.iter().map(|label| &**label).collect(),
            origin: region.origin.name(),
            thread: (region.thread.kind == UnitKind::Thread).then_some(&region.thread.label),
            calls: number(region.calls()),
            recursive_calls: number(region.recursive_calls),
            still_open: number(region.never_ended),
            unmatched_ends: number(region.unmatched_ends),
            wall_ns,
            wall_mean_ns,
            wall_least_ns,
            wall_most_ns,
            share_of_parent,
            counters,
        }
    }
}

impl<'a> CounterEntry<'a> {
    fn new(cell: &'a Cell, event: &'a Event, metrics: &[Metric]) -> CounterEntry<'a> {
        let count = cell.count.as_ref().ok();
        let metric = |metric: &Metric| MetricEntry {
            value: metric.value,
            unit: [if metric.is_percent { "% " } else { "" }, metric.unit].concat(),
        };
        let cgroup = event.cgroup.as_deref().map(|name| ("cgroup", name));
        let unit = (cell.unit.kind != UnitKind::All).then(|| (cell.unit.kind.name(), cell.unit.label.as_str()));
        CounterEntry {
            event: &event.name,
            status: match cell.count.as_ref().map_err(|failure| failure.kind) {
                Ok(_) => "counted",
                Err(FailureKind::Unsupported) => "unsupported",
                Err(FailureKind::Denied) => "denied",
                Err(_) => "not-counted",
            },
            value: count.map(|count| number(count.value)),
            unit: &event.unit,
            scope: cell.scope,
            source: if count.is_some_and(|count| count.is_from_rusage) { "rusage" } else { "perf" },
            running_share: count.map(|count| count.running_share),
            reason: cell.count.as_ref().err().map(|failure| failure.reason.as_str()),
            metrics: metrics.iter().map(metric).collect(),
            place: cgroup.into_iter().chain(unit).collect(),
        }
    }
}
