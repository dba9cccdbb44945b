//! Each metric's samples, from a result as documents store it. Fresh and saved runs take this same path.

use std::collections::BTreeMap;

use perftally_core::event;
use perftally_core::machine::Machine;
use serde::Deserialize;
use serde_json::Value;

pub const OWN_METRICS: [&str; 4] = ["wall", "user", "system", "max-rss"];

#[derive(Deserialize)]
struct StoredResult {
    target: Option<String>,
    inherit: Option<bool>,
    no_aslr: Option<bool>,
    runs: Vec<StoredRun>,
}

#[derive(Deserialize)]
struct StoredRun {
    exit_code: Option<f64>,
    signal: Option<f64>,
    elapsed_ns: f64,
    enabled_ns: Option<f64>,
    user_ns: Option<f64>,
    system_ns: Option<f64>,
    max_rss_bytes: Option<f64>,
    #[serde(default)]
    counters: Vec<StoredCounter>,
    #[serde(default)]
    regions: Vec<StoredRegion>,
}

#[derive(Deserialize)]
struct StoredRegion {
    label: String,
    path: Option<Vec<String>>,
    origin: Option<String>,
    wall_ns: Option<f64>,
    #[serde(default)]
    counters: Vec<StoredCounter>,
}

#[derive(Deserialize)]
struct StoredCounter {
    event: String,
    value: Option<f64>,
    #[serde(default)]
    unit: String,
    scope: Option<String>,
    source: Option<String>,
    running_share: Option<f64>,
    reason: Option<String>,
}

/// One metric of one command.
#[derive(Debug, Clone, PartialEq)]
pub struct Series {
    pub metric: String,
    pub region: Option<String>,
    pub unit: String,
    /// What was counted and how. Two series can be compared only if this is equal.
    pub scope: String,
    /// One for each run, or why there are none.
    pub samples: Result<Vec<f64>, String>,
    /// How the samples fall short of exact counts by perf.
    pub caveat: Option<&'static str>,
}

impl Series {
    pub fn title(&self) -> String {
        self.region.as_ref().map_or(self.metric.clone(), |region| format!("{}@{region}", self.metric))
    }
}

/// One command's runs.
#[derive(Debug, Clone, PartialEq)]
pub struct Side {
    pub name: String,
    pub runs: usize,
    pub failed_runs: usize,
    pub no_aslr: Option<bool>,
    pub series: Vec<Series>,
}

/// Whether two names are of one metric, as `faults` and `page-faults` are.
pub fn same_metric(name: &str, other: &str) -> bool {
    let is_alias = || {
        let mut events = Vec::new();
        let is_single = event::parse(name, &Machine::host(), &mut events).is_ok() && events.len() == 1;
        let modifiers = |name: &'_ str| name.split_once(':').map(|(_, modifiers)| modifiers.to_owned());
        is_single && modifiers(name) == modifiers(other) && events[0].aliases().iter().any(|alias| alias == other)
    };
    name == other || (!OWN_METRICS.contains(&name) && is_alias())
}

impl Side {
    /// With `regions_only`, the whole run's own metrics are left out.
    pub fn read(name: &str, result: &Value, regions_only: bool) -> Result<Side, String> {
        let StoredResult { target, inherit, no_aslr, runs } =
            serde_path_to_error::deserialize(result).map_err(|error| error.to_string())?;
        let all_runs = runs.len();
        let runs: Vec<StoredRun> =
            runs.into_iter().filter(|run| run.exit_code.unwrap_or(0.0) == 0.0 && run.signal.is_none()).collect();
        let whom = match (target.as_deref(), inherit) {
            (None | Some("command"), Some(false)) => "the command without its children",
            (None | Some("command"), _) => "the command",
            (Some(other), _) => other,
        };
        let mut gatherer = Gatherer::default();
        for run in &runs {
            if !regions_only {
                gatherer.whole_run(run, whom);
            }
            for region in &run.regions {
                let scope = format!("{} regions", region.origin.as_deref().unwrap_or("marker"));
                let label = region.path.as_deref().map_or(region.label.clone(), crate::regions::distinct_label);
                gatherer.own("wall", Some(&label), "ns", &scope, region.wall_ns);
                region.counters.iter().for_each(|counter| gatherer.counter(counter, Some(&label), &scope));
            }
            gatherer.end_run();
        }
        Ok(Side {
            name: name.to_owned(),
            runs: runs.len(),
            failed_runs: all_runs - runs.len(),
            no_aslr,
            series: gatherer.series,
        })
    }

    pub fn find(&self, metric: &str, region: Option<&str>) -> Option<&Series> {
        let mut of_region = self.series.iter().filter(|series| series.region.as_deref() == region);
        of_region
            .clone()
            .find(|series| series.metric == metric)
            .or_else(|| of_region.find(|series| same_metric(&series.metric, metric)))
    }
}

#[derive(Default)]
struct Gatherer {
    series: Vec<Series>,
    positions: BTreeMap<(Option<String>, String), usize>,
    finished_runs: usize,
}

impl Gatherer {
    fn whole_run(&mut self, run: &StoredRun, whom: &str) {
        let windowed_ns = run.enabled_ns.filter(|&enabled| enabled != run.elapsed_ns);
        let part = if windowed_ns.is_some() { "windows" } else { "the whole run" };
        self.own("wall", None, "ns", part, windowed_ns.or(Some(run.elapsed_ns)));
        // rusage knows nothing of windows.
        if windowed_ns.is_none() {
            self.own("user", None, "ns", part, run.user_ns);
            self.own("system", None, "ns", part, run.system_ns);
            self.own("max-rss", None, "bytes", part, run.max_rss_bytes);
        }
        for (position, counter) in run.counters.iter().enumerate() {
            // An event that was asked for twice is one metric.
            if !run.counters[..position].iter().take(1024).any(|earlier| earlier.event == counter.event) {
                self.counter(counter, None, &format!("{part} of {whom}"));
            }
        }
    }

    fn own(&mut self, metric: &str, region: Option<&str>, unit: &str, scope: &str, value: Option<f64>) {
        let samples = value.map(|value| vec![value]).ok_or("it was not measured in every run".to_owned());
        let region = region.map(str::to_owned);
        self.add(Series {
            metric: metric.to_owned(),
            region,
            unit: unit.to_owned(),
            scope: scope.to_owned(),
            samples,
            caveat: None,
        });
    }

    fn counter(&mut self, counter: &StoredCounter, region: Option<&str>, part: &str) {
        let (scope, source) =
            (counter.scope.as_deref().unwrap_or("an unknown scope"), counter.source.as_deref().unwrap_or("perf"));
        let is_scaled = counter.running_share.is_some_and(|share| share < 0.9999);
        self.add(Series {
            metric: counter.event.clone(),
            region: region.map(str::to_owned),
            unit: counter.unit.clone(),
            scope: format!("{scope} in {part}, from {source}"),
            samples: counter
                .value
                .map(|value| vec![value])
                .ok_or_else(|| counter.reason.clone().unwrap_or("it was not counted".to_owned())),
            caveat: [(source == "rusage", "rusage"), (is_scaled, "scaled"), (scope == "user", ":u")]
                .into_iter()
                .find_map(|(applies, caveat)| applies.then_some(caveat)),
        });
    }

    /// `one` has this run's sample. The threads of one region are summed.
    fn add(&mut self, one: Series) {
        let position = *self.positions.entry((one.region.clone(), one.metric.clone())).or_insert(self.series.len());
        if position == self.series.len() {
            self.series.push(Series { samples: Ok(Vec::new()), ..one.clone() });
        }
        let series = &mut self.series[position];
        series.caveat = series.caveat.or(one.caveat);
        match (&mut series.samples, one.samples) {
            (Err(_), _) => {}
            (_, Err(reason)) => series.samples = Err(reason),
            _ if series.scope != one.scope => series.samples = Err("its scope changed from run to run".to_owned()),
            (_, Ok(sample)) if sample[0] < 0.0 => series.samples = Err("a stored value is negative".to_owned()),
            (Ok(samples), Ok(sample)) => match samples.get_mut(self.finished_runs) {
                Some(sum) => *sum += sample[0],
                None => samples.extend(sample),
            },
        }
    }

    fn end_run(&mut self) {
        self.finished_runs += 1;
        for series in &mut self.series {
            if series.samples.as_ref().is_ok_and(|samples| samples.len() != self.finished_runs) {
                series.samples = Err("it was not measured in every run".to_owned());
            }
        }
    }
}
