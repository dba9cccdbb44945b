//! Which tallies make up each row of a report. It is worked out once, so that an interval is cheap.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use perftally_core::count::Reading;
use perftally_core::event::{Event, Tool};
use perftally_core::evlist::{Evlist, Failure};
use perftally_core::machine::Machine;
use perftally_core::target::Place;
use perftally_core::workload::Usage;
use perftally_region::internal::UsageField;

use super::{Aggregation, Cell, Count, Unit, UnitKind, stand_in};

struct Row {
    event: usize,
    unit: Rc<Unit>,
    cpus: usize,
    tallies: Vec<usize>,
}

pub struct Layout {
    rows: Vec<Row>,
    may_scale: bool,
}

/// What was measured over one stretch of time.
pub struct Span<'a> {
    /// One for each tally.
    pub readings: &'a [Reading],
    /// For each event, how long counting was on.
    pub wall_ns: &'a [u64],
    /// Only if the stretch is the whole of a workload.
    pub usage: Option<&'a Usage>,
}

impl Layout {
    /// `places` are the target's: an event that has no counter is shown in each of their units.
    pub fn new(
        events: &[Event],
        evlist: &Evlist,
        places: &[Place],
        aggregation: Aggregation,
        may_scale: bool,
    ) -> Layout {
        let machine = Machine::host();
        let mut known: BTreeMap<(UnitKind, Place), Rc<Unit>> = BTreeMap::new();
        let mut unit_of = |kind: UnitKind, place: Place| {
            let unit = || Rc::new(Aggregation { kind, ..aggregation }.unit_of(place, &machine));
            known.entry((kind, place)).or_insert_with(unit).clone()
        };
        let mut sites: Vec<Vec<(Place, Option<usize>)>> = vec![Vec::new(); events.len()];
        for (position, tally) in evlist.tallies().iter().enumerate() {
            sites[tally.event].push((tally.place, Some(position)));
        }
        let mut rows = Vec::new();
        for (event, sites) in sites.iter_mut().enumerate() {
            if sites.is_empty() {
                // The tool's own events are shown once.
                let shown = if events[event].tool.is_some() { 1 } else { places.len() };
                sites.extend(places.iter().take(shown).map(|&place| (place, None)));
            }
            let by_core = events[event].per_core && aggregation.kind == UnitKind::Cpu;
            let mut units: BTreeMap<Rc<Unit>, (BTreeSet<Place>, Vec<usize>)> = BTreeMap::new();
            for &(place, tally) in sites.iter() {
                let (places, tallies) =
                    units.entry(unit_of(if by_core { UnitKind::Core } else { aggregation.kind }, place)).or_default();
                places.insert(place);
                tallies.extend(tally);
            }
            for (unit, (places, tallies)) in units {
                if !by_core {
                    rows.push(Row { event, unit, cpus: places.len(), tallies });
                } else if aggregation.shows_core_threads {
                    let row =
                        |place| Row { event, unit: unit_of(UnitKind::Cpu, place), cpus: 1, tallies: tallies.clone() };
                    rows.extend(places.into_iter().map(row));
                } else {
                    // It stands among the CPUs' rows, so it has their fields.
                    rows.push(Row {
                        event,
                        unit: Rc::new(Unit { kind: UnitKind::Cpu, ..(*unit).clone() }),
                        cpus: 1,
                        tallies,
                    });
                }
            }
        }
        if aggregation.kind.holds_cpus() {
            rows.sort_by(|a, b| a.unit.cmp(&b.unit));
        }
        Layout { rows, may_scale }
    }

    pub fn cells(&self, events: &[Event], evlist: &Evlist, span: &Span) -> Vec<Cell> {
        let cell = |row: &Row| {
            let (event, setting, wall_ns) = (&events[row.event], evlist.setting(row.event), span.wall_ns[row.event]);
            let count = match (event.tool, setting) {
                (_, Err(failure)) => from_usage(stand_in(event, failure), span.usage).ok_or_else(|| failure.clone()),
                _ if wall_ns == 0 => Err(Failure::not_counted(super::NEVER_ON)),
                (Some(tool), _) => from_tool(tool, wall_ns as f64, span.usage),
                (None, Ok(setting)) => Count::of(
                    row.tallies.iter().map(|&tally| span.readings[tally]),
                    event,
                    self.may_scale && setting.may_scale,
                ),
            };
            Cell {
                unit: row.unit.clone(),
                cpus: row.cpus,
                ..Cell::new(row.event, event, setting.ok(), count, wall_ns as f64)
            }
        };
        self.rows.iter().map(cell).collect()
    }
}

fn from_usage(field: Option<UsageField>, usage: Option<&Usage>) -> Option<Count> {
    let usage = usage?;
    let cpu_ns = (usage.user + usage.system).as_nanos() as f64;
    let value = match field? {
        UsageField::CpuTime => cpu_ns,
        UsageField::Faults => (usage.minor_faults + usage.major_faults) as f64,
        UsageField::MinorFaults => usage.minor_faults as f64,
        UsageField::MajorFaults => usage.major_faults as f64,
        UsageField::ContextSwitches => usage.context_switches as f64,
    };
    Some(Count { is_from_rusage: true, ..Count::exact(value, cpu_ns) })
}

pub fn from_tool(tool: Tool, wall_ns: f64, usage: Option<&Usage>) -> Result<Count, Failure> {
    let time = match (tool, usage) {
        (Tool::Duration, _) => return Ok(Count::exact(wall_ns, wall_ns)),
        (Tool::UserTime, Some(usage)) => usage.user,
        (Tool::SystemTime, Some(usage)) => usage.system,
        _ => return Err(Failure::not_counted("it is known only for the whole run of a command, with its children")),
    };
    let nanoseconds = time.as_nanos() as f64;
    Ok(Count { is_from_rusage: true, ..Count::exact(nanoseconds, nanoseconds) })
}
