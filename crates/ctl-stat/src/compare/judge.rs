//! Compares each command with its base, metric by metric.

use perftally_report::stats::{Comparison, Criteria, drift, outliers, paired, unpaired};

use super::baseline::Baseline;
use super::flags::Options;
use super::samples::{Series, Side};
use crate::fatal::Fatal;
use crate::messages::Messages;

/// One metric of one command, against its base.
pub struct Row {
    /// The command's position in [`Judged::sides`].
    pub new: usize,
    pub metric: String,
    pub region: Option<String>,
    /// Or why the two cannot be compared.
    pub comparison: Result<Comparison, String>,
}

pub struct Judged {
    /// The commands, then the baseline's sides.
    pub sides: Vec<Side>,
    pub commands: usize,
    pub rows: Vec<Row>,
    pub criteria: Criteria,
}

impl Judged {
    pub fn has_baseline(&self) -> bool {
        self.sides.len() > self.commands
    }
}

pub fn judge(
    mut sides: Vec<Side>,
    baseline: Option<&Baseline>,
    options: &Options,
    messages: &mut Messages,
) -> Result<Judged, Fatal> {
    let commands = sides.len();
    sides.iter().for_each(|side| warn_of_noise(side, messages));
    let mut pairs: Vec<(usize, usize)> = (1..commands).map(|new| (0, new)).collect();
    if let Some(baseline) = baseline {
        pairs.clear();
        for new in 0..commands {
            let side = baseline.side_for(&sides[new], options.has_markers, messages)?;
            let known = (commands..sides.len()).find(|&at| sides[at] == side);
            pairs.push((known.unwrap_or(sides.len()), new));
            sides.extend(known.is_none().then_some(side));
        }
    }
    let mut candidates = Vec::new();
    for (base, new) in pairs {
        // A region that only the base has must not pass a gate by its absence.
        let only_in_base = |series: &&Series| {
            series.region.is_some() && sides[new].series.iter().all(|own| own.region != series.region)
        };
        for series in sides[new].series.iter().chain(sides[base].series.iter().filter(only_in_base)) {
            let find = |side: usize| sides[side].find(&series.metric, series.region.as_deref());
            candidates.push((new, series, comparable(find(base), find(new))));
        }
    }
    let criteria = Criteria::new(options.margin, candidates.iter().filter(|candidate| candidate.2.is_ok()).count());
    let compare = if baseline.is_some() { unpaired } else { paired };
    let rows = (candidates.into_iter())
        .map(|(new, series, samples)| Row {
            new,
            metric: series.metric.clone(),
            region: series.region.clone(),
            comparison: samples.map(|[base, new]| compare(base, new, criteria)),
        })
        .collect();
    Ok(Judged { sides, commands, rows, criteria })
}

fn comparable<'a>(base: Option<&'a Series>, new: Option<&'a Series>) -> Result<[&'a [f64]; 2], String> {
    let new = new.ok_or("only the base has it")?;
    let new_samples = new.samples.as_ref().map_err(String::clone)?;
    let base = base.ok_or("the base does not have it")?;
    let base_samples = base.samples.as_ref().map_err(|reason| format!("in the base, {reason}"))?;
    if base.scope != new.scope {
        return Err(format!("the scopes differ: {} against {}", new.scope, base.scope));
    }
    Ok([base_samples, new_samples])
}

fn warn_of_noise(side: &Side, messages: &mut Messages) {
    let Some(times) =
        side.series.iter().find(|series| series.metric == "wall").and_then(|series| series.samples.as_ref().ok())
    else {
        return;
    };
    let name = &side.name;
    if let count @ 1.. = outliers(times).len() {
        messages.warn(format!(
            "'{name}': outliers in {count} of {} runs; something else may have used the machine",
            times.len()
        ));
    }
    if let Some(change) = drift(times) {
        messages.warn(format!(
            "'{name}': wall time drifted by {:+.0}% from the first runs to the last; try more --warmup",
            change * 100.0
        ));
    }
}
