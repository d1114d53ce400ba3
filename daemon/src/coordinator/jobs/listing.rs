//! Jobs as their callers see them.

use std::collections::HashMap;

use anteroom_schema::{
    JobId, MirrorId, ObjectId, ProjectName, Result,
    access::{Caller, Role},
    api::{Job, JobFilter, Page, Paging},
};

use crate::{
    coordinator::{Coordinator, blocking, not_found, random},
    store::JobRow,
};

/// A target's tip: `Err` when the target cannot be read, `Ok(None)` when it has no commit.
type TargetTip = Result<Option<ObjectId>>;

impl Coordinator {
    pub async fn get_job(&self, caller: &Caller, id: &JobId) -> Result<Job> {
        Ok(self.show_job(self.current_job(caller, id).await?).await)
    }

    pub async fn list_jobs(
        &self,
        caller: &Caller,
        project: Option<&ProjectName>,
        filter: &JobFilter,
        paging: &Paging,
    ) -> Result<Page<Job>> {
        if let Some(name) = project {
            self.get_project(caller, name).await?;
        }
        if let Some(only) = &caller.only_job {
            return Ok(Page { items: vec![self.get_job(caller, only).await?], next_cursor: None });
        }
        let rows = self
            .store
            .jobs(
                project.map(std::slice::from_ref).or(caller.reach.names()),
                caller.only_jobs_of(),
                filter,
                paging,
            )
            .await?;
        let mut tips = HashMap::new();
        for job in &rows.items {
            let branch = (job.project.clone(), job.branch.clone());
            if !job.stage.is_final() && !tips.contains_key(&branch) {
                tips.insert(branch, self.tip(job).await);
            }
        }
        Ok(rows.map(|job| self.show_against(tips.get(&(job.project.clone(), job.branch.clone())), job)))
    }

    pub(in crate::coordinator) async fn job(&self, caller: &Caller, id: &JobId) -> Result<JobRow> {
        let job = self.store.job(id).await?;
        job.filter(|job| caller.sees_job(&job.id, &job.project, &job.owner))
            .ok_or_else(|| not_found("job", id))
    }

    /// The job as it is on the current mirror, for reading its snapshots.
    pub(in crate::coordinator) async fn current_job(&self, caller: &Caller, id: &JobId) -> Result<JobRow> {
        let job = self.job(caller, id).await?;
        if !self.needs_replay(&job).await? {
            return Ok(job);
        }
        // If it cannot move now, it can still be shown. Its snapshots stay out of reach.
        Ok(self.hold(id, Some(caller)).await.map_or(job, |transition| transition.release()))
    }

    /// Whether the caller may see something of a job's that rests on `mirror`.
    pub(in crate::coordinator) async fn sees(
        &self,
        caller: &Caller,
        job: &JobId,
        mirror: &MirrorId,
    ) -> Result<bool> {
        match self.store.job(job).await?.filter(|job| caller.sees_job(&job.id, &job.project, &job.owner)) {
            Some(job) => self.sees_mirror(caller, &job.project, mirror).await,
            None => Ok(false),
        }
    }

    /// `Some` for a caller who sees only what rests on this mirror. A branch without one gets an id that matches
    /// nothing.
    pub(in crate::coordinator) async fn visible_mirror(
        &self,
        caller: &Caller,
        job: &JobRow,
    ) -> Result<Option<MirrorId>> {
        let current = self.rules(&job.project).await?.row.mirror_of(&job.branch).cloned();
        Ok((caller.role != Role::Admin).then(|| current.unwrap_or_else(|| random().into())))
    }

    pub(in crate::coordinator) async fn show_job(&self, job: JobRow) -> Job {
        let tip = if job.stage.is_final() { None } else { Some(self.tip(&job).await) };
        self.show_against(tip.as_ref(), job)
    }

    async fn tip(&self, job: &JobRow) -> TargetTip {
        let target = self.target(&job.project, &job.branch).await?;
        blocking(move || target.tip()).await
    }

    /// `behind` is a hint, so a target that cannot be read leaves it false and the job readable.
    pub(super) fn show_against(&self, tip: Option<&TargetTip>, job: JobRow) -> Job {
        let moved =
            matches!((tip, &job.head), (Some(Ok(tip)), Some(head)) if *tip != head.snapshot.base.target);
        let base_snapshot_id = job.head().ok().map(|head| head.base.commit.clone());
        let landed = job.landed.as_ref();
        let (snapshot_id, fingerprint) = job.head.map(|head| (head.snapshot.id, head.fingerprint)).unzip();
        Job {
            git_url: format!("{}/git/jobs/{}.git", self.origins.url(), job.id),
            review_url: self.origins.review_url(&job.id),
            behind: moved && !job.stage.is_final(),
            active_build_id: job.active_build.filter(|_| !job.stage.is_final()),
            id: job.id,
            project: job.project,
            requirement: job.requirement,
            owner: job.owner_name,
            scope: job.scope,
            module: job.module.map(|module| module.name),
            scaffold: job.scaffold.and_then(|scaffolding| scaffolding.show()),
            branch: job.branch,
            stage: job.stage,
            base_snapshot_id,
            conflicts: job.conflicts,
            packages: job.packages.map(|resolution| resolution.added).unwrap_or_default(),
            pending_grant_ids: job.pending_grants,
            approved_by: job.approval.map(|approval| approval.approver.name),
            snapshot_id,
            fingerprint,
            confirmation: job.confirmation,
            violations: job.violations,
            notice: job.notice,
            landed_commit: landed.map(|landed| landed.commit.clone()),
            landed_branch: landed.and_then(|landed| landed.branch.clone()),
            pull_request_url: landed.and_then(|landed| landed.pull_request_url.clone()),
            reverts: job.reverts,
            created_at: job.created_at,
            updated_at: job.updated_at,
        }
    }
}
