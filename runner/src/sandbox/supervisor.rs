//! The launcher's watch over a sandbox: it follows the worker's orders and ends the sandbox at a limit.

use std::{
    io, mem,
    os::fd::{AsFd, OwnedFd},
    time::Instant,
};

use anteroom_schema::{Result, build::Usage, limits::Limits};
use nix::{
    libc::SIGKILL,
    poll::{PollFd, PollFlags, poll},
    sys::{
        signal::{Signal, killpg},
        statvfs::fstatvfs,
    },
    unistd::Pid,
};

use super::{
    Ending, Exit, Limit,
    census::Census,
    cgroup::Cgroup,
    wire::{Finished, Order, Report, Wire},
};

/// Milliseconds between looks. With a cgroup the kernel holds the limits, and a look only names them.
const PAUSE_WITH_CGROUP: u16 = 100;
const PAUSE_WITHOUT: u16 = 20;
/// The kernel's memory for one tmpfs file, beside its content.
const INODE_BYTES: u64 = 1024;

pub struct Supervisor<'a> {
    limits: &'a Limits,
    cgroup: Option<&'a Cgroup>,
    census: Census,
    tmpfs: OwnedFd,
    started: Option<Instant>,
    usage: Usage,
    last_memory: u64,
    /// Whether it is known that nothing but process 1 is left.
    pub is_empty: bool,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        limits: &'a Limits,
        cgroup: Option<&'a Cgroup>,
        proc: &OwnedFd,
        tmpfs: &OwnedFd,
    ) -> io::Result<Self> {
        let (census, tmpfs) = (Census::new(proc.try_clone()?), tmpfs.try_clone()?);
        Ok(Self {
            limits,
            cgroup,
            census,
            tmpfs,
            started: None,
            usage: Usage::default(),
            last_memory: 0,
            is_empty: false,
        })
    }

    /// Returns when the sandbox should be killed. The inner error is the command's failure to start.
    pub fn watch(&mut self, worker: &Wire, init: &Wire, group: Pid) -> io::Result<Result<Exit>> {
        let pause = if self.cgroup.is_some() { PAUSE_WITH_CGROUP } else { PAUSE_WITHOUT };
        loop {
            let mut wires = [worker, init].map(|wire| PollFd::new(wire.0.as_fd(), PollFlags::POLLIN));
            poll(&mut wires, self.started.map(|_| pause))?;
            let [ordered, ended] = wires.map(|wire| wire.any() == Some(true));
            // Process 1 lingers after the command, so what that left behind is still there to be counted.
            let ending = if (ended || self.started.is_some())
                && let Some(limit) = self.breach()?
            {
                Some(Ok(Ending::Limit(limit)))
            } else if ended {
                let killed = Finished { ending: Ok(Ending::Signal(SIGKILL)), is_alone: false };
                let finished = init.receive().map_or(killed, |(finished, _)| finished);
                self.is_empty = finished.is_alone;
                Some(finished.ending)
            } else if ordered {
                self.obey(worker, init, group)?.map(Ok)
            } else {
                None
            };
            if let Some(ending) = ending {
                let usage = self.measure();
                return Ok(ending.map(|ending| Exit { ending, usage }));
            }
        }
    }

    fn obey(&mut self, worker: &Wire, init: &Wire, group: Pid) -> io::Result<Option<Ending>> {
        match worker.receive()?.0 {
            Order::Run => {
                self.started.get_or_insert_with(Instant::now);
                init.send(&(), &[])?;
            }
            Order::RaisePriority => self.cgroup.map_or(Ok(()), Cgroup::raise_priority)?,
            Order::Measure => worker.send(&Report::Usage(self.measure()), &[])?,
            // Process 1 leads the group, and the kernel spares it any signal that it does not handle.
            Order::Signal(number) => killpg(group, Signal::try_from(number)?)?,
            Order::Stop => return Ok(Some(Ending::Stopped)),
        }
        Ok(None)
    }

    fn breach(&mut self) -> io::Result<Option<Limit>> {
        let tmpfs = fstatvfs(&self.tmpfs)?;
        let (memory, breach) = match self.cgroup {
            Some(cgroup) => (cgroup.peak_memory()?, cgroup.breach()?),
            None => {
                let files = (tmpfs.blocks() - tmpfs.blocks_free()) * tmpfs.fragment_size()
                    + (tmpfs.files() - tmpfs.files_free()) * INODE_BYTES;
                let allowed = self.limits.sandbox_memory_bytes;
                let count = self.census.count(allowed.saturating_sub(files));
                // A child shows all its parent's memory between `vfork` and `exec`, so only what
                // lasts from one look to the next is held against the limit.
                let memory = files + count.memory;
                let lasting = memory.min(mem::replace(&mut self.last_memory, memory));
                let tasks = (count.tasks > self.limits.sandbox_tasks).then_some(Limit::Tasks);
                (memory, tasks.or((lasting > allowed).then_some(Limit::Memory)))
            }
        };
        self.usage.peak_memory_bytes = self.usage.peak_memory_bytes.max(memory);
        let full = tmpfs.blocks_free() == 0 || tmpfs.files_free() == 0;
        Ok(breach.or(full.then_some(Limit::Written)))
    }

    fn measure(&mut self) -> Usage {
        self.usage.wall_ms = self.started.map_or(0, |started| started.elapsed().as_millis() as u64);
        self.usage.cpu_ms = self.usage.cpu_ms.max(self.census.cpu_ms());
        self.usage
    }
}
