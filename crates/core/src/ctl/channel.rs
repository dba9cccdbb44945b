//! Naming and opening the two channels.

use std::ffi::OsStr;
use std::fs::{self, File, OpenOptions};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use crate::{Error, sys};

/// Where commands and replies travel: `fd:CTL[,ACK]`, `fifo:CTL[,ACK]` or `auto`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Spec {
    Descriptors {
        command: RawFd,
        ack: Option<RawFd>,
    },
    Fifos {
        command: PathBuf,
        ack: Option<PathBuf>,
    },
    /// The server makes the channels, and names them in its workload's environment.
    Auto,
}

impl Spec {
    pub fn parse(text: impl AsRef<OsStr>) -> Result<Spec, Error> {
        let text = text.as_ref().as_bytes();
        let spec = if let Some(pair) = text.strip_prefix(b"fd:") {
            split(pair, descriptor_number).map(|(command, ack)| Spec::Descriptors { command, ack })
        } else if let Some(pair) = text.strip_prefix(b"fifo:") {
            let path = |bytes: &[u8]| (!bytes.is_empty()).then(|| PathBuf::from(OsStr::from_bytes(bytes)));
            split(pair, path).map(|(command, ack)| Spec::Fifos { command, ack })
        } else {
            (text == b"auto").then_some(Spec::Auto)
        };
        spec.ok_or_else(|| Error::new("expected fd:CTL[,ACK] with descriptor numbers, fifo:CTL[,ACK] or auto"))
    }
}

fn split<T>(pair: &[u8], item: impl Fn(&[u8]) -> Option<T>) -> Option<(T, Option<T>)> {
    match pair.iter().position(|&byte| byte == b',') {
        Some(comma) => Some((item(&pair[..comma])?, Some(item(&pair[comma + 1..])?))),
        None => Some((item(pair)?, None)),
    }
}

pub(super) fn descriptor_number(digits: &[u8]) -> Option<RawFd> {
    str::from_utf8(digits).ok().filter(|text| text.bytes().all(|byte| byte.is_ascii_digit()))?.parse().ok()
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Read,
    Write,
}

/// Private copies of a pair of inherited descriptors; `direction` is that of the first.
pub(super) fn adopt(command: RawFd, ack: Option<RawFd>, direction: Direction) -> Result<(File, Option<File>), Error> {
    // The copy of the first could land on the second's number, and pass for it.
    if let Some(ack) = ack {
        copy(ack)?;
    }
    let opposite = if direction == Direction::Read { Direction::Write } else { Direction::Read };
    Ok((checked_copy(command, direction)?, ack.map(|ack| checked_copy(ack, opposite)).transpose()?))
}

fn copy(fd: RawFd) -> Result<File, Error> {
    sys::duplicate(fd).map(File::from).map_err(|errno| match errno {
        nix::Error::EBADF => Error::new(format!("control descriptor {fd} is not open")),
        _ => Error::os(format!("control descriptor {fd}"), errno),
    })
}

fn checked_copy(fd: RawFd, direction: Direction) -> Result<File, Error> {
    let name = || format!("control descriptor {fd}");
    let file = copy(fd)?;
    let kind = file.metadata().map_err(|error| Error::os(name(), error))?.file_type();
    if !(kind.is_fifo() || kind.is_socket() || kind.is_char_device()) {
        let what = if kind.is_file() { "a regular file" } else { "not a stream" };
        return Err(Error::new(format!("{} is {what}; it must be a pipe, FIFO or socket", name())));
    }
    let flags = fcntl(&file, FcntlArg::F_GETFL).map_err(|errno| Error::os(name(), errno))?;
    match (direction, OFlag::from_bits_truncate(flags) & OFlag::O_ACCMODE) {
        (Direction::Read, OFlag::O_WRONLY) => Err(Error::new(format!("{} is not open for reading", name()))),
        (Direction::Write, OFlag::O_RDONLY) => Err(Error::new(format!("{} is not open for writing", name()))),
        _ => Ok(file),
    }
}

/// Opens an existing FIFO without waiting for its other end, and leaves it non-blocking.
pub(super) fn open_fifo(path: &Path, options: &mut OpenOptions) -> Result<File, Error> {
    let name = || format!("control FIFO {}", path.display());
    if !fs::metadata(path).map_err(|error| Error::os(name(), error))?.file_type().is_fifo() {
        return Err(Error::new(format!("{} is not a FIFO; remove it or name another path", path.display())));
    }
    options.custom_flags(libc::O_NONBLOCK).open(path).map_err(|error| match error.raw_os_error() {
        Some(libc::ENXIO) => Error::new(format!("{}: no tool is listening", name())),
        _ => Error::os(name(), error),
    })
}

/// The end of a FIFO that a client uses: blocking, and one way, so that it sees the server leave.
pub(super) fn client_end(path: &Path, direction: Direction) -> Result<File, Error> {
    let reads = direction == Direction::Read;
    let file = open_fifo(path, OpenOptions::new().read(reads).write(!reads))?;
    fcntl(&file, FcntlArg::F_SETFL(OFlag::empty())).map_err(|errno| Error::os(path.display(), errno))?;
    Ok(file)
}
