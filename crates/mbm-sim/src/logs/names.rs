//! The groups of a log, numbered as they first appear.

use std::collections::HashMap;

pub const LONGEST_NAME: usize = 16 << 10;
const MOST_GROUPS: usize = 1_000_000;

#[derive(Default)]
pub struct Names {
    names: Vec<String>,
    numbers: HashMap<Vec<u8>, usize>,
    last: usize,
}

impl Names {
    #[inline]
    pub fn number(&mut self, name: &[u8]) -> Result<usize, String> {
        // Logs list their groups in the same order each time, which saves the hash.
        let next = if self.last + 1 < self.names.len() { self.last + 1 } else { 0 };
        self.last = match self.names.get(next) {
            Some(expected) if expected.as_bytes() == name => next,
            _ => self.look_up(name)?,
        };
        Ok(self.last)
    }

    fn look_up(&mut self, name: &[u8]) -> Result<usize, String> {
        if let Some(&number) = self.numbers.get(name) {
            return Ok(number);
        }
        let text = std::str::from_utf8(name).map_err(|_| "the group's name is not UTF-8; save the file as UTF-8")?;
        if name.is_empty() {
            return Err("the group has no name".to_owned());
        }
        if name.len() > LONGEST_NAME || self.names.len() == MOST_GROUPS {
            return Err(format!("the limit is {MOST_GROUPS} groups, with names of {LONGEST_NAME} bytes"));
        }
        self.numbers.insert(name.to_vec(), self.names.len());
        self.names.push(text.to_owned());
        Ok(self.names.len() - 1)
    }

    pub fn name(&self, number: usize) -> &str {
        &self.names[number]
    }
}

/// The entry for `group`, made if the group is new.
pub fn entry<T: Default>(entries: &mut Vec<T>, group: usize) -> &mut T {
    if group >= entries.len() {
        entries.resize_with(group + 1, T::default);
    }
    &mut entries[group]
}
