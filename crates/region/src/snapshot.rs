//! Reads a copy of the table. The workload could have written anything there, so every word is checked,
//! and the shape comes from the caller.

use perftally_core::count::Reading;

use crate::column::ERRNO_WORD;
use crate::table::{MAX_DEPTH, MAX_LABEL_BYTES, Shape, header, record};

/// Calls that were not recorded, by cause.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Dropped {
    pub table_full: u64,
    pub too_deep: u64,
    pub bad_label: u64,
    /// Made from a signal handler or an allocator while the thread was inside another marker.
    pub reentered: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ColumnTotal {
    pub reading: Reading,
    /// Calls during which the column could not be read.
    pub missed: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecordTotals {
    /// The position of the enclosing region in [`Snapshot::records`], which is an earlier one.
    pub parent: Option<usize>,
    pub label: String,
    /// The id and name, if the record is one thread's own.
    pub thread: Option<(u32, String)>,
    /// Finished calls that were timed.
    pub calls: u64,
    /// Finished calls inside a call of the same label.
    pub recursive_calls: u64,
    pub never_ended: u64,
    pub unmatched_ends: u64,
    pub wall_ns: u64,
    /// The shortest and the longest call.
    pub wall_range_ns: Option<(u64, u64)>,
    pub columns: Vec<ColumnTotal>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// In the order of first use.
    pub records: Vec<RecordTotals>,
    pub dropped: Dropped,
    /// For each column, the errno of a thread that could not open it.
    pub errnos: Vec<Option<i32>>,
    /// Something other than the library wrote to the table.
    pub is_damaged: bool,
}

impl Snapshot {
    pub fn parse(words: &[u64], shape: Shape) -> Snapshot {
        let is_intact = words.len() == shape.words()
            && words[..header::USED] == shape.first_words(&[])[..header::USED]
            && words[header::USED] <= shape.capacity as u64;
        if !is_intact {
            return Snapshot { is_damaged: true, errnos: vec![None; shape.columns], ..Snapshot::default() };
        }
        let errno =
            |column| i32::try_from(words[shape.column_start(column) + ERRNO_WORD]).ok().filter(|&code| code != 0);
        let mut snapshot = Snapshot {
            records: Vec::new(),
            dropped: Dropped {
                table_full: words[header::TABLE_FULL],
                too_deep: words[header::TOO_DEEP],
                bad_label: words[header::BAD_LABEL],
                reentered: words[header::REENTERED],
            },
            errnos: (0..shape.columns).map(errno).collect(),
            is_damaged: false,
        };
        // For each record: its position in the snapshot, and its depth.
        let mut kept: Vec<Option<(usize, usize)>> = Vec::new();
        for number in 0..words[header::USED] as usize {
            let record = &words[shape.record_start(number)..][..shape.record_words()];
            // A writer that lost a race for the index, or died, leaves a record that was never used.
            let is_unused = record[record::BEGUN..].iter().all(|&word| word == 0);
            let parsed = if is_unused { None } else { parse_record(record, &kept) };
            snapshot.is_damaged |= !is_unused && parsed.is_none();
            kept.push(parsed.as_ref().map(|&(_, depth)| (snapshot.records.len(), depth)));
            snapshot.records.extend(parsed.map(|(totals, _)| totals));
        }
        snapshot
    }
}

fn bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn parse_record(words: &[u64], kept: &[Option<(usize, usize)>]) -> Option<(RecordTotals, usize)> {
    let parent = match words[record::PARENT].checked_sub(1) {
        Some(number) => Some((*kept.get(usize::try_from(number).ok()?)?)?),
        None => None,
    };
    // An unmatched end can sit one level below the deepest region.
    let depth = Some(parent.map_or(0, |(_, depth)| depth + 1)).filter(|&depth| depth <= MAX_DEPTH)?;
    let length =
        usize::try_from(words[record::LABEL_LENGTH]).ok().filter(|length| (1..=MAX_LABEL_BYTES).contains(length))?;
    let name = bytes(&words[record::THREAD_NAME..record::LABEL_LENGTH]);
    let name = String::from_utf8_lossy(name.split(|&byte| byte == 0).next()?).into_owned();
    let thread = u32::try_from(words[record::THREAD]).ok()?;
    let total = |total: &[u64]| ColumnTotal {
        reading: Reading { value: total[0], enabled_ns: total[1], running_ns: total[1].saturating_sub(total[2]) },
        missed: total[3],
    };
    let calls = words[record::ENDED];
    let range = (!words[record::LEAST_WALL], words[record::MOST_WALL]);
    let totals = RecordTotals {
        parent: parent.map(|(position, _)| position),
        label: String::from_utf8_lossy(&bytes(&words[record::LABEL..record::BEGUN])[..length]).into_owned(),
        thread: (thread != 0).then_some((thread, name)),
        calls,
        recursive_calls: words[record::RECURSIVE],
        // A process that outlives the workload may be mid-call while the table is copied.
        never_ended: words[record::BEGUN].saturating_sub(calls),
        unmatched_ends: words[record::UNMATCHED],
        wall_ns: words[record::WALL],
        wall_range_ns: (calls > 0).then_some(range),
        columns: words[record::TOTALS..].chunks_exact(record::WORDS_PER_TOTAL).map(total).collect(),
    };
    // No run lasts the century that any word with a top bit set would need.
    let is_plausible =
        (record::BEGUN..=record::WALL).all(|position| words[position] < 1 << 62) && (calls == 0 || range.0 <= range.1);
    is_plausible.then_some((totals, depth))
}
