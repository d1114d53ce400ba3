//! Servers: the apps and dev servers that previews are proxied to. One starts when it is wanted and may stop at any
//! time, so none of this is stored.

mod connection;
mod lending;
mod log;
mod places;
mod server;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use anteroom_schema::{BuildId, Code, Error, JobId, LeaseId, ProjectName, Result};
use tokio::{sync::Notify, time::Instant};

use self::connection::Connection;
pub(super) use self::lending::Lent;
use self::{
    log::PreviewLogs,
    server::{Server, Shows},
};
use super::{Coordinator, blocking};
use crate::store::{BuildRow, JobRow, ProjectRow};

/// How long a request waits for its server.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long a new snapshot's builds stand back for its hot reload.
const HOT_RELOAD: Duration = Duration::from_millis(80);

#[derive(Default)]
pub(super) struct Servers {
    known: Mutex<HashMap<Key, Arc<Server>>>,
    lent: Mutex<HashMap<LeaseId, Arc<Lent>>>,
    /// Rings when a server is wanted, or may be able to make room for one that is.
    wake: Notify,
    hot_reload_until: Mutex<Option<Instant>>,
    logs: PreviewLogs,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Build(BuildId),
    Dev(JobId),
}

impl Coordinator {
    /// Starts the build's server if need be. A crash is `no_preview`, with the end of its log.
    pub(super) async fn connect_server(&self, build: &BuildRow) -> Result<Connection> {
        self.servers.connect(|| Server::of_build(build), Key::Build(build.id.clone())).await
    }

    pub(super) async fn connect_dev(&self, job: &JobRow) -> Result<Connection> {
        let head = job.head()?;
        self.servers.connect(|| Server::dev(job, head), Key::Dev(job.id.clone())).await
    }

    /// Does not wait for the server.
    pub(super) async fn start_dev(&self, job: &JobRow) -> Result<()> {
        self.check_server_quota(&job.project)?;
        let (project, head) = (self.project_of(job).await?, job.head()?);
        let base = head.base.clone();
        if blocking(move || project.recipe(&base)).await?.dev.is_empty() {
            let hint = "Ask for a preview without `mode`, or give the recipe a `dev` command.";
            return Err(Error::new(Code::Unsupported, "the project's recipe has no dev server", hint));
        }
        self.servers.want(Key::Dev(job.id.clone()), || Server::dev(job, head));
        Ok(())
    }

    /// Waits until the server of a build that is about to succeed listens. Dropping this stops the server.
    pub(super) async fn prove_server(&self, build: &BuildRow) -> Result<()> {
        let mut attempts = 0..3;
        while attempts.next().is_some() {
            let server = self.servers.want(Key::Build(build.id.clone()), || Server::of_build(build));
            let stop = server.stop_on_drop();
            if server.listening().await?.is_some() {
                // Nobody can open the preview of a project's base.
                if build.job.is_some() {
                    stop.disarm();
                }
                return Ok(());
            }
        }
        Err(Error::new(Code::NoPreview, "The server was stopped each time it started.", "Build again."))
    }
}

impl Servers {
    pub fn running(&self) -> usize {
        self.lent.lock().unwrap().len()
    }

    /// Hears of a job whose transition has been committed.
    pub fn follow(&self, job: &JobRow) {
        let Ok(head) = job.head() else { return };
        self.known.lock().unwrap().retain(|_, server| {
            if server.job.as_ref() != Some(&job.id) {
                return true;
            }
            if job.stage.is_final() {
                server.stop();
            }
            match &server.shows {
                Shows::Build(build) => server.set_active(job.active_build.as_ref() == Some(&build.id)),
                Shows::Head(last) if last.send_if_modified(|last| replace(last, &head.id)) => {
                    *self.hot_reload_until.lock().unwrap() = Some(Instant::now() + HOT_RELOAD);
                    // The new snapshot may be the repair, so a crash is forgotten.
                    return !server.is_over();
                }
                Shows::Head(_) => {}
            }
            !job.stage.is_final()
        });
    }

    /// Stops whatever rests on a mirror that `row` has retired. With no row, the project is gone.
    pub fn follow_project(&self, name: &ProjectName, row: Option<&ProjectRow>) {
        // A release is no author's, and outlives its mirror.
        let retired = |it: &Server| row.is_none_or(|row| it.job.is_some() && row.is_retired(&it.mirror));
        let mut known = self.known.lock().unwrap();
        known
            .extract_if(|_, server| server.project == *name && retired(server))
            .for_each(|(_, it)| it.stop());
    }

    /// A build would take the CPU from a hot reload, which someone is watching.
    pub async fn hot_reloads_done(&self) {
        let until = self.hot_reload_until.lock().unwrap().filter(|until| *until > Instant::now());
        if let Some(until) = until {
            tokio::time::sleep_until(until).await;
        }
    }

    async fn connect(&self, new: impl Fn() -> Server, key: Key) -> Result<Connection> {
        let connect = async {
            loop {
                let server = self.want(key.clone(), &new);
                let Some(callers) = server.listening().await? else { continue };
                let (connection, far_end) = Connection::pair(server.used.clone());
                if callers.send(far_end).await.is_ok() {
                    return Ok(connection);
                }
            }
        };
        tokio::time::timeout(PATIENCE, connect).await.unwrap_or_else(|_| {
            let hint = "Try again in a moment. If this lasts, check that a worker is running.";
            Err(Error::new(Code::Unavailable, "the preview's server has not answered yet", hint))
        })
    }

    /// The server that is under way or whose crash still stands, or else a new one.
    fn want(&self, key: Key, new: impl FnOnce() -> Server) -> Arc<Server> {
        let mut known = self.known.lock().unwrap();
        let last = known.get(&key);
        if let Some(server) = last.filter(|server| server.stands()) {
            server.used.touch();
            return Arc::clone(server);
        }
        let server = Arc::new(new().after(last.map(Arc::as_ref)));
        known.retain(|_, server| !server.is_forgotten());
        known.insert(key, Arc::clone(&server));
        self.wake.notify_waiters();
        server
    }
}

/// Whether that changed it.
fn replace<T: Clone + PartialEq>(place: &mut T, value: &T) -> bool {
    std::mem::replace(place, value.clone()) != *value
}
