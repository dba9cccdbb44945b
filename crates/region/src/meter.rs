//! One thread's own counters.

use std::collections::BTreeMap;

use perftally_core::count::Reading;
use perftally_core::event::Attr;

use crate::column::{Column, Source, UsageField};
use crate::stack::{Edge, Meter};
use crate::sys::{self, Descriptor};
use crate::table::{MAX_COLUMNS, Table};

struct Group {
    /// The leader comes first.
    descriptors: Vec<Descriptor>,
    columns: Vec<usize>,
    /// It never waits for a slot, so its times are left at 0, which saves adding them up.
    is_software: bool,
}

pub(crate) struct ThreadMeter {
    groups: Vec<Group>,
    from_usage: Vec<(usize, UsageField)>,
    /// `[members, enabled, running, values...]`
    words: [u64; 3 + MAX_COLUMNS],
}

impl ThreadMeter {
    /// Opens what it can on the calling thread, and leaves the cause of each failure in the table.
    pub fn open(table: &Table) -> ThreadMeter {
        let mut meter = ThreadMeter { groups: Vec::new(), from_usage: Vec::new(), words: [1; _] };
        let mut wanted: BTreeMap<u64, (Vec<usize>, Vec<Attr>)> = BTreeMap::new();
        for column in 0..table.shape.columns {
            match table.column(column) {
                Some(Column { source: Source::Usage(field), .. }) => meter.from_usage.push((column, field)),
                Some(Column { source: Source::Perf(attr), group }) => {
                    let (columns, attrs) = wanted.entry(group).or_default();
                    columns.push(column);
                    attrs.push(attr);
                }
                None => table.note_errno(column, libc::EOPNOTSUPP),
            }
        }
        for (columns, attrs) in wanted.into_values() {
            let mut next = 0;
            while next < columns.len() {
                match perftally_core::open_on_own_thread(&attrs[next..]) {
                    Ok(opened) => {
                        let columns = columns[next..][..opened.len()].to_vec();
                        let is_software = attrs[next..][..opened.len()].iter().all(Attr::is_software);
                        next += opened.len();
                        meter.groups.push(Group {
                            descriptors: opened.into_iter().map(Descriptor::new).collect(),
                            columns,
                            is_software,
                        });
                    }
                    Err(error) => {
                        table.note_errno(columns[next], error.raw_os_error().unwrap_or(libc::EINVAL));
                        next += 1;
                    }
                }
            }
        }
        // The first read takes the page faults of this code and of the clock.
        meter.read(Edge::End, &mut vec![None; table.shape.columns]);
        meter
    }

    fn read_usage(&self, readings: &mut [Option<Reading>]) {
        let Some(usage) = sys::thread_usage() else {
            return self.from_usage.iter().for_each(|&(column, _)| readings[column] = None);
        };
        for &(column, field) in &self.from_usage {
            let value = match field {
                UsageField::CpuTime => sys::clock_ns(libc::CLOCK_THREAD_CPUTIME_ID),
                UsageField::Faults => (usage.ru_minflt + usage.ru_majflt).unsigned_abs(),
                UsageField::MinorFaults => usage.ru_minflt.unsigned_abs(),
                UsageField::MajorFaults => usage.ru_majflt.unsigned_abs(),
                UsageField::ContextSwitches => (usage.ru_nvcsw + usage.ru_nivcsw).unsigned_abs(),
            };
            readings[column] = Some(Reading { value, ..Reading::default() });
        }
    }
}

impl Group {
    #[cold]
    fn blank(&self, readings: &mut [Option<Reading>]) {
        self.columns.iter().for_each(|&column| readings[column] = None);
    }

    #[inline(always)]
    fn read(&mut self, words: &mut [u64], readings: &mut [Option<Reading>]) {
        let words = &mut words[..3 + self.columns.len()];
        let Some(leader) = self.descriptors.first() else { return self.blank(readings) };
        if leader.read(words) && words[0] == self.columns.len() as u64 {
            let [enabled_ns, running_ns] = if self.is_software { [0; 2] } else { [words[1], words[2]] };
            for (&column, &value) in self.columns.iter().zip(&words[3..]) {
                readings[column] = Some(Reading { value, enabled_ns, running_ns });
            }
        } else {
            // A pinned group has lost its slots, or the program has closed our descriptors: never read again.
            self.descriptors.clear();
            self.blank(readings);
        }
    }
}

impl Meter for ThreadMeter {
    #[inline(always)]
    fn read(&mut self, edge: Edge, readings: &mut [Option<Reading>]) -> u64 {
        if !self.from_usage.is_empty() {
            self.read_usage(readings);
        }
        // Hardware groups come last, so the other reads stay out of their counts.
        let groups = self.groups.len();
        for turn in 0..groups {
            self.groups[if edge == Edge::Begin { turn } else { groups - 1 - turn }].read(&mut self.words, readings);
        }
        // After the reads at both edges, so that wall time and task-clock include the same one read.
        sys::clock_ns(libc::CLOCK_MONOTONIC)
    }
}
