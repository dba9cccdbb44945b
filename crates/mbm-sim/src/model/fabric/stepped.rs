//! The reference fabric: every group moves its bytes each millisecond. It is slow and plainly right,
//! and shares no arithmetic with [`super::Lazy`].

use super::{Fabric, Tagged};
use crate::model::scenario::Scenario;
use crate::model::{GroupId, PerEvent, Rmid};

pub struct Stepped<'a> {
    scenario: &'a Scenario,
    now_ms: u64,
    movers: Vec<Mover>,
    tagged: Vec<Vec<Tagged>>,
}

#[derive(Clone, Default)]
struct Mover {
    rmid: Option<Rmid>,
    footprint: u64,
    segment: usize,
    /// Fractions of a byte, in units of 1 / the segment's length.
    carry: PerEvent<u64>,
    moved: PerEvent<u64>,
}

impl<'a> Stepped<'a> {
    pub fn new(scenario: &'a Scenario, rmids: usize) -> Self {
        let movers = scenario.footprints().into_iter().map(|footprint| Mover { footprint, ..Mover::default() });
        let tagged = vec![vec![Tagged::default(); scenario.hardware.domains]; rmids];
        Self { scenario, now_ms: 0, movers: movers.collect(), tagged }
    }

    fn move_bytes(&mut self) {
        for (mover, group) in self.movers.iter_mut().zip(&self.scenario.groups) {
            let current = group.traffic.segments().get(mover.segment);
            let Some(segment) = current.filter(|segment| segment.from_ms < self.now_ms) else { continue };
            let length = segment.to_ms - segment.from_ms;
            for event in 0..2 {
                let owed = mover.carry[event] + segment.bytes[event];
                let bytes = owed / length;
                mover.carry[event] = owed % length;
                if let Some(rmid) = mover.rmid {
                    let domains = match group.domain {
                        Some(domain) => &mut self.tagged[rmid][domain..=domain],
                        None => &mut self.tagged[rmid][..],
                    };
                    let count = domains.len() as u64;
                    for turn in 0..count {
                        let tagged = &mut domains[((mover.moved[event] + turn) % count) as usize];
                        let share = bytes / count + u64::from(turn < bytes % count);
                        tagged.bytes[event] += share;
                        if event == 0 {
                            tagged.live = mover.footprint.min(tagged.live + share);
                        }
                    }
                }
                mover.moved[event] += bytes;
            }
            if segment.to_ms == self.now_ms {
                mover.segment += 1;
            }
        }
    }

    fn evict(&mut self) {
        let due = self.scenario.hardware.cache.filter(|cache| self.now_ms.is_multiple_of(cache.half_life_ms));
        let Some(cache) = due else { return };
        for tagged in self.tagged.iter_mut().flatten() {
            tagged.evicted += tagged.stale.div_ceil(2);
            tagged.stale /= 2;
            tagged.bytes[0] -= tagged.written_back;
            tagged.written_back = (u128::from(tagged.evicted) * u128::from(cache.dirty_percent) / 100) as u64;
            tagged.bytes[0] += tagged.written_back;
        }
    }
}

impl Fabric for Stepped<'_> {
    fn advance(&mut self, _due_ms: u64) -> u64 {
        self.now_ms += 1;
        self.move_bytes();
        self.evict();
        self.now_ms
    }

    fn moved(&mut self, group: GroupId) -> PerEvent<u64> {
        self.movers[group].moved
    }

    fn tagged(&mut self, rmid: Rmid) -> &[Tagged] {
        &self.tagged[rmid]
    }

    fn tag(&mut self, group: GroupId, rmid: Rmid) {
        self.movers[group].rmid = Some(rmid);
    }

    fn untag(&mut self, group: GroupId, rmid: Rmid) {
        self.movers[group].rmid = None;
        let cache_bytes = self.scenario.hardware.cache.map_or(0, |cache| cache.bytes);
        for tagged in &mut self.tagged[rmid] {
            tagged.stale = cache_bytes.min(tagged.stale + tagged.live);
            tagged.live = 0;
        }
    }
}
