//! Counts for the metrics. Each reads an index alone, or one row.

use anteroom_schema::{
    Result,
    build::{BuildKind, BuildStatus},
    stage::Stage,
};

use super::{BuildRow, Statement, Store};

impl Store {
    pub async fn jobs_by_stage(&self) -> Result<Vec<(i64, Stage)>> {
        self.numbered(Statement::new(r#"SELECT '"' || stage || '"', COUNT(*) FROM jobs GROUP BY stage"#))
            .await
    }

    pub async fn builds_by_kind(&self, status: BuildStatus) -> Result<Vec<(i64, BuildKind)>> {
        let select = r#"SELECT '"' || kind || '"', COUNT(*) FROM builds WHERE status = $1 GROUP BY kind"#;
        self.numbered(Statement::new(select).text(status)).await
    }

    pub async fn longest_queued_build(&self) -> Result<Option<BuildRow>> {
        self.first(Statement::new("SELECT record FROM builds WHERE status = 'queued' ORDER BY seq LIMIT 1"))
            .await
    }

    pub async fn project_count(&self) -> Result<u64> {
        self.count(Statement::new("SELECT COUNT(*) FROM projects")).await
    }
}
