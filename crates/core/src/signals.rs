//! Signals as a descriptor for the poll loop, and the state that a workload inherits.

use std::os::fd::{AsFd, BorrowedFd};

use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use crate::Error;
use crate::sys::process::{self, Given};

/// A signal that would have ended the tool: SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 or SIGALRM.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interrupt {
    pub signal: i32,
    /// A key sent it to the whole foreground group, so the workload has it already.
    pub from_keyboard: bool,
    /// The tool was started with it ignored, and so was its workload.
    pub was_ignored: bool,
}

/// Takes requests to end, and wakes a poll loop for them and for a child's exit. It installs no
/// handler: the signals are blocked and read from a descriptor, which costs less to set up and to fork.
#[derive(Debug)]
pub struct Signals {
    queue: SignalFd,
    pub(crate) given: Given,
}

impl Signals {
    /// Call it once, before starting threads or changing any limit. Rust ignores SIGPIPE before `main`, so
    /// only the program can know whether it was started that way.
    pub fn catch(sigpipe_was_ignored: bool) -> Result<Signals, Error> {
        let failed = |errno: Errno| Error::os("cannot catch signals", errno);
        // A blocked signal arrives even if it is ignored, which would undo `nohup`. SIGINT is taken
        // regardless: scripts end background jobs with it.
        let heeded = [Signal::SIGHUP, Signal::SIGQUIT, Signal::SIGUSR1, Signal::SIGUSR2, Signal::SIGALRM]
            .into_iter()
            .filter(|&signal| !process::is_ignored(signal));
        let taken: SigSet = heeded.chain([Signal::SIGCHLD, Signal::SIGINT, Signal::SIGTERM]).collect();
        let queue = SignalFd::with_flags(&taken, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK).map_err(failed)?;
        let mask = taken.thread_swap_mask(SigmaskHow::SIG_BLOCK).map_err(failed)?;
        let (rlim_cur, rlim_max) = getrlimit(Resource::RLIMIT_NOFILE).map_err(failed)?;
        let ignored = [(Signal::SIGCHLD, process::keep_exit_statuses()), (Signal::SIGPIPE, sigpipe_was_ignored)];
        Ok(Signals { queue, given: Given { mask, ignored, descriptor_limit: libc::rlimit { rlim_cur, rlim_max } } })
    }

    /// Readable when [`Signals::take`] is due.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }

    /// The requests to end that came since the last call. It never blocks.
    pub fn take(&mut self) -> Vec<Interrupt> {
        let arrived = std::iter::from_fn(|| self.queue.read_signal().ok()?);
        (arrived
            .map(|info| (info.ssi_signo.cast_signed(), info.ssi_code))
            .filter(|&(signal, _)| signal != libc::SIGCHLD))
        .map(|(signal, code)| Interrupt {
            signal,
            from_keyboard: code == libc::SI_KERNEL && matches!(signal, libc::SIGINT | libc::SIGQUIT),
            was_ignored: Signal::try_from(signal).is_ok_and(process::is_ignored),
        })
        .collect()
    }
}
