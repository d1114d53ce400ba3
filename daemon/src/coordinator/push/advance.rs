//! What a push does to a job: it opens one or advances one, by the same step as a patch.

use std::sync::Arc;

use anteroom_gitops::transport::{Destination, Judged, Lineage, Push, Pushed};
use anteroom_hooks::protocol::Wish;
use anteroom_schema::{Code, Error, JobId, ProjectName, Result, access::Caller, api::Job, stage::Event};

use crate::{
    coordinator::{
        Coordinator, blocking,
        chores::Chore,
        jobs::creation::Opening,
        projects::{mirrors::Fetch, project::Project},
        transition::Transition,
    },
    store::Commit,
};

const SUMMARY_BYTES: usize = 500;
const REQUIREMENT_BYTES: usize = 16 * 1024;

/// The job, and what the pusher is told of it.
type Outcome = (Job, String);

impl Coordinator {
    pub(super) async fn push_to_job(
        &self,
        caller: &Caller,
        id: &JobId,
        wish: &Wish,
        push: Arc<Push>,
    ) -> Result<Outcome> {
        let transition = self.hold(id, Some(caller)).await?;
        transition.job.stage.after(Event::Snapshot)?;
        let head = &transition.job.head()?.id;
        if wish.old.as_ref() != Some(head) {
            let detail = format!("the job gained the snapshot {head} while this push was on its way");
            return Err(Error::new(Code::StaleSnapshot, detail, "Run `git pull`, then push again."));
        }
        let (project, judged) = self.judge_for(&transition, wish, push).await?;
        self.update(transition, &project, judged).await
    }

    pub(super) async fn push_to_project(
        &self,
        caller: &Caller,
        name: &ProjectName,
        wish: &Wish,
        push: Arc<Push>,
    ) -> Result<Outcome> {
        if let Some(old) = &wish.old {
            let detail = format!("the push expects its ref to be at {old}, but no such ref is ever kept");
            return Err(Error::new(Code::InvalidRequest, detail, "Push with no expected value."));
        }
        if let Some(topic) = &wish.topic
            && let Some(job) = self.store.open_job_on(name, &caller.token_id, topic).await?
        {
            let transition = self.hold(&job.id, Some(caller)).await?;
            // One that has just ended, or whose creation failed, gives up its topic.
            if !transition.job.stage.is_final() && transition.job.head.is_some() {
                return self.push_to_topic(transition, wish, push).await;
            }
        }
        self.open_pushed_job(caller, name, wish, push).await
    }

    /// Such a push names no head that it expects, so it may replace only what its own pusher pushed.
    async fn push_to_topic(&self, transition: Transition, wish: &Wish, push: Arc<Push>) -> Result<Outcome> {
        let job = &transition.job;
        job.stage.after(Event::Snapshot)?;
        if wish.scope.as_ref().is_some_and(|scope| *scope != job.scope) {
            let detail = format!("this topic's job, {}, has the scope {:?}", job.id, job.scope);
            return Err(Error::new(
                Code::InvalidRequest,
                detail,
                "Leave `scope` out, or choose another topic.",
            ));
        }
        let (project, judged) = self.judge_for(&transition, wish, push).await?;
        let head = &job.head()?.id;
        let is_foreign = match judged.lineage {
            Lineage::Continues => false,
            Lineage::ReplacesOther => true,
            Lineage::ReplacesPush => {
                self.store.snapshot(&job.id, head).await?.is_none_or(|row| row.created_by != job.owner_name)
            }
        };
        if is_foreign {
            let url = self.show_job(job.clone()).await.git_url;
            let detail = format!("this topic's job has the snapshot {head}, which the push would leave out");
            let hint =
                format!("Run `git pull {url} {}` and push again, or force-push to that URL.", job.branch);
            return Err(Error::new(Code::StaleSnapshot, detail, hint));
        }
        self.update(transition, &project, judged).await
    }

    async fn open_pushed_job(
        &self,
        caller: &Caller,
        name: &ProjectName,
        wish: &Wish,
        push: Arc<Push>,
    ) -> Result<Outcome> {
        let tip = self.follow_target(name, None, Fetch::First).await?;
        let (project, scope, new) =
            (tip.project.clone(), tip.project.scope(wish.scope.clone())?, wish.new.clone());
        let judged = blocking(move || {
            let Project { mirror, rules, .. } = &project;
            let destination =
                Destination { mirror, policy: &rules.policy, scope: &scope, head: None, snapshots: &[] };
            let judged = push.judge(&new, &destination)?;
            if judged.tip().id == judged.tip().base.commit {
                return Err(Error::new(
                    Code::EmptyChange,
                    "the push has no new commit",
                    "Commit your change first.",
                ));
            }
            // Whatever can refuse the push must do so before there is a job.
            mirror.fingerprint(&judged.tip().base, &scope)?;
            Ok(judged)
        });
        let judged = judged.await?;
        let (scope, topic) = (wish.scope.clone(), wish.topic.clone());
        let opening = Opening {
            requirement: requirement(&judged.commits),
            scope,
            topic,
            is_pushed: true,
            ..Opening::default()
        };
        let transition = self.open_job(caller, &tip, &judged.commits[0].base, opening).await?;
        let id = transition.job.id.clone();
        match self.keep(transition, &tip.project, judged).await {
            Ok(job) => Ok((job, format!("Opened job {id}.\n"))),
            Err(error) => {
                if self.settle(&mut self.lock_job(&id, None).await?).await.is_err() {
                    self.chores.add(Chore::Settle(id));
                }
                Err(error)
            }
        }
    }

    async fn judge_for(
        &self,
        transition: &Transition,
        wish: &Wish,
        push: Arc<Push>,
    ) -> Result<(Project, Judged)> {
        let (job, new) = (transition.job.clone(), wish.new.clone());
        let project = self.project_of(&job).await?;
        let timeline = self.store.timeline(&job.id, &project.mirror_id).await?;
        blocking(move || {
            let snapshots =
                Vec::from_iter(timeline.iter().map(|row| project.snapshot(&job.id, &row.snapshot)));
            let (mirror, policy, head) = (&project.mirror, &project.policy, project.head(&job)?);
            let destination =
                Destination { mirror, policy, scope: &job.scope, head: Some(&head), snapshots: &snapshots };
            let judged = push.judge(&new, &destination)?;
            Ok((project, judged))
        })
        .await
    }

    async fn update(&self, transition: Transition, project: &Project, judged: Judged) -> Result<Outcome> {
        let (id, head) = (transition.job.id.clone(), transition.job.head()?.id.clone());
        if judged.tip().id == head {
            return Ok((
                self.show_job(transition.release()).await,
                format!("Job {id} has this commit already.\n"),
            ));
        }
        let text = match judged.lineage {
            Lineage::Continues => format!("Updated job {id}.\n"),
            _ => format!("Updated job {id}, in place of snapshot {head:.12}, which stays readable.\n"),
        };
        Ok((self.keep(transition, project, judged).await?, text))
    }

    /// Each pushed commit becomes a snapshot, so that each has its base on record.
    async fn keep(&self, mut transition: Transition, project: &Project, judged: Judged) -> Result<Job> {
        let (owned, job) = (project.clone(), transition.job.clone());
        let additions = blocking(move || {
            let stored = judged.store(&owned.head(&job)?, &owned.policy, &job.scope)?;
            let addition = |(stored, pushed): (_, &Pushed)| {
                (Commit::new(stored, &pushed.base, &owned.mirror_id), summary(pushed))
            };
            Ok(stored.into_iter().zip(&judged.commits).map(addition).collect())
        });
        self.add_snapshots(&mut transition, project, additions.await?).await?;
        self.finish(transition).await
    }
}

fn summary(commit: &Pushed) -> String {
    match commit.message.lines().next() {
        Some(subject) => subject[..subject.floor_char_boundary(SUMMARY_BYTES)].into(),
        None => format!("Commit {:.12}", commit.id),
    }
}

/// The messages, oldest first, as `git merge --squash` would gather them.
fn requirement(commits: &[Pushed]) -> String {
    let messages = commits.iter().map(|commit| commit.message.as_str()).filter(|message| !message.is_empty());
    let mut text = Vec::from_iter(messages).join("\n\n");
    text.truncate(text.floor_char_boundary(REQUIREMENT_BYTES));
    if text.is_empty() { summary(&commits[0]) } else { text }
}
