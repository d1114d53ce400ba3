//! The sandbox's file system: one tmpfs, read-only but for a few folders, with the spec's mounts on it.

use std::{
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::symlink,
    },
    path::{Path, PathBuf},
};

use anteroom_schema::{Context, Result};
use nix::{
    libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY},
    mount::{MntFlags, MsFlags, mount, umount2},
    sys::stat::{Mode, umask},
    unistd::{chdir, chroot, fchdir, pivot_root},
};

use super::HOSTNAME;
use crate::sandbox::{Console, HOME, Mount, Spec, WORK, identity::ID, sys};

const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
const LINKS: [(&str, &str); 4] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];
/// What runtimes read in /proc, beside their own processes. The rest describes the host.
const PROC_SHOWN: [&str; 6] = ["cpuinfo", "loadavg", "meminfo", "stat", "uptime", "version"];
/// Stands for the controlling terminal of whoever opens it, which inside is never the operator's.
const TTY: &str = "/dev/tty";
const SHM: &str = "/dev/shm";
const PAGE: u64 = 4096;
/// Files that the root itself takes.
const SPARE_FILES: u64 = 1024;

pub struct Root {
    /// A /proc that hides nothing.
    pub proc: OwnedFd,
    pub work: OwnedFd,
    pub writable: Vec<PathBuf>,
}

pub fn enter(spec: &Spec) -> Result<Root> {
    umask(Mode::from_bits_truncate(0o022));
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)
        .context("make the sandbox's mounts private")?;

    // Take what is needed from the host, then leave it. From there on no link can lead back.
    let mut taken = Vec::new();
    for mount in &spec.mounts {
        if let Mount::ReadOnly { host, .. } = mount {
            let tree = sys::copy_tree(host, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
            taken.push(tree.context(format_args!("take {} into the sandbox", host.display()))?);
        }
    }
    let devices: io::Result<Vec<_>> = DEVICES.into_iter().map(take_device).collect();
    let devices = devices.context("take the sandbox's devices")?;
    let tty =
        (spec.console != Console::Log).then(|| take_device(TTY)).transpose().context("take /dev/tty")?;
    let proc = leave_host(spec.limits.sandbox_written_bytes).context("mount the sandbox's root")?;

    furnish(devices).context("furnish the sandbox's root")?;
    tty.map_or(Ok(()), add_terminals).context("give the sandbox terminals")?;
    let writable = |at: &str| Mount::Writable { at: at.into() };
    let (first, last) = ([WORK, "/tmp", HOME].map(writable), [writable(SHM)]);
    let (mut taken, mut writable) = (taken.into_iter(), Vec::new());
    for (index, mount) in first.iter().chain(&spec.mounts).chain(&last).enumerate() {
        let (at, made) = match mount {
            Mount::ReadOnly { at, .. } => (at, taken.next().map_or(Ok(()), |tree| attach(tree, at))),
            Mount::Link { at, to } => (at, make_parent(at).and_then(|()| symlink(to, at))),
            Mount::Writable { at } => {
                writable.push(at.clone());
                // The folders behind these mounts are kept where the last of them will cover them.
                let behind = Path::new(SHM).join(index.to_string());
                (at, fs::create_dir_all(&behind).and_then(|()| attach(sys::copy_tree(&behind, 0)?, at)))
            }
        };
        made.context(format_args!("mount {} in the sandbox", at.display()))?;
    }
    seal().context("seal the sandbox's root")?;
    Ok(Root { proc, work: File::open(WORK).context("open the work folder")?.into(), writable })
}

/// A shared mapping of the real `zero` would be memory that only a cgroup can count. `full` reads
/// the same and cannot be mapped.
fn take_device(device: &str) -> io::Result<OwnedFd> {
    let host = if device == "/dev/zero" { "/dev/full" } else { device };
    sys::copy_tree(Path::new(host), MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID)
}

/// Swaps the host's mounts for an empty tmpfs, and returns the supervisor's /proc.
fn leave_host(bytes: u64) -> io::Result<OwnedFd> {
    let new = |kind, at, flags, options: &str| {
        mount(Some(kind), at, Some(kind), MsFlags::MS_NOSUID | MsFlags::MS_NODEV | flags, Some(options))
    };
    // Empty files take memory too, so they are counted. To tmpfs, a size of 0 means no limit.
    let options = format!("mode=755,size={},nr_inodes={}", bytes.max(PAGE), bytes / PAGE + SPARE_FILES);
    // Any folder will do as the place to build on, and every host has this one.
    new("tmpfs", "/dev", MsFlags::empty(), &options)?;
    chdir("/dev")?;

    // The kernel mounts a new /proc only while the old one is in sight.
    fs::create_dir("proc")?;
    new("proc", "proc", MsFlags::MS_RDONLY | MsFlags::MS_NOEXEC, "")?;
    let proc = File::open("proc")?;
    new("proc", "proc", MsFlags::MS_RDONLY | MsFlags::MS_NOEXEC, "hidepid=ptraceable")?;

    pivot_root(".", ".")?;
    umount2(".", MntFlags::MNT_DETACH)?;
    chdir("/")?;
    Ok(proc.into())
}

fn furnish(devices: Vec<OwnedFd>) -> io::Result<()> {
    fs::create_dir("/etc")?;
    fs::write("/etc/passwd", format!("sandbox:x:{ID}:{ID}::{HOME}:/bin/sh\n"))?;
    fs::write("/etc/group", format!("sandbox:x:{ID}:\n"))?;
    fs::write("/etc/hosts", format!("127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n"))?;
    devices.into_iter().zip(DEVICES).try_for_each(|(device, at)| attach(device, Path::new(at)))?;
    LINKS.into_iter().try_for_each(|(at, to)| symlink(to, at))?;

    let empty = Path::new(SHM).join("empty");
    fs::create_dir_all(&empty)?;
    for entry in fs::read_dir("/proc")? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        if !kind.is_symlink() && name != "1" && !PROC_SHOWN.iter().any(|shown| name == *shown) {
            let cover = if kind.is_dir() { &empty } else { Path::new("/dev/null") };
            mount(Some(cover), &entry.path(), None::<&str>, MsFlags::MS_BIND, None::<&str>)?;
        }
    }
    sys::restrict_tree(File::open("/proc")?.as_fd(), MOUNT_ATTR_RDONLY)
}

/// A devpts of its own holds none of the host's terminals.
fn add_terminals(tty: OwnedFd) -> io::Result<()> {
    attach(tty, Path::new(TTY))?;
    fs::create_dir("/dev/pts")?;
    let (flags, options) = (MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC, "newinstance,ptmxmode=0666,max=64");
    mount(Some("devpts"), "/dev/pts", Some("devpts"), flags, Some(options))?;
    symlink("pts/ptmx", "/dev/ptmx")
}

fn attach(tree: OwnedFd, at: &Path) -> io::Result<()> {
    let tree = File::from(tree);
    if tree.metadata()?.is_dir() {
        fs::create_dir_all(at)?;
    } else if !at.exists() {
        make_parent(at)?;
        File::create(at)?;
    }
    sys::attach_tree(tree.as_fd(), at)
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Makes the root read-only, and moves into a copy of it that belongs to no namespace. That leaves
/// /proc/self/mountinfo empty, where it would give each mount's path on the host.
fn seal() -> io::Result<()> {
    let read_only = MsFlags::MS_RDONLY | MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REMOUNT | MsFlags::MS_BIND | read_only, None::<&str>)?;
    let copy = sys::copy_tree(Path::new("/"), 0)?;
    fchdir(&copy)?;
    chroot(".")?;
    // The copy falls apart when its descriptor is closed.
    std::mem::forget(copy);
    Ok(())
}
