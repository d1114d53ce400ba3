//! Where launchers come from: one fresh run of this binary, which forks for each. A launcher thus has one thread
//! and none of the worker's memory, without the cost of loading the binary again.

use std::{
    env, io,
    os::fd::{AsFd, OwnedFd},
    process::{self, Stdio},
    sync::Mutex,
};

use anteroom_schema::Context;
use nix::unistd::dup2_stdin;
use tokio::process::Command;

use super::{
    launcher, sys,
    wire::{Report, Wire},
};

/// The `argv[0]` that marks the forker.
const NAME: &str = "anteroom-sandbox";

/// The forker ends when this does.
static FORKER: Mutex<Option<Wire>> = Mutex::new(None);

/// Has a new launcher take the far end of its wire to the worker.
pub fn fork(far_end: Wire) -> io::Result<()> {
    let (far_end, mut forker) = ([far_end.0], FORKER.lock().expect("no holder panics"));
    if forker.as_ref().is_some_and(|forker| forker.send(&(), &far_end).is_ok()) {
        return Ok(());
    }
    let (ours, theirs) = Wire::pair()?;
    // tokio reaps a child that nobody waits for.
    Command::new("/proc/self/exe").arg0(NAME).env_clear().stdin(theirs.0).stdout(Stdio::null()).spawn()?;
    forker.insert(ours).send(&(), &far_end)
}

/// The next launcher comes from a new forker, which is in the worker's cgroup as that is by then.
pub fn dismiss() {
    FORKER.lock().expect("no holder panics").take();
}

/// Call this first in `main`, before any thread starts. In the forker it never returns.
pub fn launch_if_asked() {
    if env::args_os().next().is_none_or(|name| name != NAME) {
        return;
    }
    let launched = serve().and_then(|far_end| {
        // The copy becomes descriptor 3, which keeps that number free of anything that `inside` needs.
        dup2_stdin(far_end)?;
        let worker = Wire(io::stdin().as_fd().try_clone_to_owned()?);
        launcher::launch(&worker)
    });
    process::exit(launched.is_err().into());
}

/// Returns in each child, with its end of the wire. In the forker it fails once the worker has gone.
fn serve() -> io::Result<OwnedFd> {
    sys::close_all_but_stdio()?;
    sys::leave_no_zombies(true)?;
    loop {
        let Some(far_end) = Wire(io::stdin()).receive::<()>()?.1.pop() else { continue };
        match sys::fork_launcher() {
            Ok(None) => return sys::leave_no_zombies(false).map(|()| far_end),
            Ok(Some(_)) => (),
            Err(cause) => {
                drop(Wire(far_end).send(&Report::Ended(Err(cause).context("fork a launcher")), &[]))
            }
        }
    }
}
