//! Tokens and logins.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    JobId, OwnerId, ProjectName, Timestamp, TokenId,
    access::{Caller, Role},
    reach::Reach,
};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewToken {
    pub role: Role,
    /// Short for `projects` with one name.
    pub project: Option<ProjectName>,
    /// The projects that it opens. An author needs some; a reviewer with none given has every project.
    pub projects: Option<Vec<ProjectName>>,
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
    #[serde(flatten)]
    pub reach: Reach,
    pub job_id: Option<JobId>,
    /// For a token that stands behind someone's logins: the provider's issuer and subject, or `owner` and an id.
    pub identity: Option<String>,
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
    /// Opens this job's review page after the login, in place of the job list; for an end user, its editor.
    pub job_id: Option<JobId>,
    /// For admins: logs in a reviewer of this name, in place of the caller. A new name gets a token of its own,
    /// which can be revoked.
    pub reviewer: Option<String>,
    /// For admins: logs in this end user of a platform, as the owner of `project`.
    pub end_user: Option<OwnerId>,
    /// What the pages, the audit trail and commit trailers call that end user; at first their id.
    pub name: Option<String>,
    /// The origin whose page will hold that end user's editor in a frame: one of `embed_origins`.
    pub embed_in: Option<String>,
    /// The end user's project, or one to limit the reviewer to.
    pub project: Option<ProjectName>,
    /// Limits the reviewer to these projects.
    pub projects: Option<Vec<ProjectName>>,
}

impl Token {
    pub fn caller(&self) -> Caller {
        let Self { id, name, role, reach, job_id, .. } = self;
        Caller {
            token_id: id.clone(),
            name: name.clone(),
            role: *role,
            reach: reach.clone(),
            only_job: job_id.clone(),
        }
    }
}
