//! Carrying a change to another base: a refresh, the replay into a new mirror, and a revert.

use anteroom_gitops::{Carried, Hunks, Note, Snapshot};
use anteroom_schema::{
    Code, Digest, Error, JobId, ProjectName, RepoPath, Result,
    access::{Caller, Operation},
    api::{Job, NewGrant},
    stage::{Event, Stage},
};

use crate::{
    coordinator::{
        Coordinator, blocking,
        jobs::creation::Opening,
        not_found,
        projects::{
            mirrors::{Fetch, Tip},
            project::Project,
        },
        transition::Transition,
    },
    store::{Commit, JobRow, Resolution},
};

impl Coordinator {
    /// A job that is not behind stays as it is.
    pub async fn refresh(&self, caller: &Caller, id: &JobId) -> Result<Job> {
        let (mut transition, tip) = self.hold_at_tip(id, Some(caller), Fetch::First).await?;
        if transition.job.head()?.base != tip.base {
            transition.job.approval = None;
            self.refresh_onto(&mut transition, &tip).await?;
        } else if self.check_not_scaffolding(&transition.job).await.is_ok() {
            self.follow_scaffold(&mut transition, &tip.project).await?;
        }
        self.finish(transition).await
    }

    /// A waiting approval carries over if the diff is the same. In any other case the job is withdrawn first.
    pub(in crate::coordinator) async fn refresh_onto(
        &self,
        transition: &mut Transition,
        tip: &Tip,
    ) -> Result<()> {
        let onto = tip.base.clone();
        let refresh = move |project: &Project, job: &JobRow, note: Note<'_>| {
            project.head(job)?.refresh(&onto, &project.policy, &job.scope, note)
        };
        let carried = transition.with_repository(&tip.project, REFRESH.into(), refresh).await?;
        let approved = transition.job.approval.is_some();
        transition.carries =
            approved && carried.identical && self.keeps_commits(&transition.job, tip, &carried).await?;
        if !transition.carries {
            transition.unfreeze("to refresh it")?;
        }
        let notice = (approved && !transition.carries)
            .then_some("The target changed files that this job changes, so it needs a new review.");
        self.add_carried(transition, tip, carried, REFRESH.into(), notice).await
    }

    /// Where each snapshot lands as a commit, the same change overall can be other commits on another base.
    async fn keeps_commits(&self, job: &JobRow, tip: &Tip, carried: &Carried) -> Result<bool> {
        let mut series = self.series(&tip.project, job).await?;
        if series.is_empty() {
            return Ok(true);
        }
        let refreshed = Commit::new(carried.stored.clone(), &tip.base, &tip.project.mirror_id);
        let (head, refreshed) = (tip.project.head(job)?, tip.project.snapshot(&job.id, &refreshed));
        let changes = |snapshot: &Snapshot, series: &[(Snapshot, String)]| {
            let commits = snapshot.commits(series, Hunks::None)?.into_iter();
            Result::<_>::Ok(Digest::of_json(&commits.map(|(_, _, files)| files).collect::<Vec<_>>()))
        };
        blocking(move || {
            let reviewed = changes(&head, &series)?;
            series.push((refreshed.clone(), REFRESH.into()));
            Ok(changes(&refreshed, &series)? == reviewed)
        })
        .await
    }

    pub async fn revert(&self, caller: &Caller, id: &JobId) -> Result<Job> {
        let landed = self.job(caller, id).await?;
        let Some(landing) = &landed.landed else {
            let detail = format!("the job is {}, and only an applied one can be reverted", landed.stage);
            return Err(Error::new(Code::WrongStage, detail, "Discard it instead."));
        };
        let branch = landing.branch.as_ref().unwrap_or(&landed.branch);
        let tip = self.follow_target(&landed.project, Some(branch), Fetch::First).await?;
        if !self.sees_mirror(caller, &landed.project, &landed.head()?.mirror).await? {
            return Err(not_found("snapshot", &landed.head()?.id));
        }
        let change = self.project_of(&landed).await?.head(&landed)?;

        let title = landed.requirement.lines().next().unwrap_or_default();
        let requirement = format!("Revert \"{title:.200}\"\n\nThis reverts commit {}.", landing.commit);
        let opening = Opening {
            requirement,
            scope: Some(landed.scope),
            reverts: Some(landed.id),
            ..Opening::default()
        };
        let mut transition = self.open_job(caller, &tip, &tip.base, opening).await?;
        let (onto, summary) = (tip.base.clone(), format!("Revert job {id}"));
        let invert = move |project: &Project, job: &JobRow, note: Note<'_>| {
            change.revert(&project.repository(&job.id), &onto, &project.policy, &job.scope, note)
        };
        match transition.with_repository(&tip.project, summary.clone(), invert).await {
            Ok(carried) => self.add_carried(&mut transition, &tip, carried, summary, None).await?,
            Err(error) => {
                transition.step(Event::Discard, error.detail.clone())?;
                self.commit(&mut transition).await?;
                return Err(error);
            }
        }
        self.finish(transition).await
    }

    /// Holding a job is what replays it, so one that this misses is replayed when it is next used.
    pub(in crate::coordinator) async fn replay_jobs(&self, name: &ProjectName) -> Result<()> {
        let rules = self.rules(name).await?;
        for mirror in rules.row.mirrors.keys().filter(|mirror| rules.row.is_retired(mirror)) {
            for job in self.store.open_jobs_in(mirror).await? {
                if let Err(error) = self.hold(&job.id, None).await {
                    tracing::warn!(job = %job.id, error = error.detail, "could not move a job to the new mirror");
                }
            }
        }
        Ok(())
    }

    /// Moves a job off a retired mirror, into a fresh repository: its old one may hold copies of hidden files.
    pub(in crate::coordinator) async fn replay(&self, transition: &mut Transition, tip: &Tip) -> Result<()> {
        let (old, onto) = (self.project_of(&transition.job).await?.head(&transition.job)?, tip.base.clone());
        let replay = move |project: &Project, job: &JobRow, note: Note<'_>| {
            project.fingerprint(job, &onto)?;
            old.replay(&project.repository(&job.id), &onto, &project.policy, &job.scope, note)
        };
        // The mirror's id keeps two replays in one second from being the same commit.
        let summary = format!("Replay onto the new mirror {}", tip.project.mirror_id);
        let carried = transition.with_repository(&tip.project, summary.clone(), replay).await;
        transition.unfreeze("to move it to a new mirror")?;
        if transition.job.stage == Stage::Snapshotting {
            transition
                .step(Event::CreationFailed, "the project got a new mirror before the module was made")?;
        }
        transition.job.active_build = None;
        transition.writes.moves_previews = true;
        self.lapse_grants(transition).await?;
        match carried {
            Ok(carried) => {
                let notice = "The project has a new mirror, so this job has a new history. Clone it again.";
                self.add_carried(transition, tip, carried, summary, Some(notice)).await?;
            }
            Err(fault) if fault.is_fault() => return Err(fault),
            Err(refusal) => {
                transition.step(Event::ReplayFailed, refusal.detail.clone())?;
                self.wind_up(transition).await?;
                transition.job.head = None;
                transition.job.notice = Some(format!(
                    "The project has a new mirror, and this job could not move to it: {refusal}. \
                     An admin can still read its snapshots."
                ));
            }
        }
        self.commit(transition).await
    }

    async fn add_carried(
        &self,
        transition: &mut Transition,
        tip: &Tip,
        carried: Carried,
        summary: String,
        notice: Option<&str>,
    ) -> Result<()> {
        let Carried { stored, conflicts, ask_again, dropped, redo, .. } = carried;
        let redo = transition.job.packages.clone().filter(|_| !redo.is_empty());
        let mut notices = Vec::from_iter(notice.map(String::from));
        if !dropped.is_empty() {
            notices
                .push(format!("Changes that the gate no longer passes were left out: {}.", listed(&dropped)));
        }
        if !conflicts.is_empty() {
            transition.note("conflicts", listed(&conflicts));
        }
        let snapshot = Commit::new(stored, &tip.base, &tip.project.mirror_id);
        self.add_snapshots(transition, &tip.project, vec![(snapshot, summary.clone())]).await?;

        if let Some(earlier) = redo {
            let summary = "Write the manifest and the lock file again".into();
            self.resolve(transition, Resolution { summary, author: transition.actor_name(), ..earlier })?;
            notices.push(
                "The target changed the manifest, so the job's packages are being resolved again.".into(),
            );
        }
        if !ask_again.is_empty() {
            let reason = format!("{summary}: these changes to protected files need a reviewer's yes.");
            match self.add_grant(transition, &tip.project, NewGrant { reason, operations: ask_again }).await {
                Ok(_) => {
                    notices.push("Changes to protected files were left out, and wait for a grant.".into())
                }
                Err(fault) if fault.is_fault() => return Err(fault),
                Err(refusal) => {
                    transition.note(Operation::RequestGrant, refusal.detail.clone());
                    notices.push(format!("Changes to protected files were left out: {refusal}."));
                }
            }
        }
        transition.job.notice = Some(notices.join(" ")).filter(|notice| !notice.is_empty());
        Ok(())
    }
}

const REFRESH: &str = "Refresh onto the target's tip";

impl Transition {
    /// Withdraws the job if it awaits approval.
    pub fn unfreeze(&mut self, why: &str) -> Result<()> {
        if self.job.stage == Stage::AwaitingHumanApproval { self.step(Event::Withdraw, why) } else { Ok(()) }
    }
}

fn listed(paths: &[RepoPath]) -> String {
    let named = paths.iter().take(10).map(ToString::to_string);
    let more = (paths.len() > 10).then(|| format!("and {} more", paths.len() - 10));
    named.chain(more).collect::<Vec<_>>().join(", ")
}
