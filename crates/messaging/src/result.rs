//! What was measured, as the JSON documents hold it.

use perftally_report::document;
use perftally_report::host::Host;
use perftally_report::stats::{Comparison, Summary};
use perftally_report::text;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::config::Config;

pub const SCHEMA: &str = "messaging/1";
pub const SWEEP_SCHEMA: &str = "messaging-sweep/1";

/// All but `total_ns` is of the message phase alone.
#[derive(Debug, Default, Serialize)]
pub struct Run {
    pub total_ns: u64,
    pub message_ns: u64,
    pub messages: u64,
    pub bytes: u64,
    pub messages_per_s: f64,
    pub bytes_per_s: f64,
    pub context_switches: u64,
    pub voluntary_switches: u64,
    pub involuntary_switches: u64,
    pub cpu_ns: u64,
    pub runqueue_wait_ns: Option<u64>,
    pub finish_spread_ns: u64,
    pub group_finish_ns: Vec<u64>,
    pub latency: Option<Latency>,
}

impl Run {
    pub fn with_derived_figures(mut self, message_size: u32) -> Run {
        let finishes = || self.group_finish_ns.iter().copied();
        self.message_ns = finishes().max().unwrap_or(0);
        self.finish_spread_ns = self.message_ns - finishes().min().unwrap_or(0);
        self.messages = self.bytes / u64::from(message_size);
        self.messages_per_s = self.messages as f64 * 1e9 / self.message_ns as f64;
        self.bytes_per_s = self.bytes as f64 * 1e9 / self.message_ns as f64;
        self.context_switches = self.voluntary_switches + self.involuntary_switches;
        self
    }
}

#[derive(Debug, Serialize)]
pub struct Latency {
    pub samples: u64,
    pub min_ns: u64,
    pub p50_ns: u64,
    pub p90_ns: u64,
    pub p99_ns: u64,
    pub p999_ns: u64,
    pub max_ns: u64,
}

/// A figure of a run that is summarised over repeats.
#[derive(Debug)]
pub struct Metric {
    /// Its key in a run; a dot leads into `latency`.
    pub key: &'static str,
    pub label: &'static str,
    pub show: fn(f64) -> String,
    /// Each further comparison widens all intervals, so figures that repeat another are left out.
    pub is_compared: bool,
}

impl Metric {
    const fn new(key: &'static str, label: &'static str, show: fn(f64) -> String, is_compared: bool) -> Metric {
        Metric { key, label, show, is_compared }
    }

    /// Its place in a run's JSON object; null if there is none.
    pub fn find<'a>(&self, run: &'a Value) -> &'a Value {
        self.key.split('.').fold(run, |value, key| &value[key])
    }

    pub fn applies_to(&self, config: &Config) -> bool {
        match self.key {
            "finish_spread_ns" => config.groups > 1,
            key => config.latency || !key.starts_with("latency."),
        }
    }
}

pub const TOTAL: &Metric = &Metric::new("total_ns", "total time", text::duration, true);
pub const MESSAGE_PHASE: &Metric = &Metric::new("message_ns", "message phase", text::duration, true);
pub const MESSAGE_RATE: &Metric = &Metric::new("messages_per_s", "messages/s", text::count, false);
pub const SWITCHES: &Metric = &Metric::new("context_switches", "switches", text::count, true);
pub const CPU: &Metric = &Metric::new("cpu_ns", "CPU time", text::duration, true);
pub const WAIT: &Metric = &Metric::new("runqueue_wait_ns", "run-queue wait", text::duration, true);
pub const MEDIAN_LATENCY: &Metric = &Metric::new("latency.p50_ns", "latency p50", text::duration, true);
pub const TAIL_LATENCY: &Metric = &Metric::new("latency.p99_ns", "latency p99", text::duration, true);

pub const METRICS: &[&Metric] = &[
    TOTAL,
    MESSAGE_PHASE,
    MESSAGE_RATE,
    &Metric::new("bytes_per_s", "bytes/s", text::bytes, false),
    SWITCHES,
    &Metric::new("voluntary_switches", "  voluntary", text::count, false),
    &Metric::new("involuntary_switches", "  involuntary", text::count, false),
    CPU,
    WAIT,
    &Metric::new("finish_spread_ns", "first to last group", text::duration, false),
    MEDIAN_LATENCY,
    &Metric::new("latency.p90_ns", "latency p90", text::duration, false),
    TAIL_LATENCY,
    &Metric::new("latency.p999_ns", "latency p99.9", text::duration, false),
    &Metric::new("latency.max_ns", "latency max", text::duration, false),
];

/// The runs of one configuration, measured now or saved earlier.
#[derive(Debug)]
pub struct Series {
    pub config: Config,
    /// Each a [`Run`] as JSON. A saved one may lack keys.
    pub runs: Vec<Value>,
    pub changes: Vec<Change>,
}

impl Series {
    pub fn new(config: Config) -> Series {
        Series { config, runs: Vec::new(), changes: Vec::new() }
    }

    pub fn push(&mut self, run: &Run) {
        self.runs.push(serde_json::to_value(run).expect("a run is plain data"));
    }

    /// One value for each run, or none at all if any run lacks it.
    pub fn samples(&self, metric: &Metric) -> Vec<f64> {
        self.runs.iter().map(|run| metric.find(run).as_f64()).collect::<Option<_>>().unwrap_or_default()
    }

    pub fn summary(&self, metric: &Metric) -> Option<Summary> {
        Summary::of(&self.samples(metric))
    }

    pub fn metrics(&self) -> impl Iterator<Item = &'static Metric> {
        METRICS.iter().copied().filter(|metric| metric.applies_to(&self.config))
    }
}

impl Serialize for Series {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let summary: serde_json::Map<_, _> =
            self.metrics().map(|metric| (metric.key.to_owned(), serde_json::json!(self.summary(metric)))).collect();
        serde_json::json!({"config": self.config, "runs": self.runs, "summary": summary, "comparisons": self.changes})
            .serialize(serializer)
    }
}

/// One metric against the baseline.
#[derive(Debug, Serialize)]
pub struct Change {
    #[serde(serialize_with = "metric_key")]
    pub metric: &'static Metric,
    pub baseline_median: Option<f64>,
    #[serde(flatten)]
    pub comparison: Comparison,
}

fn metric_key<S: Serializer>(metric: &&Metric, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(metric.key)
}

pub fn document(all: &[Series], warnings: &[String]) -> String {
    let (schema, mut body) = match all {
        [only] => (SCHEMA, serde_json::json!(only)),
        _ => (SWEEP_SCHEMA, serde_json::json!({"results": all})),
    };
    body["warnings"] = warnings.into();
    document::render(schema, Some(&Host::detect()), &body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_and_spread_follow_from_the_groups_finishing_times() {
        let run = Run {
            bytes: 4000,
            group_finish_ns: vec![300_000_000, 500_000_000, 100_000_000],
            voluntary_switches: 5,
            involuntary_switches: 2,
            ..Run::default()
        };
        let run = run.with_derived_figures(100);
        assert_eq!((run.message_ns, run.finish_spread_ns), (500_000_000, 400_000_000));
        assert_eq!((run.messages, run.messages_per_s, run.bytes_per_s), (40, 80.0, 8000.0));
        assert_eq!(run.context_switches, 7);
    }
}
