//! `mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS]`

use perf_event_open_sys::bindings::{HW_BREAKPOINT_R, HW_BREAKPOINT_RW, HW_BREAKPOINT_W, HW_BREAKPOINT_X};

use super::attr::{Attr, BREAKPOINT};
use super::syntax::number;

/// Parses what follows `mem:`, and returns the modifiers too.
pub(super) fn parse(text: &str) -> Result<(Attr, &str), String> {
    let (place, rest) = text.split_once(':').unwrap_or((text, ""));
    let (access, modifiers) = match rest.split_once(':').unwrap_or((rest, "")) {
        (access, modifiers) if access.chars().all(|letter| "rwx".contains(letter)) => (access, modifiers),
        _ => ("", rest),
    };
    let bp_type = match access {
        "" | "rw" | "wr" => HW_BREAKPOINT_RW,
        "r" => HW_BREAKPOINT_R,
        "w" => HW_BREAKPOINT_W,
        "x" => HW_BREAKPOINT_X,
        _ => return Err("a breakpoint's access is r, w, rw or x".to_owned()),
    };
    // x86 wants the size of a long for an instruction; Arm wants the instruction's own.
    let usual_length = if bp_type == HW_BREAKPOINT_X && cfg!(target_arch = "x86_64") { "8" } else { "4" };
    let (address, length) = place.split_once('/').unwrap_or((place, usual_length));
    let address = number(address).ok_or("a breakpoint needs an address, as in mem:0x1000/8:w")?;
    let length = number(length).filter(|&length| length > 0).ok_or("a breakpoint's length is a number of bytes")?;
    Ok((Attr { kind: BREAKPOINT, config: [0, address, length, 0], bp_type, ..Attr::default() }, modifiers))
}
