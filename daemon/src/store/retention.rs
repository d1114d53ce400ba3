//! What a clean-up asks of the database. It looks at every job and build, so it keeps only a few fields of each.

use anteroom_schema::{BuildId, Digest, JobId, MirrorId, ProjectName, Result, Timestamp, stage::Stage};
use serde::{Deserialize, de::DeserializeOwned};

use super::{BuildRow, JobRow, ReleaseRow, Statement, Store};

#[derive(Deserialize)]
pub struct JobOutline {
    pub id: JobId,
    pub project: ProjectName,
    pub stage: Stage,
    pub updated_at: Timestamp,
}

#[derive(Deserialize)]
pub struct BuildOutline {
    pub id: BuildId,
    pub project: ProjectName,
    pub job: Option<JobId>,
    pub snapshot: RestsOn,
    pub artifact: Option<Digest>,
    pub finished_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub struct RestsOn {
    pub mirror: MirrorId,
}

impl JobRow {
    /// With all that belongs to it but its audit events.
    pub fn delete(id: &JobId) -> [Statement; 8] {
        [
            "DELETE FROM build_events WHERE build IN (SELECT id FROM builds WHERE job = $1)",
            "DELETE FROM builds WHERE job = $1",
            "DELETE FROM snapshots WHERE job = $1",
            "DELETE FROM grants WHERE job = $1",
            "DELETE FROM comments WHERE job = $1",
            "DELETE FROM shares WHERE job = $1",
            "DELETE FROM turns WHERE job = $1",
            "DELETE FROM jobs WHERE id = $1",
        ]
        .map(|sql| Statement::new(sql).text(id))
    }
}

impl BuildRow {
    pub fn delete(id: &BuildId) -> [Statement; 2] {
        ["DELETE FROM build_events WHERE build = $1", "DELETE FROM builds WHERE id = $1"]
            .map(|sql| Statement::new(sql).text(id))
    }
}

impl Statement {
    /// Logins that have expired, and what owners spent before their latest period.
    pub fn delete_lapsed(now: Timestamp) -> [Self; 2] {
        let spent = "DELETE FROM spending
            WHERE since < (SELECT MAX(since) FROM spending AS later WHERE later.owner = spending.owner)";
        [Self::new("DELETE FROM logins WHERE expires_at <= $1").number(now.millis), Self::new(spent)]
    }
}

impl Store {
    pub async fn job_outlines(&self) -> Result<Vec<JobOutline>> {
        self.every("jobs", |job: &JobOutline| job.id.to_string()).await
    }

    pub async fn build_outlines(&self) -> Result<Vec<BuildOutline>> {
        self.every("builds", |build: &BuildOutline| build.id.to_string()).await
    }

    pub async fn all_releases(&self) -> Result<Vec<ReleaseRow>> {
        self.all(Statement::new("SELECT record FROM releases")).await
    }

    /// Each job with each mirror that it has a snapshot in.
    pub async fn borrowings(&self) -> Result<Vec<(JobId, MirrorId)>> {
        self.all(Statement::new(r#"SELECT DISTINCT '["' || job || '","' || mirror || '"]' FROM snapshots"#))
            .await
    }

    pub async fn anything_rests_on(&self, mirror: &MirrorId) -> Result<bool> {
        let select = "SELECT (SELECT COUNT(*) FROM snapshots WHERE mirror = $1)
            + (SELECT COUNT(*) FROM builds WHERE mirror = $1)";
        Ok(self.count(Statement::new(select).text(mirror)).await? > 0)
    }

    /// The size of the logs of a job's builds, which is most of what it has in the database.
    pub async fn log_bytes(&self, job: &JobId) -> Result<u64> {
        let select = "SELECT CAST(COALESCE(SUM(LENGTH(record)), 0) AS BIGINT) FROM build_events
            WHERE build IN (SELECT id FROM builds WHERE job = $1)";
        self.count(Statement::new(select).text(job)).await
    }

    /// What it takes of the data folder. SQLite's file does not shrink, but its free pages are used again.
    pub async fn local_bytes(&self) -> Result<u64> {
        if self.database.is_shared() {
            return Ok(0);
        }
        let select = "SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        self.count(Statement::new(select)).await
    }

    async fn every<T: DeserializeOwned>(
        &self,
        table: &'static str,
        id: impl Fn(&T) -> String,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        loop {
            let after = rows.last().map(&id).unwrap_or_default();
            let select = Statement::new("SELECT record FROM").then(table).then("WHERE id > $1 ORDER BY id");
            let more = self.all(select.text(after).limit(1000)).await?;
            if more.is_empty() {
                return Ok(rows);
            }
            rows.extend(more);
        }
    }
}
