//! Logs with a row for each core, in which every core may repeat the value of its socket.

use perftally_report::text::bytes;

use super::checker::Checker;
use super::findings::Fault;
use super::{LogError, Row, Value};

/// Idle cores often agree by chance; busy ones do not.
const BUSY_BYTES: i128 = 1 << 20;
const MOST_SOCKETS: usize = 32;
/// Sets this large are proof, even in a log whose cores have differed before.
const CONVINCING_CORES: usize = 4;

#[derive(Default)]
pub struct Sockets {
    cores_have_differed: bool,
    is_repeating: bool,
}

fn traffic(row: &Row) -> i128 {
    row.values.iter().map(|value| if let Value::Bytes(count) = value { *count } else { 0 }).max().unwrap_or(0)
}

fn agree(a: &Row, b: &Row) -> bool {
    a.occupancy == b.occupancy && a.values == b.values
}

/// The first row and the size of each set of equal rows, if no row stands alone.
fn equal_sets(frame: &[Row]) -> Option<Vec<(&Row, usize)>> {
    frame[1..].iter().find(|row| agree(row, &frame[0]))?;
    let mut sets: Vec<(&Row, usize)> = Vec::new();
    for row in frame {
        match sets.iter().position(|set| agree(set.0, row)) {
            Some(set) => sets[set].1 += 1,
            None if sets.len() == MOST_SOCKETS => return None,
            None => sets.push((row, 1)),
        }
    }
    sets.iter().all(|set| set.1 > 1).then_some(sets)
}

impl Sockets {
    /// Checks the rows of one instant. Of rows that repeat a socket's value, only the first goes on.
    pub fn frame(&mut self, frame: &[Row], checker: &mut Checker) -> Result<(), LogError> {
        let is_busy = frame.iter().any(|row| traffic(row) >= BUSY_BYTES);
        let sets = if is_busy || (self.is_repeating && !frame.is_empty()) { equal_sets(frame) } else { None };
        let is_proof = |sets: &Vec<(&Row, usize)>| {
            self.is_repeating
                || !self.cores_have_differed
                || sets.iter().all(|set| set.1 >= CONVINCING_CORES && traffic(set.0) > 0)
        };
        let Some(sets) = sets.filter(is_proof) else {
            self.cores_have_differed |= is_busy;
            self.is_repeating = false;
            return frame.iter().try_for_each(|row| checker.row(row));
        };
        for &(row, cores) in sets.iter().filter(|set| !self.is_repeating && traffic(set.0) > 0) {
            let [right, wrong] = [1, cores].map(|times| bytes(traffic(row) as f64 * times as f64));
            let message =
                || format!("{cores} cores show the same values from here on: their sum is {right}, not {wrong}");
            checker.report(Fault::SocketRepeated, row.lines[0], row.group, message);
        }
        self.is_repeating = true;
        sets.iter().try_for_each(|set| checker.row(set.0))
    }
}
