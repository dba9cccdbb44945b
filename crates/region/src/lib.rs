//! Markers that let `ctl-stat --regions` count named parts of a program.
//!
//! ```
//! use perftally_region::region;
//!
//! fn parse(text: &str) -> usize {
//!     let _r = region("parse");
//!     text.split_whitespace().count()
//! }
//! # assert_eq!(parse("a b"), 2);
//! ```
//!
//! Each thread counts itself, with the events on ctl-stat's command line. Without ctl-stat a marker is
//! one load and one branch. Markers never print or panic.

mod column;
mod meter;
mod snapshot;
mod stack;
mod sys;
mod table;
#[cfg(test)]
mod tests;

use std::marker::PhantomData;

/// The other side of the shared table, for ctl-stat alone. Nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::column::{Column, Source, UsageField};
    pub use crate::snapshot::{ColumnTotal, Dropped, RecordTotals, Snapshot};
    pub use crate::stack::{Edge, Meter, Stack};
    pub use crate::table::{MAX_COLUMNS, MAX_DEPTH, MAX_LABEL_BYTES, Shape, TABLE_VARIABLE, Table};
}

/// An open region. It closes when dropped, on the thread that opened it.
#[must_use = "the region closes when the guard is dropped, so bind it: let _r = region(...)"]
#[derive(Debug)]
pub struct Region<'a> {
    label: &'a str,
    stays_on_its_thread: PhantomData<*const ()>,
}

/// Opens the region `label`, of 1 to 256 bytes, inside those that are open on this thread.
#[inline]
pub fn region(label: &str) -> Region<'_> {
    if sys::may_be_counted() {
        sys::begin(label.as_bytes());
    }
    Region { label, stays_on_its_thread: PhantomData }
}

impl Drop for Region<'_> {
    #[inline]
    fn drop(&mut self) {
        if sys::may_be_counted() {
            sys::end(self.label.as_bytes());
        }
    }
}
