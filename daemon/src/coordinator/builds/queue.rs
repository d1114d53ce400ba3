//! A connected worker's view of the coordinator. Each call is checked against a lease that this worker holds.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anteroom_runner::{link, queue::Queue};
use anteroom_schema::{
    Code, Digest, Error, LeaseId, ObjectId, RepoPath, Result,
    access::Caller,
    artifact::ArtifactFile,
    build::{BuildKind, Progress, Usage},
    limits::KIB,
    server::ServerLease,
    worker::{Lease, Manifest, Outcome, Report},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::Notify,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::coordinator::{
    Coordinator, blocking,
    builds::{
        leases::{Held, Source},
        results::{check_size, shortened},
        term::{Term, lease_lost},
    },
    monitoring::WORKERS,
    servers::Lent,
};

/// One connection of one worker.
#[derive(Clone)]
pub(in crate::coordinator) struct Worker {
    pub caller: Arc<Caller>,
    pub gone: CancellationToken,
    /// Cancelled when it wants no more builds.
    pub draining: CancellationToken,
}

struct WorkerQueue {
    coordinator: Arc<Coordinator>,
    worker: Worker,
    pinged: Notify,
}

enum Leased {
    Build(Arc<Held>),
    Server(Arc<Lent>),
}

impl Coordinator {
    /// Serves a worker until its connection ends, which expires its leases.
    pub async fn serve_worker(
        self: Arc<Self>,
        caller: Caller,
        io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) {
        let worker = Worker {
            caller: Arc::new(caller),
            gone: self.stop.child_token(),
            draining: CancellationToken::new(),
        };
        tracing::debug!(worker = worker.caller.name, "connected");
        WORKERS.inc();
        let queue =
            Arc::new(WorkerQueue { coordinator: self, worker: worker.clone(), pinged: Notify::new() });
        tokio::select! {
            () = worker.gone.cancelled() => (),
            () = link::serve(io, Arc::clone(&queue)) => (),
            () = queue.silence() => {
                tracing::warn!(worker = worker.caller.name, "a worker has been silent for `lease_seconds`");
            }
        }
        worker.gone.cancel();
        WORKERS.dec();
        tracing::debug!(worker = worker.caller.name, "disconnected");
    }
}

impl Worker {
    pub fn is(&self, other: &Worker) -> bool {
        Arc::ptr_eq(&self.caller, &other.caller)
    }
}

impl Queue for WorkerQueue {
    async fn ping(&self) -> Result<u64> {
        self.pinged.notify_one();
        Ok(self.coordinator.lease_term().as_millis() as u64)
    }

    async fn drain(&self) -> Result<()> {
        self.worker.draining.cancel();
        Ok(())
    }

    async fn lease(&self, kind: BuildKind) -> Result<Lease> {
        self.coordinator.next_lease(&self.worker, kind).await
    }

    async fn renew(&self, lease: &LeaseId) -> Result<()> {
        self.leased(lease)?.term().renewed.notify_one();
        Ok(())
    }

    async fn ended(&self, lease: &LeaseId) {
        if let Ok(ended) = self.leased(lease).map(|leased| leased.term().ended.clone()) {
            ended.cancelled().await;
        }
    }

    async fn manifest(&self, lease: &LeaseId) -> Result<Manifest> {
        let Source { project, snapshot, .. } = self.leased(lease)?.source();
        blocking(move || project.mirror.manifest(&snapshot.base.tree)).await
    }

    async fn blobs(&self, lease: &LeaseId, blobs: Vec<ObjectId>) -> Result<Vec<Vec<u8>>> {
        let Source { project, job, .. } = self.leased(lease)?.source();
        blocking(move || {
            let repository = job.map(|job| project.repository(&job));
            let read = |id| repository.as_ref().map_or_else(|| project.mirror.blob(id), |job| job.blob(id));
            // A worker asks for a few MiB at a time, and its last file may be of any size.
            let (mut contents, mut bytes) = (Vec::new(), 0);
            for id in &blobs {
                if bytes > 16 << 20 {
                    return Err(Error::new(Code::TooLarge, "too many blobs at once", "Ask for fewer."));
                }
                bytes += contents.push_mut(read(id)?).len();
            }
            Ok(contents)
        })
        .await
    }

    async fn reuse(&self, lease: &LeaseId, environment: Digest) -> Result<bool> {
        let held = self.held(lease)?;
        let (build, project) = (&held.build, &held.source.project);
        let (recipe, config) = (project.recipe(&build.snapshot.base)?, &project.row.config);
        let built = (&build.project, &project.row.root, &build.snapshot.tree, build.kind);
        let inputs = Digest::of_json(&(
            built,
            recipe,
            environment,
            &config.preview.env,
            &config.preview.files,
            &config.limits,
        ));
        let earlier = self.coordinator.store.succeeded_with(held.inputs.get_or_init(|| inputs)).await?;
        let Some(earlier) = earlier.filter(|_| build.kind != BuildKind::Release) else { return Ok(false) };
        if !self.coordinator.pin_result(&held, &earlier).await? {
            return Ok(false);
        }
        self.log(lease, "The same inputs were built before, so that result is used.\n".into()).await?;
        self.coordinator.conclude(held, Ok(earlier.artifact), Usage::default(), earlier.toolchain).await?;
        Ok(true)
    }

    async fn log(&self, lease: &LeaseId, text: String) -> Result<()> {
        let held = match self.leased(lease)? {
            Leased::Build(held) => held,
            Leased::Server(lent) => {
                self.coordinator.log_server(&lent, text);
                return Ok(());
            }
        };
        // A worker keeps to the limit by itself, with a few lines of its own on top. This stops one that does not.
        let logged = held.logged_bytes.fetch_add(text.len() as u64, Ordering::Relaxed) + text.len() as u64;
        if logged > held.source.project.row.config.limits.log_bytes + 64 * KIB {
            return Ok(());
        }
        self.coordinator.append_log(&held, text).await
    }

    async fn progress(&self, lease: &LeaseId, progress: Option<Progress>) -> Result<()> {
        if let Leased::Build(held) = self.leased(lease)? {
            *held.progress.lock().unwrap() = progress;
        }
        Ok(())
    }

    async fn missing(&self, lease: &LeaseId, files: Vec<Digest>) -> Result<Vec<Digest>> {
        let held = self.held(lease)?;
        self.coordinator.pin(&held, files.clone()).await?;
        self.coordinator.unless_outage(&held, self.coordinator.artifacts.missing(files).await).await?
    }

    async fn upload(
        &self,
        lease: &LeaseId,
        file: ArtifactFile,
        content: impl AsyncRead + Send + Unpin,
    ) -> Result<()> {
        let held = self.held(lease)?;
        check_size(&held.source.project.row.config.limits, [&file].into_iter())?;
        self.coordinator
            .unless_outage(&held, self.coordinator.artifacts.put_file(&file, content).await)
            .await?
    }

    async fn finish(&self, lease: &LeaseId, report: Report) -> Result<()> {
        match (self.leased(lease)?, report) {
            (Leased::Build(held), report) => self.finish_build(held, report).await,
            (Leased::Server(lent), Report { outcome: Outcome::Failed { summary }, .. }) => {
                self.coordinator.server_crashed(&lent, shortened(summary));
                Ok(())
            }
            (Leased::Server(_), _) => Err(lease_lost()),
        }
    }

    async fn lease_server(&self) -> Result<ServerLease> {
        self.coordinator.next_server(&self.worker).await
    }

    async fn output(&self, lease: &LeaseId, path: RepoPath) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        self.coordinator.read_output(&*self.lent(lease)?, &path).await
    }

    async fn accept(&self, lease: &LeaseId) -> Result<impl AsyncRead + AsyncWrite + Send + use<>> {
        self.lent(lease)?.accept().await
    }

    async fn next_snapshot(&self, lease: &LeaseId) -> Result<Lease> {
        self.coordinator.next_snapshot(&*self.lent(lease)?).await
    }
}

impl WorkerQueue {
    async fn silence(&self) {
        self.pinged.notified().await;
        while timeout(self.coordinator.lease_term(), self.pinged.notified()).await.is_ok() {}
    }

    /// The worker renews its lease while it waits, so a result outlasts a full disk. Any other fault gets one more try.
    async fn finish_build(&self, held: Arc<Held>, report: Report) -> Result<()> {
        let mut is_first = true;
        loop {
            match self.coordinator.finish_build(Arc::clone(&held), report.clone()).await {
                Err(error)
                    if error.code == Code::StorageFull || (error.code == Code::Internal && is_first) =>
                {
                    if std::mem::take(&mut is_first) {
                        tracing::warn!(build = %held.build.id, error = error.detail, "could not record a result yet");
                    }
                    let pause = tokio::time::sleep(Duration::from_millis(500));
                    held.term.ended.run_until_cancelled(pause).await.ok_or_else(lease_lost)?;
                }
                finished => return finished,
            }
        }
    }

    fn held(&self, lease: &LeaseId) -> Result<Arc<Held>> {
        self.coordinator.check_worker(&self.worker)?;
        self.coordinator.leases.held_by(&self.worker, lease)
    }

    fn lent(&self, lease: &LeaseId) -> Result<Arc<Lent>> {
        self.coordinator.check_worker(&self.worker)?;
        self.coordinator.servers.lent_to(&self.worker, lease)
    }

    fn leased(&self, lease: &LeaseId) -> Result<Leased> {
        self.held(lease).map(Leased::Build).or_else(|_| self.lent(lease).map(Leased::Server))
    }
}

impl Leased {
    fn term(&self) -> &Term {
        match self {
            Self::Build(held) => &held.term,
            Self::Server(lent) => &lent.term,
        }
    }

    fn source(&self) -> Source {
        match self {
            Self::Build(held) => held.source.clone(),
            Self::Server(lent) => lent.source(),
        }
    }
}
