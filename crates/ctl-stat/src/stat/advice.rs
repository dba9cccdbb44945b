//! What to tell the user about counts that are missing or partial.

use perftally_core::event::Event;
use perftally_core::evlist::{Failure, FailureKind};
use perftally_core::probe::Finding;

use crate::counts::{Cell, DID_NOT_RUN, NO_SLOT};
use crate::messages::Messages;
use crate::run::{Plan, Run, Start};

fn failures(cells: &[Cell]) -> impl Iterator<Item = (usize, &Failure)> {
    cells.iter().filter_map(|cell| Some((cell.event, cell.count.as_ref().err()?)))
}

pub fn warn_of_run(run: &Run, plan: &Plan, messages: &mut Messages) {
    if run.windows == 0 && run.regions.is_empty() {
        let cause = if matches!(plan.start, Start::After(_)) {
            "the run ended within the delay of -D"
        } else {
            "no 'enable' or 'begin' came before the end"
        };
        return messages.warn(format!("counting was never enabled: {cause}"));
    }
    let in_regions =
        run.regions.iter().filter(|region| region.timed_calls > 0.0).flat_map(|region| failures(&region.cells));
    for (event, failure) in failures(&run.cells).chain(in_regions) {
        if failure.kind == FailureKind::NotCounted && failure.reason != DID_NOT_RUN {
            messages.warn(format!("{} was not counted: {}", plan.events[event].name, failure.reason));
        }
    }
    if plan.has_markers && run.regions.iter().flat_map(|region| &region.cells).any(lacked_a_slot) {
        messages.warn(
            "under --regions a hardware event takes two slots, one for the run and one for the regions; \
             with four or fewer, the regions get theirs first and are exact",
        );
    }
}

fn lacked_a_slot(cell: &Cell) -> bool {
    cell.count.as_ref().map_or_else(|failure| failure.reason == NO_SLOT, |count| count.running_share < 0.99)
}

/// One line on the limit of the machine that cost the most, and where to read more.
pub fn hint(cells: &[Cell], restriction: Option<&Finding>) -> Option<String> {
    let of_kind = |kind| failures(cells).find(|(_, failure)| failure.kind == kind).map(|(_, failure)| failure);
    let (denied, unsupported) = (of_kind(FailureKind::Denied), of_kind(FailureKind::Unsupported));
    let finding = denied.and_then(|failure| failure.finding.as_ref()).or(restriction);
    match (finding.or(unsupported.and_then(|failure| failure.finding.as_ref())), unsupported) {
        (Some(finding), _) => {
            let first_step = finding.fix.split(';').next().unwrap_or_default();
            Some(format!("{}; {first_step} (see 'ctl-stat probe')", finding.message))
        }
        (None, Some(failure)) => Some(format!("an event is not supported: {} (see 'ctl-stat probe')", failure.reason)),
        (None, None) => None,
    }
}

/// Why `--strict` fails this run.
pub fn shortfall(run: &Run, events: &[Event]) -> Option<String> {
    let is_counted = |event: usize| run.cells.iter().any(|cell| cell.event == event && cell.count.is_ok());
    let whole_run =
        failures(&run.cells).filter(|&(event, failure)| failure.reason != DID_NOT_RUN || !is_counted(event));
    let in_regions = run
        .regions
        .iter()
        .flat_map(|region| failures(&region.cells))
        .filter(|(_, failure)| failure.reason != DID_NOT_RUN);
    let (event, failure) = whole_run.chain(in_regions).next()?;
    Some(format!("{} was not counted: {}", events[event].name, failure.reason))
}
