//! Finds the line of a value in a JSON text.

use std::collections::HashMap;

use serde_json::value::RawValue;

/// The line of the value at `path`, or of the innermost one on the way to it. `None` if there is none.
pub fn line(text: &str, path: &str) -> Option<usize> {
    let mut found = None;
    for step in path.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
        let Some(inner) = child(found.unwrap_or(text), step) else { break };
        found = Some(inner);
    }
    // A raw value is a slice of the text itself.
    let offset = found?.as_ptr().addr() - text.as_ptr().addr();
    Some(1 + text[..offset].matches('\n').count())
}

fn child<'a>(text: &'a str, step: &str) -> Option<&'a str> {
    let value = match step.parse::<usize>() {
        Ok(index) => *serde_json::from_str::<Vec<&RawValue>>(text).ok()?.get(index)?,
        Err(_) => *serde_json::from_str::<HashMap<String, &RawValue>>(text).ok()?.get(step)?,
    };
    Some(value.get())
}
