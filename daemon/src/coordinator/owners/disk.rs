//! An owner's disk: the project's own files, its open jobs with their artifacts, and its releases. Finished jobs
//! are left out, as no owner can remove them.

use std::{
    collections::{HashMap, HashSet},
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use anteroom_runner::disk;
use anteroom_schema::{Code, Error, JobId, MirrorId, ProjectName, Result, limits::MIB};
use tokio::sync::Mutex;

use super::{Account, quotas::ASK_FOR_MORE};
use crate::{
    coordinator::{Coordinator, blocking},
    store::Repo,
};

/// Landings and fetches are not followed, so a measure is trusted only this long.
const TRUSTED: Duration = Duration::from_secs(60);

/// The last measure, and no less than what has been added since. Below the quota, their sum spares a scan.
#[derive(Default)]
pub(super) struct Disk {
    measured: Mutex<Option<(Instant, u64)>>,
    added: AtomicU64,
}

impl Coordinator {
    /// Comes before a write, so that a refusal leaves nothing behind. The last write may go past the quota.
    pub(in crate::coordinator) async fn check_disk(&self, project: &ProjectName) -> Result<()> {
        self.check_disk_saying(project, "Nothing was stored").await
    }

    pub(super) async fn check_disk_saying(&self, project: &ProjectName, outcome: &str) -> Result<()> {
        let Some((account, quota)) = self.disk_quota(project) else { return Ok(()) };
        let used = Box::pin(self.disk_used(&account, quota)).await?;
        if used < quota {
            return Ok(());
        }
        let [used, quota] = [used, quota].map(|bytes| bytes as f64 / MIB as f64);
        let detail = format!("the owner's quota of disk is used up: {used:.1} of {quota:.1} MiB");
        let hint = format!("{outcome}. Apply or discard open jobs, or {ASK_FOR_MORE}");
        Err(Error::new(Code::QuotaExceeded, detail, hint))
    }

    /// Hears of a job's new objects.
    pub(in crate::coordinator) async fn job_grew(
        &self,
        project: &ProjectName,
        mirror: &MirrorId,
        job: &JobId,
    ) {
        if self.disk_quota(project).is_some() {
            let folder = self.data.job(project, mirror, job);
            self.disk_grew(project, blocking(move || Ok(disk::usage(&folder))).await.unwrap_or(0));
        }
    }

    pub(in crate::coordinator) fn disk_grew(&self, project: &ProjectName, bytes: u64) {
        if let Some((account, _)) = self.disk_quota(project) {
            account.disk.added.fetch_add(bytes, Ordering::Relaxed);
        }
    }

    /// An estimate will do if it is below `enough`.
    pub(super) async fn disk_used(&self, account: &Account, enough: u64) -> Result<u64> {
        let Disk { measured, added } = &*account.disk;
        let mut measured = measured.lock().await;
        let recent = measured.filter(|(at, _)| at.elapsed() < TRUSTED);
        let estimate = recent.map(|(_, bytes)| bytes + added.load(Ordering::Relaxed));
        if let Some(estimate) = estimate.filter(|estimate| *estimate < enough) {
            return Ok(estimate);
        }
        *measured = None;
        added.store(0, Ordering::Relaxed);
        Ok(measured.insert((Instant::now(), self.measure(&account.owner.project).await?)).1)
    }

    fn disk_quota(&self, project: &ProjectName) -> Option<(Account, u64)> {
        let account = self.owners.of(project)?;
        self.quotas(&account).disk_bytes.map(|quota| (account, quota))
    }

    async fn measure(&self, project: &ProjectName) -> Result<u64> {
        let builds = self.store.kept_builds(project).await?;
        let mut files = HashMap::new();
        for artifact in builds.into_iter().filter_map(|build| build.artifact).collect::<HashSet<_>>() {
            let index = self.artifacts.index(&artifact).await?;
            files.extend(index.files.values().map(|file| (file.digest.clone(), file.size)));
        }
        let home = self.data.project(project);
        let own_target = match &self.rules(project).await?.row.repo {
            Repo::Path(path) if path.is_relative() => Some(self.data.path().join(path)),
            _ => None,
        };
        let open = self.store.open_job_ids(project).await?;
        let on_disk = blocking(move || {
            // A mirror's folder holds its jobs, so it is taken apart.
            let mut parts = disk::inside(&home);
            parts.retain(|part| disk::name(part) != "mirrors");
            for mirror in disk::inside(home.join("mirrors")) {
                parts.extend(disk::inside(&mirror).into_iter().filter(|part| disk::name(part) != "jobs"));
                parts.extend(open.iter().map(|job| mirror.join("jobs").join(job.as_str())));
            }
            Ok(parts.iter().chain(&own_target).map(|part| disk::usage(part)).sum::<u64>())
        });
        Ok(on_disk.await? + files.values().sum::<u64>())
    }
}
