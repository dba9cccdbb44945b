//! Counting: a series of runs, their report and the exit status.

mod advice;
mod flags;
mod options;
mod totals;

use std::ffi::OsString;
use std::io::IsTerminal;

use perftally_cli::Line;
use perftally_core::ctl::Server;
use perftally_report::output::Destination;

pub use flags::COMMAND;
use options::Options;
pub use totals::{Summary, Totals};

use crate::fatal::{Fatal, OWN_FAILURE};
use crate::messages::Messages;
use crate::output::document::{self, Spool};
use crate::output::{Place, Printer, Sink};
use crate::regions::{EmptyCost, Origin, measure_empty};
use crate::run::{Plan, Runner};

pub fn refuse_perf_subcommands(args: &[OsString]) -> Result<(), Fatal> {
    match args.first().and_then(|word| word.to_str()) {
        Some(word @ ("record" | "report")) => Err(format!(
            "'{word}' is not supported: it needs the perf.data format; save results with --export-json, \
             or put -- before a program of that name"
        )
        .into()),
        _ => Ok(()),
    }
}

pub fn main(line: Line<flags::Key>) -> Result<u8, Fatal> {
    let options = options::resolve(line)?;
    // Inherited descriptors come first, before a file of ours can take one's number.
    options.place.check()?;
    let mut server = options.control.as_ref().map(Server::open).transpose()?;
    if let Some(server) = server.as_mut().filter(|_| options.ack_no_nul) {
        server.omit_nul();
    }
    let export = options.export.as_deref().map(Destination::prepare).transpose()?;
    if matches!((&export, &options.place), (Some(export), Place::File { path, .. }) if export.replaces(path)) {
        return Err("the report and the JSON document cannot both go to one file".into());
    }
    let printer = Printer::new(&options.layout, &options.plan.events, Sink::open(&options.place)?)?;
    if printer.uses_standard_output() && export.as_ref().is_some_and(Destination::is_stdout) {
        return Err("the report and the JSON document cannot both go to standard output".into());
    }
    let is_shown = options.is_verbose || printer.leaves_room_for_messages();
    let mut runner = Runner::new(server, Messages { is_shown, is_verbose: options.is_verbose, ..Messages::default() })?;
    options.warnings.iter().for_each(|warning| runner.messages.warn(warning));
    let plan = &options.plan;
    if plan.command.is_empty() && plan.interval.is_none() && plan.timeout.is_none() && std::io::stderr().is_terminal() {
        runner.messages.show(&format!("Counting {}; Ctrl-C prints the result.", options.layout.title));
    }
    let saved = export.as_ref().map(|_| Spool::new(&plan.events)).transpose()?;
    let mut series = Series { options: &options, runner, printer, saved, costs: Vec::new() };
    let status = series.run();
    series.runner.close_counters();
    let runs = series.saved.map(Spool::into_runs).transpose()?;
    if let (Some(export), Some(runs)) = (export, runs.filter(|runs| !runs.is_empty())) {
        export.write(&document::render(plan, runs, &series.costs, &series.runner.messages.warnings))?;
    }
    series.printer.finish()?;
    status
}

struct Series<'a> {
    options: &'a Options,
    runner: Runner,
    printer: Printer<'a>,
    /// Runs are kept only for a document.
    saved: Option<Spool<'a>>,
    costs: Vec<EmptyCost>,
}

impl Series<'_> {
    fn run(&mut self) -> Result<u8, Fatal> {
        let mut totals = Totals::new(self.options.layout.has_table);
        let mut shortfall = None;
        let status = loop {
            let status = self.run_once(&mut totals, &mut shortfall);
            if !matches!(status, Ok(0)) || Some(totals.runs()) == self.options.repeats {
                break status;
            }
            if self.options.repeats.is_none() {
                self.report(&std::mem::replace(&mut totals, Totals::new(false)));
                if !self.printer.has_reader() {
                    break status;
                }
            }
        };
        self.report(&totals);
        match (status?, shortfall.or(self.runner.messages.loss.take()).filter(|_| self.options.is_strict)) {
            (0, Some(cause)) => Err(Fatal { status: OWN_FAILURE, message: format!("--strict: {cause}") }),
            (status, _) => Ok(status),
        }
    }

    /// The status is 0 if the series may go on.
    fn run_once(&mut self, totals: &mut Totals, shortfall: &mut Option<String>) -> Result<u8, Fatal> {
        let Options { plan, pre, post, .. } = self.options;
        if let status @ 1.. = self.hook("--pre", pre)? {
            return Ok(status);
        }
        if self.options.syncs {
            nix::unistd::sync();
        }
        let run = self.runner.run_with_intervals(plan, &mut |elapsed, cells| self.printer.interval(elapsed, cells))?;
        let status = self.runner.interrupted_status().unwrap_or(run.status());
        advice::warn_of_run(&run, plan, &mut self.runner.messages);
        // A run that broke off would pull the mean down.
        if status == 0 || totals.runs() == 0 {
            totals.add(&run);
        } else {
            self.runner
                .messages
                .warn(format!("run {} ended with status {status}, and is left out of the mean", totals.runs() + 1));
        }
        *shortfall = shortfall.take().or_else(|| advice::shortfall(&run, &plan.events));
        self.saved.iter_mut().try_for_each(|saved| saved.add(&run))?;
        if status == 0 { self.hook("--post", post) } else { Ok(status) }
    }

    /// Runs `--pre` or `--post`. The status is that of an interruption.
    fn hook(&mut self, flag: &str, script: &Option<OsString>) -> Result<u8, Fatal> {
        let Some(script) = script else { return Ok(0) };
        let status = self.runner.run_aside(&Plan::shell(script.clone()))?.status();
        match (self.runner.interrupted_status(), status) {
            (Some(interrupted), _) => Ok(interrupted),
            (None, 0) => Ok(0),
            (None, status) => {
                Err(Fatal { status, message: format!("the command of {flag} ended with status {status}") })
            }
        }
    }

    fn report(&mut self, totals: &Totals) {
        let Some(summary) = totals.summary() else { return };
        for origin in [Origin::Control, Origin::Marker] {
            let is_used = summary.regions.iter().any(|region| region.origin == origin);
            if is_used && !self.costs.iter().any(|cost| cost.origin == origin) {
                self.costs.extend(measure_empty(origin, &self.options.plan, &mut self.runner));
            }
        }
        self.printer.totals(&summary, &self.costs);
        if let Some(hint) = advice::hint(&summary.cells, self.runner.restriction.as_ref()) {
            self.runner.messages.warn(hint);
        }
    }
}
