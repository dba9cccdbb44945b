//! The text and CSV that intel-cmt-cat's `pqos` prints while monitoring.

use std::ops::Range;

use super::cells::{Cells, column, title};
use super::checker::Checker;
use super::clock::{self, Pace, Stamps};
use super::names::entry;
use super::number::{Numbers, shown};
use super::sockets::Sockets;
use super::{GAP, LogError, Parser, Row, Value};
use crate::model::PerEvent;

const MEBIBYTE: u64 = 1 << 20;
/// The interval is inferred from this much of the log's start.
const LEADING_FRAMES: usize = 200;
const LEADING_ROWS: usize = 20_000;

/// Lines that pqos prints among its samples.
fn is_remark(line: &[u8]) -> bool {
    ["NOTE:", "WARN:", "ERROR:", "INFO:", "DEBUG:", "CMT/MBM", "Exiting", "^C"]
        .iter()
        .any(|start| line.starts_with(start.as_bytes()))
}

#[derive(Default)]
struct Columns {
    label: usize,
    is_per_core: bool,
    misses: Option<usize>,
    occupancy: Option<usize>,
    local: Option<usize>,
    remote: Option<usize>,
    /// One column, or one for each memory region.
    totals: Vec<usize>,
}

impl Columns {
    fn find(titles: &[String]) -> Result<Option<Self>, String> {
        let labels = ["core", "pid", "socket", "channel", "corechannel"];
        let Some(label) = titles
            .iter()
            .position(|title| title == "pid")
            .or_else(|| titles.iter().position(|title| labels.contains(&title.as_str())))
        else {
            return Ok(None);
        };
        let named = |is_it: fn(&str) -> bool| (0..titles.len()).filter(|&at| is_it(&titles[at])).collect::<Vec<_>>();
        let total = column(titles, &["mbtmbs"])?;
        let columns = Self {
            label,
            is_per_core: titles[label] == "core",
            misses: column(titles, &["llcmisses", "misses"])?,
            occupancy: column(titles, &["llckb", "llc%"])?,
            local: column(titles, &["mblmbs"])?,
            remote: column(titles, &["mbrmbs"])?,
            totals: total.map_or_else(
                || named(|title| title.starts_with("mbtr") && title.ends_with("mbs")),
                |total| vec![total],
            ),
        };
        if columns.local.is_some() || !columns.totals.is_empty() {
            return Ok(Some(columns));
        }
        match columns.occupancy.or(columns.misses).or(columns.remote) {
            Some(_) => {
                Err("this pqos log has no MBL[MB/s] or MBT[MB/s] column; monitor with `pqos -m all:CORES`".to_owned())
            }
            None => Ok(None),
        }
    }

    /// A row whose values are still bytes per second.
    #[inline]
    fn row<'a>(&self, line: u64, group: usize, separator: u8, cell: impl Fn(usize) -> &'a [u8]) -> Result<Row, String> {
        let rate = |column| Numbers::decimal(MEBIBYTE, separator).value(cell(column));
        let local = self.local.map_or(Ok(Value::Absent), rate)?;
        let total = match (&self.totals[..], self.remote) {
            ([], Some(remote)) => add(local, rate(remote)?),
            ([], None) => Value::Absent,
            (columns, _) => {
                columns.iter().try_fold(Value::Bytes(0), |sum, &column| rate(column).map(|rate| add(sum, rate)))?
            }
        };
        // These two are only evidence, so a cell that cannot be read is no error.
        let occupancy = self.occupancy.and_then(|column| Numbers::decimal(10, separator).count(cell(column)));
        let cache_misses =
            self.misses.filter(|_| total == Value::Bytes(0)).and_then(|column| match cell(column).strip_suffix(b"k") {
                Some(thousands) => Numbers::decimal(1000, separator).count(thousands),
                None => Numbers::whole(separator).count(cell(column)),
            });
        Ok(Row { occupancy, cache_misses, ..Row::new(line, group, 0, [total, local]) })
    }
}

fn add(a: Value, b: Value) -> Value {
    match (a, b) {
        (Value::Bytes(a), Value::Bytes(b)) => Value::Bytes((a + b).min(1 << 100)),
        (Value::Bytes(_), unknown) | (unknown, _) => unknown,
    }
}

/// Gathers the rows of each sample, and gives them their interval once that is known.
#[derive(Default)]
struct Frames {
    stamps: Stamps,
    pace: Pace,
    rows: Vec<Row>,
    /// Each closed frame in `rows`, with its stamp.
    closed: Vec<(Range<usize>, u64)>,
    stamp_s: u64,
    count: u64,
    /// For each group, the last frame that had it, counted from 1.
    seen_in: Vec<u64>,
    interval_us: Option<u64>,
    end_us: u64,
    sockets: Option<Sockets>,
}

impl Frames {
    fn has(&mut self, group: usize) -> bool {
        *entry(&mut self.seen_in, group) == self.count + 1
    }

    fn push(&mut self, row: Row, checker: &mut Checker) {
        *entry(&mut self.seen_in, row.group) = self.count + 1;
        self.stamp_s = self.stamps.elapsed_s;
        self.rows.push(row);
        checker.samples += 1;
    }

    fn close(&mut self, is_last: bool, checker: &mut Checker) -> Result<(), LogError> {
        let start = self.closed.last().map_or(0, |frame| frame.0.end);
        if start < self.rows.len() {
            self.closed.push((start..self.rows.len(), self.stamp_s));
            self.count += 1;
        }
        let knows_enough =
            self.closed.len() >= LEADING_FRAMES || (self.rows.len() >= LEADING_ROWS && self.closed.len() > 30);
        let interval_us = match self.interval_us {
            Some(interval_us) => interval_us,
            None if is_last || knows_enough => self.begin(checker),
            None => return Ok(()),
        };
        for (range, stamp_s) in self.closed.drain(..) {
            self.end_us = clock::end_us(self.end_us, interval_us, stamp_s);
            let frame = &mut self.rows[range];
            self.pace.follow(stamp_s, interval_us).map_err(|cause| LogError::at(frame[0].lines[0], cause))?;
            for row in &mut *frame {
                (row.from_us, row.to_us) = (Some(self.end_us - interval_us), self.end_us);
                // Each of the two rates is rounded to 0.1 MiB/s.
                row.resolution = MEBIBYTE * (interval_us / 100_000) / 100;
                if interval_us != 1_000_000 {
                    row.values = over(row.values, interval_us);
                }
            }
            match &mut self.sockets {
                Some(sockets) => sockets.frame(frame, checker)?,
                None => frame.iter().try_for_each(|row| checker.row(row))?,
            }
        }
        self.rows.clear();
        Ok(())
    }

    fn begin(&mut self, checker: &mut Checker) -> u64 {
        let interval_us = clock::interval_us(&self.closed.iter().map(|frame| frame.1).collect::<Vec<_>>());
        if interval_us != 1_000_000 {
            let interval_ms = interval_us / 1000;
            checker
                .warnings
                .push(format!("pqos does not state its interval; the time stamps suggest {interval_ms} ms"));
        }
        // Older versions print a first sample of zeros, having nothing to subtract from.
        let first = &mut self.rows[self.closed.first().map_or(0..0, |frame| frame.0.clone())];
        if first.iter().flat_map(|row| row.values).all(|value| !matches!(value, Value::Bytes(1..))) {
            first
                .iter_mut()
                .flat_map(|row| &mut row.values)
                .filter(|value| **value == Value::Bytes(0))
                .for_each(|value| *value = GAP);
        }
        *self.interval_us.insert(interval_us)
    }
}

fn over(rates: PerEvent<Value>, interval_us: u64) -> PerEvent<Value> {
    rates.map(|value| match value {
        Value::Bytes(rate) => {
            Value::Bytes((rate.saturating_mul((interval_us / 100_000).into()) / 10).clamp(-1 << 100, 1 << 100))
        }
        other => other,
    })
}

pub struct Csv {
    cells: Cells,
    titles: Vec<String>,
    time: usize,
    columns: Columns,
    frames: Frames,
}

impl Csv {
    pub fn for_header(cells: &Cells) -> Result<Option<Self>, String> {
        let titles = cells.titles();
        let Some(time) = titles.iter().position(|title| title == "time") else { return Ok(None) };
        let Some(columns) = Columns::find(&titles)? else { return Ok(None) };
        let frames = Frames { sockets: columns.is_per_core.then(Sockets::default), ..Frames::default() };
        Ok(Some(Self { cells: cells.clone(), titles, time, columns, frames }))
    }

    /// The row, and whether its stamp is new.
    #[inline]
    fn parse(&mut self, number: u64, text: &[u8], checker: &mut Checker) -> Result<Option<(Row, bool)>, String> {
        if (text.first().is_some_and(|byte| !byte.is_ascii_digit()) && is_remark(text))
            || !self.cells.split_row(text, self.titles.len())?
        {
            return Ok(None);
        }
        let cells = &self.cells;
        let is_new = match self.frames.stamps.read(cells.get(self.time)) {
            Err(_) if cells.titles().starts_with(&self.titles) => return Ok(None),
            is_new => is_new?,
        };
        if self.titles[cells.len().min(self.titles.len())..].iter().any(|title| title.starts_with("mb")) {
            return Err(format!("{} cells, but the header has {}", cells.len(), self.titles.len()));
        }
        let group = checker.names.number(cells.get(self.columns.label))?;
        Ok(Some((self.columns.row(number, group, cells.separator, |column| cells.get(column))?, is_new)))
    }
}

impl Parser for Csv {
    fn line(&mut self, number: u64, text: &[u8], checker: &mut Checker) -> Result<(), LogError> {
        let parsed = self.parse(number, text, checker).map_err(|cause| LogError::at(number, cause))?;
        let Some((row, is_new)) = parsed else { return Ok(()) };
        if is_new || self.frames.has(row.group) {
            self.frames.close(false, checker)?;
        }
        self.frames.push(row, checker);
        Ok(())
    }

    fn finish(&mut self, checker: &mut Checker) -> Result<(), LogError> {
        self.frames.close(true, checker)
    }

    fn is_cut_in_quotes(&self) -> bool {
        self.cells.is_cut_in_quotes
    }
}

#[derive(Default)]
pub struct Text {
    frames: Frames,
    header: Vec<u8>,
    /// Where each title of the header ends: values are aligned to the right.
    ends: Vec<usize>,
    columns: Columns,
    awaits_header: bool,
    words: Vec<Range<usize>>,
    /// For each label, how often the frame has had it so far.
    repeats: Vec<u32>,
    has_shared_label: bool,
}

/// A terminal capture has escapes that clear the screen.
fn without_escapes(mut line: &[u8]) -> &[u8] {
    while let Some(rest) = line.strip_prefix(b"\x1b[") {
        line = rest.iter().position(u8::is_ascii_alphabetic).map_or(&[], |end| &rest[end + 1..]);
    }
    line
}

/// Splits at blanks, and where a number too wide for its column has run into the one before.
fn split_words(line: &[u8], words: &mut Vec<Range<usize>>) {
    words.clear();
    let mut at = 0;
    while at < line.len() {
        if line[at].is_ascii_whitespace() {
            at += 1;
            continue;
        }
        let (mut start, mut point) = (at, None);
        while at < line.len() && !line[at].is_ascii_whitespace() {
            let joint = match line[at] {
                // Occupancy and bandwidth have one decimal.
                b'.' => point.replace(at).map(|earlier| earlier + 2).filter(|&joint| joint < at),
                b'k' if line.get(at + 1).is_some_and(u8::is_ascii_digit) => Some(at + 1),
                _ => None,
            };
            if let Some(joint) = joint.filter(|&joint| joint > start) {
                words.push(start..joint);
                start = joint;
            }
            at += 1;
        }
        words.push(start..at);
    }
}

impl Text {
    pub fn starts_at(line: &[u8]) -> bool {
        without_escapes(line)
            .strip_prefix(b"TIME ")
            .is_some_and(|stamp| Stamps::default().read(stamp.trim_ascii()).is_ok())
    }

    fn read_header(&mut self, line: &[u8]) -> Result<(), String> {
        if line != self.header {
            split_words(line, &mut self.words);
            let titles: Vec<String> = self.words.iter().map(|word| title(&line[word.clone()])).collect();
            self.columns =
                Columns::find(&titles)?.ok_or_else(|| format!("expected pqos's header, found {}", shown(line)))?;
            self.frames.sockets = self.columns.is_per_core.then(Sockets::default);
            self.ends = self.words.iter().map(|word| word.end).collect();
            self.header = line.to_vec();
        }
        self.awaits_header = false;
        Ok(())
    }

    fn read_row(&mut self, number: u64, line: &[u8], checker: &mut Checker) -> Result<(), String> {
        split_words(line, &mut self.words);
        if self.words.len() != self.ends.len() {
            // Blank cells: each word must then stand under its title.
            let under = |&end: &usize| self.words.iter().find(|word| word.end == end).cloned().unwrap_or(0..0);
            let placed: Vec<Range<usize>> = self.ends.iter().map(under).collect();
            if placed.iter().filter(|word| !word.is_empty()).count() != self.words.len() {
                return Err(format!(
                    "{} values do not line up with the header's {} columns",
                    self.words.len(),
                    self.ends.len()
                ));
            }
            self.words = placed;
        }
        let cell = |column: usize| &line[self.words[column].clone()];
        let mut group = checker.names.number(cell(self.columns.label))?;
        // Labels are cut to eight characters, so different groups can share one.
        let is_repeat = self.frames.has(group);
        let repeats = entry(&mut self.repeats, group);
        *repeats = if is_repeat { *repeats + 1 } else { 1 };
        if is_repeat {
            if !std::mem::replace(&mut self.has_shared_label, true) {
                checker.warnings.push(format!(
                    "line {number}: groups share the label {:?}, so they are told apart by their order, and their \
                     series swap wherever pqos sorts its rows anew; record with `pqos -u csv`",
                    checker.names.name(group)
                ));
            }
            let name = format!("{}#{repeats}", checker.names.name(group));
            group = checker.names.number(name.as_bytes())?;
        }
        let row = self.columns.row(number, group, b' ', cell)?;
        self.frames.push(row, checker);
        Ok(())
    }
}

impl Parser for Text {
    fn line(&mut self, number: u64, text: &[u8], checker: &mut Checker) -> Result<(), LogError> {
        let line = without_escapes(text);
        let result = if let Some(stamp) = line.strip_prefix(b"TIME ") {
            self.frames.close(false, checker)?;
            self.awaits_header = true;
            self.frames.stamps.read(stamp.trim_ascii()).map(drop)
        } else if line.trim_ascii().is_empty() || is_remark(line) {
            Ok(())
        } else if self.awaits_header {
            self.read_header(line)
        } else {
            self.read_row(number, line, checker)
        };
        result.map_err(|cause| LogError::at(number, cause))
    }

    fn finish(&mut self, checker: &mut Checker) -> Result<(), LogError> {
        self.frames.close(true, checker)
    }
}
