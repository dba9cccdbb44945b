//! One invocation: check all that can be checked, make the runs, then report.

use std::io;

use perftally_core::ctl::Client;
use perftally_report::output::{self, Destination};
use perftally_report::progress::Progress;
use perftally_report::stats;

use crate::baseline::Baseline;
use crate::failure::Failure;
use crate::options::{Format, Options};
use crate::result::{self, Series};
use crate::run::{self, Instruments, Watch};
use crate::trace::Trace;
use crate::{clash, limits, sys, text};

struct Measured {
    all: Vec<Series>,
    trace: Option<Trace>,
    warnings: Vec<String>,
}

pub fn measure(options: &Options) -> Result<(), Failure> {
    let prepare = |path: &std::path::PathBuf| Destination::prepare(path).map_err(Failure::Usage);
    let json: Vec<Destination> = options.json.iter().map(prepare).collect::<Result<_, _>>()?;
    let trace_file = options.trace.as_ref().map(prepare).transpose()?;
    clash::refuse(options.baseline.as_deref(), &json, trace_file.as_ref()).map_err(Failure::Usage)?;
    let baseline = options.baseline.as_ref().map(|path| Baseline::load(path, &options.configs));
    let baseline = baseline.transpose().map_err(Failure::Usage)?;
    let mut control = connect(options)?;
    if options.realtime_parent {
        sys::become_realtime().map_err(|errno| {
            let cause = errno.desc();
            Failure::Run(format!(
                "--fifo cannot set SCHED_FIFO: {cause}; it takes CAP_SYS_NICE or a limit above 0 (ulimit -r)"
            ))
        })?;
    }
    options.configs.iter().try_for_each(limits::make_room)?;
    output::print(&text::preamble(options.format, &options.configs)).map_err(Failure::Run)?;

    let Measured { mut all, trace, mut warnings } = make_runs(options, control.as_mut())?;
    warnings.extend(all.iter().flat_map(disturbances));
    warnings.extend(baseline.iter().flat_map(|baseline| baseline.compare(&mut all, options.margin)));

    // One output that fails must not cost the others.
    let mut written = vec![output::print(&text::results(options.format, &all, output::wants_colour(&io::stdout())))];
    written.extend(json.iter().map(|file| file.write(&result::document(&all, &warnings))));
    written.extend(trace_file.zip(trace).map(|(file, trace)| file.write_with(|out| trace.write_csv(out))));
    if baseline.is_some() && matches!(options.format, Format::Simple | Format::Hackbench) {
        output::note(text::changes(&all, output::wants_colour(&io::stderr())).trim_end());
    }
    warnings.iter().for_each(|warning| output::note(&format!("messaging: warning: {warning}")));
    written.into_iter().collect::<Result<(), _>>().map_err(Failure::Run)
}

fn connect(options: &Options) -> Result<Option<Client>, Failure> {
    match &options.control {
        Some(spec) => Client::connect(spec).map(Some).map_err(|error| Failure::Usage(format!("--control: {error}"))),
        None => Client::from_env()
            .map_err(|error| Failure::Run(format!("the control channel that the environment names: {error}"))),
    }
}

/// A sweep takes its configurations in turns, so that a machine that drifts affects all alike.
fn make_runs(options: &Options, mut control: Option<&mut Client>) -> Result<Measured, Failure> {
    let mut watch = Watch::new(options.stall_timeout).map_err(Failure::cannot("watch for signals"))?;
    let all = options.configs.iter().copied().map(Series::new).collect();
    let mut measured = Measured { all, trace: None, warnings: Vec::new() };
    let rounds = options.warmup + options.repeat;
    let steps = (rounds * options.configs.len()) as u64;
    let progress = if steps > 1 { Progress::new("", steps) } else { Progress::hidden() };
    let shows_wait = options.format == Format::Default || !options.json.is_empty() || options.baseline.is_some();

    for round in 1..=rounds {
        for series in &mut measured.all {
            if round <= options.warmup {
                progress.set_message("warming up");
                run::run(series.config, Instruments::default(), &mut watch)?;
                watch.take_suspension();
                progress.advance(1);
                continue;
            }
            progress.set_message(&series.config.to_string());
            let instruments = Instruments {
                control: control.as_deref_mut(),
                runqueue_wait: shows_wait,
                trace_interval: (options.trace.is_some() && round == rounds).then_some(options.trace_interval),
            };
            let run;
            (run, measured.trace) = run::run(series.config, instruments, &mut watch)?;
            series.push(&run);
            if watch.take_suspension() {
                let (number, config) = (series.runs.len(), series.config);
                measured.warnings.push(format!("run {number} of {config} was suspended; its times may hold the pause"));
            }
            progress.advance(1);
        }
    }
    if measured.trace.as_ref().is_some_and(|trace| trace.is_cut) {
        measured
            .warnings
            .push("the trace is full, so its last interval is a long one; raise --trace-interval".to_owned());
    }
    Ok(measured)
}

fn disturbances(series: &Series) -> Vec<String> {
    let (times, config) = (series.samples(result::TOTAL), series.config);
    let mut warnings = Vec::new();
    if let count @ 1.. = stats::outliers(&times).len() {
        warnings.push(format!("{config}: outliers in {count} of {} runs; is the machine busy?", times.len()));
    }
    if let Some(change) = stats::drift(&times) {
        warnings.push(format!("{config}: the time drifted by {:+.0}% over the runs; try --warmup", change * 100.0));
    }
    warnings
}
