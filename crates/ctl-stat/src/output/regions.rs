//! The regions' part of a report.

use perftally_core::evlist::FailureKind;
use perftally_report::table::{Align, Table};
use perftally_report::text::{duration, printable};

use super::row::{Row, Stamp};
use super::{Format, Printer};
use crate::counts::{Count, Metric, Unit, UnitKind};
use crate::regions::{EmptyCost, Origin, Region, distinct_label, shares};
use crate::stat::Summary;

pub fn write(out: &mut String, printer: &Printer, summary: &Summary, costs: &[EmptyCost]) {
    for regions in summary.regions.chunk_by(|region, next| region.origin == next.origin) {
        let cost = costs.iter().find(|cost| cost.origin == regions[0].origin);
        let shares = shares(regions, summary.elapsed_ns.value());
        if printer.layout.format == Format::Text {
            tree(out, printer, regions, &shares, cost);
            regions.iter().for_each(|region| counts(out, printer, region));
        } else {
            regions.iter().zip(shares).for_each(|(region, share)| rows(out, printer, region, share));
            printer.row(
                out,
                Stamp::None,
                &figure(printer, "", &regions[0].thread, "empty-region-cost", "ns", cost.map(|cost| cost.cost_ns)),
            );
        }
    }
    // Text has the warning, which would be out of place among rows.
    if summary.unrecorded_calls > 0.0 && printer.layout.format != Format::Text {
        let all = Unit::default();
        let thread = summary.regions.first().map_or(&all, |region| &region.thread);
        printer.row(
            out,
            Stamp::None,
            &figure(printer, "", thread, "unrecorded-calls", "", Some(summary.unrecorded_calls)),
        );
    }
}

fn tree(out: &mut String, printer: &Printer, regions: &[Region], shares: &[Option<f64>], cost: Option<&EmptyCost>) {
    let numerals = &printer.text.numerals;
    let number = |value: f64| numerals.grouped(value, if value.fract() == 0.0 { 0 } else { 1 });
    let titles = ["calls", "total", "mean", "least", "most", "of parent"].map(|title| (title, Align::Right));
    let mut table = Table::new([("region", Align::Left)].into_iter().chain(titles).chain([("", Align::Left)]));
    let mut thread = &Unit::default();
    for (region, share) in regions.iter().zip(shares) {
        if std::mem::replace(&mut thread, &region.thread) != thread {
            table.row([format!("[{}]", thread.label)]);
        }
        let depth = region.path.len() - 1;
        let notes = [
            (region.recursive_calls, "recursive"),
            (region.never_ended, "still open"),
            (region.unmatched_ends, "ended without a begin"),
        ];
        let notes: Vec<String> = notes
            .iter()
            .filter(|(calls, _)| *calls > 0.0)
            .map(|(calls, what)| format!("{} {what}", number(*calls)))
            .collect();
        let name = format!("{}{}", "  ".repeat(depth), region.path[depth]);
        let times =
            region.times_ns().map(|time| time.map_or("?".to_owned(), |time| numerals.localised(&duration(time))));
        let share = share.map_or("?".to_owned(), |share| format!("{}%", numerals.fixed(share * 100.0, 1)));
        table.row([name, number(region.calls())].into_iter().chain(times).chain([share, notes.join(", ")]));
    }
    let whom = if regions[0].origin == Origin::Control { "the whole target" } else { "its own thread" };
    let cost = cost.map_or("The cost of an empty one could not be measured".to_owned(), |cost| {
        let [cost, seen] = [cost.cost_ns, cost.seen_ns].map(|time| numerals.localised(&duration(time)));
        format!("An empty one costs {cost}, and reports {seen}")
    });
    *out += &format!(" Regions, each counting {whom}. {cost}.\n\n{}\n", table.render("   ", false));
}

/// An event that the machine lacks was shown above, and is not repeated for each region.
fn counts(out: &mut String, printer: &Printer, region: &Region) {
    let mut rows = printer.rows(&region.cells);
    rows.retain(|row| region.timed_calls > 0.0 && !matches!(row.count, Err(FailureKind::Unsupported)));
    if !rows.is_empty() {
        let thread =
            if region.thread.kind == UnitKind::Thread { format!(" in {}", region.thread.label) } else { String::new() };
        *out += &format!(" {}\n", printable(&format!("Region '{}'{thread}:", region.label())));
        rows.iter().for_each(|row| printer.row(out, Stamp::None, row));
        out.push('\n');
    }
}

/// Calls and times have rows of the same form as the events'.
fn rows(out: &mut String, printer: &Printer, region: &Region, share: Option<f64>) {
    let label = distinct_label(&region.path);
    let figure = |name, unit, value| figure(printer, &label, &region.thread, name, unit, value);
    let times = ["wall", "wall-mean", "wall-least", "wall-most"].into_iter().zip(region.times_ns());
    let mut rows: Vec<Row> = [figure("calls", "", Some(region.calls()))]
        .into_iter()
        .chain(times.map(|(name, time)| figure(name, "ns", time)))
        .collect();
    rows[1].metrics.extend(share.map(|share| Metric {
        value: share * 100.0,
        unit: "of parent",
        decimals: 2,
        is_percent: true,
    }));
    let oddities = [
        ("recursive-calls", region.recursive_calls),
        ("still-open", region.never_ended),
        ("unmatched-ends", region.unmatched_ends),
    ];
    rows.extend(
        oddities.into_iter().filter(|(_, calls)| *calls > 0.0).map(|(name, calls)| figure(name, "", Some(calls))),
    );
    rows.extend(printer.rows(&region.cells).into_iter().map(|row| Row {
        region: Some(&label),
        unit: &region.thread,
        ..row
    }));
    rows.iter().for_each(|row| printer.row(out, Stamp::None, row));
}

fn figure<'a>(
    printer: &Printer,
    label: &'a str,
    thread: &'a Unit,
    name: &'a str,
    unit: &'a str,
    value: Option<f64>,
) -> Row<'a> {
    Row {
        event: 0,
        region: Some(label),
        unit: thread,
        cpus: 0,
        count: value.map(|value| Count::exact(value, 0.0)).ok_or(FailureKind::NotCounted),
        decimals: if unit.is_empty() && value.is_some_and(|value| value.fract() != 0.0) { 2 } else { 0 },
        value_unit: unit,
        name: name.into(),
        cgroup: printer.events.iter().any(|event| event.cgroup.is_some()).then_some(""),
        metrics: Vec::new(),
    }
}
