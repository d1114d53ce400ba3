//! One sandbox's cgroup: a folder in version 2, a folder for each controller in version 1.

mod delegation;
mod hierarchy;

use std::{
    fs::{self, File},
    io::{self, Write},
    os::fd::{AsFd, BorrowedFd},
    path::Path,
    process,
};

pub use hierarchy::Hierarchy;
use nix::{errno::Errno, sys::signal::kill, unistd::Pid};

use super::{Limit, Priority, Spec, census::sum};

/// A cgroup's name is this and its launcher's process id.
pub const PREFIX: &str = "anteroom-sandbox-";
/// A sandbox of low priority weighs this many times less than another.
const LOW_PRIORITY: u64 = 20;
/// The largest `pids.max` that the kernel takes.
const MOST_TASKS: u64 = 1 << 22;

pub struct Cgroup {
    own: Hierarchy,
    birthplace: Option<File>,
}

impl Cgroup {
    pub fn create(parent: &Hierarchy) -> io::Result<Self> {
        let mut cgroup = Self { own: parent.child(&format!("{PREFIX}{}", process::id())), birthplace: None };
        for folder in cgroup.own.folders() {
            // A launcher that was killed may have had our id.
            fs::create_dir(folder)
                .or_else(|cause| fs::remove_dir(folder).map_or(Err(cause), |()| fs::create_dir(folder)))?;
        }
        cgroup.birthplace = parent.unified.then(|| File::open(&cgroup.own.memory)).transpose()?;
        Ok(cgroup)
    }

    pub fn limit(&self, spec: &Spec) -> io::Result<()> {
        let Hierarchy { unified, memory, pids, .. } = &self.own;
        let bytes = spec.limits.sandbox_memory_bytes;
        let (limit, swap_limit, swap) = match unified {
            true => ("memory.max", "memory.swap.max", 0),
            false => ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes", bytes),
        };
        set(memory, limit, bytes)?;
        if memory.join(swap_limit).exists() {
            set(memory, swap_limit, swap)?;
        } else if !unified {
            set(memory, "memory.swappiness", 0)?;
        }
        set(pids, "pids.max", spec.limits.sandbox_tasks.min(MOST_TASKS))?;
        if spec.priority != Priority::Normal {
            self.divide_weight(LOW_PRIORITY)?;
        }
        Ok(())
    }

    /// Moving a process between cgroups waits out an RCU grace period, often longer than all the
    /// rest of a start. Version 2 avoids that when the process is born in this folder.
    pub fn birthplace(&self) -> Option<BorrowedFd<'_>> {
        self.birthplace.as_ref().map(AsFd::as_fd)
    }

    /// Version 1 avoids it when a thread moves itself, as thread 0.
    pub fn join(&self) -> io::Result<()> {
        if self.own.unified {
            Ok(())
        } else {
            self.own.folders().try_for_each(|folder| set(folder, "tasks", 0))
        }
    }

    pub fn holds_priority(&self) -> bool {
        self.own.cpu.is_some()
    }

    pub fn raise_priority(&self) -> io::Result<()> {
        self.divide_weight(1)
    }

    /// The limit at which the kernel has killed or refused something.
    pub fn breach(&self) -> io::Result<Option<Limit>> {
        let memory_events = if self.own.unified { "memory.events" } else { "memory.oom_control" };
        let kills = sum(&fs::read_to_string(self.own.memory.join(memory_events))?, &["oom_kill "]);
        let refusals = sum(&fs::read_to_string(self.own.pids.join("pids.events"))?, &["max "]);
        Ok((kills > 0).then_some(Limit::Memory).or((refusals > 0).then_some(Limit::Tasks)))
    }

    pub fn peak_memory(&self) -> io::Result<u64> {
        let read = |file| fs::read_to_string(self.own.memory.join(file));
        let bytes = match self.own.unified {
            // Before Linux 5.19 there is no peak, and the supervisor's highest reading serves.
            true => read("memory.peak").or_else(|_| read("memory.current")),
            false => read("memory.max_usage_in_bytes"),
        };
        bytes?.trim().parse().map_err(io::Error::other)
    }

    fn divide_weight(&self, divisor: u64) -> io::Result<()> {
        let (file, normal) = if self.own.unified { ("cpu.weight", 100) } else { ("cpu.shares", 1024) };
        self.own.cpu.as_ref().map_or(Ok(()), |cpu| set(cpu, file, normal / divisor))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        for folder in self.own.folders() {
            let _ = fs::remove_dir(folder);
            let _ = folder.parent().map(sweep);
        }
    }
}

/// Removes the cgroups of launchers that were themselves killed.
fn sweep(parent: &Path) -> io::Result<()> {
    for entry in fs::read_dir(parent)?.flatten() {
        let launcher = entry.file_name().to_str().and_then(|name| name.strip_prefix(PREFIX)?.parse().ok());
        if launcher.is_some_and(|pid| kill(Pid::from_raw(pid), None) == Err(Errno::ESRCH)) {
            let _ = fs::remove_dir(entry.path());
        }
    }
    Ok(())
}

fn set(folder: &Path, file: &str, value: impl ToString) -> io::Result<()> {
    File::options().write(true).open(folder.join(file))?.write_all(value.to_string().as_bytes())
}
