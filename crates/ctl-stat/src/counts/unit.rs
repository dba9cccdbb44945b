//! The units that counts are summed into.

use perftally_core::machine::Machine;
use perftally_core::target::Place;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnitKind {
    #[default]
    All,
    Thread,
    Cpu,
    Core,
    Cluster,
    Cache,
    Die,
    Socket,
    Node,
}

impl UnitKind {
    /// Its key in JSON, and its title in a header.
    pub fn name(self) -> &'static str {
        match self {
            UnitKind::All => "",
            UnitKind::Thread => "thread",
            UnitKind::Cpu => "cpu",
            UnitKind::Core => "core",
            UnitKind::Cluster => "cluster",
            UnitKind::Cache => "cache",
            UnitKind::Die => "die",
            UnitKind::Socket => "socket",
            UnitKind::Node => "node",
        }
    }

    /// Whether it holds several CPUs, whose number is shown.
    pub fn holds_cpus(self) -> bool {
        self >= UnitKind::Core
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unit {
    pub kind: UnitKind,
    /// From the widest to the narrowest; a thread's or CPU's own is the first.
    pub ids: [i64; 4],
    /// As CSV shows it.
    pub label: String,
}

impl Unit {
    pub fn thread(name: &str, tid: i64) -> Unit {
        Unit { kind: UnitKind::Thread, ids: [tid, 0, 0, 0], label: format!("{name}-{tid}") }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Aggregation {
    pub kind: UnitKind,
    /// For `--per-cache`; the last level if `None`.
    pub cache_level: Option<u32>,
    /// A `percore` event shows its core's sum on each of the core's CPUs.
    pub shows_core_threads: bool,
}

impl Aggregation {
    pub fn unit_of(&self, place: Place, machine: &Machine) -> Unit {
        let kind = self.kind;
        let cpu = match (kind, place) {
            (UnitKind::Thread, Place::Thread(tid)) => {
                return Unit::thread(&machine.thread_name(tid).unwrap_or_else(|| "?".to_owned()), tid.into());
            }
            (UnitKind::Thread, _) => return Unit::thread("machine", 0),
            (UnitKind::Cpu, Place::Cpu(cpu)) => {
                return Unit { kind, ids: [cpu.into(), 0, 0, 0], label: format!("CPU{cpu}") };
            }
            (_, Place::Cpu(cpu)) if kind.holds_cpus() => cpu,
            _ => return Unit::default(),
        };
        let at = machine.location(cpu);
        let die = format!("S{}-D{}", at.socket, at.die);
        let (ids, label) = match kind {
            UnitKind::Node => ([at.node, 0, 0, 0], format!("N{}", at.node)),
            UnitKind::Socket => ([at.socket, 0, 0, 0], format!("S{}", at.socket)),
            UnitKind::Die => ([at.socket, at.die, 0, 0], die),
            UnitKind::Cluster => ([at.socket, at.die, at.cluster, 0], format!("{die}-CLS{}", at.cluster)),
            UnitKind::Cache => {
                let (level, id) =
                    machine.cache(cpu, self.cache_level).map_or((0, -1), |(level, id)| (level.into(), id.into()));
                ([at.socket, at.die, level, id], format!("{die}-L{level}-ID{id}"))
            }
            // Core ids repeat from one cluster to the next on Arm.
            _ => ([at.socket, at.die, at.cluster, at.core], format!("{die}-C{}", at.core)),
        };
        Unit { kind, ids, label }
    }
}
