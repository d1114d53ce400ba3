//! What a snapshot changes against its base, which is the reviewer's diff, or against another snapshot.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ObjectId, RepoPath, exception::Origin};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    pub snapshot_id: ObjectId,
    pub files: Vec<DiffFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiffFile {
    pub path: RepoPath,
    pub status: DiffStatus,
    /// Where a renamed file was.
    pub old_path: Option<RepoPath>,
    pub additions: u64,
    pub deletions: u64,
    /// Judged by content alone, never by `.gitattributes`.
    pub binary: bool,
    /// Null for an added file.
    pub old_size_bytes: Option<u64>,
    /// Null for a deleted file.
    pub size_bytes: Option<u64>,
    /// The git id of the older content; null for an added file.
    pub old_blob_id: Option<ObjectId>,
    /// The git id of the newer content; null for a deleted file.
    pub blob_id: Option<ObjectId>,
    /// `100644` or `100755`. Present, with `mode`, when the two differ. An added executable has `mode` alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_mode: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// Who let this change pass, if the policy alone would refuse it.
    pub origin: Option<Origin>,
    /// Present when asked for with `?hunks=true` and within the answer's budget of lines, and when one file
    /// is asked for. A binary file has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hunks: Option<Vec<Hunk>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DiffStatus {
    Added,
    Modified,
    Deleted,
    Renamed,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hunk {
    /// The `@@ … @@` line.
    pub header: String,
    pub lines: Vec<DiffLine>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiffLine {
    pub kind: LineKind,
    pub old_line: Option<u32>,
    pub new_line: Option<u32>,
    /// With its line ending, if it has one. Bytes that are not UTF-8 read as U+FFFD.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum LineKind {
    Context,
    Added,
    Deleted,
}
