//! An agent in user space that drives resctrl: without rotation, or rotating groups, tasks or counters.

use std::collections::VecDeque;

use super::pool::Pool;
use super::queue::Queue;
use super::{Kind, Manager};
use crate::model::GroupId;
use crate::model::fabric::Fabric;
use crate::model::machine::Machine;
use crate::model::outcome::Status;
use crate::model::scenario::Scenario;

pub struct Agent {
    kind: Kind,
    slice_ms: Option<u64>,
    pool: Pool,
    waiting: Queue,
    /// Groups being counted under rotation, the longest first.
    holders: VecDeque<GroupId>,
    /// Assignable counters not in use, or else how many more groups the hardware can count at once.
    room: usize,
    /// `None` until a group gets its turn, so that time in limbo is not taken out of the slice.
    slice_ends_ms: Option<u64>,
}

impl Agent {
    pub fn new(scenario: &Scenario) -> Self {
        let (policy, hardware) = (&scenario.policy, &scenario.hardware);
        let room = match policy.kind {
            Kind::AssignedCounters => hardware.assignable_counters.unwrap_or(0),
            _ => hardware.countable_groups(),
        };
        Self {
            kind: policy.kind,
            slice_ms: policy.slice_ms,
            // Moving tasks needs no more resctrl groups than can be counted.
            pool: Pool::new(if policy.kind == Kind::MoveTasks { room + 1 } else { hardware.rmids }, policy.limbo_ms),
            waiting: Queue::new(policy.order, scenario.seed),
            holders: VecDeque::new(),
            room,
            slice_ends_ms: None,
        }
    }

    fn room_needed(&self, scenario: &Scenario, group: GroupId) -> usize {
        if self.kind == Kind::AssignedCounters { scenario.groups[group].events.len() } else { 1 }
    }

    fn start_turns<F: Fabric>(&mut self, machine: &mut Machine<F>) {
        while self.room > 0 && (self.kind == Kind::AssignedCounters || self.pool.has_free()) {
            let Some(group) = self.waiting.peek() else { return };
            let Some(room) = self.room.checked_sub(self.room_needed(machine.scenario, group)) else { return };
            if self.kind == Kind::AssignedCounters {
                machine.start_counting(group, false);
            } else if let Ok(rmid) = self.pool.mkdir() {
                machine.gain(group, rmid);
            }
            self.room = room;
            self.waiting.pop();
            self.holders.push_back(group);
            self.slice_ends_ms = self.slice_ends_ms.or(self.slice_ms.map(|slice| machine.now_ms + slice));
        }
    }

    fn release<F: Fabric>(&mut self, machine: &mut Machine<F>, group: GroupId) {
        match machine.lose(group) {
            Some(rmid) if self.kind == Kind::MoveTasks => self.pool.reuse(rmid),
            Some(rmid) => self.pool.rmdir(rmid, machine.now_ms),
            None => {}
        }
    }

    /// Only as many leave as wait, so that a small shortage makes only short gaps.
    fn end_turns<F: Fabric>(&mut self, machine: &mut Machine<F>) {
        let count = self.waiting.len().min(self.holders.len());
        self.waiting.pick_leavers(&mut self.holders, count);
        for _ in 0..count {
            let Some(group) = self.holders.pop_front() else { break };
            if self.kind == Kind::AssignedCounters {
                machine.stop_counting(group);
            } else {
                self.release(machine, group);
            }
            self.room += self.room_needed(machine.scenario, group);
            self.waiting.push(group);
        }
        self.slice_ends_ms = self.slice_ms.filter(|_| count == 0).map(|slice| machine.now_ms + slice);
    }
}

impl<F: Fabric> Manager<F> for Agent {
    fn arrive(&mut self, machine: &mut Machine<F>, group: GroupId) {
        if matches!(self.kind, Kind::RemakeGroups | Kind::MoveTasks) {
            return self.waiting.push(group);
        }
        self.pool.check_if_due(machine);
        match self.pool.mkdir() {
            Err(why) => machine.refuse(group, why),
            Ok(rmid) if self.kind == Kind::Resctrl => machine.open(group, rmid),
            Ok(rmid) => {
                machine.tag(group, rmid);
                machine.refuse(group, Status::Unassigned);
                self.waiting.push(group);
            }
        }
    }

    fn depart(&mut self, machine: &mut Machine<F>, group: GroupId) {
        match self.holders.iter().position(|&holder| holder == group) {
            Some(index) => {
                self.holders.remove(index);
                self.room += self.room_needed(machine.scenario, group);
            }
            None => self.waiting.remove(group),
        }
        self.pool.check_if_due(machine);
        self.release(machine, group);
    }

    fn wake(&mut self, machine: &mut Machine<F>) {
        self.pool.check_if_due(machine);
        if self.slice_ends_ms == Some(machine.now_ms) {
            self.end_turns(machine);
        }
        self.start_turns(machine);
    }

    fn due_ms(&self) -> Option<u64> {
        self.slice_ends_ms.into_iter().chain(self.pool.check_ms).min()
    }
}
