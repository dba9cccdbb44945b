//! The faults that show in one group's bytes per interval, whatever the format.

use perftally_report::text::{bytes, grouped};

use super::findings::{Fault, Findings};
use super::names::{Names, entry};
use super::{Format, Interval, LogError, Row, Sink, Summary, Value};
use crate::model::{Event, PerEvent};

/// Above any machine's memory bandwidth: 4 TB/s.
const MOST_BYTES_PER_US: i128 = 4_000_000;
/// Intel's 24-bit counters wrap at 3 to 14 times this many bytes, which a large machine can move in a second.
const WRAP_STEP: i128 = 1 << 37;
/// In each second. These are megabytes, which no tool rounds to 0.
const MISSES_UNDER_LOAD: u64 = 50_000;

pub struct Checker<'a> {
    pub names: Names,
    pub findings: Findings,
    pub warnings: Vec<String>,
    pub samples: u64,
    pub rmids: Option<u64>,
    gaps: u64,
    series: Vec<Series>,
    sink: Sink<'a>,
}

#[derive(Default)]
struct Series {
    end_us: Option<u64>,
    events: PerEvent<History>,
}

#[derive(Default)]
struct History {
    last_good: Option<i128>,
    highest: i128,
    /// How far the count fell, if the last sample was that fall taken for a 64-bit wrap.
    fell_by: Option<i128>,
    /// The line and bytes of a first sample that looks like one wrap. Only the next can tell.
    suspect: Option<(u64, i128)>,
    /// A fault that lasts is named where it starts.
    ongoing: Option<Fault>,
}

/// What is left of one value.
#[derive(Default)]
struct Verdict {
    bytes: Option<u64>,
    at_least: u64,
}

impl<'a> Checker<'a> {
    pub fn new(sink: Sink<'a>) -> Self {
        let (names, findings) = Default::default();
        Self { names, findings, warnings: Vec::new(), samples: 0, rmids: None, gaps: 0, series: Vec::new(), sink }
    }

    pub fn report(&mut self, kind: Fault, line: u64, group: usize, message: impl FnOnce() -> String) {
        self.findings.add(kind, line, self.names.name(group), message);
    }

    #[inline]
    pub fn row(&mut self, row: &Row) -> Result<(), LogError> {
        let series = entry(&mut self.series, row.group);
        let name = self.names.name(row.group);
        let end_us = series.end_us.replace(row.to_us);
        if end_us.is_some_and(|end_us| row.to_us < end_us) {
            return Err(LogError::at(
                row.lines[0],
                format!("the time of {name:?} goes backwards; sort the rows by time"),
            ));
        }
        let from_us = row.from_us.max(end_us).unwrap_or(0);
        let mut emit = |from_us, to_us, bytes, at_least_bytes| {
            (self.sink)(&Interval { group: row.group, name, from_us, to_us, bytes, at_least_bytes })
                .map_err(LogError::whole)
        };
        if from_us > end_us.unwrap_or(0) && from_us < row.to_us {
            self.gaps += u64::from(end_us.is_some());
            emit(end_us.unwrap_or(from_us), from_us, [None; 2], 0)?;
        }
        let length_us = row.to_us - from_us;
        let mut judge =
            |event: Event| series.events[event as usize].judge(row, event, length_us, name, &mut self.findings);
        let (total, local) = (judge(Event::Total), judge(Event::Local));
        // Both events come from the one counter that is missing.
        let is_blind = series.events[Event::Total as usize].ongoing == Some(Fault::ZeroUnderLoad);
        let mut bytes = [total.bytes, local.bytes.filter(|_| !is_blind)];
        if let [Some(total), Some(local)] = bytes
            && local > total
        {
            // The two are read a moment apart, so local may be a little ahead.
            bytes = [Some(total); 2];
            if local - total > total / 20 + row.resolution {
                let message = || format!("local is {} bytes, but total only {}", grouped(local), grouped(total));
                self.findings.add(Fault::LocalAboveTotal, row.lines[1], name, message);
                bytes = [None; 2];
            }
        }
        let is_lost = |event: usize| bytes[event].is_none() && row.values[event] != Value::Absent;
        let is_gap = if row.values[0] == Value::Absent { is_lost(1) } else { is_lost(0) };
        self.gaps += u64::from(is_gap && length_us > 0);
        emit(from_us, row.to_us, bytes, total.at_least)
    }

    pub fn into_summary(mut self, format: Format) -> Result<Summary, LogError> {
        if self.samples == 0 {
            return Err(LogError::whole(format!("it starts as a {format} log, but holds no samples")));
        }
        self.findings.kept.sort_by_key(|finding| finding.line);
        let Self { samples, gaps, findings, warnings, .. } = self;
        Ok(Summary { format, samples, groups: self.series.len(), rmids: self.rmids, gaps, findings, warnings })
    }
}

impl History {
    #[inline(always)]
    fn judge(&mut self, row: &Row, event: Event, length_us: u64, name: &str, findings: &mut Findings) -> Verdict {
        if let (Some((line, first)), Value::Bytes(count @ 1..)) = (self.suspect, row.values[event as usize]) {
            // A count beyond any wrap is a spike itself, and no measure of what is usual.
            (self.suspect, self.highest) = (None, count.min(first));
            if first > 100 * count {
                findings.add(Fault::WrapSpike, line, name, || spike(first, event));
            }
        }
        match row.values[event as usize] {
            Value::Absent => Verdict::default(),
            Value::Bytes(count @ 1..WRAP_STEP) if self.fell_by.is_none() => self.accept(count),
            value => self.examine(value, row, event, length_us, &mut |kind, message| {
                findings.add(kind, row.lines[event as usize], name, message)
            }),
        }
    }

    fn accept(&mut self, count: i128) -> Verdict {
        (self.last_good, self.highest, self.fell_by, self.ongoing) = (Some(count), self.highest.max(count), None, None);
        Verdict { bytes: count.try_into().ok(), at_least: 0 }
    }

    #[inline(never)]
    fn examine(&mut self, value: Value, row: &Row, event: Event, length_us: u64, report: Report) -> Verdict {
        let mut lasting = |kind, message: &dyn Fn() -> String| {
            if self.ongoing.replace(kind) != Some(kind) {
                report(kind, message);
            }
            Verdict::default()
        };
        let count = match value {
            Value::Absent => return Verdict::default(),
            Value::Gap { at_least } => return Verdict { bytes: None, at_least },
            Value::Unavailable => return lasting(Fault::Unavailable, &|| format!("{event} bytes were not counted")),
            Value::Unassigned => return lasting(Fault::Unassigned, &|| format!("{event} bytes have no counter")),
            Value::Bytes(count) => count,
        };
        // Local bytes can truly be 0 under load, on memory that is all remote.
        let under_load = MISSES_UNDER_LOAD.saturating_mul(length_us.max(1_000_000)) / 1_000_000;
        if let Some(misses) =
            row.cache_misses.filter(|&misses| misses >= under_load && count == 0 && event == Event::Total)
        {
            return lasting(Fault::ZeroUnderLoad, &|| {
                format!("no bandwidth, despite {} cache misses", grouped(misses))
            });
        }
        if count < 0 {
            report(Fault::Reset, &|| format!("{event} bytes fell by {}", grouped(-count)));
            self.fell_by = Some(-count);
            return Verdict::default();
        }
        if self.is_spike(count, length_us) {
            self.fell_by = Some((1 << 64) - count).filter(|fall| fall.abs() < 1 << 56);
            let near = if self.fell_by.is_some() { ", nearly 2^64" } else { "" };
            report(Fault::WrapSpike, &|| spike(count, event) + near);
            return Verdict::default();
        }
        if self.highest == 0 && is_one_wrap(count, length_us) {
            self.suspect = Some((row.lines[event as usize], count));
            return Verdict::default();
        }
        match self.fell_by {
            // The counter may still be unreadable.
            Some(_) if count == 0 => Verdict::default(),
            Some(fall) if count + i128::from(row.resolution) >= fall => {
                self.fell_by = None;
                let at_least = (count - fall.max(0) - i128::from(row.resolution)).max(0);
                if self.last_good.is_none_or(|usual| count > 2 * usual) {
                    report(Fault::UnavailableAsZero, &|| {
                        format!(
                            "the {event} count came back whole; at least {} bytes moved in the gap",
                            grouped(at_least)
                        )
                    });
                }
                Verdict { bytes: None, at_least: at_least.try_into().unwrap_or(0) }
            }
            _ => self.accept(count),
        }
    }

    fn is_spike(&self, count: i128, length_us: u64) -> bool {
        let is_impossible = count >= 1 << 62 || count > MOST_BYTES_PER_US * i128::from(length_us.max(1_000_000));
        is_impossible || (is_one_wrap(count, length_us) && self.highest > 0 && count > 100 * self.highest)
    }
}

fn is_one_wrap(count: i128, length_us: u64) -> bool {
    let short_of_a_wrap = WRAP_STEP - count % WRAP_STEP;
    (2..14).contains(&(count / WRAP_STEP)) && short_of_a_wrap < WRAP_STEP / 8 && length_us < 10_000_000
}

fn spike(count: i128, event: Event) -> String {
    format!("{} of {event} traffic in one interval", bytes(count as f64))
}

type Report<'a> = &'a mut dyn FnMut(Fault, &dyn Fn() -> String);
