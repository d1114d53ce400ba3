//! Live streams. A change says only what to read again; the database stays the one source of what happened.

use std::sync::Arc;

use anteroom_schema::{
    BuildId, JobId, ProjectName, Result, TokenId,
    access::Caller,
    api::{BuildEvent, JobChanged},
};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::broadcast::Receiver;

use super::Coordinator;
use crate::store::JobRow;

#[derive(Clone)]
pub(super) enum Change {
    Job {
        id: JobId,
        project: ProjectName,
        owner: TokenId,
    },
    Build(BuildId),
    Log {
        build: BuildId,
        job: Option<JobId>,
    },
    PreviewLog(JobId),
    /// The project's target has moved, so its jobs may be behind.
    Target(ProjectName),
}

/// What a caller who watches all its jobs is told.
pub enum News {
    Job(JobChanged),
    Log(JobChanged),
    Target(ProjectName),
}

/// A reader's place in one build's events.
struct Reader {
    coordinator: Arc<Coordinator>,
    caller: Caller,
    build: BuildId,
    changes: Receiver<Change>,
    /// `None` once the last event has been read.
    after: Option<i64>,
}

impl Coordinator {
    /// Ends if the reader falls behind, which tells it to read everything again.
    pub fn watch_jobs(self: &Arc<Self>, caller: Caller) -> impl Stream<Item = News> + use<> {
        let start = (Arc::clone(self), self.changes.subscribe(), caller);
        let changes = stream::unfold(start, |(coordinator, mut changes, mut caller)| async move {
            loop {
                let change = changes.recv().await.ok()?;
                // A token loses a project that is removed, and another project may take that name.
                caller.reach = coordinator.tokens.caller(&caller.token_id)?.reach;
                let news = match change {
                    Change::Job { id, project, owner } if caller.sees_job(&id, &project, &owner) => {
                        News::Job(JobChanged { job_id: id, build_id: None })
                    }
                    Change::Log { build, job: Some(id) } if coordinator.job(&caller, &id).await.is_ok() => {
                        News::Log(JobChanged { job_id: id, build_id: Some(build) })
                    }
                    Change::PreviewLog(id) if coordinator.job(&caller, &id).await.is_ok() => {
                        News::Log(JobChanged { job_id: id, build_id: None })
                    }
                    Change::Target(project) if caller.sees_project(&project) => News::Target(project),
                    _ => continue,
                };
                return Some((news, (coordinator, changes, caller)));
            }
        });
        changes.take_until(self.stop.clone().cancelled_owned())
    }

    /// A build's events that follow the one numbered `after`, up to its last.
    pub async fn watch_build(
        self: &Arc<Self>,
        caller: Caller,
        build: BuildId,
        after: i64,
    ) -> Result<impl Stream<Item = Result<(i64, BuildEvent)>> + use<>> {
        let changes = self.changes.subscribe();
        self.visible_build(&caller, &build).await?;
        let reader = Reader { coordinator: Arc::clone(self), caller, build, changes, after: Some(after) };
        let batches = stream::try_unfold(reader, |mut reader| async move {
            Result::<_>::Ok(reader.next().await?.map(|events| (stream::iter(events).map(Ok), reader)))
        });
        Ok(batches.try_flatten().take_until(self.stop.clone().cancelled_owned()))
    }

    pub(super) fn announce(&self, change: Change) {
        // It fails only when nobody is listening.
        let _ = self.changes.send(change);
    }
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Vec<(i64, BuildEvent)>>> {
        let Coordinator { store, tokens, .. } = &*self.coordinator;
        while let Some(after) = self.after.filter(|_| tokens.is_live(&self.caller.token_id)) {
            // The status is read first: if it is final, the events read next are all that there will be.
            let over = store.build(&self.build).await?.is_none_or(|build| build.status.is_finished());
            let mut events = store.build_events(&self.build, after).await?;
            if let Some(last) = events.iter().position(|(_, event)| event.status.is_finished()) {
                events.truncate(last + 1);
            }
            match events.last() {
                Some((seq, event)) => {
                    self.after = (!event.status.is_finished()).then_some(*seq);
                    return Ok(Some(events));
                }
                None if over => break,
                None => while self.changes.recv().await.is_ok_and(|change| !change.is_of(&self.build)) {},
            }
        }
        Ok(None)
    }
}

impl Change {
    pub fn of_job(job: &JobRow) -> Self {
        Self::Job { id: job.id.clone(), project: job.project.clone(), owner: job.owner.clone() }
    }

    fn is_of(&self, build: &BuildId) -> bool {
        matches!(self, Self::Build(changed) | Self::Log { build: changed, .. } if changed == build)
    }
}
