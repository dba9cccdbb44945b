//! The inside of the `mbm-sim` program, as a library only so that tests and fuzz targets can reach it.
//!
//! Internal to the perftally workspace: nothing here is a stable interface.

#![doc(hidden)]

pub mod model;
