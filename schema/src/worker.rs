//! What a worker and the daemon tell each other.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    BuildId, Digest, Folder, LeaseId, ObjectId, ProjectName, RepoPath,
    artifact::Artifact,
    build::{BuildKind, Usage},
    limits::Limits,
    module::ScaffoldOrder,
    packages::{Package, PackageRequest},
    recipe::Recipe,
};

/// One build, lent to one worker for as long as it keeps renewing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lease {
    pub id: LeaseId,
    /// The lease expires when this long passes without a renewal.
    pub term_ms: u64,
    pub build: BuildId,
    pub kind: BuildKind,
    pub project: ProjectName,
    pub root: Folder,
    pub recipe: Recipe,
    /// The tree of the snapshot's base. It holds no author's work.
    pub base_tree: ObjectId,
    /// How the snapshot differs from its base; `None` removes a file.
    pub changes: BTreeMap<RepoPath, Option<File>>,
    pub env: BTreeMap<String, String>,
    /// Preview-only files, written over the snapshot.
    pub files: BTreeMap<RepoPath, String>,
    pub limits: Limits,
    /// The path that the preview is served under, with a slash at each end.
    pub path_base: String,
    /// An OCI image, by digest, to use in place of the host's toolchain.
    pub image: Option<String>,
    /// What a `dependencies` build is to resolve.
    pub packages: Option<PackageRequest>,
    pub scaffold: Option<ScaffoldOrder>,
    /// Of the base's Git LFS files whose content the target lacks. The base's manifest changes only with it.
    pub missing_lfs: Digest,
}

/// Every file of a tree.
pub type Manifest = BTreeMap<RepoPath, File>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub blob: ObjectId,
    pub size: u64,
    pub executable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub outcome: Outcome,
    pub usage: Usage,
    /// The programs' versions, or the image.
    pub toolchain: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// A preview has an artifact, whose files are uploaded already; a check has none.
    Succeeded { artifact: Option<Artifact> },
    /// A `dependencies` build's manifests and lock files, and the packages that the base does not have.
    Resolved { files: BTreeMap<RepoPath, String>, added: Vec<Package> },
    /// Each file that a `scaffold` build made or changed, in Base64.
    Scaffolded { files: BTreeMap<RepoPath, String> },
    /// The summary is a few lines, with `path:line` from the repository's top wherever the tool gave one.
    Failed { summary: String },
}
