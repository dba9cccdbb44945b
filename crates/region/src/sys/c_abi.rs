//! The functions of `perftally.h`.

use std::ffi::{CStr, c_char};

use crate::stack::Edge;

/// # Safety
/// `label` is null or a terminated string.
#[unsafe(no_mangle)]
unsafe extern "C" fn perftally_begin(label: *const c_char) {
    if super::may_be_counted() {
        // SAFETY: the caller's promise.
        unsafe { mark::<true>(label) }
    }
}

/// # Safety
/// `label` is null or a terminated string.
#[unsafe(no_mangle)]
unsafe extern "C" fn perftally_end(label: *const c_char) {
    if super::may_be_counted() {
        // SAFETY: the caller's promise.
        unsafe { mark::<false>(label) }
    }
}

/// Out of line, and unable to unwind, so that the callers need no stack frame when nothing is counted.
#[inline(never)]
unsafe extern "C" fn mark<const BEGINS: bool>(label: *const c_char) {
    let edge = if BEGINS { Edge::Begin } else { Edge::End };
    // SAFETY: a label that is not null is a terminated string.
    super::thread::mark(edge, if label.is_null() { &[] } else { unsafe { CStr::from_ptr(label) }.to_bytes() });
}
