//! The database, which is the truth about everything but file content.
//! Queries use only what SQLite and PostgreSQL share: `$N` parameters, TEXT and BIGINT.

mod audit;
mod builds;
mod credentials;
mod jobs;
mod projects;
mod releases;
mod review;
mod snapshots;
mod statement;
mod turns;
mod webhooks;

use std::path::Path;

use anteroom_schema::{
    Code, Context, Error, Result,
    api::{Page, Paging},
};
use serde::de::DeserializeOwned;
use sqlx::{
    AnyPool, ConnectOptions, Executor, Row, SqlSafeStr,
    any::AnyPoolOptions,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
    sqlite::SqliteConnectOptions,
};
use tokio::sync::Mutex;

pub use self::{
    builds::*, credentials::*, jobs::*, projects::*, releases::*, review::*, snapshots::*,
    statement::Statement, turns::*, webhooks::*,
};

/// A released migration is never edited, and a record that one has stored must stay readable.
const MIGRATIONS: &[(i64, &str, &str)] = &[(1, "initial", include_str!("../../migrations/0001_initial.sql"))];

pub struct Store {
    pool: AnyPool,
    /// The last `seq` given out. Writers take turns on it, so no reader sees a later row before an earlier one.
    last_seq: Mutex<i64>,
}

impl Store {
    pub async fn open(file: &Path) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let url = SqliteConnectOptions::new().filename(file).create_if_missing(true).to_url_lossy();
        let pool = AnyPoolOptions::new()
            .max_connections(4)
            .test_before_acquire(false)
            .after_connect(|connection, _| {
                let durable = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";
                Box::pin(async move { connection.execute(durable).await.map(drop) })
            })
            .connect(url.as_str())
            .await
            .context(format_args!("open the database {}", file.display()))?;
        migrate(&pool).await?;
        let last_seq =
            sqlx::query_scalar("SELECT last FROM sequence").fetch_one(&pool).await.map_err(failure)?;
        Ok(Self { pool, last_seq: Mutex::new(last_seq) })
    }

    /// Runs the statements as one transaction, which is on disk when this returns.
    pub async fn commit(&self, statements: impl IntoIterator<Item = Statement>) -> Result<()> {
        let mut last_seq = self.last_seq.lock().await;
        let mut transaction = self.pool.begin().await.map_err(failure)?;
        for statement in statements {
            *last_seq += 1;
            statement.query(*last_seq).execute(&mut *transaction).await.map_err(failure)?;
        }
        let keep_seq = sqlx::query("UPDATE sequence SET last = $1").bind(*last_seq);
        keep_seq.execute(&mut *transaction).await.map_err(failure)?;
        transaction.commit().await.map_err(failure)
    }

    /// The `seq` that everything committed from now on will lie after.
    pub async fn last_seq(&self) -> i64 {
        *self.last_seq.lock().await
    }

    /// For a statement that selects `record`.
    async fn all<T: DeserializeOwned>(&self, statement: Statement) -> Result<Vec<T>> {
        let rows = statement.query(0).fetch_all(&self.pool).await.map_err(failure)?;
        rows.iter().map(record).collect()
    }

    async fn first<T: DeserializeOwned>(&self, statement: Statement) -> Result<Option<T>> {
        statement.query(0).fetch_optional(&self.pool).await.map_err(failure)?.as_ref().map(record).transpose()
    }

    /// For a statement that selects `record, seq`.
    async fn numbered<T: DeserializeOwned>(&self, statement: Statement) -> Result<Vec<(i64, T)>> {
        let rows = statement.query(0).fetch_all(&self.pool).await.map_err(failure)?;
        rows.iter().map(|row| Ok((row.try_get(1).map_err(failure)?, record(row)?))).collect()
    }

    async fn count(&self, statement: Statement) -> Result<u64> {
        let row = statement.query(0).fetch_one(&self.pool).await.map_err(failure)?;
        row.try_get(0).map(i64::unsigned_abs).map_err(failure)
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

async fn migrate(pool: &AnyPool) -> Result<()> {
    let migrations = MIGRATIONS.iter().map(|&(version, name, sql)| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    match Migrator::with_migrations(migrations.collect()).run(pool).await {
        Err(MigrateError::VersionMissing(version)) => Err(Error::new(
            Code::Unsupported,
            format!("the data folder has format {version}, which a newer Anteroom wrote"),
            "Upgrade Anteroom, or choose another folder with `--data`.",
        )),
        result => result.context("migrate the database"),
    }
}

fn record<T: DeserializeOwned>(row: &sqlx::any::AnyRow) -> Result<T> {
    serde_json::from_str(&row.try_get::<String, _>(0).map_err(failure)?).context("read a database record")
}

fn failure(error: sqlx::Error) -> Error {
    const SQLITE_FULL: &str = "13";
    let detail = format!("the database failed: {error}");
    match error.as_database_error().and_then(|error| error.code()).as_deref() {
        Some(SQLITE_FULL) => Error::storage_full(detail),
        _ => Error::internal(detail),
    }
}
