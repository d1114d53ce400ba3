//! The audit trail. Nothing updates or deletes it.

use anteroom_schema::{
    JobId, ProjectName, Result,
    api::{AuditEvent, Page, Paging},
};

use super::{Order, Statement, Store};

impl From<AuditEvent> for Statement {
    fn from(event: AuditEvent) -> Self {
        Statement::new("INSERT INTO audit (seq, project, job, record) VALUES ($1, $2, $3, $4)")
            .seq()
            .nullable(event.project.as_ref())
            .nullable(event.job_id.as_ref())
            .record(&event)
    }
}

impl Store {
    /// The next few of a project's events after the one numbered `after`, each with its own number.
    pub async fn audit_after(&self, project: &ProjectName, after: i64) -> Result<Vec<(i64, AuditEvent)>> {
        let select = "SELECT record, seq FROM audit WHERE project = $1 AND seq > $2 ORDER BY seq LIMIT 100";
        self.numbered(Statement::new(select).text(project).number(after)).await
    }

    pub async fn audit(
        &self,
        project: Option<&ProjectName>,
        job: Option<&JobId>,
        paging: &Paging,
    ) -> Result<Page<AuditEvent>> {
        let select = Statement::new("SELECT record, seq FROM audit WHERE TRUE");
        self.page(select.and("project =", project).and("job =", job), Order::OldestFirst, paging).await
    }
}
