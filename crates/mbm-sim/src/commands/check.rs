//! `mbm-sim check`

use std::collections::BTreeMap;
use std::io::{self, Read};

use perftally_report::output::Destination;
use perftally_report::progress::Progress;
use perftally_report::table::{BAD, GOOD, paint};
use perftally_report::text::{grouped, printable};
use serde_json::json;

use super::Verdict;
use crate::describe::{self, plural, wrap};
use crate::flags::Key;
use crate::input;
use crate::logs::findings::Fault;
use crate::logs::lines::Lines;
use crate::logs::{self, LogError, Summary, trace};
use crate::options::{Failure, Options, Outputs};

const SHOWN_OF_A_KIND: usize = 10;

pub fn main(options: &Options) -> Result<Verdict, Failure> {
    let path = options.operand.as_ref().ok_or("check needs a log: mbm-sim check LOG".to_owned())?;
    let outputs = Outputs::prepare(options, Key::Repair)?;
    let (name, file) = input::open(path)?;
    let size = path.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
    let progress = size.map_or_else(Progress::hidden, |size| Progress::new("MiB checked", size >> 20));
    let mut lines = Lines::new(Metered { source: file, bytes: 0, progress }).map_err(|error| error.in_file(&name))?;
    let summary = match &outputs.extra {
        Some(destination) => repair(&mut lines, destination)?,
        None => logs::read(&mut lines, &mut |_| Ok(())),
    };
    drop(lines);
    let summary = summary.map_err(|error| error.in_file(&name))?;

    let counts: BTreeMap<_, _> = Fault::ALL.iter().map(|&kind| (kind, summary.findings.count(kind))).collect();
    let document = json!({
        "format": summary.format,
        "samples": summary.samples,
        "groups": summary.groups,
        "gaps": summary.gaps,
        "counts": counts,
        "findings": summary.findings.kept,
        "findings_omitted": summary.findings.total() - summary.findings.kept.len() as u64,
        "warnings": summary.warnings,
    });
    outputs.write_json("mbm-sim-check/1", None, &document)?;
    outputs.write_text(|colour| text(&printable(&name), &summary, colour))?;
    Ok(if summary.findings.total() == 0 { Verdict::Good } else { Verdict::Bad })
}

/// The outer error is the output's. If the log cannot be read to its end, no file is written.
fn repair(lines: &mut Lines, destination: &Destination) -> Result<Result<Summary, LogError>, String> {
    let mut summary = None;
    let written = destination.write_with(|out| {
        let mut writer = trace::Writer::new(out)?;
        // The log is checked to its end even if the reader of the repair has left.
        let mut written = Ok(());
        let read = logs::read(lines, &mut |interval| {
            if written.is_ok() {
                written = writer.write(interval);
            }
            Ok(())
        });
        match summary.insert(read) {
            Ok(_) => written.and_then(|()| writer.finish()),
            Err(_) => Err(io::Error::other("the log cannot be read")),
        }
    });
    match summary {
        Some(Err(error)) => Ok(Err(error)),
        summary => written.and_then(|()| summary.ok_or("the repaired log could not be started".to_owned())),
    }
}

fn text(name: &str, summary: &Summary, colour: bool) -> String {
    let mut out = String::new();
    for &kind in Fault::ALL.iter().filter(|&&kind| summary.findings.count(kind) > 0) {
        for finding in summary.findings.kept.iter().filter(|finding| finding.kind == kind).take(SHOWN_OF_A_KIND) {
            let what = printable(&format!("group {}: {}", finding.group, finding.message));
            out += &format!("{name}:{}: {}: {what}\n", finding.line, paint(kind.name(), BAD, colour));
        }
        if let more @ 1.. = summary.findings.count(kind).saturating_sub(SHOWN_OF_A_KIND as u64) {
            out += &format!("  and {} more of this kind\n", grouped(more));
        }
        let indent = " ".repeat(10);
        out += &format!("  cause:  {}  remedy: {}\n", wrap(kind.cause(), &indent), wrap(kind.remedy(), &indent));
    }
    let verdict = match summary.findings.total() {
        0 => paint("no faults", GOOD, colour),
        faults => paint(&plural(faults as usize, "fault"), BAD, colour),
    };
    let [samples, gaps] =
        [(summary.samples as usize, "sample"), (summary.gaps as usize, "gap")].map(|(count, noun)| plural(count, noun));
    out += &describe::warnings(&summary.warnings, colour);
    out + &format!("{name}: {}, {samples} of {}, {gaps}: {verdict}\n", summary.format, plural(summary.groups, "group"))
}

struct Metered<R> {
    source: R,
    bytes: u64,
    progress: Progress,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let before = self.bytes >> 20;
        self.bytes += count as u64;
        self.progress.advance((self.bytes >> 20) - before);
        Ok(count)
    }
}
