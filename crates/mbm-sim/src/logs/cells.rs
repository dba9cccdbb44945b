//! One line of a CSV file as cells. Lines are split here, not by the `csv` crate, because one reader
//! serves every format and a finding needs its exact line.

use std::ops::Range;

#[derive(Clone)]
pub struct Cells {
    pub separator: u8,
    /// The line, with doubled quotes undone.
    text: Vec<u8>,
    cells: Vec<(Range<usize>, bool)>,
    pub is_cut_in_quotes: bool,
}

impl Cells {
    pub fn new(separator: u8) -> Self {
        Self { separator, text: Vec::new(), cells: Vec::new(), is_cut_in_quotes: false }
    }

    /// False if a quote is left open.
    #[inline]
    pub fn split(&mut self, line: &[u8]) -> bool {
        self.text.clear();
        self.text.extend_from_slice(line);
        self.text.extend_from_slice(&[0; 8]);
        self.is_cut_in_quotes = false;
        self.split_tidy(line) || self.split_any(line)
    }

    /// Looks at eight bytes at a time, which is most of a log's speed. Gives up unless each quote
    /// stands at the very edge of a cell.
    #[inline]
    fn split_tidy(&mut self, line: &[u8]) -> bool {
        self.cells.clear();
        let (mut start, mut is_in_quotes, mut quotes) = (0, false, 0);
        for (index, word) in self.text.as_chunks::<8>().0.iter().enumerate() {
            let word = u64::from_le_bytes(*word);
            let mut marks = bytes_equal(word, self.separator) | bytes_equal(word, b'"');
            while marks != 0 {
                let at = 8 * index + marks.trailing_zeros() as usize / 8;
                marks &= marks - 1;
                if line[at] == b'"' {
                    let is_at_edge = if is_in_quotes {
                        line.get(at + 1).is_none_or(|&next| next == self.separator)
                    } else {
                        at == start
                    };
                    if !is_at_edge {
                        return false;
                    }
                    (is_in_quotes, quotes) = (!is_in_quotes, 1);
                } else if !is_in_quotes {
                    self.cells.push((start + quotes..at - quotes, quotes == 1));
                    (start, quotes) = (at + 1, 0);
                }
            }
        }
        self.cells.push((start + quotes..line.len() - quotes, quotes == 1));
        !is_in_quotes
    }

    fn split_any(&mut self, line: &[u8]) -> bool {
        self.text.truncate(line.len());
        self.cells.clear();
        let (mut start, mut at) = (0, 0);
        let mut quoted = None;
        while at < line.len() {
            if line[at] == self.separator {
                self.cells.push(quoted.take().unwrap_or((start..at, false)));
                start = at + 1;
            } else if line[at] == b'"' && line[start..at].trim_ascii().is_empty() {
                let Some((end, closing)) = self.unquote(at + 1) else {
                    self.is_cut_in_quotes = true;
                    return false;
                };
                quoted = Some((at + 1..end, true));
                at = closing;
            } else if quoted.is_some() && !line[at].is_ascii_whitespace() {
                // Text after the closing quote: the quotes were part of the cell.
                self.text[start..at].copy_from_slice(&line[start..at]);
                quoted = None;
            }
            at += 1;
        }
        self.cells.push(quoted.unwrap_or((start..line.len(), false)));
        true
    }

    /// Where the cell's text ends once its doubled quotes are single, and where its closing quote is.
    fn unquote(&mut self, start: usize) -> Option<(usize, usize)> {
        let (mut from, mut to) = (start, start);
        loop {
            let byte = *self.text.get(from)?;
            if byte == b'"' {
                if self.text.get(from + 1) != Some(&b'"') {
                    return Some((to, from));
                }
                from += 1;
            }
            self.text[to] = byte;
            (from, to) = (from + 1, to + 1);
        }
    }

    /// Splits a data row. False for one to skip: a blank row or a comment.
    #[inline]
    pub fn split_row(&mut self, line: &[u8], columns: usize) -> Result<bool, String> {
        if line.first() == Some(&b'#') && memchr::memchr_iter(self.separator, line).count() + 1 < columns {
            return Ok(false);
        }
        if !self.split(line) {
            return Err("a quote is never closed".to_owned());
        }
        if (columns..self.len()).any(|column| !self.get(column).is_empty()) {
            return Err(format!(
                "{} cells, but the header has {columns}; a cell that holds {:?} needs quotes",
                self.len(),
                char::from(self.separator)
            ));
        }
        Ok((0..self.len()).any(|column| !self.get(column).is_empty()))
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// Without the blanks around it, unless they are quoted. A missing cell is empty.
    #[inline]
    pub fn get(&self, column: usize) -> &[u8] {
        match self.cells.get(column) {
            Some((range, true)) => &self.text[range.clone()],
            Some((range, false)) => self.text[range.clone()].trim_ascii(),
            None => &[],
        }
    }

    /// The cells as column titles.
    pub fn titles(&self) -> Vec<String> {
        (0..self.len()).map(|column| title(self.get(column))).collect()
    }
}

/// The top bit of each byte of `word` that equals `byte`.
fn bytes_equal(word: u64, byte: u8) -> u64 {
    const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
    let difference = word ^ u64::from_le_bytes([byte; 8]);
    !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS)
}

/// Lower-case letters and digits only, so that `Time (s)` is `time_s`.
pub fn title(cell: &[u8]) -> String {
    let kept = cell.iter().filter(|&&byte| byte.is_ascii_alphanumeric() || byte == b'%');
    kept.map(|byte| char::from(byte.to_ascii_lowercase())).collect()
}

/// The one column whose title is among `names`.
pub fn column(titles: &[String], names: &[&str]) -> Result<Option<usize>, String> {
    let mut found = (0..titles.len()).filter(|&column| names.contains(&titles[column].as_str()));
    match (found.next(), found.next()) {
        (Some(first), Some(second)) => {
            Err(format!("columns {} and {} both hold {}; keep one", first + 1, second + 1, names[0]))
        }
        (first, _) => Ok(first),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_quick_and_the_general_split_agree(line in "(\"[a,]{0,3}\"|[a,,, \"é]){0,20}") {
            let (mut quick, mut general) = (Cells::new(b','), Cells::new(b','));
            general.text = line.clone().into_bytes();
            prop_assert_eq!(quick.split(line.as_bytes()), general.split_any(line.as_bytes()));
            prop_assert_eq!(quick.cells, general.cells);
        }

        #[test]
        fn reads_what_the_csv_crate_writes(row in prop::collection::vec("[a\",; \n]{0,6}", 1..6)) {
            let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
            writer.write_record(&row).unwrap();
            let line = writer.into_inner().unwrap();
            let mut cells = Cells::new(b',');
            prop_assert!(cells.split(&line[..line.len() - 1]));
            let read: Vec<&[u8]> = (0..cells.len()).map(|column| cells.get(column)).collect();
            prop_assert_eq!(read, row.iter().map(String::as_bytes).collect::<Vec<_>>());
        }
    }

    #[test]
    fn stray_quotes_are_text() {
        let mut cells = Cells::new(b',');
        assert!(cells.split(br#"5" disk, "a""b" c , "x" "#));
        assert_eq!([cells.get(0), cells.get(1), cells.get(2)], [&b"5\" disk"[..], br#""a""b" c"#, b"x"]);
    }
}
