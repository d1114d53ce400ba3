//! Builds, which are also the queue, and their events.

use anteroom_schema::{
    BuildId, Digest, JobId, ObjectId, ProjectName, Result, Timestamp,
    api::{BuildEvent, Page, Paging},
    build::{BuildKind, BuildStatus, Usage},
};
use serde::{Deserialize, Serialize};

use super::{Commit, Order, Statement, Store};

#[derive(Clone, Serialize, Deserialize)]
pub struct BuildRow {
    pub id: BuildId,
    pub project: ProjectName,
    /// `None` for a build of the project's base.
    pub job: Option<JobId>,
    pub snapshot: Commit,
    pub kind: BuildKind,
    pub status: BuildStatus,
    /// Names the origin that shows this build's artifact.
    pub label: String,
    /// Whether it stands in for a build that expired. Such a build is not retried again.
    pub retry: bool,
    /// The hash of everything that decides the result.
    pub inputs: Option<Digest>,
    pub artifact: Option<Digest>,
    pub error_summary: Option<String>,
    pub usage: Option<Usage>,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
}

impl BuildRow {
    pub fn save(&self) -> Statement {
        Statement::new(
            "INSERT INTO builds (id, seq, project, job, snapshot, kind, status, label, inputs, record)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
             ON CONFLICT (id) DO UPDATE
             SET status = excluded.status, inputs = excluded.inputs, record = excluded.record",
        )
        .text(&self.id)
        .seq()
        .text(&self.project)
        .nullable(self.job.as_ref())
        .text(&self.snapshot.id)
        .text(self.kind)
        .text(self.status)
        .text(&self.label)
        .nullable(self.inputs.as_ref())
        .record(self)
    }
}

impl From<BuildEvent> for Statement {
    fn from(event: BuildEvent) -> Self {
        Statement::new("INSERT INTO build_events (build, seq, record) VALUES ($1, $2, $3)")
            .text(&event.build_id)
            .seq()
            .record(&event)
    }
}

impl Store {
    pub async fn build(&self, id: &BuildId) -> Result<Option<BuildRow>> {
        self.first(Statement::new("SELECT record FROM builds WHERE id = $1").text(id)).await
    }

    pub async fn build_labelled(&self, label: &str) -> Result<Option<BuildRow>> {
        self.first(Statement::new("SELECT record FROM builds WHERE label = $1").text(label)).await
    }

    pub async fn builds(
        &self,
        job: &JobId,
        snapshot: Option<&ObjectId>,
        paging: &Paging,
    ) -> Result<Page<BuildRow>> {
        let select = Statement::new("SELECT record, seq FROM builds WHERE job = $1").text(job);
        self.page(select.and("snapshot =", snapshot), Order::NewestFirst, paging).await
    }

    /// The build that speaks for a snapshot: the newest of its kind.
    pub async fn latest_build(
        &self,
        job: &JobId,
        snapshot: &ObjectId,
        kind: BuildKind,
    ) -> Result<Option<BuildRow>> {
        let select = Statement::new(
            "SELECT record FROM builds WHERE job = $1 AND snapshot = $2 AND kind = $3 ORDER BY seq DESC LIMIT 1",
        );
        self.first(select.text(job).text(snapshot).text(kind)).await
    }

    /// A job's unfinished builds, or everyone's.
    pub async fn unfinished_builds(&self, job: Option<&JobId>) -> Result<Vec<BuildRow>> {
        self.all(
            Statement::new("SELECT record FROM builds WHERE status IN ('queued', 'running')")
                .and("job =", job),
        )
        .await
    }

    /// The build to lease next. A check waits for its snapshot's preview, which someone is waiting to see.
    pub async fn next_build(&self, kind: BuildKind) -> Result<Option<BuildRow>> {
        let select = Statement::new(
            "SELECT record FROM builds AS this
             WHERE status = 'queued' AND kind = $1 AND (kind = 'preview' OR NOT EXISTS (
                 SELECT 1 FROM builds
                 WHERE status IN ('queued', 'running') AND job = this.job AND kind = 'preview'
             ))
             ORDER BY seq LIMIT 1",
        );
        self.first(select.text(kind)).await
    }

    pub async fn succeeded_with(&self, inputs: &Digest) -> Result<Option<BuildRow>> {
        let select =
            Statement::new("SELECT record FROM builds WHERE inputs = $1 AND status = 'succeeded' LIMIT 1");
        self.first(select.text(inputs)).await
    }

    /// The next few events after the one numbered `after`, each with its own number.
    pub async fn build_events(&self, build: &BuildId, after: i64) -> Result<Vec<(i64, BuildEvent)>> {
        let select =
            "SELECT record, seq FROM build_events WHERE build = $1 AND seq > $2 ORDER BY seq LIMIT 32";
        self.numbered(Statement::new(select).text(build).number(after)).await
    }
}
