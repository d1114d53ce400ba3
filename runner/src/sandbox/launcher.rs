//! The process outside each sandbox. It outlives a killed worker just long enough to clean up.

use std::{fs, io};

use anteroom_schema::{Context, Result};
use nix::{
    sys::{
        prctl,
        signal::{Signal, kill},
        wait::waitpid,
    },
    unistd::{Pid, setsid},
};

use super::{
    Exit, Limit,
    cgroup::Cgroup,
    identity::Operator,
    inside,
    supervisor::Supervisor,
    sys,
    wire::{Launch, Report, Wire},
};

pub fn launch(worker: &Wire) -> io::Result<()> {
    let (end, _remains) =
        run(worker).map_or_else(|error| (Err(error), None), |(exit, remains)| (Ok(exit), remains));
    worker.send(&Report::Ended(end), &[])
}

/// Process 1 and its cgroup, to be removed in this order.
type Remains = (Init, Option<Cgroup>);

/// Once this returns, no process of the command's lives. Taking the rest apart is a fifth of a short sandbox's life,
/// so that is left for after the report where it need not kill any.
fn run(worker: &Wire) -> Result<(Exit, Option<Remains>)> {
    setsid().context("leave the worker's session")?;
    prctl::set_name(c"sandbox").context("name the launcher")?;
    let (Launch { spec, hierarchy }, _) = worker.receive().context("read the sandbox's spec")?;
    let cgroup = hierarchy.map(|hierarchy| Cgroup::create(&hierarchy)).transpose();
    let cgroup = cgroup.context("create the sandbox's cgroup")?;
    let operator = Operator::current();

    let (wire, their_wire) = Wire::pair().context("create a socket pair")?;
    let forked = sys::fork_into_namespaces(cgroup.as_ref().and_then(Cgroup::birthplace));
    let Some(pid) = forked.context("create the sandbox's namespaces")? else {
        drop(wire);
        inside::init(&their_wire, &spec, operator, cgroup.as_ref());
    };
    drop(their_wire);
    let init = Init(pid);

    cgroup.iter().try_for_each(|cgroup| cgroup.limit(&spec)).context("limit the sandbox's cgroup")?;
    operator.map_ids(pid).context("map the sandbox's user")?;
    // When the whole machine is short of memory, builds go before the daemon does.
    fs::write(format!("/proc/{pid}/oom_score_adj"), "1000").context("rank the sandbox for the OOM killer")?;
    wire.send(&(), &[]).context("wake the sandbox")?;

    let ready = wire.receive::<Result<bool>>();
    let has_failed = !matches!(ready, Ok((Ok(_), _)));
    if has_failed && cgroup.as_ref().is_some_and(|cgroup| matches!(cgroup.breach(), Ok(Some(Limit::Memory))))
    {
        return Err(Limit::Memory.error(&spec.limits));
    }
    let (landlock, descriptors) = ready.context("hear from the sandbox")?;
    let ready = Report::Ready { landlock: landlock? };
    let supervisor = Supervisor::new(&spec.limits, cgroup.as_ref(), &descriptors[0], &descriptors[1]);
    worker.send(&ready, &descriptors[1..]).context("hand the sandbox over")?;
    // A copy of stdin left here would keep the command from ever reading its end.
    drop(descriptors);
    let watched = supervisor
        .and_then(|mut supervisor| Ok((supervisor.watch(worker, &wire, pid)?, supervisor.is_empty)));
    let (exit, is_empty) = watched.context("supervise the sandbox")?;
    Ok((exit?, is_empty.then_some((init, cgroup))))
}

/// Process 1 of the sandbox. The kernel lets it be reaped only after everything else inside.
struct Init(Pid);

impl Drop for Init {
    fn drop(&mut self) {
        let _ = kill(self.0, Signal::SIGKILL).and_then(|()| waitpid(self.0, None));
    }
}
