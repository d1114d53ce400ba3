//! The little that it takes to lay a sandbox out and install its layer. A worker has it from the daemon's queue, and
//! a session from a checkout.

use anteroom_schema::{
    Digest, Folder, LeaseId, ObjectId, ProjectName, Result,
    build::{BuildKind, Progress},
    config::ProjectConfig,
    recipe::Recipe,
    worker::{Lease, Manifest},
};

use crate::queue::Queue;

pub trait Supply {
    async fn base(&self, lease: &LeaseId) -> Result<Manifest>;

    async fn contents(&self, lease: &LeaseId, blobs: Vec<ObjectId>) -> Result<Vec<Vec<u8>>>;

    async fn show(&self, lease: &LeaseId, progress: Option<Progress>) -> Result<()>;
}

impl<Q: Queue> Supply for Q {
    async fn base(&self, lease: &LeaseId) -> Result<Manifest> {
        self.manifest(lease).await
    }

    async fn contents(&self, lease: &LeaseId, blobs: Vec<ObjectId>) -> Result<Vec<Vec<u8>>> {
        self.blobs(lease, blobs).await
    }

    async fn show(&self, lease: &LeaseId, progress: Option<Progress>) -> Result<()> {
        self.progress(lease, progress).await
    }
}

/// What a daemon would lease, for work on a checkout with an engine of its own.
pub fn local_lease(
    name: &ProjectName,
    root: &Folder,
    config: &ProjectConfig,
    recipe: Recipe,
) -> Result<Lease> {
    Ok(Lease {
        id: [0; 8].into(),
        term_ms: 0,
        build: [0; 8].into(),
        kind: BuildKind::Check,
        project: name.clone(),
        root: root.clone(),
        recipe,
        base_tree: Digest::of("").as_str().parse()?,
        changes: Default::default(),
        env: config.preview.env.clone(),
        // In a worktree, stand-ins would become snapshots.
        files: Default::default(),
        limits: config.limits.clone(),
        path_base: "/".into(),
        image: config.toolchain.clone(),
        packages: None,
        scaffold: None,
        missing_lfs: Digest::of(""),
    })
}
