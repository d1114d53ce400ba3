//! Releases: landed commits, built afresh and published.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{BuildId, Digest, JobId, ObjectId, ProjectName, Timestamp};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewRelease {
    /// Publishes the commit that this job landed as. By default it is the target's tip.
    pub job_id: Option<JobId>,
    /// Opens it to anyone, which takes an admin.
    #[serde(default)]
    pub public: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    pub project: ProjectName,
    /// Counts from 1 in each project.
    pub number: u32,
    pub status: ReleaseStatus,
    /// The target's commit.
    pub commit: ObjectId,
    pub job_id: Option<JobId>,
    pub build_id: BuildId,
    pub toolchain: Option<String>,
    /// The SHA-256 of the list of its files, each with its own SHA-256 and size.
    pub artifact_digest: Option<Digest>,
    /// Only admins are told the cause, as it may name hidden files and the release's variables.
    pub error_summary: Option<String>,
    /// Whether the project's address shows this release.
    pub active: bool,
    pub public: bool,
    /// Its own address, once it is published. Unless it is public, that takes a link first.
    pub url: Option<String>,
    /// The project's address, if this release is the active one.
    pub project_url: Option<String>,
    pub created_by: String,
    pub created_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReleaseStatus {
    Building,
    Published,
    Failed,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewReleaseLink {
    /// Links to the project's address, which follows its active release, in place of this release's own.
    #[serde(default)]
    pub follow: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ReleaseVisibility {
    pub public: bool,
}
