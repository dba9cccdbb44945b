//! The output of `perf stat -I -x`, and of `ctl-stat`, which has the same layout.

use std::collections::BTreeSet;

use super::cells::Cells;
use super::checker::Checker;
use super::names::entry;
use super::number::{Numbers, shown, word};
use super::sockets::Sockets;
use super::{LogError, Parser, Row, Value};
use crate::model::Event;

pub struct Reader {
    cells: Cells,
    /// The column of the value. Before it may stand a CPU, or a socket and its CPU count.
    value: usize,
    frame: Vec<Row>,
    /// For each group, its row in `frame`, if that row is still its own.
    places: Vec<usize>,
    from_us: u64,
    to_us: u64,
    sockets: Option<Sockets>,
    name: Vec<u8>,
    other_events: BTreeSet<String>,
}

fn is_value(cells: &Cells, column: usize) -> bool {
    let cell = cells.get(column);
    word(cell) == Some(Value::Unavailable) || Numbers::decimal(1, b' ').parse(cell).is_ok()
}

/// perf's MB is 10^6 bytes, unlike pqos's.
fn unit_bytes(unit: &[u8]) -> Option<u64> {
    let units = [("Bytes", 1), ("B", 1), ("KiB", 1 << 10), ("MB", 1_000_000), ("MiB", 1 << 20)];
    units.into_iter().find(|(name, _)| unit.eq_ignore_ascii_case(name.as_bytes())).map(|(_, bytes)| bytes)
}

fn contains(text: &[u8], part: &str) -> bool {
    text.windows(part.len()).any(|window| window.eq_ignore_ascii_case(part.as_bytes()))
}

pub fn resembles_row(line: &[u8]) -> bool {
    let cells = line.split(|byte| b",;\t|".contains(byte));
    !line.starts_with(b"#")
        && cells.filter(|cell| cell.iter().any(u8::is_ascii_digit)).count() >= 3
        && line.contains(&b'.')
}

/// In some locales `-x,` splits each value and percentage in two: `310,50,MB,EVENT,1000190311,100,00`.
pub fn refuse_decimal_commas(cells: &Cells) -> Result<(), String> {
    let is_digits = |cell: &[u8]| !cell.is_empty() && cell.iter().all(u8::is_ascii_digit);
    let is_split = |at: usize| cells.get(at + 1).len() == 2 && is_digits(cells.get(at + 1)) && is_digits(cells.get(at));
    let is_split_value = |at: usize| is_split(at) && unit_bytes(cells.get(at + 2)).is_some();
    let has_split_percentage =
        |value: usize| (value + 5..cells.len()).any(|at| cells.get(at).len() <= 3 && is_split(at));
    if cells.separator == b',' && (1..=4).any(|at| is_split_value(at) && has_split_percentage(at)) {
        return Err(
            "perf's decimal commas clash with the commas between cells; record with LC_ALL=C or -x';'".to_owned()
        );
    }
    Ok(())
}

impl Reader {
    pub fn for_row(cells: &Cells) -> Option<Self> {
        Numbers::seconds(cells.separator).time(cells.get(0)).ok()?;
        let is_event = |column: usize| cells.get(column).iter().any(u8::is_ascii_alphabetic);
        let value = (1..=3)
            .find(|&at| is_value(cells, at) && !is_value(cells, at + 1) && is_event(at + 2) && cells.len() > at + 4)?;
        Some(Self {
            cells: cells.clone(),
            value,
            frame: Vec::new(),
            places: Vec::new(),
            from_us: 0,
            to_us: 0,
            sockets: (value == 2 && cells.get(1).starts_with(b"CPU")).then(Sockets::default),
            name: Vec::new(),
            other_events: BTreeSet::new(),
        })
    }

    fn close(&mut self, checker: &mut Checker) -> Result<(), LogError> {
        self.frame.retain(|row| row.values != [Value::Absent; 2]);
        checker.samples += self.frame.len() as u64;
        match &mut self.sockets {
            Some(sockets) => sockets.frame(&self.frame, checker)?,
            None => self.frame.iter().try_for_each(|row| checker.row(row))?,
        }
        self.frame.clear();
        Ok(())
    }

    /// The time of a row that has a count.
    fn split(&mut self, text: &[u8]) -> Result<Option<u64>, String> {
        if text.starts_with(b"#") || !self.cells.split_row(text, usize::MAX)? {
            return Ok(None);
        }
        let cells = &self.cells;
        if cells.get(0) == b"summary" {
            return Ok(None);
        }
        let time_us = Numbers::seconds(cells.separator).time(cells.get(0))?;
        refuse_decimal_commas(cells)?;
        // Without the percentage, the run time would pass for a cgroup.
        if cells.len() <= self.value + 4 + usize::from(cells.get(self.value + 4).is_empty()) {
            return Err(format!("expected a value, unit, event, run time and percentage, found {}", shown(text)));
        }
        if time_us < self.to_us {
            return Err("the time goes backwards; split the file where a new run starts".to_owned());
        }
        // A further metric has a row with no event.
        Ok(Some(time_us).filter(|_| !cells.get(self.value + 2).is_empty()))
    }

    fn record(&mut self, number: u64, checker: &mut Checker) -> Result<(), String> {
        let cells = &self.cells;
        let (text, unit, event) = (cells.get(self.value), cells.get(self.value + 1), cells.get(self.value + 2));
        let is_occupancy = contains(event, "occupancy");
        let known = [("total_bytes", Event::Total), ("local_bytes", Event::Local)]
            .into_iter()
            .find(|known| contains(event, known.0));
        let is_ours = known.is_some() || is_occupancy;
        let Some(unit) = unit_bytes(unit).or((is_ours && unit.is_empty()).then_some(1)) else {
            if is_ours {
                return Err(format!("the unit {} is not Bytes, KiB, MB or MiB", shown(unit)));
            }
            if self.other_events.len() < 4 {
                self.other_events.insert(String::from_utf8_lossy(event).into_owned());
            }
            return Ok(());
        };
        let value = Numbers::decimal(unit, cells.separator).value(text)?;

        // After the event comes the run time, unless -G puts a cgroup there or -r a variance.
        let [first, second] = [3, 4].map(|offset| cells.get(self.value + offset));
        let is_percentage = Numbers::decimal(1, b' ').parse(second).is_ok_and(|number| number <= 100);
        let is_run_time = is_percentage && is_value(cells, self.value + 3);
        let cgroup = Some(first).filter(|cell| !is_run_time && !cell.is_empty() && !cell.ends_with(b"%"));
        let place = Some(cells.get(1)).filter(|_| self.value > 1);
        let own_series = Some(event).filter(|_| !is_ours);
        self.name.clear();
        for part in [cgroup, place, own_series].into_iter().flatten() {
            self.name.extend_from_slice(if self.name.is_empty() { b"" } else { b" " });
            self.name.extend_from_slice(part);
        }
        let group = checker.names.number(if self.name.is_empty() { b"all" } else { &self.name })?;

        let place = entry(&mut self.places, group);
        if self.frame.get(*place).is_none_or(|row| row.group != group) {
            *place = self.frame.len();
            self.frame
                .push(Row { from_us: Some(self.from_us), ..Row::new(number, group, self.to_us, [Value::Absent; 2]) });
        }
        let row = &mut self.frame[*place];
        if is_occupancy {
            row.occupancy = if let Value::Bytes(bytes) = value { bytes.try_into().ok() } else { None };
            return Ok(());
        }
        let event = known.map_or(Event::Total, |known| known.1) as usize;
        if row.values[event] != Value::Absent {
            return Err(format!("{:?} has this event twice at one time", checker.names.name(group)));
        }
        row.values[event] = value;
        row.lines[event] = number;
        row.resolution = unit / 100;
        Ok(())
    }
}

impl Parser for Reader {
    fn line(&mut self, number: u64, text: &[u8], checker: &mut Checker) -> Result<(), LogError> {
        let at_line = |cause| LogError::at(number, cause);
        let Some(time_us) = self.split(text).map_err(at_line)? else { return Ok(()) };
        if time_us > self.to_us {
            self.close(checker)?;
            (self.from_us, self.to_us) = (self.to_us, time_us);
        }
        self.record(number, checker).map_err(at_line)
    }

    fn finish(&mut self, checker: &mut Checker) -> Result<(), LogError> {
        self.close(checker)?;
        if checker.samples > 0 {
            return Ok(());
        }
        let seen = self.other_events.iter().map(|event| format!("{event:?}")).collect::<Vec<_>>().join(", ");
        let seen = if seen.is_empty() { "only cache occupancy".to_owned() } else { seen };
        Err(LogError::whole(format!("perf stat output, but no event counts bytes of traffic (it has {seen})")))
    }
}
