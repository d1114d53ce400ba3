//! One run of one server: `queued → starting → listening → stopped | crashed`.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use anteroom_schema::{Code, Error, JobId, MirrorId, ObjectId, ProjectName, Result};
use tokio::{
    io::DuplexStream,
    sync::{mpsc, watch},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::{PATIENCE, connection::LastUse};
use crate::store::{BuildRow, Commit, JobRow};

/// The wait before a restart doubles with each crash. A server that lived this long starts the count anew.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const CRASH_KEPT: Duration = Duration::from_secs(3600);

pub(in crate::coordinator) struct Server {
    pub(super) shows: Shows,
    pub job: Option<JobId>,
    pub project: ProjectName,
    pub mirror: MirrorId,
    pub(super) used: LastUse,
    pub(super) state: watch::Sender<State>,
    pub(super) ended: CancellationToken,
    /// Cancelled once the job's origin has moved on from it.
    pub(super) replaced: CancellationToken,
    pub(super) wanted_at: Instant,
    active: AtomicBool,
    crash_shown: AtomicBool,
    /// How many runs before this one crashed in a row.
    crashes: u32,
}

pub(super) enum Shows {
    Build(Box<BuildRow>),
    /// A dev server, and the job's head as last heard of.
    Head(watch::Sender<ObjectId>),
}

#[derive(Clone)]
pub(super) enum State {
    Queued,
    Starting,
    Listening { since: Instant, callers: Callers },
    Stopped,
    Crashed { at: Instant, in_a_row: u32, report: String },
}

/// Takes the far end of each new connection to the worker.
pub(super) type Callers = mpsc::Sender<DuplexStream>;

pub(super) struct StopOnDrop<'a>(Option<&'a Server>);

impl Server {
    pub(super) fn of_build(build: &BuildRow) -> Self {
        Self::new(Shows::Build(build.clone().into()), build.job.clone(), &build.project, &build.snapshot)
    }

    pub(super) fn dev(job: &JobRow, head: &Commit) -> Self {
        Self::new(Shows::Head(watch::Sender::new(head.id.clone())), Some(job.id.clone()), &job.project, head)
    }

    fn new(shows: Shows, job: Option<JobId>, project: &ProjectName, snapshot: &Commit) -> Self {
        Self {
            shows,
            job,
            project: project.clone(),
            mirror: snapshot.mirror.clone(),
            used: LastUse::default(),
            state: watch::Sender::new(State::Queued),
            ended: CancellationToken::new(),
            replaced: CancellationToken::new(),
            wanted_at: Instant::now(),
            active: AtomicBool::default(),
            crash_shown: AtomicBool::default(),
            crashes: 0,
        }
    }

    pub(super) fn after(self, last: Option<&Self>) -> Self {
        match last.map(|last| last.state.borrow().clone()) {
            Some(State::Crashed { in_a_row, .. }) => Self { crashes: in_a_row, ..self },
            _ => self,
        }
    }

    /// `None` if it was stopped first.
    pub(super) async fn listening(&self) -> Result<Option<Callers>> {
        let mut state = self.state.subscribe();
        let state = state.wait_for(|state| !matches!(state, State::Queued | State::Starting)).await;
        match state.as_deref() {
            Ok(State::Listening { callers, .. }) => Ok(Some(callers.clone())),
            Ok(State::Crashed { report, .. }) => {
                self.crash_shown.store(true, Ordering::Relaxed);
                Err(Error::new(Code::NoPreview, report, "Correct the cause, or reload to start it again."))
            }
            _ => Ok(None),
        }
    }

    /// Whether a request should go to this run, and not start another. Each crash is shown at least once.
    pub(super) fn stands(&self) -> bool {
        match *self.state.borrow() {
            State::Stopped => false,
            State::Crashed { at, in_a_row, .. } => {
                let pause = Duration::from_secs(2_u64.saturating_pow(in_a_row)).min(LONGEST_PAUSE);
                at.elapsed() < pause || !self.crash_shown.load(Ordering::Relaxed)
            }
            _ => true,
        }
    }

    pub(super) fn is_forgotten(&self) -> bool {
        match *self.state.borrow() {
            State::Queued => self.state.receiver_count() == 0 && self.used.at().elapsed() > PATIENCE,
            State::Stopped => true,
            State::Crashed { at, .. } => at.elapsed() > CRASH_KEPT,
            State::Starting | State::Listening { .. } => false,
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub(super) fn set_active(&self, active: bool) {
        if self.active.swap(active, Ordering::Relaxed) && !active {
            self.replaced.cancel();
        }
    }

    pub(super) fn crash(&self, report: String) {
        let in_a_row = match *self.state.borrow() {
            State::Listening { since, .. } if since.elapsed() > LONGEST_PAUSE => 1,
            _ => self.crashes + 1,
        };
        self.advance(State::Crashed { at: Instant::now(), in_a_row, report });
        self.ended.cancel();
    }

    pub(super) fn stop(&self) {
        self.advance(State::Stopped);
        self.ended.cancel();
    }

    pub(super) fn stop_on_drop(&self) -> StopOnDrop<'_> {
        StopOnDrop(Some(self))
    }

    /// An end is final.
    pub(super) fn advance(&self, next: State) {
        self.state.send_modify(|state| {
            if !matches!(state, State::Stopped | State::Crashed { .. }) {
                *state = next;
            }
        });
    }
}

impl StopOnDrop<'_> {
    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.inspect(|server| server.stop());
    }
}
