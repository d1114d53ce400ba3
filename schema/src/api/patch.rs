//! A change, as a list of operations that applies whole or not at all.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Encoding;
use crate::{BuildId, GrantId, ObjectId};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Patch {
    pub summary: String,
    pub operations: Vec<PatchOperation>,
    /// Refuses the patch unless this is still the head.
    pub base_snapshot_id: Option<ObjectId>,
}

/// Paths are plain text here, so that the gate can report every bad one at once.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub enum PatchOperation {
    CreateFile {
        path: String,
        content: String,
        #[serde(default)]
        encoding: Encoding,
    },
    /// Takes `content` or `edits`, never both.
    #[serde(rename_all = "camelCase")]
    UpdateFile {
        path: String,
        content: Option<String>,
        #[serde(default)]
        encoding: Encoding,
        edits: Option<Vec<Edit>>,
        expected_sha256: Option<String>,
    },
    #[serde(rename_all = "camelCase")]
    DeleteFile { path: String, expected_sha256: Option<String> },
    #[serde(rename_all = "camelCase")]
    RenameFile { path: String, to: String, expected_sha256: Option<String> },
    /// Asks the platform to write the manifest and the lock file.
    PackageManifestRequest {
        #[serde(default)]
        add: BTreeMap<String, String>,
        #[serde(default)]
        remove: Vec<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Edit {
    /// Must occur exactly once in the file.
    pub find: String,
    pub replace: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Patched {
    pub snapshot_id: ObjectId,
    /// The snapshot's preview build; null with no recipe, or when validation failed.
    pub build_id: Option<BuildId>,
}

/// A patch that asks for packages, and is not a snapshot yet.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    /// The whole patch becomes a snapshot when this build succeeds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build_id: Option<BuildId>,
    /// It waits for a reviewer, as it names a package that is not on the allow-list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant_id: Option<GrantId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum PatchAnswer {
    Patched(Patched),
    Pending(Pending),
}
