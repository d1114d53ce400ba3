//! Approval: the only way to the target. The journal is saved before anything there moves, and resolved before
//! the job takes another transition.

use anteroom_gitops::{self as gitops, Approved, Recovery};
use anteroom_schema::{
    Code, Error, JobId, ObjectId, Result,
    access::{Caller, Operation},
    api::{Approval, Job},
    build::BuildStatus,
    stage::{Event, Stage},
};
use unicode_normalization::UnicodeNormalization;

use super::{Coordinator, blocking, check_text, now, snapshots::check_is_head, transition::Transition};
use crate::store::{JobRow, Landing};

impl Coordinator {
    pub async fn approve(&self, caller: &Caller, id: &JobId, approval: Approval) -> Result<Job> {
        caller.may(Operation::Approve)?;
        let mut transition = self.hold(id, Some(caller)).await?;
        let job = transition.job.clone();
        job.stage.after(Event::Land)?;
        check_phrase(&job, &approval.confirmation)?;
        check_is_head(&job, &approval.snapshot_id, "The job changed after you loaded it. Review it again.")?;
        let message = given("message", approval.message)?.unwrap_or_else(|| job.requirement.clone());
        if let Some(refusal) = self.builds_refusal(&job).await? {
            let reason = given("overrideReason", approval.override_reason)?.ok_or_else(|| refusal.clone())?;
            transition.note("override_builds", format!("{reason} ({refusal})"));
        }

        let project = self.project(&job.project).await?;
        let _target = self.target_locks.exclusive(project.mirror.target().identity()).await;
        let approver = caller.name.clone();
        let prepared = blocking(move || {
            let approved = Approved {
                job: &job.id,
                scope: &job.scope,
                message: &message,
                approver: &approver,
                time: now(),
            };
            gitops::Landing::prepare(&project.snapshot(&job.id, job.head()?), &project.policy, approved)
        });
        let landing = prepared.await?;

        transition.job.landing =
            Some(Landing { journal: landing.journal().clone(), approver: caller.clone() });
        transition.note(Operation::Approve, "");
        self.commit(&mut transition).await?;

        match blocking(move || landing.commit()).await {
            Ok(commit) => self.record_landed(&mut transition, commit).await?,
            Err(error) => {
                self.recover(&mut transition).await?;
                if transition.job.stage != Stage::Applied {
                    return Err(error);
                }
            }
        }
        Ok(self.show_job(transition.release()).await)
    }

    /// Finishes or gives up a landing that was cut off, if the job has one.
    pub(super) async fn resolve_landing(&self, transition: &mut Transition) -> Result<()> {
        if transition.job.landing.is_none() {
            return Ok(());
        }
        let project = self.project(&transition.job.project).await?;
        let _target = self.target_locks.exclusive(project.mirror.target().identity()).await;
        self.recover(transition).await
    }

    /// The caller holds the target's lock.
    async fn recover(&self, transition: &mut Transition) -> Result<()> {
        let Some(Landing { journal, approver }) = transition.job.landing.clone() else { return Ok(()) };
        let project = self.project(&transition.job.project).await?;
        match blocking(move || gitops::recover(project.mirror.target(), &journal)).await? {
            Recovery::Applied { commit } => {
                transition.actor = Some(approver);
                self.record_landed(transition, commit).await
            }
            Recovery::NotLanded { notice } => {
                transition.job.landing = None;
                transition.note("landing_abandoned", notice.clone());
                transition.job.notice = Some(notice);
                self.commit(transition).await
            }
        }
    }

    async fn record_landed(&self, transition: &mut Transition, commit: ObjectId) -> Result<()> {
        transition.step(Event::Land, commit.to_string())?;
        tracing::info!(job = %transition.job.id, %commit, "landed");
        let job = &mut transition.job;
        (job.landing, job.notice, job.landed_commit) = (None, None, Some(commit));
        self.end_builds(transition, BuildStatus::Cancelled).await?;
        self.commit(transition).await
    }

    /// Why the head's builds do not allow a landing, if they do not. A failure outweighs a wait.
    async fn builds_refusal(&self, job: &JobRow) -> Result<Option<Error>> {
        const OVERRIDE: &str = "or approve with an override reason, which is audited.";
        let mut pending = None;
        for kind in self.build_kinds(job).await? {
            let (detail, hint) = match self.latest_build(job, kind).await?.map(|build| build.status) {
                Some(BuildStatus::Succeeded) => continue,
                Some(status) if status.is_finished() => {
                    let detail = format!("the snapshot's {kind} build ended as {status}");
                    let hint = format!("Have the author mend it, build it again, {OVERRIDE}");
                    return Ok(Some(Error::new(Code::BuildsFailed, detail, hint)));
                }
                Some(status) => (format!("the snapshot's {kind} build is still {status}"), "Wait for it"),
                None => (format!("the snapshot has no {kind} build"), "Build it"),
            };
            pending.get_or_insert(Error::new(Code::BuildsPending, detail, format!("{hint}, {OVERRIDE}")));
        }
        Ok(pending)
    }
}

/// A keyboard may compose an accent differently from the folder's name.
fn check_phrase(job: &JobRow, typed: &str) -> Result<()> {
    if typed.trim().nfc().eq(job.confirmation.trim().nfc()) {
        return Ok(());
    }
    let hint = format!("Type `{}` exactly.", job.confirmation);
    Err(Error::new(Code::WrongConfirmation, "that is not this job's phrase", hint))
}

/// Blank text counts as none.
fn given(field: &str, text: Option<String>) -> Result<Option<String>> {
    text.filter(|text| !text.trim().is_empty())
        .map(|text| check_text(field, &text).map(|()| text))
        .transpose()
}
