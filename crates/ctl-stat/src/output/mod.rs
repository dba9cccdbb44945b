//! The report, in perf's three formats, and the JSON document.

mod csv;
pub mod document;
mod entries;
mod json_lines;
mod metric_only;
mod numerals;
mod regions;
mod row;
mod sink;
mod text;

use std::time::Duration;

use perftally_core::event::Event;

use numerals::Numerals;
use row::{Row, Stamp};
pub use sink::{Place, Sink};

use crate::counts::{Cell, Recipes, UnitKind};
use crate::fatal::Fatal;
use crate::regions::EmptyCost;
use crate::stat::Summary;
use crate::sys;

const INTERVALS_PER_HEADER: u64 = 26;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Format {
    Text,
    /// With this separator.
    Csv(String),
    JsonLines,
}

/// How the report looks.
pub struct Layout {
    pub format: Format,
    /// Whom the counts are for.
    pub title: String,
    pub unit_kind: UnitKind,
    pub groups_digits: bool,
    pub has_spread: bool,
    pub has_table: bool,
    pub has_intervals: bool,
    pub has_totals: bool,
    pub labels_summary: bool,
    pub clears_screen: bool,
    pub is_metric_only: bool,
    pub shows_usage: bool,
    pub hides_idle_threads: bool,
}

pub struct Printer<'a> {
    layout: &'a Layout,
    events: &'a [Event],
    recipes: Recipes,
    text: text::Text,
    sink: Sink,
    intervals: u64,
}

impl<'a> Printer<'a> {
    pub fn new(layout: &'a Layout, events: &'a [Event], mut sink: Sink) -> Result<Printer<'a>, Fatal> {
        if layout.clears_screen && !sink.is_terminal() {
            return Err("--interval-clear needs a terminal".into());
        }
        let recipes = Recipes::new(events);
        if layout.is_metric_only && recipes.fixed_ratios().is_empty() {
            return Err("--metric-only has no ratio to show: count events such as cycles and instructions".into());
        }
        if sink.is_named_file() && layout.format != Format::JsonLines {
            sink.write(&format!("# started on {}\n\n", sys::local_time()));
        }
        let numerals =
            if layout.format == Format::Text { Numerals::of_locale(layout.groups_digits) } else { Numerals::plain() };
        Ok(Printer { layout, events, recipes, text: text::Text::new(events, numerals), sink, intervals: 0 })
    }

    /// Whether a message on standard error would stay out of rows that a program reads.
    pub fn leaves_room_for_messages(&self) -> bool {
        !self.sink.is_nowhere() && (self.layout.format == Format::Text || !self.sink.shares(libc::STDERR_FILENO))
    }

    pub fn uses_standard_output(&self) -> bool {
        self.sink.was_sent_to(libc::STDOUT_FILENO)
    }

    pub fn has_reader(&self) -> bool {
        self.sink.has_reader()
    }

    /// Prints one interval in one write. False once nobody reads any more.
    pub fn interval(&mut self, elapsed: Duration, cells: &[Cell]) -> bool {
        let mut out = String::new();
        if self.layout.clears_screen {
            out += "\x1b[H\x1b[2J";
        }
        let repeats_header = self.layout.format == Format::Text && self.intervals.is_multiple_of(INTERVALS_PER_HEADER);
        let has_header = self.intervals == 0 || repeats_header || self.layout.clears_screen;
        self.intervals += 1;
        self.body(&mut out, Stamp::Interval(elapsed), cells, has_header);
        self.sink.write(&out);
        self.has_reader()
    }

    pub fn totals(&mut self, summary: &Summary, costs: &[EmptyCost]) {
        let mut out = String::new();
        let is_text = self.layout.format == Format::Text;
        if self.layout.has_totals {
            if is_text && !self.layout.has_intervals {
                text::title(&mut out, &self.layout.title, summary.runs);
            }
            let stamp = if self.layout.labels_summary { Stamp::Summary } else { Stamp::None };
            self.body(&mut out, stamp, &summary.cells, !self.layout.has_intervals);
            if is_text {
                self.text.footer(&mut out, summary, self.layout);
            }
        }
        regions::write(&mut out, self, summary, costs);
        self.sink.write(&out);
    }

    /// Fails if any of the report could not be written.
    pub fn finish(self) -> Result<(), Fatal> {
        Ok(self.sink.finish()?)
    }

    fn body(&self, out: &mut String, stamp: Stamp, cells: &[Cell], has_header: bool) {
        if self.layout.is_metric_only {
            return metric_only::write(out, self, stamp, cells, has_header);
        }
        if has_header && matches!((&self.layout.format, stamp), (Format::Text, Stamp::Interval(_))) {
            self.text.interval_header(out, self.layout.unit_kind);
        }
        let mut rows = self.rows(cells);
        if self.layout.unit_kind == UnitKind::Thread {
            // As in perf, each event lists its busiest threads first.
            let value = |row: &Row| row.count.map_or(0.0, |count| count.value);
            rows.retain(|row| !(self.layout.hides_idle_threads && value(row) == 0.0));
            rows.chunk_by_mut(|row, next| row.event == next.event)
                .for_each(|own| own.sort_by(|a, b| value(b).total_cmp(&value(a))));
        }
        rows.iter().for_each(|row| self.row(out, stamp, row));
    }

    fn rows<'c>(&'c self, cells: &'c [Cell]) -> Vec<Row<'c>> {
        let has_cgroups = self.events.iter().any(|event| event.cgroup.is_some());
        let row = |(cell, metrics)| Row::new(cell, self.events, metrics, has_cgroups);
        cells.iter().zip(self.recipes.apply(cells)).map(row).collect()
    }

    fn row(&self, out: &mut String, stamp: Stamp, row: &Row) {
        // An interval belongs to one run, so it has no spread.
        let has_spread = self.layout.has_spread && !matches!(stamp, Stamp::Interval(_));
        match &self.layout.format {
            Format::Text => self.text.row(out, stamp, row),
            Format::Csv(separator) => csv::row(out, separator, stamp, row, has_spread),
            Format::JsonLines => json_lines::row(out, stamp, row, has_spread),
        }
    }
}
