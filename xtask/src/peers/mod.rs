//! Our programs beside their peers. Every figure is a ratio from one run on one machine.

mod compare;
mod ctl_stat;
mod mbm;
mod messaging;
mod pairs;
mod ratio;
mod regions;

pub use pairs::Pairs;
pub use ratio::{Goal, Ratio, Unit};

use crate::lab::Lab;

/// Ratios that belong together. A peer that is absent or forbidden gives skipped ratios; an
/// error means that something which should work did not, and fails the benchmark.
pub struct Group {
    /// For `--only`.
    pub name: &'static str,
    pub measure: fn(&Lab) -> Result<Vec<Ratio>, String>,
}

pub const GROUPS: &[Group] = &[
    // In the order of the report.
    Group { name: "ctl-stat", measure: ctl_stat::measure },
    Group { name: "regions", measure: regions::measure },
    Group { name: "compare", measure: compare::measure },
    Group { name: "messaging", measure: messaging::measure },
    Group { name: "mbm-sim", measure: mbm::measure },
];

/// Has `measure` take the figures of `goal`, unless what it needs is missing.
fn attempt<T>(
    lab: &Lab,
    goal: Goal,
    needed: &Result<T, String>,
    measure: impl FnOnce(&T) -> Result<Pairs, String>,
) -> Result<Ratio, String> {
    lab.announce(&goal.name);
    match needed {
        Ok(needed) => Ok(goal.measured(&measure(needed)?)),
        Err(reason) => Ok(goal.skipped(reason)),
    }
}

/// The number that `command` prints, and nothing else.
fn printed_number(lab: &Lab, command: &mut std::process::Command) -> Result<f64, String> {
    let text = lab.text(command)?;
    text.trim()
        .parse()
        .map_err(|_| format!("{} printed '{}', not a number", command.get_program().display(), text.trim()))
}

/// Compiles `programs/NAME.c`, after the lines that all of them share.
macro_rules! c_program {
    ($lab:expr, $name:literal, $arguments:expr) => {
        $lab.compile_c(
            $name,
            concat!(include_str!("programs/common.h"), include_str!(concat!("programs/", $name, ".c"))),
            $arguments,
        )
    };
}
use c_program;
