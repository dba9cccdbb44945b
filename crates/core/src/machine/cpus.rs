//! Lists of CPUs, as sysfs and `-C` write them.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use crate::Error;

/// Well above the kernel's largest `NR_CPUS`.
const CPU_LIMIT: u32 = 65_536;

/// A set of CPU numbers, written as `0-3,8`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CpuList(BTreeSet<u32>);

impl CpuList {
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().copied()
    }

    pub fn contains(&self, cpu: u32) -> bool {
        self.0.contains(&cpu)
    }
}

impl FromIterator<u32> for CpuList {
    fn from_iter<T: IntoIterator<Item = u32>>(cpus: T) -> CpuList {
        CpuList(cpus.into_iter().collect())
    }
}

impl FromStr for CpuList {
    type Err = Error;

    fn from_str(text: &str) -> Result<CpuList, Error> {
        let number = |digits: &str| digits.trim().parse::<u32>().ok().filter(|&cpu| cpu < CPU_LIMIT);
        let mut ranges = Vec::new();
        for item in text.split(',').filter(|item| !item.trim().is_empty()) {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let range = number(first).zip(number(last)).filter(|(first, last)| first <= last);
            ranges.push(range.ok_or_else(|| {
                Error::new(format!("'{}' is not a CPU or a range of CPUs, such as 0-3", item.escape_debug()))
            })?);
        }
        ranges.sort_unstable();
        let mut cpus = BTreeSet::new();
        for (first, last) in ranges {
            cpus.extend(cpus.last().map_or(first, |&highest| first.max(highest))..=last);
        }
        Ok(CpuList(cpus))
    }
}

impl fmt::Display for CpuList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus: Vec<u32> = self.iter().collect();
        let ranges: Vec<String> = (cpus.chunk_by(|cpu, next| cpu + 1 == *next))
            .map(|run| if run.len() == 1 { run[0].to_string() } else { format!("{}-{}", run[0], run[run.len() - 1]) })
            .collect();
        f.write_str(&ranges.join(","))
    }
}
