//! How a job gains a snapshot: the gate, synced objects, then one transaction.

use std::sync::Arc;

use anteroom_gitops::{NewSnapshot, Stored};
use anteroom_schema::{
    Code, Error, JobId, ObjectId, Result,
    access::Caller,
    api::{Patch, Patched},
    build::BuildStatus,
    stage::Event,
};

use super::{Coordinator, blocking, check_text, now, project::Project, transition::Transition};
use crate::store::{Commit, Head, JobRow};

impl Coordinator {
    pub async fn apply_patch(&self, caller: &Caller, id: &JobId, patch: Patch) -> Result<Patched> {
        let mut transition = self.hold(id, Some(caller)).await?;
        transition.job.stage.after(Event::Snapshot)?;
        check_text("summary", &patch.summary)?;
        if let Some(named) = &patch.base_snapshot_id {
            check_is_head(
                &transition.job,
                named,
                "Read the head's files again, and send a patch against it.",
            )?;
        }
        let project = self.project(&transition.job.project).await?;
        let (gated, job, author, summary) =
            (Arc::clone(&project), transition.job.clone(), caller.name.clone(), patch.summary.clone());
        let stored = blocking(move || {
            let new = NewSnapshot {
                operations: &patch.operations,
                summary: &patch.summary,
                author: &author,
                time: now(),
            };
            gated.snapshot(&job.id, job.head()?).patch(&gated.policy, &job.scope, new)
        });
        self.add_snapshot(&mut transition, project, stored.await?, summary).await
    }

    /// Records a snapshot that the gate admitted. With a recipe, it is validated and built unasked.
    async fn add_snapshot(
        &self,
        transition: &mut Transition,
        project: Arc<Project>,
        stored: Stored,
        summary: String,
    ) -> Result<Patched> {
        let parent = transition.job.head.clone().ok_or_else(Error::no_snapshot)?;
        let snapshot = Commit { id: stored.commit, tree: stored.tree, base: parent.snapshot.base };
        transition.advance(Head { snapshot: snapshot.clone(), ..parent }, summary.clone());
        transition.step(Event::Snapshot, summary)?;
        self.end_builds(transition, BuildStatus::Stale).await?;

        let repository = project.repository(&transition.job.id);
        let job = transition.job.clone();
        let plan = blocking(move || {
            let kinds = project.recipe(&job.head()?.base)?.builds();
            let validate = || project.snapshot(&job.id, job.head()?).validate(&project.policy, &job.scope);
            Ok(((!kinds.is_empty()).then(validate).transpose()?, kinds))
        });
        let mut build_id = None;
        if let (Some(validation), kinds) = plan.await? {
            transition.record_validation(&validation)?;
            for kind in kinds.into_iter().filter(|_| validation.violations.is_empty()) {
                build_id.get_or_insert(transition.queue_build(kind)?.id);
            }
        }
        self.commit(transition).await?;

        // The row is the truth and the snapshot is safe. The ref only follows, as it will at the next snapshot.
        let head = snapshot.id.clone();
        if let Err(error) = blocking(move || repository.set_head(&head)).await {
            tracing::warn!(job = %transition.job.id, error = error.detail, "could not move the job's ref");
        }
        Ok(Patched { snapshot_id: snapshot.id, build_id })
    }
}

pub(super) fn check_is_head(job: &JobRow, named: &ObjectId, hint: &str) -> Result<()> {
    match &job.head()?.id {
        head if head == named => Ok(()),
        head => Err(Error::new(Code::StaleSnapshot, format!("the job's head is {head}, not {named}"), hint)),
    }
}
