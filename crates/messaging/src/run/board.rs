//! What the parent and its workers share: a slot for each worker, two gates and an alarm.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicU64, Ordering};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::eventfd::{EfdFlags, EventFd};
use nix::time::{ClockId, clock_gettime};

use crate::sys::SharedWords;

/// 128 bytes, so that no two workers write to one cache line or its prefetched neighbour.
const SLOT_WORDS: usize = 16;

const ARRIVALS: usize = 0;
const FAULTS: usize = 1;
const GO_NS: usize = 2;

/// The words of a worker's slot. Only that worker writes them.
#[derive(Clone, Copy)]
pub enum Field {
    ThreadId,
    /// How many gates it has reached.
    Arrivals,
    Bytes,
    FinishNs,
    CpuNs,
    VoluntarySwitches,
    InvoluntarySwitches,
    /// Of a thread that leaves early; 0 is unknown, so it is stored one higher.
    RunqueueWaitNs,
    FaultKind,
    FaultDetail,
}

/// Where all workers wait until the parent lets them on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gate {
    /// Before the first message.
    Start = 1,
    /// After the last, so that no exit disturbs those still at work.
    Exit = 2,
}

/// Why a worker gave up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    OutOfMemory,
    Read(Errno),
    Write(Errno),
    EndOfFile,
    /// This many messages were good before the bad one.
    Corrupt(u64),
    /// This many bytes were left in the channel after the last message.
    Surplus(u64),
}

impl Fault {
    fn encode(self) -> (u64, u64) {
        match self {
            Fault::OutOfMemory => (1, 0),
            Fault::Read(errno) => (2, errno as u64),
            Fault::Write(errno) => (3, errno as u64),
            Fault::EndOfFile => (4, 0),
            Fault::Corrupt(good) => (5, good),
            Fault::Surplus(bytes) => (6, bytes),
        }
    }

    fn decode(kind: u64, detail: u64) -> Option<Fault> {
        let errno = Errno::from_raw(detail as i32);
        let all = [
            Fault::OutOfMemory,
            Fault::Read(errno),
            Fault::Write(errno),
            Fault::EndOfFile,
            Fault::Corrupt(detail),
            Fault::Surplus(detail),
        ];
        all.into_iter().find(|fault| fault.encode().0 == kind)
    }

    /// Whether this is how another worker's death would look.
    pub fn is_hang_up(self) -> bool {
        matches!(
            self,
            Fault::EndOfFile | Fault::Read(Errno::ECONNRESET) | Fault::Write(Errno::EPIPE | Errno::ECONNRESET)
        )
    }
}

#[derive(Clone, Copy)]
pub struct Slot<'a>(&'a [AtomicU64]);

impl Slot<'_> {
    pub fn get(self, field: Field) -> u64 {
        self.0[field as usize].load(Ordering::Acquire)
    }

    pub fn set(self, field: Field, value: u64) {
        self.0[field as usize].store(value, Ordering::Release);
    }

    pub fn fault(self) -> Option<Fault> {
        Fault::decode(self.get(Field::FaultKind), self.get(Field::FaultDetail))
    }
}

pub struct Board {
    /// The parent's own words take the first slot.
    words: SharedWords,
    workers: usize,
    start: EventFd,
    exit: EventFd,
    /// Rung by the last worker to reach a gate, and by any that gives up.
    alarm: EventFd,
}

impl Board {
    pub fn new(workers: usize) -> nix::Result<Board> {
        let event = || EventFd::from_flags(EfdFlags::EFD_NONBLOCK);
        let words = SharedWords::new((1 + workers) * SLOT_WORDS)?;
        Ok(Board { words, workers, start: event()?, exit: event()?, alarm: event()? })
    }

    pub fn slot(&self, worker: usize) -> Slot<'_> {
        Slot(&self.words[(1 + worker) * SLOT_WORDS..][..SLOT_WORDS])
    }

    /// For a worker: reports that it is at `gate`.
    pub fn arrive(&self, worker: usize, gate: Gate) {
        self.slot(worker).set(Field::Arrivals, gate as u64);
        if self.words[ARRIVALS].fetch_add(1, Ordering::AcqRel) + 1 == self.arrivals_for(gate) {
            let _ = self.alarm.write(1);
        }
    }

    /// Arrives, and sleeps until the gate opens.
    pub fn pass(&self, worker: usize, gate: Gate) {
        self.arrive(worker, gate);
        let mut opening = [PollFd::new(self.event(gate).as_fd(), PollFlags::POLLIN)];
        while poll(&mut opening, PollTimeout::NONE).is_err() {}
    }

    pub fn report(&self, worker: usize, fault: Fault) {
        let (kind, detail) = fault.encode();
        self.slot(worker).set(Field::FaultDetail, detail);
        self.slot(worker).set(Field::FaultKind, kind);
        self.words[FAULTS].fetch_add(1, Ordering::AcqRel);
        let _ = self.alarm.write(1);
    }

    pub fn has_fault(&self) -> bool {
        self.words[FAULTS].load(Ordering::Acquire) > 0
    }

    pub fn all_are_at(&self, gate: Gate) -> bool {
        self.words[ARRIVALS].load(Ordering::Acquire) >= self.arrivals_for(gate)
    }

    /// Wakes every worker with one call. Returns the time just before.
    pub fn open(&self, gate: Gate) -> nix::Result<u64> {
        let now = now_ns();
        if gate == Gate::Start {
            self.words[GO_NS].store(now, Ordering::Release);
        }
        self.event(gate).write(1).map(|_| now)
    }

    pub fn go_ns(&self) -> u64 {
        self.words[GO_NS].load(Ordering::Acquire)
    }

    /// Changes whenever any worker gets anywhere.
    pub fn progress(&self) -> u64 {
        let bytes = (0..self.workers).map(|worker| self.slot(worker).get(Field::Bytes));
        bytes.fold(self.words[ARRIVALS].load(Ordering::Acquire), u64::wrapping_add)
    }

    pub fn alarm(&self) -> BorrowedFd<'_> {
        self.alarm.as_fd()
    }

    pub fn silence_alarm(&self) {
        let _ = self.alarm.read();
    }

    fn arrivals_for(&self, gate: Gate) -> u64 {
        self.workers as u64 * gate as u64
    }

    fn event(&self, gate: Gate) -> &EventFd {
        if gate == Gate::Start { &self.start } else { &self.exit }
    }
}

/// The monotonic clock, which all processes share.
pub fn now_ns() -> u64 {
    clock_ns(ClockId::CLOCK_MONOTONIC)
}

pub fn clock_ns(clock: ClockId) -> u64 {
    let time = clock_gettime(clock).expect("Linux has the monotonic and CPU-time clocks");
    time.tv_sec() as u64 * 1_000_000_000 + time.tv_nsec() as u64
}
