//! Tells when a sync is worth it: after a save, or when the job has changed. It is a hint, and a sync looks at
//! everything for itself.

use std::{collections::HashSet, path::PathBuf, pin::pin, sync::Arc, time::Duration};

use anteroom_schema::{Code, Context, Error, JobId, Result};
use futures_util::TryStreamExt;
use notify::{Config, ErrorKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use serde_json::Value;
use tokio::{
    sync::{Notify, oneshot},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use super::worktree::Identity;
use crate::client::Client;

/// An editor saves in several steps, and a tool writes many files. They are done once it is this quiet.
const QUIET: Duration = Duration::from_millis(150);
const LONGEST_BURST: Duration = Duration::from_secs(2);
/// A connection can die without a word.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

pub struct News {
    job: JobId,
    saved: Arc<Notify>,
    job_changed: Arc<Notify>,
    watcher: RecommendedWatcher,
    watched: HashSet<(PathBuf, Identity)>,
    follower: Option<AbortOnDropHandle<()>>,
}

impl News {
    pub fn new(job: &JobId) -> Result<Self> {
        let saved = Arc::new(Notify::new());
        let told = saved.clone();
        // Reads must cause no event: a sync makes many.
        let config = Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
        let watcher = RecommendedWatcher::new(move |_| told.notify_one(), config).map_err(cannot_watch)?;
        Ok(Self {
            job: job.clone(),
            saved,
            job_changed: Arc::default(),
            watcher,
            watched: HashSet::new(),
            follower: None,
        })
    }

    /// Listens to the daemon's events, unless it does already. Their end is news too.
    pub async fn follow(&mut self, client: &Client) -> Result<()> {
        if self.follower.as_ref().is_some_and(|follower| !follower.is_finished()) {
            return Ok(());
        }
        let (client, job, changed) = (client.clone(), self.job.clone(), self.job_changed.clone());
        let (opens, opened) = oneshot::channel();
        self.follower = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let events = match client.stream::<Value>("/events").await {
                Ok(events) => events,
                Err(error) => return drop(opens.send(Err(error))),
            };
            let (mut events, _) = (pin!(events), opens.send(Ok(())));
            while let Ok(Some(event)) = events.try_next().await {
                if event["jobId"] == job.as_str() && event["buildId"].is_null() {
                    changed.notify_one();
                }
            }
            changed.notify_one();
        })));
        opened.await.context("follow the daemon's events")?
    }

    /// Whether any of `folders` is new. Each has a watch of its own, so that ignored ones cost none.
    pub fn watch(&mut self, folders: HashSet<(PathBuf, Identity)>) -> Result<bool> {
        // This fails only for a folder that is gone, and its watch with it.
        self.watched.difference(&folders).for_each(|(folder, _)| drop(self.watcher.unwatch(folder)));
        let mut is_any_new = false;
        for (folder, _) in folders.difference(&self.watched) {
            is_any_new = true;
            // Any other failure means that the folder has changed since, which the next sync finds.
            if let Err(error) = self.watcher.watch(folder, RecursiveMode::NonRecursive)
                && matches!(error.kind, ErrorKind::MaxFilesWatch)
            {
                return Err(cannot_watch(error));
            }
        }
        self.watched = folders;
        Ok(is_any_new)
    }

    pub async fn wait(&self) {
        tokio::select! {
            () = self.saved.notified() => {}
            _ = timeout(LONGEST_SILENCE, self.job_changed.notified()) => {}
        }
        let quiet = async { while timeout(QUIET, self.saved.notified()).await.is_ok() {} };
        let _ = timeout(LONGEST_BURST, quiet).await;
    }
}

fn cannot_watch(error: notify::Error) -> Error {
    let hint = "Add generated folders to .gitignore, or raise the sysctls fs.inotify.max_user_watches and \
                fs.inotify.max_user_instances.";
    Error::new(Code::LimitReached, format!("the folder cannot be watched: {error}"), hint)
}
