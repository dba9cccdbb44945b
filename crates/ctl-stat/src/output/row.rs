//! One line of a report, before any format.

use std::borrow::Cow;
use std::time::Duration;

use perftally_core::event::Event;
use perftally_core::evlist::FailureKind;

use crate::counts::{Cell, Count, Metric, Unit};

/// In the place of the metric's unit, since perf's rows have no field for the source.
pub const RUSAGE_MARK: &str = "(rusage)";

#[derive(Debug, Clone, Copy)]
pub enum Stamp {
    None,
    Interval(Duration),
    Summary,
}

pub struct Row<'a> {
    pub event: usize,
    /// The region's path, for a row of one.
    pub region: Option<&'a str>,
    pub unit: &'a Unit,
    pub cpus: usize,
    /// The value is in `value_unit`.
    pub count: Result<Count, FailureKind>,
    pub decimals: usize,
    pub value_unit: &'a str,
    pub name: Cow<'a, str>,
    /// Every row has one, perhaps empty, if any event is in a cgroup.
    pub cgroup: Option<&'a str>,
    pub metrics: Vec<Metric>,
}

impl<'a> Row<'a> {
    pub fn new(cell: &'a Cell, events: &'a [Event], metrics: Vec<Metric>, has_cgroups: bool) -> Row<'a> {
        let event = &events[cell.event];
        let (divisor, value_unit) = if event.is_clock() { (1e6, "msec") } else { (1.0, event.unit.as_str()) };
        let shown = |count: &Count| Count {
            value: count.value / divisor,
            // A tool event has no other source, so perf's row stands as it is.
            is_from_rusage: count.is_from_rusage && event.tool.is_none(),
            ..*count
        };
        Row {
            event: cell.event,
            region: None,
            unit: &cell.unit,
            cpus: cell.cpus,
            count: cell.count.as_ref().map(shown).map_err(|failure| failure.kind),
            decimals: if event.is_clock() || event.scale.fract() != 0.0 { 2 } else { 0 },
            value_unit,
            name: if cell.is_narrowed { event.user_only_name().into() } else { event.name.as_str().into() },
            cgroup: has_cgroups.then(|| event.cgroup.as_deref().unwrap_or_default()),
            metrics,
        }
    }

    /// The value for a program. Only perf's two words stand for a missing one, since parsers know those.
    pub fn machine_value(&self, decimals: usize) -> String {
        match self.count {
            Ok(count) => format!("{:.decimals$}", count.value),
            Err(FailureKind::Unsupported) => "<not supported>".to_owned(),
            Err(_) => "<not counted>".to_owned(),
        }
    }

    /// The spread, the running time and the percentage running, with perf's values for a missing count.
    pub fn statistics(&self) -> (f64, f64, f64) {
        self.count.map_or((0.0, 0.0, 100.0), |count| {
            (count.spread.unwrap_or(0.0), count.running_ns, count.running_share * 100.0)
        })
    }

    pub fn is_from_rusage(&self) -> bool {
        self.count.is_ok_and(|count| count.is_from_rusage)
    }
}

/// Seconds with nine decimals, exact however long the run.
pub fn seconds(time: Duration) -> String {
    format!("{}.{:09}", time.as_secs(), time.subsec_nanos())
}
