//! Finding one's way in a snapshot: its files, text in them, and single lines.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{ObjectId, RepoPath};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileEntry {
    pub path: RepoPath,
    pub size_bytes: u64,
    /// The git id of its content.
    pub blob_id: ObjectId,
    pub executable: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
pub struct Search {
    /// The text to find within a line.
    pub q: String,
    /// Reads `q` as a regular expression.
    #[serde(default)]
    pub regex: bool,
    #[serde(default)]
    pub ignore_case: bool,
    /// Only files that match this gitignore pattern, such as `*.tsx` or `src/`.
    pub glob: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchMatch {
    pub path: RepoPath,
    pub line: u32,
    /// The line, or of a long one the part around the match.
    pub text: String,
}

/// One line on one side of a snapshot's diff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Anchor {
    /// The file's path on that side.
    pub path: RepoPath,
    pub side: Side,
    /// The first is 1.
    pub line: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// The snapshot's base.
    Old,
    #[default]
    New,
}

/// What a diff compares: by default, the head with its base.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
pub struct DiffRange {
    /// The newer side; by default the head.
    pub snapshot_id: Option<ObjectId>,
    /// Compares with this snapshot.
    pub from: Option<ObjectId>,
    /// Compares with this snapshot, leaving out what refreshes have brought in.
    pub since: Option<ObjectId>,
}
