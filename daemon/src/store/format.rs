//! Data formats. A database's format is the number of its last migration, and stands for the data folder's too.

use std::{os::unix::ffi::OsStrExt, path::Path};

use anteroom_schema::{Code, Context, Error, Result};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::{
    AnyConnection, ConnectOptions, Connection, SqlSafeStr,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
    sqlite::SqliteConnectOptions,
};

use super::{
    MIGRATIONS,
    failure::{failure, is_outage},
};

pub const FORMAT: i64 = MIGRATIONS[MIGRATIONS.len() - 1].0;
pub(super) const READ_FORMAT: &str = "SELECT MAX(version) FROM _sqlx_migrations";

/// The caller holds the claim, which is the lock already.
pub(super) async fn migrate(connection: &mut AnyConnection, to: i64) -> Result<()> {
    let migrations = MIGRATIONS.iter().filter(|(version, ..)| *version <= to).map(|&(version, name, sql)| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    let mut migrator = Migrator::with_migrations(migrations.collect());
    migrator.set_locking(false);
    let run = async {
        if connection.backend_name() != "PostgreSQL" {
            return migrator.run(connection).await;
        }
        // An index on a year's rows may take longer than any statement of a running daemon should.
        let mut transaction = connection.begin().await?;
        sqlx::raw_sql("SET LOCAL statement_timeout = 0").execute(&mut *transaction).await?;
        migrator.run(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    };
    match run.await {
        Err(MigrateError::VersionMissing(format)) => Err(too_new("the database", format)),
        Err(MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _)) if is_outage(&cause) => {
            Err(failure(cause))
        }
        result => result.context("migrate the database"),
    }
}

/// Changes no byte and makes no file, which opening it in the usual way would. Any other trouble with the file
/// is left for that to report.
pub async fn refuse_newer_file(file: &Path) -> Result<()> {
    let mut log = file.as_os_str().to_owned();
    log.push("-wal");
    let untouched = if Path::new(&log).exists() { "readonly_shm=1" } else { "immutable=1" };
    let uri = format!("file:{}?{untouched}", percent_encode(file.as_os_str().as_bytes(), NON_ALPHANUMERIC));
    let Ok(mut connection) = SqliteConnectOptions::new().filename(uri).read_only(true).connect().await else {
        return Ok(());
    };
    let format = sqlx::query_scalar(READ_FORMAT).fetch_one(&mut connection).await;
    // SQLite would otherwise lend this read-only view of the log to the next connection.
    connection.close().await.context("close the database")?;
    format.map_or(Ok(()), |format| refuse_newer("the data folder", format))
}

pub fn refuse_newer(what: &str, format: i64) -> Result<()> {
    if format > FORMAT { Err(too_new(what, format)) } else { Ok(()) }
}

fn too_new(what: &str, format: i64) -> Error {
    Error::new(
        Code::Unsupported,
        format!("{what} has format {format}, which a newer Anteroom wrote; this one reads up to {FORMAT}"),
        "Nothing was changed. Upgrade Anteroom, or restore a backup from before the upgrade into another folder.",
    )
}
