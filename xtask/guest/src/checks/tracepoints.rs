//! Tracepoints, which need a mount that no test may make on the host.

use crate::ctl_stat::User::Root;
use crate::ctl_stat::{find, number};
use crate::system;

const WRITES: &str = "write-bytes=7 write-bytes=8 write-bytes=7 write-bytes=9 write-bytes=7";

pub fn tracepoints_need_tracefs() -> String {
    let line = "-e sched:sched_switch /init work";
    let refusal = Root.attempt(line);
    assert_eq!(refusal.status, Some(125));
    refusal.assert_says("tracefs");
    system::mount_tracefs();
    Root.run(line);
    let listed = Root.run("list --json sched:sched_switch").document();
    assert_eq!(find(&listed["events"], "event", "sched:sched_switch")["status"], "opens");
    "refused before the mount, and opens after it".to_owned()
}

pub fn tracepoint_glob() -> String {
    system::mount_tracefs();
    let counters = Root.count("-e syscalls:sys_*_write", WRITES).counters();
    let counts: Vec<_> = counters.iter().map(|counter| (counter["event"].as_str(), number(counter, "value"))).collect();
    assert_eq!(counts, [(Some("syscalls:sys_enter_write"), 5.0), (Some("syscalls:sys_exit_write"), 5.0)]);
    format!("{} entries to write and {} exits", counts[0].1, counts[1].1)
}

pub fn tracepoint_filter() -> String {
    system::mount_tracefs();
    let options = "-e syscalls:sys_enter_write -e syscalls:sys_enter_write --filter count==7";
    let counters = Root.count(options, WRITES).counters();
    let counts: Vec<f64> = counters.iter().map(|counter| number(counter, "value")).collect();
    assert_eq!(counts, [5.0, 3.0]);
    format!("{} of {} writes pass the filter", counts[1], counts[0])
}
