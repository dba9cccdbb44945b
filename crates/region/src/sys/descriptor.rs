//! Counter descriptors that a forked child closes at once. It has copies of every thread's, they all
//! count the parent, and no thread is left to close them.

use std::os::fd::{IntoRawFd, OwnedFd, RawFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// One bit for each descriptor number. A fork handler must take no lock. Higher numbers wait for `exec`.
static OPEN: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; _];
static FORKS: AtomicU64 = AtomicU64::new(0);

/// How many forks lie between the first process and this one.
pub(super) fn generation() -> u64 {
    FORKS.load(Relaxed)
}

pub(super) extern "C" fn close_all_in_child() {
    FORKS.fetch_add(1, Relaxed);
    for (index, word) in OPEN.iter().enumerate().filter(|(_, word)| word.load(Relaxed) != 0) {
        let bits = word.swap(0, Relaxed);
        for bit in (0..64).filter(|bit| bits >> bit & 1 == 1) {
            // SAFETY: the descriptor is ours, and its owner sees the new generation and leaves it alone.
            unsafe { libc::close((index * 64 + bit) as RawFd) };
        }
    }
}

pub(crate) struct Descriptor {
    fd: RawFd,
    /// The program may close our descriptors and reuse their numbers.
    id: Option<u64>,
    generation: u64,
}

impl Descriptor {
    pub fn new(fd: OwnedFd) -> Descriptor {
        let fd = fd.into_raw_fd();
        let descriptor = Descriptor { fd, id: counter_id(fd), generation: generation() };
        descriptor.register(true);
        descriptor
    }

    fn register(&self, is_open: bool) {
        let bit = 1 << (self.fd % 64);
        match OPEN.get(self.fd as usize / 64) {
            Some(word) if is_open => word.fetch_or(bit, Relaxed),
            Some(word) => word.fetch_and(!bit, Relaxed),
            None => 0,
        };
    }

    /// Whether exactly `words` were read. A system call spoils the processor's prediction of every return that
    /// is pending, so this and its callers are inlined into one frame. `read` is avoided as a cancellation point.
    #[inline(always)]
    pub fn read(&self, words: &mut [u64]) -> bool {
        let length: i64;
        // SAFETY: the buffer is writable for its length, any bytes are valid words, and the instruction
        // changes only the registers that are named.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::asm!(
                "syscall",
                inlateout("rax") libc::SYS_read => length,
                in("rdi") i64::from(self.fd),
                in("rsi") words.as_mut_ptr(),
                in("rdx") size_of_val(words),
                lateout("rcx") _,
                lateout("r11") _,
                options(nostack),
            );
        }
        // SAFETY: the buffer is writable for its length, and any bytes are valid words.
        #[cfg(not(target_arch = "x86_64"))]
        unsafe {
            length =
                super::keeping_errno(|| libc::syscall(libc::SYS_read, self.fd, words.as_mut_ptr(), size_of_val(words)));
        }
        usize::try_from(length) == Ok(size_of_val(words))
    }
}

/// The kernel's id of a counter; `None` for any other kind of file.
fn counter_id(fd: RawFd) -> Option<u64> {
    let mut id = 0u64;
    // SAFETY: the request writes one word, and no other driver uses its number.
    (unsafe { libc::ioctl(fd, libc::_IOR::<u64>(b'$'.into(), 7), &raw mut id) } == 0).then_some(id)
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if self.generation == generation() {
            self.register(false);
            if super::keeping_errno(|| counter_id(self.fd)) == self.id {
                // SAFETY: the descriptor is ours, and is not used again.
                unsafe { libc::syscall(libc::SYS_close, self.fd) };
            }
        }
    }
}
