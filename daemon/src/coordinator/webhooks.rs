//! Tells addresses that an admin set of each stage change, in order and at least once, signed as the Standard
//! Webhooks specification has it.

use std::{sync::Arc, time::Duration};

use anteroom_schema::{
    Code, Context, Error, ProjectName, Result, WebhookId,
    access::{Caller, Operation},
    api::{AuditEvent, Page, Paging, Webhook},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Client, Url, header, redirect};
use serde_json::json;
use sha2::Sha256;

use super::{Coordinator, access::audit, not_found, now, random, watch::Change};
use crate::store::{Statement, WebhookRow};

/// The waits between attempts double from a second, which makes a little over an hour in all.
const ATTEMPTS: u32 = 13;
const TIME_OUT: Duration = Duration::from_secs(15);

impl Coordinator {
    pub async fn add_webhook(
        self: &Arc<Self>,
        caller: &Caller,
        project: &ProjectName,
        url: &str,
    ) -> Result<Webhook> {
        let url = Url::parse(url.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| {
                Error::new(
                    Code::InvalidRequest,
                    "`url` is not an HTTP address",
                    "Give one like https://ci.example.com/hook.",
                )
            })?;
        let _keeps_project = self.project_locks.shared(project.clone()).await;
        self.rules(project).await?;
        let webhook = Webhook {
            id: random().into(),
            url: url.into(),
            secret: None,
            last_error: None,
            created_at: now(),
        };
        let row = WebhookRow {
            webhook,
            project: project.clone(),
            key: random(),
            delivered: self.store.last_seq().await,
        };
        self.store.commit([row.insert(), event(Some(caller), Operation::AddWebhook, &row, "")]).await?;
        tokio::spawn(Arc::clone(self).deliver(row.webhook.id.clone()));
        Ok(Webhook { secret: Some(format!("whsec_{}", BASE64_STANDARD.encode(row.key))), ..row.webhook })
    }

    pub async fn list_webhooks(&self, project: &ProjectName, paging: &Paging) -> Result<Page<Webhook>> {
        self.rules(project).await?;
        Ok(self.store.webhooks(project, paging).await?.map(|row| row.webhook))
    }

    pub async fn remove_webhook(&self, caller: &Caller, id: &WebhookId) -> Result<()> {
        let row = self.store.webhook(id).await?.ok_or_else(|| not_found("webhook", id))?;
        self.store
            .commit([WebhookRow::delete(id), event(Some(caller), Operation::RemoveWebhook, &row, "")])
            .await
    }

    pub(super) async fn start_webhooks(self: &Arc<Self>) -> Result<()> {
        for row in self.store.all_webhooks().await? {
            tokio::spawn(Arc::clone(self).deliver(row.webhook.id));
        }
        Ok(())
    }

    async fn deliver(self: Arc<Self>, id: WebhookId) {
        let until_removed = async {
            while let Err(error) = self.deliver_all(&id).await {
                tracing::error!(webhook = %id, error = error.detail, "deliveries paused");
                tokio::time::sleep(TIME_OUT).await;
            }
        };
        self.stop.run_until_cancelled(until_removed).await;
    }

    /// Returns when the webhook has been removed. Its row is read before each attempt, so nothing is sent after.
    async fn deliver_all(&self, id: &WebhookId) -> Result<()> {
        let client = Client::builder().redirect(redirect::Policy::none()).timeout(TIME_OUT).build();
        let client = client.context("set up the HTTP client")?;
        let (mut changes, mut failures) = (self.changes.subscribe(), 0);
        while let Some(mut row) = self.store.webhook(id).await? {
            let events = self.store.audit_after(&row.project, row.delivered).await?;
            let Some((seq, next)) = events.iter().find(|(_, event)| event.stage.is_some()).or(events.last())
            else {
                let elsewhere =
                    |change| !matches!(change, Change::Job { project, .. } if project == row.project);
                while changes.recv().await.is_ok_and(elsewhere) {}
                continue;
            };
            if next.stage.is_some() {
                row.webhook.last_error =
                    self.send(&client, &row, *seq, next).await.err().map(|error| error.detail);
                failures = if row.webhook.last_error.is_some() { failures + 1 } else { 0 };
            }
            let gave_up = row.webhook.last_error.as_ref().filter(|_| failures == ATTEMPTS);
            let gave_up = gave_up.map(|cause| event(None, "webhook_failed", &row, cause));
            failures %= ATTEMPTS;
            if failures == 0 {
                row.delivered = *seq;
            }
            self.store.commit(gave_up.into_iter().chain([row.update()])).await?;
            if failures > 0 {
                tokio::time::sleep(Duration::from_secs(1 << (failures - 1))).await;
            }
        }
        Ok(())
    }

    async fn send(&self, client: &Client, row: &WebhookRow, seq: i64, event: &AuditEvent) -> Result<()> {
        let data = json!({
            "project": event.project,
            "jobId": event.job_id,
            "stage": event.stage,
            "action": event.action,
            "actor": event.actor,
            "snapshotId": event.snapshot_id,
            "reviewUrl": event.job_id.as_ref().map(|job| self.origins.review_url(job)),
        });
        let body = json!({"type": "job.stage_changed", "timestamp": event.at, "data": data}).to_string();
        let (id, sent) = (format!("{}-{seq}", row.webhook.id), now().millis / 1000);
        let signer = Hmac::<Sha256>::new_from_slice(&row.key).expect("HMAC takes a key of any length");
        let signature = signer.chain_update(format!("{id}.{sent}.{body}")).finalize().into_bytes();
        let request = client
            .post(&row.webhook.url)
            .header(header::CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", sent)
            .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)));
        // Many services put a secret in the address.
        match request
            .body(body)
            .send()
            .await
            .map_err(reqwest::Error::without_url)
            .context("deliver")?
            .status()
        {
            status if status.is_success() => Ok(()),
            status => Err(Error::internal(format!("it answered {status}"))),
        }
    }
}

fn event(actor: Option<&Caller>, action: impl ToString, row: &WebhookRow, detail: &str) -> Statement {
    let detail = format!("{} {detail}", row.webhook.id);
    AuditEvent { project: Some(row.project.clone()), ..audit::event(actor, action, detail.trim_end()) }.into()
}
