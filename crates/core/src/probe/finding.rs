//! Why the kernel refused, and what to do about it.

use std::sync::OnceLock;

use nix::errno::Errno;

use crate::event::{NO_TRACEFS, TRACEFS_FIX};
use crate::machine::Machine;

const CAP_SYS_ADMIN: u32 = 21;
const CAP_PERFMON: u32 = 38;

/// Something that limits what can be counted.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// A stable name for scripts, such as `paranoid`.
    pub cause: &'static str,
    /// The cause in words.
    pub message: String,
    pub fix: String,
}

/// What was asked for. Each one's number is the highest `perf_event_paranoid` that allows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    WholeCpu = 0,
    Kernel = 1,
    UserSpace = 2,
}

impl Finding {
    fn new(cause: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { cause, message: message.into(), fix: fix.into() }
    }

    pub(crate) fn no_pmu(machine: &Machine) -> Finding {
        // A series of runs asks each time, and the host's answer cannot change.
        static HOST_IS_GUEST: OnceLock<bool> = OnceLock::new();
        let look = || machine.path("sys/hypervisor/type").exists() || has_hypervisor_flag(machine);
        let is_guest = if machine.is_host() { *HOST_IS_GUEST.get_or_init(look) } else { look() };
        let working = "software events such as task-clock, page-faults and context-switches do work";
        if is_guest {
            let fix = format!("{working}; for hardware events, turn on the virtual PMU or use a bare-metal machine");
            Finding::new("no-pmu", "the hypervisor shows no PMU", fix)
        } else {
            let fix = format!("{working}; hardware events need a PMU driver, or a hypervisor that shows the PMU");
            Finding::new("no-pmu", "the kernel has no PMU for this CPU", fix)
        }
    }

    pub(crate) fn no_tracefs() -> Finding {
        Finding::new("no-tracefs", format!("{NO_TRACEFS}, so there are no tracepoints"), TRACEFS_FIX)
    }

    pub(crate) fn no_overflow_interrupt(alternative: Option<&str>) -> Finding {
        let s390 = "on s390 before Linux 4.20, name the sampling PMU's own event, rb0000";
        let fix = alternative.map_or(s390.to_owned(), |event| format!("profile with {event}; {s390}"));
        Finding::new("no-overflow-interrupt", "the PMU counts, but has no overflow interrupt to sample with", fix)
    }

    pub(crate) fn not_owner() -> Finding {
        let message = "the target belongs to another user, or may not be traced";
        Finding::new("not-owner", message, "run as the target's user, or as root")
    }
}

/// Reads only the first processor's block, since the whole file is slow on a large machine.
fn has_hypervisor_flag(machine: &Machine) -> bool {
    use std::io::{BufRead, BufReader};
    let Ok(file) = std::fs::File::open(machine.path("proc/cpuinfo")) else { return false };
    let mut first_block = BufReader::new(file).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    first_block.any(|line| line.starts_with("flags") && line.split(' ').any(|flag| flag == "hypervisor"))
}

/// What decides whether this process may count.
#[derive(Debug)]
pub(crate) struct Access {
    pub paranoid: Option<i32>,
    has_seccomp_filter: bool,
    is_capable: bool,
    in_user_namespace: bool,
}

impl Access {
    pub fn read(machine: &Machine) -> Access {
        let status = machine.read("proc/self/status").unwrap_or_default();
        let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let capabilities = field("CapEff:").and_then(|bits| u64::from_str_radix(bits, 16).ok()).unwrap_or(0);
        let maps_every_id = |map: String| map.split_whitespace().eq(["0", "0", "4294967295"]);
        Access {
            paranoid: machine.read("proc/sys/kernel/perf_event_paranoid").and_then(|level| level.parse().ok()),
            has_seccomp_filter: field("Seccomp:") == Some("2"),
            is_capable: capabilities & (1 << CAP_SYS_ADMIN | 1 << CAP_PERFMON) != 0,
            in_user_namespace: !machine.read("proc/self/uid_map").is_none_or(maps_every_id),
        }
    }

    /// The finding if `perf_event_paranoid` forbids `need` to this process.
    pub fn paranoid_finding(&self, need: Need) -> Option<Finding> {
        let is_privileged = self.is_capable && !self.in_user_namespace;
        let level = self.paranoid.filter(|&level| level > need as i32 && !is_privileged)?;
        let (limit, wanted) = match need {
            Need::WholeCpu => ("forbids counting whole CPUs (-a, -C, uncore)", 0),
            Need::Kernel => ("allows user space only", 1),
            Need::UserSpace => ("forbids all counters to ordinary users", 1),
        };
        let message = format!("kernel.perf_event_paranoid is {level}, which {limit}");
        let command = format!("sudo sysctl kernel.perf_event_paranoid={wanted}");
        Some(if self.is_capable {
            let message = format!("root in a user namespace does not count as root, and {message}");
            Finding::new("user-namespace", message, format!("outside the namespace, run: {command}"))
        } else {
            Finding::new("paranoid", message, format!("run: {command}"))
        })
    }

    pub fn seccomp_finding(&self) -> Option<Finding> {
        let fix = "start the container with --cap-add PERFMON, or --security-opt seccomp=unconfined; \
                   in a systemd unit, allow perf_event_open in SystemCallFilter";
        self.has_seccomp_filter
            .then(|| Finding::new("seccomp", "a seccomp filter is active and blocks perf_event_open", fix))
    }

    /// Explains EACCES, EPERM or ENOSYS.
    pub fn explain(&self, errno: Errno, need: Need) -> Finding {
        if errno == Errno::ENOSYS {
            let fix = "use a kernel with CONFIG_PERF_EVENTS, or a sandbox that lets the call through";
            return Finding::new("no-syscall", "the system call perf_event_open is missing or blocked", fix);
        }
        // The paranoid setting answers EACCES; filters mostly answer EPERM.
        let (paranoid, seccomp) = (self.paranoid_finding(need), self.seccomp_finding());
        let likeliest = if errno == Errno::EPERM { seccomp.or(paranoid) } else { paranoid.or(seccomp) };
        likeliest.unwrap_or_else(|| {
            let level = self.paranoid.map_or("unknown".to_owned(), |level| level.to_string());
            let message =
                format!("perf_event_open is refused ({errno:?}), though not by kernel.perf_event_paranoid ({level})");
            Finding::new("policy", message, "allow perf_event_open in the sandbox, SELinux or AppArmor policy")
        })
    }
}
