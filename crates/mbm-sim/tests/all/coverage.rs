//! The policies against closed forms.

use mbm_sim::model::Event;
use mbm_sim::model::ledger::Cause;
use mbm_sim::model::outcome::{Outcome, Status, percentile};
use serde_json::{Value, json};

use crate::support::outcome;

fn steady(groups: u64, hardware: Value, policy: Value, duration_ms: u64) -> Outcome {
    let generate = json!({"groups": groups, "pattern": "steady"});
    outcome(
        &json!({"hardware": hardware, "policy": policy, "generate": generate, "duration_ms": duration_ms, "read_every_ms": 0}),
    )
}

fn count(outcome: &Outcome, status: Status) -> usize {
    outcome.groups.iter().filter(|group| group.status == status).count()
}

#[track_caller]
fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value - expected).abs() <= tolerance, "{value} is not within {tolerance} of {expected}");
}

#[test]
fn plain_resctrl_serves_all_rmids_but_one() {
    let outcome = steady(600, json!({"rmids": 256}), json!({"name": "resctrl"}), 1000);
    assert_eq!((count(&outcome, Status::Measured), count(&outcome, Status::NoSpace)), (255, 345));
}

#[test]
fn the_perf_worker_keeps_three_rmids_back_and_swaps_one_each_pass() {
    let outcome = steady(600, json!({"rmids": 256}), json!({"name": "perf-rotation"}), 300_000);
    assert_near(outcome.coverage(), 253.0 / 600.0, 1e-5);
    let turn = outcome.groups[300].spans[0];
    assert_eq!((turn.to_ms - turn.from_ms, outcome.longest_blind_ms()), (253 * 250, 347 * 250));
    let sum = outcome.sum(Event::Total).unwrap();
    assert_near(sum.reported_bytes as f64 / sum.true_bytes as f64, 253.0 / 600.0, 1e-5);
}

#[test]
fn rotating_all_at_once_loses_only_the_time_in_limbo() {
    for (slice_ms, order) in [(250, "fixed"), (1000, "random"), (5000, "fixed"), (30_000, "random")] {
        let coverage = |name| {
            steady(
                600,
                json!({"rmids": 256}),
                json!({"name": name, "slice_ms": slice_ms, "order": order}),
                4 * (slice_ms + 1000),
            )
            .coverage()
        };
        assert_near(coverage("move-tasks"), 255.0 / 600.0, 1e-12);
        assert_near(coverage("remake-groups"), 255.0 / 600.0 * slice_ms as f64 / (slice_ms + 1000) as f64, 1e-12);
    }
}

#[test]
fn amd_counts_64_groups_at_once_or_16_with_assigned_counters() {
    let plain = steady(255, json!({"cpu": "milan"}), json!({"name": "resctrl"}), 3000);
    assert_near(plain.coverage(), 64.0 / 255.0, 1e-12);
    assert_eq!(plain.groups[0].events[0].ledger.get(Cause::Untracked), -300_000_000);
    let rotated = steady(600, json!({"cpu": "milan"}), json!({"name": "move-tasks"}), 3000);
    assert_near(rotated.coverage(), 64.0 / 600.0, 1e-12);
    assert_eq!(rotated.sum(Event::Total).unwrap().ledger.get(Cause::Untracked), 0);
    assert_near(
        steady(600, json!({"cpu": "turin"}), json!({"name": "assigned-counters"}), 3000).coverage(),
        16.0 / 600.0,
        1e-12,
    );
}

#[test]
fn churn_needs_an_rmid_for_each_removal_in_limbo() {
    // Ten live groups, five of which are replaced each second, and a second in limbo: 10 + 5 + 1.
    let stayers = (0..5).map(|id| json!({"name": format!("s{id}")}));
    let comers =
        (0..100).map(|id| json!({"name": format!("c{id}"), "from_ms": id / 5 * 1000, "to_ms": id / 5 * 1000 + 1000}));
    let groups: Vec<Value> = stayers.chain(comers).collect();
    let refused = |rmids| {
        count(
            &outcome(&json!({"hardware": {"rmids": rmids}, "groups": groups, "policy": {"name": "resctrl"}})),
            Status::Busy,
        )
    };
    assert_eq!(refused(16), 0);
    assert!(refused(15) > 0);
}

/// With a turn each 2 s of 1 s, bursts of 2 s at 20% duty have a known sampling error.
#[test]
fn the_error_of_bursty_traffic_follows_its_autocorrelation() {
    let scenario = json!({"hardware": {"rmids": 201}, "generate": {"groups": 400}, "policy": {"name": "move-tasks"}, "read_every_ms": 0});
    // The miss is the traffic times a square wave, so its variance is the traffic's spectrum at the odd harmonics.
    let (duty, correlation_s, period_s, duration_s) = (0.2, 1.6, 2.0, 600.0);
    let harmonic = |k: f64| {
        let frequency = std::f64::consts::TAU * k / period_s;
        let spectrum = 2.0 * (1.0 - duty) / duty * correlation_s / (1.0 + (frequency * correlation_s).powi(2));
        8.0 / (std::f64::consts::PI * k).powi(2) * spectrum
    };
    let deviation = ((1..99).step_by(2).map(|k| harmonic(k.into())).sum::<f64>() / duration_s).sqrt();
    let errors = outcome(&scenario).sum(Event::Total).unwrap().errors;
    assert_near(percentile(&errors, 50).unwrap() / deviation, 0.674, 0.1);
    assert_near(percentile(&errors, 95).unwrap() / deviation, 1.96, 0.3);
}

#[test]
fn a_random_order_breaks_aliasing_with_periodic_jobs() {
    let p95 = |order| {
        let generate = json!({"groups": 100, "pattern": "periodic"});
        let scenario =
            json!({"hardware": {"rmids": 11}, "generate": generate, "policy": {"name": "move-tasks", "order": order}});
        percentile(&outcome(&scenario).sum(Event::Total).unwrap().errors, 95).unwrap()
    };
    // A fixed visit every 10 s sees a burst always, and so five times too much, or never.
    assert_near(p95("fixed"), 4.0, 0.01);
    assert!(p95("random") < 0.7);
}

#[test]
fn the_next_owner_is_billed_for_write_backs() {
    let groups = [
        json!({"name": "a", "cache_bytes": 1 << 20, "traffic": [{"total_bytes_per_s": 1e9}]}),
        json!({"name": "idle"}),
    ];
    let billed = |policy: &str| {
        let hardware = json!({"rmids": 2, "llc_bytes": 1 << 20, "half_life_ms": 10, "dirty_percent": 50});
        let outcome =
            outcome(&json!({"hardware": hardware, "groups": groups, "policy": {"name": policy}, "duration_ms": 2000}));
        outcome.groups[1]
            .events
            .iter()
            .map(|event| (event.reported_bytes, event.ledger.get(Cause::WriteBack)))
            .collect::<Vec<_>>()
    };
    assert_eq!(billed("move-tasks"), [(1 << 19, 1 << 19), (0, 0)]);
    // Sharing one CPU, a is switched out 50 times in the second before the one poll that counts.
    assert_eq!(billed("soft-rmids"), [(50 << 19, 50 << 19), (0, 0)]);
}

#[test]
fn conflicting_groups_take_turns_though_rmids_are_free() {
    let groups = [json!({"name": "pod", "conflicts": ["task"]}), json!({"name": "task"})];
    let outcome = outcome(&json!({"hardware": {"rmids": 64}, "groups": groups, "duration_ms": 10_000}));
    assert_eq!(outcome.groups.iter().map(|group| group.monitored_ms).collect::<Vec<_>>(), [5000, 5000]);
}

#[test]
fn the_perf_worker_raises_its_threshold_when_nothing_comes_clean() {
    // The cache never empties, and each group leaves half of what the threshold may rise to.
    let hardware = json!({"rmids": 16, "llc_bytes": 32_000, "half_life_ms": 1_000_000});
    let outcome = steady(32, hardware, json!({"name": "perf-rotation"}), 10_000);
    assert_eq!(count(&outcome, Status::Measured), 32);
}
