//! Webhooks. The audit trail is their queue: each remembers how far it has read.

use anteroom_schema::{
    ProjectName, Result, WebhookId,
    api::{Page, Paging, Webhook},
};
use serde::{Deserialize, Serialize};

use super::{Order, Statement, Store};

#[derive(Clone, Serialize, Deserialize)]
pub struct WebhookRow {
    pub webhook: Webhook,
    pub project: ProjectName,
    pub key: [u8; 32],
    /// The `seq` of the last audit event that it has dealt with.
    pub delivered: i64,
}

impl WebhookRow {
    pub fn insert(&self) -> Statement {
        Statement::upsert("webhooks", "project", &self.webhook.id, &self.project, self)
    }

    /// Does nothing to one that has been removed meanwhile.
    pub fn update(&self) -> Statement {
        Statement::new("UPDATE webhooks SET record = $1 WHERE id = $2").record(self).text(&self.webhook.id)
    }

    pub fn delete(id: &WebhookId) -> Statement {
        Statement::new("DELETE FROM webhooks WHERE id = $1").text(id)
    }
}

impl Store {
    pub async fn webhook(&self, id: &WebhookId) -> Result<Option<WebhookRow>> {
        self.first(Statement::new("SELECT record FROM webhooks WHERE id = $1").text(id)).await
    }

    pub async fn all_webhooks(&self) -> Result<Vec<WebhookRow>> {
        self.all(Statement::new("SELECT record FROM webhooks")).await
    }

    pub async fn webhooks(&self, project: &ProjectName, paging: &Paging) -> Result<Page<WebhookRow>> {
        let select = Statement::new("SELECT record, seq FROM webhooks WHERE project = $1").text(project);
        self.page(select, Order::OldestFirst, paging).await
    }
}
