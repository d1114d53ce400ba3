//! A build's output: regular files, each stored under its hash.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Digest, RepoPath};

/// Paths are relative to the recipe's output folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub files: BTreeMap<RepoPath, ArtifactFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArtifactFile {
    pub digest: Digest,
    pub size: u64,
}
