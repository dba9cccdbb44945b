//! A run's counters, and the clock of their windows.

use std::process::ExitStatus;
use std::time::{Duration, Instant};

use perftally_core::count::Reading;
use perftally_core::evlist::{Evlist, FailureKind};
use perftally_core::machine::Machine;
use perftally_core::probe::Finding;
use perftally_core::target::{Place, Target};
use perftally_core::workload::Usage;

use super::{Plan, Run};
use crate::counts::{Cell, Layout, Span};
use crate::fatal::Fatal;
use crate::messages::Messages;

pub struct Meter<'a> {
    plan: &'a Plan<'a>,
    pub evlist: Evlist,
    layout: Layout,
    started: Instant,
    /// When the counters were last read.
    now: Instant,
    is_on: Vec<bool>,
    /// Whether any event is on. With no events it stands for the clock alone.
    is_open: bool,
    on_ns: Vec<u64>,
    enabled_ns: u64,
    windows: u64,
    is_windowed: bool,
    /// The readings and times at the last interval.
    earlier: (Vec<Reading>, Vec<u64>),
}

impl<'a> Meter<'a> {
    pub fn open(plan: &'a Plan, target: &Target, messages: &mut Messages) -> Result<Meter<'a>, Fatal> {
        let (events, machine) = (&plan.events, Machine::host());
        let places = target.places(&machine)?;
        let evlist = Evlist::open(events, target, !plan.no_inherit, &machine)?;
        evlist.warnings().iter().for_each(|warning| messages.warn(warning));
        // rusage can stand in for a workload's counters, but not for those of any other target.
        let counts_nothing =
            (0..events.len()).all(|event| events[event].tool.is_some() || evlist.setting(event).is_err());
        if let Some(finding) = denial(&evlist, events.len()).filter(|_| plan.target.is_some() && counts_nothing) {
            return Err(format!("nothing can be counted: {}; {}", finding.message, finding.fix).into());
        }
        for (position, event) in events.iter().enumerate().filter(|_| messages.is_verbose) {
            messages.detail(&format!("{}: {}", event.name, super::commands::describe(&evlist, position)));
        }
        let now = Instant::now();
        Ok(Meter {
            plan,
            layout: Layout::new(events, &evlist, &places, plan.aggregation, !plan.no_scale),
            started: now,
            now,
            is_on: vec![false; events.len()],
            is_open: false,
            on_ns: vec![0; events.len()],
            enabled_ns: 0,
            windows: 0,
            is_windowed: false,
            earlier: (vec![Reading::default(); evlist.tallies().len()], vec![0; events.len()]),
            evlist,
        })
    }

    /// Why events were denied, or count user space only.
    pub fn restriction(&self) -> Option<&Finding> {
        denial(&self.evlist, self.is_on.len()).or(self.evlist.narrowing())
    }

    pub fn start(&mut self, is_on: bool) {
        self.is_on.fill(is_on);
        self.evlist.switch(&self.is_on);
        self.started = Instant::now();
        (self.now, self.is_open, self.is_windowed, self.windows) = (self.started, is_on, !is_on, is_on.into());
    }

    pub fn started(&self) -> Instant {
        self.started
    }

    /// From the start to the last read.
    pub fn elapsed(&self) -> Duration {
        self.now - self.started
    }

    fn advance_clock(&mut self) {
        let now = Instant::now();
        let step = (now - std::mem::replace(&mut self.now, now)).as_nanos() as u64;
        self.enabled_ns += step * u64::from(self.is_open);
        self.on_ns.iter_mut().zip(&self.is_on).for_each(|(on_ns, &is_on)| *on_ns += step * u64::from(is_on));
    }

    pub fn read(&mut self) {
        self.evlist.read();
        self.advance_clock();
    }

    /// Opens and closes windows. Returns whether that changed anything, and so read the counters.
    pub fn switch(&mut self, is_on: &[bool], is_open: bool) -> bool {
        if (is_on, is_open) == (&self.is_on, self.is_open) {
            return false;
        }
        self.evlist.switch(is_on);
        self.advance_clock();
        self.windows += u64::from(is_open && !self.is_open);
        self.is_on.copy_from_slice(is_on);
        (self.is_open, self.is_windowed) = (is_open, true);
        true
    }

    pub fn finish(&mut self) {
        // A workload's counters stopped with it, so the time of reading them is not its own.
        if self.plan.target.is_none() {
            self.advance_clock();
            self.evlist.read();
        } else {
            self.read();
        }
    }

    fn readings(&self) -> Vec<Reading> {
        self.evlist.tallies().iter().map(|tally| tally.reading).collect()
    }

    /// What was counted between the last interval and the last read.
    pub fn interval(&mut self) -> (Duration, Vec<Cell>) {
        let now = (self.readings(), self.on_ns.clone());
        let (mut readings, mut wall_ns) = std::mem::replace(&mut self.earlier, now);
        for (earlier, tally) in readings.iter_mut().zip(self.evlist.tallies()) {
            let is_level = self.plan.events[tally.event].snapshot;
            *earlier = tally.reading.since(Reading { value: if is_level { 0 } else { earlier.value }, ..*earlier });
        }
        wall_ns.iter_mut().zip(&self.on_ns).for_each(|(earlier, now)| *earlier = now - *earlier);
        let span = Span { readings: &readings, wall_ns: &wall_ns, usage: None };
        (self.elapsed(), self.layout.cells(&self.plan.events, &self.evlist, &span))
    }

    pub fn result(&self, outcome: Option<(ExitStatus, Usage)>, messages: &mut Messages) -> Run {
        self.warn_of_lost_cpus(messages);
        let covers_the_same = self.plan.target.is_none() && !self.is_windowed && !self.plan.no_inherit;
        let usage = outcome.as_ref().map(|(_, usage)| usage).filter(|_| covers_the_same);
        let span = Span { readings: &self.readings(), wall_ns: &self.on_ns, usage };
        Run {
            outcome,
            was_cut_short: false,
            elapsed_ns: self.elapsed().as_nanos() as u64,
            enabled_ns: self.enabled_ns,
            windows: self.windows,
            is_windowed: self.is_windowed,
            cells: self.layout.cells(&self.plan.events, &self.evlist, &span),
            regions: Vec::new(),
            unrecorded_calls: 0,
        }
    }

    /// The clock of a CPU's counter stops for good when the CPU goes offline.
    fn warn_of_lost_cpus(&self, messages: &mut Messages) {
        const SLACK_NS: u64 = 100_000_000;
        for tally in self.evlist.tallies().iter().filter(|tally| self.plan.events[tally.event].cgroup.is_none()) {
            let expected = self.on_ns[tally.event];
            if let Place::Cpu(cpu) = tally.place
                && tally.reading.enabled_ns + SLACK_NS + expected / 20 < expected
            {
                messages.warn(format!("CPU {cpu} went offline, and was counted only until then"));
            }
        }
    }
}

fn denial(evlist: &Evlist, events: usize) -> Option<&Finding> {
    let mut failures = (0..events).filter_map(|event| evlist.setting(event).err());
    failures.find(|failure| failure.kind == FailureKind::Denied)?.finding.as_ref()
}
