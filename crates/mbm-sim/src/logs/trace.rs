//! The trace CSV: `time_s,group,bytes`, each row the bytes of the interval that ends at its time.

use std::io;

use super::cells::{Cells, column};
use super::checker::Checker;
use super::number::Numbers;
use super::{GAP, Interval, LogError, Parser, Row, Value};

/// A spreadsheet would run a cell that starts with one of these. An apostrophe before it keeps it text.
const FORMULA_STARTS: &[u8] = b"=+-@\t\r";

fn looks_like_a_formula(name: &[u8]) -> bool {
    name.iter().find(|&&byte| byte != b'\'').is_some_and(|byte| FORMULA_STARTS.contains(byte))
}

pub(super) struct Reader {
    cells: Cells,
    titles: Vec<String>,
    time: usize,
    group: usize,
    total: usize,
    local: Option<usize>,
    at_least: Option<usize>,
}

impl Reader {
    pub fn for_header(cells: &Cells) -> Result<Option<Self>, String> {
        let titles = cells.titles();
        let find = |names| column(&titles, names);
        let required =
            [&["times", "time", "timesec", "timeseconds", "seconds"][..], &["group"], &["bytes", "totalbytes"]];
        let present = required.map(|names| titles.iter().any(|title| names.contains(&title.as_str())));
        if present.iter().filter(|&&is_there| is_there).count() < 2 {
            return Ok(None);
        }
        let (Some(time), Some(group), Some(total)) = (find(required[0])?, find(required[1])?, find(required[2])?)
        else {
            let missing = ["time_s", "group", "bytes"][present.iter().position(|&is_there| !is_there).unwrap_or(0)];
            return Err(format!("a trace needs the columns time_s, group and bytes, and {missing} is missing"));
        };
        let (local, at_least) = (find(&["localbytes"])?, find(&["atleastbytes"])?);
        Ok(Some(Self { cells: cells.clone(), titles, time, group, total, local, at_least }))
    }

    #[inline]
    fn parse(&mut self, number: u64, text: &[u8], checker: &mut Checker) -> Result<Option<Row>, String> {
        if !self.cells.split_row(text, self.titles.len())? {
            return Ok(None);
        }
        let cells = &self.cells;
        let to_us = match Numbers::seconds(cells.separator).time(cells.get(self.time)) {
            Err(_) if cells.titles().starts_with(&self.titles) => return Ok(None),
            time => time?,
        };
        if cells.len() <= self.total.max(self.group) {
            return Err(format!("{} cells, but the header has {}", cells.len(), self.titles.len()));
        }
        let value = |column| Numbers::whole(cells.separator).value(cells.get(column));
        let mut values = [value(self.total)?, self.local.map_or(Ok(Value::Absent), value)?];
        if let Some(column) = self.at_least.filter(|_| values[0] == GAP)
            && let Value::Bytes(at_least) = value(column)?
        {
            values[0] = Value::Gap { at_least: at_least.try_into().unwrap_or(0) };
        }
        let name = cells.get(self.group);
        let name = name.strip_prefix(b"'").filter(|rest| looks_like_a_formula(rest)).unwrap_or(name);
        Ok(Some(Row::new(number, checker.names.number(name)?, to_us, values)))
    }
}

impl Parser for Reader {
    fn line(&mut self, number: u64, text: &[u8], checker: &mut Checker) -> Result<(), LogError> {
        let Some(row) = self.parse(number, text, checker).map_err(|cause| LogError::at(number, cause))? else {
            return Ok(());
        };
        checker.samples += 1;
        checker.row(&row)
    }

    fn is_cut_in_quotes(&self) -> bool {
        self.cells.is_cut_in_quotes
    }
}

/// Writes intervals as a trace, with an empty cell for what is unknown.
pub struct Writer<W: io::Write>(csv::Writer<W>);

impl<W: io::Write> Writer<W> {
    pub fn new(out: W) -> io::Result<Self> {
        let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(out);
        writer.write_record(["time_s", "group", "bytes", "local_bytes", "at_least_bytes"]).map_err(io_error)?;
        Ok(Self(writer))
    }

    pub fn write(&mut self, interval: &Interval) -> io::Result<()> {
        let time = format!("{}.{:06}", interval.to_us / 1_000_000, interval.to_us % 1_000_000);
        let guard = if looks_like_a_formula(interval.name.as_bytes()) { "'" } else { "" };
        let at_least = Some(interval.at_least_bytes).filter(|&bytes| bytes > 0);
        let row = (time, format_args!("{guard}{}", interval.name), interval.bytes[0], interval.bytes[1], at_least);
        self.0.serialize(row).map_err(io_error)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Keeps the error's kind, by which a closed pipe is known.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
