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
        while !self.lost.is_cancelled() {
            tokio::select! {
                biased;
                request = queue.recv() => {
                    let Some((statements, answer)) = request else { return };
                    let _ = answer.send(self.commit(statements).await);
                }
                () = tokio::time::sleep(HEARTBEAT), if self.patience.is_some() => {
                    // A mere ping would not restart the server's idle timer.
                    if let Err(cause) = self.execute("SELECT 1").await {
                        self.lose(&cause);
                    }
                }
            }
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
