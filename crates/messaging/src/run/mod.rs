//! One run: make the workers, start them together, watch them, reap them.

mod board;
mod channel;
mod crew;
mod latency;
pub mod payload;
mod procfs;
mod watch;
mod worker;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use perftally_core::ctl::Client;
use perftally_report::output::cause;

use self::board::{Board, Field, Gate, now_ns};
use self::channel::Channels;
use self::crew::Crew;
use self::latency::SharedHistogram;
pub use self::watch::Watch;
use self::worker::Stage;
use crate::config::{Config, Role, Workers};
use crate::failure::Failure;
use crate::result::Run;
use crate::trace::{Recorder, Trace};

/// Set-up looks for signals and deaths after making this many workers.
const WORKERS_PER_CHECK: usize = 32;

/// What to take from a run beyond its times. A warm-up takes nothing.
#[derive(Default)]
pub struct Instruments<'a> {
    pub control: Option<&'a mut Client>,
    pub runqueue_wait: bool,
    pub trace_interval: Option<Duration>,
}

pub fn run(config: Config, instruments: Instruments, watch: &mut Watch) -> Result<(Run, Option<Trace>), Failure> {
    let outcome = attempt(config, instruments, watch);
    // Ctrl-C kills the workers and the counting tool too, and is then the better explanation.
    watch.read_signals().and(outcome)
}

fn attempt(config: Config, mut instruments: Instruments, watch: &mut Watch) -> Result<(Run, Option<Trace>), Failure> {
    let stage = Arc::new(set_stage(config, &instruments).map_err(Failure::cannot("set up the workers' shared state"))?);
    let mut crew = Crew::new(Arc::clone(&stage));
    hire(&stage, &mut crew, watch)?;
    watch.gather(&stage, &mut crew, Gate::Start)?;

    // The parent reads these while the workers sleep at a gate, so the load is not touched.
    let wanted = instruments.runqueue_wait;
    let waited = |crew: &Crew| {
        let tasks = (0..config.worker_count()).map(|id| crew.task(id));
        wanted.then(|| procfs::runqueue_wait_ns(config.workers, tasks)).flatten()
    };
    let waited_before = waited(&crew);

    set_counting(&mut instruments, true)?;
    let go_ns = stage.board.open(Gate::Start).map_err(Failure::cannot("start the workers"))?;
    let finished = watch.gather(&stage, &mut crew, Gate::Exit);
    let gathered_ns = now_ns();
    let disabled = set_counting(&mut instruments, false);
    finished.and(disabled)?;
    let left_behind = |id| stage.board.slot(id).get(Field::RunqueueWaitNs).checked_sub(1);
    let waited_after = waited_before.and_then(|_| {
        if stage.leaves_early { (0..config.worker_count()).map(left_behind).sum() } else { waited(&crew) }
    });

    let released_ns = stage.board.open(Gate::Exit).map_err(Failure::cannot("release the workers"))?;
    crew.reap()?;
    // As the peers time it, from go to the last exit; what we did in between is not the load's.
    let total_ns = (gathered_ns - go_ns) + (now_ns() - released_ns);
    watch.check(&stage, &mut crew)?;

    let waited = waited_after.zip(waited_before).and_then(|(after, before)| after.checked_sub(before));
    let run = collect(&stage, total_ns, waited)?;
    let trace = stage.trace.as_ref().map(|recorder| recorder.finish(run.message_ns));
    Ok((run, trace))
}

fn set_stage(config: Config, instruments: &Instruments) -> nix::Result<Stage> {
    Ok(Stage {
        config,
        leaves_early: config.workers == Workers::Thread && instruments.control.is_none(),
        wants_runqueue_wait: instruments.runqueue_wait,
        board: Board::new(config.worker_count())?,
        latency: config.latency.then(SharedHistogram::new).transpose()?,
        trace: instruments
            .trace_interval
            .map(|interval| Recorder::new(config.groups as usize, interval))
            .transpose()?,
    })
}

fn hire(stage: &Stage, crew: &mut Crew, watch: &mut Watch) -> Result<(), Failure> {
    let no_channel = |error: io::Error| Failure::Run(format!("cannot make a channel: {}", cause(&error)));
    let channels = Channels::new(stage.config.transport).map_err(no_channel)?;
    let mut made = 0usize;
    let mut add = |ends: &Arc<[OwnedFd]>| {
        made += 1;
        crew.add(ends)?;
        if made.is_multiple_of(WORKERS_PER_CHECK) { watch.check(stage, crew) } else { Ok(()) }
    };
    for _ in 0..stage.config.groups {
        let mut writing_ends = Vec::with_capacity(stage.config.fds as usize);
        for _ in 0..stage.config.fds {
            let channel = channels.open().map_err(no_channel)?;
            writing_ends.push(channel.writing);
            add(&(Arc::new([channel.reading]) as Arc<[OwnedFd]>))?;
        }
        let writing_ends = writing_ends.into();
        (0..stage.config.fds).try_for_each(|_| add(&writing_ends))?;
    }
    Ok(())
}

fn set_counting(instruments: &mut Instruments, on: bool) -> Result<(), Failure> {
    let Some(client) = &mut instruments.control else { return Ok(()) };
    let (verb, outcome) = if on { ("enable", client.enable()) } else { ("disable", client.disable()) };
    outcome.map_err(|error| Failure::Run(format!("cannot {verb} the counters: {error}")))
}

/// The workers' own records, checked against what was asked for and added up.
fn collect(stage: &Stage, total_ns: u64, runqueue_wait_ns: Option<u64>) -> Result<Run, Failure> {
    let (config, go_ns) = (stage.config, stage.board.go_ns());
    let mut run = Run {
        total_ns,
        runqueue_wait_ns,
        group_finish_ns: vec![0; config.groups as usize],
        latency: stage.latency.as_ref().map(SharedHistogram::percentiles),
        ..Run::default()
    };
    for worker in config.all_workers() {
        let slot = stage.board.slot(worker.id);
        let (bytes, expected) = (slot.get(Field::Bytes), config.bytes_per_worker());
        if bytes != expected {
            return Err(Failure::Run(format!("{worker} moved {bytes} bytes instead of {expected}")));
        }
        run.cpu_ns += slot.get(Field::CpuNs);
        run.voluntary_switches += slot.get(Field::VoluntarySwitches);
        run.involuntary_switches += slot.get(Field::InvoluntarySwitches);
        if worker.role == Role::Receiver {
            run.bytes += bytes;
            let finish = &mut run.group_finish_ns[worker.group];
            *finish = (slot.get(Field::FinishNs) - go_ns).max(*finish);
        }
    }
    Ok(run.with_derived_figures(config.size))
}
