//! What a database's failure means to a caller.

use std::{io, time::Duration};

use anteroom_schema::{Code, Error};

/// The cause of an outage names hosts, so it goes to the log alone.
pub(super) fn failure(error: sqlx::Error) -> Error {
    const DISK_FULL: [&str; 2] = ["13", "53100"];
    if is_outage(&error) {
        tracing::warn!(cause = %error, "the database did not answer");
        return Error::database_away();
    }
    let detail = format!("the database failed: {}", said(&error));
    match error.as_database_error().and_then(|error| error.code()) {
        Some(code) if DISK_FULL.contains(&&*code) => Error::storage_full(detail),
        _ => Error::internal(detail),
    }
}

/// Without the line of PostgreSQL's own source, which the driver adds.
pub(super) fn said(error: &sqlx::Error) -> String {
    error.as_database_error().map_or_else(|| error.to_string(), |error| error.message().into())
}

pub fn unknown_outcome() -> Error {
    let detail = "the daemon lost its database while saving, so the change may or may not have been saved";
    let hint = "The daemon reconnects by itself. Then look whether the change is there before you repeat it.";
    Error::new(Code::StorageUnavailable, detail, hint)
}

/// Whether the server is away, restarting or out of connections, so that trying again may help.
pub(super) fn is_outage(error: &sqlx::Error) -> bool {
    match error {
        // That is how the TLS library refuses a certificate.
        sqlx::Error::Io(cause) => cause.kind() != io::ErrorKind::InvalidData,
        sqlx::Error::PoolTimedOut => true,
        sqlx::Error::Database(cause) => cause.code().is_some_and(|code| {
            code.starts_with("08") || code.starts_with("57P") || matches!(&*code, "53300" | "25P03")
        }),
        _ => false,
    }
}

/// A server that is cut off says nothing, so only the clock tells.
pub(super) async fn within<T>(
    patience: Option<Duration>,
    answer: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    let Some(patience) = patience else { return answer.await };
    let silence = |_| Err(io::Error::from(io::ErrorKind::TimedOut).into());
    tokio::time::timeout(patience, answer).await.unwrap_or_else(silence)
}
