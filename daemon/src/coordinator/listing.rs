//! Jobs as their callers see them.

use std::collections::HashMap;

use anteroom_schema::{
    JobId, ObjectId, ProjectName, Result,
    access::Caller,
    api::{Job, Page, Paging},
};

use super::{Coordinator, blocking, not_found};
use crate::store::JobRow;

/// A target's tip: `Err` when the target cannot be read, `Ok(None)` when it has no commit.
type Tip = Result<Option<ObjectId>>;

impl Coordinator {
    pub async fn get_job(&self, caller: &Caller, id: &JobId) -> Result<Job> {
        Ok(self.show_job(self.job(caller, id).await?).await)
    }

    pub async fn list_jobs(
        &self,
        caller: &Caller,
        project: Option<&ProjectName>,
        paging: &Paging,
    ) -> Result<Page<Job>> {
        if let Some(name) = project {
            self.get_project(caller, name).await?;
        }
        let rows =
            self.store.jobs(project.or(caller.project.as_ref()), caller.only_jobs_of(), paging).await?;
        let mut tips = HashMap::new();
        for job in &rows.items {
            if !tips.contains_key(&job.project) {
                tips.insert(job.project.clone(), self.tip(&job.project).await);
            }
        }
        Ok(rows.map(|job| self.show_against(&tips[&job.project], job)))
    }

    pub(super) async fn job(&self, caller: &Caller, id: &JobId) -> Result<JobRow> {
        let job = self.store.job(id).await?;
        job.filter(|job| caller.sees_job(&job.project, &job.owner)).ok_or_else(|| not_found("job", id))
    }

    pub(super) async fn show_job(&self, job: JobRow) -> Job {
        self.show_against(&self.tip(&job.project).await, job)
    }

    async fn tip(&self, project: &ProjectName) -> Tip {
        let project = self.project(project).await?;
        blocking(move || project.mirror.target().tip()).await
    }

    /// `behind` is a hint, so a target that cannot be read leaves it false and the job readable.
    fn show_against(&self, tip: &Tip, job: JobRow) -> Job {
        let moved = matches!((tip, &job.head), (Ok(tip), Some(head)) if *tip != head.snapshot.base.target);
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
            stage: job.stage,
            snapshot_id,
            fingerprint,
            confirmation: job.confirmation,
            violations: job.violations,
            notice: job.notice,
            landed_commit: job.landed_commit,
            created_at: job.created_at,
            updated_at: job.updated_at,
        }
    }
}
