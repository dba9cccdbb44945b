//! Signals as a descriptor for the poll loop, and the state that a workload inherits.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use nix::sys::resource::{Resource, getrlimit};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::Error;
use crate::sys::process::{self, Given};

/// A request to end: SIGINT, SIGTERM, SIGHUP or SIGQUIT.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interrupt {
    pub signal: i32,
    /// A key sent it to the whole foreground group, so the workload has it already.
    pub from_keyboard: bool,
    /// The tool was started with it ignored, and so was its workload.
    pub was_ignored: bool,
}

/// Catches requests to end, and wakes a poll loop for them and for a child's exit.
#[derive(Debug)]
pub struct Signals {
    delivery: SignalDelivery<UnixStream, WithRawSiginfo>,
    pub(crate) given: Given,
}

impl Signals {
    /// Call it once, before changing any limit or handler. Rust ignores SIGPIPE before `main`, so only
    /// the program can know whether it was started that way.
    pub fn catch(sigpipe_was_ignored: bool) -> Result<Signals, Error> {
        let failed = |error: std::io::Error| Error::os("cannot catch signals", error);
        let mut ignored: Vec<(Signal, bool)> =
            [Signal::SIGCHLD, Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT]
                .map(|signal| (signal, process::is_ignored(signal)))
                .into();
        // A handler would undo `nohup`. SIGINT is caught regardless: scripts end background jobs with it.
        ignored.retain(|&(signal, is_ignored)| !(is_ignored && matches!(signal, Signal::SIGHUP | Signal::SIGQUIT)));
        let caught: SigSet = ignored.iter().map(|&(signal, _)| signal).collect();
        let (reader, writer) = UnixStream::pair().map_err(failed)?;
        let numbers = caught.iter().map(|signal| signal as i32);
        let delivery = SignalDelivery::with_pipe(reader, writer, WithRawSiginfo, numbers).map_err(failed)?;
        let mask = caught.thread_swap_mask(SigmaskHow::SIG_UNBLOCK).map_err(|errno| failed(errno.into()))?;
        let (rlim_cur, rlim_max) = getrlimit(Resource::RLIMIT_NOFILE).map_err(|errno| failed(errno.into()))?;
        ignored.push((Signal::SIGPIPE, sigpipe_was_ignored));
        Ok(Signals { delivery, given: Given { mask, ignored, descriptor_limit: libc::rlimit { rlim_cur, rlim_max } } })
    }

    /// Readable when [`Signals::take`] is due.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.delivery.get_read().as_fd()
    }

    /// The requests to end that came since the last call. It never blocks.
    pub fn take(&mut self) -> Vec<Interrupt> {
        let ignored = &self.given.ignored;
        (self.delivery.pending().filter(|info| info.si_signo != libc::SIGCHLD))
            .map(|info| Interrupt {
                signal: info.si_signo,
                from_keyboard: info.si_code == libc::SI_KERNEL && info.si_signo != libc::SIGHUP,
                was_ignored: ignored.iter().any(|&(signal, ignored)| ignored && signal as i32 == info.si_signo),
            })
            .collect()
    }
}
