//! The emulated machine's `/init`. The kernel starts it to run the tests, and they start it as their workload.

mod checks;
mod ctl_stat;
mod init;
mod sys;
mod system;
mod workload;

use std::process::{self, ExitCode};

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        // The tests change sysctls, mounts and CPUs, which must never happen to a real machine.
        ["boot", machine, ref words @ ..] if process::id() == 1 => init::boot(machine, words),
        ["work", ref steps @ ..] => workload::run(steps),
        _ => {
            eprintln!("pmu-guest: this program is for an emulated machine; run 'cargo xtask test-pmu'");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}
