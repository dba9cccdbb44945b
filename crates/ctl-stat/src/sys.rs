//! What only the C library can tell.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::File;
use std::os::fd::{FromRawFd, RawFd};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

perftally_report::link_fewer_libraries!();

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Runs before Rust's start-up code, which ignores SIGPIPE whatever it was.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = note_sigpipe;

extern "C" fn note_sigpipe() {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills in the old.
    let handler = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, ptr::null(), &mut action);
        action.sa_sigaction
    };
    SIGPIPE_WAS_IGNORED.store(handler == libc::SIG_IGN, Ordering::Relaxed);
}

pub fn sigpipe_was_ignored() -> bool {
    SIGPIPE_WAS_IGNORED.load(Ordering::Relaxed)
}

/// A private copy of `fd`, if that is open for writing.
pub fn writable_copy(fd: RawFd) -> Option<File> {
    // SAFETY: neither call takes a pointer, and a new descriptor has no other owner.
    unsafe {
        let flags = libc::fcntl(fd, libc::F_GETFL);
        let copy = (flags >= 0 && flags & libc::O_ACCMODE != libc::O_RDONLY)
            .then(|| libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, 3));
        copy.filter(|&copy| copy >= 0).map(|copy| File::from_raw_fd(copy))
    }
}

/// The decimal point and the thousands separator of the user's locale, if it is installed.
pub fn numeric_locale() -> Option<(String, String)> {
    // SAFETY: the strings are terminated, and are copied before the locale that owns them is freed.
    unsafe {
        let locale = libc::newlocale(libc::LC_NUMERIC_MASK, c"".as_ptr(), ptr::null_mut());
        if locale.is_null() {
            return None;
        }
        let text = |item| CStr::from_ptr(libc::nl_langinfo_l(item, locale)).to_string_lossy().into_owned();
        let marks = (text(libc::RADIXCHAR), text(libc::THOUSEP));
        libc::freelocale(locale);
        Some(marks)
    }
}

/// The local time, as `Fri Dec 25 06:00:00 2026`.
pub fn local_time() -> String {
    let mut text = [0u8; 64];
    // SAFETY: all zeros is a valid `tm`; each pointer is to a live value, and the buffer's length is given.
    let length = unsafe {
        let mut parts: libc::tm = std::mem::zeroed();
        libc::localtime_r(&libc::time(ptr::null_mut()), &mut parts);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), c"%a %b %e %H:%M:%S %Y".as_ptr(), &parts)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}
