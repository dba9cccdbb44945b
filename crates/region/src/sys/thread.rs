//! Each thread's counters and open regions.

use std::cell::Cell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::atomic::{Ordering, compiler_fence};

use super::descriptor;
use super::process::{self, Process};
use crate::meter::ThreadMeter;
use crate::stack::{Edge, Stack};
use crate::table::{Owner, header};

struct State {
    stack: Stack,
    meter: ThreadMeter,
    generation: u64,
}

struct Local {
    state: Cell<*mut State>,
    /// A signal handler or an allocator may hold markers too.
    is_busy: Cell<bool>,
    /// The begins that were dropped meanwhile.
    reentered: Cell<u64>,
}

thread_local! {
    static LOCAL: Local = const { Local { state: Cell::new(ptr::null_mut()), is_busy: Cell::new(false), reentered: Cell::new(0) } };
}

pub(crate) fn begin(label: &[u8]) {
    mark(Edge::Begin, label);
}

pub(crate) fn end(label: &[u8]) {
    mark(Edge::End, label);
}

/// Each entry has its own copy, in one frame and without a test of the edge.
#[inline(always)]
pub(super) fn mark(edge: Edge, label: &[u8]) {
    // SAFETY: the value has no destructor, so it lasts as long as this thread.
    let local = unsafe { &*LOCAL.with(ptr::from_ref) };
    if local.is_busy.replace(true) {
        return local.reentered.set(local.reentered.get() + u64::from(edge == Edge::Begin));
    }
    compiler_fence(Ordering::SeqCst);
    let _ = catch_unwind(AssertUnwindSafe(
        #[inline(always)]
        || {
            if let Some(process) = process::get() {
                local.mark(process, edge, label);
            }
        },
    ));
    compiler_fence(Ordering::SeqCst);
    local.is_busy.set(false);
}

impl Local {
    #[inline(always)]
    fn mark(&self, process: &Process, edge: Edge, label: &[u8]) {
        // SAFETY: the pointer is null or this thread's box, and `is_busy` keeps this the only reference.
        let state = match unsafe { self.state.get().as_mut() } {
            Some(state) if state.generation == descriptor::generation() => state,
            // SAFETY: as above.
            _ => unsafe { &mut *super::keeping_errno(|| self.set_up(process)) },
        };
        state.stack.mark(edge, label, &process.table, &mut state.meter);
        for _ in 0..self.reentered.take() {
            process.table.note_dropped(header::REENTERED);
        }
    }

    /// For a thread's first marker, and its first after a fork.
    #[cold]
    fn set_up(&self, process: &Process) -> *mut State {
        process.populate_after_fork();
        let before_fork = self.take_state().map(|state| state.stack);
        let mut stack = before_fork.unwrap_or_else(|| Stack::new(&process.table));
        stack.start_afresh();
        stack.owner = if process.table.has_room_for_a_thread() { this_thread() } else { Owner::default() };
        let state = State { stack, meter: ThreadMeter::open(&process.table), generation: descriptor::generation() };
        self.state.set(Box::into_raw(Box::new(state)));
        // SAFETY: the key is valid. Any value but null makes its destructor run.
        unsafe { libc::pthread_setspecific(process.thread_key, self.state.get().cast()) };
        self.state.get()
    }

    fn take_state(&self) -> Option<Box<State>> {
        let state = self.state.replace(ptr::null_mut());
        // SAFETY: the pointer came from `Box::into_raw`, and its only copy in use was just replaced.
        (!state.is_null()).then(|| unsafe { Box::from_raw(state) })
    }
}

/// Runs as a thread ends.
pub(super) unsafe extern "C" fn release(_: *mut c_void) {
    LOCAL.with(|local| {
        let was_busy = local.is_busy.replace(true);
        drop(local.take_state());
        local.is_busy.set(was_busy);
    });
}

fn this_thread() -> Owner {
    let mut name = [0; 16];
    // SAFETY: the kernel writes at most 16 bytes of name.
    let thread = unsafe {
        libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr());
        libc::syscall(libc::SYS_gettid)
    };
    Owner { thread: thread.unsigned_abs(), name }
}
