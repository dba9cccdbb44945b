//! A scheduler and IPC benchmark with the load of `hackbench` and `perf bench sched messaging`.

mod baseline;
mod clash;
mod config;
mod failure;
mod flags;
mod limits;
mod options;
mod result;
mod run;
mod session;
mod sys;
mod text;
mod trace;

use std::process::ExitCode;

use perftally_report::output;

use crate::failure::Failure;
use crate::options::Request;

fn main() -> ExitCode {
    match execute() {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            output::note(&format!("messaging: {failure}"));
            ExitCode::from(failure.status())
        }
    }
}

fn execute() -> Result<(), Failure> {
    match Request::parse(std::env::args_os().collect())? {
        Request::Print(text) => output::print(&text).map_err(Failure::Run),
        Request::Measure(options) => session::measure(&options),
    }
}
