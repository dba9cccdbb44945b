//! The one-way byte streams that carry the messages.

use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use crate::config::Transport;

pub struct Channel {
    pub reading: OwnedFd,
    pub writing: OwnedFd,
}

pub enum Channels {
    Sockets,
    Pipes,
    Tcp(TcpListener),
}

impl Channels {
    pub fn new(transport: Transport) -> io::Result<Channels> {
        Ok(match transport {
            Transport::Socket => Channels::Sockets,
            Transport::Pipe => Channels::Pipes,
            Transport::Tcp => Channels::Tcp(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?),
        })
    }

    pub fn open(&self) -> io::Result<Channel> {
        let (reading, writing) = match self {
            Channels::Sockets => UnixStream::pair().map(|(reading, writing)| (reading.into(), writing.into()))?,
            Channels::Pipes => io::pipe().map(|(reading, writing)| (reading.into(), writing.into()))?,
            Channels::Tcp(listener) => {
                let writing = TcpStream::connect(listener.local_addr()?)?;
                // Anything on this machine can reach the port; only our own connection will do.
                loop {
                    let (reading, peer) = listener.accept()?;
                    if peer == writing.local_addr()? {
                        break (reading.into(), writing.into());
                    }
                }
            }
        };
        Ok(Channel { reading, writing })
    }
}
