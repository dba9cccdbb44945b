//! A worker's life, the same in a process and in a thread.
//!
//! The load must stay the peers': one `write` and one `read` for each message, and no other call.

use std::os::fd::{AsFd, OwnedFd};

use hdrhistogram::Histogram;
use nix::errno::Errno;
use nix::sys::resource::{UsageWho, getrusage};
use nix::time::ClockId;
use nix::unistd::{gettid, read, write};

use super::board::{Board, Fault, Field, Gate, Slot, clock_ns, now_ns};
use super::latency::{self, SharedHistogram};
use super::payload::{self, Verifier};
use crate::config::{Config, Role, Worker};
use crate::sys;
use crate::trace::Recorder;

/// Messages up to this size live on the stack, which spares a new process the allocator's page faults.
const STACK_MESSAGE_BYTES: usize = 512;

/// All that the workers of one run have in common.
pub struct Stage {
    pub config: Config,
    /// Finished threads exit, as the peers' do, unless a tool is counting. Over pipes, threads that sleep
    /// instead make the rest switch three times as often.
    pub leaves_early: bool,
    pub wants_runqueue_wait: bool,
    pub board: Board,
    pub latency: Option<SharedHistogram>,
    pub trace: Option<Recorder>,
}

/// `channels` is a receiver's reading end, or the writing ends of a sender's group.
pub fn live(stage: &Stage, me: Worker, channels: &[OwnedFd]) {
    let slot = stage.board.slot(me.id);
    slot.set(Field::ThreadId, gettid().as_raw() as u64);
    let (mut on_stack, mut on_heap) = ([0; STACK_MESSAGE_BYTES], Vec::new());
    let size = stage.config.size as usize;
    let message = if size <= STACK_MESSAGE_BYTES {
        &mut on_stack[..size]
    } else if on_heap.try_reserve_exact(size).is_ok() {
        // Not 0, so that every page is touched before the start.
        on_heap.resize(size, b'-');
        &mut on_heap[..]
    } else {
        return give_up(stage, me, Fault::OutOfMemory);
    };
    match me.role {
        Role::Sender => take_part(stage, me, || send(stage, me, channels, message)),
        Role::Receiver => {
            let mut inspection = Inspection::new(stage, me);
            take_part(stage, me, || receive(stage, slot, &channels[0], message, &mut inspection));
            if let Some((shared, own)) = stage.latency.as_ref().zip(inspection.latency) {
                shared.add(&own);
            }
            if !stage.leaves_early {
                check_for_surplus(stage, me, channels);
            }
        }
    }
}

/// For when all senders are done.
pub fn check_for_surplus(stage: &Stage, worker: Worker, channels: &[OwnedFd]) {
    if let (Role::Receiver, Some(channel)) = (worker.role, channels.first())
        && let Ok(surplus @ 1..) = sys::unread_bytes(channel.as_fd())
    {
        stage.board.report(worker.id, Fault::Surplus(surplus));
    }
}

fn take_part(stage: &Stage, me: Worker, work: impl FnOnce() -> Result<(), Fault>) {
    let slot = stage.board.slot(me.id);
    // A new process faults in the clock's pages on first use: let that be now.
    now_ns();
    stage.board.pass(me.id, Gate::Start);
    let before = usage();
    if let Err(fault) = work() {
        return give_up(stage, me, fault);
    }
    slot.set(Field::FinishNs, now_ns());
    for ((field, now), (_, earlier)) in usage().into_iter().zip(before) {
        slot.set(field, now - earlier);
    }
    if !stage.leaves_early {
        return stage.board.pass(me.id, Gate::Exit);
    }
    if stage.wants_runqueue_wait {
        slot.set(Field::RunqueueWaitNs, super::procfs::own_runqueue_wait_ns().map_or(0, |wait| wait + 1));
    }
    stage.board.arrive(me.id, Gate::Exit);
}

/// Waits to be ended. Exiting would close channels, and bury this fault under those of others.
fn give_up(stage: &Stage, me: Worker, fault: Fault) {
    stage.board.report(me.id, fault);
    stage.board.pass(me.id, Gate::Exit);
}

fn usage() -> [(Field, u64); 3] {
    let usage = getrusage(UsageWho::RUSAGE_THREAD).expect("Linux has RUSAGE_THREAD");
    [
        // rusage's own times lag by up to a tick.
        (Field::CpuNs, clock_ns(ClockId::CLOCK_THREAD_CPUTIME_ID)),
        (Field::VoluntarySwitches, usage.voluntary_context_switches() as u64),
        (Field::InvoluntarySwitches, usage.involuntary_context_switches() as u64),
    ]
}

fn send(stage: &Stage, me: Worker, channels: &[OwnedFd], message: &mut [u8]) -> Result<(), Fault> {
    let (config, slot) = (stage.config, stage.board.slot(me.id));
    let first_receiver = me.id - me.index - channels.len();
    let mut sent = 0;
    for round in 0..config.loops {
        for (index, channel) in channels.iter().enumerate() {
            if config.verify {
                payload::compose(message, first_receiver + index, me.index as u32, round);
            }
            if config.verify || config.latency {
                payload::put_stamp(message, if config.latency { now_ns() } else { 0 });
            }
            let mut rest = &message[..];
            while !rest.is_empty() {
                match write(channel, rest) {
                    Ok(count) => {
                        rest = &rest[count..];
                        sent += count as u64;
                    }
                    Err(Errno::EINTR) => {}
                    Err(errno) => return Err(Fault::Write(errno)),
                }
            }
            slot.set(Field::Bytes, sent);
        }
    }
    Ok(())
}

/// What a receiver does with a whole message, if anything.
struct Inspection {
    group: usize,
    verifier: Option<Verifier>,
    latency: Option<Histogram<u64>>,
}

impl Inspection {
    fn new(stage: &Stage, me: Worker) -> Inspection {
        Inspection {
            group: me.group,
            verifier: stage.config.verify.then(|| Verifier::new(&stage.config, me.id)),
            latency: stage.config.latency.then(latency::histogram),
        }
    }
}

fn receive(
    stage: &Stage,
    slot: Slot,
    channel: &OwnedFd,
    message: &mut [u8],
    inspection: &mut Inspection,
) -> Result<(), Fault> {
    let go_ns = stage.board.go_ns();
    let mut tally = stage.trace.as_ref().map(|recorder| recorder.tally(inspection.group));
    let mut received = 0;
    for number in 0..stage.config.messages_per_worker() {
        let mut filled = 0;
        while filled < message.len() {
            match read(channel, &mut message[filled..]) {
                Ok(0) => return Err(Fault::EndOfFile),
                Ok(count) => {
                    filled += count;
                    received += count as u64;
                    slot.set(Field::Bytes, received);
                }
                Err(Errno::EINTR) => {}
                Err(errno) => return Err(Fault::Read(errno)),
            }
        }
        if let Some(histogram) = &mut inspection.latency {
            let (sent_ns, now) = (payload::stamp(message), now_ns());
            if !(go_ns..=now).contains(&sent_ns) {
                return Err(Fault::Corrupt(number));
            }
            histogram.saturating_record(now - sent_ns);
        }
        if let Some(tally) = &mut tally {
            tally.add(now_ns() - go_ns, message.len() as u64);
        }
        if inspection.verifier.as_mut().is_some_and(|verifier| !verifier.accepts(message)) {
            return Err(Fault::Corrupt(number));
        }
    }
    Ok(())
}
