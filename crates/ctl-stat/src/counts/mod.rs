//! Counts as they are reported: by event and unit, scaled, averaged, with their metrics.

mod layout;
mod mean;
mod metrics;
mod unit;

use std::rc::Rc;

use perftally_core::count::Reading;
use perftally_core::event::{Event, Tool};
use perftally_core::evlist::{Failure, FailureKind, Setting};
use perftally_region::internal::UsageField;

pub use layout::{Layout, Span, from_tool};
pub use mean::{CellMeans, Mean};
pub use metrics::{Metric, Recipes};
pub use unit::{Aggregation, Unit, UnitKind};

/// The reason for a counter whose clock never started. It is no fault, so it gets no warning.
pub const DID_NOT_RUN: &str = "the target did not run while counting was on";
const NEVER_ON: &str = "counting was never switched on";
pub const NO_SLOT: &str = "it never got a hardware slot; count fewer events at once, or turn off kernel.nmi_watchdog";

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Count {
    /// In the event's unit.
    pub value: f64,
    pub running_ns: f64,
    pub running_share: f64,
    pub is_from_rusage: bool,
    /// The standard error of a mean, in percent of it.
    pub spread: Option<f64>,
}

impl Count {
    pub fn exact(value: f64, running_ns: f64) -> Count {
        Count { value, running_ns, running_share: 1.0, is_from_rusage: false, spread: None }
    }

    /// The sum of `readings`. Each is scaled by its own times, since each had its own share of a slot.
    pub fn of(readings: impl Iterator<Item = Reading>, event: &Event, may_scale: bool) -> Result<Count, Failure> {
        let (mut total, mut value) = (Reading::default(), 0.0);
        for reading in readings {
            total += reading;
            value += reading.scaled().filter(|_| may_scale && !event.snapshot).unwrap_or(reading.value) as f64;
        }
        match total.running_share() {
            // The kernel can leave the clock of a cgroup's counter at 0 while it counts.
            None if total.value > 0 => Ok(Count::exact(value * event.scale, 0.0)),
            None => Err(Failure::not_counted(DID_NOT_RUN)),
            Some(0.0) if event.is_hybrid() && event.parts.len() == 1 => {
                Err(Failure::not_counted("it got no slot, or the target never ran on that kind of core"))
            }
            Some(0.0) => Err(Failure::not_counted(NO_SLOT)),
            Some(running_share) => {
                Ok(Count { running_share, ..Count::exact(value * event.scale, total.running_ns as f64) })
            }
        }
    }
}

/// One event in one unit.
#[derive(Debug, Clone)]
pub struct Cell {
    /// The event's position in the list.
    pub event: usize,
    pub unit: Rc<Unit>,
    /// How many of the unit's CPUs were counted.
    pub cpus: usize,
    pub count: Result<Count, Failure>,
    pub scope: &'static str,
    /// The kernel had to be left out.
    pub is_narrowed: bool,
    /// How long counting was on for the event.
    pub wall_ns: f64,
}

impl Cell {
    pub fn new(
        position: usize,
        event: &Event,
        setting: Option<&Setting>,
        count: Result<Count, Failure>,
        wall_ns: f64,
    ) -> Cell {
        let opened = setting.and_then(|setting| setting.attrs.iter().flatten().next());
        Cell {
            event: position,
            unit: Rc::default(),
            cpus: 0,
            count,
            scope: match event.tool {
                Some(Tool::UserTime) => "user",
                Some(Tool::SystemTime) => "kernel",
                _ => opened.or(event.parts.first().map(|part| &part.attr)).map_or("user+kernel", |attr| attr.scope()),
            },
            is_narrowed: setting.is_some_and(|setting| setting.is_narrowed),
            wall_ns,
        }
    }
}

/// What the kernel's accounting can give in place of an event that was denied.
pub fn stand_in(event: &Event, failure: &Failure) -> Option<UsageField> {
    let is_whole = event.parts.first()?.attr.scope() == "user+kernel";
    if failure.kind != FailureKind::Denied || !is_whole {
        return None;
    }
    Some(match event.generic_name()?.as_str() {
        "task-clock" | "cpu-clock" => UsageField::CpuTime,
        "page-faults" => UsageField::Faults,
        "minor-faults" => UsageField::MinorFaults,
        "major-faults" => UsageField::MajorFaults,
        "context-switches" => UsageField::ContextSwitches,
        _ => return None,
    })
}
