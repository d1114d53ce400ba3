//! Warm sandboxes, started ahead with a project's base. Each is taken once and never comes back, so none that
//! has held a job's files serves another.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use anteroom_schema::{Digest, Result, limits::MIB, worker::Manifest};
use tokio_util::task::AbortOnDropHandle;

use super::{plan::Plan, workspace::Workspace};
use crate::sandbox::Priority;

/// Memory of all spares together. Each counts as its tree and one idle process.
const BUDGET_BYTES: u64 = 1024 * MIB;
const PROCESS_BYTES: u64 = 200 * MIB;
const IDLE: Duration = Duration::from_secs(10 * 60);

/// At most one for each plan, oldest first.
#[derive(Default)]
pub struct Spares(Arc<Mutex<VecDeque<Spare>>>);

struct Spare {
    key: Digest,
    bytes: u64,
    workspace: AbortOnDropHandle<Result<Workspace>>,
    _expiry: AbortOnDropHandle<()>,
}

impl Spares {
    pub fn prepare(&self, plan: &Plan, base: &Arc<Manifest>) {
        let mut spares = self.0.lock().expect("no holder panics");
        if spares.iter().any(|spare| spare.key == plan.key) {
            return;
        }
        let bytes = PROCESS_BYTES.max(plan.warm_bytes) + base.values().map(|file| file.size).sum::<u64>();
        if bytes > BUDGET_BYTES {
            return;
        }
        while bytes + spares.iter().map(|spare| spare.bytes).sum::<u64>() > BUDGET_BYTES {
            spares.pop_front();
        }
        let (pool, key) = (Arc::downgrade(&self.0), plan.key.clone());
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(IDLE).await;
            if let Some(pool) = pool.upgrade() {
                pool.lock().expect("no holder panics").retain(|spare| spare.key != key);
            }
        });
        let mut plan = plan.clone();
        plan.spec.priority = Priority::LowUntilRaised;
        spares.push_back(Spare {
            key: plan.key.clone(),
            bytes,
            workspace: AbortOnDropHandle::new(tokio::spawn(Workspace::start(plan, base.clone()))),
            _expiry: AbortOnDropHandle::new(expiry),
        });
    }

    /// The plan's spare. One that is still warming up is ahead of a cold start all the same.
    pub async fn take(&self, plan: &Plan) -> Option<Workspace> {
        let Spare { workspace, .. } = {
            let mut spares = self.0.lock().expect("no holder panics");
            let at = spares.iter().position(|spare| spare.key == plan.key)?;
            spares.remove(at)?
        };
        // A spare that failed is no build's fault. If the cause lasts, the cold start meets and reports it.
        let mut workspace = workspace.await.ok()?.ok()?;
        workspace.is_alive().then_some(workspace)
    }
}
