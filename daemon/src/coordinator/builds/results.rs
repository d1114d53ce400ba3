//! What a worker's report makes of a build. One whose preview is a server succeeds only once that server listens.

use std::sync::Arc;

use anteroom_schema::{
    Code, Context, Digest, Error, Result,
    artifact::{Artifact, ArtifactFile},
    build::{BuildKind, BuildStatus, Usage},
    limits::{KIB, Limits},
    worker::{Outcome, Report},
};

use crate::{
    coordinator::{
        Coordinator,
        builds::{leases::Held, term::lease_lost},
    },
    store::BuildRow,
};

impl Coordinator {
    pub(in crate::coordinator) async fn finish_build(
        self: &Arc<Self>,
        held: Arc<Held>,
        report: Report,
    ) -> Result<()> {
        let Report { outcome, usage, toolchain } = report;
        let result = match outcome {
            Outcome::Succeeded { artifact } => {
                let kept = self.keep_artifact(&held, artifact).await;
                self.unless_outage(&held, kept).await?.map_err(|error| {
                tracing::error!(build = %held.build.id, error = error.detail, "could not keep an artifact");
                format!("The artifact could not be kept ({}); the daemon's log says why.", error.code)
            })
            }
            Outcome::Resolved { files, added } => {
                let (coordinator, build) = (Arc::clone(self), BuildRow { toolchain, ..held.build.clone() });
                let record = async move { coordinator.finish_resolution(&build, files, added, usage).await };
                return self.work.spawn(record).await.context("record a build's result")?;
            }
            Outcome::Scaffolded { files } => {
                let (coordinator, build) = (Arc::clone(self), BuildRow { toolchain, ..held.build.clone() });
                let record = async move { coordinator.finish_scaffold(&build, files, usage).await };
                return self.work.spawn(record).await.context("record a build's result")?;
            }
            Outcome::Failed { summary } => {
                let summary = shortened(summary);
                let mentions = self.hidden_mentions(&held, &summary).await?;
                Err(summary + &mentions)
            }
        };
        self.conclude(held, result, usage, toolchain).await
    }

    /// `result` is the artifact, or the error summary.
    pub(in crate::coordinator) async fn conclude(
        self: &Arc<Self>,
        held: Arc<Held>,
        mut result: Result<Option<Digest>, String>,
        usage: Usage,
        toolchain: Option<String>,
    ) -> Result<()> {
        let has_server = !held.source.project.recipe(&held.build.snapshot.base)?.serve.is_empty();
        let serves = has_server && matches!(result, Ok(Some(_)));
        if serves {
            let build = BuildRow { artifact: result.clone().unwrap_or_default(), ..held.build.clone() };
            let proved = held.term.ended.run_until_cancelled(self.prove_server(&build)).await;
            if let Err(Error { detail, .. }) = proved.ok_or_else(lease_lost)? {
                // The server may have failed for want of its files.
                let _ = self.unless_outage(&held, self.artifacts.probe().await).await?;
                self.append_log(&held, format!("{detail}\n")).await?;
                let mentions = self.hidden_mentions(&held, &detail).await?;
                result = Err(detail + &mentions);
            }
        }
        let coordinator = Arc::clone(self);
        let record = self.work.spawn(async move {
            let status = if result.is_ok() { BuildStatus::Succeeded } else { BuildStatus::Failed };
            let fill = |build: &mut BuildRow| {
                (build.usage, build.inputs, build.toolchain) =
                    (Some(usage), held.inputs.get().cloned(), toolchain);
                match result {
                    Ok(artifact) => (build.artifact, build.serves) = (artifact, serves),
                    Err(summary) => build.error_summary = Some(summary),
                }
            };
            coordinator.move_build(&held.build, Some(&held.term.worker.caller), status, fill).await
        });
        if record.await.context("record a build's result")?? { Ok(()) } else { Err(lease_lost()) }
    }

    /// Stores an artifact's index, once all that it lists is there.
    async fn keep_artifact(&self, held: &Arc<Held>, artifact: Option<Artifact>) -> Result<Option<Digest>> {
        if !matches!(held.build.kind, BuildKind::Preview | BuildKind::Release) {
            return Ok(None);
        }
        let artifact = artifact.ok_or_else(|| Error::internal("the build reported no artifact"))?;
        check_size(&held.source.project.row.config.limits, artifact.files.values())?;
        self.disk_grew(&held.build.project, artifact.files.values().map(|file| file.size).sum());
        let listed = Vec::from_iter(artifact.files.values().map(|file| file.digest.clone()));
        self.pin(held, listed.iter().cloned().chain([Digest::of_json(&artifact)]).collect()).await?;
        match self.artifacts.missing(listed).await?.first() {
            Some(digest) => Err(Error::internal(format!("the artifact's file {digest} was never uploaded"))),
            None => self.artifacts.put_index(artifact).await.map(Some),
        }
    }
}

pub(in crate::coordinator) fn shortened(mut summary: String) -> String {
    summary.truncate(summary.floor_char_boundary(8 * KIB as usize));
    summary
}

pub(in crate::coordinator) fn check_size<'a>(
    limits: &Limits,
    files: impl ExactSizeIterator<Item = &'a ArtifactFile>,
) -> Result<()> {
    let count = files.len() as u64;
    let bytes = files.fold(0, |sum: u64, file| sum.saturating_add(file.size));
    if count <= limits.artifact_files && bytes <= limits.artifact_bytes {
        return Ok(());
    }
    let detail = "the artifact is past `limits.artifact_files` or `limits.artifact_bytes`";
    Err(Error::new(Code::LimitReached, detail, "Make the output smaller, or raise the limit."))
}
