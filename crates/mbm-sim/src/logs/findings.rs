//! The faults that a log can have, with their causes and remedies.

use serde::Serialize;

use crate::model::named_enum;

/// Further findings of a kind are only counted, so that memory stays bounded.
pub const KEPT_OF_A_KIND: u64 = 1000;

named_enum! {
    Fault {
        Reset = "reset",
        WrapSpike = "wrap-spike",
        Unavailable = "unavailable",
        Unassigned = "unassigned",
        UnavailableAsZero = "unavailable-as-zero",
        ZeroUnderLoad = "zero-under-load",
        SocketRepeated = "socket-repeated",
        LocalAboveTotal = "local-above-total",
    }
}

impl Fault {
    pub fn cause(self) -> &'static str {
        match self {
            Self::Reset => "The group was made again, its RMID was recycled, or its events were reconfigured.",
            Self::WrapSpike => "A count fell, after a reset or an Unavailable read, and was taken to have wrapped.",
            Self::Unavailable => {
                "No counter followed the RMID (AMD has fewer counters than RMIDs), or the read failed."
            }
            Self::Unassigned => "resctrl is in mbm_event mode, and no counter is assigned to this group and event.",
            Self::UnavailableAsZero => {
                "An Unavailable or Unassigned read was taken as 0, so the whole count came back as new traffic."
            }
            Self::ZeroUnderLoad => "The tool prints 0 for a counter that reads Unassigned or Unavailable.",
            Self::SocketRepeated => "The value belongs to a socket or an RMID, and is printed for each of its cores.",
            Self::LocalAboveTotal => {
                "One of the two counts inherited or lost bytes, or the events are configured to count different traffic."
            }
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::Reset => "Treat the interval as unknown, and take the new count as the baseline.",
            Self::WrapSpike => {
                "Drop the sample. resctrl's counts never wrap: a collector should treat a fall as a reset."
            }
            Self::Unavailable => {
                "Keep it as a gap. Monitor fewer groups at once, or assign counters where the CPU can."
            }
            Self::Unassigned => {
                "Assign a counter in the group's mbm_L3_assignments, or rotate counters: see `mbm-sim plan`."
            }
            Self::UnavailableAsZero => "Keep the last good count through a non-numeric read, and show a gap.",
            Self::ZeroUnderLoad => "Read the group's mon_data files, and look at info/L3_MON/mbm_assign_mode.",
            Self::SocketRepeated => "Count one core of each socket, or give each core its own group.",
            Self::LocalAboveTotal => {
                "Trust neither value. On AMD, compare the two event configurations in info/L3_MON."
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub kind: Fault,
    pub line: u64,
    pub group: String,
    pub message: String,
    pub cause: &'static str,
    pub remedy: &'static str,
}

#[derive(Default)]
pub struct Findings {
    pub kept: Vec<Finding>,
    counts: [u64; Fault::ALL.len()],
    last_lines: [u64; Fault::ALL.len()],
}

impl Findings {
    /// One line has a fault once, in however many events and domains it shows.
    #[cold]
    pub(super) fn add(&mut self, kind: Fault, line: u64, group: &str, message: impl FnOnce() -> String) {
        if std::mem::replace(&mut self.last_lines[kind as usize], line) == line {
            return;
        }
        self.counts[kind as usize] += 1;
        if self.count(kind) <= KEPT_OF_A_KIND {
            let (cause, remedy) = (kind.cause(), kind.remedy());
            self.kept.push(Finding { kind, line, group: group.to_owned(), message: message(), cause, remedy });
        }
    }

    pub fn count(&self, kind: Fault) -> u64 {
        self.counts[kind as usize]
    }

    pub fn total(&self) -> u64 {
        self.counts.iter().sum()
    }
}
