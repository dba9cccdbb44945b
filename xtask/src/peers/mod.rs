//! Our programs beside their peers. Every figure is a ratio from one run on one machine.

mod mbm;
mod messaging;
mod pairs;
mod ratio;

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
    Group { name: "messaging", measure: messaging::measure },
    Group { name: "mbm-sim", measure: mbm::measure },
];
