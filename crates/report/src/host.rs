//! The machine that a measurement was taken on.

use std::fs;
use std::io::{BufRead, BufReader};

use nix::unistd::{SysconfVar, sysconf};
use serde::{Deserialize, Serialize};

/// The `"host"` object of a document. `None` is unknown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    pub kernel: Option<String>,
    pub architecture: Option<String>,
    pub cpu: Option<String>,
    /// Online logical CPUs.
    pub cores: Option<u32>,
    pub governor: Option<String>,
    /// A hypervisor's name, `hypervisor` if it gives none, or `none`.
    pub virtualisation: Option<String>,
    pub tool_version: Option<String>,
}

impl Host {
    pub fn detect() -> Host {
        let uname = nix::sys::utsname::uname().ok();
        let cpu = first_processor();
        let field = |key: &str| cpu.iter().find(|(name, _)| name == key).map(|(_, value)| value.clone());
        let arm_part = || Some(format!("implementer {} part {}", field("CPU implementer")?, field("CPU part")?));
        let cores = sysconf(SysconfVar::_NPROCESSORS_ONLN).ok().flatten();
        Host {
            kernel: uname.map(|name| name.release().to_string_lossy().into_owned()),
            architecture: uname.map(|name| name.machine().to_string_lossy().into_owned()),
            cpu: field("model name").or_else(|| field("uarch")).or_else(arm_part),
            cores: cores.and_then(|count| count.try_into().ok()),
            governor: line("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
            virtualisation: virtualisation(field("flags")),
            tool_version: Some(env!("CARGO_PKG_VERSION").to_owned()),
        }
    }

    /// What differs from `earlier`, as `kernel: 6.1 then, 6.12 now`.
    pub fn differences(&self, earlier: &Host) -> Vec<String> {
        let shown = |value: Option<String>| value.map_or("unknown".to_owned(), |text| crate::text::printable(&text));
        (earlier.facts().into_iter().zip(self.facts()))
            .filter(|(then, now)| then != now)
            .map(|((name, then), (_, now))| format!("{name}: {} then, {} now", shown(then), shown(now)))
            .collect()
    }

    /// The facts that bear on a measurement, by name.
    pub fn facts(&self) -> [(&'static str, Option<String>); 6] {
        [
            ("kernel", self.kernel.clone()),
            ("architecture", self.architecture.clone()),
            ("CPU", self.cpu.clone()),
            ("cores", self.cores.map(|count| count.to_string())),
            ("governor", self.governor.clone()),
            ("virtualisation", self.virtualisation.clone()),
        ]
    }
}

fn line(path: &str) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
}

/// Only the first block: the whole of /proc/cpuinfo is slow on a large machine.
fn first_processor() -> Vec<(String, String)> {
    let Ok(file) = fs::File::open("/proc/cpuinfo") else { return Vec::new() };
    let lines = BufReader::new(file).lines().map_while(Result::ok);
    lines
        .map_while(|line| line.split_once(':').map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())))
        .collect()
}

/// Only x86 has a flag that proves bare metal.
fn virtualisation(x86_flags: Option<String>) -> Option<String> {
    let is_guest = x86_flags.map(|flags| flags.split(' ').any(|flag| flag == "hypervisor"));
    match is_guest {
        Some(false) => Some("none".to_owned()),
        Some(true) => line("/sys/hypervisor/type")
            .or_else(|| line("/sys/class/dmi/id/sys_vendor"))
            .or(Some("hypervisor".to_owned())),
        None => line("/sys/hypervisor/type"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn differences_name_both_values_and_ignore_the_tool_version() {
        let then = Host { kernel: Some("6.1".into()), tool_version: Some("0".into()), ..Host::default() };
        let now = Host { kernel: Some("6.12".into()), cores: Some(2), ..Host::default() };
        assert_eq!(now.differences(&then), ["kernel: 6.1 then, 6.12 now", "cores: unknown then, 2 now"]);
    }
}
