//! The way into a sandbox's loopback. A socket stays in the network namespace where it was made, so process 1
//! makes them and hands them out unconnected, and the host needs no port.

use std::{
    io,
    net::{Ipv4Addr, SocketAddrV4},
    os::fd::OwnedFd,
    thread,
};

use nix::{
    fcntl::{FcntlArg, OFlag, fcntl},
    sys::socket::{AddressFamily, SockFlag, SockType, socket},
};
use tokio::{
    io::Interest,
    net::{TcpListener, TcpSocket, TcpStream, UnixDatagram},
};

use super::wire::Wire;

const BACKLOG: u32 = 128;

pub struct Dialer(Wire<UnixDatagram>);

impl Dialer {
    pub(super) fn new(wire: OwnedFd) -> io::Result<Self> {
        fcntl(&wire, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Self(Wire(UnixDatagram::from_std(wire.into())?)))
    }

    /// Connects to `127.0.0.1` inside. Any socket will do for any caller, so calls may overlap or be cancelled.
    pub async fn connect(&self, port: u16) -> io::Result<TcpStream> {
        let stream = self.socket().await?.connect((Ipv4Addr::LOCALHOST, port).into()).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    /// Listens inside. As the namespace's owner we may do so on any port.
    pub async fn listen(&self, address: SocketAddrV4) -> io::Result<TcpListener> {
        let socket = self.socket().await?;
        socket.bind(address.into())?;
        socket.listen(BACKLOG)
    }

    async fn socket(&self) -> io::Result<TcpSocket> {
        let Self(wire) = self;
        wire.0.async_io(Interest::WRITABLE, || wire.send(&(), &[])).await?;
        let ((), mut sockets) = wire.0.async_io(Interest::READABLE, || wire.receive()).await?;
        let socket = sockets.pop().ok_or_else(|| io::Error::other("the sandbox had no socket to give"))?;
        Ok(TcpSocket::from_std_stream(socket.into()))
    }
}

/// Run by process 1 once it is confined. Returns the [`Dialer`]'s end.
pub(super) fn hand_out_sockets() -> io::Result<OwnedFd> {
    let (ours, theirs) = Wire::pair()?;
    thread::Builder::new().spawn(move || -> io::Result<()> {
        loop {
            ours.receive::<()>()?;
            let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
            ours.send(&(), socket(AddressFamily::Inet, SockType::Stream, flags, None).ok().as_slice())?;
        }
    })?;
    Ok(theirs.0)
}
