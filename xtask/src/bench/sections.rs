//! What the report says, from the programs' documents.

use perftally_report::stats::{self, Summary, Verdict};
use perftally_report::text::{bytes, count, duration, grouped};
use serde_json::Value;

use super::chart;
use super::report::{Change, ModeResult, Replay, Report, items};
use super::view::{Block, Cell, Grid, Section, Tone};
use crate::peers::Ratio;

/// Parts that were not measured are left out.
pub fn of(report: &Report) -> Vec<Section> {
    let paragraphs = |lines: &[String]| lines.iter().cloned().map(Block::Paragraph).collect();
    let all = [
        ("Failures", paragraphs(&report.failures)),
        ("This machine", machine(report)),
        ("What it can count", report.probe.as_ref().map(probe).unwrap_or_default()),
        ("messaging", messaging(&report.messaging)),
        ("ctl-stat: counters of the message phase", counters(&report.messaging)),
        ("mbm-sim: more groups than RMIDs", report.mbm.as_ref().map(replay).unwrap_or_default()),
        ("Beside the peers", peers(report.peers.as_deref().unwrap_or_default(), report.quick)),
        ("Since the baseline", changes(&report.comparisons)),
        ("Warnings", paragraphs(&report.warnings)),
    ];
    all.into_iter().filter(|(_, blocks)| !blocks.is_empty()).map(|(title, blocks)| Section { title, blocks }).collect()
}

fn known(text: Option<String>) -> Cell {
    text.map_or_else(|| Tone::Faint.cell("unknown"), Cell::from)
}

fn words(value: &Value) -> &str {
    value.as_str().unwrap_or("unknown")
}

/// The names of `events` under each of their keys, in the order of first appearance.
fn names_by<'a, K: PartialEq>(events: &'a [Value], key: impl Fn(&'a Value) -> Option<K>) -> Vec<(K, Vec<&'a str>)> {
    let mut kinds: Vec<(K, Vec<&str>)> = Vec::new();
    for (kind, name) in events.iter().filter_map(|event| Some((key(event)?, words(&event["event"])))) {
        match kinds.iter_mut().find(|(other, _)| *other == kind) {
            Some((_, names)) => names.push(name),
            None => kinds.push((kind, vec![name])),
        }
    }
    kinds
}

fn machine(report: &Report) -> Vec<Block> {
    let build = [("perftally", report.host.tool_version.clone()), ("revision", report.revision.clone())];
    let facts = report.host.facts().into_iter().chain(build);
    let rows = facts.map(|(name, value)| vec![name.into(), known(value)]);
    vec![Block::Table(Grid::new(["fact", "value"], rows))]
}

fn probe(probe: &Value) -> Vec<Block> {
    let answer = |value: &Value| if *value == true { Tone::Good.cell("yes") } else { Tone::Faint.cell("no") };
    // Events that fare alike share a row, or a machine without a PMU would say so a dozen times.
    let kinds =
        names_by(items(&probe["events"]), |event| Some(["counting", "sampling", "reason"].map(|key| &event[key])));
    let mut rows = Vec::new();
    for ([counting, sampling, reason], names) in kinds {
        let reason = reason.as_str().unwrap_or("");
        let row = |names: &[&str]| vec![names.join(", ").into(), answer(counting), answer(sampling), reason.into()];
        rows.extend(names.chunks(3).map(row));
    }
    let mut blocks = vec![Block::Table(Grid::new(["events", "count", "sample", "note"], rows))];
    blocks.extend(
        probe["sampling_event"].as_str().map(|event| Block::Paragraph(format!("A profiler should sample {event}."))),
    );
    let finding =
        |finding: &Value| Block::Paragraph(format!("{}: {}", words(&finding["cause"]), words(&finding["fix"])));
    blocks.extend(items(&probe["findings"]).iter().map(finding));
    blocks
}

fn messaging(modes: &[ModeResult]) -> Vec<Block> {
    let Some(first) = modes.first() else { return Vec::new() };
    let (config, runs) = (&first.result["config"], items(&first.result["runs"]).len());
    let messages = grouped(first.result["runs"][0]["messages"].as_u64().unwrap_or_default());
    let load = format!(
        "{} groups of {fds} senders and {fds} receivers move {messages} messages of {} bytes. Medians of {runs} runs; \
         all but the total time is of the message phase, from go to the last byte received.",
        config["groups"],
        config["size"],
        fds = config["fds"],
    );
    let row = |mode: &ModeResult| {
        let median = |key, show: fn(f64) -> String| known(stats::median(&mode.samples(key)).map(show));
        let interval = Summary::of(&mode.samples("message_ns")).and_then(|summary| summary.median_interval);
        vec![
            mode.label().into(),
            median("total_ns", duration),
            median("message_ns", duration),
            known(interval.map(|range| format!("{} to {}", duration(range.low), duration(range.high)))),
            median("messages_per_s", count),
            median("context_switches", count),
            median("runqueue_wait_ns", duration),
        ]
    };
    let titles =
        ["mode", ">total time", ">message phase", ">95% interval", ">messages/s", ">switches", ">run-queue wait"];
    let times: Vec<_> = modes.iter().map(|mode| (mode.label(), mode.samples("message_ns"))).collect();
    let caption = "The message phase of each run, with the median (line) and its 95% interval (band).";
    vec![
        Block::Paragraph(load),
        Block::Table(Grid::new(titles, modes.iter().map(row))),
        Block::Picture { svg: chart::strips(&times), caption },
    ]
}

fn counters(modes: &[ModeResult]) -> Vec<Block> {
    let Some(first) = modes.first() else { return Vec::new() };
    let events = items(&first.counters["runs"][0]["counters"]);
    let row = |(at, event): (usize, &Value)| {
        let cell =
            |mode: &ModeResult| counter(&mode.counters["runs"][0]["counters"][at], items(&mode.result["runs"]).len());
        [words(&event["event"]).into()].into_iter().chain(modes.iter().map(cell)).collect()
    };
    let titles = ["mean per run".to_owned()].into_iter().chain(modes.iter().map(|mode| format!(">{}", mode.label())));
    let mut blocks = vec![
        Block::Paragraph(
            "messaging switches ctl-stat's counters on at go, and off before any worker exits. They also see each \
             worker go to sleep when it is done, so context-switches is about one per worker more than messaging's \
             own switches; and these are means, where those are medians."
                .to_owned(),
        ),
        Block::Table(Grid::new(titles, events.iter().enumerate().map(row))),
    ];
    let reasons = names_by(events, |event| event["reason"].as_str());
    blocks.extend(reasons.iter().map(|(reason, names)| Block::Paragraph(format!("{}: {reason}", names.join(", ")))));
    blocks
}

/// A count says whatever makes it less than a full one.
fn counter(counter: &Value, runs: usize) -> Cell {
    let Some(value) = counter["value"].as_f64() else { return Tone::Faint.cell(words(&counter["status"])) };
    let show = if words(&counter["event"]).ends_with("-clock") { duration } else { count };
    let caveats = [
        (counter["source"] == "rusage", " (rusage)".to_owned()),
        (counter["scope"] != "user+kernel", format!(" ({})", words(&counter["scope"]))),
        (counter["running_share"].as_f64().is_some_and(|share| share < 1.0), " (scaled)".to_owned()),
    ];
    let caveats: String = caveats.into_iter().filter_map(|(holds, caveat)| holds.then_some(caveat)).collect();
    (show(value / runs as f64) + &caveats).into()
}

fn replay(replay: &Replay) -> Vec<Block> {
    let percent = |share: &Value| share.as_f64().map(|share| format!("{:.1}%", share * 100.0));
    let setting = format!(
        "The traffic of {} groups, replayed on a simulated CPU whose {} RMIDs rotate every {} ms, so that a group is \
         counted {} of the time. {}",
        replay.groups,
        replay.rmids,
        replay.slice_ms,
        percent(&replay.run["coverage"]).unwrap_or_else(|| "part".to_owned()),
        replay.note
    );
    let modes = items(&replay.compare["modes"]);
    let row = |label: &str, show: &dyn Fn(&Value) -> Option<String>| -> Vec<Cell> {
        [label.into()].into_iter().chain(modes.iter().map(|mode| known(show(&mode["totals"]["total"])))).collect()
    };
    let amount = |value: &Value| value.as_f64().map(bytes);
    let ledger = |at: usize| &modes[at]["totals"]["total"]["ledger"];
    let causes = modes.first().and_then(|_| ledger(0).as_object()).into_iter().flat_map(|causes| causes.keys());
    let causes = causes.filter(|cause| (0..modes.len()).any(|at| ledger(at)[cause] != 0));

    let mut rows = vec![row("moved", &|total| amount(&total["true_bytes"]))];
    rows.extend(causes.map(|cause| row(cause, &|total| amount(&total["ledger"][cause]))));
    rows.push(row("reported", &|total| amount(&total["reported_bytes"])));
    rows.push(row("a group's error once scaled up, median", &|total| percent(&total["error_p50"])));
    let accountings = modes.iter().map(|mode| format!(">{}", words(&mode["accounting"])));
    let titles = ["by accounting mode".to_owned()].into_iter().chain(accountings);

    let mut blocks = vec![Block::Paragraph(setting), Block::Table(Grid::new(titles, rows))];
    if !replay.timeline.is_empty() {
        let caption = "The same replay with correct accounting.";
        blocks.push(Block::Picture { svg: replay.timeline.clone(), caption });
    }
    blocks
}

fn peers(ratios: &[Ratio], quick: bool) -> Vec<Block> {
    let row = |ratio: &Ratio| {
        let goal = &ratio.goal;
        let target = match (goal.target_min, goal.target) {
            (Some(least), Some(most)) => format!("{least} to {most}"),
            (_, most) => most.map_or(String::new(), |most| format!("≤ {most}")),
        };
        let doubt = if ratio.is_close_call() { ", within noise" } else { "" };
        let result = match (ratio.met, &ratio.skipped) {
            (Some(true), _) => Tone::Good.cell(format!("met{doubt}")),
            (Some(false), _) => Tone::Bad.cell(format!("missed{doubt}")),
            (None, Some(_)) => Tone::Faint.cell("skipped"),
            (None, None) => Tone::Faint.cell(if goal.target.is_some() { "unknown" } else { "" }),
        };
        let interval = ratio.low.zip(ratio.high).map_or(String::new(), |(low, high)| format!("{low:.2} to {high:.2}"));
        let [ours, theirs] =
            [ratio.ours, ratio.theirs].map(|value| value.map_or(String::new(), |value| goal.unit.show(value)));
        let value = ratio.ratio.map_or(String::new(), |value| format!("{value:.3}"));
        let texts = [goal.name.clone(), goal.peer.clone(), ours, theirs, value, interval, target];
        texts.into_iter().map(Cell::from).chain([result]).collect()
    };
    if ratios.is_empty() {
        return Vec::new();
    }
    let titles = ["", "peer", ">ours", ">theirs", ">ratio", ">95% interval", ">target", ""];
    let mut blocks = vec![Block::Table(Grid::new(titles, ratios.iter().map(row)))];
    if quick {
        blocks.push(Block::Paragraph("The targets are set for the full loads, not for those of --quick.".to_owned()));
    }
    let mut reasons: Vec<&str> = ratios.iter().filter_map(|ratio| ratio.skipped.as_deref()).collect();
    reasons.sort_unstable();
    reasons.dedup();
    blocks.extend(reasons.iter().map(|reason| Block::Paragraph(format!("Skipped: {reason}"))));
    blocks
}

fn changes(changes: &[Change]) -> Vec<Block> {
    let row = |change: &Change| {
        let verdict = change.comparison.verdict;
        let tone = match verdict {
            Verdict::Lower => Tone::Good,
            Verdict::Higher => Tone::Bad,
            Verdict::Same | Verdict::Inconclusive => Tone::Faint,
        };
        let [then, now] =
            [change.baseline_median, change.median].map(|value| known(value.map(|value| change.unit.show(value))));
        let metric = match change.metric.as_str() {
            "message_ns" => "message phase",
            "cpu_ns" => "CPU time",
            "context_switches" => "switches",
            other => other,
        };
        vec![
            change.subject.as_str().into(),
            metric.into(),
            then,
            now,
            change.comparison.to_string().into(),
            tone.cell(verdict.to_string()),
        ]
    };
    if changes.is_empty() {
        return Vec::new();
    }
    let titles = ["", "", ">then", ">now", ">ratio [95% interval]", "verdict"];
    vec![Block::Table(Grid::new(titles, changes.iter().map(row)))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_has_the_version_as_a_fact_and_explains_the_two_counts_of_switches() {
        let report: Report = serde_json::from_str(include_str!("../../tests/fixtures/bench-1.json")).unwrap();
        let page = crate::bench::html::page(&report, &of(&report));
        assert!(page.contains(">perftally</td>") && !page.contains(">perftally</th>"));
        assert!(page.contains("one per worker more"));
    }
}
