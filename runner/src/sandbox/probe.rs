//! Finds out whether this machine can run a sandbox, by starting one.

use std::fmt;

use anteroom_schema::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::{sync::OnceCell, task::spawn_blocking};

use super::{Sandbox, Spec, cgroup::Hierarchy, forker, remedy};

/// The protections that differ from one machine to the next.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Protections {
    pub limits: Mechanism,
    pub landlock: bool,
}

/// What holds the limits on memory and tasks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mechanism {
    CgroupV2,
    CgroupV1,
    Supervisor,
}

/// Says what is in force, or fails with `no_sandbox` and the remedy.
pub async fn probe() -> Result<Protections> {
    Ok(working().await?.protections)
}

/// Where sandboxes get their cgroups, if anywhere.
pub(super) async fn hierarchy() -> Result<Option<Hierarchy>> {
    Ok(working().await?.hierarchy.clone())
}

struct Working {
    hierarchy: Option<Hierarchy>,
    protections: Protections,
}

/// Only success is remembered, so that a remedy takes effect without a restart.
async fn working() -> Result<&'static Working> {
    static WORKING: OnceCell<Working> = OnceCell::const_new();
    let find = async || {
        if let Some(hierarchy) = spawn_blocking(Hierarchy::find).await.context("look for cgroups")? {
            match attempt(Some(hierarchy)).await {
                Ok(working) => return Ok(working),
                Err(error) => tracing::debug!(%error, "no sandbox with cgroups"),
            }
        }
        attempt(None).await.inspect_err(|_| forker::dismiss()).map_err(remedy::no_sandbox)
    };
    WORKING.get_or_try_init(find).await
}

async fn attempt(hierarchy: Option<Hierarchy>) -> Result<Working> {
    let (mut sandbox, _) = Sandbox::start_in(hierarchy.clone(), Spec::default()).await?;
    sandbox.stop().await?;
    let limits = hierarchy.as_ref().map_or(Mechanism::Supervisor, Hierarchy::mechanism);
    Ok(Working { hierarchy, protections: Protections { limits, landlock: sandbox.landlock } })
}

impl fmt::Display for Protections {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layers =
            if self.landlock { "seccomp and Landlock" } else { "seccomp (this kernel has no Landlock)" };
        write!(f, "namespaces, {layers}; limits held by {}", self.limits)
    }
}

impl fmt::Display for Mechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CgroupV2 => "cgroup v2",
            Self::CgroupV1 => "cgroup v1",
            Self::Supervisor => "rlimits and the supervisor",
        })
    }
}
