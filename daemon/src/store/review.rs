//! What people say about a job: grants and comments.

use std::collections::BTreeMap;

use anteroom_schema::{
    CommentId, GrantId, JobId, MirrorId, RepoPath, Result,
    api::{Comment, Grant, Page, Paging, PatchOperation},
    exception::Exact,
};
use serde::{Deserialize, Serialize};

use super::{Order, Statement, Store};

#[derive(Clone, Serialize, Deserialize)]
pub struct GrantRow {
    pub grant: Grant,
    pub mirror: MirrorId,
    pub operations: Vec<PatchOperation>,
    /// What the reviewer is shown, and so all that allowing it lets through.
    pub needs: BTreeMap<RepoPath, Exact>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CommentRow {
    /// Its `position` is worked out when it is read.
    pub comment: Comment,
    pub mirror: MirrorId,
}

impl GrantRow {
    pub fn save(&self) -> Statement {
        let mut listed = self.grant.clone();
        listed.files.iter_mut().for_each(|file| file.hunks = None);
        Statement::new(
            "INSERT INTO grants (id, seq, job, mirror, listed, record) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (id) DO UPDATE SET listed = excluded.listed, record = excluded.record",
        )
        .text(&listed.id)
        .seq()
        .text(&listed.job_id)
        .text(&self.mirror)
        .record(&listed)
        .record(self)
    }
}

impl CommentRow {
    pub fn save(&self) -> Statement {
        Statement::upsert("comments", "job", &self.comment.id, &self.comment.job_id, self)
    }
}

impl Store {
    pub async fn grant(&self, id: &GrantId) -> Result<Option<GrantRow>> {
        self.first(Statement::new("SELECT record FROM grants WHERE id = $1").text(id)).await
    }

    pub async fn grants(
        &self,
        job: &JobId,
        mirror: Option<&MirrorId>,
        paging: &Paging,
    ) -> Result<Page<Grant>> {
        let select =
            Statement::new("SELECT listed, seq FROM grants WHERE job = $1").text(job).and("mirror =", mirror);
        self.page(select, Order::OldestFirst, paging).await
    }

    pub async fn comment(&self, id: &CommentId) -> Result<Option<CommentRow>> {
        self.first(Statement::new("SELECT record FROM comments WHERE id = $1").text(id)).await
    }

    pub async fn comments(&self, job: &JobId, paging: &Paging) -> Result<Page<CommentRow>> {
        let select = Statement::new("SELECT record, seq FROM comments WHERE job = $1").text(job);
        self.page(select, Order::OldestFirst, paging).await
    }
}
