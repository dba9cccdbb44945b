//! One run: hold the workload, open the counters, release it, and serve one poll loop until it ends.

mod commands;
mod ending;
mod meter;
mod wait;

use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use perftally_core::ctl::Server;
use perftally_core::event::Event;
use perftally_core::evlist::Evlist;
use perftally_core::signals::{Interrupt, Signals};
use perftally_core::target::Target;
use perftally_core::workload::{Held, Usage, Workload};

use crate::counts::{Aggregation, Cell};
use crate::fatal::Fatal;
use crate::messages::Messages;
use crate::regions::{Region, SharedTable};
use crate::sys;
use commands::Commands;
use ending::Lifetime;
use meter::Meter;

/// When the first window opens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Start {
    #[default]
    AtOnce,
    After(Duration),
    WhenTold,
}

/// What to run and count.
#[derive(Debug, Clone, Default)]
pub struct Plan<'a> {
    pub events: Vec<Event>,
    /// Empty if there is no workload.
    pub command: Vec<OsString>,
    /// `None` is the workload itself.
    pub target: Option<Target>,
    pub no_inherit: bool,
    pub no_scale: bool,
    pub aggregation: Aggregation,
    pub start: Start,
    pub interval: Option<Duration>,
    pub interval_count: Option<u64>,
    pub timeout: Option<Duration>,
    pub has_markers: bool,
    pub markers_per_thread: bool,
    pub fixed_addresses: bool,
    pub standard_streams: [Option<BorrowedFd<'a>>; 3],
}

impl Plan<'_> {
    /// Runs `script` in a shell, and counts nothing.
    pub fn shell(script: OsString) -> Self {
        Plan { command: vec!["/bin/sh".into(), "-c".into(), script], ..Plan::default() }
    }
}

/// What one run measured.
#[derive(Debug, Clone)]
pub struct Run {
    /// The workload's, if there was one.
    pub outcome: Option<(ExitStatus, Usage)>,
    /// `--timeout` or `--interval-count` ended the workload, which is no failure.
    pub was_cut_short: bool,
    pub elapsed_ns: u64,
    pub enabled_ns: u64,
    pub windows: u64,
    /// Counting was off for some of the run.
    pub is_windowed: bool,
    pub cells: Vec<Cell>,
    pub regions: Vec<Region>,
    /// Region calls past a limit.
    pub unrecorded_calls: u64,
}

impl Run {
    /// The exit status that the workload has earned.
    pub fn status(&self) -> u8 {
        match self.outcome.filter(|_| !self.was_cut_short) {
            Some((status, _)) => status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(0) as u8,
            None => 0,
        }
    }
}

/// Gets each interval's cells, and the time since the start. False asks to end the run.
pub type IntervalSink<'a> = &'a mut dyn FnMut(Duration, &[Cell]) -> bool;

/// What lasts from one run to the next.
pub struct Runner {
    signals: Signals,
    pub server: Option<Server>,
    pub messages: Messages,
    /// The first signal that asked the tool to end.
    pub interrupt: Option<i32>,
    /// Why events were denied, or count user space only.
    pub restriction: Option<perftally_core::probe::Finding>,
    /// The kernel patches its own code when an event's first counter opens and its last one closes, which
    /// takes up to 50 ms. So a finished run's counters stay open until the next run has its own.
    retired: Option<Evlist>,
}

impl Runner {
    pub fn new(server: Option<Server>, messages: Messages) -> Result<Runner, Fatal> {
        let signals = Signals::catch(sys::sigpipe_was_ignored())?;
        Ok(Runner { signals, server, messages, interrupt: None, restriction: None, retired: None })
    }

    /// 128 and the signal, if one has asked the tool to end.
    pub fn interrupted_status(&mut self) -> Option<u8> {
        self.signals.take().into_iter().for_each(|interrupt| self.note(interrupt));
        self.interrupt.map(|signal| 128 + signal as u8)
    }

    fn note(&mut self, interrupt: Interrupt) {
        self.interrupt.get_or_insert(interrupt.signal);
        if interrupt.from_keyboard {
            sys::note_ctrl_c();
        }
    }

    /// Frees the descriptors of the last run.
    pub fn close_counters(&mut self) {
        self.retired = None;
    }

    /// Runs a helper command, which has no part in the control channel.
    pub fn run_aside(&mut self, plan: &Plan) -> Result<Run, Fatal> {
        let kept = (self.server.take(), self.retired.take());
        let run = self.run(plan);
        (self.server, self.retired) = kept;
        run
    }

    pub fn run(&mut self, plan: &Plan) -> Result<Run, Fatal> {
        self.run_with_intervals(plan, &mut |_, _| true)
    }

    pub fn run_with_intervals(&mut self, plan: &Plan, sink: IntervalSink) -> Result<Run, Fatal> {
        let mut table = plan.has_markers.then(SharedTable::create).transpose()?;
        let held = (!plan.command.is_empty()).then(|| self.hold(plan, table.as_ref())).transpose()?;
        let target = plan.target.clone().or(held.as_ref().map(|held| Target::Workload(held.pid())));
        let target = target.ok_or("there is no command and no target")?;
        // Counters on live targets take hardware slots and many descriptors, so those go first.
        let retired = self.retired.take().filter(|_| plan.target.is_none());
        let mut lifetime = Lifetime::new(plan, &target)?;
        let mut meter = Meter::open(plan, &target, &mut self.messages)?;
        drop(retired);
        self.restriction = self.restriction.take().or_else(|| meter.restriction().cloned());
        if let Some(table) = &mut table {
            table.describe(&plan.events, &meter.evlist, plan.markers_per_thread)?;
        }
        if let Some(server) = &mut self.server {
            server.start(plan.events.iter().flat_map(Event::aliases).collect());
        }
        let mut commands = Commands::new(plan);
        meter.start(plan.start == Start::AtOnce);
        lifetime.start(meter.started(), held.map(Held::release));

        self.serve(plan, &mut lifetime, &mut meter, &mut commands, sink)?;
        let outcome = lifetime.outcome(plan)?;
        meter.finish();
        if plan.interval.is_some() && !lifetime.has_printed_enough() {
            let (elapsed, cells) = meter.interval();
            sink(elapsed, &cells);
        }
        let commanded = commands.regions(&meter.evlist, &mut self.messages);
        let marked =
            table.map(|table| table.collect(plan, &meter.evlist, &mut self.messages)).transpose()?.unwrap_or_default();
        let run = Run {
            was_cut_short: lifetime.was_cut_short(),
            regions: commanded.regions.into_iter().chain(marked.regions).collect(),
            unrecorded_calls: commanded.unrecorded_calls.saturating_add(marked.unrecorded_calls),
            ..meter.result(outcome, &mut self.messages)
        };
        self.retired = Some(meter.evlist);
        Ok(run)
    }

    fn hold(&self, plan: &Plan, table: Option<&SharedTable>) -> Result<Held, Fatal> {
        let mut workload = Workload::new(&plan.command);
        workload.environment.extend(self.server.iter().flat_map(Server::environment).cloned());
        workload.environment.extend(table.map(SharedTable::variable));
        workload.standard_streams = plan.standard_streams;
        workload.fixed_addresses = plan.fixed_addresses;
        Ok(workload.hold(&self.signals)?)
    }

    /// The poll loop. It wakes only for a command, a signal, an exit or a deadline that was asked for.
    fn serve(
        &mut self,
        plan: &Plan,
        lifetime: &mut Lifetime,
        meter: &mut Meter,
        commands: &mut Commands,
        sink: IntervalSink,
    ) -> Result<(), Fatal> {
        let mut delay_ends = if let Start::After(delay) = plan.start { Some(meter.started() + delay) } else { None };
        let mut next_interval = plan.interval.map(|interval| meter.started() + interval);
        while !lifetime.is_over() {
            let silence_ends = self.server.as_ref().and_then(Server::deadline);
            let deadline = [delay_ends, next_interval, silence_ends, lifetime.deadline()].into_iter().flatten().min();
            let control = self.server.as_ref().and_then(Server::descriptor);
            let woken = wait::until(deadline, self.signals.descriptor(), control, lifetime.watches())?;
            let is_due = |deadline: &Instant| *deadline <= Instant::now();
            if let Some(server) =
                self.server.as_mut().filter(|_| woken.has_commands || silence_ends.as_ref().is_some_and(is_due))
            {
                commands.serve(server, woken.has_commands, meter, &mut self.messages);
                lifetime.stop_if(commands.is_stopped);
            }
            if delay_ends.take_if(|deadline| is_due(deadline)).is_some() {
                commands.enable_all(meter, &self.messages);
            }
            if let (Some(due), Some(interval)) = (next_interval.filter(is_due), plan.interval) {
                meter.read();
                let (elapsed, cells) = meter.interval();
                lifetime.count_interval(sink(elapsed, &cells));
                // After a stall the missed ticks are skipped, and the later ones stay on the grid.
                let ticks = 1 + due.elapsed().as_nanos() / interval.as_nanos();
                next_interval = (!lifetime.has_printed_enough()).then(|| due + interval.saturating_mul(ticks as u32));
            }
            if woken.has_signals {
                for interrupt in self.signals.take() {
                    if lifetime.pass_on(interrupt, self.interrupt.is_some()) {
                        self.note(interrupt);
                    }
                }
            }
            lifetime.update(woken.has_signals, &woken.exits)?;
        }
        if let Some(server) = &mut self.server {
            commands.drain(server, meter, &mut self.messages);
        }
        Ok(())
    }
}
