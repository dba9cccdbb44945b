//! Runs every command once in each round, in random order, so that drift falls on all alike.

use std::ffi::OsString;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::os::fd::AsFd;
use std::time::Instant;

use perftally_core::ctl::{Server, Spec};
use perftally_report::output::cause;
use perftally_report::progress::Progress;
use perftally_report::stats::{Criteria, PILOT_RUNS, plan_runs};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde_json::Value;

use super::flags::Options;
use super::samples::OWN_METRICS;
use crate::fatal::Fatal;
use crate::messages::Messages;
use crate::output::document::{self, Spool};
use crate::run::{Plan, Run, Runner, Start};

pub struct Measured {
    /// For each command, as a document stores it.
    pub results: Vec<Value>,
    /// The exit status that a signal calls for.
    pub interrupted: Option<u8>,
}

fn words(command: &str, uses_shell: bool, messages: &mut Messages) -> Result<Vec<OsString>, Fatal> {
    if uses_shell {
        return Ok(Plan::shell(command.into()).command);
    }
    let words = shell_words::split(command).map_err(|error| format!("the command '{command}': {error}"))?;
    if words.is_empty() {
        return Err("a command is empty".into());
    }
    if let Some(operator) = words
        .iter()
        .find(|word| ["|", "||", "&&", "&", ";", "<", "2>&1"].contains(&word.as_str()) || word.starts_with('>'))
    {
        messages.warn(format!("'{operator}' in '{command}' was passed as an argument; --shell gives it its meaning"));
    }
    Ok(words.into_iter().map(Into::into).collect())
}

pub fn measure(options: &Options, messages: &mut Messages) -> Result<Measured, Fatal> {
    let server = options.has_control.then(|| Server::open(&Spec::Auto)).transpose()?;
    let nothing = File::options()
        .read(true)
        .write(true)
        .open("/dev/null")
        .map_err(|error| format!("/dev/null: {}", cause(&error)))?;
    let standard_error = std::io::stderr();
    let output = if options.shows_output { standard_error.as_fd() } else { nothing.as_fd() };
    let standard_streams = [Some(nothing.as_fd()), Some(output), Some(output)];
    let shared = Plan {
        events: options.selection.events.clone(),
        start: if options.has_control { Start::WhenTold } else { Start::AtOnce },
        has_markers: options.has_markers,
        fixed_addresses: options.fixed_addresses,
        standard_streams,
        ..Plan::default()
    };
    let plan = |command: &String| Ok(Plan { command: words(command, options.uses_shell, messages)?, ..shared.clone() });
    let plans: Vec<Plan> = options.commands.iter().map(plan).collect::<Result<_, Fatal>>()?;
    let mut rounds = Rounds {
        options,
        plans: &plans,
        prepare: options.prepare.clone().map(|script| Plan { standard_streams, ..Plan::shell(script) }),
        runner: Runner::new(server, std::mem::take(messages))?,
        random: rand_pcg::Pcg32::seed_from_u64(RandomState::new().hash_one(0)),
        spools: plans.iter().map(|_| Spool::new(&shared.events)).collect::<Result<_, _>>()?,
        pilot_ns: vec![Vec::new(); plans.len()],
        progress: if options.shows_output { Progress::hidden() } else { Progress::new("warming up", 0) },
    };
    rounds.run_all()?;
    let Rounds { mut runner, spools, .. } = rounds;
    if let Some(finding) = &runner.restriction {
        runner.messages.warn(format!("{}; {} (see 'ctl-stat probe')", finding.message, finding.fix));
    }
    *messages = std::mem::take(&mut runner.messages);
    let results = plans.iter().zip(spools).map(|(plan, spool)| Ok(document::result(plan, spool.into_runs()?)));
    Ok(Measured { results: results.collect::<Result<_, Fatal>>()?, interrupted: runner.interrupted_status() })
}

struct Rounds<'a> {
    options: &'a Options,
    plans: &'a [Plan<'a>],
    prepare: Option<Plan<'a>>,
    runner: Runner,
    random: rand_pcg::Pcg32,
    spools: Vec<Spool<'a>>,
    /// Each command's first wall times.
    pilot_ns: Vec<Vec<f64>>,
    progress: Progress,
}

impl Rounds<'_> {
    fn run_all(&mut self) -> Result<(), Fatal> {
        let Options { warmup, runs, budget, margin, .. } = *self.options;
        let first = runs.unwrap_or(PILOT_RUNS);
        self.progress.set_steps(((warmup + first) * self.plans.len()) as u64);
        self.run_rounds(warmup, false)?;
        self.progress.set_message("measuring");
        let started = Instant::now();
        self.run_rounds(first, true)?;
        if runs.is_none() {
            // The number is fixed here, from the spread alone: stopping on a good verdict would bias it.
            let comparisons = (OWN_METRICS.len() + self.plans[0].events.len()) * (self.plans.len() - 1);
            let planned =
                plan_runs(&self.pilot_ns, started.elapsed() / first as u32, budget, Criteria::new(margin, comparisons));
            self.progress.set_steps(((warmup + planned) * self.plans.len()) as u64);
            self.run_rounds(planned.saturating_sub(first), true)?;
        }
        Ok(())
    }

    fn run_rounds(&mut self, rounds: usize, are_kept: bool) -> Result<(), Fatal> {
        let mut order: Vec<usize> = (0..self.plans.len()).collect();
        for _ in 0..rounds {
            order.shuffle(&mut self.random);
            for &command in &order {
                let Some(run) = self.run_one(command)? else { return Ok(()) };
                if are_kept {
                    self.spools[command].add(&run)?;
                    if self.pilot_ns[command].len() < PILOT_RUNS {
                        self.pilot_ns[command].push(compared_wall_ns(&run, self.options.has_markers));
                    }
                }
                self.progress.advance(1);
            }
        }
        Ok(())
    }

    /// `None` once a signal has asked to end; the run that it hit is not kept.
    fn run_one(&mut self, command: usize) -> Result<Option<Run>, Fatal> {
        let hint = if self.options.shows_output { "" } else { "; --show-output shows what it printed" };
        if let Some(prepare) = self.prepare.as_ref().filter(|_| self.runner.interrupt.is_none()) {
            let status = self.runner.run_aside(prepare)?.status();
            if status != 0 && self.runner.interrupted_status().is_none() {
                return Err(format!("the command of --prepare ended with status {status}{hint}").into());
            }
        }
        if self.runner.interrupt.is_some() {
            return Ok(None);
        }
        let (run, name) = (self.runner.run(&self.plans[command])?, &self.options.commands[command]);
        let fault = match run.status() {
            _ if self.runner.interrupted_status().is_some() => return Ok(None),
            0 if self.options.has_markers && run.regions.is_empty() => {
                "marked no region; link it with perftally-region".to_owned()
            }
            0 if !self.options.has_markers && run.windows == 0 => {
                "never sent 'enable' or 'begin', so there is nothing to compare".to_owned()
            }
            0 => return Ok(Some(run)),
            status => format!("ended with status {status}{hint}"),
        };
        Err(format!("'{}' {fault}", perftally_report::text::printable(name)).into())
    }
}

fn compared_wall_ns(run: &Run, has_markers: bool) -> f64 {
    let outermost = run.regions.iter().filter(|region| region.path.len() == 1);
    if has_markers { outermost.map(|region| region.wall_ns).sum() } else { run.enabled_ns as f64 }
}
