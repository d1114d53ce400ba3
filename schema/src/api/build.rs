//! Builds, their events and the links to their previews.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    BuildId, JobId, ObjectId, ProjectName, Timestamp,
    build::{BuildKind, BuildStatus, Progress, Usage},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewBuild {
    /// Queues only this kind. By default each of the recipe's is queued, and the answer is the preview.
    pub kind: Option<BuildKind>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Build {
    pub id: BuildId,
    pub project: ProjectName,
    /// Null for a build of a project's base.
    pub job_id: Option<JobId>,
    pub snapshot_id: ObjectId,
    pub kind: BuildKind,
    pub status: BuildStatus,
    pub error_summary: Option<String>,
    pub usage: Option<Usage>,
    /// Set during a long step, such as the first install.
    pub progress: Option<Progress>,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
}

/// The data of a build's server-sent event. Its name is `log` or the status that the build reached.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BuildEvent {
    pub build_id: BuildId,
    pub status: BuildStatus,
    /// The output, in a `log` event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_summary: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewPreviewLink {
    /// Links to this build's own origin, which never changes. By default the link is to the job's origin,
    /// which follows its active preview.
    pub build_id: Option<BuildId>,
}

/// A short-lived link that trades itself for a cookie.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    pub url: String,
    pub expires_at: Timestamp,
}
