//! The metrics that perf derives without vendor tables.

use std::collections::BTreeMap;

use perftally_core::event::Event;

use super::Cell;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Metric {
    pub value: f64,
    pub unit: &'static str,
    pub decimals: usize,
    pub is_percent: bool,
}

/// An event, what it is divided by, and the name of that share.
const SHARES: [(&str, &str, &str); 9] = [
    ("branch-misses", "branches", "of all branches"),
    ("cache-misses", "cache-references", "of all cache refs"),
    ("L1-dcache-load-misses", "L1-dcache-loads", "of all L1-dcache accesses"),
    ("L1-icache-load-misses", "L1-icache-loads", "of all L1-icache accesses"),
    ("LLC-load-misses", "LLC-loads", "of all LL-cache accesses"),
    ("dTLB-load-misses", "dTLB-loads", "of all dTLB cache accesses"),
    ("iTLB-load-misses", "iTLB-loads", "of all iTLB cache accesses"),
    ("stalled-cycles-frontend", "cycles", "frontend cycles idle"),
    ("stalled-cycles-backend", "cycles", "backend cycles idle"),
];

/// Numbers are the positions of other events.
enum Recipe {
    Utilisation,
    Rate(usize),
    Frequency(usize),
    PerCycle(usize),
    /// The larger of these, over this event.
    StallsPer(Vec<usize>),
    Share(usize, &'static str),
}

impl Recipe {
    /// The unit, if it does not depend on the value.
    fn fixed_unit(&self) -> Option<&'static str> {
        match self {
            Recipe::Utilisation | Recipe::Rate(_) => None,
            Recipe::Frequency(_) => Some("GHz"),
            Recipe::PerCycle(_) => Some("insn per cycle"),
            Recipe::StallsPer(_) => Some("stalled cycles per insn"),
            Recipe::Share(_, unit) => Some(unit),
        }
    }
}

/// For each event, the metrics that the others allow.
pub struct Recipes(Vec<Vec<Recipe>>);

/// Whether a ratio of the two means anything: they must have been asked to count the same thing.
fn are_comparable(event: &Event, other: &Event) -> bool {
    let modifiers = |event: &Event| {
        let attr = event.parts.first().map(|part| part.attr).unwrap_or_default();
        [attr.exclude_user, attr.exclude_kernel, attr.exclude_hv, attr.exclude_host, attr.exclude_idle]
    };
    let kinds_of_core = |event: &Event| {
        event.parts.iter().filter(|_| event.is_hybrid()).map(|part| part.pmu.clone()).collect::<Vec<_>>()
    };
    modifiers(event) == modifiers(other)
        && event.cgroup == other.cgroup
        && (other.is_clock() || kinds_of_core(event) == kinds_of_core(other))
}

impl Recipes {
    pub fn new(events: &[Event]) -> Recipes {
        let names: Vec<Option<String>> = events.iter().map(Event::generic_name).collect();
        let mut by_name: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (position, name) in
            names.iter().enumerate().filter_map(|(position, name)| Some((position, name.as_deref()?)))
        {
            by_name.entry(if events[position].is_clock() { "clock" } else { name }).or_default().push(position);
        }
        let recipes = |(event, name): (&Event, &Option<String>)| {
            // A group's members are measured together, so they keep to their own.
            let partner = |name: &str| {
                let is_fit =
                    |&other: &usize| event.group == events[other].group && are_comparable(event, &events[other]);
                by_name.get(name)?.iter().copied().find(is_fit)
            };
            let share = SHARES.iter().find(|(own, ..)| Some(*own) == name.as_deref());
            let stalls: Vec<usize> =
                ["stalled-cycles-frontend", "stalled-cycles-backend"].into_iter().filter_map(partner).collect();
            let recipes = match (name.as_deref(), share) {
                _ if event.is_clock() => [Some(Recipe::Utilisation), None],
                _ if event.snapshot => [None, None],
                (Some("cycles"), _) => [partner("clock").map(Recipe::Frequency), None],
                (Some("instructions"), _) => {
                    [partner("cycles").map(Recipe::PerCycle), (!stalls.is_empty()).then_some(Recipe::StallsPer(stalls))]
                }
                (_, Some(&(_, whole, unit))) => [partner(whole).map(|whole| Recipe::Share(whole, unit)), None],
                _ => [partner("clock").map(Recipe::Rate), None],
            };
            recipes.into_iter().flatten().collect()
        };
        Recipes(events.iter().zip(&names).map(recipes).collect())
    }

    /// The event and unit of each column of `--metric-only`.
    pub fn fixed_ratios(&self) -> Vec<(usize, &'static str)> {
        let of_event = |(event, recipes): (usize, &Vec<Recipe>)| -> Vec<_> {
            recipes.iter().filter_map(|recipe| Some((event, recipe.fixed_unit()?))).collect()
        };
        self.0.iter().enumerate().flat_map(of_event).collect()
    }

    /// The metrics of each cell.
    pub fn apply(&self, cells: &[Cell]) -> Vec<Vec<Metric>> {
        let index: BTreeMap<_, &Cell> = cells.iter().map(|cell| ((cell.event, cell.unit.ids), cell)).collect();
        let metrics = |cell: &Cell| {
            let Ok(count) = &cell.count else { return Vec::new() };
            // Events that were switched on and off apart have no common ratio.
            let value_of = |event: &usize| {
                let other = index.get(&(*event, cell.unit.ids)).filter(|other| other.wall_ns == cell.wall_ns)?;
                Some(other.count.as_ref().ok()?.value)
            };
            let derive = |recipe: &Recipe| {
                let (value, decimals) = match recipe {
                    Recipe::Utilisation => (count.value / cell.wall_ns, 3),
                    Recipe::Rate(clock) => (count.value / value_of(clock)? * 1e9, 3),
                    Recipe::Frequency(clock) => (count.value / value_of(clock)?, 3),
                    Recipe::PerCycle(cycles) => (count.value / value_of(cycles)?, 2),
                    Recipe::StallsPer(stalls) => {
                        (stalls.iter().filter_map(value_of).reduce(f64::max)? / count.value, 2)
                    }
                    Recipe::Share(whole, _) => (count.value / value_of(whole)? * 100.0, 2),
                };
                let (value, unit) = match recipe {
                    Recipe::Rate(_) => per_second(value),
                    _ => (value, recipe.fixed_unit().unwrap_or("CPUs utilized")),
                };
                value.is_finite().then_some(Metric {
                    value,
                    unit,
                    decimals,
                    is_percent: matches!(recipe, Recipe::Share(..)),
                })
            };
            self.0[cell.event].iter().filter_map(derive).collect()
        };
        cells.iter().map(metrics).collect()
    }
}

fn per_second(rate: f64) -> (f64, &'static str) {
    let step =
        |(rate, unit): (f64, &'static str), larger| if rate > 1000.0 { (rate / 1000.0, larger) } else { (rate, unit) };
    ["K/sec", "M/sec", "G/sec"].into_iter().fold((rate, "/sec"), step)
}

#[cfg(test)]
mod tests {
    use perftally_core::{event, machine::Machine};

    use super::*;
    use crate::counts::Count;

    fn metrics(list: &str, values: &[f64]) -> Vec<String> {
        let mut events = Vec::new();
        event::parse(list, &Machine::at("/nonexistent"), &mut events).unwrap();
        let cell = |(at, event): (usize, &Event)| Cell::new(at, event, None, Ok(Count::exact(values[at], 1.0)), 2e9);
        let cells: Vec<Cell> = events.iter().enumerate().map(cell).collect();
        let shown = |metric: &Metric| format!("{:.*} {}", metric.decimals, metric.value, metric.unit);
        Recipes::new(&events)
            .apply(&cells)
            .iter()
            .map(|own| own.iter().map(shown).collect::<Vec<_>>().join(", "))
            .collect()
    }

    #[test]
    fn each_ratio_uses_its_own_partner() {
        let list = "task-clock,cycles,instructions,stalled-cycles-backend,branches,branch-misses,cs";
        let expected = [
            "0.500 CPUs utilized",
            "3.000 GHz",
            "2.00 insn per cycle, 0.25 stalled cycles per insn",
            "50.00 backend cycles idle",
            "2.000 M/sec",
            "1.00 of all branches",
            "1000.000 /sec",
        ];
        assert_eq!(metrics(list, &[1e9, 3e9, 6e9, 1.5e9, 2e6, 2e4, 1000.0]), expected);
    }

    #[test]
    fn no_ratio_mixes_scopes_or_groups_or_divides_by_zero() {
        assert_eq!(metrics("cycles:k,instructions:u,{cs},task-clock", &[1.0, 1.0, 1.0, 2e9])[..3], ["", "", ""]);
        assert_eq!(metrics("cycles,instructions", &[0.0, 5.0]), ["", ""]);
    }
}
