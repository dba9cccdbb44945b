//! The workers of one run, each held by its pid or thread handle from the moment it is made.

use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::{Pid, getpid, getppid};

use super::board::{Fault, Field};
use super::worker::{self, Stage};
use crate::config::{Worker, Workers};
use crate::failure::Failure;
use crate::{limits, sys};

enum Member {
    Process(Pid),
    /// The channels stay open until the clock has stopped, as the peers' threads leave theirs.
    Thread(sys::Thread, Arc<[OwnedFd]>),
    Reaped,
}

/// Dropping it kills and reaps the processes that are left. Threads cannot be killed; a failed
/// run ends the program, and they end with it.
pub struct Crew {
    stage: Arc<Stage>,
    parent: Pid,
    /// By worker id.
    members: Vec<Member>,
    spent_channels: Vec<Arc<[OwnedFd]>>,
}

impl Crew {
    pub fn new(stage: Arc<Stage>) -> Crew {
        let members = Vec::with_capacity(stage.config.worker_count());
        Crew { stage, parent: getpid(), members, spent_channels: Vec::new() }
    }

    /// Starts the next worker.
    pub fn add(&mut self, channels: &Arc<[OwnedFd]>) -> Result<(), Failure> {
        let config = self.stage.config;
        let worker = config.worker(self.members.len());
        let made = match config.workers {
            Workers::Process => sys::spawn_process(|| self.live_as_process(worker, channels)).map(Member::Process),
            Workers::Thread => {
                let (stage, own) = (Arc::clone(&self.stage), Arc::clone(channels));
                let thread = sys::Thread::spawn(move || worker::live(&stage, worker, &own));
                thread.map(|thread| Member::Thread(thread, Arc::clone(channels)))
            }
        };
        self.members.push(made.map_err(|errno| {
            let (made, needed, cause) = (worker.id, config.worker_count(), limits::explain_spawn_error(errno));
            Failure::Run(format!("cannot start {worker}, with {made} of {needed} workers made: {cause}"))
        })?);
        Ok(())
    }

    fn live_as_process(&self, worker: Worker, channels: &[OwnedFd]) {
        // The parent may have died before the request took effect.
        if set_pdeathsig(Signal::SIGKILL).is_ok() && getppid() == self.parent {
            let _ = SigSet::empty().thread_set_mask();
            worker::live(&self.stage, worker, channels);
        }
    }

    /// Fails if a process has ended, which none may before the exit gate opens.
    pub fn check_alive(&mut self) -> Result<(), Failure> {
        for id in 0..self.members.len() {
            if let Member::Process(pid) = self.members[id]
                && let Ok(Some(status)) = sys::wait(pid, libc::WNOHANG)
            {
                self.members[id] = Member::Reaped;
                return Err(self.lost(id, pid, status));
            }
        }
        Ok(())
    }

    /// Waits for each worker to exit, once the exit gate is open.
    pub fn reap(&mut self) -> Result<(), Failure> {
        for id in 0..self.members.len() {
            match std::mem::replace(&mut self.members[id], Member::Reaped) {
                Member::Process(pid) => {
                    let status = wait_for_exit(pid).map_err(Failure::cannot("wait for a worker"))?;
                    if !status.success() {
                        return Err(self.lost(id, pid, status));
                    }
                }
                Member::Thread(thread, channels) => {
                    thread.join();
                    if self.stage.leaves_early {
                        worker::check_for_surplus(&self.stage, self.stage.config.worker(id), &channels);
                    }
                    self.spent_channels.push(channels);
                }
                Member::Reaped => {}
            }
        }
        Ok(())
    }

    /// A worker that gave up; a hang-up only if there is nothing that could have caused it.
    pub fn fault(&self) -> Option<(Worker, Fault)> {
        let faults = self
            .stage
            .config
            .all_workers()
            .filter_map(|worker| Some((worker, self.stage.board.slot(worker.id).fault()?)));
        faults.min_by_key(|(_, fault)| fault.is_hang_up())
    }

    /// Such as `sender 3 of group 0 (pid 4242)`.
    pub fn name(&self, worker: Worker) -> String {
        let kind = if self.stage.config.workers == Workers::Process { "pid" } else { "thread" };
        self.task(worker.id).map_or_else(|| worker.to_string(), |task| format!("{worker} ({kind} {task})"))
    }

    /// A worker's id in the kernel. A thread's is unknown until it has run.
    pub fn task(&self, id: usize) -> Option<Pid> {
        match (self.members.get(id)?, self.stage.board.slot(id).get(Field::ThreadId)) {
            (Member::Process(pid), _) => Some(*pid),
            (_, 0) => None,
            (_, task) => Some(Pid::from_raw(task as i32)),
        }
    }

    fn lost(&self, id: usize, pid: Pid, status: ExitStatus) -> Failure {
        let how = match status.signal().map(|number| (number, Signal::try_from(number))) {
            Some((_, Ok(signal))) => format!("was killed by {signal}"),
            Some((number, Err(_))) => format!("was killed by signal {number}"),
            None => format!("exited early with status {}", status.code().unwrap_or(-1)),
        };
        Failure::Run(format!("{} (pid {pid}) {how}", self.stage.config.worker(id)))
    }
}

/// A worker that was stopped at the exit gate has done its work, and must not hold us for ever.
fn wait_for_exit(pid: Pid) -> nix::Result<ExitStatus> {
    loop {
        match sys::wait(pid, libc::WUNTRACED)? {
            Some(status) if status.stopped_signal().is_none() => return Ok(status),
            _ => kill(pid, Signal::SIGCONT)?,
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        let pids = || {
            self.members.iter().filter_map(|member| if let Member::Process(pid) = member { Some(*pid) } else { None })
        };
        for pid in pids() {
            let _ = kill(pid, Signal::SIGKILL);
        }
        for pid in pids() {
            let _ = sys::wait(pid, 0);
        }
    }
}
