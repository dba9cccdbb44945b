//! What an ordinary user gets, and is told, at each level of `kernel.perf_event_paranoid`.

use serde_json::Value;

use crate::ctl_stat::User::Ordinary;
use crate::ctl_stat::{assert_count, items, number};
use crate::system;

const LOOP: u64 = 100_000_000;
const NAPS: u64 = 50;

/// The most that a level lets an ordinary user count.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Allowed {
    Nothing,
    UserSpace,
    Kernel,
    WholeCpus,
}

pub fn paranoid_minus_1() -> String {
    check_level(-1, Allowed::WholeCpus)
}

pub fn paranoid_0() -> String {
    check_level(0, Allowed::WholeCpus)
}

pub fn paranoid_1() -> String {
    check_level(1, Allowed::Kernel)
}

pub fn paranoid_2() -> String {
    check_level(2, Allowed::UserSpace)
}

/// Level 3 is Debian's addition to the kernel.
pub fn paranoid_3() -> String {
    check_level(3, Allowed::Nothing)
}

fn check_level(level: i32, allowed: Allowed) -> String {
    system::set_paranoid(level);
    check_probe(level, allowed);
    check_whole_cpus(allowed);
    let steps = format!("mark=loop loop={LOOP} naps={NAPS} unmark");
    let output = Ordinary.count("--regions -e instructions,context-switches", &steps);
    if allowed < Allowed::Kernel {
        output.assert_says(&format!("kernel.perf_event_paranoid is {level}"));
        output.assert_says("sudo sysctl kernel.perf_event_paranoid=1");
    } else {
        assert!(!output.report.contains("paranoid"), "advice was given though nothing was withheld");
    }
    // The whole run includes the start of the process, and the set-up of the markers.
    check_counters(&output.counters(), allowed, 10.0);
    let percent = if allowed == Allowed::UserSpace { 0.1 } else { 2.0 };
    format!("in a region, {}", check_counters(&output.region_counters("loop"), allowed, percent))
}

fn check_counters(counters: &[Value], allowed: Allowed, percent: f64) -> String {
    let [instructions, switches] = counters else { panic!("{} counters for two events", counters.len()) };
    let source = if allowed < Allowed::Kernel { "rusage" } else { "perf" };
    assert_eq!(switches["source"], source);
    let switches = number(switches, "value") as u64;
    assert!((NAPS..2 * NAPS).contains(&switches), "{switches} context switches for {NAPS} naps");
    let instructions = if allowed == Allowed::Nothing {
        assert!(instructions["status"] == "denied" && instructions["value"].is_null(), "{instructions}");
        "denied".to_owned()
    } else {
        let scope = if allowed == Allowed::UserSpace { "user" } else { "user+kernel" };
        assert_eq!(instructions["scope"], scope);
        format!("{} in {scope}", assert_count(percent, instructions, LOOP))
    };
    format!("instructions {instructions}; {switches} switches from {source}")
}

fn check_whole_cpus(allowed: Allowed) {
    let output = Ordinary.attempt("--export-json - -C 0 -e instructions:u /init work pin=0 loop=20000000");
    if allowed == Allowed::WholeCpus {
        assert_eq!(output.status, Some(0));
        assert_count(5.0, &output.counters()[0], 20_000_000);
    } else {
        assert_eq!(output.status, Some(125));
        output.assert_says("sudo sysctl kernel.perf_event_paranoid=0");
    }
}

fn check_probe(level: i32, allowed: Allowed) {
    let probe = Ordinary.run("probe --json -e cycles").document();
    assert_eq!(probe["paranoid"], level);
    let proposal = match allowed {
        Allowed::Nothing => None,
        Allowed::UserSpace => Some("cycles:u"),
        Allowed::Kernel | Allowed::WholeCpus => Some("cycles"),
    };
    assert_eq!(probe["sampling_event"].as_str(), proposal);
    let causes: Vec<_> = items(&probe["findings"]).iter().map(|finding| &finding["cause"]).collect();
    let expected: &[&str] = if allowed == Allowed::WholeCpus { &["no-tracefs"] } else { &["paranoid", "no-tracefs"] };
    assert!(causes.iter().copied().eq(expected), "the probe's findings are {causes:?}");
}
