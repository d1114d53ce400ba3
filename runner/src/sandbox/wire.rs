//! The sockets between worker, launcher and process 1: one JSON message a packet, with descriptors.

use std::{
    io::{self, IoSlice},
    os::fd::{AsFd, AsRawFd, OwnedFd},
};

use anteroom_schema::{Result, build::Usage};
use nix::sys::socket::{AddressFamily, ControlMessage, MsgFlags, SockFlag, SockType, sendmsg, socketpair};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Ending, Exit, Spec, cgroup::Hierarchy, sys};

/// The worker's first message.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub spec: Spec,
    pub hierarchy: Option<Hierarchy>,
}

/// The worker's later messages.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Run,
    RaisePriority,
    Measure,
    Signal(i32),
    Stop,
}

/// The launcher's messages.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// Carries the work folder, stdin, output, the channel and, if asked for, the console, the dialer and the
    /// listener.
    Ready {
        landlock: bool,
    },
    Usage(Usage),
    Ended(Result<Exit>),
}

/// Process 1's last message.
#[derive(Serialize, Deserialize)]
pub struct Finished {
    /// An error if the command did not start.
    pub ending: Result<Ending>,
    /// Whether the command has left no process behind.
    pub is_alone: bool,
}

pub struct Wire<Socket = OwnedFd>(pub Socket);

impl Wire {
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) =
            socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)?;
        Ok((Self(one), Self(other)))
    }
}

impl<Socket: AsFd> Wire<Socket> {
    pub fn send(&self, message: &impl Serialize, descriptors: &[OwnedFd]) -> io::Result<()> {
        let packet = serde_json::to_vec(message)?;
        let descriptors: Vec<_> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
        let rights = [ControlMessage::ScmRights(&descriptors)];
        sendmsg::<()>(
            self.0.as_fd().as_raw_fd(),
            &[IoSlice::new(&packet)],
            &rights,
            MsgFlags::MSG_NOSIGNAL,
            None,
        )?;
        Ok(())
    }

    /// Fails with `UnexpectedEof` once the other end has gone.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        loop {
            match sys::receive_packet(self.0.as_fd()) {
                // A peer that left with mail unread causes one reset, ahead of its own last words.
                Err(error) if error.kind() == io::ErrorKind::ConnectionReset => {}
                Err(error) => return Err(error),
                Ok((packet, _)) if packet.is_empty() => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok((packet, descriptors)) => return Ok((serde_json::from_slice(&packet)?, descriptors)),
            }
        }
    }
}
