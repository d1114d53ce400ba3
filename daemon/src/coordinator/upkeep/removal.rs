//! Carries a plan out while the daemon works on. What may have gained a use since is checked again under its lock.

use std::path::PathBuf;

use anteroom_runner::disk;
use anteroom_schema::{BuildId, JobId, MirrorId, ProjectName, Result, access::Caller, api::AuditEvent};

use super::plan::Plan;
use crate::{
    coordinator::{Coordinator, access::audit, blocking, now, transition::Writes, watch::Change},
    store::{BuildRow, JobRow, ProjectRow, Statement, TokenRow},
};

/// Builds wait to pin their files while this many are removed.
const FILES_AT_ONCE: usize = 64;

impl Coordinator {
    pub(super) async fn carry_out(&self, actor: Option<&Caller>, plan: Plan) -> Result<()> {
        // A commit counts as activity, so a clean-up that finds nothing makes none.
        let commits = !(plan.jobs.is_empty() && plan.tokens.is_empty());
        remove(plan.leftovers).await?;
        for (project, build) in &plan.builds {
            self.retire_build(project, build).await?;
        }
        for (project, job, files) in plan.jobs {
            self.remove_job(actor, project, job).await?;
            remove(files).await?;
        }
        for (project, mirrors) in &plan.projects {
            self.remove_mirrors(actor, project, mirrors).await?;
        }
        for files in plan.artifact_files.chunks(FILES_AT_ONCE) {
            self.check_not_stopping()?;
            let pins = self.upkeep.pins.lock().await;
            self.artifacts
                .remove(files.iter().filter(|file| !pins.contains(file)).cloned().collect())
                .await?;
        }
        if !commits {
            return Ok(());
        }
        let tokens = Vec::from_iter(plan.tokens.iter().map(TokenRow::delete));
        self.store.commit(tokens.into_iter().chain(Statement::delete_lapsed(now()))).await
    }

    /// Gives a warning for each that failed: one project's lost target is no reason to fail the clean-up.
    pub(super) async fn pack_mirrors(&self) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for row in self.store.all_projects().await? {
            self.check_not_stopping()?;
            let Some(id) = row.mirror_of(&row.branch) else { continue };
            let Ok(project) = self.project_at(&row.name, id).await else { continue };
            if let Err(error) = blocking(move || project.mirror.pack_loose()).await {
                warnings.push(format!("The mirror of {} could not be packed: {error}", row.name));
            }
        }
        Ok(warnings)
    }

    async fn retire_build(&self, project: &ProjectName, id: &BuildId) -> Result<()> {
        self.check_not_stopping()?;
        // Saving the row again must not bring back a build of a project that has just been removed.
        let _keeps_project = self.project_locks.shared(project.clone()).await;
        match self.store.build(id).await? {
            Some(build) if build.job.is_some() => {
                self.store.commit(BuildRow { artifact: None, inputs: None, ..build }.save()).await
            }
            _ => self.store.commit(BuildRow::delete(id)).await,
        }
    }

    async fn remove_job(&self, actor: Option<&Caller>, project: ProjectName, id: JobId) -> Result<()> {
        self.check_not_stopping()?;
        let _lock = self.job_locks.exclusive(Some(id.clone())).await;
        let Some(job) = self.store.job(&id).await? else { return Ok(()) };
        let event = audit::event(actor, "remove_job", format!("it was {}", job.stage));
        let event = AuditEvent { project: Some(project), job_id: Some(id.clone()), ..event };
        self.store.commit(JobRow::delete(&id).into_iter().chain([event.into()])).await?;
        self.announce(Change::of_job(&job));
        Ok(())
    }

    /// With whatever else the project's row does not name.
    async fn remove_mirrors(
        &self,
        actor: Option<&Caller>,
        name: &ProjectName,
        mirrors: &[MirrorId],
    ) -> Result<()> {
        self.check_not_stopping()?;
        let _no_release = self.upkeep.releasing.write().await;
        let _lock = self.project_locks.exclusive(name.clone()).await;
        let Some(mut row) = self.store.project(name).await? else {
            return remove(self.strays(name, None).await?).await;
        };
        let mut writes = Writes::default();
        for mirror in mirrors {
            if !self.store.anything_rests_on(mirror).await? && row.mirrors.remove(mirror).is_some() {
                let event = audit::event(actor, "remove_mirror", mirror.as_str());
                writes.push(AuditEvent { project: Some(name.clone()), ..event });
            }
        }
        let base_build = match &row.base_build {
            Some(id) => self.store.build(id).await?.map(|build| build.id),
            None => None,
        };
        let row = ProjectRow { base_build, ..row };
        self.commit_project(row.clone(), writes).await?;
        remove(self.strays(name, Some(&row)).await?).await
    }
}

async fn remove(paths: Vec<PathBuf>) -> Result<()> {
    blocking(move || paths.iter().try_for_each(|path| disk::remove(path))).await
}
