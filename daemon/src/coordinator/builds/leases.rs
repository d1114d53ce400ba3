//! Leases: which worker runs which build, and what happens when it goes quiet.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock, atomic::AtomicU64},
    time::Duration,
};

use anteroom_schema::{
    BuildId, Code, Digest, Error, JobId, LeaseId, Result,
    api::BuildEvent,
    build::{BuildKind, BuildStatus, Progress},
    worker::Lease,
};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::{
    coordinator::{
        Coordinator, blocking,
        builds::{
            outage::Outage,
            queue::Worker,
            term::{Term, lease_lost},
        },
        locks::Locks,
        monitoring,
        projects::project::Project,
        random,
        watch::Change,
    },
    store::{BuildRow, Commit},
};

#[derive(Default)]
pub(in crate::coordinator) struct Leases {
    held: Mutex<HashMap<BuildId, Arc<Held>>>,
    /// Rings when a build may have become ready to lease.
    wake: Notify,
    /// Workers take turns at each kind, so that two never reach for one build.
    turns: Locks<BuildKind>,
    /// Whose build of each kind was leased last.
    last_owners: Mutex<HashMap<BuildKind, String>>,
    pub(super) outage: Outage,
}

/// A running build, as the daemon keeps it in memory.
pub(in crate::coordinator) struct Held {
    pub term: Term,
    pub build: BuildRow,
    pub source: Source,
    pub progress: Mutex<Option<Progress>>,
    pub logged_bytes: AtomicU64,
    pub inputs: OnceLock<Digest>,
}

/// Where a lease's files come from.
#[derive(Clone)]
pub(in crate::coordinator) struct Source {
    pub project: Project,
    pub job: Option<JobId>,
    pub snapshot: Commit,
}

impl Coordinator {
    pub(in crate::coordinator) async fn next_lease(
        self: &Arc<Self>,
        worker: &Worker,
        kind: BuildKind,
    ) -> Result<Lease> {
        loop {
            let allowed = async {
                self.outlast_outage(kind).await;
                if self.under_way.is_closed() {
                    std::future::pending().await
                }
            };
            worker.draining.run_until_cancelled(allowed).await.ok_or_else(draining)?;
            let woken = self.leases.wake.notified();
            // Taking a build is a transition, which must finish even if the worker hangs up.
            let (coordinator, taker) = (Arc::clone(self), worker.clone());
            let taking = self.work.spawn(async move { coordinator.take_build(taker, kind).await });
            match taking.await.map_err(|error| Error::internal(error.to_string()))?? {
                Some(lease) => return Ok(lease),
                None => worker.draining.run_until_cancelled(woken).await.ok_or_else(draining)?,
            }
            self.servers.hot_reloads_done().await;
        }
    }

    /// No worker outlives its connection, so after a restart nobody runs what the database says is running.
    pub(in crate::coordinator) async fn expire_orphans(&self) -> Result<()> {
        for build in self.store.running_builds().await? {
            self.expire(&build, "the daemon stopped while it ran").await?;
        }
        Ok(())
    }

    async fn take_build(self: Arc<Self>, worker: Worker, kind: BuildKind) -> Result<Option<Lease>> {
        let _turn = self.leases.turns.exclusive(kind).await;
        let last_owner = || self.leases.last_owners.lock().unwrap().get(&kind).cloned().unwrap_or_default();
        while let Some((owner, build)) = self.store.next_build(kind, &last_owner()).await? {
            self.check_worker(&worker)?;
            self.leases.last_owners.lock().unwrap().insert(kind, owner);
            // A job that is held for long, as by a slow landing, gives way to the next owner's.
            let free = self.job_locks.exclusive(build.job.clone());
            if tokio::time::timeout(Duration::from_millis(100), free).await.is_err() {
                continue;
            }
            match self.count_build(&build).await {
                Err(Error { code: Code::QuotaExceeded, detail, hint, .. }) => {
                    let summary = format!("The build did not start: {detail}. {hint}");
                    let explain = |build: &mut BuildRow| build.error_summary = Some(summary);
                    self.move_build(&build, None, BuildStatus::Cancelled, explain).await?;
                    continue;
                }
                counted => counted?,
            }
            let (source, lease) =
                match self.write_lease(random().into(), &build, self.path_base(&build)).await {
                    Ok(ready) => ready,
                    Err(error) => {
                        tracing::error!(build = %build.id, error = error.detail, "could not prepare a build");
                        let summary =
                            "The daemon could not read this snapshot or its project; its log says why.";
                        self.move_build(&build, None, BuildStatus::Running, |_| ()).await?;
                        self.move_build(&build, None, BuildStatus::Failed, |build| {
                            build.error_summary = Some(summary.into())
                        })
                        .await?;
                        continue;
                    }
                };
            let held = Arc::new(Held::new(lease.id.clone(), build, source, worker.clone()));
            // It is listed before it runs, so that a cancel which comes right after finds it.
            self.leases.held.lock().unwrap().insert(held.build.id.clone(), Arc::clone(&held));
            let started =
                self.move_build(&held.build, Some(&worker.caller), BuildStatus::Running, |_| ()).await;
            if started == Ok(true) {
                self.work.spawn(Arc::clone(&self).watch_lease(Arc::clone(&held)));
                if let Err(error) = self.name_missing_lfs(&held).await {
                    tracing::warn!(build = %held.build.id, error = error.detail, "could not name missing LFS files");
                }
                return Ok(Some(lease));
            }
            self.leases.end(&held.build.id);
            started?;
        }
        Ok(None)
    }

    pub(in crate::coordinator) fn check_worker(&self, worker: &Worker) -> Result<()> {
        if !self.tokens.is_live(&worker.caller.token_id) {
            worker.gone.cancel();
        }
        if worker.gone.is_cancelled() { Err(lease_lost()) } else { Ok(()) }
    }

    pub(in crate::coordinator) async fn write_lease(
        &self,
        id: LeaseId,
        build: &BuildRow,
        path_base: String,
    ) -> Result<(Source, Lease)> {
        let project = self.project_at(&build.project, &build.snapshot.mirror).await?;
        let (build, term) = (build.clone(), self.lease_term());
        blocking(move || {
            let changes = build.job.as_ref().map(|job| project.snapshot(job, &build.snapshot).changes());
            let config = &project.row.config;
            let (env, files) = match build.kind {
                BuildKind::Release => (config.release.env.clone(), Default::default()),
                _ => (config.preview.env.clone(), config.preview.files.clone()),
            };
            let lease = Lease {
                id,
                term_ms: term.as_millis() as u64,
                kind: build.kind,
                root: project.row.root.clone(),
                recipe: Arc::unwrap_or_clone(project.recipe(&build.snapshot.base)?),
                changes: changes.transpose()?.unwrap_or_default(),
                env,
                files,
                limits: config.limits.clone(),
                path_base,
                image: config.toolchain.clone(),
                packages: build.resolution.map(|resolution| resolution.request),
                scaffold: build.scaffold,
                missing_lfs: Digest::of_json(&project.mirror.missing_lfs(&build.snapshot.base)?),
                base_tree: build.snapshot.base.tree.clone(),
                project: build.project,
                build: build.id,
            };
            Ok((Source { project, job: build.job, snapshot: build.snapshot }, lease))
        })
        .await
    }

    async fn name_missing_lfs(&self, held: &Held) -> Result<()> {
        let (mirror, base) = (held.source.project.mirror.clone(), held.build.snapshot.base.clone());
        let missing = blocking(move || mirror.missing_lfs(&base)).await?;
        let line =
            |path| format!("{path} is a Git LFS pointer here: the target does not have its content.\n");
        let text: String = missing.iter().take(100).map(line).collect();
        if text.is_empty() { Ok(()) } else { self.append_log(held, text).await }
    }

    pub(in crate::coordinator) async fn append_log(&self, held: &Held, text: String) -> Result<()> {
        let (build, status) = (&held.build, BuildStatus::Running);
        let event = BuildEvent { build_id: build.id.clone(), status, text: Some(text), error_summary: None };
        self.store.commit([event.into()]).await?;
        self.announce(Change::Log { build: build.id.clone(), job: build.job.clone() });
        Ok(())
    }

    async fn watch_lease(self: Arc<Self>, held: Arc<Held>) {
        let _under_way = self.under_way.token();
        let Some(cause) = held.term.lapse(self.lease_term()).await else { return };
        while let Err(error) = self.expire(&held.build, cause).await {
            tracing::error!(build = %held.build.id, error = error.detail, "could not expire a build");
            if self.stop.run_until_cancelled(tokio::time::sleep(self.lease_term())).await.is_none() {
                break;
            }
        }
        self.leases.end(&held.build.id);
    }

    pub(super) async fn expire(&self, build: &BuildRow, cause: &str) -> Result<bool> {
        let explain =
            |build: &mut BuildRow| build.error_summary = Some(format!("The build expired: {cause}."));
        self.move_build(build, None, BuildStatus::Expired, explain).await
    }

    pub(in crate::coordinator) fn lease_term(&self) -> Duration {
        Duration::from_secs(self.settings.lease_seconds.get().into())
    }
}

impl Leases {
    /// Hears of builds whose new status has been committed.
    pub fn follow(&self, builds: &[BuildRow]) {
        builds.iter().for_each(monitoring::count_build);
        builds.iter().filter(|build| build.status.is_finished()).for_each(|build| self.end(&build.id));
        if builds.iter().any(|build| build.status != BuildStatus::Running) {
            self.wake.notify_waiters();
        }
    }

    pub fn held_by(&self, worker: &Worker, lease: &LeaseId) -> Result<Arc<Held>> {
        let held = self.held.lock().unwrap();
        held.values()
            .find(|held| held.term.id == *lease && held.term.worker.is(worker))
            .cloned()
            .ok_or_else(lease_lost)
    }

    pub fn progress(&self, build: &BuildId) -> Option<Progress> {
        self.held.lock().unwrap().get(build)?.progress.lock().unwrap().clone()
    }

    fn end(&self, build: &BuildId) {
        if let Some(held) = self.held.lock().unwrap().remove(build) {
            held.term.ended.cancel();
        }
    }
}

impl Held {
    fn new(id: LeaseId, build: BuildRow, source: Source, worker: Worker) -> Self {
        Self {
            term: Term::new(id, worker, CancellationToken::new()),
            build,
            source,
            progress: Mutex::default(),
            logged_bytes: AtomicU64::default(),
            inputs: OnceLock::new(),
        }
    }
}

fn draining() -> Error {
    Error::new(Code::Unavailable, "this worker is draining", "Finish the builds that it holds.")
}
