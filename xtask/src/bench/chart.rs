//! Distributions side by side: a dot for each run, on one axis that starts at 0.

use perftally_report::stats::Summary;
use perftally_report::text::{duration, html as escape};

const WIDTH: f64 = 960.0;
const LEFT: f64 = 150.0;
const RIGHT: f64 = 30.0;
const ROW_HEIGHT: f64 = 44.0;
const AXIS_HEIGHT: f64 = 24.0;

/// Each row is a label and its times in nanoseconds. The page's style sheet gives the colours.
pub fn strips(rows: &[(String, Vec<f64>)]) -> String {
    let largest = rows.iter().flat_map(|(_, times)| times).copied().fold(1.0, f64::max);
    let step = round_step(largest / 6.0);
    let ticks = (largest / step).ceil();
    let x = |time: f64| LEFT + time / (ticks * step) * (WIDTH - LEFT - RIGHT);
    let bottom = rows.len() as f64 * ROW_HEIGHT;

    let mut svg = format!(
        "<svg class=\"strips\" viewBox=\"0 0 {WIDTH} {}\" role=\"img\" aria-label=\"The time of each run\">\n",
        bottom + AXIS_HEIGHT
    );
    for time in (0..=ticks as u32).map(|tick| f64::from(tick) * step) {
        let (at, label) = (x(time), if time == 0.0 { "0".to_owned() } else { duration(time) });
        svg += &format!("<line class=\"grid\" x1=\"{at:.1}\" x2=\"{at:.1}\" y1=\"0\" y2=\"{bottom}\"/>");
        svg += &format!(
            "<text class=\"tick\" x=\"{at:.1}\" y=\"{}\" text-anchor=\"middle\">{label}</text>\n",
            bottom + 16.0
        );
    }
    for (row, (label, times)) in rows.iter().enumerate() {
        let middle = (row as f64 + 0.5) * ROW_HEIGHT;
        let (top, foot) = (middle - 15.0, middle + 15.0);
        svg += &format!("<text x=\"0\" y=\"{}\">{}</text>\n", middle + 4.0, escape(label));
        let Some(summary) = Summary::of(times) else { continue };
        if let Some(interval) = summary.median_interval {
            let (from, width) = (x(interval.low), x(interval.high) - x(interval.low));
            svg +=
                &format!("<rect class=\"interval\" x=\"{from:.1}\" width=\"{width:.1}\" y=\"{top}\" height=\"30\"/>");
        }
        let at = x(summary.median);
        svg += &format!("<line class=\"median\" x1=\"{at:.1}\" x2=\"{at:.1}\" y1=\"{top}\" y2=\"{foot}\"/>\n");
        for (run, &time) in times.iter().enumerate() {
            // Later runs lie lower, which keeps equal times apart and shows a drift as a slant.
            let y = middle + 22.0 * ((run as f64 + 0.5) / times.len() as f64 - 0.5);
            let tip = format!("run {}: {}", run + 1, duration(time));
            svg += &format!("<circle cx=\"{:.1}\" cy=\"{y:.1}\" r=\"3.5\"><title>{tip}</title></circle>\n", x(time));
        }
    }
    svg + "</svg>"
}

/// The first of 1, 2, 5, 10, 20 and so on that is at least `least`.
fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&step| step >= least).unwrap_or(10.0 * power)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_lie_where_the_axis_says() {
        let svg = strips(&[("a<b".to_owned(), vec![3e6, 6e6]), ("empty".to_owned(), Vec::new())]);
        for (x, time) in [("540.0", "3.00 ms"), ("930.0", "6.00 ms")] {
            let has = |place: String| svg.lines().any(|line| line.contains(&place) && line.contains(time));
            assert!(has(format!("<text class=\"tick\" x=\"{x}\"")) && has(format!("<circle cx=\"{x}\"")), "{svg}");
        }
        assert!(svg.contains("a&lt;b") && !svg.contains("interval"), "{svg}");
    }
}
