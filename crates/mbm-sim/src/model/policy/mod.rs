//! Who holds an RMID, and when.

mod perf;
mod pool;
mod queue;
mod resctrl;
mod soft;

use super::fabric::Fabric;
use super::hardware::Hardware;
use super::machine::Machine;
use super::scenario::Scenario;
use super::{GroupId, Rmid, named_enum};

named_enum! {
    Kind {
        Script = "script",
        Resctrl = "resctrl",
        PerfRotation = "perf-rotation",
        RemakeGroups = "remake-groups",
        MoveTasks = "move-tasks",
        AssignedCounters = "assigned-counters",
        SoftRmids = "soft-rmids",
    }
}

named_enum! {
    Order {
        Fixed = "fixed",
        Random = "random",
    }
}

impl Kind {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Script => "RMIDs change hands as the scenario's script says",
            Self::Resctrl => "each group keeps the RMID that mkdir gave it; late ones get none",
            Self::PerfRotation => "the perf driver's worker as it was intended, one swap each slice",
            Self::RemakeGroups => "user space removes resctrl groups and makes others, waiting for limbo",
            Self::MoveTasks => "user space keeps its resctrl groups and moves tasks through them",
            Self::AssignedCounters => "every group has an RMID, and assignable counters (ABMC) go round",
            Self::SoftRmids => "each CPU keeps one RMID, and its counts are shared out at task switches",
        }
    }

    /// Whether a released kernel can do this. The perf driver's worker never did what was intended.
    pub fn is_available(self) -> bool {
        !matches!(self, Self::PerfRotation | Self::SoftRmids)
    }

    pub fn rotates(self) -> bool {
        !matches!(self, Self::Script | Self::Resctrl | Self::SoftRmids)
    }

    /// Whether user space does the rotation, and so can choose its order.
    pub fn has_order(self) -> bool {
        self.rotates() && self != Self::PerfRotation
    }

    pub fn default_slice_ms(self) -> u64 {
        if self == Self::PerfRotation { perf::WORKER_PERIOD_MS } else { 1000 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub kind: Kind,
    /// `None` if nothing rotates.
    pub slice_ms: Option<u64>,
    pub order: Order,
    /// For the perf driver, how long an RMID rests before a check. For resctrl, the time between checks.
    pub limbo_ms: u64,
    /// Soft RMIDs only: how many CPUs the groups share, and how often each switches between them.
    pub cpus: usize,
    pub switch_ms: u64,
}

impl Policy {
    pub fn new(kind: Kind, slice_ms: Option<u64>, hardware: &Hardware) -> Self {
        let limbo_ms = match kind {
            // A worker made faster for a short trace must not wait on the real one's clock.
            Kind::PerfRotation => slice_ms.unwrap_or(u64::MAX).min(perf::WORKER_PERIOD_MS),
            _ => pool::CHECK_PERIOD_MS,
        };
        let slice_ms = slice_ms.filter(|_| kind.rotates());
        Self { kind, slice_ms, order: Order::Fixed, limbo_ms, cpus: hardware.countable_groups().min(64), switch_ms: 10 }
    }

    /// The hardware as this policy uses it.
    pub(super) fn view_of(&self, scenario: &Scenario) -> Hardware {
        let mut hardware = scenario.hardware.clone();
        if self.kind == Kind::SoftRmids {
            // Software gives each group a tag of its own.
            hardware.rmids = scenario.groups.len() + 1;
            hardware.erratum = None;
        }
        let pinned = matches!(self.kind, Kind::SoftRmids | Kind::AssignedCounters);
        hardware.tracked_rmids = hardware.tracked_rmids.filter(|_| !pinned);
        hardware
    }

    pub(super) fn hardware_rmid(&self, tag: Rmid) -> Rmid {
        if self.kind == Kind::SoftRmids { 1 + (tag - 1) % self.cpus } else { tag }
    }
}

/// A policy at work.
pub(super) trait Manager<F> {
    fn arrive(&mut self, machine: &mut Machine<F>, group: GroupId);
    /// The group has been read for the last time, and may still be tagged.
    fn depart(&mut self, machine: &mut Machine<F>, group: GroupId);
    /// Does whatever is due now, which may be nothing.
    fn wake(&mut self, machine: &mut Machine<F>);
    /// When something is due next.
    fn due_ms(&self) -> Option<u64>;
}

pub(super) fn manager<F: Fabric>(scenario: &Scenario) -> Box<dyn Manager<F>> {
    match scenario.policy.kind {
        Kind::Script => Box::new(Scripted),
        Kind::PerfRotation => Box::new(perf::Worker::new(scenario)),
        Kind::SoftRmids => Box::new(soft::SoftRmids::new(scenario)),
        Kind::Resctrl | Kind::RemakeGroups | Kind::MoveTasks | Kind::AssignedCounters => {
            Box::new(resctrl::Agent::new(scenario))
        }
    }
}

/// Leaves everything to the script.
struct Scripted;

impl<F: Fabric> Manager<F> for Scripted {
    fn arrive(&mut self, _machine: &mut Machine<F>, _group: GroupId) {}

    fn depart(&mut self, machine: &mut Machine<F>, group: GroupId) {
        machine.lose(group);
    }

    fn wake(&mut self, _machine: &mut Machine<F>) {}

    fn due_ms(&self) -> Option<u64> {
        None
    }
}
