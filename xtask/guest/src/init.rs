//! Process 1: runs the tests, reports them on the console, and powers off.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use nix::sys::reboot::{RebootMode, reboot};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::checks::{self, Check};
use crate::system;

/// In the guest's time, which skips ahead while all is idle.
const PATIENCE: Duration = Duration::from_secs(30);

pub fn boot(machine: &str, words: &[&str]) {
    system::mount_basics();
    let mut checks = checks::for_machine(machine);
    checks.retain(|check| words.is_empty() || words.iter().any(|word| check.name.contains(word)));
    println!("@test plan {}", checks.iter().map(|check| check.name).collect::<Vec<_>>().join(" "));
    for check in checks {
        system::reset();
        match run(check) {
            Ok(figures) => println!("@test pass {} {figures}", check.name),
            Err(reason) => println!("@test fail {} {}", check.name, reason.replace('\n', " ")),
        }
    }
    let Err(errno) = reboot(RebootMode::RB_POWER_OFF);
    panic!("cannot power off: {errno}");
}

fn run(check: Check) -> Result<String, String> {
    let (sender, result) = mpsc::channel();
    let thread = thread::spawn(move || sender.send((check.run)()));
    let result = result.recv_timeout(PATIENCE);
    // Nothing that a test left running in the guest may disturb the next one's counts.
    let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
    result.map_err(|error| match error {
        RecvTimeoutError::Timeout => format!("no result in {} s of the guest's time", PATIENCE.as_secs()),
        RecvTimeoutError::Disconnected => {
            let message = thread.join().err().and_then(|panic| panic.downcast::<String>().ok());
            message.map_or("it panicked".to_owned(), |message| *message)
        }
    })
}
