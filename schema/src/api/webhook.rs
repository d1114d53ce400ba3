//! Addresses that hear of a project's stage changes.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Timestamp, WebhookId};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewWebhook {
    pub url: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub id: WebhookId,
    pub url: String,
    /// The signing secret. It is shown only when the webhook is added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// Why the last attempt failed; null if it did not.
    pub last_error: Option<String>,
    pub created_at: Timestamp,
}
