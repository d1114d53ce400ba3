//! Builds: asking for them, and every change of their status.

use anteroom_schema::{
    BuildId, Code, Error, JobId, ObjectId, Result,
    access::{Caller, Operation, Role},
    api::{Build, Page, Paging},
    build::{BuildKind, BuildStatus},
    stage::{Event, Stage},
};

use super::{
    Coordinator, blocking, not_found,
    transition::{Transition, Writes, new_build},
};
use crate::store::{BuildRow, JobRow};

impl Coordinator {
    pub async fn build(&self, caller: &Caller, job: &JobId, only: Option<BuildKind>) -> Result<Build> {
        let mut transition = self.hold(job, Some(caller)).await?;
        match transition.job.stage {
            stage if stage.is_final() => return Err(stage.refuse("build")),
            // It was validated when it was frozen, and a reviewer may need a build again.
            Stage::AwaitingHumanApproval => (),
            _ => drop(self.require_valid_head(&mut transition).await?),
        }
        let mut first = None;
        let kinds = self.build_kinds(&transition.job).await?;
        for kind in kinds.into_iter().filter(|kind| only.is_none_or(|only| only == *kind)) {
            let unfinished =
                self.latest_build(&transition.job, kind).await?.filter(|build| !build.status.is_finished());
            let build = unfinished.map_or_else(|| transition.queue_build(kind), Ok)?;
            transition.note(Operation::Build, format!("{kind} build {}", build.id));
            first.get_or_insert(build);
        }
        let first = first.ok_or_else(|| {
            let detail = format!("the project's recipe has no {} build", only.unwrap_or(BuildKind::Preview));
            Error::new(Code::Unsupported, detail, "The job can be reviewed and landed without one.")
        })?;
        self.commit(&mut transition).await?;
        Ok(self.show_build(first))
    }

    pub async fn cancel_build(&self, caller: &Caller, id: &BuildId) -> Result<Build> {
        let build = self.visible_build(caller, id).await?;
        self.move_build(&build, Some(caller), BuildStatus::Cancelled, |_| ()).await?;
        self.get_build(caller, id).await
    }

    pub async fn get_build(&self, caller: &Caller, id: &BuildId) -> Result<Build> {
        Ok(self.show_build(self.visible_build(caller, id).await?))
    }

    pub async fn list_builds(
        &self,
        caller: &Caller,
        job: &JobId,
        snapshot: Option<&ObjectId>,
        paging: &Paging,
    ) -> Result<Page<Build>> {
        let job = self.job(caller, job).await?;
        Ok(self.store.builds(&job.id, snapshot, paging).await?.map(|build| self.show_build(build)))
    }

    /// A build of a project's base is for admins: its summary may name hidden files.
    pub(super) async fn visible_build(&self, caller: &Caller, id: &BuildId) -> Result<BuildRow> {
        let build = self.store.build(id).await?.ok_or_else(|| not_found("build", id))?;
        let visible = match &build.job {
            Some(job) => {
                self.store.job(job).await?.is_some_and(|job| caller.sees_job(&job.project, &job.owner))
            }
            None => caller.role == Role::Admin,
        };
        if visible { Ok(build) } else { Err(not_found("build", id)) }
    }

    pub(super) async fn build_kinds(&self, job: &JobRow) -> Result<Vec<BuildKind>> {
        let (project, base) = (self.project(&job.project).await?, job.head()?.base.clone());
        blocking(move || Ok(project.recipe(&base)?.builds())).await
    }

    pub(super) async fn latest_build(&self, job: &JobRow, kind: BuildKind) -> Result<Option<BuildRow>> {
        self.store.latest_build(&job.id, &job.head()?.id, kind).await
    }

    /// Ends all of a job's unfinished builds, as part of a transition.
    pub(super) async fn end_builds(&self, transition: &mut Transition, status: BuildStatus) -> Result<()> {
        for build in self.store.unfinished_builds(Some(&transition.job.id)).await? {
            transition.writes.save_build(BuildRow { status, ..build });
        }
        Ok(())
    }

    /// Gives a build its next status, and whatever else `fill` sets. False if it has moved on meanwhile.
    pub(super) async fn move_build(
        &self,
        build: &BuildRow,
        actor: Option<&Caller>,
        status: BuildStatus,
        fill: impl FnOnce(&mut BuildRow),
    ) -> Result<bool> {
        let lock = self.job_locks.exclusive(build.job.clone()).await;
        let current = self.store.build(&build.id).await?;
        let Some(mut build) = current.filter(|build| build.status.can_become(status)) else {
            return Ok(false);
        };
        build.status = status;
        fill(&mut build);

        let mut writes = Writes::default();
        let build = writes.save_build(build);
        if status == BuildStatus::Expired && !build.retry {
            let again = new_build(&build.project, build.job.as_ref(), build.snapshot.clone(), build.kind);
            writes.save_build(BuildRow { retry: true, ..again });
        }
        let Some(job) = &build.job else { return self.commit_writes(writes, None).await.map(|()| true) };

        let job = self.store.job(job).await?.ok_or_else(|| not_found("job", job))?;
        let mut transition = Transition::new(job, actor, lock);
        transition.writes = writes;
        if status.is_finished() {
            transition.note(format!("build_{status}"), format!("{} build {}", build.kind, build.id));
        }
        // A new snapshot makes older builds stale under this same lock, so this one is the head's.
        if (status, build.kind) == (BuildStatus::Succeeded, BuildKind::Preview) {
            transition.job.active_build = Some(build.id);
            transition.writes.moves_previews = true;
            if transition.job.stage == Stage::ReadyForReview {
                transition.step(Event::PreviewLive, "")?;
            }
        }
        self.commit(&mut transition).await.map(|()| true)
    }

    fn show_build(&self, build: BuildRow) -> Build {
        Build {
            progress: self.leases.progress(&build.id),
            id: build.id,
            project: build.project,
            job_id: build.job,
            snapshot_id: build.snapshot.id,
            kind: build.kind,
            status: build.status,
            error_summary: build.error_summary,
            usage: build.usage,
            created_at: build.created_at,
            finished_at: build.finished_at,
        }
    }
}
