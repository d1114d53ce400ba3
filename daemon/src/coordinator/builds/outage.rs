//! Builds while the artifact store is away. One that meets the outage expires, so that it is not taken for the
//! author's failure and is queued again. Those that leave an artifact then wait until the store is back.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use anteroom_schema::{
    Code, Context, Result,
    build::{BuildKind, BuildStatus, Progress},
};
use tokio::sync::Mutex;

use crate::{
    coordinator::{
        Coordinator,
        builds::{leases::Held, term::lease_lost},
    },
    store::BuildRow,
};

const PROBE_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(in crate::coordinator) struct Outage {
    is_on: AtomicBool,
    /// However many workers wait, one of them probes.
    probing: Mutex<()>,
}

impl Coordinator {
    /// Passes on what the artifact store answered for a build, unless that was an outage, which ends the lease.
    pub(in crate::coordinator) async fn unless_outage<T>(
        self: &Arc<Self>,
        held: &Held,
        answer: Result<T>,
    ) -> Result<Result<T>> {
        if !answer.as_ref().is_err_and(|error| error.code == Code::StorageUnavailable) {
            return Ok(answer);
        }
        self.leases.outage.is_on.store(true, SeqCst);
        let (coordinator, build) = (Arc::clone(self), held.build.clone());
        let cause = "the daemon cannot use its artifact store";
        self.work
            .spawn(async move { coordinator.expire(&build, cause).await })
            .await
            .context("expire a build")??;
        Err(lease_lost())
    }

    /// Returns when builds of this kind can run.
    pub(in crate::coordinator) async fn outlast_outage(&self, kind: BuildKind) {
        let outage = &self.leases.outage;
        while outage.holds_back(kind) {
            let _turn = outage.probing.lock().await;
            if !outage.holds_back(kind) {
                break;
            }
            if self.artifacts.probe().await.is_ok() {
                tracing::info!("the artifact store is back");
                outage.is_on.store(false, SeqCst);
            } else {
                tokio::time::sleep(PROBE_EVERY).await;
            }
        }
    }
}

impl Outage {
    /// Says why a build is still queued.
    pub fn progress(&self, build: &BuildRow) -> Option<Progress> {
        let waits = build.status == BuildStatus::Queued && self.holds_back(build.kind);
        waits.then(|| Progress { step: "Waiting for the artifact store".into(), done: 0, total: None })
    }

    fn holds_back(&self, kind: BuildKind) -> bool {
        matches!(kind, BuildKind::Preview | BuildKind::Release) && self.is_on.load(SeqCst)
    }
}
