//! Landing: the only way to the target. The journal is saved before anything there moves, and resolved before
//! the job takes another transition.

use anteroom_gitops::{self as gitops, Recovery};
use anteroom_schema::{
    Result,
    access::Operation,
    config::LandingConfig,
    stage::{Event, Stage},
};

use crate::{
    coordinator::{
        Coordinator, blocking, chores::Chore, now, projects::mirrors::Tip, transition::Transition,
    },
    store::{Approved, Landed, Landing},
};

impl Coordinator {
    /// The caller has checked the approval. If this fails, the job is as it was.
    pub(in crate::coordinator) async fn land(
        &self,
        transition: &mut Transition,
        tip: &Tip,
        approved: &Approved,
    ) -> Result<()> {
        let (project, job) = (tip.project.clone(), transition.job.clone());
        job.check_packages(&project.row.config.dependencies)?;
        let series = self.series(&project, &job).await?;
        let _target = self.target_locks.exclusive(project.mirror.target().identity()).await;
        let (data, path) = (self.data.clone(), project.mirror.target().path().to_owned());
        let _no_backup = blocking(move || data.hold_own_target(&path)).await?;
        let (message, approver) = (approved.message.clone(), approved.approver.name.clone());
        let prepared = blocking(move || {
            // A follow-up lands on the branch that is open as a pull request already.
            let pull_request = project.row.config.landing.pull_request && job.branch == project.row.branch;
            let approved = gitops::Approved {
                job: &job.id,
                scope: &job.scope,
                message: &message,
                approver: &approver,
                time: now(),
                options: &LandingConfig {
                    pull_request,
                    keep_snapshots: !series.is_empty(),
                    ..project.row.config.landing.clone()
                },
                series: &series,
            };
            gitops::Landing::prepare(&project.head(&job)?, &project.policy, approved)
        });
        let landing = prepared.await?;

        let journal = landing.journal().clone();
        transition.job.landing = Some(Landing { journal, approver: approved.approver.clone() });
        transition.note(Operation::Approve, "");
        self.commit(transition).await?;

        let ended = match blocking(move || landing.commit()).await {
            Ok(landed) => self.record_landed(transition, landed).await,
            Err(error) => {
                let has_landed =
                    self.recover(transition).await.map(|()| transition.job.stage == Stage::Applied);
                has_landed.and_then(|has_landed| if has_landed { Ok(()) } else { Err(error) })
            }
        };
        ended.inspect_err(|_| self.chores.add(Chore::Settle(transition.job.id.clone())))
    }

    /// Finishes or gives up a landing that was cut off, if the job has one.
    pub(in crate::coordinator) async fn resolve_landing(&self, transition: &mut Transition) -> Result<()> {
        if transition.job.landing.is_none() {
            return Ok(());
        }
        let target = self.target(&transition.job.project, &transition.job.branch).await?;
        let _target = self.target_locks.exclusive(target.identity()).await;
        self.recover(transition).await
    }

    /// The caller holds the target's lock.
    async fn recover(&self, transition: &mut Transition) -> Result<()> {
        let Some(Landing { journal, approver }) = transition.job.landing.clone() else { return Ok(()) };
        let target = self.target(&transition.job.project, &transition.job.branch).await?;
        match blocking(move || gitops::recover(&target, &journal)).await? {
            Recovery::Applied(landed) => {
                transition.actor = Some(approver);
                self.record_landed(transition, landed).await
            }
            Recovery::NotLanded { notice } => {
                transition.job.landing = None;
                transition.note("landing_abandoned", notice.clone());
                transition.job.notice = Some(notice);
                self.commit(transition).await
            }
        }
    }

    async fn record_landed(&self, transition: &mut Transition, landed: gitops::Landed) -> Result<()> {
        let gitops::Landed { commit, branch, pull_request_url } = landed;
        transition.step(Event::Land, commit.to_string())?;
        tracing::info!(job = %transition.job.id, %commit, "landed");
        let job = &mut transition.job;
        (job.landing, job.notice, job.landed) =
            (None, None, Some(Landed { commit, branch, pull_request_url }));
        self.wind_up(transition).await?;
        self.commit(transition).await
    }
}
