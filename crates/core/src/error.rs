//! The crate's error type.

use std::fmt::Display;
use std::io;

use nix::errno::Errno;

/// A failure, in words for the user: the thing, the cause and, where known, the fix.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Error {
        Error(message.into())
    }

    pub(crate) fn os(thing: impl Display, error: impl Into<io::Error>) -> Error {
        let error = error.into();
        match error.raw_os_error() {
            Some(code) => Error(format!("{thing}: {}", Errno::from_raw(code).desc())),
            None => Error(format!("{thing}: {error}")),
        }
    }
}
