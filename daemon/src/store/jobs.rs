//! Jobs and their snapshots. A job's row is the truth about its head; its repository's ref follows the row.

use anteroom_gitops::{Base, Journal};
use anteroom_schema::{
    BuildId, Digest, Error, Folder, JobId, ObjectId, ProjectName, Result, Timestamp, TokenId,
    access::Caller,
    api::{Page, Paging},
    stage::Stage,
    violation::Violation,
};
use serde::{Deserialize, Serialize};

use super::{Order, Statement, Store};

#[derive(Clone, Serialize, Deserialize)]
pub struct JobRow {
    pub id: JobId,
    pub project: ProjectName,
    pub owner: TokenId,
    pub owner_name: String,
    pub requirement: String,
    pub scope: Folder,
    /// The phrase that approves it.
    pub confirmation: String,
    pub stage: Stage,
    /// `None` until the job's repository exists.
    pub head: Option<Head>,
    /// Names the origin that follows the active preview.
    pub label: String,
    pub active_build: Option<BuildId>,
    pub violations: Vec<Violation>,
    pub notice: Option<String>,
    pub landing: Option<Landing>,
    pub landed_commit: Option<ObjectId>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    pub snapshot: Commit,
    pub fingerprint: Digest,
}

/// A snapshot as git holds it, with the base that it builds on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Commit {
    pub id: ObjectId,
    pub tree: ObjectId,
    pub base: Base,
}

/// A landing that has begun, and whose end is not recorded yet.
#[derive(Clone, Serialize, Deserialize)]
pub struct Landing {
    pub journal: Journal,
    pub approver: Caller,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SnapshotRow {
    pub snapshot: Commit,
    pub parent: Option<ObjectId>,
    pub summary: String,
    pub created_by: String,
    pub created_at: Timestamp,
}

impl From<Base> for Commit {
    fn from(base: Base) -> Self {
        Self { id: base.commit.clone(), tree: base.tree.clone(), base }
    }
}

impl JobRow {
    pub fn head(&self) -> Result<&Commit> {
        self.head.as_ref().map(|head| &head.snapshot).ok_or_else(Error::no_snapshot)
    }

    pub fn save(&self) -> Statement {
        let state = match self.stage {
            stage if stage == Stage::Snapshotting || self.landing.is_some() => "unsettled",
            stage if stage.is_final() => "finished",
            _ => "open",
        };
        Statement::new(
            "INSERT INTO jobs (id, seq, project, owner, label, state, record) VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (id) DO UPDATE SET state = excluded.state, record = excluded.record",
        )
        .text(&self.id)
        .seq()
        .text(&self.project)
        .text(&self.owner)
        .text(&self.label)
        .text(state)
        .record(self)
    }
}

impl SnapshotRow {
    pub fn insert(&self, job: &JobId) -> Statement {
        Statement::new("INSERT INTO snapshots (job, id, seq, record) VALUES ($1, $2, $3, $4)")
            .text(job)
            .text(&self.snapshot.id)
            .seq()
            .record(self)
    }
}

impl Store {
    pub async fn job(&self, id: &JobId) -> Result<Option<JobRow>> {
        self.first(Statement::new("SELECT record FROM jobs WHERE id = $1").text(id)).await
    }

    pub async fn job_labelled(&self, label: &str) -> Result<Option<JobRow>> {
        self.first(Statement::new("SELECT record FROM jobs WHERE label = $1").text(label)).await
    }

    pub async fn jobs(
        &self,
        project: Option<&ProjectName>,
        owner: Option<&TokenId>,
        paging: &Paging,
    ) -> Result<Page<JobRow>> {
        let select = Statement::new("SELECT record, seq FROM jobs WHERE TRUE");
        self.page(select.and("project =", project).and("owner =", owner), Order::NewestFirst, paging).await
    }

    pub async fn count_open_jobs(&self, project: &ProjectName, owner: Option<&TokenId>) -> Result<u64> {
        let select = Statement::new("SELECT COUNT(*) FROM jobs WHERE state IN ('open', 'unsettled')");
        self.count(select.and("project =", Some(project)).and("owner =", owner)).await
    }

    /// Jobs whose creation or landing has begun and not ended.
    pub async fn unsettled_jobs(&self) -> Result<Vec<JobRow>> {
        self.all(Statement::new("SELECT record FROM jobs WHERE state = 'unsettled'")).await
    }

    pub async fn snapshot(&self, job: &JobId, id: &ObjectId) -> Result<Option<SnapshotRow>> {
        self.first(
            Statement::new("SELECT record FROM snapshots WHERE job = $1 AND id = $2").text(job).text(id),
        )
        .await
    }

    pub async fn snapshots(&self, job: &JobId, paging: &Paging) -> Result<Page<SnapshotRow>> {
        let select = Statement::new("SELECT record, seq FROM snapshots WHERE job = $1").text(job);
        self.page(select, Order::OldestFirst, paging).await
    }
}
