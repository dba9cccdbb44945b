//! Finds and maps the table, once for each program.

use std::fs::OpenOptions;
use std::os::fd::AsRawFd;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use super::descriptor;
use crate::table::{TABLE_VARIABLE, Table};

pub(super) struct Process {
    pub table: Table<'static>,
    /// Its destructor closes a thread's counters. Unlike that of `thread_local!`, it does not run at
    /// `exit`, where markers in static destructors still need them.
    pub thread_key: libc::pthread_key_t,
    words: &'static [AtomicU64],
    populated_in: AtomicU64,
}

static IS_OFF: AtomicBool = AtomicBool::new(false);
/// Not a `OnceLock`: a fork during its initialisation would leave the child waiting for ever.
static PROCESS: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

/// False once it is known that no ctl-stat is listening.
#[inline]
pub(crate) fn may_be_counted() -> bool {
    !IS_OFF.load(Relaxed)
}

#[inline(always)]
pub(super) fn get() -> Option<&'static Process> {
    // SAFETY: the pointer is null or comes from `Box::into_raw` below, and is never freed.
    unsafe { PROCESS.load(Acquire).as_ref() }.or_else(|| super::keeping_errno(attach))
}

#[cold]
fn attach() -> Option<&'static Process> {
    let own = Process::new().map(|process| Box::into_raw(Box::new(process)));
    let process = match own.map(|own| (own, PROCESS.compare_exchange(ptr::null_mut(), own, AcqRel, Acquire))) {
        Some((own, Ok(_))) => own,
        Some((own, Err(winner))) => {
            // SAFETY: another thread was first, so nothing else has seen this box, its key or its mapping.
            unsafe {
                let own = Box::from_raw(own);
                libc::pthread_key_delete(own.thread_key);
                libc::munmap(own.words.as_ptr().cast_mut().cast(), size_of_val(own.words));
            }
            winner
        }
        None => PROCESS.load(Acquire),
    };
    IS_OFF.store(process.is_null(), Relaxed);
    // SAFETY: as in `get`.
    unsafe { process.as_ref() }
}

impl Process {
    fn new() -> Option<Process> {
        // SAFETY: the call takes no pointer.
        let is_set_user_id = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
        let path = std::env::var_os(TABLE_VARIABLE).filter(|_| !is_set_user_id)?;
        // A stale variable could name any file of any process: only a sealed memory file is opened.
        std::fs::read_link(&path).ok()?.to_str()?.strip_prefix("/memfd:perftally-regions")?;
        let file = OpenOptions::new().read(true).write(true).open(path).ok()?;
        let bytes = usize::try_from(file.metadata().ok()?.len()).ok()?;
        let mut thread_key = 0;
        // SAFETY: the file cannot shrink, so the mapping stays valid; it is only used through atomics,
        // and is not unmapped while a table refers to it. Both callbacks live as long as the process.
        unsafe {
            if libc::fcntl(file.as_raw_fd(), libc::F_GET_SEALS).max(0) & libc::F_SEAL_SHRINK == 0 {
                return None;
            }
            // Populated now, so that no region is charged for the first touch of a record.
            let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_POPULATE);
            let start = libc::mmap(ptr::null_mut(), bytes, access, flags, file.as_raw_fd(), 0);
            if start == libc::MAP_FAILED {
                return None;
            }
            let words = std::slice::from_raw_parts(start.cast::<AtomicU64>(), bytes / size_of::<u64>());
            let table = Table::new(words).filter(|_| {
                libc::pthread_atfork(None, None, Some(descriptor::close_all_in_child)) == 0
                    && libc::pthread_key_create(&mut thread_key, Some(super::thread::release)) == 0
            });
            if table.is_none() {
                libc::munmap(start, bytes);
            }
            Some(Process { table: table?, thread_key, words, populated_in: descriptor::generation().into() })
        }
    }

    /// A fork does not copy the page tables of a shared mapping.
    pub fn populate_after_fork(&self) {
        if self.populated_in.swap(descriptor::generation(), Relaxed) != descriptor::generation() {
            // SAFETY: the range is our mapping, and the advice changes no contents.
            unsafe {
                libc::madvise(self.words.as_ptr().cast_mut().cast(), size_of_val(self.words), libc::MADV_POPULATE_READ)
            };
        }
    }
}
