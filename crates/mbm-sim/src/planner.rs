//! Tries each policy and slice on the same seeded workloads, on every core.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::seq::SliceRandom;
use serde::Serialize;

use crate::model::accounting::Accounting;
use crate::model::engine::{Engine, simulate};
use crate::model::outcome::{Outcome, percentile};
use crate::model::policy::{Kind, Policy};
use crate::model::scenario::Scenario;
use crate::model::{Event, GroupId, limits, seeded};

/// How many groups count as the heaviest.
const HEAVIEST: usize = 10;

/// How one policy and slice did over all trials.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Appraisal {
    pub policy: Kind,
    pub slice_ms: Option<u64>,
    pub coverage: f64,
    pub longest_blind_ms: u64,
    /// Over all groups of all trials.
    pub error_p50: f64,
    pub error_p95: f64,
    /// The share of the heaviest groups that are also the heaviest by their estimates.
    pub heaviest_found: f64,
    /// Whether a released kernel offers the policy.
    pub available: bool,
}

struct Trial {
    coverage: f64,
    longest_blind_ms: u64,
    errors: Vec<f64>,
    heaviest_found: f64,
}

pub fn heaviest_count(groups: usize) -> usize {
    HEAVIEST.min(groups.div_ceil(2))
}

/// Turns a scenario into one trial's workload: total bytes only, and the groups in an order of its own,
/// since a replayed log would otherwise give the same trial each time.
pub fn workload(mut scenario: Scenario) -> Scenario {
    let mut order: Vec<GroupId> = (0..scenario.groups.len()).collect();
    order.shuffle(&mut seeded(scenario.seed, 4));
    for group in &mut scenario.groups {
        group.events = vec![Event::Total];
        group.conflicts.iter_mut().for_each(|other| *other = order[*other]);
    }
    let mut placed: Vec<_> = order.into_iter().zip(scenario.groups).collect();
    placed.sort_by_key(|(place, _)| *place);
    Scenario {
        groups: placed.into_iter().map(|(_, group)| group).collect(),
        script: Vec::new(),
        read_every_ms: None,
        ..scenario
    }
}

fn heaviest_found(outcome: &Outcome) -> f64 {
    let mut groups: Vec<_> = outcome.events(Event::Total).collect();
    let count = heaviest_count(groups.len());
    groups.sort_by_key(|group| Reverse(group.true_bytes));
    let bar = groups[count - 1].true_bytes;
    // Copies of a log's group tie. All of them are to be found, or any few that were counted would do.
    let count = groups.partition_point(|group| group.true_bytes >= bar);
    groups.sort_by_key(|group| (Reverse(group.estimated_bytes), group.true_bytes));
    let found = groups[..count].iter().filter(|group| group.estimated_bytes.is_some() && group.true_bytes >= bar);
    found.count() as f64 / count as f64
}

fn trial(scenario: &Scenario) -> Trial {
    let outcome = simulate(scenario, Accounting::Correct, Engine::Fast);
    Trial {
        coverage: outcome.coverage(),
        longest_blind_ms: outcome.longest_blind_ms(),
        errors: outcome.events(Event::Total).filter_map(|event| event.error()).collect(),
        heaviest_found: heaviest_found(&outcome),
    }
}

/// The work of one trial of each policy, if none is too large.
pub fn costs(sample: &mut Scenario, policies: &[Policy]) -> Result<Vec<u128>, String> {
    let cost = |policy: &Policy| {
        sample.policy = policy.clone();
        limits::check(sample, Engine::Fast).map(|()| limits::work(sample, Engine::Fast))
    };
    policies.iter().map(cost).collect()
}

pub struct Planner<'a> {
    pub policies: &'a [Policy],
    pub costs: &'a [u128],
    pub trials: usize,
    /// Makes the workload of a trial. It is made again where needed, so memory does not grow with the trials.
    pub workload: &'a (dyn Fn(usize) -> Result<Scenario, String> + Sync),
}

impl Planner<'_> {
    /// The answer does not depend on `threads`. `finished` is called after each trial of each policy.
    pub fn appraise(&self, threads: usize, finished: &(dyn Fn() + Sync)) -> Result<Vec<Appraisal>, String> {
        // A trial's dearest jobs go first, so that no thread is left with a long one at the end.
        let mut jobs: Vec<(usize, usize)> =
            (0..self.trials).flat_map(|trial| (0..self.policies.len()).map(move |policy| (policy, trial))).collect();
        jobs.sort_by_key(|&(policy, trial)| (trial, Reverse(self.costs[policy])));
        let next = AtomicUsize::new(0);
        let work = || {
            let mut done = Vec::new();
            let mut current: Option<(usize, Scenario)> = None;
            while let Some(&(policy, number)) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
                let kept = current.take().filter(|(made_for, _)| *made_for == number);
                let (_, scenario) =
                    current.insert(kept.map_or_else(|| (self.workload)(number).map(|made| (number, made)), Ok)?);
                scenario.policy = self.policies[policy].clone();
                done.push(((policy, number), trial(scenario)));
                finished();
            }
            Ok::<_, String>(done)
        };
        let mut results = std::thread::scope(|scope| {
            // If a thread cannot be started, the others do its share.
            let helpers: Vec<_> = (1..threads.min(jobs.len()))
                .filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok())
                .collect();
            let mut results = work()?;
            for helper in helpers {
                results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok::<_, String>(results)
        })?;
        results.sort_by_key(|(job, _)| *job);
        let trials: Vec<Trial> = results.into_iter().map(|(_, trial)| trial).collect();
        self.policies.iter().zip(trials.chunks(self.trials)).map(|(policy, trials)| appraisal(policy, trials)).collect()
    }
}

fn appraisal(policy: &Policy, trials: &[Trial]) -> Result<Appraisal, String> {
    let mean = |field: fn(&Trial) -> f64| trials.iter().map(field).sum::<f64>() / trials.len() as f64;
    let mut errors: Vec<f64> = trials.iter().flat_map(|trial| &trial.errors).copied().collect();
    errors.sort_unstable_by(f64::total_cmp);
    let error = |rank| percentile(&errors, rank).ok_or("no group moves any bytes, so there is no error to plan for");
    Ok(Appraisal {
        policy: policy.kind,
        slice_ms: policy.slice_ms,
        coverage: mean(|trial| trial.coverage),
        longest_blind_ms: trials.iter().map(|trial| trial.longest_blind_ms).max().unwrap_or(0),
        error_p50: error(50)?,
        error_p95: error(95)?,
        heaviest_found: mean(|trial| trial.heaviest_found),
        available: policy.kind.is_available(),
    })
}

/// The available option with the longest slice whose 95th percentile meets `target`. Not rotating
/// counts as the longest, and of equal slices the lower error wins.
pub fn recommend(options: &[Appraisal], target: f64) -> Option<&Appraisal> {
    let slice = |option: &Appraisal| Reverse(option.slice_ms.unwrap_or(u64::MAX));
    let good = options.iter().filter(|option| option.available && option.error_p95 <= target);
    good.min_by(|a, b| slice(a).cmp(&slice(b)).then(a.error_p95.total_cmp(&b.error_p95)))
}

/// The available option with the lowest 95th percentile. Errors of 100% and more all say nothing of a
/// group, so they tie; the median decides then, and after it the coverage.
pub fn nearest(options: &[Appraisal]) -> Option<&Appraisal> {
    let tail = |option: &Appraisal| option.error_p95.min(1.0);
    options.iter().filter(|option| option.available).min_by(|a, b| {
        tail(a).total_cmp(&tail(b)).then(a.error_p50.total_cmp(&b.error_p50)).then(b.coverage.total_cmp(&a.coverage))
    })
}
