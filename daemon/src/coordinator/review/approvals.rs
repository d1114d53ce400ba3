//! A person's yes. It lands at once or, with `refresh`, waits for its turn and its builds.

use std::collections::HashSet;

use anteroom_schema::{
    Code, Error, JobId, ProjectName, Result,
    access::{Caller, Operation},
    api::{Approval, Job},
    build::BuildStatus,
    stage::{Event, Stage},
};
use unicode_normalization::UnicodeNormalization;

use crate::{
    coordinator::{
        Coordinator, blocking, given,
        jobs::snapshots::check_is_head,
        now,
        projects::mirrors::{Fetch, Tip},
    },
    store::{Approved, JobRow},
};

impl Coordinator {
    /// The job is `applied` unless the approval has `refresh`.
    pub async fn approve(&self, caller: &Caller, id: &JobId, approval: Approval) -> Result<Job> {
        caller.may(Operation::Approve)?;
        let (mut transition, tip) = self.hold_at_tip(id, Some(caller), Fetch::First).await?;
        let job = transition.job.clone();
        if let Some(named) = self.store.snapshot(id, &approval.snapshot_id).await?
            && tip.project.row.is_retired(&named.snapshot.mirror)
        {
            let detail = "the target was rewritten, or more of it was hidden, since that snapshot";
            let hint = "The job has been replayed onto a new mirror. Review it again once it is submitted.";
            return Err(Error::new(Code::TargetChanged, detail, hint));
        }
        job.stage.after(Event::Land)?;
        check_phrase(&job, &approval.confirmation)?;
        check_is_head(&job, &approval.snapshot_id, "The job changed after you loaded it. Review it again.")?;
        let message = given("message", approval.message)?.unwrap_or_else(|| job.requirement.clone());
        let approved = Approved { approver: caller.clone(), message, at: now() };
        let reason = given("overrideReason", approval.override_reason)?;

        let rebuilds = approval.refresh && scope_moved(&job, &tip).await?;
        let mut waits = false;
        match (self.builds_refusal(&job).await?, reason) {
            (Some(refusal), Some(reason)) => {
                transition.note("override_builds", format!("{reason} ({refusal})"))
            }
            (Some(pending), None) if approval.refresh && pending.code == Code::BuildsPending => waits = true,
            (Some(refusal), None) => return Err(refusal),
            // An override is for this very snapshot, so only an approval without one waits for those ahead of it.
            (None, _) if approval.refresh => {
                let others = self.store.approved_jobs(&job.project).await?;
                waits = others.iter().any(|other| other.branch == job.branch && other.id != *id);
            }
            (None, _) => (),
        }
        if !rebuilds && !waits {
            match self.land(&mut transition, &tip, &approved).await {
                Err(moved) if moved.code == Code::TargetChanged && approval.refresh => (),
                landed => return Ok(self.show_job(landed.map(|()| transition.release())?).await),
            }
        }

        transition.note(Operation::Approve, "to land when its turn comes and its builds have passed");
        transition.job.approval = Some(approved);
        if rebuilds {
            self.refresh_onto(&mut transition, &tip).await?;
        }
        self.commit(&mut transition).await?;
        drop((transition, tip));
        self.land_approved(&job.project).await?;
        self.get_job(caller, id).await
    }

    /// Lands a project's waiting approvals in order. One that waits for its builds holds back its branch's others.
    pub(in crate::coordinator) async fn land_approved(&self, project: &ProjectName) -> Result<()> {
        let _turn = self.approval_locks.exclusive(project.clone()).await;
        let mut held_back = HashSet::new();
        for job in self.store.approved_jobs(project).await? {
            if !held_back.contains(&job.branch) && !self.take_turn(&job.id).await? {
                held_back.insert(job.branch);
            }
        }
        Ok(())
    }

    /// False while the approval still waits.
    async fn take_turn(&self, id: &JobId) -> Result<bool> {
        // A target that keeps moving under it is left to a person.
        const ATTEMPTS: usize = 5;
        let mut refusal = None;
        for _ in 0..ATTEMPTS {
            match self.try_turn(id).await {
                Err(moved) if moved.code == Code::TargetChanged => refusal = Some(moved),
                Err(error) => {
                    refusal = Some(error);
                    break;
                }
                done => return done,
            }
        }
        let mut transition = self.lock_job(id, None).await?;
        if let (Some(approval), Some(refusal)) = (transition.job.approval.take(), refusal) {
            transition.note("approval_lapsed", refusal.detail.clone());
            // Authors read notices, and a refusal may name the reviewer's own files.
            let (name, code) = (approval.approver.name, refusal.code);
            let notice = format!(
                "{name}'s approval could not land ({code}); the audit trail says why. Approve again."
            );
            transition.job.notice = Some(notice);
            self.commit(&mut transition).await?;
        }
        Ok(true)
    }

    async fn try_turn(&self, id: &JobId) -> Result<bool> {
        let (mut transition, tip) = self.hold_at_tip(id, None, Fetch::First).await?;
        let Some(approved) = transition.job.approval.clone() else { return Ok(true) };
        if !self.tokens.is_live(&approved.approver.token_id) {
            return Err(Error::new(Code::Unauthenticated, "the approver's token has ended", ""));
        }
        transition.actor = Some(approved.approver.clone());
        if scope_moved(&transition.job, &tip).await? {
            self.refresh_onto(&mut transition, &tip).await?;
            self.commit(&mut transition).await?;
        }
        if transition.job.stage != Stage::AwaitingHumanApproval {
            return Ok(true);
        }
        match self.builds_refusal(&transition.job).await? {
            Some(pending) if pending.code == Code::BuildsPending => {
                if self.queue_missing_builds(&mut transition).await? {
                    self.commit(&mut transition).await?;
                }
                return Ok(false);
            }
            Some(failed) => {
                transition.step(Event::Withdraw, failed.detail.clone())?;
                transition.job.notice = Some(format!("The approval did not carry over: {failed}."));
                self.commit(&mut transition).await?;
            }
            None => match self.land(&mut transition, &tip, &approved).await {
                // The scope is as it was, but something else that the job changes has moved.
                Err(moved)
                    if moved.code == Code::TargetChanged && transition.job.head()?.base != tip.base =>
                {
                    self.refresh_onto(&mut transition, &tip).await?;
                    self.commit(&mut transition).await?;
                    return Err(moved);
                }
                landed => landed?,
            },
        }
        Ok(true)
    }

    /// Why the head's builds do not allow a landing, if they do not. A failure outweighs a wait.
    async fn builds_refusal(&self, job: &JobRow) -> Result<Option<Error>> {
        const OVERRIDE: &str = "or approve with an override reason, which is audited.";
        let mut pending = None;
        for kind in self.build_kinds(job).await? {
            let build = self.store.latest_build(&job.id, &job.head()?.id, kind).await?;
            let (detail, hint) = match build.map(|build| build.status) {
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

async fn scope_moved(job: &JobRow, tip: &Tip) -> Result<bool> {
    let (project, base, scoped) = (tip.project.clone(), tip.base.clone(), job.clone());
    let now = blocking(move || project.fingerprint(&scoped, &base)).await?;
    Ok(job.head.as_ref().is_none_or(|head| head.fingerprint != now))
}

/// A keyboard may compose an accent differently from the folder's name.
fn check_phrase(job: &JobRow, typed: &str) -> Result<()> {
    if typed.trim().nfc().eq(job.confirmation.trim().nfc()) {
        return Ok(());
    }
    let hint = format!("Type `{}` exactly.", job.confirmation);
    Err(Error::new(Code::WrongConfirmation, "that is not this job's phrase", hint))
}
