//! How a job gains a snapshot, by whatever way in: the gate, synced objects, then one transaction.

use anteroom_gitops::{NewSnapshot, Note};
use anteroom_schema::{
    Code, Error, JobId, ObjectId, Result,
    access::Caller,
    api::{Job, Patch, PatchAnswer, Patched},
    build::BuildStatus,
    stage::Event,
    violation::ViolationCode,
};

use crate::{
    coordinator::{
        Coordinator, blocking, check_text, jobs::dependencies::asks_for_packages, not_found, now,
        projects::project::Project, transition::Transition,
    },
    store::{Commit, Head, JobRow, SnapshotRow},
};

/// A commit that the gate has admitted and whose objects are synced, with its summary.
pub(in crate::coordinator) type Addition = (Commit, String);

impl Coordinator {
    pub async fn apply_patch(&self, caller: &Caller, id: &JobId, patch: Patch) -> Result<PatchAnswer> {
        let Patch { summary, operations, base_snapshot_id } = patch;
        let mut transition = self.hold(id, Some(caller)).await?;
        if asks_for_packages(&operations) {
            let project = self.ready_for_change(&transition.job, &summary, base_snapshot_id).await?;
            let pending = self.request_packages(&mut transition, &project, summary, operations).await?;
            self.commit(&mut transition).await?;
            return Ok(PatchAnswer::Pending(pending));
        }
        let apply = move |project: &Project, job: &JobRow, note: Note<'_>| {
            let new = NewSnapshot {
                operations: &operations,
                summary: note.summary,
                author: note.author,
                time: note.time,
            };
            let stored = project.head(job)?.patch(&project.policy, &job.scope, new)?;
            Ok(vec![(job.head()?.followed_by(stored), note.summary.into())])
        };
        self.change(transition, summary, base_snapshot_id, apply).await.map(PatchAnswer::Patched)
    }

    /// A unified diff makes one snapshot, and a mailbox one for each mail.
    pub async fn apply_diff(
        &self,
        caller: &Caller,
        id: &JobId,
        summary: Option<String>,
        expected_head: Option<ObjectId>,
        diff: Vec<u8>,
    ) -> Result<Patched> {
        let apply = move |project: &Project, job: &JobRow, note: Note<'_>| {
            let (head, stored) =
                (job.head()?, project.head(job)?.apply_diff(&project.policy, &job.scope, &diff, note)?);
            Ok(stored.into_iter().map(|(stored, summary)| (head.followed_by(stored), summary)).collect())
        };
        let summary = summary.unwrap_or("Apply a diff".into());
        self.change(self.hold(id, Some(caller)).await?, summary, expected_head, apply).await
    }

    /// The earlier snapshot's base comes back with it. On a newer base its files would revert other people's work.
    pub async fn rollback(&self, caller: &Caller, id: &JobId, to: ObjectId) -> Result<Job> {
        let transition = self.hold(id, Some(caller)).await?;
        transition.job.stage.after(Event::Snapshot)?;
        let mirror = &transition.job.head()?.mirror;
        let earlier =
            self.store.snapshot(id, &to).await?.filter(|earlier| earlier.snapshot.mirror == *mirror);
        let earlier = earlier.ok_or_else(|| not_found("snapshot", &to))?.snapshot;
        let restore = move |project: &Project, job: &JobRow, note: Note<'_>| {
            let (summary, files) = (note.summary.into(), project.snapshot(&job.id, &earlier));
            let stored = project.head(job)?.roll_back_to(&files, &project.policy, &job.scope, note)?;
            Ok(vec![(earlier.followed_by(stored), summary)])
        };
        self.change(transition, format!("Roll back to {to:.12}"), None, restore).await?;
        self.get_job(caller, id).await
    }

    /// Checks that the job can take a snapshot, has `make` gate and store it, and commits.
    async fn change(
        &self,
        mut transition: Transition,
        summary: String,
        expected_head: Option<ObjectId>,
        make: impl FnOnce(&Project, &JobRow, Note<'_>) -> Result<Vec<Addition>> + Send + 'static,
    ) -> Result<Patched> {
        let project = self.ready_for_change(&transition.job, &summary, expected_head).await?;
        let additions = transition.with_repository(&project, summary, make).await?;
        let patched = self.add_snapshots(&mut transition, &project, additions).await?;
        self.commit(&mut transition).await?;
        Ok(patched)
    }

    async fn ready_for_change(
        &self,
        job: &JobRow,
        summary: &str,
        expected_head: Option<ObjectId>,
    ) -> Result<Project> {
        job.stage.after(Event::Snapshot)?;
        check_text("summary", summary)?;
        if let Some(named) = &expected_head {
            check_is_head(job, named, "Read the head's files again, and send a patch against it.")?;
        }
        self.check_disk(&job.project).await?;
        self.project_of(job).await
    }

    /// Adds to the timeline, and makes the last one the head. With a recipe, it is validated and built unasked.
    pub(in crate::coordinator) async fn add_snapshots(
        &self,
        transition: &mut Transition,
        project: &Project,
        additions: Vec<Addition>,
    ) -> Result<Patched> {
        let (head, _) =
            additions.last().cloned().ok_or_else(|| Error::internal("a change made no snapshot"))?;
        let (planned, job, snapshot) = (project.clone(), transition.job.clone(), head.clone());
        let plan = blocking(move || {
            let fingerprint = planned.fingerprint(&job, &snapshot.base)?;
            let kinds = planned.recipe(&snapshot.base)?.builds();
            Ok((fingerprint, planned.validate(&job, &snapshot)?, kinds))
        });
        let (fingerprint, validation, kinds) = plan.await?;
        self.job_grew(&project.row.name, &project.mirror_id, &transition.job.id).await;

        let mut carries = std::mem::take(&mut transition.carries);
        if carries && !validation.violations.is_empty() {
            carries = false;
            transition.unfreeze("as it is not valid on the new base")?;
        }
        for (snapshot, summary) in additions {
            transition.advance(Head { snapshot, fingerprint: fingerprint.clone() }, summary.clone());
            transition.step(if carries { Event::Carry } else { Event::Snapshot }, summary)?;
        }
        transition.job.packages = self.resolution_of(transition, &head).await?;
        self.end_builds(transition, BuildStatus::Stale).await?;

        let marked = validation.violations.iter().filter(|it| it.code == ViolationCode::ConflictMarkers);
        transition.job.conflicts = marked.filter_map(|violation| violation.path.parse().ok()).collect();
        let awaits_entries = self.follow_scaffold(transition, project).await?;
        if !kinds.is_empty() && !carries && !awaits_entries {
            transition.record_validation(&validation)?;
        }
        let mut build_id = None;
        for kind in kinds.into_iter().filter(|_| validation.violations.is_empty()) {
            build_id.get_or_insert(transition.queue_build(&head, kind).id);
        }
        Ok(Patched { snapshot_id: head.id, build_id })
    }
}

impl Transition {
    /// Runs `work` off the async threads, with the note for any commit that it makes.
    pub async fn with_repository<T: Send + 'static>(
        &self,
        project: &Project,
        summary: String,
        work: impl FnOnce(&Project, &JobRow, Note<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (project, job, author) = (project.clone(), self.job.clone(), self.actor_name());
        blocking(move || work(&project, &job, Note { summary: &summary, author: &author, time: now() })).await
    }

    /// Makes `head` the job's head, and adds it to the timeline.
    pub fn advance(&mut self, head: Head, summary: String) {
        let snapshot = head.snapshot.clone();
        let parent = self.job.head.replace(head).map(|parent| parent.snapshot.id);
        let row = SnapshotRow { snapshot, parent, summary, created_by: self.actor_name(), created_at: now() };
        self.writes.push(row.insert(&self.job.id));
        self.job.violations.clear();
        self.job.notice = None;
    }
}

pub(in crate::coordinator) fn check_is_head(job: &JobRow, named: &ObjectId, hint: &str) -> Result<()> {
    match &job.head()?.id {
        head if head == named => Ok(()),
        head => Err(Error::new(Code::StaleSnapshot, format!("the job's head is {head}, not {named}"), hint)),
    }
}
