//! The table that threads add their regions into, as 64-bit words: a header, the columns, a hash index,
//! and one record for each path. It takes no lock, so a writer that dies harms no other.
//!
//! Programs stay linked to the library of one release while ctl-stat moves on, so this layout is
//! frozen. Spare words of the header are there for additions.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use perftally_core::count::Reading;

use crate::column::{COLUMN_WORDS, Column, ERRNO_WORD};

/// Holds the path of the table.
pub const TABLE_VARIABLE: &str = "PERFTALLY_REGIONS";
pub const MAX_LABEL_BYTES: usize = 256;
pub const MAX_DEPTH: usize = 64;
pub const MAX_COLUMNS: usize = 128;
const MAX_RECORDS: usize = 1 << 20;
const MAGIC: u64 = u64::from_le_bytes(*b"PTLYREG1");

/// Positions in the header.
pub(crate) mod header {
    pub const MAGIC: usize = 0;
    pub const COLUMNS: usize = 1;
    pub const CAPACITY: usize = 2;
    pub const PER_THREAD: usize = 3;
    pub const USED: usize = 4;
    pub const TABLE_FULL: usize = 5;
    pub const TOO_DEEP: usize = 6;
    pub const BAD_LABEL: usize = 7;
    pub const REENTERED: usize = 8;
    pub const WORDS: usize = 16;
}

/// Positions in a record. Those up to `BEGUN` are written once, before the record is in the index.
pub(crate) mod record {
    /// One more than the parent's number; 0 at the top.
    pub const PARENT: usize = 0;
    pub const THREAD: usize = 1;
    pub const THREAD_NAME: usize = 2;
    pub const LABEL_LENGTH: usize = 4;
    pub const LABEL: usize = 5;
    pub const BEGUN: usize = LABEL + super::MAX_LABEL_BYTES / 8;
    pub const ENDED: usize = BEGUN + 1;
    pub const RECURSIVE: usize = BEGUN + 2;
    pub const UNMATCHED: usize = BEGUN + 3;
    pub const WALL: usize = BEGUN + 4;
    /// Inverted, so that it starts at 0 and only rises.
    pub const LEAST_WALL: usize = BEGUN + 5;
    pub const MOST_WALL: usize = BEGUN + 6;
    /// For each column: the value, the enabled time, the time without a slot, and the calls missed.
    /// Markers leave both times at 0 for a column that cannot lack a slot.
    pub const TOTALS: usize = BEGUN + 7;
    pub const WORDS_PER_TOTAL: usize = 4;
}

/// The sizes that fix a table's layout.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub columns: usize,
    /// The number of records.
    pub capacity: usize,
    /// Each thread gets records of its own.
    pub per_thread: bool,
}

impl Shape {
    pub(crate) fn column_start(&self, column: usize) -> usize {
        header::WORDS + column * COLUMN_WORDS
    }

    /// Twice the records, so that a search always reaches an empty slot.
    fn slots(&self) -> usize {
        2 * self.capacity
    }

    pub(crate) fn record_words(&self) -> usize {
        record::TOTALS + self.columns * record::WORDS_PER_TOTAL
    }

    pub(crate) fn record_start(&self, number: usize) -> usize {
        self.column_start(self.columns) + self.slots() + number * self.record_words()
    }

    pub fn words(&self) -> usize {
        self.record_start(self.capacity)
    }

    /// The first words of a new table; the rest are 0. Columns that are not given ask for nothing.
    pub fn first_words(&self, columns: &[Column]) -> Vec<u64> {
        let mut words = vec![0; header::WORDS];
        words[header::MAGIC] = MAGIC;
        words[header::COLUMNS] = self.columns as u64;
        words[header::CAPACITY] = self.capacity as u64;
        words[header::PER_THREAD] = self.per_thread.into();
        words.extend(columns.iter().flat_map(Column::encode));
        words
    }
}

/// Who a record belongs to; the default stands for all threads.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Owner {
    pub thread: u64,
    pub name: [u8; 16],
}

#[derive(Debug, Clone, Copy)]
pub struct Table<'a> {
    words: &'a [AtomicU64],
    pub(crate) shape: Shape,
}

#[derive(Clone, Copy)]
pub(crate) struct Record<'a>(&'a [AtomicU64]);

/// Up to eight bytes as a little-endian word, in at most three loads that may overlap.
#[inline(always)]
fn word_of(bytes: &[u8]) -> u64 {
    let length = bytes.len();
    match (bytes.first_chunk::<4>(), bytes.last_chunk::<4>()) {
        (Some(&low), Some(&high)) => {
            u64::from(u32::from_le_bytes(low)) | u64::from(u32::from_le_bytes(high)) << (8 * (length - 4))
        }
        _ => [0, length / 2, length - 1].iter().fold(0, |word, &at| word | u64::from(bytes[at]) << (8 * at)),
    }
}

fn packed(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.chunks(8).map(word_of)
}

impl<'a> Table<'a> {
    /// `None` unless `words` are exactly a table.
    pub fn new(words: &'a [AtomicU64]) -> Option<Table<'a>> {
        let word = |position: usize| usize::try_from(words.get(position)?.load(Relaxed)).ok();
        let (columns, capacity) = (word(header::COLUMNS)?, word(header::CAPACITY)?);
        let shape = Shape { columns, capacity, per_thread: word(header::PER_THREAD)? != 0 };
        let is_sane = words[header::MAGIC].load(Relaxed) == MAGIC
            && columns <= MAX_COLUMNS
            && (1..=MAX_RECORDS).contains(&capacity);
        (is_sane && shape.words() == words.len()).then_some(Table { words, shape })
    }

    pub(crate) fn column(&self, column: usize) -> Option<Column> {
        Column::decode(std::array::from_fn(|word| self.words[self.shape.column_start(column) + word].load(Relaxed)))
    }

    pub(crate) fn note_errno(&self, column: usize, errno: i32) {
        self.words[self.shape.column_start(column) + ERRNO_WORD].store(errno.unsigned_abs().into(), Relaxed);
    }

    /// Counts a call that is not recorded, under one of the header's causes.
    pub(crate) fn note_dropped(&self, cause: usize) {
        self.words[cause].fetch_add(1, Relaxed);
    }

    /// The last quarter of the records is kept for threads that must share theirs.
    pub(crate) fn has_room_for_a_thread(&self) -> bool {
        self.shape.per_thread && self.words[header::USED].load(Relaxed) < self.shape.capacity as u64 / 4 * 3
    }

    #[inline(always)]
    pub(crate) fn record(&self, number: usize) -> Record<'a> {
        Record(&self.words[self.shape.record_start(number)..][..self.shape.record_words()])
    }

    /// The number of the record for `label` under `parent`, made if need be; `None` if the table is full.
    pub(crate) fn find(&self, parent: Option<usize>, owner: &Owner, label: &[u8]) -> Option<usize> {
        let parent = parent.map_or(0, |number| number as u64 + 1);
        let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = packed(label).fold(mix(mix(1, parent), owner.thread), mix);
        let slots = &self.words[self.shape.column_start(self.shape.columns)..][..self.shape.slots()];
        let (before, from) = slots.split_at((((hash >> 32) * slots.len() as u64) >> 32) as usize);
        let mut made = None;
        for slot in from.iter().chain(before) {
            let mut entry = slot.load(Acquire);
            if entry == 0 {
                let number = made.or_else(|| self.make(parent, owner, label))?;
                made = Some(number);
                match slot.compare_exchange(0, number as u64 + 1, AcqRel, Acquire) {
                    Ok(_) => return made,
                    Err(winner) => entry = winner,
                }
            }
            let number = usize::try_from(entry - 1).ok().filter(|&number| number < self.shape.capacity)?;
            let found = self.record(number);
            if found.get(record::PARENT) == parent
                && found.get(record::THREAD) == owner.thread
                && found.has_label(label)
            {
                return Some(number);
            }
        }
        None
    }

    fn make(&self, parent: u64, owner: &Owner, label: &[u8]) -> Option<usize> {
        let next = |used: u64| (used < self.shape.capacity as u64).then(|| used + 1);
        let number = self.words[header::USED].fetch_update(Relaxed, Relaxed, next).ok()? as usize;
        let identity = [parent, owner.thread].into_iter().chain(packed(&owner.name));
        for (word, value) in self.record(number).0.iter().zip(identity.chain([label.len() as u64]).chain(packed(label)))
        {
            word.store(value, Relaxed);
        }
        Some(number)
    }
}

/// A locked add costs more than the test, and most counts of a short region are 0.
#[inline(always)]
fn add(word: &AtomicU64, amount: u64) {
    if amount != 0 {
        word.fetch_add(amount, Relaxed);
    }
}

impl Record<'_> {
    fn get(&self, position: usize) -> u64 {
        self.0[position].load(Relaxed)
    }

    #[inline(always)]
    pub fn add(&self, position: usize, amount: u64) {
        add(&self.0[position], amount);
    }

    #[inline(always)]
    pub fn has_label(&self, label: &[u8]) -> bool {
        let mut difference = self.get(record::LABEL_LENGTH) ^ label.len() as u64;
        for (position, chunk) in label.chunks(8).enumerate() {
            difference |= self.get(record::LABEL + position) ^ word_of(chunk);
        }
        difference == 0
    }

    /// Adds one finished call. A column without a reading is counted as missed.
    #[inline(always)]
    pub fn add_call(&self, wall_ns: u64, starts: &[Option<Reading>], ends: &[Option<Reading>]) {
        let totals = self.0[record::TOTALS..].as_chunks::<{ record::WORDS_PER_TOTAL }>().0;
        for (column, [value, enabled, slotless, missed]) in totals.iter().enumerate() {
            let (Some(start), Some(end)) = (&starts[column], &ends[column]) else {
                add(missed, 1);
                continue;
            };
            add(value, end.value.saturating_sub(start.value));
            if end.enabled_ns != 0 {
                let added = end.since(*start);
                add(enabled, added.enabled_ns);
                add(slotless, added.enabled_ns.saturating_sub(added.running_ns));
            }
        }
        self.add(record::WALL, wall_ns);
        for (position, value) in [(record::LEAST_WALL, !wall_ns), (record::MOST_WALL, wall_ns)] {
            if value > self.get(position) {
                self.0[position].fetch_max(value, Relaxed);
            }
        }
        // Last, so that a call cut short by a crash shows as still open.
        self.add(record::ENDED, 1);
    }
}
