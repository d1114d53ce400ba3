//! The worker's side of a sandbox. The launcher kills the sandbox when this end of their socket
//! closes, so a drop and a `kill -9` of the worker are one case.

use std::{
    io,
    os::{fd::OwnedFd, unix},
};

use anteroom_schema::{Context, Error, Result, build::Usage};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use tokio::{
    io::Interest,
    net::{TcpListener, UnixDatagram, UnixStream, unix::pipe},
};

use super::{
    Console, Dialer, Exit, Files, Spec,
    cgroup::Hierarchy,
    forker, probe,
    wire::{Launch, Order, Report, Wire},
};

pub struct Sandbox {
    launcher: Wire<UnixDatagram>,
    files: Files,
    console: Option<OwnedFd>,
    end: Option<Result<Exit>>,
    pub(super) landlock: bool,
}

pub struct Streams {
    pub stdin: pipe::Sender,
    /// Standard output and standard error together.
    pub output: pipe::Receiver,
    /// Descriptor 3 inside.
    pub channel: UnixStream,
    pub dialer: Option<Dialer>,
    pub listener: Option<TcpListener>,
}

impl Sandbox {
    /// Sets a sandbox up. Its command waits for [`run`](Self::run).
    pub async fn start(spec: Spec) -> Result<(Self, Streams)> {
        Self::start_in(probe::hierarchy().await?, spec).await
    }

    pub(super) async fn start_in(hierarchy: Option<Hierarchy>, spec: Spec) -> Result<(Self, Streams)> {
        let launch = Launch { spec, hierarchy };
        let launcher = spawn(&launch).context("start the sandbox's launcher")?;
        match receive(&launcher).await? {
            (Report::Ready { landlock }, descriptors) => {
                let (files, console, streams) =
                    adopt(descriptors, launch.spec).context("take the sandbox's descriptors")?;
                Ok((Self { launcher, files, console, end: None, landlock }, streams))
            }
            (Report::Ended(Err(error)), _) => Err(error),
            _ => Err(Error::internal("the sandbox ended before it was ready")),
        }
    }

    /// The work folder, which stays readable after the sandbox has ended.
    pub fn files(&self) -> Files {
        self.files.clone()
    }

    /// The far end of the spec's pty, or of its pipe for errors. It blocks.
    pub fn take_console(&mut self) -> Option<OwnedFd> {
        self.console.take()
    }

    /// Starts the command. If that fails, [`wait`](Self::wait) says why.
    pub async fn run(&mut self) -> Result<()> {
        self.order(Order::Run).await
    }

    pub async fn raise_priority(&mut self) -> Result<()> {
        self.order(Order::RaisePriority).await
    }

    /// Signals the command's process group, as a terminal would.
    pub async fn signal(&mut self, number: i32) -> Result<()> {
        self.order(Order::Signal(number)).await
    }

    /// What was used so far. Wall time counts from [`run`](Self::run).
    pub async fn usage(&mut self) -> Result<Usage> {
        self.order(Order::Measure).await?;
        while self.end.is_none() {
            match receive(&self.launcher).await? {
                (Report::Usage(usage), _) => return Ok(usage),
                (Report::Ended(end), _) => self.end = Some(end),
                (Report::Ready { .. }, _) => {}
            }
        }
        Ok(self.wait().await?.usage)
    }

    /// Returns once every process of the command is dead. Cancel-safe, and may be called again.
    pub async fn wait(&mut self) -> Result<Exit> {
        loop {
            if let Some(end) = &self.end {
                return end.clone();
            }
            if let (Report::Ended(end), _) = receive(&self.launcher).await? {
                self.end = Some(end);
            }
        }
    }

    /// Kills everything inside, and waits.
    pub async fn stop(&mut self) -> Result<Exit> {
        self.order(Order::Stop).await?;
        self.wait().await
    }

    async fn order(&self, order: Order) -> Result<()> {
        match self.launcher.0.async_io(Interest::WRITABLE, || self.launcher.send(&order, &[])).await {
            // The sandbox has just ended, and its report is waiting to be read.
            Err(error)
                if matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset) =>
            {
                Ok(())
            }
            sent => sent.context("reach the sandbox's launcher"),
        }
    }
}

fn spawn(launch: &Launch) -> io::Result<Wire<UnixDatagram>> {
    let (ours, theirs) = Wire::pair()?;
    fcntl(&ours.0, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    ours.send(launch, &[])?;
    forker::fork(theirs)?;
    UnixDatagram::from_std(ours.0.into()).map(Wire)
}

async fn receive(launcher: &Wire<UnixDatagram>) -> Result<(Report, Vec<OwnedFd>)> {
    launcher
        .0
        .async_io(Interest::READABLE, || launcher.receive())
        .await
        .context("hear from the sandbox's launcher")
}

fn adopt(descriptors: Vec<OwnedFd>, spec: Spec) -> io::Result<(Files, Option<OwnedFd>, Streams)> {
    let mut descriptors = descriptors.into_iter();
    let mut next = || descriptors.next().ok_or(io::ErrorKind::UnexpectedEof);
    let files = Files::new(next()?, spec.limits)?;
    let stdin = pipe::Sender::from_owned_fd(next()?)?;
    let output = pipe::Receiver::from_owned_fd(next()?)?;
    let channel = unix::net::UnixStream::from(next()?);
    channel.set_nonblocking(true)?;
    let console = (spec.console != Console::Log).then(&mut next).transpose()?;
    let dialer = if spec.dial { Some(Dialer::new(next()?)?) } else { None };
    let listener = next().ok().map(|socket| TcpListener::from_std(socket.into())).transpose()?;
    Ok((files, console, Streams { stdin, output, channel: UnixStream::from_std(channel)?, dialer, listener }))
}
