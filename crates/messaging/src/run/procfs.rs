//! What only /proc can tell about a worker.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::path::Path;

use nix::fcntl::{AT_FDCWD, OFlag, openat};
use nix::sys::stat::Mode;
use nix::unistd::{Pid, getpid, read};

use crate::config::Workers;

/// A /proc from another pid namespace would answer for strangers.
fn is_ours() -> bool {
    fs::read_link("/proc/self").is_ok_and(|link| link == Path::new(&getpid().to_string()))
}

/// The time that these tasks have so far spent runnable but not running, if the kernel keeps it.
pub fn runqueue_wait_ns(kind: Workers, tasks: impl Iterator<Item = Option<Pid>>) -> Option<u64> {
    let folder = File::open(if kind == Workers::Thread { "/proc/self/task" } else { "/proc" }).ok()?;
    let wait = |task: Option<Pid>| read_wait(&folder, &format!("{}/schedstat", task?));
    if is_ours() { tasks.map(wait).sum() } else { None }
}

/// The same for the calling thread.
pub fn own_runqueue_wait_ns() -> Option<u64> {
    read_wait(AT_FDCWD, "/proc/thread-self/schedstat")
}

fn read_wait(folder: impl AsFd, path: &str) -> Option<u64> {
    let mut line = [0; 96];
    let length = read(openat(folder, path, OFlag::O_RDONLY, Mode::empty()).ok()?, &mut line).ok()?;
    parse_wait(std::str::from_utf8(&line[..length]).ok()?)
}

/// The line is time running, time waiting, and turns on a CPU; all 0 if the accounting is off.
fn parse_wait(line: &str) -> Option<u64> {
    let mut numbers = line.split_whitespace().skip(1).map(|word| word.parse::<u64>().ok());
    let (wait, turns) = (numbers.next()??, numbers.next()??);
    (turns > 0).then_some(wait)
}

pub fn is_stopped(task: Pid) -> bool {
    let stat = fs::read_to_string(format!("/proc/{task}/stat")).unwrap_or_default();
    is_ours() && stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with(['T', 't']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accounting_that_is_off_is_unknown_and_not_zero() {
        assert_eq!(parse_wait("584308 7100 3\n"), Some(7100));
        assert_eq!(parse_wait("584308 0 1\n"), Some(0));
        for line in ["0 0 0\n", "", "1 2", "1 x 3"] {
            assert_eq!(parse_wait(line), None, "{line}");
        }
    }
}
