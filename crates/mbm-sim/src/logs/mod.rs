//! Reading logs of memory bandwidth, in one pass and in memory that does not grow with their length.
//!
//! Each format turns lines into `Row`s. The `Checker` names the faults among them and hands on
//! [`Interval`]s, in which whatever cannot be trusted is a gap.

mod cells;
mod checker;
mod clock;
mod cumulative;
mod ending;
pub mod findings;
pub mod lines;
mod names;
mod number;
mod perf;
mod pqos;
pub mod recording;
pub mod replay;
mod sockets;
pub mod trace;

use crate::model::{PerEvent, named_enum};
use cells::Cells;
use checker::Checker;
use ending::{Ending, Endings};
use findings::Findings;
use lines::Lines;

/// A title, or a tool's opening remarks, may stand above the first line that shows the format.
const PREAMBLE_LINES: u64 = 200;

named_enum! {
    Format {
        Trace = "trace-csv",
        Recording = "recording",
        PqosCsv = "pqos-csv",
        PqosText = "pqos-text",
        PerfStat = "perf-stat",
    }
}

/// Why a log cannot be used. The caller knows the file's name.
#[derive(Debug, PartialEq)]
pub struct LogError {
    pub line: Option<u64>,
    pub cause: String,
}

impl LogError {
    fn at(line: u64, cause: impl Into<String>) -> Self {
        Self { line: Some(line), cause: cause.into() }
    }

    fn whole(cause: impl Into<String>) -> Self {
        Self { line: None, cause: cause.into() }
    }

    pub fn in_file(&self, file: &str) -> String {
        match self.line {
            Some(line) => format!("{file}: line {line}: {}", self.cause),
            None => format!("{file}: {}", self.cause),
        }
    }
}

/// What a log says of one event in one interval.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Value {
    /// The log does not have this event.
    Absent,
    /// Unknown, and either no fault or one that is named already.
    Gap {
        at_least: u64,
    },
    Unavailable,
    Unassigned,
    Bytes(i128),
}

const GAP: Value = Value::Gap { at_least: 0 };

/// One group in one interval, as the log has it.
#[derive(Clone, Copy, Debug)]
struct Row {
    /// perf gives each event a line of its own.
    lines: PerEvent<u64>,
    group: usize,
    /// `None` if the interval starts where the group's last one ended.
    from_us: Option<u64>,
    to_us: u64,
    values: PerEvent<Value>,
    /// How far rounding can have moved the values.
    resolution: u64,
    occupancy: Option<u64>,
    cache_misses: Option<u64>,
}

impl Row {
    fn new(line: u64, group: usize, to_us: u64, values: PerEvent<Value>) -> Self {
        Self {
            lines: [line; 2],
            group,
            from_us: None,
            to_us,
            values,
            resolution: 0,
            occupancy: None,
            cache_misses: None,
        }
    }
}

/// One group in one interval, after checking.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval<'a> {
    /// Groups are numbered from 0 as the log first names them.
    pub group: usize,
    pub name: &'a str,
    pub from_us: u64,
    pub to_us: u64,
    pub bytes: PerEvent<Option<u64>>,
    /// Where the total is unknown: what is sure to have moved, and is in no earlier interval.
    pub at_least_bytes: u64,
}

pub type Sink<'a> = &'a mut dyn FnMut(&Interval) -> Result<(), String>;

pub struct Summary {
    pub format: Format,
    pub samples: u64,
    pub groups: usize,
    /// Intervals whose bytes are unknown.
    pub gaps: u64,
    /// Of the machine, where the log says.
    pub rmids: Option<u64>,
    pub findings: Findings,
    pub warnings: Vec<String>,
}

trait Parser {
    fn line(&mut self, number: u64, text: &[u8], checker: &mut Checker) -> Result<(), LogError>;

    fn finish(&mut self, _checker: &mut Checker) -> Result<(), LogError> {
        Ok(())
    }

    /// Whether the line ends inside a quoted cell, so that the next belongs to it.
    fn is_cut_in_quotes(&self) -> bool {
        false
    }
}

type Opened = (Format, Box<dyn Parser>);

/// The parser for a log in which `text` is the first meaningful line. It is given that line too.
fn recognise(text: &[u8]) -> Result<Option<Opened>, String> {
    if recording::is_header(text) {
        return Ok(Some((Format::Recording, Box::new(recording::Reader::default()))));
    }
    if pqos::Text::starts_at(text) {
        return Ok(Some((Format::PqosText, Box::new(pqos::Text::default()))));
    }
    for separator in *b",;\t|" {
        let mut cells = Cells::new(separator);
        if !cells.split(text) {
            continue;
        }
        if let Some(trace) = trace::Reader::for_header(&cells)? {
            return Ok(Some((Format::Trace, Box::new(trace))));
        }
        if let Some(pqos) = pqos::Csv::for_header(&cells)? {
            return Ok(Some((Format::PqosCsv, Box::new(pqos))));
        }
        perf::refuse_decimal_commas(&cells)?;
        if let Some(perf) = perf::Reader::for_row(&cells) {
            return Ok(Some((Format::PerfStat, Box::new(perf))));
        }
    }
    if text.trim_ascii_start().starts_with(b"<records") {
        return Err("pqos's XML is not read; record with `pqos -u csv`".to_owned());
    }
    Ok(None)
}

/// Finds the log's format, checks it, and gives `sink` the corrected series.
pub fn read(lines: &mut Lines, sink: Sink) -> Result<Summary, LogError> {
    let mut checker = Checker::new(sink);
    let (format, mut parser) = open(lines, &mut checker)?;
    let mut joined = Vec::new();
    let mut endings = Endings::default();
    let left_out = |number| format!("line {number} is cut short, and was left out");
    while let Some(line) = lines.next_line()? {
        let (number, mut complete) = (line.number, line.complete);
        // A log that was copied from a bug report.
        let is_fence = line.text == b"```";
        match if complete { Ending::Whole } else { endings.judge(format, line.text) } {
            Ending::Whole => endings.note(line.text),
            Ending::Unsure => checker.warnings.push(format!(
                "line {number} has no line break, so its last value may be cut; if the log was killed, remove the line"
            )),
            Ending::Cut => {
                checker.warnings.push(left_out(number));
                break;
            }
        }
        let mut result = parser.line(number, line.text, &mut checker);
        if result.is_err() && parser.is_cut_in_quotes() {
            joined.clear();
            joined.extend_from_slice(line.text);
            let length = joined.len();
            while let Some(more) = lines.next_line()?.filter(|_| joined.len() < names::LONGEST_NAME) {
                joined.push(b'\n');
                joined.extend_from_slice(more.text);
                result = parser.line(number, &joined, &mut checker);
                if !parser.is_cut_in_quotes() {
                    break;
                }
            }
            complete |= joined.len() > length;
        }
        match result {
            Err(_) if is_fence => {}
            // A trace is written whole; the other formats come from tools that get killed.
            Err(error) if !complete && format != Format::Trace && error.line == Some(number) => {
                checker.warnings.retain(|warning| !warning.starts_with(&format!("line {number} ")));
                checker.warnings.push(left_out(number));
            }
            result => result?,
        }
    }
    parser.finish(&mut checker)?;
    checker.into_summary(format)
}

fn open(lines: &mut Lines, checker: &mut Checker) -> Result<Opened, LogError> {
    let mut is_empty = true;
    let mut row_like = None;
    while let Some(line) = lines.next_line()?.filter(|line| line.number <= PREAMBLE_LINES) {
        is_empty &= line.text.trim_ascii().is_empty();
        if let Some((format, mut parser)) = recognise(line.text).map_err(|cause| LogError::at(line.number, cause))? {
            // perf has no header, so a first row that is damaged must not pass for a title.
            if let Some(number) = row_like.filter(|_| format == Format::PerfStat) {
                return Err(LogError::at(number, "expected a row of perf stat: time, value, unit, event and so on"));
            }
            parser.line(line.number, line.text, checker)?;
            return Ok((format, parser));
        }
        row_like = row_like.or(perf::resembles_row(line.text).then_some(line.number));
    }
    Err(LogError::whole(match is_empty {
        true => "the file is empty",
        false => {
            "not a log that mbm-sim knows: expected a CSV with the header time_s,group,bytes, pqos's text or \
             CSV, the output of `perf stat -I -x,`, or a recording from `mbm-sim record`"
        }
    }))
}
