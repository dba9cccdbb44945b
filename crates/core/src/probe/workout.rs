//! Work that raises each common event, so that sampling can be proved by a sample.

use std::hint::black_box;
use std::time::Duration;

use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;

/// Larger than any threshold of the allocator, so each block is a fresh mapping.
const FRESH_BYTES: usize = 64 << 20;

pub(super) fn round() {
    let mut block = vec![0u8; FRESH_BYTES];
    let mut state = 1u32;
    for _ in 0..100_000 {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        // An unpredictable branch, to an unpredictable place.
        if black_box(state >> 31 == 0) {
            block[state as usize % (1 << 20)] = 1;
        }
    }
    black_box(block);
    std::thread::sleep(Duration::from_micros(50));
    migrate();
}

fn migrate() -> Option<()> {
    let this_thread = Pid::from_raw(0);
    let allowed: CpuSet = sched_getaffinity(this_thread).ok()?;
    let mut elsewhere = allowed;
    elsewhere.unset(sched_getcpu().ok()?).ok()?;
    sched_setaffinity(this_thread, &elsewhere).ok()?;
    sched_setaffinity(this_thread, &allowed).ok()
}
