//! Where the report goes. If it cannot be written there, it goes to standard error, and the run fails.

use std::fs::{File, OpenOptions};
use std::io::{ErrorKind, IsTerminal, Write};
use std::os::fd::{AsFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use perftally_report::output::cause;

use crate::fatal::Fatal;
use crate::sys;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    StandardError,
    File { path: PathBuf, appends: bool },
    Descriptor(RawFd),
    Nowhere,
}

impl Place {
    /// Refuses a descriptor that was not inherited, without opening anything for good.
    pub fn check(&self) -> Result<(), Fatal> {
        match self {
            Place::Descriptor(fd) => copy(*fd).map(drop),
            _ => Ok(()),
        }
    }
}

fn copy(fd: RawFd) -> Result<File, Fatal> {
    Ok(sys::writable_copy(fd).ok_or_else(|| format!("descriptor {fd} is not open for writing"))?)
}

pub struct Sink {
    place: Place,
    /// `None` is standard error, unless the place is nowhere.
    file: Option<File>,
    has_reader: bool,
    failure: Option<String>,
}

impl Sink {
    pub fn open(place: &Place) -> Result<Sink, Fatal> {
        let file = match place {
            Place::StandardError | Place::Nowhere => None,
            Place::Descriptor(fd) => Some(copy(*fd)?),
            Place::File { path, appends } => {
                let opened = OpenOptions::new().write(true).create(true).append(*appends).truncate(!appends).open(path);
                Some(opened.map_err(|error| format!("cannot write {}: {}", path.display(), cause(&error)))?)
            }
        };
        Ok(Sink { place: place.clone(), file, has_reader: true, failure: None })
    }

    pub fn is_nowhere(&self) -> bool {
        self.place == Place::Nowhere
    }

    pub fn is_named_file(&self) -> bool {
        matches!(self.place, Place::File { .. })
    }

    pub fn is_terminal(&self) -> bool {
        self.file.as_ref().map_or_else(|| std::io::stderr().is_terminal(), File::is_terminal)
    }

    /// Whether it was sent, by name or number, to the file that `fd` is.
    pub fn was_sent_to(&self, fd: RawFd) -> bool {
        let identity = |file: &File| {
            file.metadata().ok().filter(|_| !file.is_terminal()).map(|data| (data.dev(), data.ino(), data.rdev()))
        };
        let own = self.file.as_ref().and_then(identity).filter(|&(.., device)| device == 0);
        own.is_some() && own == sys::writable_copy(fd).as_ref().and_then(identity)
    }

    /// Whether it ends up in the file that `fd` is.
    pub fn shares(&self, fd: RawFd) -> bool {
        (self.file.is_none() && fd == libc::STDERR_FILENO) || self.was_sent_to(fd)
    }

    pub fn has_reader(&self) -> bool {
        self.has_reader
    }

    pub fn write(&mut self, text: &str) {
        if self.is_nowhere() || !self.has_reader {
            return;
        }
        let written = match &mut self.file {
            Some(file) => write_all(file, text.as_bytes()),
            None => write_all(&mut std::io::stderr(), text.as_bytes()),
        };
        let Err(error) = written else { return };
        if error.kind() != ErrorKind::BrokenPipe {
            let name = match &self.place {
                Place::File { path, .. } => path.display().to_string(),
                Place::Descriptor(fd) => format!("descriptor {fd}"),
                _ => "standard error".to_owned(),
            };
            self.failure.get_or_insert(format!("cannot write {name}: {}", cause(&error)));
            if self.file.take().is_some() {
                return self.write(text);
            }
        }
        self.has_reader = false;
    }

    pub fn finish(self) -> Result<(), String> {
        self.failure.map_or(Ok(()), Err)
    }
}

/// Waits where a workload has left a shared descriptor non-blocking.
fn write_all(out: &mut (impl Write + AsFd), mut bytes: &[u8]) -> std::io::Result<()> {
    while !bytes.is_empty() {
        match out.write(bytes) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(length) => bytes = &bytes[length..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                let _ = poll(&mut [PollFd::new(out.as_fd(), PollFlags::POLLOUT)], PollTimeout::NONE);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
