//! The system calls that a workload may make. Any other fails as if the kernel lacked it, which
//! programs are written to cope with. Left out on purpose: namespaces and mounts, `clone3` (its
//! flags are out of a filter's sight), ptrace and its kin, keyrings, io_uring, bpf, perf,
//! userfaultfd, file handles, and everything that administers the machine.

use std::{collections::BTreeMap, env::consts::ARCH, mem::offset_of};

use nix::libc::*;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, apply_filter,
};

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Descriptors. `ioctl` is below.
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev,
    SYS_preadv2, SYS_pwritev2, SYS_lseek, SYS_close, SYS_close_range, SYS_dup, SYS_dup3, SYS_fcntl,
    SYS_flock, SYS_pipe2, SYS_sendfile, SYS_splice, SYS_tee, SYS_copy_file_range,
    // Files. `sync` and `syncfs` would flush the host's disks.
    SYS_openat, SYS_openat2, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs, SYS_faccessat,
    SYS_faccessat2, SYS_getdents64, SYS_readlinkat, SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_mkdirat,
    SYS_mknodat, SYS_linkat, SYS_symlinkat, SYS_unlinkat, SYS_renameat, SYS_renameat2, SYS_fchmod,
    SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_umask, SYS_utimensat, SYS_truncate, SYS_ftruncate,
    SYS_fallocate, SYS_fadvise64, SYS_fsync, SYS_fdatasync, SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr,
    SYS_listxattr, SYS_llistxattr, SYS_flistxattr,
    // Memory. `mmap` is below.
    SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mlock, SYS_munlock,
    SYS_membarrier, SYS_get_mempolicy, SYS_pkey_alloc, SYS_pkey_free, SYS_pkey_mprotect,
    // Processes and threads. `clone` is below.
    SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_futex, SYS_rseq,
    SYS_set_robust_list, SYS_set_tid_address, SYS_prctl, SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgid,
    SYS_setpgid, SYS_getsid, SYS_setsid, SYS_pidfd_open, SYS_prlimit64, SYS_getrlimit, SYS_setrlimit,
    SYS_getrusage,
    // Scheduling.
    SYS_sched_yield, SYS_sched_getaffinity, SYS_sched_getparam, SYS_sched_getscheduler,
    SYS_sched_setscheduler, SYS_sched_get_priority_min, SYS_sched_get_priority_max, SYS_getpriority,
    SYS_setpriority, SYS_getcpu,
    // Identity. Without capabilities, the setters can only confirm it.
    SYS_getuid, SYS_geteuid, SYS_getresuid, SYS_getgid, SYS_getegid, SYS_getresgid, SYS_getgroups,
    SYS_setuid, SYS_setresuid, SYS_setgid, SYS_setresgid, SYS_capget,
    // Signals.
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigpending, SYS_rt_sigsuspend,
    SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_signalfd4, SYS_kill, SYS_tkill, SYS_tgkill,
    SYS_pidfd_send_signal, SYS_restart_syscall,
    // Waiting.
    SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2,
    SYS_eventfd2, SYS_inotify_init1, SYS_inotify_add_watch, SYS_inotify_rm_watch,
    // Time.
    SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_times, SYS_nanosleep, SYS_clock_nanosleep,
    SYS_getitimer, SYS_setitimer, SYS_timer_create, SYS_timer_delete, SYS_timer_gettime, SYS_timer_settime,
    SYS_timerfd_create, SYS_timerfd_gettime, SYS_timerfd_settime,
    // Sockets. `socket` and `socketpair` are below.
    SYS_bind, SYS_listen, SYS_accept, SYS_accept4, SYS_connect, SYS_shutdown, SYS_getsockname,
    SYS_getpeername, SYS_getsockopt, SYS_setsockopt, SYS_sendto, SYS_sendmsg, SYS_sendmmsg, SYS_recvfrom,
    SYS_recvmsg, SYS_recvmmsg,
    // The machine.
    SYS_uname, SYS_sysinfo, SYS_getrandom,
];

/// Older forms of the calls above, which newer architectures never had.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER_FORMS: &[c_long] = &[
    SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_getdents, SYS_readlink, SYS_mkdir, SYS_rmdir,
    SYS_mknod, SYS_link, SYS_symlink, SYS_unlink, SYS_rename, SYS_chmod, SYS_chown, SYS_lchown, SYS_utime,
    SYS_utimes, SYS_dup2, SYS_pipe, SYS_fork, SYS_vfork, SYS_arch_prctl, SYS_getpgrp, SYS_pause, SYS_alarm,
    SYS_time, SYS_poll, SYS_select, SYS_epoll_create, SYS_epoll_wait, SYS_eventfd, SYS_inotify_init,
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_FORMS: &[c_long] = &[];

/// These hold memory that shows in no process, so only a cgroup can count it. Without one, programs
/// are left with files in /dev/shm, which the supervisor does count.
const UNSEEN_MEMORY: &[c_long] = &[SYS_memfd_create, SYS_shmget, SYS_shmat, SYS_shmdt, SYS_shmctl];

/// It would undo the CPU limit. .NET does not start where it fails, so it succeeds and does nothing.
const IGNORED: c_long = SYS_sched_setaffinity;

const NAMESPACES: c_int =
    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;

/// Families, their types and their protocols. vsock, for one, would reach past the network namespace, and with
/// another type, protocol 0 would load SCTP or DCCP.
const SOCKETS: [(c_int, &[c_int], &[c_int]); 4] = [
    (AF_UNIX, &[SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET], &[0]),
    (AF_INET, &[SOCK_STREAM, SOCK_DGRAM], &[0, IPPROTO_TCP, IPPROTO_UDP]),
    (AF_INET6, &[SOCK_STREAM, SOCK_DGRAM], &[0, IPPROTO_TCP, IPPROTO_UDP]),
    // The C library lists interfaces through this.
    (AF_NETLINK, &[SOCK_RAW, SOCK_DGRAM], &[NETLINK_ROUTE]),
];

/// A socket's type, without its flags.
const TYPE_BITS: c_int = 0xf;
const ALL_BITS: c_int = !0;

/// The ELF machine, marked as 64-bit and little-endian.
const AUDIT_ARCH: u32 =
    0xC000_0000 | if cfg!(target_arch = "x86_64") { EM_X86_64 } else { EM_AARCH64 } as u32;

pub fn restrict(in_cgroup: bool) -> seccompiler::Result<()> {
    let mut calls = BTreeMap::new();
    calls.insert(SYS_clone, vec![when(&[(0, NAMESPACES, 0)])?]);
    calls.insert(SYS_socketpair, vec![when(&[(0, ALL_BITS, AF_UNIX)])?]);
    // A terminal's other line disciplines are old drivers, which this would load.
    let discipline = SeccompCondition::new(1, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, TIOCSETD as _)?;
    calls.insert(SYS_ioctl, vec![SeccompRule::new(vec![discipline])?]);
    for (family, types, protocols) in SOCKETS {
        for &kind in types {
            for &protocol in protocols {
                let rule = when(&[(0, ALL_BITS, family), (1, TYPE_BITS, kind), (2, ALL_BITS, protocol)])?;
                calls.entry(SYS_socket).or_default().push(rule);
            }
        }
    }
    // A mapping that is both shared and anonymous is unseen memory too.
    let not_both = vec![when(&[(3, MAP_SHARED, 0)])?, when(&[(3, MAP_ANONYMOUS, 0)])?];
    calls.insert(SYS_mmap, if in_cgroup { Vec::new() } else { not_both });

    let filter = SeccompFilter::new(
        calls,
        SeccompAction::Errno(ENOSYS as u32),
        SeccompAction::Allow,
        ARCH.try_into()?,
    )?;
    let unseen_memory = if in_cgroup { UNSEEN_MEMORY } else { &[] };
    let mut program = allow_outright([ALLOWED, OLDER_FORMS, unseen_memory].concat());
    program.extend(BpfProgram::try_from(filter)?);
    apply_filter(&program)
}

/// Allows `calls`, skips [`IGNORED`], and leaves any other to the instructions that follow. It tests runs of numbers:
/// with seccompiler's test for each call, loading the filter took a quarter of a sandbox's start.
fn allow_outright(mut calls: Vec<c_long>) -> BpfProgram {
    let step = |code: u32, k, jt, jf| seccompiler::sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let skip = |test, value, if_so, if_not| step(BPF_JMP | test | BPF_K, value, if_so, if_not);
    let answer = |action| step(BPF_RET | BPF_K, action, 0, 0);

    // Another architecture's numbers mean other calls.
    let mut program = vec![
        load(offset_of!(seccomp_data, arch)),
        skip(BPF_JEQ, AUDIT_ARCH, 1, 0),
        answer(SECCOMP_RET_KILL_PROCESS),
        load(offset_of!(seccomp_data, nr)),
        skip(BPF_JEQ, IGNORED as u32, 0, 1),
        answer(SECCOMP_RET_ERRNO),
    ];
    calls.sort_unstable();
    for run in calls.chunk_by(|call, next| call + 1 == *next) {
        let (first, last) = (run[0] as u32, run[run.len() - 1] as u32);
        program.extend([skip(BPF_JGT, last, 2, 0), skip(BPF_JGE, first, 0, 1), answer(SECCOMP_RET_ALLOW)]);
    }
    program
}

/// Allows a call when, for each `(argument, mask, value)`, the argument's masked bits are the value.
fn when(tests: &[(u8, c_int, c_int)]) -> Result<SeccompRule, BackendError> {
    let condition = |&(argument, mask, value): &(u8, c_int, c_int)| {
        let masked = SeccompCmpOp::MaskedEq(mask.cast_unsigned().into());
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, masked, value.cast_unsigned().into())
    };
    SeccompRule::new(tests.iter().map(condition).collect::<Result<_, _>>()?)
}
