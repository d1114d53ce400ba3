//! How a job's builds came out, for a caller who acts on that.

use std::sync::Arc;

use anteroom_schema::{BuildId, JobId, Result, access::Caller, api::Build};
use futures_util::StreamExt;

use crate::coordinator::Coordinator;

impl Coordinator {
    /// The newest of each kind that the head has, the preview first.
    pub async fn head_builds(&self, caller: &Caller, job: &JobId) -> Result<Vec<Build>> {
        let job = self.current_job(caller, job).await?;
        let mut builds = Vec::new();
        for kind in self.build_kinds(&job).await? {
            if let Some(build) = self.store.latest_build(&job.id, &job.head()?.id, kind).await? {
                builds.push(self.get_build(caller, &build.id).await?);
            }
        }
        Ok(builds)
    }

    /// Waits for a build to end.
    pub async fn finished_build(self: &Arc<Self>, caller: &Caller, id: &BuildId) -> Result<Build> {
        // No event lies after this one, so the stream gives none, and ends with the build.
        self.watch_build(caller.clone(), id.clone(), i64::MAX).await?.count().await;
        self.get_build(caller, id).await
    }
}
