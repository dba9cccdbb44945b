//! Turns a table's records into regions, and reports what went wrong in it.

use std::ops::Range;
use std::rc::Rc;

use nix::errno::Errno;
use perftally_core::count::Reading;
use perftally_core::event::Event;
use perftally_core::evlist::{Evlist, Failure};
use perftally_region::internal::{MAX_DEPTH, MAX_LABEL_BYTES, RecordTotals, Shape, Snapshot};

use super::{Collected, Origin, Region, sort_as_tree};
use crate::counts::{Cell, Count, Unit, from_tool};
use crate::messages::Messages;
use crate::run::Plan;

/// Where an event's counts are in the table.
pub enum Placement {
    /// The columns of its parts.
    Counters(Range<usize>),
    Rusage(usize),
    Absent(Failure),
}

pub struct Source<'a> {
    pub origin: Origin,
    pub shape: Shape,
    /// One for each event.
    pub placements: &'a [Placement],
}

pub fn regions(words: &[u64], source: &Source, plan: &Plan, evlist: &Evlist, messages: &mut Messages) -> Collected {
    let snapshot = Snapshot::parse(words, source.shape);
    let unrecorded_calls = warn_of_losses(&snapshot, source.shape, messages);
    let mut regions: Vec<Region> = Vec::new();
    for record in &snapshot.records {
        let mut path = record.parent.map_or(Vec::new(), |parent| regions[parent].path.clone());
        path.push(record.label.as_str().into());
        let thread = Rc::new(match &record.thread {
            Some((tid, name)) => Unit::thread(name, (*tid).into()),
            None if source.shape.per_thread => Unit::thread("others", 0),
            None => Unit::default(),
        });
        let cell = |(position, event): (usize, &Event)| {
            let setting = evlist.setting(position).ok();
            let may_scale = !plan.no_scale && setting.is_some_and(|setting| setting.may_scale);
            let count = count(record, &snapshot, source.origin, &source.placements[position], event, may_scale);
            Cell::new(position, event, setting, count, record.wall_ns as f64)
        };
        regions.push(Region {
            origin: source.origin,
            cells: plan.events.iter().enumerate().map(cell).collect(),
            thread,
            path,
            timed_calls: record.calls as f64,
            recursive_calls: record.recursive_calls as f64,
            never_ended: record.never_ended as f64,
            unmatched_ends: record.unmatched_ends as f64,
            wall_ns: record.wall_ns as f64,
            wall_range_ns: record.wall_range_ns,
        });
    }
    for region in &regions {
        if region.never_ended > 0.0 {
            messages.warn(format!("region '{}' was left open; the unfinished calls are not counted", region.label()));
        }
        if region.unmatched_ends > 0.0 {
            messages.warn(format!("region '{}' is unbalanced: it was ended while it was not open", region.label()));
        }
    }
    sort_as_tree(&mut regions);
    Collected { regions, unrecorded_calls }
}

fn count(
    record: &RecordTotals,
    snapshot: &Snapshot,
    origin: Origin,
    placement: &Placement,
    event: &Event,
    may_scale: bool,
) -> Result<Count, Failure> {
    let columns = match (placement, event.tool) {
        (Placement::Absent(failure), _) => return Err(failure.clone()),
        _ if record.calls == 0 => return Err(Failure::not_counted("no call of the region finished")),
        (_, Some(tool)) => return from_tool(tool, record.wall_ns as f64, None),
        (Placement::Counters(columns), _) => columns.clone(),
        (Placement::Rusage(column), _) => *column..column + 1,
    };
    if let Some(column) = columns.clone().find(|&column| record.columns[column].missed > 0) {
        let cause =
            snapshot.errnos[column].map_or("its counter was closed or lost", |code| Errno::from_raw(code).desc());
        return Err(Failure::not_counted(format!("a thread could not count it in a region: {cause}")));
    }
    // Markers keep no times for a counter that cannot lack a slot: it ran as long as the region.
    let with_times = |reading: Reading| match (origin, reading.enabled_ns) {
        (Origin::Marker, 0) => {
            Reading { enabled_ns: record.wall_ns.max(1), running_ns: record.wall_ns.max(1), ..reading }
        }
        _ => reading,
    };
    let readings = record.columns[columns].iter().map(|total| with_times(total.reading));
    // The parts of a hybrid event follow one thread together, and share one enabled time.
    let pool = |all: Reading, part: Reading| {
        let mut pooled = Reading { enabled_ns: 0, ..all };
        pooled += part;
        pooled
    };
    let count = if event.is_hybrid() {
        Count::of(readings.reduce(pool).into_iter(), event, may_scale)
    } else {
        Count::of(readings, event, may_scale)
    };
    count.map(|count| Count { is_from_rusage: matches!(placement, Placement::Rusage(_)), ..count })
}

/// Returns how many calls were not recorded.
fn warn_of_losses(snapshot: &Snapshot, shape: Shape, messages: &mut Messages) -> u64 {
    let mut unrecorded: u64 = 0;
    let dropped = snapshot.dropped;
    for (calls, cause) in [
        (dropped.table_full, format!("there are too many labels: the limit is {} paths", shape.capacity)),
        (dropped.too_deep, format!("regions nest deeper than {MAX_DEPTH}")),
        (dropped.bad_label, format!("a label is empty, or longer than {MAX_LABEL_BYTES} bytes")),
        (dropped.reentered, "they came from a signal handler or an allocator, inside another marker".to_owned()),
    ] {
        if calls > 0 {
            unrecorded = unrecorded.saturating_add(calls);
            messages.warn_of_loss(format!("{calls} region calls were not recorded: {cause}"));
        }
    }
    if shape.per_thread && snapshot.records.iter().any(|record| record.thread.is_none()) {
        messages.warn("there are too many threads to show apart; the later ones are summed as others-0");
    }
    if snapshot.is_damaged {
        messages.warn_of_loss("the workload overwrote the regions' shared memory; damaged regions are left out, and the rest may be wrong");
    }
    unrecorded
}
