//! Noticing that a task which is not our child has ended.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use perf_event::Sampler;

use crate::Error;
use crate::sys::{perf, process};

/// Its descriptor wakes a poll for reading when the task ends.
pub struct ExitWatch(Means);

enum Means {
    Pidfd(OwnedFd),
    /// For threads before Linux 6.9, and processes before 5.3.
    Counter(Sampler),
}

impl ExitWatch {
    pub fn process(pid: i32) -> Result<ExitWatch, Error> {
        ExitWatch::open(pid, 0)
    }

    pub fn thread(tid: i32) -> Result<ExitWatch, Error> {
        ExitWatch::open(tid, libc::PIDFD_THREAD)
    }

    fn open(id: i32, flags: u32) -> Result<ExitWatch, Error> {
        let fall_back = |errno| {
            perf::hang_up_at_exit(id)
                .map(Means::Counter)
                .ok_or_else(|| Error::os(format!("cannot watch task {id}"), errno))
        };
        process::pidfd(id, flags).map(Means::Pidfd).or_else(fall_back).map(ExitWatch)
    }
}

impl AsFd for ExitWatch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match &self.0 {
            Means::Pidfd(fd) => fd.as_fd(),
            Means::Counter(sampler) => perf::sampler_descriptor(sampler),
        }
    }
}
