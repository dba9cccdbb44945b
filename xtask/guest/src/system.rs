//! Changes to the emulated machine.

use std::fs;
use std::process::{Child, Command};

use nix::mount::{MsFlags, mount, umount};

const CGROUPS: &str = "/sys/fs/cgroup";
const TRACEFS: &str = "/sys/kernel/tracing";

fn mount_at(folder: &str, kind: &str) {
    fs::create_dir_all(folder).expect(folder);
    mount(Some(kind), folder, Some(kind), MsFlags::empty(), None::<&str>).expect(kind);
}

pub fn mount_basics() {
    [("/proc", "proc"), ("/sys", "sysfs"), ("/dev", "devtmpfs"), ("/tmp", "tmpfs"), (CGROUPS, "cgroup2")]
        .into_iter()
        .for_each(|(folder, kind)| mount_at(folder, kind));
}

pub fn mount_tracefs() {
    mount_at(TRACEFS, "tracefs");
}

/// Undoes what an earlier test may have changed.
pub fn reset() {
    set_paranoid(2);
    // The emulator has one instruction count for all CPUs, so even an idle one adds to the other's counters.
    set_online(1, false);
    // It fails where no test has mounted it.
    let _ = umount(TRACEFS);
}

pub fn set_paranoid(level: i32) {
    fs::write("/proc/sys/kernel/perf_event_paranoid", level.to_string()).expect("the paranoid level");
}

pub fn set_online(cpu: u64, is_online: bool) {
    fs::write(format!("/sys/devices/system/cpu/cpu{cpu}/online"), if is_online { "1" } else { "0" }).expect("hot-plug");
}

pub fn make_cgroup(name: &str) {
    fs::create_dir_all(format!("{CGROUPS}/{name}")).expect(name);
}

/// The kernel gives no cgroup its perf_event controller until some controller has been enabled.
pub fn enable_cgroup_controllers() {
    fs::write(format!("{CGROUPS}/cgroup.subtree_control"), "+pids").expect("the pids controller");
}

pub fn join_cgroup(name: &str) {
    fs::write(format!("{CGROUPS}/{name}/cgroup.procs"), "0").expect(name);
}

pub fn start_workload(steps: &[&str]) -> Child {
    Command::new("/init").arg("work").args(steps).spawn().expect("a workload")
}
