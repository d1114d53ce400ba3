//! The database, which is the truth about everything but file content.
//! Queries use only what SQLite and PostgreSQL share: `$N` parameters, TEXT and BIGINT.

mod audit;
mod builds;
mod census;
mod credentials;
mod database;
mod dump;
mod failure;
mod format;
mod jobs;
mod owners;
mod projects;
mod releases;
mod retention;
mod review;
mod snapshots;
mod statement;
mod turns;
mod webhooks;
mod writer;

use anteroom_schema::{
    Context, Result,
    api::{Page, Paging},
};
use serde::de::DeserializeOwned;
use sqlx::{AnyPool, Row, any::AnyRow};
use tokio_util::sync::CancellationToken;

pub use self::{
    builds::*,
    credentials::*,
    database::{Claim, Database},
    dump::{Dump, DumpedRow},
    failure::unknown_outcome,
    format::{refuse_newer, refuse_newer_file},
    jobs::*,
    owners::*,
    projects::*,
    releases::*,
    retention::{BuildOutline, JobOutline},
    review::*,
    snapshots::*,
    statement::Statement,
    turns::*,
    webhooks::*,
};
use self::{
    failure::{failure, is_outage, within},
    writer::Writer,
};

/// A released migration is never edited, and a record that one has stored must stay readable.
const MIGRATIONS: &[(i64, &str, &str)] = &[
    (1, "initial", include_str!("../../migrations/0001_initial.sql")),
    (2, "owners", include_str!("../../migrations/0002_owners.sql")),
];

pub struct Store {
    database: Database,
    readers: AnyPool,
    writer: Writer,
}

impl Store {
    /// Brings the tables up to date.
    pub async fn open(database: Database, mut claim: Claim) -> Result<Self> {
        format::migrate(&mut claim.0, format::FORMAT).await?;
        let writer = Writer::start(claim, database.patience()).await?;
        Ok(Self { readers: database.readers(), database, writer })
    }

    /// Runs the statements as one transaction, which is on disk when this returns. A daemon that is told of an
    /// error can rely on nothing having been saved: where that is in doubt, it steps down before it is told.
    pub async fn commit(&self, statements: impl IntoIterator<Item = Statement>) -> Result<()> {
        self.writer.commit(statements.into_iter().collect()).await
    }

    /// The `seq` that everything committed from now on will lie after.
    pub async fn last_seq(&self) -> i64 {
        self.writer.last_seq()
    }

    /// Cancelled when the database's lock is gone. The store then neither reads nor writes, for good.
    pub fn lost(&self) -> &CancellationToken {
        &self.writer.lost
    }

    /// For a statement that selects `record`.
    async fn all<T: DeserializeOwned>(&self, statement: Statement) -> Result<Vec<T>> {
        self.rows(statement).await?.iter().map(record).collect()
    }

    /// The same, where it selects one at most.
    async fn first<T: DeserializeOwned>(&self, statement: Statement) -> Result<Option<T>> {
        self.rows(statement).await?.first().map(record).transpose()
    }

    /// For a statement that selects `record, seq`.
    async fn numbered<T: DeserializeOwned>(&self, statement: Statement) -> Result<Vec<(i64, T)>> {
        let rows = self.rows(statement).await?;
        rows.iter().map(|row| Ok((row.try_get(1).map_err(failure)?, record(row)?))).collect()
    }

    async fn count(&self, statement: Statement) -> Result<u64> {
        self.rows(statement).await?[0].try_get(0).map(i64::unsigned_abs).map_err(failure)
    }

    async fn rows(&self, statement: Statement) -> Result<Vec<AnyRow>> {
        let read = async {
            // A firewall or a server may end a connection that idles, and only its next use shows that.
            for _ in 0..if self.database.is_shared() { self.readers.size() } else { 0 } {
                match statement.clone().query().fetch_all(&self.readers).await {
                    Err(cause) if is_outage(&cause) => (),
                    rows => return rows,
                }
            }
            statement.query().fetch_all(&self.readers).await
        };
        let read = self.lost().run_until_cancelled(within(self.database.patience(), read));
        read.await.ok_or_else(anteroom_schema::Error::database_away)?.map_err(failure)
    }

    /// For a statement that selects `record, seq` and ends with a `WHERE` clause.
    async fn page<T: DeserializeOwned>(
        &self,
        select: Statement,
        order: Order,
        paging: &Paging,
    ) -> Result<Page<T>> {
        let limit = paging.size();
        let cursor =
            paging.cursor.as_deref().map(str::parse::<i64>).transpose().map_err(|_| Paging::bad_cursor())?;
        let statement = match order {
            Order::OldestFirst => select.and("seq >", cursor).then("ORDER BY seq"),
            Order::NewestFirst => select.and("seq <", cursor).then("ORDER BY seq DESC"),
        };
        let mut rows = self.numbered(statement.limit(limit as i64 + 1)).await?;
        let more = rows.len() > limit;
        rows.truncate(limit);
        let next_cursor = rows.last().filter(|_| more).map(|(seq, _)| seq.to_string());
        Ok(Page { items: rows.into_iter().map(|(_, item)| item).collect(), next_cursor })
    }
}

enum Order {
    OldestFirst,
    NewestFirst,
}

fn record<T: DeserializeOwned>(row: &AnyRow) -> Result<T> {
    serde_json::from_str(&row.try_get::<String, _>(0).map_err(failure)?).context("read a database record")
}
