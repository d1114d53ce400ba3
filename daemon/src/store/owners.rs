//! Owners, and what each has spent in each period.

use anteroom_schema::{
    JobId, OwnerId, ProjectName, Result, Timestamp,
    api::{Owner, Page, Paging},
};
use serde::Deserialize;

use super::{BuildRow, Order, Statement, Store, jobs::OPEN};

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Spent {
    pub model_tokens: i64,
    pub builds: i64,
}

impl Statement {
    pub fn save_owner(owner: &Owner) -> Self {
        Self::upsert("owners", "project", &owner.id, &owner.project, owner)
    }

    pub fn delete_owner(id: &OwnerId) -> Self {
        Self::new("DELETE FROM owners WHERE id = $1").text(id)
    }
}

impl Spent {
    /// Adds it to the period that began at `since`.
    pub fn add_to(self, owner: &OwnerId, since: Timestamp) -> Statement {
        Statement::new(
            "INSERT INTO spending (owner, since, model_tokens, builds) VALUES ($1, $2, $3, $4)
             ON CONFLICT (owner, since) DO UPDATE
             SET model_tokens = spending.model_tokens + excluded.model_tokens,
                 builds = spending.builds + excluded.builds",
        )
        .text(owner)
        .number(since.millis)
        .number(self.model_tokens)
        .number(self.builds)
    }
}

impl Store {
    pub async fn all_owners(&self) -> Result<Vec<Owner>> {
        self.all(Statement::new("SELECT record FROM owners")).await
    }

    pub async fn owner(&self, id: &OwnerId) -> Result<Option<Owner>> {
        self.first(Statement::new("SELECT record FROM owners WHERE id = $1").text(id)).await
    }

    pub async fn owners(&self, paging: &Paging) -> Result<Page<Owner>> {
        self.page(Statement::new("SELECT record, seq FROM owners WHERE TRUE"), Order::OldestFirst, paging)
            .await
    }

    pub async fn spent(&self, owner: &OwnerId, since: Timestamp) -> Result<Spent> {
        let select = Statement::new(
            r#"SELECT '{"model_tokens":' || model_tokens || ',"builds":' || builds || '}' FROM spending
               WHERE owner = $1 AND since = $2"#,
        );
        Ok(self.first(select.text(owner).number(since.millis)).await?.unwrap_or_default())
    }
}

/// What an owner's disk is counted from.
impl Store {
    pub async fn open_job_ids(&self, project: &ProjectName) -> Result<Vec<JobId>> {
        let select = Statement::new(r#"SELECT '"' || id || '"' FROM jobs WHERE project = $1 AND"#);
        self.all(select.text(project).then(OPEN)).await
    }

    /// The builds of open jobs and of releases that have passed.
    pub async fn kept_builds(&self, project: &ProjectName) -> Result<Vec<BuildRow>> {
        let of_jobs = Statement::new(
            "SELECT record FROM builds WHERE status = 'succeeded' AND kind = 'preview'
             AND job IN (SELECT id FROM jobs WHERE project = $1 AND",
        );
        let releases =
            "UNION ALL SELECT record FROM builds WHERE id IN (SELECT build FROM releases WHERE project = $1)";
        self.all(of_jobs.text(project).then(OPEN).then(")").then(releases)).await
    }
}
