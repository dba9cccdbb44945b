//! Cgroups, CPUs and threads.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use nix::unistd::gettid;

use crate::ctl_stat::User::Root;
use crate::ctl_stat::{assert_count, assert_within, items};
use crate::{sys, system};

const JOBS: [(&str, u64); 2] = [("job-small", 50_000_000), ("job-large", 150_000_000)];

/// The two jobs take turns on one CPU, and a third cgroup must stay out of the report.
fn count_jobs(options: &str) -> String {
    system::set_online(1, true);
    system::enable_cgroup_controllers();
    ["job-small", "job-large", "other"].into_iter().for_each(system::make_cgroup);
    let [small, large] = JOBS.map(|(name, length)| format!("cgroup={name} loop={length} cgroup=other loop=10000000"));
    let counters = Root.count(&format!("-a {options}"), &format!("pin=0 fork {small} and {large}")).counters();
    assert_eq!(counters.len(), JOBS.len());
    let figures = JOBS.map(|(name, length)| {
        let counter = counters.iter().find(|counter| counter["cgroup"] == name).expect(name);
        assert_count(0.1, counter, length)
    });
    figures.join(" and ")
}

pub fn cgroup_without_controller() -> String {
    system::make_cgroup("early");
    let output = Root.count("-a -e instructions -G early", "");
    assert_eq!(output.counters()[0]["status"], "not-counted");
    output.assert_says("cgroup.subtree_control");
    "the cgroup is blamed, and not the PMU".to_owned()
}

pub fn cgroups_by_position() -> String {
    count_jobs("-e instructions:u,instructions:u -G job-small,job-large")
}

pub fn each_cgroup_by_name() -> String {
    count_jobs("-e instructions:u --for-each-cgroup job-small,job-large")
}

pub fn each_cgroup_by_pattern() -> String {
    count_jobs("-e instructions:u --for-each-cgroup ^job-.*")
}

pub fn cpu_goes_offline() -> String {
    const LOOP: u64 = 100_000_000;
    system::set_online(1, true);
    let steps = format!("pin=1 loop={LOOP} pin=0 sleep-ms=150 offline=1 sleep-ms=300 loop={LOOP} sleep-ms=300");
    let output = Root.count("-a -A -I 100 -x, -e instructions:u,context-switches,page-faults", &steps);
    let warnings = output.document()["warnings"].take();
    let is_of_cpu = |warning: &str| warning.contains("CPU 1 went offline");
    assert!(matches!(items(&warnings), [only] if only.as_str().is_some_and(is_of_cpu)), "warnings: {warnings}");
    let rows = output.csv_rows();
    let intervals = |cpu: &str| -> Vec<&str> {
        rows.iter().filter(|row| row[1] == cpu && row[4] == "instructions:u").map(|row| row[2]).collect()
    };
    let totals = ["CPU0", "CPU1"].map(|cpu| intervals(cpu).iter().filter_map(|count| count.parse::<f64>().ok()).sum());
    // ctl-stat's own printing is counted too.
    for total in totals {
        assert_within(10.0, total, LOOP);
    }
    assert_eq!(intervals("CPU1").last(), Some(&"<not counted>"));
    format!("{} intervals; {totals:.0?} on the two CPUs for {LOOP} each", intervals("CPU0").len())
}

/// This kernel has no pidfd for threads. The process lives on, so only the thread's own exit can end the run.
pub fn thread_exit_is_noticed() -> String {
    const LOOP: u64 = 50_000_000;
    let (sender, tid) = mpsc::channel();
    let thread = thread::spawn(move || {
        sender.send(gettid()).expect("the test waits");
        thread::sleep(Duration::from_millis(330));
        sys::execute(LOOP);
        Instant::now()
    });
    let output = Root.run(&format!("--export-json - -e instructions:u -t {}", tid.recv().expect("a thread id")));
    let delay = Instant::now().checked_duration_since(thread.join().expect("the thread"));
    let delay = delay.expect("ctl-stat outlasts the thread");
    assert!(delay < Duration::from_millis(50), "ctl-stat ended {delay:?} after the thread");
    format!("ended {delay:.1?} after the thread; {}", assert_count(0.1, &output.counters()[0], LOOP))
}
