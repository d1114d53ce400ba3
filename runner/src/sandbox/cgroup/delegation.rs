//! Obtains a version 2 cgroup to put sandboxes in. Only a cgroup with no process of its own can
//! limit its children, so Anteroom's processes step down into a leaf beside the sandboxes.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{self, Command, Stdio},
    thread,
    time::Duration,
};

use nix::unistd::geteuid;

use super::{hierarchy::own_folder, set, sum};

const LEAF: &str = "anteroom";

/// Our own cgroup if nothing else lives in it, as in a service or a container; else a new scope.
pub fn obtain() -> io::Result<PathBuf> {
    take_over(own()?).or_else(|_| take_over(ask_systemd()?))
}

pub fn enable(folder: &Path, controllers: &str) -> io::Result<()> {
    set(folder, "cgroup.subtree_control", controllers)
}

fn own() -> io::Result<PathBuf> {
    own_folder("").ok_or_else(|| io::Error::other("the unified hierarchy is not mounted"))
}

fn take_over(mut folder: PathBuf) -> io::Result<PathBuf> {
    if folder.ends_with(LEAF) {
        // An earlier worker of this daemon has stepped down already.
        folder.pop();
    }
    // A child that starts or ends meanwhile spoils an attempt.
    (0..3).fold(step_down(&folder), |attempt, _| attempt.or_else(|_| step_down(&folder)))?;
    Ok(folder)
}

fn step_down(folder: &Path) -> io::Result<()> {
    let members = fs::read_to_string(folder.join("cgroup.procs"))?;
    if !members.lines().all(is_ours) {
        return Err(io::Error::other("other programs share the cgroup"));
    }
    let leaf = folder.join(LEAF);
    fs::create_dir_all(&leaf)?;
    members.lines().try_for_each(|pid| set(&leaf, "cgroup.procs", pid))?;
    enable(folder, "+memory +pids")
}

/// Whether a process runs this program, or descends from one that does.
fn is_ours(pid: &str) -> bool {
    let program = |pid: &str| fs::read_link(format!("/proc/{pid}/exe")).ok();
    let parent = || fs::read_to_string(format!("/proc/{pid}/status")).map(|status| sum(&status, &["PPid:"]));
    program(pid) == program("self") || parent().is_ok_and(|parent| is_ours(&parent.to_string()))
}

/// Has systemd move this process into a delegated scope, which it removes once that is empty.
fn ask_systemd() -> io::Result<PathBuf> {
    let (pid, user) = (process::id().to_string(), geteuid());
    let scope = format!("anteroom-{pid}.scope");
    let asked = Command::new("busctl")
        .env_clear()
        .env("XDG_RUNTIME_DIR", format!("/run/user/{user}"))
        .args([if user.is_root() { "--system" } else { "--user" }, "--timeout=5", "call"])
        .args(["org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"])
        .args(["StartTransientUnit", "ssa(sv)a(sa(sv))", &scope, "fail"])
        .args(["2", "PIDs", "au", "1", &pid, "Delegate", "b", "true", "0"])
        .stdin(Stdio::null())
        .output()?;
    if !asked.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&asked.stderr)));
    }
    // The answer only says that the move is queued.
    for _ in 0..1000 {
        let folder = own()?;
        if folder.ends_with(&scope) {
            return Ok(folder);
        }
        thread::sleep(Duration::from_millis(5));
    }
    Err(io::ErrorKind::TimedOut.into())
}
