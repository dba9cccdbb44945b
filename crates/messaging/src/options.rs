//! From a command line to what is to be measured.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use perftally_cli::{Arg, Parsed, UsageError};
use perftally_core::ctl::Spec;
use perftally_report::stats::DEFAULT_MARGIN;

use crate::config::{Config, Transport, Workers};
use crate::flags::{Key, MESSAGING};
use crate::run::payload;

const GROUPS: RangeInclusive<u32> = 1..=1_000_000;
const FDS: RangeInclusive<u32> = 1..=100_000;
const LOOPS: RangeInclusive<u32> = 1..=u32::MAX;
const SIZE: RangeInclusive<u32> = 1..=16 << 20;
const MAX_RUNS: usize = 100_000;
const MAX_SWEEP: usize = 1000;
const RUNS_FOR_BASELINE: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Default,
    Simple,
    Hackbench,
    /// No text: a document or a trace has standard output.
    Silent,
}

#[derive(Debug)]
pub struct Options {
    /// More than one in a sweep.
    pub configs: Vec<Config>,
    pub repeat: usize,
    pub warmup: usize,
    pub realtime_parent: bool,
    pub control: Option<Spec>,
    pub stall_timeout: Duration,
    pub format: Format,
    pub json: Vec<PathBuf>,
    pub trace: Option<PathBuf>,
    pub trace_interval: Duration,
    pub baseline: Option<PathBuf>,
    pub margin: f64,
}

pub enum Request {
    Print(String),
    Measure(Box<Options>),
}

impl Request {
    /// `argv` starts with the program's name.
    pub fn parse(argv: Vec<OsString>) -> Result<Request, UsageError> {
        let is_hackbench = argv.first().is_some_and(|name| Path::new(name).ends_with("hackbench"));
        // LTP's hackbench spells it with one dash.
        let args = argv.into_iter().skip(1).map(|arg| if arg == "-pipe" { "--pipe".into() } else { arg });
        let line = match MESSAGING.parse(args.collect())? {
            Parsed::Print(text) => return Ok(Request::Print(text)),
            Parsed::Run(line) => line,
        };
        let mut draft = Draft::new(if is_hackbench { Format::Hackbench } else { Format::Default });
        draft.take_operands(&line.operands, &line.flags)?;
        line.flags.iter().try_for_each(|arg| draft.take_flag(arg))?;
        Ok(Request::Measure(Box::new(draft.resolve(&line.flags)?)))
    }
}

/// The options while flags are still being read; of each kind, the last wins.
struct Draft {
    options: Options,
    shared: Config,
    groups: Vec<u32>,
    fds: Vec<u32>,
    loops: Vec<u32>,
    sizes: Vec<u32>,
    repeat: Option<usize>,
}

impl Draft {
    fn new(format: Format) -> Draft {
        let shared = Config::default();
        Draft {
            options: Options {
                configs: Vec::new(),
                repeat: 1,
                warmup: 0,
                realtime_parent: false,
                control: None,
                stall_timeout: Duration::from_secs(10),
                format,
                json: Vec::new(),
                trace: None,
                trace_interval: Duration::from_millis(10),
                baseline: None,
                margin: DEFAULT_MARGIN,
            },
            shared,
            groups: vec![shared.groups],
            fds: vec![shared.fds],
            loops: vec![shared.loops],
            sizes: vec![shared.size],
            repeat: None,
        }
    }

    /// LTP's form: `GROUPS [process|thread] [LOOPS]`.
    fn take_operands(&mut self, operands: &[OsString], flags: &[Arg<Key>]) -> Result<(), UsageError> {
        let refuse = |word: &str, cause: &str| {
            let word = word.escape_debug();
            UsageError(format!("argument '{word}': {cause}; the form is GROUPS [process|thread] [LOOPS]"))
        };
        let numbers = |word: &str, key, range| {
            if let Some(flag) = flags.iter().find(|flag| flag.key == key) {
                return Err(refuse(word, &format!("{} is given too", flag.spelling)));
            }
            number_list(word, range).map_err(|cause| refuse(word, &cause))
        };
        let mut words = operands.iter().map(|word| word.to_string_lossy()).peekable();
        if let Some(word) = words.next() {
            self.groups = numbers(&word, Key::Groups, GROUPS)?;
        }
        if words.next_if(|word| word == "process" || word == "thread").is_some_and(|word| word == "thread") {
            self.shared.workers = Workers::Thread;
        }
        if let Some(word) = words.next() {
            self.loops = numbers(&word, Key::Loops, LOOPS)?;
        }
        words.next().map_or(Ok(()), |word| Err(refuse(&word, "one too many")))
    }

    fn take_flag(&mut self, arg: &Arg<Key>) -> Result<(), UsageError> {
        let list = |range| number_list(arg.text()?, range).map_err(|cause| arg.invalid(cause));
        let is_perfs_f = || arg.spelling == "-f" && arg.text().is_ok_and(|text| text.starts_with(char::is_alphabetic));
        let options = &mut self.options;
        match arg.key {
            Key::Groups => self.groups = list(GROUPS)?,
            Key::Fds if !is_perfs_f() => self.fds = list(FDS)?,
            Key::Loops => self.loops = list(LOOPS)?,
            Key::Size => self.sizes = list(SIZE)?,
            Key::Threads => self.shared.workers = Workers::Thread,
            Key::Process => self.shared.workers = Workers::Process,
            Key::Pipe => self.shared.transport = Transport::Pipe,
            Key::Inet => self.shared.transport = Transport::Tcp,
            Key::Latency => self.shared.latency = true,
            Key::Verify => self.shared.verify = true,
            Key::Fifo => options.realtime_parent = true,
            Key::Repeat => self.repeat = Some(arg.number(1..=MAX_RUNS)?),
            Key::Warmup => options.warmup = arg.number(0..=MAX_RUNS)?,
            Key::Control => options.control = Some(Spec::parse(arg.raw()).map_err(|error| arg.invalid(error))?),
            Key::StallTimeout => options.stall_timeout = Duration::from_secs_f64(arg.number(0.1..=86_400.0)?),
            Key::Fds | Key::Format => {
                options.format = arg.choice(&[
                    ("default", Format::Default),
                    ("simple", Format::Simple),
                    ("hackbench", Format::Hackbench),
                    ("json", Format::Silent),
                ])?;
            }
            Key::Json => options.format = Format::Silent,
            Key::ExportJson => options.json = vec![arg.path()?],
            Key::Trace => options.trace = Some(arg.path()?),
            Key::TraceInterval => options.trace_interval = Duration::from_millis(arg.number(1..=60_000)?),
            Key::Baseline => options.baseline = Some(arg.path()?),
            Key::Margin => {
                let text = arg.text()?;
                let percent = text.strip_suffix('%').unwrap_or(text).parse().ok();
                let percent = percent.filter(|percent: &f64| (0.0..100.0).contains(percent));
                options.margin =
                    percent.ok_or_else(|| arg.invalid("expected a percentage from 0 to below 100"))? / 100.0;
            }
        }
        Ok(())
    }

    fn resolve(self, flags: &[Arg<Key>]) -> Result<Options, UsageError> {
        let given = |key| flags.iter().any(|flag| flag.key == key);
        let configs = self.configs()?;
        let mut options = Options { configs, ..self.options };
        options.repeat = self.repeat.unwrap_or(if given(Key::Baseline) { RUNS_FOR_BASELINE } else { 1 });

        let stdout = PathBuf::from("-");
        if options.format == Format::Silent && !options.json.contains(&stdout) {
            options.json.push(stdout.clone());
        }
        let trace_clashes = options.trace.as_ref().is_some_and(|trace| options.json.contains(trace));
        if options.json.iter().chain(&options.trace).any(|path| *path == stdout) {
            options.format = Format::Silent;
        }

        let conflicts = [
            (given(Key::Pipe) && given(Key::Inet), "--pipe and --inet cannot be used together"),
            (trace_clashes, "the trace and the JSON document cannot go to the same place"),
            (given(Key::Trace) && options.configs.len() > 1, "--trace records one configuration, not a sweep"),
            (given(Key::TraceInterval) && !given(Key::Trace), "--trace-interval needs --trace"),
            (given(Key::Margin) && !given(Key::Baseline), "--margin needs --baseline"),
        ];
        match conflicts.iter().find(|(holds, _)| *holds) {
            Some((_, text)) => Err(UsageError((*text).to_owned())),
            None => Ok(options),
        }
    }

    fn configs(&self) -> Result<Vec<Config>, UsageError> {
        let lists = [&self.groups, &self.fds, &self.loops, &self.sizes];
        let count = lists.iter().fold(1usize, |count, list| count.saturating_mul(list.len()));
        if count > MAX_SWEEP {
            return Err(UsageError(format!("the sweep has {count} combinations; the limit is {MAX_SWEEP}")));
        }
        let mut configs = Vec::new();
        for &groups in &self.groups {
            for &fds in &self.fds {
                for &loops in &self.loops {
                    configs.extend(self.sizes.iter().map(|&size| Config { groups, fds, loops, size, ..self.shared }));
                }
            }
        }
        for config in &configs {
            if config.total_bytes().is_none() {
                return Err(UsageError(format!("{config} would move more than the limit of 2^64 bytes")));
            }
            payload::check(config).map_err(UsageError)?;
        }
        Ok(configs)
    }
}

fn number_list(text: &str, range: RangeInclusive<u32>) -> Result<Vec<u32>, String> {
    let mut numbers = Vec::new();
    for item in text.split(',').map(str::trim) {
        if text.contains(',') && item.len() > 1 && item.starts_with('0') {
            return Err("a comma separates the values of a sweep; write large numbers without one".to_owned());
        }
        let Some(number) = item.parse().ok().filter(|number| range.contains(number)) else {
            return Err(format!(
                "expected a whole number from {} to {}, or a list of them",
                range.start(),
                range.end()
            ));
        };
        if numbers.contains(&number) {
            return Err(format!("{number} is in the list twice"));
        }
        numbers.push(number);
    }
    Ok(numbers)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(line: &str) -> Result<Options, String> {
        match Request::parse(line.split_whitespace().map(Into::into).collect()) {
            Ok(Request::Measure(options)) => Ok(*options),
            Ok(Request::Print(text)) => Err(text),
            Err(error) => Err(error.0),
        }
    }

    fn load(args: &str) -> String {
        let configs = parse(&format!("messaging {args}")).unwrap().configs;
        configs.iter().map(Config::to_string).collect::<Vec<_>>().join("; ")
    }

    #[test]
    fn the_flags_of_all_three_peers_mean_the_same() {
        for args in [
            "-g 2 -l 5 -t -p",
            "--group=2 --nr_loops=5 --thread --pipe",
            "-g2 -l5 -PTp",
            "--groups 2 --loops 5 --threads --pipe",
            "--gr 2 --lo 5 --th --pi",
            "-pipe 2 thread 5",
        ] {
            assert_eq!(load(args), "-g 2 -f 20 -l 5 -s 100 --threads --pipe", "{args}");
        }
        assert_eq!(load("-T -P -i -f 3 -s 7"), "-g 10 -f 3 -l 100 -s 7 --inet");
        assert_eq!(load("3 process"), "-g 3 -f 20 -l 100 -s 100");
    }

    #[test]
    fn the_format_follows_f_with_a_word_and_the_programs_name() {
        let format = |line| parse(line).unwrap().format;
        assert_eq!(format("messaging -f simple"), Format::Simple);
        assert_eq!(format("messaging -f 5"), Format::Default);
        assert_eq!(format("/usr/local/bin/hackbench"), Format::Hackbench);
        assert_eq!(format("hackbench --format default"), Format::Default);
        assert_eq!(format("messaging --export-json -"), Format::Silent);
        assert_eq!(parse("messaging --json --export-json a").unwrap().json, [Path::new("a"), Path::new("-")]);
    }

    #[test]
    fn lists_run_every_combination() {
        assert_eq!(
            load("-g 1,2 -s 8,9"),
            "-g 1 -f 20 -l 100 -s 8; -g 1 -f 20 -l 100 -s 9; -g 2 -f 20 -l 100 -s 8; -g 2 -f 20 -l 100 -s 9"
        );
    }

    #[test]
    fn refusals_name_the_cause() {
        let long_list = (1..=40).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
        for (args, cause) in [
            ("-f fancy", "expected one of default"),
            ("--fds simple", "whole number"),
            ("-g 1,,2", "whole number"),
            ("-g 2,2", "twice"),
            ("-l 10,000", "without one"),
            (&format!("-g {long_list} -l {long_list}"), "the limit is 1000"),
            ("-g 1000 -f 1000 -l 4000000000 -s 1000", "2^64"),
            ("-p -i", "together"),
            ("1 fibre", "GROUPS [process|thread] [LOOPS]"),
            ("1 thread 2 3", "one too many"),
            ("-g 1 2", "-g is given too"),
            ("--json --trace -", "same place"),
            ("-g 1,2 --trace t", "not a sweep"),
            ("--margin 2", "needs --baseline"),
            ("--baseline b --margin nan", "percentage"),
            ("--latency -i", "TCP"),
            ("--latency -s 7", "8 to 4096"),
            ("--verify -s 100,5000", "16 to 4096"),
        ] {
            let error = parse(&format!("messaging {args}")).unwrap_err();
            assert!(error.contains(cause), "{args}: {error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_list_is_read_as_written_or_refused(text in "[0-9]{0,11}(,[0-9x-]{0,3}){0,3}") {
            if let Ok(numbers) = number_list(&text, LOOPS) {
                let written: Vec<u128> = text.split(',').map(|item| item.parse().unwrap()).collect();
                prop_assert!(!written.contains(&0));
                prop_assert_eq!(numbers.into_iter().map(u128::from).collect::<Vec<_>>(), written);
            }
        }

        #[test]
        fn a_configuration_prints_as_flags_that_give_it_back(
            groups in GROUPS, fds in 1..100u32, size in 16..4096u32, switches in "( -T)?( -p)?( --latency)?( --verify)?",
        ) {
            let printed = load(&format!("-g {groups} -f {fds} -s {size}{switches}"));
            prop_assert_eq!(load(&printed), printed);
        }
    }
}
