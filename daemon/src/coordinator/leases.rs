//! Leases: which worker runs which build, and what happens when it goes quiet.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock, atomic::AtomicU64},
    time::Duration,
};

use anteroom_schema::{
    BuildId, Code, Digest, Error, LeaseId, Result,
    build::{BuildKind, BuildStatus, Progress},
    worker::Lease,
};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{Coordinator, blocking, project::Project, queue::Worker, random};
use crate::store::BuildRow;

#[derive(Default)]
pub(super) struct Leases {
    held: Mutex<HashMap<BuildId, Arc<Held>>>,
    /// Rings when a build may have become ready to lease.
    wake: Notify,
    /// Workers take turns, so that two never reach for one build.
    turn: tokio::sync::Mutex<()>,
}

/// A running build, as the daemon keeps it in memory.
pub(super) struct Held {
    pub id: LeaseId,
    pub build: BuildRow,
    pub project: Arc<Project>,
    pub worker: Worker,
    pub ended: CancellationToken,
    pub renewed: Notify,
    pub progress: Mutex<Option<Progress>>,
    pub logged_bytes: AtomicU64,
    pub inputs: OnceLock<Digest>,
}

impl Coordinator {
    pub(super) async fn next_lease(self: &Arc<Self>, worker: &Worker, kind: BuildKind) -> Result<Lease> {
        loop {
            let woken = self.leases.wake.notified();
            // Taking a build is a transition, which must finish even if the worker hangs up.
            let (coordinator, worker) = (Arc::clone(self), worker.clone());
            let taking = self.work.spawn(async move { coordinator.take_build(worker, kind).await });
            match taking.await.map_err(|error| Error::internal(error.to_string()))?? {
                Some(lease) => return Ok(lease),
                None => woken.await,
            }
        }
    }

    /// No worker outlives its connection, so after a restart nobody runs what the database says is running.
    pub(super) async fn expire_orphans(&self) -> Result<()> {
        for build in self.store.unfinished_builds(None).await? {
            self.expire(&build, "the daemon stopped while it ran").await?;
        }
        Ok(())
    }

    async fn take_build(self: Arc<Self>, worker: Worker, kind: BuildKind) -> Result<Option<Lease>> {
        let _turn = self.leases.turn.lock().await;
        while let Some(build) = self.store.next_build(kind).await? {
            if !self.tokens.is_live(&worker.caller.token_id) {
                worker.gone.cancel();
            }
            if worker.gone.is_cancelled() {
                return Err(lease_lost());
            }
            let (project, lease) = match self.write_lease(&build).await {
                Ok(ready) => ready,
                Err(error) => {
                    tracing::error!(build = %build.id, error = error.detail, "could not prepare a build");
                    let summary = "The daemon could not read this snapshot or its project; its log says why.";
                    self.move_build(&build, None, BuildStatus::Running, |_| ()).await?;
                    self.move_build(&build, None, BuildStatus::Failed, |build| {
                        build.error_summary = Some(summary.into())
                    })
                    .await?;
                    continue;
                }
            };
            let held = Arc::new(Held::new(lease.id.clone(), build, project, worker.clone()));
            // It is listed before it runs, so that a cancel which comes right after finds it.
            self.leases.held.lock().unwrap().insert(held.build.id.clone(), Arc::clone(&held));
            let started =
                self.move_build(&held.build, Some(&worker.caller), BuildStatus::Running, |_| ()).await;
            if started == Ok(true) {
                self.work.spawn(Arc::clone(&self).watch_lease(held));
                return Ok(Some(lease));
            }
            self.leases.end(&held.build.id);
            started?;
        }
        Ok(None)
    }

    async fn write_lease(&self, build: &BuildRow) -> Result<(Arc<Project>, Lease)> {
        let (project, build, term) = (self.project(&build.project).await?, build.clone(), self.lease_term());
        blocking(move || {
            let changes = build.job.as_ref().map(|job| project.snapshot(job, &build.snapshot).changes());
            let config = &project.row.config;
            let lease = Lease {
                id: random().into(),
                term_ms: term.as_millis() as u64,
                kind: build.kind,
                root: project.row.root.clone(),
                recipe: Arc::unwrap_or_clone(project.recipe(&build.snapshot.base)?),
                changes: changes.transpose()?.unwrap_or_default(),
                env: config.preview.env.clone(),
                files: config.preview.files.clone(),
                limits: config.limits.clone(),
                base_tree: build.snapshot.base.tree,
                project: build.project,
                build: build.id,
            };
            Ok((project, lease))
        })
        .await
    }

    async fn watch_lease(self: Arc<Self>, held: Arc<Held>) {
        let cause = loop {
            tokio::select! {
                () = held.ended.cancelled() => return,
                () = held.renewed.notified() => (),
                () = held.worker.gone.cancelled() => break "its worker's connection ended",
                () = tokio::time::sleep(self.lease_term()) => {
                    // A silent worker must not be handed the retry as well.
                    held.worker.gone.cancel();
                    break "its worker stayed silent for longer than `lease_seconds`";
                }
            }
        };
        while let Err(error) = self.expire(&held.build, cause).await {
            tracing::error!(build = %held.build.id, error = error.detail, "could not expire a build");
            if self.stop.run_until_cancelled(tokio::time::sleep(self.lease_term())).await.is_none() {
                break;
            }
        }
        self.leases.end(&held.build.id);
    }

    async fn expire(&self, build: &BuildRow, cause: &str) -> Result<bool> {
        let explain =
            |build: &mut BuildRow| build.error_summary = Some(format!("The build expired: {cause}."));
        self.move_build(build, None, BuildStatus::Expired, explain).await
    }

    fn lease_term(&self) -> Duration {
        Duration::from_secs(self.settings.lease_seconds.get().into())
    }
}

impl Leases {
    /// Hears of builds whose new status has been committed.
    pub fn follow(&self, builds: &[BuildRow]) {
        builds.iter().filter(|build| build.status.is_finished()).for_each(|build| self.end(&build.id));
        if builds.iter().any(|build| build.status != BuildStatus::Running) {
            self.wake.notify_waiters();
        }
    }

    pub fn held_by(&self, worker: &Worker, lease: &LeaseId) -> Result<Arc<Held>> {
        let held = self.held.lock().unwrap();
        held.values().find(|held| held.id == *lease && held.worker.is(worker)).cloned().ok_or_else(lease_lost)
    }

    pub fn progress(&self, build: &BuildId) -> Option<Progress> {
        self.held.lock().unwrap().get(build)?.progress.lock().unwrap().clone()
    }

    fn end(&self, build: &BuildId) {
        if let Some(held) = self.held.lock().unwrap().remove(build) {
            held.ended.cancel();
        }
    }
}

impl Held {
    fn new(id: LeaseId, build: BuildRow, project: Arc<Project>, worker: Worker) -> Self {
        Self {
            id,
            build,
            project,
            worker,
            ended: CancellationToken::new(),
            renewed: Notify::new(),
            progress: Mutex::default(),
            logged_bytes: AtomicU64::default(),
            inputs: OnceLock::new(),
        }
    }
}

pub(super) fn lease_lost() -> Error {
    Error::new(Code::LeaseLost, "this worker does not hold that lease", "Stop the build and ask for another.")
}
