//! Faults that kernels and monitoring tools have really had, each with its wrong and its right value.

use mbm_sim::model::accounting::Accounting;
use mbm_sim::model::hardware::{Erratum, counter_delta};
use mbm_sim::model::ledger::Cause;
use mbm_sim::model::outcome::{EventOutcome, Outcome, Status};
use serde_json::{Value, json};

use crate::support::{Resctrl, assert_findings, mbm, outcome, outcome_in, recording, repaired};

/// A group that moves `bytes` in the given second, at a steady rate.
fn second(at_s: u64, bytes: u64) -> Value {
    json!({"from_ms": at_s * 1000, "to_ms": at_s * 1000 + 1000, "total_bytes_per_s": bytes})
}

/// One group's events after it has moved `bytes` in one second under `rmid`.
fn counted(mode: Accounting, hardware: Value, rmid: u64, bytes: u64) -> EventOutcome {
    let script = [json!({"at_ms": 0, "assign": "a", "rmid": rmid})];
    let scenario = json!({"hardware": hardware, "groups": [{"name": "a", "domain": 0, "traffic": [second(0, bytes)]}], "script": script});
    outcome_in(mode, &scenario).groups[0].events[0].clone()
}

fn statuses(outcome: &Outcome) -> Vec<Status> {
    outcome.groups.iter().map(|group| group.status).collect()
}

#[test]
fn fault_01_a_count_that_falls_is_a_reset_not_a_wrap() {
    let log = recording(&["0", "573440", "0", "4096"]);
    assert_findings(&log, &[("reset", 4)]);
    assert_eq!(repaired(&log)[1..], ["1.000000,/g,573440,,", "2.000000,/g,,,", "3.000000,/g,4096,,"]);

    let wrapped = format!("time_s,group,bytes\n1,g,573440\n2,g,{}\n3,g,4096\n", 0_u64.wrapping_sub(573_440));
    assert_findings(&wrapped, &[("wrap-spike", 3)]);
    assert_eq!(repaired(&wrapped), ["1.000000,g,573440,,", "2.000000,g,,,", "3.000000,g,4096,,"]);
}

#[test]
fn fault_02_unavailable_is_a_gap_with_a_lower_bound() {
    for (middle, kind) in [("Unavailable", "unavailable"), ("0", "unavailable-as-zero")] {
        let log = recording(&["500000000", middle, "500128000"]);
        assert_findings(&log, &[(kind, 3)]);
        assert_eq!(repaired(&log)[1..], ["1.000000,/g,,,", "2.000000,/g,,,128000"]);
    }
    // pqos prints 2^64 - 500,000,000 bytes as MiB/s, and then the whole count.
    let rates = ["0.1", "17592186043939.2", "477.0", "0.1"];
    let rows: String =
        (1..).zip(rates).map(|(at_s, rate)| format!("2024-03-01 10:00:0{at_s},\"0\",{rate},0.0\n")).collect();
    let log = format!("Time,Core,MBL[MB/s],MBR[MB/s]\n{rows}");
    assert_findings(&log, &[("wrap-spike", 3), ("unavailable-as-zero", 4)]);
    let rows = repaired(&log);
    assert_eq!((&rows[1][..], &rows[3][..]), ("2.000000,0,,,", "4.000000,0,104858,104858,"));
    let at_least: u64 = rows[2].strip_prefix("3.000000,0,,,").unwrap().parse().unwrap();
    assert!((1..=128_000).contains(&at_least), "{at_least}");
}

#[test]
fn fault_03_an_evicted_amd_counter_restarts_from_zero() {
    for (counts_after, right) in [(200, 12_800), (1500, 96_000)] {
        // b takes the only counter from a during the second second.
        let outcome = outcome(&json!({
            "hardware": {"cpu": "milan", "domains": 1, "tracked_rmids": 1},
            "groups": [{"name": "a", "events": ["total"], "traffic": [second(0, 1000 * 64), second(3, counts_after * 64)]},
                       {"name": "b", "from_ms": 1500}],
            "duration_ms": 5000,
            "policy": {"name": "resctrl"},
            "script": [{"at_ms": 1000, "read": "a"}, {"at_ms": 5000, "read": "a"}],
        }));
        let event = &outcome.groups[0].events[0];
        assert!(event.unavailable_reads > 0);
        assert_eq!((event.reads[0].reported_bytes, event.reads[1].reported_bytes - 64_000), (64_000, right));
    }
    let wrong = [200, 1500].map(|raw| counter_delta(1000, raw, 44) * 64);
    assert_eq!(wrong, [1_125_899_906_791_424, 32_000]);
    assert_findings(recording(&["64000", &(64_000 + wrong[0]).to_string()]), &[("wrap-spike", 3)]);
}

#[test]
fn fault_04_a_reused_rmid_starts_from_its_raw_value() {
    let scenario = |policy: &str, script: Value| {
        json!({
            "hardware": {"rmids": 2, "bytes_per_count": 65_536, "width": 24},
            "groups": [{"name": "old", "to_ms": 1000, "traffic": [second(0, 5000 * 65_536)]},
                       {"name": "new", "from_ms": 2000, "traffic": [second(2, 100 * 65_536)]}],
            "policy": {"name": policy}, "script": script,
        })
    };
    assert_eq!(outcome(&scenario("resctrl", json!([]))).groups[1].events[1].reported_bytes, 6_553_600);
    let script = json!([{"at_ms": 0, "assign": "old", "rmid": 1}, {"at_ms": 2000, "assign": "new", "rmid": 1}]);
    let without_baseline = &outcome_in(Accounting::Patched, &scenario("script", script)).groups[1].events[1];
    assert_eq!(
        (without_baseline.reported_bytes, without_baseline.ledger.get(Cause::Inherited)),
        (334_233_600, 327_680_000)
    );
}

#[test]
fn fault_05_amd_has_44_bits_where_cpuid_says_24() {
    let bytes = |hardware| counted(Accounting::Correct, hardware, 1, 5_000_000_000);
    assert_eq!(bytes(json!({"cpu": "rome"})).reported_bytes, 5_000_000_000);
    let narrow = bytes(json!({"cpu": "rome", "width": 24}));
    assert_eq!((narrow.reported_bytes, narrow.ledger.get(Cause::Wrap)), (705_032_704, -4 << 30));
}

#[test]
fn fault_06_an_event_that_the_timer_skips_loses_whole_wraps() {
    let scenario = json!({
        "hardware": {"rmids": 4, "width": 24},
        "groups": [{"name": "a", "target": "cgroup", "traffic": [{"to_ms": 10_000, "total_bytes_per_s": 4_000_000}]}],
        "read_every_ms": 0,
    });
    let reported = |mode| {
        outcome_in(mode, &scenario).groups[0].events.iter().map(|event| event.reported_bytes).collect::<Vec<_>>()
    };
    assert_eq!(reported(Accounting::Patched), [40_000_000, 6_445_568]);
    assert_eq!(reported(Accounting::Correct), [40_000_000, 40_000_000]);
}

#[test]
fn fault_07_a_group_without_a_counter_is_unassigned_not_zero() {
    let outcome = outcome(&json!({
        "hardware": {"cpu": "turin"}, "generate": {"groups": 20, "pattern": "steady"}, "duration_ms": 2000,
        "policy": {"name": "assigned-counters", "slice_ms": 0},
    }));
    assert_eq!(statuses(&outcome), [&[Status::Measured; 16][..], &[Status::Unassigned; 4]].concat());
    assert!(outcome.groups[16..].iter().flat_map(|group| &group.events).all(|event| event.estimated_bytes.is_none()));

    let log = "Time,Core,IPC,LLC Misses,MBL[MB/s],MBR[MB/s]\n\
               2024-03-01 10:00:01,\"0\",1.1,900000,55.0,1.0\n2024-03-01 10:00:01,\"1\",1.1,800000,0.0,0.0\n";
    assert_findings(log, &[("zero-under-load", 3)]);
    assert_eq!(repaired(log)[1], "1.000000,1,,,");
    assert_findings(recording(&["Unassigned", "Unassigned"]), &[("unassigned", 2)]);
}

#[test]
fn fault_08_unavailable_domains_do_not_hide_the_one_that_counts() {
    let tree = Resctrl::new();
    tree.totals(".", &["Unavailable", "1536320", "Unavailable", "Unavailable"]);
    let group = &mbm(&format!("record {} --count 1 --json", tree.path())).json()["groups"][0];
    assert_eq!(group["total"], json!({"bytes": 1_536_320, "domains_read": 1, "status": "Unavailable"}));
    assert_eq!(group["domains"], 4);
}

#[test]
fn fault_09_orphaned_groups_use_up_the_rmids() {
    let arrivals = [(100, 0), (25, 1000), (25, 2000), (25, 3000), (1, 4000)];
    let times = arrivals.into_iter().flat_map(|(count, at_ms)| vec![at_ms; count]);
    let groups: Vec<Value> =
        times.enumerate().map(|(id, at_ms)| json!({"name": id.to_string(), "from_ms": at_ms})).collect();
    let outcome = outcome(
        &json!({"hardware": {"cpu": "broadwell"}, "groups": groups, "duration_ms": 5000, "policy": {"name": "resctrl"}}),
    );
    assert_eq!(statuses(&outcome), [&[Status::Measured; 175][..], &[Status::NoSpace]].concat());
}

#[test]
fn fault_10_an_rmid_in_limbo_is_busy_until_it_is_clean_in_every_domain() {
    // The group that goes leaves 4 MB in domain 1. That halves each second, and is below 1 MB after three.
    let leaver = json!({"name": "gone", "to_ms": 1000, "domain": 1, "cache_bytes": 4_000_000, "traffic": [second(0, 9_000_000)]});
    let late = [500, 1500, 2000, 3999, 4000].map(|at_ms| json!({"name": at_ms.to_string(), "from_ms": at_ms}));
    let groups = [&[json!({"name": "a"}), json!({"name": "b"}), leaver][..], &late].concat();
    let with_threshold = |bytes: u64| {
        let hardware =
            json!({"rmids": 4, "domains": 2, "llc_bytes": 4_000_000, "half_life_ms": 1000, "threshold_bytes": bytes});
        statuses(&outcome(
            &json!({"hardware": hardware, "groups": groups, "duration_ms": 5000, "policy": {"name": "resctrl"}}),
        ))
    };
    use Status::{Busy, Measured, NoSpace};
    assert_eq!(with_threshold(1_000_000)[3..], [NoSpace, Busy, Busy, Busy, Measured]);
    assert_eq!(with_threshold(0)[3..], [NoSpace, Busy, Busy, Busy, Busy]);
}

#[test]
fn fault_11_a_socket_is_counted_once() {
    let rows: String =
        (0..8).map(|core| format!("2024-03-01 10:00:01,\"{core}\",1.{core},1440.0,20.5,0.0\n")).collect();
    let log = format!("Time,Core,IPC,LLC[KB],MBL[MB/s],MBR[MB/s]\n{rows}");
    assert_findings(&log, &[("socket-repeated", 2)]);
    let once = 41 * (1 << 20) / 2;
    assert_eq!(repaired(&log), [format!("1.000000,0,{once},{once},")]);
}

#[test]
fn fault_12_a_wrap_adds_the_modulus_not_the_maximum() {
    assert_eq!(counter_delta(2_147_483_640, 8, 31), 16);
    let traffic = [second(0, 2_147_483_640), second(1, 16)];
    let outcome =
        outcome(&json!({"hardware": {"rmids": 4, "width": 31}, "groups": [{"name": "a", "traffic": traffic}]}));
    assert_eq!(outcome.groups[0].events[0].reported_bytes, 2_147_483_640 + 16);
}

#[test]
fn fault_13_counts_are_scaled_to_bytes() {
    let event = counted(Accounting::Correct, json!({"rmids": 4, "bytes_per_count": 64}), 1, 64_000_063);
    assert_eq!((event.reported_bytes, event.ledger.get(Cause::Rounding)), (64_000_000, -63));
}

#[test]
fn fault_14_intels_high_rmids_are_corrected() {
    let erratum = Erratum::for_rmids(224).unwrap();
    assert_eq!((erratum.affects(191), erratum.affects(192), erratum.correct(1_000_000)), (false, true, 1_143_117));
    let counts =
        |mode, rmid, moved: u64| counted(mode, json!({"cpu": "8180"}), rmid, moved * 114_688).reported_bytes / 114_688;
    assert_eq!(counts(Accounting::Correct, 191, 1_000_000), 1_000_000);
    assert_eq!(counts(Accounting::Upstream, 192, 1_143_118), 1_000_000);
    assert_eq!(counts(Accounting::Correct, 192, 1_143_118), 1_143_117);
}
