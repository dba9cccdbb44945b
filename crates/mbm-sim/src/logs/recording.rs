//! mbm-sim's recording of a resctrl tree: a header line, then a line for each group in each sample.
//! A sample lists monitor groups before their control group, so that a cut file never has a parent
//! without the children that its counts include.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::checker::Checker;
use super::cumulative::{Count, Delta};
use super::findings::Findings;
use super::names::entry;
use super::{LogError, Parser, Row, Value};
use crate::model::{Event, PerEvent};

pub const SCHEMA: &str = "mbm-sim-recording/1";
const MOST_DOMAINS: usize = 4096;
/// Two of the largest counts that Intel uses.
const INTEL_RESOLUTION: u64 = 256 << 10;

/// What one of resctrl's files held.
#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Bytes(u64),
    /// `Unavailable`, `Unassigned`, `Error`, or why the file could not be read.
    Word(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupSample<'a> {
    /// Counted from 0.
    pub sample: u64,
    pub time_s: f64,
    #[serde(borrow)]
    pub group: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    pub domains: Vec<Domain>,
}

/// A count is null if the machine lacks the event, or if its `_status` says why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Domain {
    pub id: u32,
    total_bytes: Option<u64>,
    local_bytes: Option<u64>,
    occupancy_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    local_status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    occupancy_status: Option<String>,
}

impl Domain {
    /// The readings are total, local and occupancy.
    pub fn new(id: u32, readings: [Option<Reading>; 3]) -> Self {
        let [(total_bytes, total_status), (local_bytes, local_status), (occupancy_bytes, occupancy_status)] = readings
            .map(|reading| match reading {
                Some(Reading::Bytes(bytes)) => (Some(bytes), None),
                Some(Reading::Word(word)) => (None, Some(word)),
                None => (None, None),
            });
        Self { id, total_bytes, local_bytes, occupancy_bytes, total_status, local_status, occupancy_status }
    }

    pub fn readings(&self) -> [Option<Reading>; 3] {
        let pairs = [
            (self.total_bytes, &self.total_status),
            (self.local_bytes, &self.local_status),
            (self.occupancy_bytes, &self.occupancy_status),
        ];
        pairs.map(|(bytes, status)| bytes.map(Reading::Bytes).or_else(|| status.clone().map(Reading::Word)))
    }
}

pub fn is_header(line: &[u8]) -> bool {
    line.trim_ascii_start().starts_with(b"{") && memchr::memmem::find(line, b"mbm-sim-recording").is_some()
}

#[derive(Default)]
struct Group {
    sample: Option<u64>,
    counts: BTreeMap<u32, PerEvent<Count>>,
    /// What the group's children held in sample `children_sample`; `None` if a read of one failed.
    children: BTreeMap<u32, PerEvent<Option<u64>>>,
    children_sample: u64,
    children_bytes: u64,
}

impl Group {
    fn end_life(&mut self, name: &str, findings: &mut Findings) {
        for (domain, counts) in &mut std::mem::take(&mut self.counts) {
            for (count, event) in counts.iter_mut().zip(Event::ALL) {
                count
                    .finish(&mut |kind, line, what| findings.add(kind, line, name, || describe(*event, *domain, what)));
            }
        }
    }
}

fn describe(event: Event, domain: u32, what: &dyn Fn() -> String) -> String {
    format!("the {event} count of domain {domain} {}", what())
}

#[derive(Default)]
pub(super) struct Reader {
    groups: Vec<Group>,
    has_header: bool,
}

impl Reader {
    fn header(&mut self, text: &[u8], checker: &mut Checker) -> Result<(), String> {
        let header: serde_json::Value = serde_json::from_slice(text).map_err(json_cause)?;
        if header["schema"] != SCHEMA {
            return Err(format!("the schema is {}, and this version reads {SCHEMA}", header["schema"]));
        }
        if std::mem::replace(&mut self.has_header, true) {
            return Err("a second recording starts here; split the file".to_owned());
        }
        checker.rmids = header["resctrl"]["rmids"].as_u64();
        Ok(())
    }

    fn note_child(&mut self, parent: usize, sample: &GroupSample) {
        let parent = entry(&mut self.groups, parent);
        if std::mem::replace(&mut parent.children_sample, sample.sample) != sample.sample {
            parent.children.clear();
        }
        for domain in &sample.domains {
            let sums = parent.children.entry(domain.id).or_insert([Some(0); 2]);
            for (sum, reading) in sums.iter_mut().zip(domain.readings()) {
                *sum = match reading {
                    Some(Reading::Bytes(bytes)) => sum.map(|sum| sum.saturating_add(bytes)),
                    // The parent's read comes later and may include this child, unless it has no counter at all.
                    Some(Reading::Word(word)) if word != "Unassigned" => None,
                    _ => *sum,
                };
            }
        }
    }

    fn row(&mut self, line: u64, sample: &GroupSample, checker: &mut Checker) -> Result<Row, String> {
        if !(0.0..1e12).contains(&sample.time_s) {
            return Err(format!("the time {} is negative or too large", sample.time_s));
        }
        let id = checker.names.number(sample.group.as_bytes())?;
        if let Some(parent) = &sample.parent {
            self.note_child(checker.names.number(parent.as_bytes())?, sample);
        }
        let (group, name, findings) = (entry(&mut self.groups, id), checker.names.name(id), &mut checker.findings);
        let earlier = group.sample.replace(sample.sample);
        if earlier.is_some_and(|earlier| earlier >= sample.sample) {
            return Err(format!("sample {} of {name:?} is repeated or out of order", sample.sample));
        }
        // A group that was away has been made again, and starts from a new baseline.
        let is_new = earlier.is_none_or(|earlier| earlier + 1 != sample.sample);
        if is_new {
            group.end_life(name, findings);
        }
        if sample.domains.len() > MOST_DOMAINS {
            return Err(format!("{name:?} has more than {MOST_DOMAINS} domains"));
        }
        // A domain whose CPUs all go offline loses its counts.
        group.counts.retain(|id, _| sample.domains.iter().any(|domain| domain.id == *id));

        let mut values = [Value::Absent; 2];
        let mut count_bits = 0;
        for domain in &sample.domains {
            let children = group.children.get(&domain.id).filter(|_| group.children_sample == sample.sample);
            let counts = group.counts.entry(domain.id).or_default();
            for (reading, &event) in domain.readings().iter().zip(Event::ALL) {
                let (Some(reading), index) = (reading, event as usize) else { continue };
                let children = children.map_or(Some(0), |sums| sums[index]);
                let delta = counts[index].next(line, reading, children, &mut |kind, line, what| {
                    findings.add(kind, line, name, || describe(event, domain.id, what));
                });
                values[index] = sum(values[index], delta);
            }
            count_bits |= domain.total_bytes.unwrap_or(0) | domain.local_bytes.unwrap_or(0);
        }
        // resctrl hides the size of a count. Intel's are multiples of 2 KiB; AMD's are 64 bytes.
        let per_domain = if count_bits % 2048 == 0 { INTEL_RESOLUTION } else { 128 };
        let to_us = (sample.time_s * 1e6).round() as u64;
        // What is left of a parent has the skew of all its children's reads.
        let children_bytes =
            group.children.values().fold(0, |sum: u64, bytes| sum.saturating_add(bytes[0].unwrap_or(0)));
        let resolution =
            per_domain + std::mem::replace(&mut group.children_bytes, children_bytes).abs_diff(children_bytes) / 20;
        Ok(Row { from_us: is_new.then_some(to_us), resolution, ..Row::new(line, id, to_us, values) })
    }
}

fn sum(value: Value, delta: Delta) -> Value {
    let so_far = match value {
        Value::Bytes(bytes) => bytes,
        Value::Gap { at_least } => at_least.into(),
        _ => 0,
    };
    match (value, delta) {
        (Value::Absent | Value::Bytes(_), Delta::Known(bytes)) => Value::Bytes(so_far + i128::from(bytes)),
        (_, Delta::Known(bytes) | Delta::AtLeast(bytes)) => {
            Value::Gap { at_least: (so_far + i128::from(bytes)).try_into().unwrap_or(u64::MAX) }
        }
    }
}

/// serde_json's message without its position, which is within the line.
fn json_cause(error: serde_json::Error) -> String {
    let text = error.to_string();
    format!("not a line of a recording: {}", text.rsplit_once(" at line ").map_or(&text[..], |(cause, _)| cause))
}

impl Parser for Reader {
    fn line(&mut self, number: u64, text: &[u8], checker: &mut Checker) -> Result<(), LogError> {
        let at_line = |cause| LogError::at(number, cause);
        match serde_json::from_slice::<GroupSample>(text) {
            Ok(sample) => {
                let row = self.row(number, &sample, checker).map_err(at_line)?;
                checker.samples += 1;
                checker.row(&row)
            }
            Err(_) if text.trim_ascii().is_empty() => Ok(()),
            Err(_) if is_header(text) => self.header(text, checker).map_err(at_line),
            Err(error) => Err(at_line(json_cause(error))),
        }
    }

    fn finish(&mut self, checker: &mut Checker) -> Result<(), LogError> {
        for (id, group) in self.groups.iter_mut().enumerate() {
            group.end_life(checker.names.name(id), &mut checker.findings);
        }
        Ok(())
    }
}
