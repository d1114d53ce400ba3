//! A reviewer's yes to one exact change that the policy alone would refuse.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DiffFile, PatchOperation};
use crate::{BuildId, GrantId, JobId, ObjectId, RepoPath, Timestamp};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewGrant {
    /// Why the change needs these paths.
    pub reason: String,
    /// The whole change. It becomes a snapshot when a reviewer allows it, and is not built before.
    pub operations: Vec<PatchOperation>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    pub id: GrantId,
    pub job_id: JobId,
    pub status: GrantStatus,
    pub reason: String,
    /// The protected or unlisted paths that it asks for.
    pub paths: Vec<RepoPath>,
    /// The packages that it asks for, with their version ranges.
    pub packages: BTreeMap<String, String>,
    /// What it changes. In a list, the files have no hunks.
    pub files: Vec<DiffFile>,
    pub requested_by: String,
    pub decided_by: Option<String>,
    /// What the reviewer said with the decision.
    pub note: Option<String>,
    /// The snapshot that allowing it made.
    pub snapshot_id: Option<ObjectId>,
    /// For packages: the build that allowing it queued, whose success makes the snapshot.
    pub build_id: Option<BuildId>,
    pub created_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum GrantStatus {
    Pending,
    Allowed,
    Denied,
    /// The job ended, or moved to a new mirror, before anyone decided.
    Lapsed,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Decision {
    pub allow: bool,
    /// For the author.
    pub note: Option<String>,
}
