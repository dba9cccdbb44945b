//! The program's entry, and what only the C library can tell.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::fs::File;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{SigSet, Signal, raise};

perftally_report::link_fewer_libraries!();

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);
static HAD_CTRL_C: AtomicBool = AtomicBool::new(false);

/// Stands in for Rust's start-up code, which would hide whether SIGPIPE was ignored, and which reads
/// /proc to set up a stack guard: a twentieth of a short run.
#[cfg_attr(not(test), unsafe(export_name = "main"))]
#[cfg_attr(test, unsafe(export_name = "unused_main"))]
extern "C" fn start(count: c_int, words: *const *const c_char) -> ! {
    // SAFETY: the C library passes `count` terminated strings. No handler is installed, and the path is terminated.
    let args = unsafe {
        SIGPIPE_WAS_IGNORED.store(libc::signal(libc::SIGPIPE, libc::SIG_IGN) == libc::SIG_IGN, Ordering::Relaxed);
        // A file of ours must not become a standard stream that was closed.
        for stream in 0..3 {
            if libc::fcntl(stream, libc::F_GETFD) < 0 {
                libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
            }
        }
        (1..count as usize).map(|at| OsStr::from_bytes(CStr::from_ptr(*words.add(at)).to_bytes()).to_owned()).collect()
    };
    let status = crate::run_program(args);
    if status == 128 + libc::SIGINT as u8 && HAD_CTRL_C.load(Ordering::Relaxed) {
        // A shell ends its script only if the command died of the signal.
        let _ = SigSet::from(Signal::SIGINT).thread_unblock().and_then(|()| raise(Signal::SIGINT));
    }
    // SAFETY: it takes no pointer. All output has been flushed, and nothing is registered to run at exit.
    unsafe { libc::_exit(status.into()) }
}

pub fn note_ctrl_c() {
    HAD_CTRL_C.store(true, Ordering::Relaxed);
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
