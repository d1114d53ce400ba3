//! Process 1 of a sandbox. It confines itself step by step, and the command inherits the result.

mod landlock;
mod resources;
mod root;
mod seccomp;

use std::{
    fs::File,
    io,
    net::{Ipv4Addr, TcpListener},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    process::Command,
};

use anteroom_schema::{Code, Context, Error, Result};
use nix::{
    sched::{CloneFlags, unshare},
    sys::{prctl, signal::Signal},
    unistd::{sethostname, setsid},
};

use super::{
    Console, Ending, Spec,
    cgroup::Cgroup,
    dial,
    identity::Operator,
    sys,
    wire::{Finished, Wire},
};

const HOSTNAME: &str = "sandbox";

pub fn init(launcher: &Wire, spec: &Spec, operator: Operator, cgroup: Option<&Cgroup>) -> ! {
    let serve = || -> io::Result<()> {
        // The slowest namespace is made while the launcher sets our limits and maps our ids.
        let network = unshare(CloneFlags::CLONE_NEWNET).context("create the network namespace");
        // It speaks when it has, and again when the command may start.
        launcher.receive::<()>()?;
        let (landlock, descriptors) = match network.and_then(|()| confine(spec, operator, cgroup)) {
            Ok(confined) => confined,
            Err(error) => return launcher.send(&Err::<bool, _>(error), &[]),
        };
        launcher.send(&Ok::<_, Error>(landlock), &descriptors)?;
        drop(descriptors);
        launcher.receive::<()>()?;
        launcher.send(&Finished { ending: run(spec), is_alone: sys::is_alone() }, &[])?;
        loop {
            launcher.receive::<()>()?;
        }
    };
    let _ = serve();
    sys::exit_at_once()
}

/// Returns whether Landlock is in force, and the descriptors to hand out: /proc for the supervisor,
/// then those of [`Report::Ready`](super::wire::Report::Ready).
fn confine(spec: &Spec, operator: Operator, cgroup: Option<&Cgroup>) -> Result<(bool, Vec<OwnedFd>)> {
    cgroup.map_or(Ok(()), Cgroup::join).context("join the sandbox's cgroup")?;
    unshare(CloneFlags::CLONE_NEWCGROUP).context("create the cgroup namespace")?;
    // A signal to one's own process group would otherwise reach the launcher.
    setsid().context("start a session")?;
    resources::limit(spec, cgroup).context("limit the sandbox's resources")?;

    operator.become_workload().context("become the sandbox's user")?;
    // A change of user clears this, so it comes second.
    prctl::set_pdeathsig(Signal::SIGKILL).context("tie the sandbox to its launcher")?;
    // Keeps the workload, though it is the same user, out of our memory and descriptors.
    prctl::set_dumpable(false).context("hide process 1")?;

    sethostname(HOSTNAME).context("name the sandbox")?;
    sys::bring_up_loopback().context("bring up the loopback interface")?;
    let listener = spec.listen.map(listen).transpose().context("listen inside the sandbox")?;
    let root = root::enter(spec)?;
    let streams = open_streams(spec.console).context("open the sandbox's streams")?;

    sys::drop_capabilities().context("drop capabilities")?;
    prctl::set_no_new_privs().context("forbid new privileges")?;
    let landlock = landlock::restrict(&root.writable).context("apply Landlock")?;
    seccomp::restrict(cgroup.is_some()).context("apply the seccomp filter")?;
    // A thread is confined only by what came before it.
    let dialer = spec.dial.then(dial::hand_out_sockets).transpose().context("prepare to hand out sockets")?;

    Ok((landlock, [root.proc, root.work].into_iter().chain(streams).chain(dialer).chain(listener).collect()))
}

fn listen(port: u16) -> io::Result<OwnedFd> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    listener.set_nonblocking(true)?;
    Ok(listener.into())
}

/// Replaces descriptors 0 to 3, the only ones that a command inherits, and returns their far ends.
/// Pipes made here belong to the workload, which can therefore reopen them as `/dev/stdout`.
fn open_streams(console: Console) -> io::Result<Vec<OwnedFd>> {
    let (stdin, far_stdin) = io::pipe()?;
    let (far_output, output) = io::pipe()?;
    let (channel, far_channel) = UnixStream::pair()?;
    let mut near = [stdin.as_fd(), output.as_fd(), output.as_fd(), channel.as_fd()];
    let further = match console {
        Console::Log => None,
        Console::Pipes => Some(io::pipe().map(|(far, near)| (2..3, near.into(), far.into()))?),
        Console::Terminal => Some(open_terminal().map(|(far, near)| (0..3, near, far))?),
    };
    if let Some((numbers, stream, _)) = &further {
        near[numbers.clone()].fill(stream.as_fd());
    }
    sys::replace_first_descriptors(near)?;
    let far = [far_stdin.into(), far_output.into(), far_channel.into()];
    Ok(far.into_iter().chain(further.map(|(_, _, far)| far)).collect())
}

/// We lead a session, so the first terminal that we open controls it.
fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let open = |path| File::options().read(true).write(true).open(path);
    let master = open("/dev/ptmx")?;
    sys::unlock_pty(master.as_fd())?;
    Ok((master.into(), open("/dev/pts/0")?.into()))
}

fn run(spec: &Spec) -> Result<Ending> {
    let (program, arguments) =
        spec.command.split_first().ok_or_else(|| Error::internal("the command is empty"))?;
    let spawned =
        Command::new(program).args(arguments).env_clear().envs(&spec.env).current_dir(&spec.folder).spawn();
    let command = spawned.map_err(|cause| {
        Error::new(
            Code::InvalidConfig,
            format!("could not start `{program}` in {} inside the sandbox: {cause}", spec.folder.display()),
            "Check that the folder exists, and that `anteroom doctor` finds the recipe's toolchain.",
        )
    })?;
    let status = sys::reap_until(command).context("wait for the command")?;
    Ok(status.signal().map_or(Ending::Code(status.code().unwrap_or_default()), Ending::Signal))
}
