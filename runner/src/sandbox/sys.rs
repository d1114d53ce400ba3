//! The system calls that `nix` has no safe form of, and with them all of Anteroom's `unsafe` code.

use std::{
    ffi::CString,
    io::{self, IoSliceMut},
    mem,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd},
        unix::{ffi::OsStrExt, net::UnixDatagram, process::ExitStatusExt},
    },
    path::Path,
    process::{Child, ExitStatus},
};

use nix::{
    cmsg_space,
    errno::Errno,
    libc::{self, c_ulong},
    sys::{
        signal::{SigHandler, Signal, signal},
        socket::{ControlMessageOwned, MsgFlags, recv, recvmsg},
        wait::{WaitPidFlag, waitpid},
    },
    unistd::Pid,
};

/// Like `fork`, with the child as process 1 of new namespaces; the child gets `None`. Only the
/// launcher calls this. The child makes its network and cgroup namespaces itself.
pub fn fork_into_namespaces(cgroup: Option<BorrowedFd>) -> io::Result<Option<Pid>> {
    let namespaces = libc::CLONE_NEWUSER
        | libc::CLONE_NEWNS
        | libc::CLONE_NEWPID
        | libc::CLONE_NEWIPC
        | libc::CLONE_NEWUTS;
    // SAFETY: the struct holds only integers, for which zero means "not used".
    let mut arguments: libc::clone_args = unsafe { mem::zeroed() };
    arguments.flags = namespaces as u64;
    arguments.exit_signal = libc::SIGCHLD as u64;
    if let Some(cgroup) = cgroup {
        arguments.flags |= libc::CLONE_INTO_CGROUP;
        arguments.cgroup = cgroup.as_raw_fd() as u64;
    }
    // SAFETY: the child gets its own copy of memory, and as the launcher has one thread, no lock in
    // that copy is held.
    let pid = Errno::result(unsafe { libc::syscall(libc::SYS_clone3, &arguments, size_of_val(&arguments)) })?;
    Ok((pid != 0).then(|| Pid::from_raw(pid as i32)))
}

/// The child gets `None`. Only the forker calls this.
pub fn fork_launcher() -> io::Result<Option<Pid>> {
    // SAFETY: the forker has one thread, so no lock in the child's copy of memory is held.
    let pid = Errno::result(unsafe { libc::fork() })?;
    Ok((pid != 0).then(|| Pid::from_raw(pid)))
}

/// While this is on, the kernel reaps each child as it ends.
pub fn leave_no_zombies(on: bool) -> io::Result<()> {
    let handler = if on { SigHandler::SigIgn } else { SigHandler::SigDfl };
    // SAFETY: neither runs any code of ours.
    Ok(unsafe { signal(Signal::SIGCHLD, handler) }.map(drop)?)
}

/// Ends a forked child without running its parent's exit handlers.
pub fn exit_at_once() -> ! {
    // SAFETY: takes no pointer and does not return.
    unsafe { libc::_exit(1) }
}

/// Waits for `command`, and meanwhile reaps the orphans that fall to process 1.
pub fn reap_until(command: Child) -> io::Result<ExitStatus> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    while Errno::result(unsafe { libc::wait(&mut status) })? as u32 != command.id() {}
    Ok(ExitStatus::from_raw(status))
}

/// For process 1, from which every other process inside descends.
pub fn is_alone() -> bool {
    waitpid(None, Some(WaitPidFlag::WNOHANG | WaitPidFlag::__WALL)) == Err(Errno::ECHILD)
}

/// Of the whole process. Only glibc needs telling.
pub fn release_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: takes no pointer, and locks each heap as it goes.
    unsafe {
        libc::malloc_trim(0);
    }
}

pub fn be_nicer(by: i32) {
    // SAFETY: takes no pointer. It cannot fail for a positive step.
    unsafe { libc::nice(by) };
}

pub fn close_all_but_stdio() -> io::Result<()> {
    // SAFETY: the forker calls this first, when nothing in the process owns a descriptor.
    check(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) })
}

pub fn replace_first_descriptors(new: [BorrowedFd; 4]) -> io::Result<()> {
    // SAFETY: 0 to 2 have no owner, and that of 3, the launcher's wire, is never used in the child.
    (0..).zip(new).try_for_each(|(number, new)| check(unsafe { libc::dup2(new.as_raw_fd(), number) }.into()))
}

/// One packet and the descriptors that came with it. An empty packet is the end.
pub fn receive_packet(socket: BorrowedFd) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
    let mut packet = vec![0; recv(socket.as_raw_fd(), &mut [], MsgFlags::MSG_PEEK | MsgFlags::MSG_TRUNC)?];
    let (mut parts, mut space) = ([IoSliceMut::new(&mut packet)], cmsg_space!([RawFd; 8]));
    let received =
        recvmsg::<()>(socket.as_raw_fd(), &mut parts, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    let mut descriptors = Vec::new();
    for message in received.cmsgs()? {
        if let ControlMessageOwned::ScmRights(numbers) = message {
            // SAFETY: the kernel has just opened these for us, and nothing else knows of them.
            descriptors.extend(numbers.into_iter().map(|number| unsafe { OwnedFd::from_raw_fd(number) }));
        }
    }
    Ok((packet, descriptors))
}

/// A detached copy of the mounts at and below `path`, with `MOUNT_ATTR_*` restrictions added.
pub fn copy_tree(path: &Path, restrictions: u64) -> io::Result<OwnedFd> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | libc::AT_RECURSIVE as u32;
    // SAFETY: the string outlives the call, and nothing else knows of the descriptor that it returns.
    let tree = unsafe {
        let number = Errno::result(libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, path.as_ptr(), flags))?;
        OwnedFd::from_raw_fd(number as RawFd)
    };
    restrict_tree(tree.as_fd(), restrictions)?;
    Ok(tree)
}

pub fn restrict_tree(tree: BorrowedFd, restrictions: u64) -> io::Result<()> {
    let change = libc::mount_attr { attr_set: restrictions, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (tree, flags) = (tree.as_raw_fd(), libc::AT_EMPTY_PATH | libc::AT_RECURSIVE);
    // SAFETY: the string and the struct outlive the call, which only reads them.
    check(unsafe {
        libc::syscall(libc::SYS_mount_setattr, tree, c"".as_ptr(), flags, &change, size_of_val(&change))
    })
}

pub fn attach_tree(tree: BorrowedFd, at: &Path) -> io::Result<()> {
    let at = CString::new(at.as_os_str().as_bytes())?;
    let (tree, flags) = (tree.as_raw_fd(), libc::MOVE_MOUNT_F_EMPTY_PATH | libc::MOVE_MOUNT_T_SYMLINKS);
    // SAFETY: both strings outlive the call.
    check(unsafe {
        libc::syscall(libc::SYS_move_mount, tree, c"".as_ptr(), libc::AT_FDCWD, at.as_ptr(), flags)
    })
}

pub fn bring_up_loopback() -> io::Result<()> {
    let any_socket = UnixDatagram::unbound()?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    let request =
        libc::ifreq { ifr_name, ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as _ } };
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    check(unsafe { libc::ioctl(any_socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }.into())
}

pub fn unlock_pty(master: BorrowedFd) -> io::Result<()> {
    // SAFETY: takes no pointer.
    check(unsafe { libc::unlockpt(master.as_raw_fd()) }.into())
}

/// For good: ceasing to be root takes no capability away, and being root grants none.
pub fn detach_capabilities_from_root() -> io::Result<()> {
    let bits = libc::SECBIT_NO_SETUID_FIXUP
        | libc::SECBIT_NO_SETUID_FIXUP_LOCKED
        | libc::SECBIT_NOROOT
        | libc::SECBIT_NOROOT_LOCKED;
    // SAFETY: takes no pointer.
    check(unsafe { libc::prctl(libc::PR_SET_SECUREBITS, bits as c_ulong) }.into())
}

/// Empties every set. A new user namespace starts with no inheritable or ambient capability.
pub fn drop_capabilities() -> io::Result<()> {
    for capability in 0..c_ulong::from(u64::BITS) {
        // SAFETY: takes no pointer.
        match Errno::result(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability) }) {
            Err(Errno::EINVAL) => break,
            dropped => dropped?,
        };
    }
    const VERSION_3: u32 = 0x2008_0522;
    let (mut version_and_pid, sets) = ([VERSION_3, 0], [0_u32; 6]);
    // SAFETY: version 3 takes a header of two 32-bit words, and two groups of three 32-bit sets.
    check(unsafe { libc::syscall(libc::SYS_capset, &mut version_and_pid, &sets) })
}

fn check(result: libc::c_long) -> io::Result<()> {
    Ok(Errno::result(result).map(drop)?)
}

/// The test harness owns `main`, so in this crate's tests the forker takes over before it.
#[cfg(test)]
#[used]
#[unsafe(link_section = ".init_array")]
static LAUNCH_BEFORE_TESTS: extern "C" fn() = {
    extern "C" fn launch() {
        super::launch_if_asked();
    }
    launch
};
