//! `--fail-above`: limits on how far a metric may rise.

use std::fmt;

use perftally_report::stats::{Comparison, Verdict};
use perftally_report::text::printable;

use super::judge::{Judged, Row};
use super::samples::same_metric;

#[derive(Debug, Clone, PartialEq)]
pub struct Gate {
    pub metric: String,
    /// `None` is the whole run and every region.
    pub region: Option<String>,
    /// A fraction.
    pub limit: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    Passed,
    /// The runs show no rise beyond the limit, but do not rule one out.
    Undecided,
    Exceeded,
    Unmeasured,
}

pub struct Outcome {
    pub command: String,
    /// With the region that it was checked on.
    pub gate: Gate,
    pub finding: Finding,
    pub detail: String,
}

/// `5%` or `5` as 0.05.
pub fn percentage(text: &str) -> Option<f64> {
    let percent: f64 = text.trim().strip_suffix('%').unwrap_or(text).trim().parse().ok()?;
    (percent.is_finite() && percent >= 0.0).then_some(percent / 100.0)
}

impl Gate {
    /// Events and labels may hold `=` themselves, so the last one counts.
    pub fn parse(text: &str) -> Option<Gate> {
        let (name, limit) = text.rsplit_once('=')?;
        let (metric, region) =
            name.split_once('@').map_or((name, None), |(metric, region)| (metric, Some(region.to_owned())));
        let metric = if ["max_rss", "memory", "peak-memory"].contains(&metric) { "max-rss" } else { metric };
        (!metric.is_empty()).then_some(Gate { metric: metric.to_owned(), region, limit: percentage(limit)? })
    }

    pub fn check(&self, judged: &Judged) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for new in usize::from(!judged.has_baseline())..judged.commands {
            let outcome = |region: &Option<String>, (finding, detail)| Outcome {
                command: judged.sides[new].name.clone(),
                gate: Gate { region: region.clone(), ..self.clone() },
                finding,
                detail,
            };
            let applies = |row: &&Row| {
                row.new == new
                    && (self.region.is_none() || self.region == row.region)
                    && same_metric(&row.metric, &self.metric)
            };
            let before = outcomes.len();
            outcomes.extend(
                judged.rows.iter().filter(applies).map(|row| outcome(&row.region, self.decide(&row.comparison))),
            );
            if outcomes.len() == before {
                outcomes.push(outcome(
                    &self.region,
                    (Finding::Unmeasured, "the compared part of the run has no such metric".to_owned()),
                ));
            }
        }
        outcomes
    }

    fn decide(&self, comparison: &Result<Comparison, String>) -> (Finding, String) {
        let comparison = match comparison {
            Ok(comparison) => comparison,
            Err(reason) => return (Finding::Unmeasured, reason.clone()),
        };
        let has_risen_too_far = comparison.verdict == Verdict::Higher
            && comparison.ratio.is_none_or(|ratio| ratio > 1.0 + self.limit + 1e-12);
        let finding = match comparison {
            _ if comparison.is_within(self.limit) => Finding::Passed,
            _ if comparison.is_above(self.limit) || has_risen_too_far => Finding::Exceeded,
            Comparison { low: None, .. } => return (Finding::Unmeasured, "too few runs for an interval".to_owned()),
            // An estimate over the limit may be noise, but not when the runs could as well hide a doubling.
            Comparison { ratio: Some(ratio), high, .. }
                if *ratio > 1.0 + self.limit && high.is_none_or(|high| high > 2.0 + self.limit) =>
            {
                return (Finding::Unmeasured, format!("ratio {comparison} is too uncertain; make more runs"));
            }
            _ => Finding::Undecided,
        };
        let is_always_zero = comparison.ratio.is_none() && comparison.verdict == Verdict::Same;
        (finding, if is_always_zero { "always 0".to_owned() } else { format!("ratio {comparison}") })
    }
}

impl Finding {
    pub fn name(self) -> &'static str {
        match self {
            Finding::Passed => "passed",
            Finding::Undecided => "undecided",
            Finding::Exceeded => "exceeded",
            Finding::Unmeasured => "unmeasured",
        }
    }
}

impl Outcome {
    pub fn status(&self) -> u8 {
        match self.finding {
            Finding::Passed | Finding::Undecided => 0,
            Finding::Exceeded => 1,
            Finding::Unmeasured => 2,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Outcome { command, gate, finding, detail } = self;
        let region = gate.region.as_ref().map_or(String::new(), |region| format!("@{region}"));
        let advice = if *finding == Finding::Undecided { "; more runs would tell" } else { "" };
        let limit = (gate.limit * 1e8).round() / 1e6;
        f.write_str(&printable(&format!(
            "limit {}{region}={limit}% for '{command}': {} ({detail}{advice})",
            gate.metric,
            finding.name()
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_may_hold_the_separators() {
        let gate = Gate::parse("cpu/event=0x3c/@a@b=c=2.5%").unwrap();
        assert_eq!(
            (gate.metric.as_str(), gate.region.as_deref(), gate.limit),
            ("cpu/event=0x3c/", Some("a@b=c"), 0.025)
        );
        for text in ["wall", "=5%", "wall=", "wall=-1%", "wall=NaN", "wall=inf%", "wall=5%%"] {
            assert_eq!(Gate::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_gate_fails_on_evidence_and_never_passes_without_an_interval() {
        let gate = Gate::parse("wall=5%").unwrap();
        let decide =
            |ratio, low, high, verdict| gate.decide(&Ok(Comparison { ratio: Some(ratio), low, high, verdict })).0;
        assert_eq!(decide(1.03, Some(1.02), Some(1.04), Verdict::Higher), Finding::Passed);
        assert_eq!(decide(1.08, Some(1.02), Some(1.14), Verdict::Higher), Finding::Exceeded);
        assert_eq!(decide(1.08, Some(0.9), Some(1.3), Verdict::Inconclusive), Finding::Undecided);
        assert_eq!(decide(44.0, Some(0.007), Some(3e5), Verdict::Inconclusive), Finding::Unmeasured);
        assert_eq!(decide(1.0, None, None, Verdict::Inconclusive), Finding::Unmeasured);
    }
}
