//! The built-in agent's turns.

use anteroom_schema::{
    JobId, MirrorId, Result, TurnId,
    api::{Page, Paging, Turn},
};
use serde::{Deserialize, Serialize};

use super::{Order, Statement, Store};

#[derive(Clone, Serialize, Deserialize)]
pub struct TurnRow {
    pub turn: Turn,
    pub mirror: MirrorId,
}

impl TurnRow {
    pub fn save(&self) -> Statement {
        Statement::new(
            "INSERT INTO turns (id, seq, job, mirror, status, record) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (id) DO UPDATE SET status = excluded.status, record = excluded.record",
        )
        .text(&self.turn.turn_id)
        .seq()
        .text(&self.turn.job_id)
        .text(&self.mirror)
        .text(self.turn.status)
        .record(self)
    }
}

impl Store {
    pub async fn turn(&self, id: &TurnId) -> Result<Option<TurnRow>> {
        self.first(Statement::new("SELECT record FROM turns WHERE id = $1").text(id)).await
    }

    pub async fn turns(
        &self,
        job: &JobId,
        mirror: Option<&MirrorId>,
        paging: &Paging,
    ) -> Result<Page<TurnRow>> {
        let select = Statement::new("SELECT record, seq FROM turns WHERE job = $1").text(job);
        self.page(select.and("mirror =", mirror), Order::NewestFirst, paging).await
    }

    /// A job's, or everyone's.
    pub async fn running_turns(&self, job: Option<&JobId>) -> Result<Vec<TurnRow>> {
        self.all(Statement::new("SELECT record FROM turns WHERE status = 'running'").and("job =", job)).await
    }
}
