//! Rows for `-x`, with perf's fields.

use perftally_report::text::csv_field;

use super::row::{RUSAGE_MARK, Row, Stamp, seconds};
use crate::counts::{Metric, Unit, UnitKind};

/// The fields before the value.
pub fn prefix(stamp: Stamp, unit: &Unit, cpus: usize) -> Vec<String> {
    let time = match stamp {
        Stamp::None => None,
        Stamp::Interval(time) => Some(seconds(time)),
        Stamp::Summary => Some("summary".to_owned()),
    };
    let id = (unit.kind != UnitKind::All).then(|| unit.label.clone());
    [time, id, unit.kind.holds_cpus().then(|| cpus.to_string())].into_iter().flatten().collect()
}

pub fn line(out: &mut String, separator: &str, fields: &[String]) {
    for (position, field) in fields.iter().enumerate() {
        *out += if position == 0 { "" } else { separator };
        *out += &csv_field(field, separator);
    }
    out.push('\n');
}

pub fn row(out: &mut String, separator: &str, stamp: Stamp, row: &Row, has_spread: bool) {
    let mut fields: Vec<String> =
        row.region.into_iter().flat_map(|path| ["region".to_owned(), path.to_owned()]).collect();
    fields.extend(prefix(stamp, row.unit, row.cpus));
    let value_position = fields.len();
    let (spread, running_ns, percent_running) = row.statistics();
    fields.extend([row.machine_value(row.decimals), row.value_unit.to_owned(), row.name.to_string()]);
    fields.extend(row.cgroup.map(str::to_owned));
    fields.extend(has_spread.then(|| format!("{spread:.2}%")));
    fields.extend([format!("{running_ns:.0}"), format!("{percent_running:.2}")]);
    let pair = |metric: &Metric| [format!("{:.*}", metric.decimals, metric.value), metric.unit.to_owned()];
    let first = match row.metrics.first() {
        _ if row.is_from_rusage() => [String::new(), RUSAGE_MARK.to_owned()],
        metric => metric.map(pair).unwrap_or_default(),
    };
    line(out, separator, &[&fields[..], &first].concat());
    // A further metric gets a row in which the count's fields are empty.
    fields[value_position..].fill(String::new());
    row.metrics.iter().skip(1).for_each(|metric| line(out, separator, &[&fields[..], &pair(metric)].concat()));
}
