//! Which database the store is in, and all that differs between SQLite and PostgreSQL: how a connection starts,
//! and how a daemon becomes the only one that writes.

use std::{net::IpAddr, path::Path, time::Duration};

use anteroom_schema::{Code, Context, Error, Result};
use reqwest::Url;
use sqlx::{
    AnyConnection, AnyPool, ConnectOptions, Executor,
    any::{AnyConnectOptions, AnyPoolOptions},
    postgres::PgConnectOptions,
    sqlite::SqliteConnectOptions,
};

use super::failure::{is_outage, said, within};

const DURABLE_SQLITE: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";
/// In KiB. Each commit empties a reader's cache, so a larger one would only hold memory.
const SMALL_CACHE: &str = "PRAGMA cache_size = -256";

/// The server ends a silent session, which frees the lock of a daemon that vanished. It cancels a slow statement
/// before the daemon would take the silence for an outage.
const WRITERS_SESSION: &str = "SELECT
    set_config('idle_session_timeout', $1, false),
    set_config('idle_in_transaction_session_timeout', $1, false),
    set_config('statement_timeout', $2, false),
    set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)";

/// Each schema is an installation of its own. A replica would grant the lock too, and it would mean nothing.
const TRY_LOCK: &str = "SELECT CASE
    WHEN current_schema() IS NULL THEN 'no schema'
    WHEN NOT has_schema_privilege(current_schema(), 'CREATE') THEN 'no right'
    WHEN pg_is_in_recovery() THEN 'replica'
    WHEN pg_try_advisory_lock(hashtext('anteroom'), hashtext(current_schema())) THEN 'won'
    ELSE 'held' END";

/// It has no `Debug`, as its options hold the password.
#[derive(Clone)]
pub struct Database {
    pub(super) options: AnyConnectOptions,
    /// For messages.
    name: String,
    /// For a server: how long a silent daemon keeps its lock.
    failover: Option<Duration>,
}

/// The right to write, which lasts as long as this connection. Every commit goes through it, so a daemon that has
/// lost the lock cannot commit.
pub struct Claim(pub(super) AnyConnection);

impl Database {
    pub fn sqlite(file: &Path) -> Result<Self> {
        let url = SqliteConnectOptions::new().filename(file).create_if_missing(true).to_url_lossy();
        Self::at(&url, file.display().to_string(), None)
    }

    /// No message quotes `url`: where it does not parse, nobody can tell which part is the password.
    pub fn postgres(url: &str, failover: Duration) -> Result<Self> {
        let invalid = |cause: &str| {
            let hint = "Write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=verify-full, with any \
                        `@`, `/`, `?`, `#` or `%` in the password percent-encoded.";
            Error::new(Code::InvalidConfig, format!("the database URL {cause}"), hint)
        };
        let mut url = Url::parse(url.trim()).map_err(|cause| invalid(&format!("cannot be read: {cause}")))?;
        if !matches!(url.scheme(), "postgres" | "postgresql") {
            return Err(invalid("does not start with postgres://"));
        }
        if url.path().contains('@') || url.fragment().is_some() {
            return Err(invalid("has a `/` or a `#` before its host"));
        }
        let parsed =
            PgConnectOptions::from_url(&url).map_err(|_| invalid("has a parameter with a wrong value"))?;
        // The driver's own default accepts any certificate, and falls back to none.
        let chosen = url.query_pairs().any(|(key, _)| matches!(&*key, "sslmode" | "ssl-mode"));
        if !chosen && !is_local(&parsed) {
            url.query_pairs_mut().append_pair("sslmode", "verify-full");
        }
        let name = parsed.get_database().unwrap_or(parsed.get_username());
        Self::at(&url, format!("{name} at {}:{}", parsed.get_host(), parsed.get_port()), Some(failover))
    }

    /// Whether it is a server, which daemons on other machines can reach too.
    pub fn is_shared(&self) -> bool {
        self.failover.is_some()
    }

    /// `None` while another daemon holds the lock. A SQLite file has none but its data folder's.
    pub async fn claim(&self) -> Result<Option<Claim>> {
        let attempt = async {
            let mut connection = self.options.connect().await?;
            let Some(failover) = self.failover else {
                connection.execute(DURABLE_SQLITE).await?;
                return Ok((connection, "won".to_owned()));
            };
            let [idle, statement] = [failover, failover / 2].map(|time| time.as_millis().to_string());
            sqlx::query(WRITERS_SESSION).bind(idle).bind(statement).execute(&mut connection).await?;
            let outcome: String = sqlx::query_scalar(TRY_LOCK).fetch_one(&mut connection).await?;
            Ok((connection, outcome))
        };
        let (connection, outcome) = match within(self.patience(), attempt).await {
            Ok(answer) => answer,
            Err(cause) if !self.is_shared() => return Err(cause).context(format_args!("open {self}")),
            Err(cause) if is_outage(&cause) => return Err(self.unreachable(cause)),
            Err(cause) => return Err(self.unusable(said(&cause))),
        };
        if outcome == "won" {
            return Ok(Some(Claim(connection)));
        }
        let _ = within(self.patience(), sqlx::Connection::close(connection)).await;
        match outcome.as_str() {
            "held" => Ok(None),
            "replica" => Err(self.unreachable("it is a read-only replica")),
            "no right" => Err(self.unusable("its user may not create tables, as its owner could")),
            _ => Err(self.unusable("no schema on the `search_path` exists")),
        }
    }

    pub(super) fn readers(&self) -> AnyPool {
        let pool = AnyPoolOptions::new().test_before_acquire(false);
        let pool = match self.is_shared() {
            true => pool.max_connections(8),
            false => pool.max_connections(4).after_connect(|connection, _| {
                Box::pin(async move { connection.execute(SMALL_CACHE).await.map(drop) })
            }),
        };
        pool.connect_lazy_with(self.options.clone())
    }

    /// How long a server may take to answer. The daemon gives up well before the server gives its lock away.
    pub(super) fn patience(&self) -> Option<Duration> {
        self.failover.map(|failover| failover * 2 / 3)
    }

    fn at(url: &Url, name: String, failover: Option<Duration>) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let options = AnyConnectOptions::from_url(url).context("read the database's address")?;
        Ok(Self { options, name, failover })
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        let hint = "Check that PostgreSQL runs, and the database URL.";
        Error::new(Code::StorageUnavailable, format!("{self} cannot be reached: {cause}"), hint)
    }

    pub(super) fn unusable(&self, cause: impl std::fmt::Display) -> Error {
        let hint = "Check the URL's user, password, database, `sslmode` and `sslrootcert`. \
                    Anteroom needs PostgreSQL 14 or later.";
        Error::new(Code::InvalidConfig, format!("{self} cannot be used: {cause}"), hint)
    }
}

impl std::fmt::Display for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the database {}", self.name)
    }
}

fn is_local(options: &PgConnectOptions) -> bool {
    let host = options.get_host().trim_matches(['[', ']']);
    let is_socket = options.get_socket().is_some() || host.starts_with('/');
    is_socket || host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn postgres(url: &str) -> Result<Database> {
        Database::postgres(url, Duration::from_secs(30))
    }

    #[test]
    fn another_machines_certificate_is_checked_unless_the_url_says_otherwise() {
        for (url, query) in [
            ("postgres://u@db.example/a", Some("sslmode=verify-full")),
            ("postgres://u@localhost/a?host=db.example", Some("host=db.example&sslmode=verify-full")),
            ("postgres://u@db.example/a?sslmode=disable", Some("sslmode=disable")),
            ("postgres://u@localhost/a", None),
            ("postgresql://u@[::1]/a", None),
            ("postgres://u@%2Frun%2Fpostgresql/a", None),
        ] {
            assert_eq!(postgres(url).unwrap().options.database_url.query(), query, "{url}");
        }
    }

    #[test]
    fn no_message_quotes_the_password() {
        assert_eq!(postgres("postgres://u:hunter2@h:1/a").unwrap().to_string(), "the database a at h:1");
        for url in [
            "u:hunter2@h/a",
            "mysql://u:hunter2@h/a",
            "postgres://u:hunter2/x@h/a",
            "postgres://u:12/hunter2@h/a",
            "postgres://u:12#hunter2@h/a",
            "postgres://u@h/a?sslmode=hunter2",
        ] {
            let error = postgres(url).err().unwrap();
            assert!(error.code == Code::InvalidConfig && !error.detail.contains("hunter2"), "{url}: {error}");
        }
    }
}
