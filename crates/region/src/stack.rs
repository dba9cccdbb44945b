//! The regions that one thread, or one control channel, has open.

use perftally_core::count::Reading;

use crate::table::{MAX_DEPTH, MAX_LABEL_BYTES, Owner, Table, header, record};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    Begin,
    End,
}

/// Where a region's numbers come from.
pub trait Meter {
    /// Sets each column that it has a source for, to `None` if that fails, and returns the time in nanoseconds.
    fn read(&mut self, edge: Edge, readings: &mut [Option<Reading>]) -> u64;
}

#[derive(Debug, Clone, Copy)]
struct Frame {
    record: usize,
    /// Calls of the same label that are open inside this one. Their cost is already being counted.
    reentries: u64,
    began_ns: u64,
}

/// Allocates only when it is made, so that no region is charged for its growth.
#[derive(Debug)]
pub struct Stack {
    frames: Vec<Frame>,
    /// The readings at the start of each frame, and then room for those at an end.
    readings: Vec<Option<Reading>>,
    /// The frames below this were opened before a fork, and are the parent's to count.
    inherited: usize,
    /// Open calls that could not be recorded, whose ends must not be taken for those of others.
    skipped: u64,
    /// A parent and a record under it. A region in a loop then needs no search.
    last_found: Option<(Option<usize>, usize)>,
    pub(crate) owner: Owner,
}

impl Stack {
    pub fn new(table: &Table) -> Stack {
        let readings = vec![None; (MAX_DEPTH + 1) * table.shape.columns];
        Stack {
            frames: Vec::with_capacity(MAX_DEPTH),
            readings,
            inherited: 0,
            skipped: 0,
            last_found: None,
            owner: Owner::default(),
        }
    }

    /// Whether any region is open.
    pub fn is_open(&self) -> bool {
        self.frames.len() > self.inherited
    }

    /// For a new thread or a forked child: starts at the top, and lets a parent's regions end unnoticed.
    pub(crate) fn start_afresh(&mut self) {
        (self.inherited, self.last_found) = (self.frames.len(), None);
        // Writing now takes the page faults that the first regions would be charged.
        std::hint::black_box(&mut self.readings).fill(None);
        let spare = self.frames.spare_capacity_mut();
        std::hint::black_box(spare).fill(std::mem::MaybeUninit::zeroed());
    }

    #[inline(always)]
    fn position(&self, table: &Table, label: &[u8]) -> Option<usize> {
        for (depth, frame) in self.frames.iter().enumerate().rev() {
            if table.record(frame.record).has_label(label) {
                return Some(depth);
            }
        }
        None
    }

    #[inline(always)]
    fn find(&mut self, table: &Table, label: &[u8]) -> Option<usize> {
        let parent = self.frames[self.inherited..].last().map(|frame| frame.record);
        if !matches!(self.last_found, Some((under, record)) if under == parent && table.record(record).has_label(label))
        {
            self.last_found = table.find(parent, &self.owner, label).map(|record| (parent, record));
        }
        self.last_found.map(|(_, record)| record)
    }

    #[inline(always)]
    pub fn mark(&mut self, edge: Edge, label: &[u8], table: &Table, meter: &mut impl Meter) {
        match edge {
            Edge::Begin if !(1..=MAX_LABEL_BYTES).contains(&label.len()) => table.note_dropped(header::BAD_LABEL),
            Edge::End if !(1..=MAX_LABEL_BYTES).contains(&label.len()) => {}
            Edge::Begin => self.begin(label, table, meter),
            Edge::End if self.skipped > 0 => self.skipped -= 1,
            Edge::End => self.end(label, table, meter),
        }
    }

    #[inline(always)]
    fn begin(&mut self, label: &[u8], table: &Table, meter: &mut impl Meter) {
        let depth = self.frames.len();
        if let Some(open) = self.position(table, label).filter(|&open| open >= self.inherited && self.skipped == 0) {
            self.frames[open].reentries += 1;
            return;
        }
        let found = (self.skipped == 0 && depth < MAX_DEPTH).then(|| self.find(table, label)).flatten();
        let Some(record) = found else {
            self.skipped += 1;
            return table.note_dropped(if depth < MAX_DEPTH { header::TABLE_FULL } else { header::TOO_DEEP });
        };
        table.record(record).add(record::BEGUN, 1);
        let columns = table.shape.columns;
        let began_ns = meter.read(Edge::Begin, &mut self.readings[depth * columns..][..columns]);
        self.frames.push(Frame { record, reentries: 0, began_ns });
    }

    #[inline(always)]
    fn end(&mut self, label: &[u8], table: &Table, meter: &mut impl Meter) {
        let Some(depth) = self.position(table, label) else {
            return match self.find(table, label) {
                Some(record) => table.record(record).add(record::UNMATCHED, 1),
                None => table.note_dropped(header::TABLE_FULL),
            };
        };
        let frame = &mut self.frames[depth];
        if depth < self.inherited {
            return;
        }
        if frame.reentries > 0 {
            frame.reentries -= 1;
            return table.record(frame.record).add(record::RECURSIVE, 1);
        }
        let columns = table.shape.columns;
        let (starts, now) = self.readings.split_at_mut(MAX_DEPTH * columns);
        let wall_ns = meter.read(Edge::End, now).saturating_sub(frame.began_ns);
        table.record(frame.record).add_call(wall_ns, &starts[depth * columns..], now);
        // Regions left open inside this one are given up, and show as never ended.
        self.frames.truncate(depth);
    }
}
