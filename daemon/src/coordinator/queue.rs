//! A connected worker's view of the coordinator. Each call is checked against a lease that this worker holds.

use std::sync::{Arc, atomic::Ordering};

use anteroom_runner::{link, queue::Queue};
use anteroom_schema::{
    Code, Context, Digest, Error, LeaseId, ObjectId, Result,
    access::Caller,
    api::BuildEvent,
    artifact::{Artifact, ArtifactFile},
    build::{BuildKind, BuildStatus, Progress, Usage},
    limits::{KIB, Limits},
    worker::{Lease, Manifest, Outcome, Report},
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use super::{
    Coordinator, blocking,
    leases::{Held, lease_lost},
    watch::Change,
};
use crate::store::BuildRow;

/// One connection of one worker.
#[derive(Clone)]
pub(super) struct Worker {
    pub caller: Arc<Caller>,
    pub gone: CancellationToken,
}

struct WorkerQueue {
    coordinator: Arc<Coordinator>,
    worker: Worker,
}

impl Coordinator {
    /// Serves a worker until its connection ends, which expires its leases.
    pub async fn serve_worker(
        self: Arc<Self>,
        caller: Caller,
        io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) {
        let worker = Worker { caller: Arc::new(caller), gone: self.stop.child_token() };
        tracing::debug!(worker = worker.caller.name, "connected");
        let queue = Arc::new(WorkerQueue { coordinator: self, worker: worker.clone() });
        worker.gone.run_until_cancelled(link::serve(io, queue)).await;
        worker.gone.cancel();
        tracing::debug!(worker = worker.caller.name, "disconnected");
    }
}

impl Worker {
    pub fn is(&self, other: &Worker) -> bool {
        Arc::ptr_eq(&self.caller, &other.caller)
    }
}

impl Queue for WorkerQueue {
    async fn lease(&self, kind: BuildKind) -> Result<Lease> {
        self.coordinator.next_lease(&self.worker, kind).await
    }

    async fn renew(&self, lease: &LeaseId) -> Result<()> {
        self.held(lease)?.renewed.notify_one();
        Ok(())
    }

    async fn ended(&self, lease: &LeaseId) {
        if let Ok(held) = self.held(lease) {
            held.ended.cancelled().await;
        }
    }

    async fn manifest(&self, lease: &LeaseId) -> Result<Manifest> {
        let held = self.held(lease)?;
        blocking(move || held.project.mirror.manifest(&held.build.snapshot.base.tree)).await
    }

    async fn blobs(&self, lease: &LeaseId, blobs: Vec<ObjectId>) -> Result<Vec<Vec<u8>>> {
        let held = self.held(lease)?;
        blocking(move || {
            let repository = held.build.job.as_ref().map(|job| held.project.repository(job));
            let read =
                |id| repository.as_ref().map_or_else(|| held.project.mirror.blob(id), |job| job.blob(id));
            blobs.iter().map(read).collect()
        })
        .await
    }

    async fn reuse(&self, lease: &LeaseId, environment: Digest) -> Result<bool> {
        let held = self.held(lease)?;
        let (build, project) = (&held.build, &held.project);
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
        let Some(earlier) = earlier else { return Ok(false) };
        self.log(lease, "The same inputs were built before, so that result is used.\n".into()).await?;
        self.conclude(held, Ok(earlier.artifact), Usage::default()).await?;
        Ok(true)
    }

    async fn log(&self, lease: &LeaseId, text: String) -> Result<()> {
        let held = self.held(lease)?;
        // A worker keeps to the limit by itself, with a few lines of its own on top. This stops one that does not.
        let logged = held.logged_bytes.fetch_add(text.len() as u64, Ordering::Relaxed) + text.len() as u64;
        if logged > held.project.row.config.limits.log_bytes + 64 * KIB {
            return Ok(());
        }
        let build_id = held.build.id.clone();
        let event =
            BuildEvent { build_id, status: BuildStatus::Running, text: Some(text), error_summary: None };
        self.coordinator.store.commit([event.into()]).await?;
        self.coordinator.announce(Change::Build(held.build.id.clone()));
        Ok(())
    }

    async fn progress(&self, lease: &LeaseId, progress: Option<Progress>) -> Result<()> {
        *self.held(lease)?.progress.lock().unwrap() = progress;
        Ok(())
    }

    async fn missing(&self, lease: &LeaseId, files: Vec<Digest>) -> Result<Vec<Digest>> {
        self.held(lease)?;
        self.coordinator.artifacts.missing(files).await
    }

    async fn upload(
        &self,
        lease: &LeaseId,
        file: ArtifactFile,
        content: impl AsyncRead + Send + Unpin,
    ) -> Result<()> {
        check_size(&self.held(lease)?.project.row.config.limits, [&file].into_iter())?;
        self.coordinator.artifacts.put_file(&file, content).await
    }

    async fn finish(&self, lease: &LeaseId, report: Report) -> Result<()> {
        let held = self.held(lease)?;
        let result = match report.outcome {
            Outcome::Succeeded { artifact } => self.keep(&held, artifact).await.map_err(|error| {
                tracing::error!(build = %held.build.id, error = error.detail, "could not keep an artifact");
                format!("The artifact could not be kept ({}); the daemon's log says why.", error.code)
            }),
            Outcome::Failed { mut summary } => {
                summary.truncate(summary.floor_char_boundary(8 * KIB as usize));
                let mentions = self.coordinator.hidden_mentions(&held, &summary).await?;
                Err(summary + &mentions)
            }
        };
        self.conclude(held, result, report.usage).await
    }
}

impl WorkerQueue {
    fn held(&self, lease: &LeaseId) -> Result<Arc<Held>> {
        if !self.coordinator.tokens.is_live(&self.worker.caller.token_id) {
            self.worker.gone.cancel();
            return Err(lease_lost());
        }
        self.coordinator.leases.held_by(&self.worker, lease)
    }

    /// Stores a preview's index, once all that it lists is there.
    async fn keep(&self, held: &Held, artifact: Option<Artifact>) -> Result<Option<Digest>> {
        if held.build.kind != BuildKind::Preview {
            return Ok(None);
        }
        let artifact = artifact.ok_or_else(|| Error::internal("a preview build reported no artifact"))?;
        check_size(&held.project.row.config.limits, artifact.files.values())?;
        let artifacts = &self.coordinator.artifacts;
        let listed = artifact.files.values().map(|file| file.digest.clone()).collect();
        match artifacts.missing(listed).await?.first() {
            Some(digest) => Err(Error::internal(format!("the artifact's file {digest} was never uploaded"))),
            None => artifacts.put_index(artifact).await.map(Some),
        }
    }

    /// `result` is the artifact, or the error summary.
    async fn conclude(
        &self,
        held: Arc<Held>,
        result: Result<Option<Digest>, String>,
        usage: Usage,
    ) -> Result<()> {
        let coordinator = Arc::clone(&self.coordinator);
        let record = self.coordinator.work.spawn(async move {
            let status = if result.is_ok() { BuildStatus::Succeeded } else { BuildStatus::Failed };
            let fill = |build: &mut BuildRow| {
                (build.usage, build.inputs) = (Some(usage), held.inputs.get().cloned());
                match result {
                    Ok(artifact) => build.artifact = artifact,
                    Err(summary) => build.error_summary = Some(summary),
                }
            };
            coordinator.move_build(&held.build, Some(&held.worker.caller), status, fill).await
        });
        if record.await.context("record a build's result")?? { Ok(()) } else { Err(lease_lost()) }
    }
}

fn check_size<'a>(limits: &Limits, files: impl ExactSizeIterator<Item = &'a ArtifactFile>) -> Result<()> {
    let count = files.len() as u64;
    let bytes = files.fold(0, |sum: u64, file| sum.saturating_add(file.size));
    if count <= limits.artifact_files && bytes <= limits.artifact_bytes {
        return Ok(());
    }
    let detail = "the artifact is past `limits.artifact_files` or `limits.artifact_bytes`";
    Err(Error::new(Code::LimitReached, detail, "Make the output smaller, or raise the limit."))
}
