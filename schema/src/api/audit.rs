//! The audit trail: every transition and refusal, with its actor.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Code, JobId, ObjectId, ProjectName, Timestamp, TokenId, stage::Stage};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditEvent {
    pub at: Timestamp,
    /// A token's name, or `anteroom` for what the daemon did by itself.
    pub actor: String,
    pub token_id: Option<TokenId>,
    /// The transition, or the operation that was done or refused.
    pub action: String,
    pub project: Option<ProjectName>,
    pub job_id: Option<JobId>,
    pub snapshot_id: Option<ObjectId>,
    /// The stage that a transition reached.
    pub stage: Option<Stage>,
    /// The error's code, for a refusal.
    pub refusal: Option<Code>,
    pub detail: String,
}
