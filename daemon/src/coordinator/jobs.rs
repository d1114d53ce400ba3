//! A job's life, apart from its snapshots and its landing: creation, validation, review and discard.

use std::sync::Arc;

use anteroom_gitops::Validation;
use anteroom_schema::{
    Code, Error, Folder, JobId, ProjectName, Result,
    access::{Caller, Operation},
    api::{Job, NewJob},
    build::{BuildKind, BuildStatus},
    stage::{Event, Stage},
};

use super::{
    Coordinator, blocking, check_text, now, project::Project, projects::check_sees, random,
    transition::Transition, unguessable,
};
use crate::store::{Commit, Head, JobRow, SnapshotRow};

impl Coordinator {
    pub async fn create_job(&self, caller: &Caller, name: &ProjectName, new: NewJob) -> Result<Job> {
        check_sees(caller, name)?;
        check_text("requirement", &new.requirement)?;
        if new.requirement.trim().is_empty() {
            return Err(Error::new(
                Code::InvalidRequest,
                "`requirement` is empty",
                "Say what the change is for.",
            ));
        }
        let _keeps_project = self.project_locks.shared(name.clone()).await;
        let project = self.project(name).await?;
        let job = new_job(caller, &project, new)?;
        let (mirrored, scope) = (Arc::clone(&project), job.scope.clone());
        let head = blocking(move || {
            let base = mirrored.base()?;
            Ok(Head { fingerprint: mirrored.mirror.fingerprint(&base, &scope)?, snapshot: base.into() })
        });
        let head = head.await?;

        // The row comes before any file, so that a crash leaves a failed job and never an unknown folder.
        let mut transition = self.admit(caller, &project, job).await?;
        let (repository, first) = (project.repository(&transition.job.id), head.snapshot.clone());
        if let Err(error) = blocking(move || repository.create(&first.id)).await {
            self.abandon_creation(&mut transition, "its repository could not be written").await?;
            return Err(error);
        }
        transition.advance(head, "The base".into());
        transition.step(Event::Created, "")?;
        self.finish(transition).await
    }

    pub async fn validate(&self, caller: &Caller, id: &JobId) -> Result<Job> {
        let mut transition = self.hold(id, Some(caller)).await?;
        self.validate_head(&mut transition).await?;
        self.finish(transition).await
    }

    pub async fn request_approval(&self, caller: &Caller, id: &JobId) -> Result<Job> {
        let mut transition = self.hold(id, Some(caller)).await?;
        if transition.job.stage.after(Event::Validate).is_err() {
            transition.job.stage.after(Event::RequestApproval)?;
        }
        if self.require_valid_head(&mut transition).await?.empty {
            return Err(Error::new(Code::EmptyChange, "the job changes nothing", "Send a patch first."));
        }
        for kind in self.build_kinds(&transition.job).await? {
            if self.latest_build(&transition.job, kind).await?.is_none() {
                transition.queue_build(kind)?;
            }
        }
        transition.step(Event::RequestApproval, "")?;
        self.finish(transition).await
    }

    pub async fn withdraw(&self, caller: &Caller, id: &JobId) -> Result<Job> {
        let mut transition = self.hold(id, Some(caller)).await?;
        transition.step(Event::Withdraw, "")?;
        self.finish(transition).await
    }

    pub async fn discard(&self, caller: &Caller, id: &JobId) -> Result<Job> {
        let mut transition = self.hold_unsettled(id, Some(caller)).await?;
        match self.settle(&mut transition).await {
            // With the target gone for good, nothing else could ever end the job.
            Err(error) if error.code == Code::InvalidRepository => {
                transition.job.landing = None;
                transition.job.notice = Some(
                    "A landing was cut off, and the target could not be read to tell whether it had moved."
                        .into(),
                );
            }
            settled => settled?,
        }
        transition.step(Event::Discard, "")?;
        self.end_builds(&mut transition, BuildStatus::Cancelled).await?;
        self.finish(transition).await
    }

    pub(super) async fn abandon_creation(&self, transition: &mut Transition, cause: &str) -> Result<()> {
        transition.step(Event::CreationFailed, cause)?;
        transition.job.notice = Some(format!("The job has no snapshot, because {cause}. Start a new one."));
        self.commit(transition).await
    }

    /// A head that fails is recorded as failed before the error is returned.
    pub(super) async fn require_valid_head(&self, transition: &mut Transition) -> Result<Validation> {
        let validation = self.validate_head(transition).await?;
        if validation.violations.is_empty() {
            return Ok(validation);
        }
        self.commit(transition).await?;
        Err(Error::invalid_snapshot(validation.violations))
    }

    async fn validate_head(&self, transition: &mut Transition) -> Result<Validation> {
        transition.job.stage.after(Event::Validate)?;
        let (project, job) = (self.project(&transition.job.project).await?, transition.job.clone());
        let validation =
            blocking(move || project.snapshot(&job.id, job.head()?).validate(&project.policy, &job.scope));
        let validation = validation.await?;
        transition.record_validation(&validation)?;

        let preview = self.latest_build(&transition.job, BuildKind::Preview).await?;
        let live = preview.is_some_and(|build| Some(build.id) == transition.job.active_build);
        if live && validation.violations.is_empty() {
            transition.step(Event::PreviewLive, "")?;
        }
        Ok(validation)
    }

    /// Saves a new job's row, unless its owner has too many open.
    async fn admit(&self, caller: &Caller, project: &Project, job: JobRow) -> Result<Transition> {
        let _counting = self.owner_locks.exclusive(job.owner.clone()).await;
        let limit = project.row.config.limits.open_jobs;
        if caller.only_jobs_of().is_some()
            && self.store.count_open_jobs(&job.project, Some(&job.owner)).await? >= limit
        {
            let detail =
                format!("this author has as many open jobs as `limits.open_jobs` allows, which is {limit}");
            return Err(Error::new(Code::LimitReached, detail, "Discard the jobs that you no longer need."));
        }
        let lock = self.job_locks.exclusive(Some(job.id.clone())).await;
        let mut transition = Transition::new(job, Some(caller), lock);
        transition.note(Operation::CreateJob, transition.job.requirement.clone());
        self.commit(&mut transition).await?;
        Ok(transition)
    }

    /// Commits, lets go of the job, and answers with it.
    pub(super) async fn finish(&self, mut transition: Transition) -> Result<Job> {
        self.commit(&mut transition).await?;
        Ok(self.show_job(transition.release()).await)
    }
}

impl Transition {
    /// Makes `head` the job's head, and adds it to the timeline.
    pub fn advance(&mut self, head: Head, summary: String) {
        let snapshot: Commit = head.snapshot.clone();
        let parent = self.job.head.replace(head).map(|parent| parent.snapshot.id);
        let created_by =
            self.actor.as_ref().map_or_else(|| self.job.owner_name.clone(), |actor| actor.name.clone());
        self.writes.push(
            SnapshotRow { snapshot, parent, summary, created_by, created_at: now() }.insert(&self.job.id),
        );
        self.job.violations.clear();
        self.job.notice = None;
    }

    /// Validation builds nothing, so `validating` begins and ends inside one transaction.
    pub fn record_validation(&mut self, validation: &Validation) -> Result<()> {
        self.step(Event::Validate, "")?;
        self.job.violations = validation.violations.clone();
        match self.job.violations.is_empty() {
            true => self.step(Event::ValidationPassed, ""),
            false => self.step(Event::ValidationFailed, Error::from(self.job.violations.clone()).detail),
        }
    }
}

fn new_job(caller: &Caller, project: &Project, new: NewJob) -> Result<JobRow> {
    let root = &project.row.root;
    let scope: Folder = new.scope.unwrap_or_else(|| root.clone());
    if !root.covers(&scope) {
        let hint = format!("Give a folder below {root}/, from the repository's top, or leave `scope` out.");
        return Err(Error::new(
            Code::InvalidRequest,
            format!("the scope {scope:?} is outside the project"),
            hint,
        ));
    }
    let confirmation = match scope.path().filter(|_| scope != *root) {
        Some(folder) => format!("APPLY {}", folder.name()),
        None => format!("APPLY {}", project.row.name),
    };
    Ok(JobRow {
        id: random().into(),
        project: project.row.name.clone(),
        owner: caller.token_id.clone(),
        owner_name: caller.name.clone(),
        requirement: new.requirement,
        scope,
        confirmation,
        stage: Stage::Snapshotting,
        head: None,
        label: unguessable(),
        active_build: None,
        violations: Vec::new(),
        notice: None,
        landing: None,
        landed_commit: None,
        created_at: now(),
        updated_at: now(),
    })
}
