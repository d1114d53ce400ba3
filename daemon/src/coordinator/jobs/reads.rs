//! Reading snapshots. They are immutable, so no read takes a lock.

use anteroom_gitops::{self as gitops};
use anteroom_schema::{
    Error, Folder, JobId, ObjectId, RepoPath, Result,
    access::Caller,
    api::{FileContent, FileEntry, Page, Paging, Search, SearchMatch, Side, Snapshot, SnapshotManifest},
};

use crate::{
    coordinator::{Coordinator, blocking, not_found},
    store::{JobRow, SnapshotRow},
};

impl Coordinator {
    pub async fn list_snapshots(
        &self,
        caller: &Caller,
        job: &JobId,
        paging: &Paging,
    ) -> Result<Page<Snapshot>> {
        let job = self.current_job(caller, job).await?;
        let only = self.visible_mirror(caller, &job).await?;
        Ok(self.store.snapshots(&job.id, only.as_ref(), paging).await?.map(show))
    }

    /// Newest first.
    pub async fn latest_snapshots(
        &self,
        caller: &Caller,
        job: &JobId,
        count: usize,
    ) -> Result<Vec<Snapshot>> {
        let job = self.current_job(caller, job).await?;
        let (head, _) = self.open_snapshot(caller, &job, None).await?;
        let timeline = self.store.timeline(&job.id, &head.snapshot.mirror).await?;
        Ok(timeline.into_iter().rev().take(count).map(show).collect())
    }

    pub async fn get_snapshot(&self, caller: &Caller, job: &JobId, id: ObjectId) -> Result<SnapshotManifest> {
        let (row, snapshot) =
            self.open_snapshot(caller, &self.current_job(caller, job).await?, Some(&id)).await?;
        Ok(SnapshotManifest { snapshot: show(row), files: blocking(move || snapshot.files()).await? })
    }

    pub async fn read_file(
        &self,
        caller: &Caller,
        job: &JobId,
        id: Option<ObjectId>,
        side: Side,
        path: RepoPath,
    ) -> Result<FileContent> {
        let job = self.current_job(caller, job).await?;
        let (row, mut snapshot) = self.open_snapshot(caller, &job, id.as_ref()).await?;
        if side == Side::Old {
            snapshot = self
                .project_at(&job.project, &row.snapshot.mirror)
                .await?
                .snapshot(&job.id, &row.snapshot.own_base());
        }
        blocking(move || snapshot.read(&path)).await
    }

    pub async fn list_files(
        &self,
        caller: &Caller,
        job: &JobId,
        id: Option<ObjectId>,
        folder: Folder,
        paging: Paging,
    ) -> Result<Page<FileEntry>> {
        let after = paging
            .cursor
            .as_deref()
            .map(str::parse::<RepoPath>)
            .transpose()
            .map_err(|_| Paging::bad_cursor())?;
        let (_, snapshot) =
            self.open_snapshot(caller, &self.current_job(caller, job).await?, id.as_ref()).await?;
        blocking(move || snapshot.list(&folder, after.as_ref(), paging.size())).await
    }

    pub async fn search_files(
        &self,
        caller: &Caller,
        job: &JobId,
        id: Option<ObjectId>,
        search: Search,
        paging: Paging,
    ) -> Result<Page<SearchMatch>> {
        let (_, snapshot) =
            self.open_snapshot(caller, &self.current_job(caller, job).await?, id.as_ref()).await?;
        blocking(move || snapshot.search(&search, paging.cursor.as_deref(), paging.size())).await
    }

    /// Only a snapshot in this job's own timeline can be named; by default it is the head.
    pub(in crate::coordinator) async fn open_snapshot(
        &self,
        caller: &Caller,
        job: &JobRow,
        id: Option<&ObjectId>,
    ) -> Result<(SnapshotRow, gitops::Snapshot)> {
        let id = id.map_or_else(|| job.head().map(|head| &head.id), Ok)?;
        let row = self.store.snapshot(&job.id, id).await?.ok_or_else(|| not_found("snapshot", id))?;
        if !self.sees_mirror(caller, &job.project, &row.snapshot.mirror).await? {
            let hint = "It is from before the project's new mirror, so only an admin can read it.";
            return Err(Error { hint: hint.into(), ..not_found("snapshot", id) });
        }
        let snapshot =
            self.project_at(&job.project, &row.snapshot.mirror).await?.snapshot(&job.id, &row.snapshot);
        Ok((row, snapshot))
    }
}

fn show(row: SnapshotRow) -> Snapshot {
    Snapshot {
        snapshot_id: row.snapshot.id,
        parent_snapshot_id: row.parent,
        base_snapshot_id: row.snapshot.base.commit,
        created_at: row.created_at,
        created_by: row.created_by,
        patch_summary: row.summary,
    }
}
