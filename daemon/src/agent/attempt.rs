//! One plan's way through the gate and the builds.

use std::{sync::Arc, time::Duration};

use anteroom_schema::{
    BuildId, Code, Error, ObjectId, Result,
    access::Operation,
    api::{Build, NewBuild, Patch, PatchAnswer, Pending, StepKind},
    build::{BuildKind, BuildStatus},
};
use genai::chat::ToolCall;

use super::{Agent, Outcome, context::describe, plan::Plan};
use crate::{
    coordinator::{OpenTurn, Subject},
    mcp,
};

impl Agent {
    pub(super) async fn attempt(&mut self, calls: &[&ToolCall]) -> Result<Outcome> {
        let plans = calls.iter().map(|call| mcp::read_arguments::<Plan>(call.fn_arguments.clone()));
        let (summary, mut operations, message) = match plans.collect::<Result<Vec<_>>>() {
            Err(error) => return Ok(Outcome::Complaint(format!("Nothing was applied: {error}."))),
            Ok(plans) => {
                let summary = plans.iter().map(|plan| plan.summary.as_str()).collect::<Vec<_>>().join("; ");
                let message =
                    plans.iter().find_map(|plan| plan.message.clone()).unwrap_or_else(|| summary.clone());
                (summary, plans.into_iter().flat_map(|plan| plan.operations).collect::<Vec<_>>(), message)
            }
        };
        self.open.check().await?;
        if let Some(complaint) = self.seen.guard(&self.open, &mut operations).await? {
            return Ok(Outcome::Complaint(complaint));
        }
        self.step(StepKind::Patching, format!("{summary:.200}")).await?;

        let parent = self.head().await?;
        let patch =
            Patch { summary: summary.clone(), operations: operations.clone(), base_snapshot_id: None };
        let snapshot = match self.send(patch).await {
            Ok(PatchAnswer::Patched(patched)) => patched.snapshot_id,
            Ok(PatchAnswer::Pending(Pending { build_id: Some(build), .. })) => {
                match self.wait(build).await? {
                    resolved if resolved.status == BuildStatus::Succeeded => self.head().await?,
                    failed => {
                        return Ok(Outcome::Complaint(format!("Nothing was applied. {}", describe(&failed))));
                    }
                }
            }
            Ok(PatchAnswer::Pending(pending)) => {
                (self.open.turn.grant_id, self.open.turn.patch_summary) = (pending.grant_id, Some(summary));
                return Ok(Outcome::Done(format!(
                    "{message}\n\nThis needs a package that a reviewer must allow first."
                )));
            }
            Err(error)
                if error.is_fault() || matches!(error.code, Code::WrongStage | Code::QuotaExceeded) =>
            {
                return Err(error);
            }
            Err(mut refusal) => {
                if refusal.code == Code::HashMismatch {
                    refusal.hint =
                        "The person has edited that file. Read it again, and keep their change.".into();
                }
                self.open.turn.validation_errors = refusal.violations.clone();
                return Ok(Outcome::Complaint(complaint_about("Nothing was applied", &refusal)));
            }
        };
        let turn = &mut self.open.turn;
        (turn.snapshot_id, turn.build_id, turn.patch_summary) = (Some(snapshot.clone()), None, Some(summary));
        turn.validation_errors.clear();
        self.seen.note_written(&self.open, &snapshot, &parent, &operations).await?;
        self.judge(&snapshot, message).await
    }

    /// Through the same door as a patch from outside, so a refusal is audited and a cancel cannot cut it in half.
    async fn send(&self, patch: Patch) -> Result<PatchAnswer> {
        let OpenTurn { coordinator, author, turn, .. } = &self.open;
        let (daemon, me, job) = (Arc::clone(coordinator), author.clone(), turn.job_id.clone());
        let subject = Some(Subject::Job(job.clone()));
        let apply = async move { daemon.apply_patch(&me, &job, patch).await };
        Arc::clone(coordinator).perform(author.clone(), Operation::ApplyPatch, subject, true, apply).await
    }

    /// Waits for the snapshot's builds, and says whether the model has anything to repair.
    async fn judge(&mut self, snapshot: &ObjectId, mut message: String) -> Result<Outcome> {
        let (daemon, me, id) =
            (Arc::clone(&self.open.coordinator), self.open.author.clone(), self.open.turn.job_id.clone());
        let job = daemon.get_job(&me, &id).await?;
        if job.snapshot_id.as_ref() == Some(snapshot) && !job.violations.is_empty() {
            self.open.turn.validation_errors = job.violations.clone();
            return Ok(Outcome::Complaint(complaint_about(
                "The patch was applied, but is not valid",
                &Error::invalid_snapshot(job.violations),
            )));
        }
        let mut builds = daemon.head_builds(&me, &id).await?;
        builds.retain(|build| build.snapshot_id == *snapshot);
        self.open.turn.build_id = builds.first().map(|build| build.id.clone());
        for build in builds {
            let build = self.wait(build.id).await?;
            match build.status {
                BuildStatus::Succeeded => (),
                BuildStatus::Failed if self.fails_on_base(&build).await? => {
                    message += "\n\nThe check fails, exactly as it did before this job.";
                }
                BuildStatus::Failed => {
                    return Ok(Outcome::Complaint(format!("The patch was applied. {}", describe(&build))));
                }
                status => {
                    let cause = build.error_summary.map(|cause| format!(" {cause}")).unwrap_or_default();
                    return Ok(Outcome::Done(format!(
                        "{message}\n\nIts {} build ended as {status}, with no result.{cause}",
                        build.kind
                    )));
                }
            }
        }
        Ok(Outcome::Done(message))
    }

    async fn fails_on_base(&mut self, build: &Build) -> Result<bool> {
        if build.kind != BuildKind::Check {
            return Ok(false);
        }
        let OpenTurn { coordinator: daemon, author: me, turn, .. } = &self.open;
        let base = daemon.build(me, &turn.job_id, NewBuild { kind: Some(build.kind), base: true }).await?;
        Ok(self.wait(base.id).await?.error_summary == build.error_summary)
    }

    async fn wait(&mut self, id: BuildId) -> Result<Build> {
        let (daemon, me) = (Arc::clone(&self.open.coordinator), self.open.author.clone());
        let build = daemon.get_build(&me, &id).await?;
        self.open.turn.build_ids.push(build.id);
        self.step(StepKind::Building, format!("Running the {} build", build.kind)).await?;
        // Time for the queue, an install and the build itself.
        let patience = Duration::from_secs(
            3 * daemon.get_project(&me, &build.project).await?.config.limits.build_seconds,
        );
        let late = |_| {
            Error::new(Code::Unavailable, "no worker finished the build", "Check that a worker is running.")
        };
        tokio::time::timeout(patience, daemon.finished_build(&me, &id)).await.map_err(late)?
    }

    async fn head(&self) -> Result<ObjectId> {
        self.open
            .coordinator
            .get_job(&self.open.author, &self.open.turn.job_id)
            .await?
            .snapshot_id
            .ok_or_else(Error::no_snapshot)
    }
}

fn complaint_about(what: &str, refusal: &Error) -> String {
    let reasons = refusal.violations.iter().take(30).filter(|_| refusal.violations.len() > 1);
    format!(
        "{what}: {refusal}.{}\n{}",
        reasons.map(|reason| format!("\n{reason}")).collect::<String>(),
        refusal.hint
    )
}
