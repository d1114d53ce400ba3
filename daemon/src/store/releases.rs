//! What is shown beyond a job's own people: releases, and share links.

use anteroom_schema::{
    BuildId, Digest, JobId, ObjectId, ProjectName, Result, Timestamp, TokenId,
    api::{Page, Paging, Share},
};
use serde::{Deserialize, Serialize};

use super::{Order, Statement, Store};

#[derive(Clone, Serialize, Deserialize)]
pub struct ReleaseRow {
    pub project: ProjectName,
    pub number: u32,
    pub commit: ObjectId,
    pub job: Option<JobId>,
    pub build: BuildId,
    /// `None` while it builds; an error is the build's summary. It is set once.
    pub outcome: Option<Result<Published, String>>,
    pub public: bool,
    pub created_by: String,
    pub created_at: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Published {
    pub label: String,
    pub artifact: Digest,
    pub toolchain: Option<String>,
}

/// A project has one from its first published release on.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReleaseOrigin {
    pub project: ProjectName,
    pub label: String,
    pub active: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ShareRow {
    pub share: Share,
    /// It ends with this token.
    pub creator: TokenId,
}

impl ReleaseRow {
    pub fn save(&self) -> Statement {
        Statement::new(
            "INSERT INTO releases (project, number, seq, build, record) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (project, number) DO UPDATE SET build = excluded.build, record = excluded.record",
        )
        .text(&self.project)
        .number(self.number.into())
        .seq()
        .text(&self.build)
        .record(self)
    }
}

impl ReleaseOrigin {
    pub fn save(&self) -> Statement {
        Statement::upsert("release_origins", "project", &self.label, &self.project, self)
    }
}

impl ShareRow {
    pub fn save(&self) -> Statement {
        Statement::upsert("shares", "job", &self.share.id, &self.share.job_id, self)
    }

    pub fn delete(id: &TokenId) -> Statement {
        Statement::new("DELETE FROM shares WHERE id = $1").text(id)
    }
}

impl Store {
    pub async fn release(&self, project: &ProjectName, number: u32) -> Result<Option<ReleaseRow>> {
        let select = Statement::new("SELECT record FROM releases WHERE project = $1 AND number = $2");
        self.first(select.text(project).number(number.into())).await
    }

    pub async fn latest_release(&self, project: &ProjectName) -> Result<Option<ReleaseRow>> {
        let select =
            Statement::new("SELECT record FROM releases WHERE project = $1 ORDER BY number DESC LIMIT 1");
        self.first(select.text(project)).await
    }

    pub async fn release_of(&self, build: &BuildId) -> Result<Option<ReleaseRow>> {
        self.first(Statement::new("SELECT record FROM releases WHERE build = $1").text(build)).await
    }

    pub async fn releases(&self, project: &ProjectName, paging: &Paging) -> Result<Page<ReleaseRow>> {
        let select = Statement::new("SELECT record, seq FROM releases WHERE project = $1").text(project);
        self.page(select, Order::NewestFirst, paging).await
    }

    pub async fn release_origin(&self, project: &ProjectName) -> Result<Option<ReleaseOrigin>> {
        self.first(Statement::new("SELECT record FROM release_origins WHERE project = $1").text(project))
            .await
    }

    pub async fn release_origin_labelled(&self, label: &str) -> Result<Option<ReleaseOrigin>> {
        self.first(Statement::new("SELECT record FROM release_origins WHERE id = $1").text(label)).await
    }

    /// Newest first.
    pub async fn shares(&self, job: &JobId) -> Result<Vec<ShareRow>> {
        self.all(Statement::new("SELECT record FROM shares WHERE job = $1 ORDER BY seq DESC").text(job)).await
    }
}
