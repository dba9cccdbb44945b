//! All of mbm-sim's outside tests, in one binary so that it is linked once.

mod properties;
mod run;
mod support;
