//! How state changes: take the job's lock, gather the writes, commit them as one transaction, tell the watchers.

use anteroom_schema::{
    BuildId, JobId, ProjectName, Result,
    access::Caller,
    api::{AuditEvent, BuildEvent},
    build::{BuildKind, BuildStatus},
    stage::{Event, Stage},
};

use super::{
    Coordinator,
    access::audit,
    chores::Chore,
    locks::Exclusive,
    not_found, now,
    projects::mirrors::{Fetch, Tip},
    random, unguessable,
    watch::Change,
};
use crate::store::{BuildRow, Commit, JobRow, Statement};

/// A job under its lock. Dropped without `commit`, it changes nothing.
pub(super) struct Transition {
    pub job: JobRow,
    pub actor: Option<Caller>,
    pub writes: Writes,
    /// Set while a refresh carries an approval, the one way that a frozen job gains a snapshot.
    pub carries: bool,
    /// Whether approvals behind this job's may be waiting for it.
    was_approved: bool,
    _lock: Exclusive,
}

#[derive(Default)]
pub(super) struct Writes {
    statements: Vec<Statement>,
    builds: Vec<BuildRow>,
    /// Set when a preview starts, ends or changes.
    pub moves_previews: bool,
}

impl Coordinator {
    /// Locks a job that `actor` sees, first settling a creation or a landing that was cut off, and moving it off
    /// a retired mirror.
    pub(super) async fn hold(&self, id: &JobId, actor: Option<&Caller>) -> Result<Transition> {
        let mut transition = self.lock_job(id, actor).await?;
        self.settle(&mut transition).await?;
        if !self.needs_replay(&transition.job).await? {
            return Ok(transition);
        }
        drop(transition);
        Ok(self.hold_at_tip(id, actor, Fetch::No).await?.0)
    }

    /// The same, with the job's mirror brought to the target's tip.
    pub(super) async fn hold_at_tip(
        &self,
        id: &JobId,
        actor: Option<&Caller>,
        fetch: Fetch,
    ) -> Result<(Transition, Tip)> {
        let job = self.lock_job(id, actor).await?.release();
        if job.stage.is_final() {
            return Err(job.stage.refuse("change"));
        }
        let tip = self.follow_target(&job.project, Some(&job.branch), fetch).await?;
        let mut transition = self.lock_job(id, actor).await?;
        self.settle(&mut transition).await?;
        if self.needs_replay(&transition.job).await? {
            let actor = transition.actor.take();
            self.replay(&mut transition, &tip).await?;
            transition.actor = actor;
        }
        Ok((transition, tip))
    }

    pub(super) async fn needs_replay(&self, job: &JobRow) -> Result<bool> {
        let Some(head) = job.head().ok().filter(|_| !job.stage.is_final()) else { return Ok(false) };
        Ok(self.rules(&job.project).await?.row.is_retired(&head.mirror))
    }

    pub(super) async fn lock_job(&self, id: &JobId, actor: Option<&Caller>) -> Result<Transition> {
        let lock = self.job_locks.exclusive(Some(id.clone())).await;
        let job = match actor {
            Some(caller) => self.job(caller, id).await?,
            None => self.store.job(id).await?.ok_or_else(|| not_found("job", id))?,
        };
        Ok(Transition::new(job, actor, lock))
    }

    /// Both run under the job's lock from start to end, so whoever finds one under way has found it cut off.
    pub(super) async fn settle(&self, transition: &mut Transition) -> Result<()> {
        let actor = transition.actor.take();
        let settled = match transition.job.stage {
            // One that has its base is waiting for its module.
            Stage::Snapshotting if transition.job.head.is_none() => {
                self.abandon_creation(transition, "the daemon stopped while creating it").await
            }
            _ => self.resolve_landing(transition).await,
        };
        transition.actor = actor;
        settled
    }

    pub(super) async fn commit(&self, transition: &mut Transition) -> Result<()> {
        transition.job.updated_at = now();
        transition.writes.push(transition.job.save());
        let (job, writes) = (&transition.job, std::mem::take(&mut transition.writes));
        let decided = job.approval.is_none() || writes.builds.iter().any(|build| build.status.is_finished());
        self.commit_writes(writes, Some(job)).await?;
        if std::mem::replace(&mut transition.was_approved, job.approval.is_some()) && decided {
            self.chores.add(Chore::Approvals(job.project.clone()));
        }
        Ok(())
    }

    pub(super) async fn commit_writes(&self, writes: Writes, job: Option<&JobRow>) -> Result<()> {
        self.store.commit(writes.statements).await?;
        if writes.moves_previews {
            self.sites.forget();
        }
        // Servers hear first, so that a hot reload is ahead of the same snapshot's builds.
        job.inspect(|job| self.servers.follow(job));
        self.leases.follow(&writes.builds);
        let changes =
            writes.builds.into_iter().map(|build| Change::Build(build.id)).chain(job.map(Change::of_job));
        changes.for_each(|change| self.announce(change));
        Ok(())
    }
}

impl Transition {
    pub fn new(job: JobRow, actor: Option<&Caller>, lock: Exclusive) -> Self {
        let (actor, was_approved) = (actor.cloned(), job.approval.is_some());
        Self { job, actor, writes: Writes::default(), carries: false, was_approved, _lock: lock }
    }

    pub fn release(self) -> JobRow {
        self.job
    }

    /// Moves the job to its next stage, and audits that.
    pub fn step(&mut self, event: Event, detail: impl Into<String>) -> Result<()> {
        self.job.stage = self.job.stage.after(event)?;
        self.job.approval.take_if(|_| self.job.stage != Stage::AwaitingHumanApproval);
        self.writes.moves_previews |= self.job.stage.is_final();
        self.writes.push(AuditEvent { stage: Some(self.job.stage), ..self.event(event, detail) });
        Ok(())
    }

    /// Audits something that leaves the stage as it is.
    pub fn note(&mut self, action: impl ToString, detail: impl Into<String>) {
        self.writes.push(self.event(action, detail));
    }

    pub fn queue_build(&mut self, snapshot: &Commit, kind: BuildKind) -> BuildRow {
        self.writes.save_build(new_build(&self.job.project, Some(&self.job.id), snapshot.clone(), kind))
    }

    pub fn actor_name(&self) -> String {
        audit::name(self.actor.as_ref())
    }

    fn event(&self, action: impl ToString, detail: impl Into<String>) -> AuditEvent {
        AuditEvent {
            project: Some(self.job.project.clone()),
            job_id: Some(self.job.id.clone()),
            snapshot_id: self.job.head.as_ref().map(|head| head.snapshot.id.clone()),
            ..audit::event(self.actor.as_ref(), action, detail)
        }
    }
}

impl Writes {
    pub fn push(&mut self, statement: impl Into<Statement>) {
        self.statements.push(statement.into());
    }

    /// A build as it will be once these writes are committed, if they change it.
    pub fn build(&self, id: &BuildId) -> Option<&BuildRow> {
        self.builds.iter().rfind(|build| build.id == *id)
    }

    /// Saves a build that has reached a new status, with the event that says so.
    pub fn save_build(&mut self, mut build: BuildRow) -> BuildRow {
        build.finished_at = build.status.is_finished().then(now);
        self.statements.extend(build.save());
        let error_summary = build.error_summary.clone();
        self.push(BuildEvent { build_id: build.id.clone(), status: build.status, text: None, error_summary });
        self.builds.push(build.clone());
        build
    }
}

pub(super) fn new_build(
    project: &ProjectName,
    job: Option<&JobId>,
    snapshot: Commit,
    kind: BuildKind,
) -> BuildRow {
    BuildRow {
        id: random().into(),
        project: project.clone(),
        job: job.cloned(),
        snapshot,
        kind,
        status: BuildStatus::Queued,
        label: unguessable(),
        retry: false,
        inputs: None,
        artifact: None,
        resolution: None,
        scaffold: None,
        serves: false,
        toolchain: None,
        error_summary: None,
        usage: None,
        created_at: now(),
        finished_at: None,
    }
}
