//! A job's commits and their files.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Digest, ObjectId, RepoPath, Timestamp};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub snapshot_id: ObjectId,
    pub parent_snapshot_id: Option<ObjectId>,
    /// The mirror commit that it builds on.
    pub base_snapshot_id: ObjectId,
    pub created_at: Timestamp,
    pub created_by: String,
    pub patch_summary: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotManifest {
    #[serde(flatten)]
    pub snapshot: Snapshot,
    pub files: Vec<SnapshotFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotFile {
    pub path: RepoPath,
    /// The SHA-256 of the file's bytes.
    pub content_digest: Digest,
    pub size_bytes: u64,
    pub media_type: String,
    pub encoding: Encoding,
    pub executable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileContent {
    pub path: RepoPath,
    pub snapshot_id: ObjectId,
    pub content: String,
    pub encoding: Encoding,
    pub sha256: Digest,
}

/// One of the commits that a job lands as.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LandingCommit {
    pub snapshot_id: ObjectId,
    pub summary: String,
    pub files: Vec<super::DiffFile>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    #[default]
    Utf8,
    Base64,
}
