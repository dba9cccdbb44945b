//! A last line with no line break: either its tool was killed, or an editor saved it so.

use super::Format;

pub enum Ending {
    /// Or cut where the format's parser will notice.
    Whole,
    Cut,
    Unsure,
}

/// How the rows so far have ended. pqos always prints one decimal, but a spreadsheet drops `.0`.
#[derive(Default)]
pub struct Endings {
    keeps_zeros: bool,
    drops_zeros: bool,
}

fn ends_in_a_decimal(line: &[u8]) -> bool {
    match line {
        [.., b'.', b'0'..=b'9'] => true,
        [.., b',', b'0'..=b'9'] => line.iter().any(|byte| b";\t|".contains(byte)),
        _ => false,
    }
}

impl Endings {
    #[inline]
    pub fn note(&mut self, line: &[u8]) {
        self.keeps_zeros |= line.ends_with(b".0");
        self.drops_zeros = self.drops_zeros || (matches!(line, [.., b'0'..=b'9']) && !ends_in_a_decimal(line));
    }

    pub fn judge(&self, format: Format, line: &[u8]) -> Ending {
        let ends_in_a_number = matches!(line, [.., b'0'..=b'9' | b'.']);
        let keeps_zeros = self.keeps_zeros || line.windows(3).any(|part| part == b".0,");
        match format {
            Format::Recording | Format::PerfStat => Ending::Whole,
            // Its last column may also be the group's name.
            Format::Trace if line.last().is_some_and(|byte| !b"\"`,;| \t".contains(byte)) => Ending::Unsure,
            _ if !ends_in_a_number || ends_in_a_decimal(line) => Ending::Whole,
            Format::PqosText => Ending::Cut,
            _ if keeps_zeros && !self.drops_zeros => Ending::Cut,
            _ => Ending::Unsure,
        }
    }
}
