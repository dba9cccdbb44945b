//! What `probe` and `list` find out about the PMU.

use crate::ctl_stat::User::{Ordinary, Root};
use crate::ctl_stat::{assert_count, find, items};
use crate::system;

pub fn probe_samples_cycles() -> String {
    let probe = Root.run("probe --json").document();
    for (name, works) in [("cycles", true), ("instructions", true), ("branch-misses", false)] {
        let event = find(&probe["events"], "event", name);
        assert!(event["counting"] == works && event["sampling"] == works, "{event}");
    }
    assert_eq!(probe["sampling_event"], "cycles");
    let causes: Vec<_> = items(&probe["findings"]).iter().map(|finding| &finding["cause"]).collect();
    assert_eq!(causes, ["no-tracefs"]);
    format!("{} is proposed", probe["sampling_event"])
}

pub fn no_interrupt_counts_but_cannot_sample() -> String {
    let probe = Root.run("probe --json").document();
    let cycles = find(&probe["events"], "event", "cycles");
    assert!(cycles["counting"] == true && cycles["sampling"] == false, "{cycles}");
    assert_eq!(probe["sampling_event"], "cpu-clock");
    let fix = find(&probe["findings"], "cause", "no-overflow-interrupt")["fix"].to_string();
    assert!(fix.contains("profile with cpu-clock"), "{fix}");
    let counters = Root.count("--control auto -e instructions:u", "enable loop=100000000 disable").counters();
    format!("{} is proposed; {}", probe["sampling_event"], assert_count(0.1, &counters[0], 100_000_000))
}

pub fn list_shows_what_opens() -> String {
    let events = Root.run("list --json").document()["events"].take();
    let expected = [
        ("instructions", "opens"),
        ("armv8_pmuv3/inst_retired/", "opens"),
        ("armv8_pmuv3/cpu_cycles/", "opens"),
        ("branch-misses", "unsupported"),
    ];
    for (name, status) in expected {
        assert_eq!(find(&events, "event", name)["status"], status, "{name}");
    }
    for (level, status) in [(2, "opens"), (3, "denied")] {
        system::set_paranoid(level);
        let listed = Ordinary.run("list --json inst_retired").document();
        let event = find(&listed["events"], "event", "armv8_pmuv3/inst_retired/");
        assert!(event["status"] == status && event["reason"].is_string(), "at level {level}: {event}");
    }
    let open = items(&events).iter().filter(|event| event["status"] == "opens").count();
    format!("{open} of {} events open", items(&events).len())
}
