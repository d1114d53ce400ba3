//! Builds, their events and their logs.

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
    /// Builds the head's base, for comparison, unless that has been done.
    #[serde(default)]
    pub base: bool,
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
    /// What it was built with.
    pub toolchain: Option<String>,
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

/// A stretch of a build's log.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BuildLog {
    pub text: String,
    /// Pass it as `?cursor=` for what follows.
    pub cursor: String,
    /// Whether the build has ended, and this is the end of its log.
    pub complete: bool,
}

/// A short-lived link that trades itself for a cookie.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    pub url: String,
    pub expires_at: Timestamp,
}
