//! Descriptors known only by number, and waiting on one.

use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};

/// A close-on-exec copy of `fd`, which need not be open.
pub(crate) fn duplicate(fd: RawFd) -> Result<OwnedFd, Errno> {
    // SAFETY: the call takes no pointer, and fails with EBADF for a number that is not open.
    own(unsafe { libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, 3) })
}

/// Takes the result of a system call that has just made a descriptor.
pub(super) fn own(result: RawFd) -> Result<OwnedFd, Errno> {
    // SAFETY: a new descriptor has no other owner.
    Errno::result(result).map(|fd| unsafe { OwnedFd::from_raw_fd(fd) })
}

/// Whether `fd` is ready for `events`, or broken, within `patience`.
pub(crate) fn is_ready(fd: BorrowedFd, events: PollFlags, patience: Duration) -> bool {
    loop {
        match ppoll(&mut [PollFd::new(fd, events)], Some(patience.into()), None) {
            Err(Errno::EINTR) => {}
            ready => return ready.is_ok_and(|count| count > 0),
        }
    }
}
