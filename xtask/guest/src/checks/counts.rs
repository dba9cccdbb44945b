//! Counts of loops whose length is known.

use serde_json::Value;

use crate::ctl_stat::User::Root;
use crate::ctl_stat::{assert_count, assert_within, number};

const LOOP: u64 = 100_000_000;
/// Work that must stay out of the count.
const OUTSIDE: &str = "loop=20000000";

pub fn loop_in_control_window() -> String {
    let window = format!("enable loop={} disable", LOOP / 2);
    let output =
        Root.count("--control auto -e instructions:u", &format!("{OUTSIDE} {window} {OUTSIDE} {window} {OUTSIDE}"));
    assert_eq!(output.first_run()["windows"], 2);
    assert_count(0.1, &output.counters()[0], LOOP)
}

pub fn loop_in_control_region() -> String {
    let steps = format!("{OUTSIDE} begin=loop loop={LOOP} end=loop {OUTSIDE}");
    assert_count(0.1, &Root.count("--control auto -e instructions:u", &steps).region_counters("loop")[0], LOOP)
}

pub fn loop_in_marked_region() -> String {
    let steps = format!("{OUTSIDE} mark=outer loop={LOOP} mark=inner loop={LOOP} unmark unmark {OUTSIDE}");
    let output = Root.count("--regions -e instructions:u,cycles:u,page-faults", &steps);
    assert_count(0.1, &output.region_counters("outer")[0], 2 * LOOP);
    assert_count(0.1, &output.region_counters("outer/inner")[0], LOOP)
}

/// The emulated core takes one cycle for each instruction.
pub fn instructions_per_cycle() -> String {
    const UNIT: &str = "insn per cycle";
    let run = |options: &str| Root.run(&format!("{options} /init work loop=20000000"));
    let parse = |text: &str| text.parse::<f64>().unwrap_or_else(|_| panic!("'{text}' is not a ratio"));
    let word_before_unit = |report: &str| {
        let (before, _) = report.split_once(UNIT).expect("the ratio's unit");
        parse(before.split_whitespace().last().unwrap_or_default())
    };
    let by_default = word_before_unit(&run("").report);

    let events = "-e cycles,instructions";
    let csv = run(&format!("{events} -x,"));
    let row = &csv.csv_rows()[1];
    assert_eq!((row[2], row[6]), ("instructions", UNIT));

    let lines = run(&format!("{events} -j")).report;
    let line: Value = serde_json::from_str(lines.lines().nth(1).expect("two rows")).expect("a JSON row");
    assert_eq!(line["metric-unit"], UNIT);

    let table = run(&format!("{events} --metric-only")).report;
    let (_, below) = table.split_once(UNIT).expect("the ratio's column");
    let alone = parse(below.split_whitespace().next().unwrap_or_default());

    let ratios = [by_default, parse(row[5]), parse(line["metric-value"].as_str().expect("a quoted ratio")), alone];
    for ratio in ratios {
        assert_within(2.0, ratio, 1);
    }
    format!("{ratios:.2?} in text, -x, -j and --metric-only")
}

pub fn named_and_raw_events_agree() -> String {
    let events = "-e armv8_pmuv3/inst_retired/u,r8:u,armv8_pmuv3/event=0x8/u,instructions:u";
    let counters = Root.count(&format!("--control auto {events}"), &format!("enable loop={LOOP} disable")).counters();
    assert_eq!(counters.len(), 4);
    let values: Vec<f64> = counters.iter().map(|counter| number(counter, "value")).collect();
    for &value in &values {
        assert_within(0.1, value, LOOP);
        assert_within(0.01, value, values[0] as u64);
    }
    format!("{values:.0?} by name, raw code, term and generic name")
}
