//! Builds: asking for them, and every change of their status.

pub(super) mod hidden_mentions;
pub(super) mod leases;
pub(super) mod outage;
pub(super) mod queue;
mod results;
pub(super) mod term;
pub(super) mod verdicts;

use anteroom_schema::{
    BuildId, Code, Error, JobId, ObjectId, Result,
    access::{Caller, Operation, Role},
    api::{Build, BuildLog, NewBuild, Page, Paging},
    build::{BuildKind, BuildStatus},
    stage::{Event, Stage},
};

use super::{
    Coordinator, blocking, not_found,
    transition::{Transition, Writes, new_build},
};
use crate::store::{BuildRow, Commit, JobRow};

impl Coordinator {
    pub async fn build(&self, caller: &Caller, job: &JobId, new: NewBuild) -> Result<Build> {
        let mut transition = self.hold(job, Some(caller)).await?;
        self.check_build_quotas(&transition.job.project).await?;
        match transition.job.stage {
            stage if stage.is_final() => return Err(stage.refuse("build")),
            // A base needs no validation. A frozen job has had it, and a reviewer may need a build again.
            stage if new.base || stage == Stage::AwaitingHumanApproval => (),
            _ => drop(self.require_valid_head(&mut transition).await?),
        }
        let head = transition.job.head()?;
        let snapshot = if new.base { head.own_base() } else { head.clone() };
        // Building again and again, an author could hold up every approval that waits behind this one.
        let once = new.base || (transition.job.approval.is_some() && !caller.role.includes(Role::Reviewer));
        let mut first = None;
        for kind in self.build_kinds(&transition.job).await? {
            if new.kind.is_none_or(|only| only == kind) {
                let build = self.ensure_build(&mut transition, &snapshot, kind, once).await?;
                first.get_or_insert(build);
            }
        }
        let first = first.ok_or_else(|| {
            let detail =
                format!("the project's recipe has no {} build", new.kind.unwrap_or(BuildKind::Preview));
            Error::new(Code::Unsupported, detail, "The job can be reviewed and landed without one.")
        })?;
        self.commit(&mut transition).await?;
        Ok(self.show_build(first))
    }

    /// Queues each kind that the head has never had, as when the recipe has changed since its snapshot.
    pub(super) async fn queue_missing_builds(&self, transition: &mut Transition) -> Result<bool> {
        let (head, mut queued) = (transition.job.head()?.clone(), false);
        for kind in self.build_kinds(&transition.job).await? {
            if self.store.latest_build(&transition.job.id, &head.id, kind).await?.is_none() {
                transition.queue_build(&head, kind);
                queued = true;
            }
        }
        Ok(queued)
    }

    /// A build that is under way, or else a new one. With `once`, one that has passed or failed will do too.
    async fn ensure_build(
        &self,
        transition: &mut Transition,
        snapshot: &Commit,
        kind: BuildKind,
        once: bool,
    ) -> Result<BuildRow> {
        let will_do = |build: &BuildRow| match build.status {
            BuildStatus::Succeeded | BuildStatus::Failed => once,
            status => !status.is_finished(),
        };
        let latest = self.store.latest_build(&transition.job.id, &snapshot.id, kind).await?;
        Ok(latest.filter(will_do).unwrap_or_else(|| {
            let build = transition.queue_build(snapshot, kind);
            transition.note(Operation::Build, format!("{kind} build {} of {:.12}", build.id, snapshot.id));
            build
        }))
    }

    /// What a build has printed after `cursor`, without waiting for more.
    pub async fn get_build_log(
        &self,
        caller: &Caller,
        id: &BuildId,
        cursor: Option<&str>,
    ) -> Result<BuildLog> {
        const STRETCH: usize = 1 << 20;
        let mut after = cursor.map_or(Ok(0), str::parse).map_err(|_| Paging::bad_cursor())?;
        let over = self.visible_build(caller, id).await?.status.is_finished();
        let mut text = String::new();
        while text.len() < STRETCH {
            let events = self.store.build_events(id, after).await?;
            let Some((last, _)) = events.last() else {
                return Ok(BuildLog { text, cursor: after.to_string(), complete: over });
            };
            after = *last;
            text.extend(events.into_iter().filter_map(|(_, event)| event.text));
        }
        Ok(BuildLog { text, cursor: after.to_string(), complete: false })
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
        let job = self.current_job(caller, job).await?;
        let only = self.visible_mirror(caller, &job).await?;
        Ok(self
            .store
            .builds(&job.id, snapshot, only.as_ref(), paging)
            .await?
            .map(|build| self.show_build(build)))
    }

    /// A build of a project's base is for admins: its summary may name hidden files.
    pub(super) async fn visible_build(&self, caller: &Caller, id: &BuildId) -> Result<BuildRow> {
        let build = self.store.build(id).await?.ok_or_else(|| not_found("build", id))?;
        let visible = match &build.job {
            Some(job) => self.sees(caller, job, &build.snapshot.mirror).await?,
            None => caller.role == Role::Admin,
        };
        if visible { Ok(build) } else { Err(not_found("build", id)) }
    }

    pub(super) async fn build_kinds(&self, job: &JobRow) -> Result<Vec<BuildKind>> {
        let (project, base) = (self.project_of(job).await?, job.head()?.base.clone());
        blocking(move || Ok(project.recipe(&base)?.builds())).await
    }

    /// Ends all of a job's unfinished builds, as part of a transition.
    pub(super) async fn end_builds(&self, transition: &mut Transition, status: BuildStatus) -> Result<()> {
        for build in self.store.unfinished_builds(Some(&transition.job.id)).await? {
            if transition.writes.build(&build.id).is_none() {
                transition.writes.save_build(BuildRow { status, ..build });
            }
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
        let retry = (status == BuildStatus::Expired && !build.retry).then(|| {
            let again = new_build(&build.project, build.job.as_ref(), build.snapshot.clone(), build.kind);
            let (resolution, scaffold) = (build.resolution.clone(), build.scaffold.clone());
            writes.save_build(BuildRow { retry: true, resolution, scaffold, ..again }).id
        });
        if build.kind == BuildKind::Release && status.is_finished() {
            self.release_built(&build, &mut writes).await?;
        }
        let Some(job) = &build.job else { return self.commit_writes(writes, None).await.map(|()| true) };

        let job = self.store.job(job).await?.ok_or_else(|| not_found("job", job))?;
        let mut transition = Transition::new(job, actor, lock);
        transition.writes = writes;
        if status.is_finished() {
            // Another kind's summary may quote source, which the trail would keep after its mirror is retired.
            let cause = build.error_summary.iter().filter(|_| build.kind == BuildKind::Dependencies);
            let cause: String = cause.map(|summary| format!(": {summary}")).collect();
            transition.note(format!("build_{status}"), format!("{} build {}{cause}", build.kind, build.id));
        }
        if build.kind == BuildKind::Scaffold && status.is_finished() {
            transition.scaffold_ended(&build, retry)?;
        }
        let head = transition.job.head()?.clone();
        let of_head = build.snapshot.id == head.id;
        // A reviewer needs to know whether the job broke the check, or found it broken.
        if of_head
            && (status, build.kind) == (BuildStatus::Failed, BuildKind::Check)
            && head.id != head.base.commit
        {
            self.ensure_build(&mut transition, &head.own_base(), BuildKind::Check, true).await?;
        }
        if of_head && (status, build.kind) == (BuildStatus::Succeeded, BuildKind::Preview) {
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
            progress: self.leases.progress(&build.id).or_else(|| self.leases.outage.progress(&build)),
            id: build.id,
            project: build.project,
            job_id: build.job,
            snapshot_id: build.snapshot.id,
            kind: build.kind,
            status: build.status,
            error_summary: build.error_summary,
            usage: build.usage,
            toolchain: build.toolchain,
            created_at: build.created_at,
            finished_at: build.finished_at,
        }
    }
}
