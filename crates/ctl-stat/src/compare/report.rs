//! A comparison as a terminal table, as Markdown and as a document.

use std::collections::BTreeMap;

use anstyle::Style;
use perftally_report::host::Host;
use perftally_report::stats::{Comparison, Summary, Verdict, sparkline};
use perftally_report::table::{Align, BAD, CAUTION, Cell, DIM, GOOD, Table, paint};
use perftally_report::{document, text};
use serde_json::{Value, json};

use super::flags::Options;
use super::gate::{Finding, Outcome};
use super::judge::{Judged, Row};
use super::samples::Series;

const DISTRIBUTION_WIDTH: usize = 8;

pub struct Report<'a> {
    pub judged: &'a Judged,
    pub outcomes: &'a [Outcome],
    pub warnings: &'a [String],
}

fn quantity(value: f64, unit: &str) -> String {
    match unit {
        "ns" => text::duration(value),
        "bytes" => text::bytes(value),
        "" if value < 1e7 && value.fract() == 0.0 => text::grouped(value as i64),
        _ => format!("{} {unit}", text::count(value)).trim_end().to_owned(),
    }
}

impl Report<'_> {
    /// Commands are numbered, and the baseline is `base`.
    fn tag(&self, side: usize) -> String {
        match side.checked_sub(self.judged.commands) {
            None => (side + 1).to_string(),
            Some(_) if self.judged.sides.len() == self.judged.commands + 1 => "base".to_owned(),
            Some(number) => format!("base {}", number + 1),
        }
    }

    /// The baseline comes first.
    fn order(&self) -> impl Iterator<Item = usize> {
        (self.judged.commands..self.judged.sides.len()).chain(0..self.judged.commands)
    }

    fn legend(&self) -> Vec<String> {
        let line = |at: usize| {
            let side = &self.judged.sides[at];
            format!("{}: {} ({} run{})", self.tag(at), side.name, side.runs, if side.runs == 1 { "" } else { "s" })
        };
        self.order().map(line).collect()
    }

    /// Each metric once, with its series on every side that has it.
    fn metrics(&self) -> Vec<Vec<(usize, &Series)>> {
        let sides = &self.judged.sides;
        let mut seen = std::collections::BTreeSet::new();
        let all = sides[..self.judged.commands]
            .iter()
            .flat_map(|side| &side.series)
            .filter(|series| seen.insert(series.title()));
        all.map(|own| {
            self.order().filter_map(|at| Some((at, sides[at].find(&own.metric, own.region.as_deref())?))).collect()
        })
        .collect()
    }

    fn row_of(&self, side: usize, series: &Series) -> Option<&Row> {
        self.judged
            .rows
            .iter()
            .find(|row| row.new == side && row.metric == series.metric && row.region == series.region)
    }

    /// One command alone has its range where a comparison has its ratio, so that either fits 80 columns.
    fn table(&self) -> Table {
        let is_alone = self.judged.rows.is_empty();
        let last = if is_alone {
            [("min", Align::Right), ("max", Align::Right)]
        } else {
            [("ratio", Align::Left), ("verdict", Align::Left)]
        };
        let first = [("metric", Align::Left), ("", Align::Left), ("median", Align::Right), ("spread", Align::Left)];
        let mut table = Table::new(first.into_iter().chain(last));
        for metric in self.metrics() {
            let measured: Vec<_> = metric
                .iter()
                .filter_map(|&(side, series)| Some((side, series, Summary::of(series.samples.as_ref().ok()?)?)))
                .collect();
            let low = measured.iter().map(|(.., summary)| summary.min).fold(f64::INFINITY, f64::min);
            let high = measured.iter().map(|(.., summary)| summary.max).fold(0.0, f64::max);
            // With zeros among the samples the ratio is that of the means, and a median of 0 would belie it.
            let shows_mean = low == 0.0 && high > 0.0;
            for (position, (side, series, summary)) in measured.iter().enumerate() {
                let title = if position == 0 { series.title() } else { String::new() };
                let marks: Vec<&str> = shows_mean.then_some("mean").into_iter().chain(series.caveat).collect();
                let tag = format!("{} {}", self.tag(*side), marks.join(", "));
                let centre = quantity(if shows_mean { summary.mean } else { summary.median }, &series.unit);
                let shape = sparkline(series.samples.as_deref().unwrap_or_default(), low, high, DISTRIBUTION_WIDTH);
                let last = match self.row_of(*side, series).map(|row| &row.comparison) {
                    None if is_alone => {
                        [summary.min, summary.max].map(|value| Cell::styled(quantity(value, &series.unit), DIM))
                    }
                    None => ["".into(), "".into()],
                    Some(Err(_)) => ["?".into(), Cell::styled("not comparable", CAUTION)],
                    Some(Ok(comparison)) => [
                        comparison.to_string().into(),
                        Cell::styled(comparison.verdict.to_string(), style(comparison.verdict)),
                    ],
                };
                table.row([title.into(), tag.trim_end().into(), centre.into(), shape.into()].into_iter().chain(last));
            }
        }
        table
    }

    /// How to read the table, and what is missing from it.
    fn notes(&self) -> Vec<String> {
        let judged = self.judged;
        let mut missing: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        let unmeasured = judged.sides[..judged.commands].iter().flat_map(|side| &side.series);
        let unmeasured =
            unmeasured.filter_map(|series| Some((series.samples.as_ref().err()?, &series.metric, &series.region)));
        let uncompared =
            judged.rows.iter().filter_map(|row| Some((row.comparison.as_ref().err()?, &row.metric, &row.region)));
        for (reason, metric, region) in unmeasured.chain(uncompared) {
            let title = region.as_ref().map_or(metric.clone(), |region| format!("{metric}@{region}"));
            let titles = missing.entry(reason).or_default();
            if !titles.contains(&title) {
                titles.push(title);
            }
        }
        let base = if judged.has_baseline() {
            "the baseline; those runs were not interleaved, so the intervals are wider"
        } else {
            "command 1"
        };
        let (confidence, margin) =
            (judged.criteria.confidence() * 100.0, (judged.criteria.margin() * 1e8).round() / 1e6);
        let method = format!(
            "Ratios are to {base}. All intervals hold together at {confidence:.0}%; 'same' is within {margin}%."
        );
        let method = (!judged.rows.is_empty()).then_some(method);
        method
            .into_iter()
            .chain(missing.iter().map(|(reason, titles)| format!("Unknown: {} ({reason}).", titles.join(", "))))
            .collect()
    }

    pub fn text(&self, colour: bool) -> String {
        let lines = |lines: Vec<String>| lines.iter().map(|line| text::printable(line) + "\n").collect::<String>();
        let mut out = format!("{}\n{}\n{}", lines(self.legend()), self.table().render("", colour), lines(self.notes()));
        for outcome in self.outcomes {
            let style = match outcome.finding {
                Finding::Passed => GOOD,
                Finding::Undecided => CAUTION,
                Finding::Exceeded | Finding::Unmeasured => BAD,
            };
            out += &format!("{}\n", paint(&outcome.to_string(), style, colour));
        }
        out
    }

    pub fn markdown(&self) -> String {
        let list =
            |items: Vec<String>| items.iter().map(|item| format!("- {}\n", text::markdown(item))).collect::<String>();
        let outcomes = self.outcomes.iter().map(Outcome::to_string);
        let closing =
            outcomes.chain(self.notes()).chain(self.warnings.iter().map(|warning| format!("Warning: {warning}")));
        format!("{}\n{}\n{}", list(self.legend()), self.table().markdown(), list(closing.collect()))
    }

    pub fn document(&self, options: &Options, mut results: Vec<Value>, is_interrupted: bool) -> String {
        let judged = self.judged;
        for (result, side) in results.iter_mut().zip(&judged.sides) {
            let metric = |series: &Series| {
                let samples = series.samples.as_ref();
                let summary = samples.ok().and_then(|samples| Summary::of(samples));
                json!({"metric": series.metric, "region": series.region, "unit": series.unit, "summary": summary, "samples": samples.ok(), "reason": samples.err()})
            };
            result["name"] = side.name.as_str().into();
            result["metrics"] = side.series.iter().map(metric).collect();
        }
        let comparison = |row: &Row| {
            let Comparison { ratio, low, high, verdict } = *row.comparison.as_ref().unwrap_or(&Comparison::UNKNOWN);
            json!({
                "command": judged.sides[row.new].name, "result": row.new, "metric": row.metric, "region": row.region,
                "ratio": ratio, "low": low, "high": high, "verdict": verdict, "reason": row.comparison.as_ref().err(),
            })
        };
        let gate = |Outcome { command, gate, finding, detail }: &Outcome| json!({"command": command, "metric": gate.metric, "region": gate.region, "limit": gate.limit, "outcome": finding.name(), "detail": detail});
        let mut body = json!({
            "baseline": options.baseline.as_ref().map(|path| path.to_string_lossy()),
            "margin": judged.criteria.margin(),
            "confidence": judged.criteria.confidence(),
            "interrupted": is_interrupted,
            "comparisons": judged.rows.iter().map(comparison).collect::<Value>(),
            "gates": self.outcomes.iter().map(gate).collect::<Value>(),
            "warnings": self.warnings,
        });
        body["results"] = results.into();
        document::render(super::SCHEMA, Some(&Host::detect()), &body)
    }
}

fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Lower => GOOD,
        Verdict::Higher => BAD,
        Verdict::Same => Style::new(),
        Verdict::Inconclusive => DIM,
    }
}
