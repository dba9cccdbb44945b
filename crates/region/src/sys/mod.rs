//! Where the library meets the process: its mapping, threads, forks and C callers.
#![allow(unsafe_code)]

mod c_abi;
mod descriptor;
mod process;
mod thread;

pub(crate) use descriptor::Descriptor;
pub(crate) use process::may_be_counted;
pub(crate) use thread::{begin, end};

/// Wraps each call that can fail, since the program may be about to look at errno. The usual path has none.
fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the location is this thread's errno, valid for as long as the thread.
    let errno = unsafe { &*libc::__errno_location().cast::<std::cell::Cell<i32>>() };
    let before = errno.get();
    let result = work();
    errno.set(before);
    result
}

#[inline(always)]
pub(crate) fn clock_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec.unsigned_abs() * 1_000_000_000 + time.tv_nsec.unsigned_abs()
}

pub(crate) fn thread_usage() -> Option<libc::rusage> {
    // SAFETY: all zeros is a valid `rusage`, and the call only fills it in.
    unsafe {
        let mut usage = std::mem::zeroed();
        (keeping_errno(|| libc::getrusage(libc::RUSAGE_THREAD, &mut usage)) == 0).then_some(usage)
    }
}
