//! AMD's limited counters: a domain follows only some RMIDs, and drops one to follow another.

use rand::Rng;

use super::hardware::Replacement;
use super::{Rmid, seeded};

/// The counters of one domain.
pub struct Tracker {
    capacity: usize,
    replacement: Replacement,
    rng: rand_pcg::Pcg64Mcg,
    slots: Vec<Slot>,
    slot_of: Vec<Option<u32>>,
    /// Orders the uses, several of which may fall in one millisecond.
    sequence: u64,
}

struct Slot {
    rmid: Rmid,
    busy: bool,
    /// Among equally busy slots, the lowest is replaced first.
    rank: u64,
}

pub enum Claim {
    Kept,
    Started { evicted: Option<Rmid> },
}

impl Tracker {
    pub fn new(capacity: usize, rmids: usize, replacement: Replacement, seed: u64, domain: usize) -> Self {
        let rng = seeded(seed, 16 + domain as u64);
        Self { capacity, replacement, rng, slots: Vec::new(), slot_of: vec![None; rmids], sequence: 0 }
    }

    /// `rmid` is loaded on a CPU. A busy RMID is evicted only if none is idle.
    pub fn claim(&mut self, rmid: Rmid, busy: bool) -> Claim {
        if self.touch(rmid, busy) {
            return Claim::Kept;
        }
        let rank = if self.replacement == Replacement::Random { self.rng.random() } else { self.sequence };
        let slot = Slot { rmid, busy, rank };
        let (index, evicted) = if self.slots.len() < self.capacity {
            self.slots.push(slot);
            (self.slots.len() - 1, None)
        } else {
            let victim = (0..self.capacity).min_by_key(|&i| (self.slots[i].busy, self.slots[i].rank));
            let index = victim.expect("a domain has at least one counter");
            let evicted = std::mem::replace(&mut self.slots[index], slot).rmid;
            self.slot_of[evicted] = None;
            (index, Some(evicted))
        };
        self.slot_of[rmid] = Some(index as u32);
        Claim::Started { evicted }
    }

    /// Notes a use of `rmid`, and says whether it has a counter.
    pub fn touch(&mut self, rmid: Rmid, busy: bool) -> bool {
        self.sequence += 1;
        let Some(index) = self.slot_of[rmid] else { return false };
        let slot = &mut self.slots[index as usize];
        slot.busy = busy;
        match self.replacement {
            Replacement::LeastRecent => slot.rank = self.sequence,
            Replacement::Random => slot.rank = self.rng.random(),
            Replacement::Oldest => {}
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn victim(replacement: Replacement, first_is_busy: bool) -> Option<Rmid> {
        let mut tracker = Tracker::new(2, 4, replacement, 1, 0);
        tracker.claim(1, false);
        tracker.claim(2, false);
        tracker.touch(1, first_is_busy);
        match tracker.claim(3, true) {
            Claim::Started { evicted } => evicted,
            Claim::Kept => None,
        }
    }

    #[test]
    fn the_order_chooses_among_idle_rmids() {
        assert_eq!(victim(Replacement::LeastRecent, false), Some(2));
        assert_eq!(victim(Replacement::Oldest, false), Some(1));
        for &replacement in Replacement::ALL {
            assert_eq!(victim(replacement, true), Some(2));
        }
    }
}
