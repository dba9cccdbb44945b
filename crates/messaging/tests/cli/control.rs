//! The control channel, with this test and then real perf as the counting tool.

use std::fs::{self, File, OpenOptions};
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;
use tempfile::TempDir;

use crate::harness::*;

struct Tool {
    folder: TempDir,
    commands: File,
    acks: File,
}

impl Tool {
    fn new() -> Tool {
        let folder = tempfile::tempdir().unwrap();
        let [commands, acks] = ["ctl", "ack"].map(|name| {
            let path = folder.path().join(name);
            mkfifo(&path, Mode::S_IRWXU).unwrap();
            OpenOptions::new().read(true).write(true).open(path).unwrap()
        });
        Tool { folder, commands, acks }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn spec(&self) -> String {
        format!("fifo:{},{}", self.path("ctl").display(), self.path("ack").display())
    }

    fn next_command(&mut self, patience_ms: u16) -> String {
        let mut bytes = [0; 64];
        let is_ready = poll(&mut [PollFd::new(self.commands.as_fd(), PollFlags::POLLIN)], patience_ms).unwrap() > 0;
        let length = if is_ready { self.commands.read(&mut bytes).unwrap() } else { 0 };
        String::from_utf8_lossy(&bytes[..length]).into_owned()
    }
}

#[test]
fn each_measured_run_is_one_window_between_all_ready_and_the_first_exit() {
    let load = "-g 2 -f 2 -l 50 -r 2 --warmup 1";
    for way in ["flag", "descriptors", "environment"] {
        let mut tool = Tool::new();
        let (ctl, ack) = (tool.path("ctl"), tool.path("ack"));
        let mut client = match way {
            "flag" => command(&format!("{load} --control {}", tool.spec())),
            "descriptors" => {
                after(&format!("exec 8>{} 9<{}", ctl.display(), ack.display()), &format!("{load} --control fd:8,9"))
            }
            _ => command(load),
        };
        if way == "environment" {
            client.env("PERF_CTL_FIFO", ctl).env("PERF_ACK_FIFO", ack);
        }
        let running = Running::start(client);
        for (expected, bytes_read) in [("enable\n", 0), ("disable\n", 40_000)].repeat(2) {
            assert_eq!(tool.next_command(60_000), expected, "{way}");
            let workers = running.workers();
            assert_eq!(workers.len(), 8, "{way} {expected}");
            assert_eq!(workers.iter().map(|&pid| io_count(pid, "rchar")).sum::<u64>(), bytes_read, "{way} {expected}");
            tool.acks.write_all(b"ack\n\0").unwrap();
        }
        running.finish().text();
        assert_eq!(tool.next_command(0), "");
    }
}

#[test]
fn the_tools_slowness_is_not_part_of_the_time() {
    let mut tool = Tool::new();
    let (started, mut held) = (std::time::Instant::now(), std::time::Duration::ZERO);
    let running = Running::start(command(&format!("-g 1 -f 1 -l 1 --json --control {}", tool.spec())));
    for _ in ["enable", "disable"] {
        tool.next_command(60_000);
        let asked = std::time::Instant::now();
        std::thread::sleep(std::time::Duration::from_millis(300));
        held += asked.elapsed();
        tool.acks.write_all(b"ack\n\0").unwrap();
    }
    let total_ns = running.finish().json()["runs"][0]["total_ns"].as_u64().unwrap();
    assert!(u128::from(total_ns) < (started.elapsed() - held).as_nanos(), "{total_ns}");
}

#[test]
fn a_channel_that_does_not_work_is_a_failure() {
    run("--control tcp:1").assert_failed(2, &["--control", "fifo:"]);
    run("--control fd:77").assert_failed(2, &["77"]);
    let mut stale = command("");
    stale.env("PERF_CTL_FD", "77");
    Running::start(stale).finish().assert_failed(1, &["environment", "77"]);

    let mut tool = Tool::new();
    let running = Running::start(command(&format!("-g 1 -f 1 --control {}", tool.spec())));
    assert_eq!(tool.next_command(60_000), "enable\n");
    tool.acks.write_all(b"nak\n\0").unwrap();
    running.finish().assert_failed(1, &["cannot enable the counters"]);
}

#[test]
fn under_perf_the_faults_of_the_set_up_are_left_out() {
    if !works("perf stat -e faults true") {
        return;
    }
    let faults = |is_controlled: bool| {
        let tool = Tool::new();
        let (spec, counts) = (tool.spec(), tool.path("counts"));
        let mut perf = vec!["perf", "stat", "-x,", "-e", "faults", "-o", counts.to_str().unwrap()];
        let mut args = "-g 1 -l 2".to_owned();
        if is_controlled {
            perf.extend(["-D", "-1", "--control", &spec]);
            args += &format!(" --control {spec}");
        }
        perf.push("--");
        let outcome = Running::start(under(&perf, &args)).finish();
        assert!(outcome.text().contains("Total time"), "{outcome:?}");
        let counts = fs::read_to_string(counts).unwrap();
        counts.lines().find(|line| line.contains("faults")).unwrap().split(',').next().unwrap().parse::<u64>().unwrap()
    };
    let (window, whole) = (faults(true), faults(false));
    assert!(window * 4 < whole, "{window} of {whole}");
}
