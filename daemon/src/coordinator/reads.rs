//! Reading snapshots. They are immutable, so no read takes a lock.

use anteroom_gitops::{self as gitops, Hunks};
use anteroom_schema::{
    JobId, ObjectId, RepoPath, Result,
    access::Caller,
    api::{Diff, DiffFile, FileContent, Page, Paging, Snapshot, SnapshotManifest},
};

use super::{Coordinator, blocking, not_found};
use crate::store::SnapshotRow;

/// How many lines of hunks come with the list of changed files. The rest are asked for file by file.
const INLINE_LINES: usize = 5000;

impl Coordinator {
    pub async fn list_snapshots(
        &self,
        caller: &Caller,
        job: &JobId,
        paging: &Paging,
    ) -> Result<Page<Snapshot>> {
        Ok(self.store.snapshots(&self.job(caller, job).await?.id, paging).await?.map(show))
    }

    pub async fn get_snapshot(&self, caller: &Caller, job: &JobId, id: ObjectId) -> Result<SnapshotManifest> {
        let (row, files) = self.read_snapshot(caller, job, Some(id), |snapshot| snapshot.files()).await?;
        Ok(SnapshotManifest { snapshot: show(row), files })
    }

    pub async fn read_file(
        &self,
        caller: &Caller,
        job: &JobId,
        id: Option<ObjectId>,
        path: RepoPath,
    ) -> Result<FileContent> {
        Ok(self.read_snapshot(caller, job, id, move |snapshot| snapshot.read(&path)).await?.1)
    }

    pub async fn get_diff(
        &self,
        caller: &Caller,
        job: &JobId,
        id: Option<ObjectId>,
        hunks: bool,
    ) -> Result<Diff> {
        let hunks = if hunks { Hunks::Within { lines: INLINE_LINES } } else { Hunks::None };
        let (row, files) = self.read_snapshot(caller, job, id, move |snapshot| snapshot.diff(hunks)).await?;
        Ok(Diff { snapshot_id: row.snapshot.id, files })
    }

    pub async fn get_file_diff(
        &self,
        caller: &Caller,
        job: &JobId,
        id: Option<ObjectId>,
        path: RepoPath,
    ) -> Result<DiffFile> {
        let diff = move |snapshot: gitops::Snapshot| {
            snapshot.diff(Hunks::Of(&path))?.pop().ok_or_else(|| not_found("changed file", &path))
        };
        Ok(self.read_snapshot(caller, job, id, diff).await?.1)
    }

    pub async fn export_diff(&self, caller: &Caller, job: &JobId, id: Option<ObjectId>) -> Result<Vec<u8>> {
        Ok(self.read_snapshot(caller, job, id, |snapshot| snapshot.export()).await?.1)
    }

    /// Only a snapshot in this job's own timeline can be named; by default it is the head.
    async fn read_snapshot<T: Send + 'static>(
        &self,
        caller: &Caller,
        job: &JobId,
        id: Option<ObjectId>,
        read: impl FnOnce(gitops::Snapshot) -> Result<T> + Send + 'static,
    ) -> Result<(SnapshotRow, T)> {
        let job = self.job(caller, job).await?;
        let id = id.as_ref().map_or_else(|| job.head().map(|head| &head.id), Ok)?;
        let row = self.store.snapshot(&job.id, id).await?.ok_or_else(|| not_found("snapshot", id))?;
        let snapshot = self.project(&job.project).await?.snapshot(&job.id, &row.snapshot);
        Ok((row, blocking(move || read(snapshot)).await?))
    }
}

fn show(row: SnapshotRow) -> Snapshot {
    Snapshot {
        snapshot_id: row.snapshot.id,
        parent_snapshot_id: row.parent,
        created_at: row.created_at,
        created_by: row.created_by,
        patch_summary: row.summary,
    }
}
