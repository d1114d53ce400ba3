//! One proposed change, and its approval.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    BuildId, Digest, Folder, JobId, ObjectId, ProjectName, Timestamp, stage::Stage, violation::Violation,
};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewJob {
    /// What the change is for. It is the landed commit's default message.
    pub requirement: String,
    /// The folder that the job may change; by default the project's root.
    pub scope: Option<Folder>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub id: JobId,
    pub project: ProjectName,
    pub requirement: String,
    /// The name of the token that created it.
    pub owner: String,
    pub scope: Folder,
    pub stage: Stage,
    /// The head. Null only if the job's creation has not finished, or failed.
    pub snapshot_id: Option<ObjectId>,
    /// The SHA-256 of the scope's path and its tree id in the head's base.
    pub fingerprint: Option<Digest>,
    /// The phrase that approves it.
    pub confirmation: String,
    /// Whether the target has moved since the head's base.
    pub behind: bool,
    /// The last good preview build.
    pub active_build_id: Option<BuildId>,
    /// Why validation failed.
    pub violations: Vec<Violation>,
    /// Something that a person should know, such as how an interrupted landing ended.
    pub notice: Option<String>,
    pub landed_commit: Option<ObjectId>,
    pub git_url: String,
    pub review_url: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Approval {
    /// The snapshot that was reviewed. It must still be the head.
    pub snapshot_id: ObjectId,
    /// The job's phrase, as the reviewer typed it.
    pub confirmation: String,
    /// The commit message; by default the requirement.
    pub message: Option<String>,
    /// Lands although the snapshot's builds have not passed. It goes into the audit trail.
    pub override_reason: Option<String>,
}

/// The data of a `job` event: this job, or one of its builds, has changed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobChanged {
    pub job_id: JobId,
}
