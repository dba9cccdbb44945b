//! Regions that `begin` and `end` commands mark. They use the markers' own table and rules, in private memory.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use perftally_core::count::Reading;
use perftally_core::evlist::{Evlist, Failure};
use perftally_region::internal::{Edge, MAX_COLUMNS, Meter, Shape, Stack, Table};

use super::tree::{self, Placement, Source};
use super::{Collected, MOST_PATHS, Origin};
use crate::messages::Messages;
use crate::run::Plan;

pub struct ControlRegions {
    shape: Shape,
    words: Vec<AtomicU64>,
    stack: Option<Stack>,
}

/// Counters that have just been read: one column for each event, over all its places.
struct Totals<'a>(&'a Evlist, Duration);

impl Meter for Totals<'_> {
    fn read(&mut self, _: Edge, readings: &mut [Option<Reading>]) -> u64 {
        readings.fill(Some(Reading::default()));
        for tally in self.0.tallies() {
            if let Some(Some(total)) = readings.get_mut(tally.event) {
                *total += tally.reading;
            }
        }
        self.1.as_nanos() as u64
    }
}

impl ControlRegions {
    pub fn new(events: usize) -> ControlRegions {
        let shape = Shape { columns: events.min(MAX_COLUMNS), capacity: MOST_PATHS, per_thread: false };
        let words = shape.first_words(&[]).into_iter().chain(std::iter::repeat(0)).take(shape.words());
        ControlRegions { shape, words: words.map(AtomicU64::new).collect(), stack: None }
    }

    pub fn is_open(&self) -> bool {
        self.stack.as_ref().is_some_and(Stack::is_open)
    }

    pub fn mark(&mut self, edge: Edge, label: &str, evlist: &Evlist, elapsed: Duration) {
        let table = Table::new(&self.words).expect("the table was made from its own shape");
        self.stack.get_or_insert_with(|| Stack::new(&table)).mark(
            edge,
            label.as_bytes(),
            &table,
            &mut Totals(evlist, elapsed),
        );
    }

    pub fn collect(&self, plan: &Plan, evlist: &Evlist, messages: &mut Messages) -> Collected {
        let place = |event: usize| match evlist.setting(event) {
            Err(failure) => Placement::Absent(failure.clone()),
            Ok(_) if event >= MAX_COLUMNS => Placement::Absent(super::shared::too_many_events()),
            Ok(_) if plan.events[event].snapshot => Placement::Absent(Failure::not_counted("a level has no total")),
            Ok(_) => Placement::Counters(event..event + 1),
        };
        let placements: Vec<Placement> = (0..plan.events.len()).map(place).collect();
        let words: Vec<u64> = self.words.iter().map(|word| word.load(Ordering::Relaxed)).collect();
        tree::regions(
            &words,
            &Source { origin: Origin::Control, shape: self.shape, placements: &placements },
            plan,
            evlist,
            messages,
        )
    }
}
