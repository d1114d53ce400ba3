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
