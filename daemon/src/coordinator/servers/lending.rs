//! A server's lease: which server gets one next, what its worker may ask, and when it ends.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anteroom_schema::{
    Error, LeaseId, RepoPath, Result, artifact::Artifact, build::BuildKind, server::ServerLease,
    worker::Lease,
};
use futures_util::TryStreamExt;
use tokio::io::AsyncRead;
use tokio::{
    io::DuplexStream,
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};
use tokio_util::io::StreamReader;

use super::{
    Servers,
    log::keep_end,
    places::Place,
    server::{Callers, Server, Shows, State},
};
use crate::coordinator::{
    Coordinator,
    builds::{
        leases::Source,
        queue::Worker,
        term::{Term, lease_lost},
    },
    not_found, random,
    transition::new_build,
};

/// A server keeps its place this long, so that those who waited for it are served.
pub(super) const TENURE: Duration = Duration::from_secs(1);
/// Time for a replaced server to finish the requests that it has.
const DRAIN: Duration = Duration::from_secs(2);
/// How much of its output a crash shows.
const TAIL_BYTES: usize = 4 << 10;

/// A server that a worker runs.
pub(in crate::coordinator) struct Lent {
    pub term: Term,
    server: Arc<Server>,
    /// What the worker was last told to show.
    source: Mutex<Source>,
    output: Option<Arc<Artifact>>,
    callers: Callers,
    waiting: tokio::sync::Mutex<mpsc::Receiver<DuplexStream>>,
    tail: Mutex<String>,
}

impl Coordinator {
    pub(in crate::coordinator) async fn next_server(
        self: &Arc<Self>,
        worker: &Worker,
    ) -> Result<ServerLease> {
        loop {
            let woken = self.servers.wake.notified();
            self.check_worker(worker)?;
            let most = self.settings.live_servers.get() as usize;
            let Some(Place { server, displaced }) =
                self.servers.take(most, |project| self.server_quota(project))
            else {
                woken.await;
                continue;
            };
            if let Err(Error { detail, hint, .. }) = self.check_server_quota(&server.project) {
                server.crash(format!("The server did not start: {detail}. {hint}"));
                continue;
            }
            if let Some(Server { job: Some(job), mirror, .. }) = displaced.as_deref() {
                let note = "The server stopped for another, within the owner's quota of live servers. \
                            A request starts it again.\n";
                self.preview_note(job, mirror, note.into());
            }
            // The worker may hang up at any point.
            let stop = server.stop_on_drop();
            match self.lend(&server, worker).await {
                Ok(lease) => {
                    stop.disarm();
                    return Ok(lease);
                }
                Err(error) => {
                    tracing::warn!(project = %server.project, error = error.detail, "could not start a server");
                    server.crash(format!(
                        "The server could not start ({}); the daemon's log says why.",
                        error.code
                    ));
                }
            }
        }
    }

    async fn lend(self: &Arc<Self>, server: &Arc<Server>, worker: &Worker) -> Result<ServerLease> {
        let id = LeaseId::from(random());
        let (source, lease) = self.write_server_lease(server, id.clone()).await?;
        let output = match &server.shows {
            Shows::Build(build) => {
                let artifact = build.artifact.as_ref().ok_or_else(|| not_found("artifact of", &build.id))?;
                Some(self.artifacts.index(artifact).await?)
            }
            Shows::Head(_) => None,
        };
        let (callers, waiting) = mpsc::channel(16);
        let lent = Arc::new(Lent {
            term: Term::new(id.clone(), worker.clone(), server.ended.clone()),
            server: Arc::clone(server),
            source: source.into(),
            output: output.clone(),
            callers,
            waiting: waiting.into(),
            tail: Mutex::default(),
        });
        self.servers.lent.lock().unwrap().insert(id, Arc::clone(&lent));
        tokio::spawn(Arc::clone(self).supervise(lent, Duration::from_secs(lease.limits.idle_server_seconds)));
        Ok(ServerLease { lease, output: output.map(Arc::unwrap_or_clone) })
    }

    /// The job is read here, after the server was listed, so that `follow` misses no transition.
    async fn write_server_lease(&self, server: &Server, id: LeaseId) -> Result<(Source, Lease)> {
        let job = match &server.job {
            Some(id) => Some(self.store.job(id).await?.ok_or_else(|| not_found("job", id))?),
            None => None,
        };
        match (&server.shows, job) {
            (_, Some(job)) if job.stage.is_final() => Err(job.stage.refuse("preview")),
            (Shows::Build(build), job) => {
                server.set_active(job.is_some_and(|job| job.active_build.as_ref() == Some(&build.id)));
                self.write_lease(id, build, self.path_base(build)).await
            }
            (Shows::Head(_), Some(job))
                if job.head()?.mirror == server.mirror && !self.needs_replay(&job).await? =>
            {
                // It gets what a preview build of the head would. No such build is recorded.
                let like = new_build(&job.project, Some(&job.id), job.head()?.clone(), BuildKind::Preview);
                self.write_lease(id, &like, self.dev_path_base(&job)).await
            }
            (Shows::Head(_), _) => Err(lease_lost()),
        }
    }

    async fn supervise(self: Arc<Self>, lent: Arc<Lent>, idle: Duration) {
        let server = &lent.server;
        let unused = async {
            let _ = server.state.subscribe().wait_for(|state| !matches!(state, State::Starting)).await;
            server.used.touch();
            sleep(TENURE).await;
            self.servers.wake.notify_waiters();
            while server.used.at().elapsed() < idle {
                sleep_until(server.used.at() + idle).await;
            }
        };
        let drained = async {
            server.replaced.cancelled().await;
            sleep(DRAIN).await;
        };
        let cause = tokio::select! {
            lapse = lent.term.lapse(self.lease_term()) => lapse,
            () = unused => Some("it was idle for `limits.idle_server_seconds`"),
            () = drained => None,
        };
        server.stop();
        self.servers.lent.lock().unwrap().remove(&lent.term.id);
        self.servers.wake.notify_waiters();
        if let Some(cause) = cause {
            self.log_server(
                &lent,
                format!("The server stopped, since {cause}. A request starts it again.\n"),
            );
        }
    }

    /// Waits until the job's head is another than the one that a dev server has.
    pub(in crate::coordinator) async fn next_snapshot(&self, lent: &Lent) -> Result<Lease> {
        let Shows::Head(head) = &lent.server.shows else { return Err(lease_lost()) };
        let mut head = head.subscribe();
        loop {
            head.mark_unchanged();
            // The head is read from the store only when it may have moved.
            if *head.borrow() != lent.source().snapshot.id {
                let (source, lease) = self.write_server_lease(&lent.server, lent.term.id.clone()).await?;
                let last = std::mem::replace(&mut *lent.source.lock().unwrap(), source.clone());
                if last.snapshot.id != source.snapshot.id {
                    return Ok(lease);
                }
            }
            lent.term.ended.run_until_cancelled(head.changed()).await.ok_or_else(lease_lost)?.ok();
        }
    }

    pub(in crate::coordinator) async fn read_output(
        &self,
        lent: &Lent,
        path: &RepoPath,
    ) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        let file = lent.output.as_ref().and_then(|output| output.files.get(path));
        let file = file.ok_or_else(|| not_found("file", path))?;
        let content = self.artifacts.read(file, 0..file.size).await?.into_data_stream();
        Ok(StreamReader::new(content.map_err(std::io::Error::other)))
    }

    pub(in crate::coordinator) fn log_server(&self, lent: &Lent, text: String) {
        let mut tail = lent.tail.lock().unwrap();
        *tail += &text;
        keep_end(&mut tail, TAIL_BYTES);
        if let Some(job) = &lent.server.job {
            self.preview_note(job, &lent.server.mirror, text);
        }
    }

    pub(in crate::coordinator) fn server_crashed(&self, lent: &Lent, summary: String) {
        let report = format!("{summary}\n{}", lent.tail.lock().unwrap());
        self.log_server(lent, summary);
        lent.server.crash(report.trim_end().into());
    }
}

impl Servers {
    pub(in crate::coordinator) fn lent_to(&self, worker: &Worker, lease: &LeaseId) -> Result<Arc<Lent>> {
        let lent = self.lent.lock().unwrap().get(lease).cloned();
        lent.filter(|lent| lent.term.worker.is(worker) && !lent.server.is_over()).ok_or_else(lease_lost)
    }
}

impl Lent {
    pub fn source(&self) -> Source {
        self.source.lock().unwrap().clone()
    }

    /// Waits for the next connection. The first call says that the server listens.
    pub async fn accept(&self) -> Result<DuplexStream> {
        if matches!(*self.server.state.borrow(), State::Starting) {
            self.server.advance(State::Listening { since: Instant::now(), callers: self.callers.clone() });
        }
        let next = async { self.waiting.lock().await.recv().await };
        self.term.ended.run_until_cancelled(next).await.flatten().ok_or_else(lease_lost)
    }
}
