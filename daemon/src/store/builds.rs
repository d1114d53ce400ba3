//! Builds, which are also the queue, and their events.

use anteroom_schema::{
    BuildId, Digest, JobId, MirrorId, ObjectId, ProjectName, Result, Timestamp,
    api::{BuildEvent, Page, Paging},
    build::{BuildKind, BuildStatus, Usage},
    module::ScaffoldOrder,
};
use serde::{Deserialize, Serialize};

use super::{Commit, Order, Resolution, Statement, Store};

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
    /// For a `dependencies` build: what it is to resolve and, once it has, all that the job has asked for.
    pub resolution: Option<Resolution>,
    #[serde(default)]
    pub scaffold: Option<ScaffoldOrder>,
    /// Whether its preview is a server, and not files.
    pub serves: bool,
    pub toolchain: Option<String>,
    pub error_summary: Option<String>,
    pub usage: Option<Usage>,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
}

impl BuildRow {
    /// A check waits for its job's preview, which someone is waiting to see.
    pub fn save(&self) -> impl Iterator<Item = Statement> + use<> {
        let free_checks = |job| {
            Statement::new("UPDATE builds SET waits = 0 WHERE status = 'queued' AND job = $1 AND waits = 1")
                .text(job)
        };
        let preview_ended = self.kind == BuildKind::Preview && self.status.is_finished();
        std::iter::once(self.upsert()).chain(self.job.as_ref().filter(|_| preview_ended).map(free_checks))
    }

    fn upsert(&self) -> Statement {
        Statement::new(
            "INSERT INTO builds (id, seq, project, job, snapshot, kind, status, label, inputs, mirror, record, owner, waits)
             VALUES (
                 $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11,
                 COALESCE((SELECT owner FROM jobs WHERE id = $4), ''),
                 CASE WHEN $6 = 'check' AND EXISTS (
                     SELECT 1 FROM builds WHERE status IN ('queued', 'running') AND job = $4 AND kind = 'preview'
                 ) THEN 1 ELSE 0 END
             )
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
        .text(&self.snapshot.mirror)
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
        mirror: Option<&MirrorId>,
        paging: &Paging,
    ) -> Result<Page<BuildRow>> {
        let select = Statement::new("SELECT record, seq FROM builds WHERE job = $1").text(job);
        self.page(select.and("snapshot =", snapshot).and("mirror =", mirror), Order::NewestFirst, paging)
            .await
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

    pub async fn running_builds(&self) -> Result<Vec<BuildRow>> {
        self.all(Statement::new("SELECT record FROM builds WHERE status = 'running'")).await
    }

    /// The oldest build of the first owner after `last` that has one, going round, and that owner.
    pub async fn next_build(&self, kind: BuildKind, last: &str) -> Result<Option<(String, BuildRow)>> {
        for after in [Some(&last), None] {
            // An owner is a token's id, which needs no escaping as JSON.
            let select = Statement::new(
                r#"SELECT '["' || owner || '",' || record || ']' FROM builds
                   WHERE status = 'queued' AND kind = $1 AND waits = 0"#,
            );
            let select = select.text(kind).and("owner >", after).then("ORDER BY owner, seq LIMIT 1");
            if let Some(next) = self.first(select).await? {
                return Ok(Some(next));
            }
        }
        Ok(None)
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
