//! A job's timeline.

use anteroom_gitops::{Base, Stored};
use anteroom_schema::{
    JobId, MirrorId, ObjectId, Result, Timestamp,
    api::{Page, Paging},
    exception::Exceptions,
};
use serde::{Deserialize, Serialize};

use super::{Order, Statement, Store};

/// A snapshot as git holds it, with the base that it builds on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Commit {
    pub id: ObjectId,
    pub tree: ObjectId,
    pub base: Base,
    pub mirror: MirrorId,
    pub exceptions: Exceptions,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SnapshotRow {
    pub snapshot: Commit,
    pub parent: Option<ObjectId>,
    pub summary: String,
    pub created_by: String,
    pub created_at: Timestamp,
}

impl Commit {
    /// A base as a snapshot that changes nothing.
    pub fn of_base(base: &Base, mirror: &MirrorId) -> Self {
        let stored =
            Stored { commit: base.commit.clone(), tree: base.tree.clone(), exceptions: Exceptions::new() };
        Self::new(stored, base, mirror)
    }

    pub fn new(stored: Stored, base: &Base, mirror: &MirrorId) -> Self {
        let Stored { commit: id, tree, exceptions } = stored;
        Self { id, tree, base: base.clone(), mirror: mirror.clone(), exceptions }
    }

    pub fn own_base(&self) -> Self {
        Self::of_base(&self.base, &self.mirror)
    }

    /// A snapshot on the same base.
    pub fn followed_by(&self, stored: Stored) -> Self {
        Self::new(stored, &self.base, &self.mirror)
    }
}

impl SnapshotRow {
    /// A push may make an earlier snapshot the head again. It keeps its first place in the timeline.
    pub fn insert(&self, job: &JobId) -> Statement {
        Statement::new(
            "INSERT INTO snapshots (job, id, seq, mirror, record) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        )
        .text(job)
        .text(&self.snapshot.id)
        .seq()
        .text(&self.snapshot.mirror)
        .record(self)
    }
}

impl Store {
    pub async fn snapshot(&self, job: &JobId, id: &ObjectId) -> Result<Option<SnapshotRow>> {
        self.first(
            Statement::new("SELECT record FROM snapshots WHERE job = $1 AND id = $2").text(job).text(id),
        )
        .await
    }

    pub async fn snapshots(
        &self,
        job: &JobId,
        mirror: Option<&MirrorId>,
        paging: &Paging,
    ) -> Result<Page<SnapshotRow>> {
        let select = Statement::new("SELECT record, seq FROM snapshots WHERE job = $1").text(job);
        self.page(select.and("mirror =", mirror), Order::OldestFirst, paging).await
    }

    /// All of a job's snapshots in one mirror, oldest first.
    pub async fn timeline(&self, job: &JobId, mirror: &MirrorId) -> Result<Vec<SnapshotRow>> {
        let select =
            Statement::new("SELECT record FROM snapshots WHERE job = $1 AND mirror = $2 ORDER BY seq");
        self.all(select.text(job).text(mirror)).await
    }
}
