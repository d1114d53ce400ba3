//! The one task that writes, on the connection that holds the lock. Commits take turns here, so no reader sees a
//! later row before an earlier one.

use std::{
    iter,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use anteroom_schema::{Error, Result};
use sqlx::{AnyConnection, Executor};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::{
    Claim, Statement,
    failure::{failure, is_outage, unknown_outcome, within},
};

/// How often an idle daemon shows a server that it lives, and learns that it still holds the lock.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// How long a commit in doubt keeps its caller waiting, who would remove the files that a saved row may name.
const DOUBT: Duration = Duration::from_secs(60);
/// The most commits that share a transaction.
const TOGETHER: usize = 64;
/// The most statements that go to SQLite's thread at once. The trip costs more than most statements do, and each
/// script stays compiled, so there should be few kinds.
const SCRIPT: usize = 16;

type Request = (Vec<Statement>, oneshot::Sender<Result<()>>);

pub(super) struct Writer {
    requests: mpsc::UnboundedSender<Request>,
    /// The last `seq` committed.
    last_seq: Arc<AtomicI64>,
    /// Cancelled when the connection has ended. Nothing is committed after that.
    pub lost: CancellationToken,
}

struct Session {
    connection: AnyConnection,
    /// `None` for a file, which cannot be lost.
    patience: Option<Duration>,
    last_seq: Arc<AtomicI64>,
    lost: CancellationToken,
}

impl Writer {
    pub async fn start(Claim(mut connection): Claim, patience: Option<Duration>) -> Result<Self> {
        let read = sqlx::query_scalar("SELECT last FROM sequence").fetch_one(&mut connection);
        let last_seq = Arc::new(AtomicI64::new(within(patience, read).await.map_err(failure)?));
        let ((requests, queue), lost) = (mpsc::unbounded_channel(), CancellationToken::new());
        tokio::spawn(
            Session { connection, patience, last_seq: last_seq.clone(), lost: lost.clone() }.run(queue),
        );
        Ok(Self { requests, last_seq, lost })
    }

    pub async fn commit(&self, statements: Vec<Statement>) -> Result<()> {
        let (answer, answered) = oneshot::channel();
        self.requests.send((statements, answer)).map_err(|_| Error::database_away())?;
        let answer = answered.await.map_err(|_| Error::database_away())?;
        if answer.as_ref().is_err_and(|error| *error == unknown_outcome()) {
            tokio::time::sleep(DOUBT).await;
        }
        answer
    }

    pub fn last_seq(&self) -> i64 {
        self.last_seq.load(Ordering::Acquire)
    }
}

impl Session {
    async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Request>) {
        let mut waiting = Vec::new();
        while !self.lost.is_cancelled() {
            tokio::select! {
                biased;
                count = queue.recv_many(&mut waiting, TOGETHER) => match count {
                    0 => return,
                    _ => self.commit_all(std::mem::take(&mut waiting)).await,
                },
                () = tokio::time::sleep(HEARTBEAT), if self.patience.is_some() => {
                    // A mere ping would not restart the server's idle timer.
                    if let Err(cause) = self.execute("SELECT 1").await {
                        self.lose(&cause);
                    }
                }
            }
        }
    }

    /// Commits that waited share one sync. If that is rolled back, each is tried alone, so none fails for another.
    async fn commit_all(&mut self, requests: Vec<Request>) {
        let mut shared = None;
        if requests.len() > 1 {
            let outcome =
                self.commit(requests.iter().map(|(statements, _)| statements.clone()).collect()).await;
            shared = (outcome.is_ok() || self.lost.is_cancelled()).then_some(outcome);
        }
        for (statements, answer) in requests {
            let _ = answer.send(match &shared {
                Some(outcome) => outcome.clone(),
                None if self.lost.is_cancelled() => Err(Error::database_away()),
                None => self.commit(vec![statements]).await,
            });
        }
    }

    async fn commit(&mut self, commits: Vec<Vec<Statement>>) -> Result<()> {
        let (mut seq, patience, mut asked) = (self.last_seq.load(Ordering::Acquire), self.patience, false);
        let mut scripts = scripts(commits, &mut seq, if patience.is_some() { 1 } else { SCRIPT }).into_iter();
        let transaction = async {
            while let Some(script) = scripts.next() {
                asked = scripts.len() == 0;
                within(patience, script.execute(&mut self.connection)).await?;
            }
            Ok(())
        };
        let Err(cause) = transaction.await else {
            self.last_seq.store(seq, Ordering::Release);
            return Ok(());
        };
        // On a connection that still answers, a failure is a rollback. SQLite may have made that by itself.
        let is_file = patience.is_none();
        if (is_file || !is_outage(&cause)) && (self.execute("ROLLBACK").await.is_ok() || is_file) {
            return Err(failure(cause));
        }
        self.lose(&cause);
        Err(if asked { unknown_outcome() } else { Error::database_away() })
    }

    async fn execute(&mut self, sql: &'static str) -> sqlx::Result<()> {
        within(self.patience, self.connection.execute(sql)).await.map(drop)
    }

    fn lose(&self, cause: &sqlx::Error) {
        tracing::error!(%cause, "lost the database, and its lock");
        self.lost.cancel();
    }
}

/// One transaction, in scripts of `most` statements. `seq` moves on to the last place that it gives.
fn scripts(commits: Vec<Vec<Statement>>, seq: &mut i64, most: usize) -> Vec<Statement> {
    let (count, mut scripts) = (commits.len(), Vec::new());
    for (number, commit) in (1..).zip(commits) {
        let mut statements = Vec::from_iter((number == 1).then(|| Statement::new("BEGIN")));
        statements.extend(commit.into_iter().map(|statement| {
            *seq += 1;
            statement.at(*seq)
        }));
        if number == count {
            statements.push(Statement::new("UPDATE sequence SET last = $1").number(*seq));
            statements.push(Statement::new("COMMIT"));
        }
        let mut statements = statements.into_iter();
        scripts.extend(iter::from_fn(|| statements.by_ref().take(most).reduce(Statement::before)));
    }
    scripts
}
