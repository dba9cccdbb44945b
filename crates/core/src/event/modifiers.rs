//! The letters after an event or a group.

use super::Event;

const LETTERS: &str = "ukhpPGHSDIWebR";

pub(super) fn are_modifiers(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| LETTERS.contains(letter))
}

/// `cycles:u` as `cycles` and `:u`; `cpu/event=1/u` as `cpu/event=1/` and `u`.
pub(super) fn split_suffix(name: &str) -> (&str, &str) {
    match name.rfind([':', '/']) {
        Some(at) if are_modifiers(&name[at + 1..]) => name.split_at(at + usize::from(name[at..].starts_with('/'))),
        _ => (name, ""),
    }
}

pub(super) fn apply(event: &mut Event, letters: &str) -> Result<(), String> {
    if let Some(letter) = letters.chars().find(|&letter| !LETTERS.contains(letter)) {
        return Err(format!("'{}' is not a modifier; they are {LETTERS}", letter.escape_debug()));
    }
    let has = |letter: char| letters.contains(letter);
    if has('b') {
        return Err("the modifier b needs BPF, which is not supported".to_owned());
    }
    if has('R') {
        return Err("the modifier R needs vendor tables, which are not supported".to_owned());
    }
    let precise_ip = match letters.matches('p').count() {
        4.. => return Err("the modifier p can be given three times at most".to_owned()),
        _ if has('P') => 3,
        count => count as u8,
    };
    event.scope_is_fixed = has('u') || has('k') || has('h');
    event.most_precise = has('P');
    event.weak = has('W');
    for part in &mut event.parts {
        let attr = &mut part.attr;
        if event.scope_is_fixed {
            (attr.exclude_user, attr.exclude_kernel, attr.exclude_hv) = (!has('u'), !has('k'), !has('h'));
        }
        // As in perf, guests are left out unless asked for.
        (attr.exclude_guest, attr.exclude_host) = (!has('G'), has('G') && !has('H'));
        (attr.precise_ip, attr.exclude_idle) = (precise_ip, has('I'));
        (attr.pinned, attr.exclusive) = (has('D'), has('e'));
    }
    Ok(())
}
