//! Tells when a sync is worth it: after a save, or when the job has changed. It is a hint, and a sync looks at
//! everything for itself.

use std::{collections::HashMap, io, os::fd::AsRawFd, path::PathBuf, pin::pin, sync::Arc, time::Duration};

use anteroom_schema::{Code, Context, Error, JobId, Result};
use futures_util::TryStreamExt;
use rustix::{
    fs::inotify::{self, CreateFlags, WatchFlags},
    io::Errno,
};
use serde_json::Value;
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe::Receiver,
    sync::{Notify, oneshot},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use super::worktree::{Identity, Worktree};
use crate::client::Client;

/// An editor saves in several steps, and a tool writes many files. They are done once it is this quiet.
const QUIET: Duration = Duration::from_millis(150);
const LONGEST_BURST: Duration = Duration::from_secs(2);
/// A connection can die without a word.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// Reads must cause no event: a sync makes many.
const SAVES: WatchFlags = WatchFlags::ALL_EVENTS
    .difference(WatchFlags::ACCESS.union(WatchFlags::OPEN).union(WatchFlags::CLOSE_NOWRITE));

pub struct News {
    job: JobId,
    job_changed: Arc<Notify>,
    /// It is read like a pipe.
    inotify: Receiver,
    watched: HashMap<(PathBuf, Identity), i32>,
    follower: Option<AbortOnDropHandle<()>>,
}

impl News {
    pub fn new(job: &JobId) -> Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(cannot_watch)?;
        Ok(Self {
            job: job.clone(),
            job_changed: Arc::default(),
            inotify: Receiver::from_owned_fd_unchecked(inotify).context("wait for saves")?,
            watched: HashMap::new(),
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

    /// Whether any of its folders is new. Each has a watch of its own, so that ignored ones cost none.
    pub fn watch(&mut self, worktree: &Worktree) -> Result<bool> {
        let mut folders = worktree.folders();
        for (_, watch) in self.watched.extract_if(|folder, _| !folders.remove(folder)) {
            // This fails only for a folder that is gone, and its watch with it.
            let _ = inotify::remove_watch(&self.inotify, watch);
        }
        let before = self.watched.len();
        for (path, identity) in folders {
            // One that has changed since the sync is news in the folder above.
            let Some(folder) = worktree.reopen(&path, identity) else { continue };
            // Its own path could lead through a link by now.
            match inotify::add_watch(&self.inotify, format!("/proc/self/fd/{}/", folder.as_raw_fd()), SAVES) {
                Err(Errno::ACCESS | Errno::NOENT) => {}
                watch => drop(self.watched.insert((path, identity), watch.map_err(cannot_watch)?)),
            }
        }
        Ok(self.watched.len() > before)
    }

    pub async fn wait(&mut self) {
        let job_changed = self.job_changed.clone();
        tokio::select! {
            Ok(_) = self.saved() => {}
            _ = timeout(LONGEST_SILENCE, job_changed.notified()) => {}
        }
        let quiet = async { while let Ok(Ok(_)) = timeout(QUIET, self.saved()).await {} };
        let _ = timeout(LONGEST_BURST, quiet).await;
    }

    async fn saved(&mut self) -> io::Result<usize> {
        self.inotify.read(&mut [0; 16 << 10]).await
    }
}

fn cannot_watch(error: Errno) -> Error {
    let hint = "Add generated folders to .gitignore, or raise the sysctls fs.inotify.max_user_watches and \
                fs.inotify.max_user_instances.";
    Error::new(Code::LimitReached, format!("the folder cannot be watched: {error}"), hint)
}
