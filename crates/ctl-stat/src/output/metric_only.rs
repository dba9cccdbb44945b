//! `--metric-only`: one line for each unit, and one column for each ratio. An unknown ratio is blank.

use std::collections::BTreeMap;

use super::row::{Row, Stamp};
use super::{Format, Printer, csv, json_lines, text};
use crate::counts::{Cell, Metric, Unit};

const LEAST_WIDTH: usize = 20;

pub fn write(out: &mut String, printer: &Printer, stamp: Stamp, cells: &[Cell], has_header: bool) {
    let columns = printer.recipes.fixed_ratios();
    let title = |&(event, unit): &(usize, &str)| {
        let event = &printer.events[event];
        let title = if unit.starts_with("of all") { format!("{} {unit}", event.name) } else { unit.to_owned() };
        event.cgroup.as_ref().map_or(title.clone(), |cgroup| format!("{title} in {cgroup}"))
    };
    let titles: Vec<String> = columns.iter().map(title).collect();
    let rows = printer.rows(cells);
    let mut units: BTreeMap<&Unit, Vec<&Row>> = BTreeMap::new();
    rows.iter().for_each(|row| units.entry(row.unit).or_default().push(row));
    if let Some(first) = rows.first().filter(|_| has_header) {
        header(out, printer, stamp, first, &titles);
    }
    for (unit, rows) in units {
        let find = |&(event, name): &(usize, &str)| {
            rows.iter().find(|row| row.event == event)?.metrics.iter().find(|metric| metric.unit == name)
        };
        let metrics = columns.iter().map(find).zip(&titles);
        let plain = |metric: Option<&Metric>| {
            metric.map_or(String::new(), |metric| format!("{:.*}", metric.decimals, metric.value))
        };
        match &printer.layout.format {
            Format::Text => {
                let values = metrics.map(|(metric, title)| {
                    padded(&metric.map_or(String::new(), |metric| printer.text.metric_value(metric)), title)
                });
                *out += &format!("{}{}\n", text::prefix(stamp, unit, rows[0].cpus), values.collect::<String>());
            }
            Format::Csv(separator) => {
                let values = metrics.map(|(metric, _)| plain(metric));
                csv::line(
                    out,
                    separator,
                    &csv::prefix(stamp, unit, rows[0].cpus)
                        .into_iter()
                        .chain(values)
                        .chain([String::new()])
                        .collect::<Vec<_>>(),
                );
            }
            Format::JsonLines => {
                let values = metrics.map(|(metric, title)| json_lines::text_member(title, &plain(metric)));
                json_lines::line(
                    out,
                    &json_lines::prefix(stamp, unit, rows[0].cpus).into_iter().chain(values).collect::<Vec<_>>(),
                );
            }
        }
    }
}

fn padded(text: &str, title: &str) -> String {
    format!("{text:>width$} ", width = LEAST_WIDTH.max(title.len()))
}

fn header(out: &mut String, printer: &Printer, stamp: Stamp, first: &Row, titles: &[String]) {
    let (kind, is_interval) = (first.unit.kind, matches!(stamp, Stamp::Interval(_)));
    match &printer.layout.format {
        Format::Text => {
            let before = if is_interval {
                text::prefix_header(kind)
            } else {
                " ".repeat(text::prefix(stamp, first.unit, 0).len())
            };
            *out += &format!("{before}{}\n", titles.iter().map(|title| padded(title, title)).collect::<String>());
        }
        Format::Csv(separator) => {
            let before = [(is_interval, "time"), (!kind.name().is_empty(), kind.name()), (kind.holds_cpus(), "cpus")];
            let before = before.into_iter().filter(|(is_there, _)| *is_there).map(|(_, name)| name.to_owned());
            csv::line(out, separator, &before.chain(titles.iter().cloned()).chain([String::new()]).collect::<Vec<_>>());
        }
        Format::JsonLines => {}
    }
}
