//! Git's receive-pack in a throwaway repository, held at its pre-receive hook. Whatever git goes on to do there,
//! the repository is removed, so a hook that does not run lets nothing in.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, Write},
    os::{
        fd::{AsFd, AsRawFd},
        unix::net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
    process::{Child, ChildStderr},
    time::{Duration, Instant},
};

use anteroom_hooks::protocol::{Refusal, Relay, SOCKET, Update};
use anteroom_schema::{Code, Context, Error, Result};
use bstr::ByteSlice;
use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tempfile::TempDir;

use super::{
    Inbox, Service, Source, Version,
    inbox::HOOKS_PATH,
    pack::malformed,
    packet::{self, MESSAGES},
};
use crate::{
    bare, git,
    objects::{Database, Hash},
};

/// A pack within the limits can still be built to keep git busy.
const UNPACKING_TIME: Duration = Duration::from_secs(120);

const CONFIG: [&str; 11] = [
    HOOKS_PATH,
    "receive.fsckObjects=true",
    // The gate refuses these too, and names the path.
    "receive.fsck.hasDot=ignore",
    "receive.fsck.hasDotdot=ignore",
    "receive.fsck.hasDotgit=ignore",
    // Loose objects have no chain of deltas for the daemon to follow.
    "receive.unpackLimit=2147483647",
    "core.looseCompression=0",
    "core.fsync=none",
    "receive.autogc=false",
    "transfer.hideRefs=!refs/for/",
    // The daemon checks the real history.
    "receive.shallowUpdate=true",
];

pub(super) struct Receiver {
    hook: UnixStream,
    quarantine: PathBuf,
    git: Running,
    folder: TempDir,
}

struct Running {
    child: Child,
    /// It ends when git and its hook have.
    stderr: ChildStderr,
    response: File,
}

impl Receiver {
    /// Returns when the hook has called about exactly these `updates`.
    pub fn start(inbox: &Inbox, source: &Source, request: File, updates: &[Update]) -> Result<Self> {
        let (folder, target) = (inbox.folder("push-")?, source.mirror.target());
        bare::create(folder.path(), target)?;
        bare::borrow(&folder.path().join("objects"), &[&source.folder.join("objects")])?;
        bare::put(&folder.path().join(target.reference()), format!("{}\n", source.head).as_bytes())?;
        // A socket's path holds about 100 bytes, which the data folder's alone may exceed.
        let listen =
            |folder: File| UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()));
        let listener = File::open(folder.path()).and_then(listen).context("listen for the hook")?;

        // Given half an answer, the client would wait for ever.
        let response = inbox.file_in_memory()?;
        let mut command = source.command(folder.path(), Service::ReceivePack, Version::Zero, &CONFIG)?;
        command.stdin(request).stdout(response.try_clone().context("start git")?);
        let mut child = command.spawn().context("start git")?;
        let git = Running { stderr: child.stderr.take().expect("it is piped"), child, response };
        let (git, hook) = git.until_hook(&listener)?;

        let mut line = String::new();
        BufReader::new(&hook).read_line(&mut line).context("hear the hook")?;
        let relay: Relay = serde_json::from_str(&line).context("hear the hook")?;
        if !relay.updates.lines().map(Update::parse).eq(updates.iter().cloned().map(Some)) {
            return Err(malformed("git reads other refs in it than Anteroom does"));
        }
        let name = Path::new(&relay.quarantine).file_name().unwrap_or_default();
        Ok(Self { hook, quarantine: folder.path().join("objects").join(name), git, folder })
    }

    /// The pushed objects together with those of `lender`.
    pub fn view(&self, lender: &Path, hash: Hash) -> Result<Database> {
        let view = self.folder.path().join("view");
        bare::borrow(&view, &[&self.quarantine, lender])?;
        Database::open(&view, hash)
    }

    /// Has the hook fail, and gives git's response.
    pub fn refuse(&self, refusal: &Refusal) -> Result<Vec<u8>> {
        let line = serde_json::to_string(refusal).context("answer the hook")? + "\n";
        (&self.hook).write_all(line.as_bytes()).context("answer the hook")?;
        let mut stderr = File::from(self.git.stderr.as_fd().try_clone_to_owned().context("wait for git")?);
        io::copy(&mut stderr, &mut io::sink()).context("wait for git")?;
        self.git.response()
    }
}

impl Running {
    fn until_hook(mut self, listener: &UnixListener) -> Result<(Self, UnixStream)> {
        let (deadline, mut said) = (Instant::now() + UNPACKING_TIME, Vec::new());
        loop {
            let mut ends =
                [listener.as_fd(), self.stderr.as_fd()].map(|end| PollFd::new(end, PollFlags::POLLIN));
            let left = PollTimeout::try_from(deadline.saturating_duration_since(Instant::now()));
            match poll(&mut ends, left.context("wait for git")?) {
                Err(Errno::EINTR) => continue,
                Ok(0) => {
                    let detail = format!("the push took over {} seconds to unpack", UNPACKING_TIME.as_secs());
                    return Err(Error::new(Code::TooLarge, detail, "Push fewer commits at a time."));
                }
                ready => ready.context("wait for git")?,
            };
            if ends[0].any() == Some(true) {
                return Ok((self, listener.accept().context("hear the hook")?.0));
            }
            let mut chunk = [0; 4096];
            match self.stderr.read(&mut chunk).context("wait for git")? {
                0 => return Err(why_no_hook(&self.response()?, said)),
                length => said.extend(&chunk[..length]),
            }
        }
    }

    fn response(&self) -> Result<Vec<u8>> {
        let (mut file, mut response) = (&self.response, Vec::new());
        file.rewind().and_then(|()| file.read_to_end(&mut response)).context("read git's answer")?;
        Ok(response)
    }
}

impl Drop for Running {
    /// Git leads a process group of its own, whose id stays taken until the wait.
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGKILL);
        let _ = self.child.wait();
    }
}

/// Of git's words, only what it found wrong with an object is passed on. The rest may name host paths.
fn why_no_hook(response: &[u8], mut said: Vec<u8>) -> Error {
    let packets = packet::read_list(&mut &*response).unwrap_or_default();
    said.extend(packets.iter().filter_map(|packet| packet.strip_prefix(&[MESSAGES])).flatten());
    if response.contains_str("unable to create temporary object directory") {
        return Error::storage_full("git could not make a folder for the push");
    }
    if response.contains_str("unpack ok") {
        let said = said.to_str_lossy();
        return Error::internal(format!(
            "git did not run the hook; is the data folder mounted noexec? {said}"
        ));
    }
    match (
        git::failure(&said),
        ByteSlice::lines(said.as_slice()).find_map(|line| line.strip_prefix(b"error: object ")),
    ) {
        (_, Some(finding)) => malformed(format_args!("object {}", finding.as_bstr())),
        (fault, None) if fault.code != Code::Internal || said.contains_str("Input/output error") => fault,
        _ => malformed("it is corrupt, or names an object that neither it nor this repository has"),
    }
}
