//! Migrates jobs' folders. That removes their old form, so a backup that ran meanwhile could miss both.

use std::time::Duration;

use anteroom_gitops::JobRepo;
use anteroom_schema::{Code, Result};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{coordinator::blocking, data::DataFolder};

const PAUSE: Duration = Duration::from_millis(200);

pub async fn migrate_jobs(data: &DataFolder, stop: &CancellationToken) -> Result<()> {
    let folder = data.clone();
    let old = blocking(move || Ok(Vec::from_iter(folder.jobs().filter(|job| JobRepo::is_old(job))))).await?;
    if old.is_empty() {
        return Ok(());
    }
    let mut lock = data.may_remove();
    if lock.is_err() {
        tracing::warn!("jobs of an older format are migrated once the backup has ended");
    }
    // A thread that waited in `flock` would not hear a signal.
    while lock.as_ref().is_err_and(|error| error.code == Code::InUse) && !stop.is_cancelled() {
        sleep(PAUSE).await;
        lock = data.may_remove();
    }
    let _no_backup = lock?;
    blocking(move || old.iter().try_for_each(|job| JobRepo::migrate(job))).await
}
