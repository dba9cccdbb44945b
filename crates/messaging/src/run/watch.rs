//! The parent's supervision: signals, deaths, faults and stalls.

use std::os::fd::AsFd;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use super::board::{Fault, Field, Gate};
use super::crew::Crew;
use super::procfs;
use super::worker::Stage;
use crate::config::{Role, Worker, Workers};
use crate::failure::Failure;
use crate::sys;

/// Quiet looks are counted, not time, so that a suspended program is not taken for a stalled one.
const LOOKS_PER_TIMEOUT: u32 = 5;

/// A dying process closes its channels before its parent can learn of its death.
const DEATH_NOTICE: Duration = Duration::from_secs(2);

/// While it lives, the signals that end a run arrive here, between steps, and not as handlers.
pub struct Watch {
    signals: SignalFd,
    blocked: SigSet,
    stall_timeout: Duration,
    was_suspended: bool,
}

impl Watch {
    pub fn new(stall_timeout: Duration) -> nix::Result<Watch> {
        // With SIGCHLD ignored, the kernel would reap the workers and hide how they ended.
        sys::reset_signal(Signal::SIGCHLD)?;
        let mut blocked = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGCONT, Signal::SIGINT, Signal::SIGTERM]);
        if !sys::is_ignored(Signal::SIGHUP) {
            blocked.add(Signal::SIGHUP);
        }
        let signals = SignalFd::with_flags(&blocked, SfdFlags::SFD_NONBLOCK)?;
        blocked.thread_block()?;
        Ok(Watch { signals, blocked, stall_timeout, was_suspended: false })
    }

    /// Whether the program was stopped and continued since this was last asked.
    pub fn take_suspension(&mut self) -> bool {
        std::mem::take(&mut self.was_suspended)
    }

    /// Fails on a request to end. Otherwise says whether a child has changed state.
    pub fn read_signals(&mut self) -> Result<bool, Failure> {
        let mut child_changed = false;
        while let Some(info) = self.signals.read_signal().map_err(Failure::cannot("read signals"))? {
            match Signal::try_from(info.ssi_signo as i32) {
                Ok(Signal::SIGCHLD) => child_changed = true,
                Ok(Signal::SIGCONT) => self.was_suspended = true,
                Ok(signal) => return Err(Failure::Interrupted(signal)),
                Err(_) => {}
            }
        }
        Ok(child_changed)
    }

    /// Fails if the run cannot go on. Does not sleep unless it fails.
    pub fn check(&mut self, stage: &Stage, crew: &mut Crew) -> Result<(), Failure> {
        self.check_lives(crew)?;
        let Some((worker, fault)) = stage.board.has_fault().then(|| crew.fault()).flatten() else {
            return Ok(());
        };
        if fault.is_hang_up() && stage.config.workers == Workers::Process {
            sleep(&mut [PollFd::new(self.signals.as_fd(), PollFlags::POLLIN)], DEATH_NOTICE)?;
            self.check_lives(crew)?;
        }
        Err(Failure::Run(format!("{} {}", crew.name(worker), describe(fault))))
    }

    fn check_lives(&mut self, crew: &mut Crew) -> Result<(), Failure> {
        if self.read_signals()? { crew.check_alive() } else { Ok(()) }
    }

    /// Sleeps until every worker is at `gate`.
    pub fn gather(&mut self, stage: &Stage, crew: &mut Crew, gate: Gate) -> Result<(), Failure> {
        let (mut progress, mut quiet_looks) = (None, 0);
        loop {
            stage.board.silence_alarm();
            // Read first: a worker that gives up reports its fault and then arrives.
            let is_complete = stage.board.all_are_at(gate);
            self.check(stage, crew)?;
            if is_complete {
                return Ok(());
            }
            let mut sources = [self.signals.as_fd(), stage.board.alarm()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            if sleep(&mut sources, self.stall_timeout / LOOKS_PER_TIMEOUT)? {
                continue;
            }
            let now = Some(stage.board.progress());
            quiet_looks = if now == progress { quiet_looks + 1 } else { 0 };
            progress = now;
            if quiet_looks == LOOKS_PER_TIMEOUT {
                let (seconds, suspect) = (self.stall_timeout.as_secs_f64(), suspect(stage, crew, gate));
                return Err(Failure::Run(format!(
                    "the run stalled, with no progress for {seconds} s (--stall-timeout): {suspect}"
                )));
            }
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // A second Ctrl-C must not cut off the report of the first.
        while let Ok(Some(_)) = self.signals.read_signal() {}
        let _ = self.blocked.thread_unblock();
    }
}

/// False if the time ran out.
fn sleep(sources: &mut [PollFd], time: Duration) -> Result<bool, Failure> {
    match poll(sources, PollTimeout::try_from(time).unwrap_or(PollTimeout::MAX)) {
        Ok(ready) => Ok(ready > 0),
        Err(Errno::EINTR) => Ok(true),
        Err(errno) => Err(Failure::cannot("wait for the workers")(errno)),
    }
}

fn describe(fault: Fault) -> String {
    match fault {
        Fault::OutOfMemory => "has no memory for its message".to_owned(),
        Fault::Read(errno) => format!("cannot read: {}", errno.desc()),
        Fault::Write(errno) => format!("cannot write: {}", errno.desc()),
        Fault::EndOfFile => "found its channel closed before the last message".to_owned(),
        Fault::Corrupt(good) => format!("received a corrupt or misplaced message after {good} good ones"),
        Fault::Surplus(bytes) => format!("was sent {bytes} bytes too many"),
    }
}

/// The worker that most likely holds up the rest: a stopped one, else the one furthest behind.
fn suspect(stage: &Stage, crew: &Crew, gate: Gate) -> String {
    let word = |worker: &Worker, field| stage.board.slot(worker.id).get(field);
    let late: Vec<Worker> =
        stage.config.all_workers().filter(|worker| word(worker, Field::Arrivals) < gate as u64).collect();
    let is_stopped = |worker: &&Worker| crew.task(worker.id).is_some_and(procfs::is_stopped);
    if let Some(stopped) = late.iter().find(is_stopped) {
        return format!("{} is stopped", crew.name(*stopped));
    }
    let Some(last) = late.iter().min_by_key(|worker| word(worker, Field::Bytes)) else {
        return "a worker never reached the gate".to_owned();
    };
    let verb = if last.role == Role::Sender { "sent" } else { "received" };
    let (bytes, expected) = (word(last, Field::Bytes), stage.config.bytes_per_worker());
    format!("{} has {verb} {bytes} of {expected} bytes; unfinished workers: {}", crew.name(*last), late.len())
}
