//! The coordinator owns every transition. Each interface is a thin adapter that calls it through `perform`.

mod access;
mod builds;
mod chores;
mod jobs;
mod locks;
mod monitoring;
mod owners;
mod previews;
mod projects;
mod push;
mod releases;
mod review;
mod servers;
mod transition;
mod turns;
mod upkeep;
mod watch;
mod webhooks;

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use anteroom_gitops::Git;
use anteroom_proxy::{Origins, PreviewLinks};
use anteroom_schema::{
    Code, Context, Digest, Error, JobId, ProjectName, Result, Timestamp, TokenId, build::Progress,
    settings::Settings,
};
use quick_cache::sync::Cache;
use tokio::sync::broadcast;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::{access::audit::Subject, jobs::diffs::Export, push::Remote, turns::OpenTurn, watch::News};
use self::{
    access::live::Tokens,
    builds::leases::Leases,
    chores::Chores,
    locks::Locks,
    owners::Owners,
    previews::Sites,
    projects::project::OpenProjects,
    push::{Pushes, fetches::Fetches},
    servers::Servers,
    turns::Turns,
    upkeep::Upkeep,
    watch::Change,
};
use crate::{artifacts::Artifacts, data::DataFolder, store::Store};

pub struct Coordinator {
    pub settings: Settings,
    pub preview_links: PreviewLinks,
    pub fetches: Fetches,
    data: DataFolder,
    origins: Origins,
    git: Git,
    store: Store,
    artifacts: Artifacts,

    // Locks are taken in this order. Builds of a project's base have no job, and share the lock `None`.
    approval_locks: Locks<ProjectName>,
    project_locks: Locks<ProjectName>,
    owner_locks: Locks<TokenId>,
    job_locks: Locks<Option<JobId>>,
    target_locks: Locks<String>,
    login_locks: Locks<Digest>,

    tokens: Tokens,
    owners: Owners,
    projects: OpenProjects,
    first_mirrors: Mutex<HashMap<ProjectName, Progress>>,
    /// No author has more than this, so their jobs are counted only when it nears the limit.
    most_open_jobs: Cache<(TokenId, ProjectName), u64>,
    leases: Leases,
    sites: Sites,
    pushes: Pushes,
    servers: Servers,
    turns: Turns,
    chores: Chores,
    upkeep: Upkeep,
    changes: broadcast::Sender<Change>,

    /// Work that must not be cut off halfway.
    work: TaskTracker,
    /// What SIGTERM waits for: running builds, turns, and writes that a caller waits on. Closed while it does.
    under_way: TaskTracker,
    stop: CancellationToken,
}

impl Coordinator {
    /// Returns once whatever the last daemon left half done has been settled.
    pub async fn start(
        data: DataFolder,
        settings: Settings,
        store: Store,
        artifacts: Artifacts,
        git: Git,
        origins: Origins,
        stop: CancellationToken,
    ) -> Result<Arc<Self>> {
        upkeep::migrate_jobs(&data, &stop).await?;
        let coordinator = Arc::new(Self {
            preview_links: PreviewLinks::new(&store.key("previews", random()).await?, origins.clone()),
            tokens: Tokens::new(store.all_tokens().await?),
            owners: Owners::new(store.all_owners().await?),
            approval_locks: Locks::default(),
            project_locks: Locks::default(),
            owner_locks: Locks::default(),
            job_locks: Locks::default(),
            target_locks: Locks::default(),
            login_locks: Locks::default(),
            projects: OpenProjects::default(),
            first_mirrors: Mutex::default(),
            most_open_jobs: Cache::new(4096),
            leases: Leases::default(),
            sites: Sites::default(),
            pushes: Pushes::open(&data)?,
            fetches: Fetches::new(settings.concurrent_fetches),
            servers: Servers::default(),
            turns: Turns::default(),
            chores: Chores::default(),
            upkeep: Upkeep::open(&store).await?,
            changes: broadcast::Sender::new(1024),
            work: TaskTracker::new(),
            under_way: TaskTracker::new(),
            settings,
            data,
            origins,
            git,
            store,
            artifacts,
            stop,
        });
        for job in coordinator.store.unsettled_jobs().await? {
            // One unreachable target must not keep every other project down. Its job stays frozen meanwhile.
            let mut transition = coordinator.lock_job(&job.id, None).await?;
            if let Err(error) = coordinator.settle(&mut transition).await {
                tracing::error!(job = %job.id, error = error.detail, hint = error.hint, "could not settle a job");
            }
        }
        coordinator.expire_orphans().await?;
        coordinator.end_orphaned_turns().await?;
        Ok(coordinator)
    }

    /// Takes up the work that goes on by itself. Some of it is the operator's, whose token must exist by now.
    pub async fn resume(self: &Arc<Self>) -> Result<()> {
        self.find_chores().await?;
        self.start_webhooks().await?;
        tokio::spawn(Arc::clone(self).do_chores());
        self.work.spawn(Arc::clone(self).keep_clean());
        tokio::spawn(Arc::clone(self).keep_small());
        Ok(())
    }

    pub fn data_path(&self) -> &Path {
        self.data.path()
    }

    /// Lends no more builds, and goes on answering until what is under way has ended, or `drain_seconds` have.
    pub async fn drain(&self) {
        self.under_way.close();
        tracing::info!("draining: the daemon stops when its running builds and turns have finished");
        let limit = Duration::from_secs(self.settings.drain_seconds.into());
        if tokio::time::timeout(limit, self.under_way.wait()).await.is_err() {
            tracing::warn!("`drain_seconds` have passed; builds that still run will expire");
        }
    }

    /// Waits for the transitions that have begun.
    pub async fn come_to_rest(&self) {
        self.work.close();
        self.work.wait().await;
    }
}

/// Runs repository work off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.context("finish a task")?
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the kernel has random numbers");
    bytes
}

/// 128 random bits: a secret, or a preview's label.
fn unguessable() -> String {
    hex::encode(random::<16>())
}

/// What is missing and what is someone else's get the same answer.
fn not_found(what: &str, id: impl std::fmt::Display) -> Error {
    let hint = format!("Check the id. A token sees only the {what}s that it has a right to.");
    Error::new(Code::NotFound, format!("there is no {what} {id}"), hint)
}

/// Checks prose that is stored, and may become a commit's message.
fn check_text(field: &str, text: &str) -> Result<()> {
    const LIMIT: usize = 64 * 1024;
    if text.len() > LIMIT {
        return Err(Error::new(
            Code::InvalidRequest,
            format!("`{field}` is longer than {LIMIT} bytes"),
            "Shorten it.",
        ));
    }
    if text.contains('\0') {
        return Err(Error::new(
            Code::InvalidRequest,
            format!("`{field}` holds a NUL character"),
            "Remove it.",
        ));
    }
    Ok(())
}

/// The same, for text that must say something.
fn check_prose(field: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::new(
            Code::InvalidRequest,
            format!("`{field}` is empty"),
            "Write a few words there.",
        ));
    }
    check_text(field, text)
}

/// The same, for optional text. Blank counts as none.
fn given(field: &str, text: Option<String>) -> Result<Option<String>> {
    text.filter(|text| !text.trim().is_empty())
        .map(|text| check_text(field, &text).map(|()| text))
        .transpose()
}
