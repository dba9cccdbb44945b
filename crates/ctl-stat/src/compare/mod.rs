//! `ctl-stat compare`: did it get slower, and why?

mod baseline;
mod flags;
mod gate;
mod judge;
mod report;
mod rounds;
mod samples;

use perftally_cli::Line;
use perftally_report::output::{Destination, note, wants_colour};

use baseline::Baseline;
pub use flags::COMMAND;
use flags::Options;
use gate::Outcome;
use samples::{OWN_METRICS, Side, same_metric};

use crate::fatal::Fatal;
use crate::messages::Messages;

const SCHEMA: &str = "ctl-stat-compare/1";
const USUAL_EVENTS: &str = "task-clock,context-switches,page-faults,cycles,instructions";

pub fn main(line: Line<flags::Key>) -> Result<u8, Fatal> {
    let mut options = flags::resolve(line)?;
    let baseline = options.baseline.as_deref().map(Baseline::load).transpose()?;
    choose_events(&mut options, baseline.as_ref())?;
    let mut messages = Messages::default();
    let measured = rounds::measure(&options, &mut messages)?;
    if measured.results.iter().all(|result| result["runs"][0].is_null()) {
        note("ctl-stat: interrupted before any run had finished");
        return Ok(measured.interrupted.unwrap_or(2));
    }
    let side = |(name, result): (&String, _)| Side::read(name, result, options.has_markers);
    let sides: Vec<Side> = options.commands.iter().zip(&measured.results).map(side).collect::<Result<_, _>>()?;
    let judged = judge::judge(sides, baseline.as_ref(), &options, &mut messages)?;
    let outcomes: Vec<Outcome> = options.gates.iter().flat_map(|gate| gate.check(&judged)).collect();

    let report = report::Report { judged: &judged, outcomes: &outcomes, warnings: &messages.warnings };
    let markdown_replaces_text = options.markdown.as_ref().is_some_and(Destination::is_stdout);
    let text = if markdown_replaces_text { String::new() } else { report.text(wants_colour(&std::io::stdout())) };
    let exported =
        options.exports.write(&text, || report.document(&options, measured.results, measured.interrupted.is_some()));
    options.markdown.as_ref().map(|markdown| markdown.write(&report.markdown())).transpose()?;
    exported?;
    messages
        .warnings
        .iter()
        .for_each(|warning| note(&format!("ctl-stat: {}", perftally_report::text::printable(warning))));
    if markdown_replaces_text || options.exports.replaces_text() {
        outcomes
            .iter()
            .filter(|outcome| outcome.status() != 0)
            .for_each(|outcome| note(&format!("ctl-stat: {outcome}")));
    }
    Ok(measured.interrupted.or(outcomes.iter().map(Outcome::status).max()).unwrap_or(0))
}

/// Without `-e`, counts what the baseline counted or else the usual events, and whatever a gate names.
fn choose_events(options: &mut Options, baseline: Option<&Baseline>) -> Result<(), Fatal> {
    let selection = &mut options.selection;
    let were_named = !selection.events.is_empty();
    if !were_named {
        // An event of another machine may not exist here; it then shows as not measured.
        baseline.iter().flat_map(|baseline| baseline.event_names()).for_each(|name| drop(selection.add(name)));
    }
    if selection.events.is_empty() {
        selection.add(USUAL_EVENTS)?;
    }
    for gate in &options.gates {
        let mut known = OWN_METRICS.iter().copied().chain(selection.events.iter().map(|event| event.name.as_str()));
        if !known.any(|name| same_metric(name, &gate.metric)) {
            let unknown =
                format!("--fail-above: '{}' is none of {} and the events", gate.metric, OWN_METRICS.join(", "));
            if were_named {
                return Err(format!("{unknown} of -e").into());
            }
            selection.add(&gate.metric).map_err(|error| format!("{unknown}: {}", error.message))?;
        }
    }
    Ok(())
}
