//! The flags of `ctl-stat compare`, and the options that they resolve to.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use perftally_cli::{Command, Flag, Line, Section};
use perftally_report::output::Destination;
use perftally_report::stats::DEFAULT_MARGIN;

use super::gate::{Gate, percentage};
use crate::export::{Exports, export_flag, json_flag};
use crate::fatal::Fatal;
use crate::selection::Selection;

const MOST_RUNS: usize = 100_000;

#[derive(Clone, Copy)]
pub enum Key {
    Event,
    Runs,
    Warmup,
    MaxTime,
    Prepare,
    Shell,
    ShowOutput,
    NoAslr,
    Control,
    Regions,
    Margin,
    Baseline,
    FailAbove,
    Export,
    Markdown,
}

pub const COMMAND: Command<Key> = Command {
    usage: &["[OPTIONS] 'COMMAND'..."],
    sections: &[
        Section {
            title: "Measuring",
            flags: &[
                Flag::value(
                    Key::Event,
                    "event",
                    "LIST",
                    "Events to compare; by default the baseline's, or the usual ones",
                )
                .short('e'),
                Flag::value(Key::Runs, "runs", "N", "Runs of each command; by default 10 to 1000, as the spread needs")
                    .short('r'),
                Flag::value(Key::Warmup, "warmup", "N", "Runs of each command before measuring (default 2)").short('w'),
                Flag::value(Key::MaxTime, "max-time", "SECONDS", "Without --runs, the time to plan for (default 5)"),
                Flag::value(Key::Prepare, "prepare", "COMMAND", "Run this in a shell before each run, unmeasured")
                    .short('p'),
                Flag::switch(Key::Shell, "shell", "Run the commands in /bin/sh, whose own cost is then included"),
                Flag::switch(
                    Key::ShowOutput,
                    "show-output",
                    "Send the commands' output to standard error, and not to /dev/null",
                ),
                Flag::switch(Key::NoAslr, "no-aslr", "Turn off address randomisation, which steadies counts"),
                Flag::value(Key::Control, "control", "SPEC", "Compare only what the commands switch on")
                    .choices(&["auto"]),
                Flag::switch(Key::Regions, "regions", "Compare only the regions that the commands mark"),
            ],
        },
        Section {
            title: "Judging",
            flags: &[
                Flag::value(Key::Margin, "margin", "PERCENT", "A difference up to this is 'same' (default 1%)"),
                Flag::value(Key::Baseline, "baseline", "FILE", "Compare with a result that --export-json saved"),
                Flag::value(
                    Key::FailAbove,
                    "fail-above",
                    "METRIC=PERCENT%",
                    "Exit 1 if METRIC, or METRIC@REGION, rose by more; may be repeated",
                ),
                json_flag(Key::Export),
                export_flag(Key::Export),
                Flag::value(
                    Key::Markdown,
                    "export-markdown",
                    "FILE",
                    "Write the table as Markdown; - is standard output",
                ),
            ],
        },
    ],
    examples: &[
        ("Did it get slower, and why?", "ctl-stat compare './old input' './new input'"),
        ("Save a baseline", "ctl-stat compare --no-aslr --export-json base.json ./app"),
        (
            "Fail CI if page faults rose by more than 2%",
            "ctl-stat compare --no-aslr --baseline base.json --fail-above page-faults=2% ./app",
        ),
    ],
    notes: &[
        "Metrics: wall, user, system, max-rss, and each event by its name.",
        "Exit status: 0 passed; 1 a limit was exceeded; 2 usage, a command failed, or a gated metric could not be measured; 128+N after signal N.",
    ],
    ..Command::new("ctl-stat compare", "run commands interleaved, and say what differs, with intervals")
};

pub struct Options {
    /// As typed.
    pub commands: Vec<String>,
    pub selection: Selection,
    pub runs: Option<usize>,
    pub warmup: usize,
    pub budget: Duration,
    pub prepare: Option<OsString>,
    pub uses_shell: bool,
    pub shows_output: bool,
    pub fixed_addresses: bool,
    pub has_control: bool,
    pub has_markers: bool,
    pub margin: f64,
    pub baseline: Option<PathBuf>,
    pub gates: Vec<Gate>,
    pub exports: Exports,
    pub markdown: Option<Destination>,
}

pub fn resolve(line: Line<Key>) -> Result<Options, Fatal> {
    let text = |operand: OsString| {
        operand.into_string().map_err(|operand| format!("'{}' is not valid UTF-8", operand.display()))
    };
    let mut options = Options {
        commands: line.operands.into_iter().map(text).collect::<Result<_, _>>()?,
        selection: Selection::new(),
        runs: None,
        warmup: 2,
        budget: Duration::from_secs(5),
        prepare: None,
        uses_shell: false,
        shows_output: false,
        fixed_addresses: false,
        has_control: false,
        has_markers: false,
        margin: DEFAULT_MARGIN,
        baseline: None,
        gates: Vec::new(),
        exports: Exports::default(),
        markdown: None,
    };
    for arg in &line.flags {
        match arg.key {
            Key::Event => options.selection.add(arg.text()?)?,
            Key::Runs => options.runs = Some(arg.number(1..=MOST_RUNS)?),
            Key::Warmup => options.warmup = arg.number(0..=MOST_RUNS)?,
            Key::MaxTime => options.budget = Duration::from_secs_f64(arg.number(0.0..=86_400.0)?),
            Key::Prepare => options.prepare = Some(arg.raw().to_owned()),
            Key::Shell => options.uses_shell = true,
            Key::ShowOutput => options.shows_output = true,
            Key::NoAslr => options.fixed_addresses = true,
            Key::Control => options.has_control = arg.choice(&[("auto", true)])?,
            Key::Regions => options.has_markers = true,
            Key::Margin => {
                let margin = percentage(arg.text()?).filter(|&margin| margin < 1.0);
                options.margin = margin.ok_or_else(|| arg.invalid("expected a percentage below 100, such as 2%"))?;
            }
            Key::Baseline => options.baseline = Some(arg.path()?),
            Key::FailAbove => options
                .gates
                .push(Gate::parse(arg.text()?).ok_or_else(|| arg.invalid("expected a limit such as wall=5%"))?),
            Key::Export => options.exports.add(arg)?,
            Key::Markdown => options.markdown = Some(Destination::prepare(&arg.path()?)?),
        }
    }
    let baseline = options.baseline.as_ref().and_then(|path| path.canonicalize().ok());
    let overwrites_baseline = line.flags.iter().any(|arg| {
        let may_not = matches!(arg.key, Key::Markdown) || matches!(arg.key, Key::Export) && !options.gates.is_empty();
        may_not && baseline.is_some() && std::fs::canonicalize(arg.raw()).ok() == baseline
    });
    let conflicts = [
        (overwrites_baseline, "the result would overwrite the baseline, and a second try of a failed gate would pass"),
        (options.commands.is_empty(), "give one or more commands, each in quotes; see 'ctl-stat compare --help'"),
        (
            !options.gates.is_empty() && options.commands.len() == 1 && options.baseline.is_none(),
            "--fail-above needs something to compare with: a second command, or --baseline",
        ),
        (
            options.exports.replaces_text() && options.markdown.as_ref().is_some_and(Destination::is_stdout),
            "JSON and Markdown cannot both go to standard output",
        ),
        (
            matches!(&options.markdown, Some(Destination::File(path)) if options.exports.replaces_file(path)),
            "JSON and Markdown cannot both go to one file",
        ),
    ];
    conflicts.into_iter().find(|(is_found, _)| *is_found).map_or(Ok(options), |(_, message)| Err(message.into()))
}
