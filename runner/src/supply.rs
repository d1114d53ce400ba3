//! The little that it takes to lay a sandbox out and install its layer. A worker has it from the daemon's queue, and
//! a session from a checkout.

use anteroom_schema::{LeaseId, ObjectId, Result, build::Progress, worker::Manifest};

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
