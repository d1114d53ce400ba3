//! A job's way to review and back: validation, the request for approval, withdrawal and discard.

pub(super) mod carrying;
pub(super) mod creation;
pub(super) mod dependencies;
pub(super) mod diffs;
pub(super) mod listing;
pub(super) mod modules;
pub(super) mod reads;
pub(super) mod scaffolds;
pub(super) mod snapshots;

use anteroom_gitops::Validation;
use anteroom_schema::{
    Code, Error, JobId, Result,
    access::Caller,
    api::Job,
    build::{BuildKind, BuildStatus},
    stage::Event,
};

use super::{Coordinator, blocking, chores::Chore, transition::Transition};

impl Coordinator {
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
        self.check_not_resolving(&transition.job).await?;
        self.queue_missing_builds(&mut transition).await?;
        let project = self.project_of(&transition.job).await?;
        transition.job.check_packages(&project.row.config.dependencies)?;
        transition.job.keeps_snapshots = project.row.config.landing.keep_snapshots;
        // A series that is too long to show is refused now, while its author can still do something about it.
        self.series(&project, &transition.job).await?;
        transition.step(Event::RequestApproval, "")?;
        self.chores.add(Chore::Fetch(transition.job.project.clone(), transition.job.branch.clone()));
        self.finish(transition).await
    }

    pub async fn withdraw(&self, caller: &Caller, id: &JobId) -> Result<Job> {
        let mut transition = self.hold(id, Some(caller)).await?;
        transition.step(Event::Withdraw, "")?;
        self.finish(transition).await
    }

    pub async fn discard(&self, caller: &Caller, id: &JobId) -> Result<Job> {
        let mut transition = self.lock_job(id, Some(caller)).await?;
        match self.settle(&mut transition).await {
            // With the target gone for good, nothing else could ever end the job.
            Err(error) if error.code == Code::InvalidRepository => {
                let notice =
                    "A landing was cut off, and the target could not be read to tell whether it had moved.";
                (transition.job.landing, transition.job.notice) = (None, Some(notice.into()));
            }
            settled => settled?,
        }
        transition.step(Event::Discard, "")?;
        self.wind_up(&mut transition).await?;
        self.finish(transition).await
    }

    /// Ends what a finished job still has going.
    pub(super) async fn wind_up(&self, transition: &mut Transition) -> Result<()> {
        self.end_builds(transition, BuildStatus::Cancelled).await?;
        self.lapse_grants(transition).await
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
        self.check_not_scaffolding(&transition.job).await?;
        let (project, job) = (self.project_of(&transition.job).await?, transition.job.clone());
        let validation = blocking(move || project.validate(&job, job.head()?)).await?;
        transition.record_validation(&validation)?;

        let job = &transition.job;
        let preview = self.store.latest_build(&job.id, &job.head()?.id, BuildKind::Preview).await?;
        if validation.violations.is_empty() && preview.is_some_and(|build| Some(build.id) == job.active_build)
        {
            transition.step(Event::PreviewLive, "")?;
        }
        Ok(validation)
    }

    /// Commits, lets go of the job, and answers with it.
    pub(super) async fn finish(&self, mut transition: Transition) -> Result<Job> {
        self.commit(&mut transition).await?;
        Ok(self.show_job(transition.release()).await)
    }
}

impl Transition {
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
