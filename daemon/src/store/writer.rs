//! The one task that writes, on the connection that holds the lock. Commits take turns here, so no reader sees a
//! later row before an earlier one.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use anteroom_schema::{Error, Result};
use sqlx::{AnyConnection, Connection, Executor};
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
                self.commit(requests.iter().flat_map(|(statements, _)| statements.clone()).collect()).await;
            shared = (outcome.is_ok() || self.lost.is_cancelled()).then_some(outcome);
        }
        for (statements, answer) in requests {
            let _ = answer.send(match &shared {
                Some(outcome) => outcome.clone(),
                None if self.lost.is_cancelled() => Err(Error::database_away()),
                None => self.commit(statements).await,
            });
        }
    }

    async fn commit(&mut self, statements: Vec<Statement>) -> Result<()> {
        let (mut seq, patience, mut asked) = (self.last_seq.load(Ordering::Acquire), self.patience, false);
        let transaction = async {
            let mut transaction = within(patience, self.connection.begin()).await?;
            for statement in statements {
                seq += 1;
                within(patience, statement.query(seq).execute(&mut *transaction)).await?;
            }
            within(
                patience,
                sqlx::query("UPDATE sequence SET last = $1").bind(seq).execute(&mut *transaction),
            )
            .await?;
            asked = true;
            within(patience, transaction.commit()).await
        };
        let Err(cause) = transaction.await else {
            self.last_seq.store(seq, Ordering::Release);
            return Ok(());
        };
        // On a connection that still answers, a failure is a rollback.
        if patience.is_none() || (!is_outage(&cause) && self.execute("SELECT 1").await.is_ok()) {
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
