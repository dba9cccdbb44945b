//! A loop whose length no compiler can change.

/// Executes exactly this many instructions, an even number above 0, beside the few of the call.
#[cfg(target_arch = "aarch64")]
#[allow(unsafe_code)]
pub fn execute(instructions: u64) {
    assert!(instructions > 0 && instructions.is_multiple_of(2));
    // SAFETY: the loop changes only the flags and the register that it is given.
    unsafe {
        std::arch::asm!(
            "2: subs {turns}, {turns}, #1",
            "b.ne 2b",
            turns = inout(reg) instructions / 2 => _,
            options(nomem, nostack),
        );
    }
}

/// Lets the workspace be built and linted on any host.
#[cfg(not(target_arch = "aarch64"))]
pub fn execute(_instructions: u64) {
    panic!("the loop is written for the emulated Arm machine");
}
