//! Tokens and logins.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{JobId, ProjectName, Timestamp, TokenId, access::Role};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewToken {
    pub role: Role,
    /// An author needs one; a reviewer may be limited to one.
    pub project: Option<ProjectName>,
    /// Limits an author to this one job of the project, whoever owns it.
    pub job_id: Option<JobId>,
    /// Who holds it, as the audit trail and commit trailers will say.
    pub name: Option<String>,
    /// By default it lasts until it is revoked.
    pub expires_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    pub role: Role,
    pub project: Option<ProjectName>,
    pub job_id: Option<JobId>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CreatedToken {
    #[serde(flatten)]
    pub details: Token,
    /// The secret. It is shown this once; only its hash is stored.
    pub token: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewLoginLink {
    /// Opens this job's review page after the login, in place of the job list.
    pub job_id: Option<JobId>,
    /// For admins: logs in a reviewer of this name, in place of the caller. A new name gets a token of its own,
    /// which can be revoked.
    pub reviewer: Option<String>,
    /// Limits that reviewer to one project.
    pub project: Option<ProjectName>,
}
