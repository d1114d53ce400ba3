//! Links to previews, and the addresses that they lead to.

mod shares;
mod sites;

use std::time::Duration;

use anteroom_schema::{
    BuildId, Code, Error, JobId, ProjectName, Result,
    access::Caller,
    api::{Link, NewPreviewLink, PreviewMode},
    build::BuildKind,
};

pub(super) use self::sites::Sites;
use super::{Coordinator, not_found, now};
use crate::store::{BuildRow, JobRow};

impl Coordinator {
    pub async fn get_preview(&self, caller: &Caller, job: &JobId, new: NewPreviewLink) -> Result<Link> {
        let job = self.job_to_preview(caller, job).await?;
        let label = match (new.mode, new.build_id) {
            (Some(PreviewMode::Dev), Some(_)) => {
                let detail = "a dev server follows the job's head, and shows no build";
                return Err(Error::new(Code::InvalidRequest, detail, "Leave out `buildId` or `mode`."));
            }
            (Some(PreviewMode::Dev), None) => self.start_dev(&job).await.map(|()| self.dev_label(&job.id))?,
            (_, build) => self.preview_label(caller, &job, build.as_ref()).await?,
        };
        self.link(caller, &job.project, &label).await
    }

    /// Only what is served needs a base of its own, and without one a check's result can be reused.
    pub(super) fn path_base(&self, build: &BuildRow) -> String {
        match build.kind {
            BuildKind::Preview | BuildKind::Release => self.origins.path_base(&build.label),
            _ => "/".into(),
        }
    }

    pub(super) fn dev_path_base(&self, job: &JobRow) -> String {
        self.origins.path_base(&self.dev_label(&job.id))
    }

    pub(super) async fn link(&self, caller: &Caller, project: &ProjectName, label: &str) -> Result<Link> {
        let life = Duration::from_secs(self.rules(project).await?.row.config.limits.preview_link_seconds);
        Ok(self.preview_links.link(label, &caller.token_id, now() + life))
    }

    /// It owes nothing to the job's label, which a guest may know.
    fn dev_label(&self, job: &JobId) -> String {
        format!("{job}-{}", self.preview_links.secret_for(job.as_str()))
    }

    async fn job_to_preview(&self, caller: &Caller, job: &JobId) -> Result<JobRow> {
        let job = self.current_job(caller, job).await?;
        if job.stage.is_final() { Err(job.stage.refuse("preview")) } else { Ok(job) }
    }

    async fn preview_label(&self, caller: &Caller, job: &JobRow, build: Option<&BuildId>) -> Result<String> {
        let detail = match build {
            None if job.active_build.is_some() => return Ok(job.label.clone()),
            None => "the job has no preview".into(),
            Some(id) => match self.visible_build(caller, id).await? {
                build if build.job.as_ref() != Some(&job.id) => return Err(not_found("build", id)),
                build if build.artifact.is_some() => return Ok(build.label),
                build => format!("this {} {} build has no preview", build.status, build.kind),
            },
        };
        let hint = match self.build_kinds(job).await?.contains(&BuildKind::Preview) {
            true => "Wait for a preview build to succeed; `anteroom job build` starts one.",
            false => "The project's recipe builds no preview. Review the diff instead.",
        };
        Err(Error::new(Code::NoPreview, detail, hint))
    }
}
