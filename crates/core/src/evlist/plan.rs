//! Which counters to open where, and which of them share a kernel group.

use std::collections::{BTreeMap, BTreeSet};

use crate::Error;
use crate::event::{Event, Part, SOFTWARE};
use crate::machine::Machine;
use crate::target::{Place, Target};

/// An event's position, and that of one of its parts.
pub(super) type PartId = (usize, usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Grouping {
    /// Software events, grouped unasked so that one read serves all.
    ForReading,
    /// The braces with this number.
    Asked(usize),
    Alone(PartId),
}

/// Parts that are opened together in each of `places`.
pub(super) struct Set {
    pub grouping: Grouping,
    pub parts: Vec<PartId>,
    pub places: Vec<Place>,
}

pub(super) fn sets(events: &[Event], target: &Target, places: &[Place], machine: &Machine) -> Result<Vec<Set>, Error> {
    // A running task could fork between two opens, and leave its child a partial group.
    let may_group_unasked = matches!(target, Target::Workload(_) | Target::Cpus(_));
    let spans_pmus = |group: usize| events.iter().any(|event| event.group == Some(group) && event.parts.len() > 1);
    let mut sets: Vec<Set> = Vec::new();
    let mut positions = BTreeMap::new();
    for (event_position, event) in events.iter().enumerate() {
        for (part_position, part) in event.parts.iter().enumerate() {
            let id = (event_position, part_position);
            let attr = &part.attr;
            let is_plain_software = attr.kind == SOFTWARE && !(attr.pinned || attr.exclusive);
            let (grouping, pmu) = match event.group {
                // A kernel group holds one hardware PMU, so each PMU gets its own copy of the braces.
                Some(group) => {
                    (Grouping::Asked(group), part.pmu.as_ref().filter(|_| part.machine_wide || spans_pmus(group)))
                }
                None if is_plain_software && may_group_unasked => (Grouping::ForReading, None),
                None => (Grouping::Alone(id), None),
            };
            let position = *positions.entry((grouping, pmu, &event.cgroup)).or_insert(sets.len());
            if position == sets.len() {
                sets.push(Set {
                    grouping,
                    parts: Vec::new(),
                    places: places_of(event, part, target, places, machine)?,
                });
            }
            sets[position].parts.push(id);
        }
    }
    Ok(sets)
}

fn places_of(
    event: &Event,
    part: &Part,
    target: &Target,
    places: &[Place],
    machine: &Machine,
) -> Result<Vec<Place>, Error> {
    let mut places = match &part.cpus {
        Some(own) if matches!(target, Target::Cpus(_)) => {
            own.iter().map(Place::Cpu).filter(|cpu| places.contains(cpu)).collect()
        }
        Some(own) if part.machine_wide => own.iter().map(Place::Cpu).collect(),
        _ if event.cgroup.is_some() && !matches!(target, Target::Cpus(_)) => {
            return Err(Error::new("a cgroup can be counted on CPUs only, not on tasks"));
        }
        _ => places.to_vec(),
    };
    if event.per_package {
        let mut seen = BTreeSet::new();
        places.retain(|place| match *place {
            Place::Cpu(cpu) => {
                let location = machine.location(cpu);
                seen.insert((location.socket, location.die))
            }
            Place::Thread(_) => true,
        });
    }
    Ok(places)
}
