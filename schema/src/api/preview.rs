//! Links to previews, for callers and for guests.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{BuildId, JobId, Timestamp, TokenId};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewPreviewLink {
    /// Links to this build's own origin, which never changes. By default the link is to the job's origin,
    /// which follows its active preview.
    pub build_id: Option<BuildId>,
    pub mode: Option<PreviewMode>,
}

/// `dev` is the job's dev server, which hot-reloads. It is for editing: review shows a `build`, the default.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PreviewMode {
    Build,
    Dev,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewShare {
    /// Shares this build alone. By default the link follows the job's active preview.
    pub build_id: Option<BuildId>,
    /// A week from now by default.
    pub expires_at: Option<Timestamp>,
}

/// A link to a job's preview for someone with no login.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Share {
    pub id: TokenId,
    pub job_id: JobId,
    pub build_id: Option<BuildId>,
    pub created_by: String,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CreatedShare {
    #[serde(flatten)]
    pub details: Share,
    /// It is shown this once.
    pub url: String,
}
