//! The limits that a process sets on itself, and that its children cannot lift.

use std::{fs, io};

use anteroom_schema::limits::MIB;
use nix::{
    sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity},
    sys::resource::{Resource, getrlimit, setrlimit},
    unistd::Pid,
};

use crate::sandbox::{Priority, Spec, cgroup::Cgroup, sys};

const OPEN_FILES: u64 = 16_384;
/// Gives about the same share of a busy CPU as a cgroup of low priority gets.
const NICE: i32 = 13;
/// The rlimits only bound what can happen between two of the supervisor's looks. They leave room
/// to pass a limit, since a command that the kernel stops short fails without saying which it was.
const SPARE_TASKS: u64 = 16;
/// `RLIMIT_DATA` counts memory that is mapped but never touched, such as threads' stacks.
const SPARE_DATA: u64 = 4096 * MIB;

pub fn limit(spec: &Spec, cgroup: Option<&Cgroup>) -> io::Result<()> {
    pin(spec.limits.sandbox_cpus)?;
    cap(Resource::RLIMIT_NOFILE, OPEN_FILES)?;
    // At exactly 1, and not at 0, the kernel also keeps dumps from the host's crash handler.
    cap(Resource::RLIMIT_CORE, 1)?;
    if cgroup.is_none() {
        cap(Resource::RLIMIT_NPROC, spec.limits.sandbox_tasks.saturating_add(SPARE_TASKS))?;
        cap(Resource::RLIMIT_DATA, spec.limits.sandbox_memory_bytes.saturating_add(SPARE_DATA))?;
    }
    if spec.priority == Priority::Low && !cgroup.is_some_and(Cgroup::holds_priority) {
        sys::be_nicer(NICE);
        // Where the scheduler groups by session, only the session's own niceness counts. The kernel
        // takes ten such changes a second at most, and a priority is not worth waiting for.
        let _ = fs::write("/proc/self/autogroup", NICE.to_string());
    }
    Ok(())
}

/// Affinity holds the CPU limit under every mechanism. Unlike a quota it is also what tools size
/// their thread pools by, which on a large machine would alone pass the task limit.
fn pin(count: u64) -> nix::Result<()> {
    let allowed = sched_getaffinity(Pid::from_raw(0))?;
    // Starting where the scheduler put us spreads sandboxes over the idle CPUs.
    let here = sched_getcpu()?;
    let candidates = (here..CpuSet::count()).chain(0..here).filter(|&cpu| allowed.is_set(cpu) == Ok(true));
    let mut chosen = CpuSet::new();
    candidates.take(count.max(1) as usize).try_for_each(|cpu| chosen.set(cpu))?;
    sched_setaffinity(Pid::from_raw(0), &chosen)
}

fn cap(resource: Resource, most: u64) -> nix::Result<()> {
    let most = most.min(getrlimit(resource)?.1);
    setrlimit(resource, most, most)
}
