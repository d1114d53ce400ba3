//! Where a daemon keeps its state and its artifacts: in its data folder, unless a URL says otherwise.

use std::time::Duration;

use anteroom_schema::{
    Code, Error, Result,
    settings::{Secret, Settings},
};

use super::{Context, variable, worker::environment};
use crate::{
    artifacts::Artifacts,
    data::DataFolder,
    store::{Database, Store},
};

const DATABASE_URL: &str = "ANTEROOM_DATABASE_URL";
const S3_URL: &str = "ANTEROOM_S3_URL";

/// A worker has no use for them.
pub const SECRET_VARIABLES: [&str; 6] = [
    DATABASE_URL,
    "PGPASSWORD",
    S3_URL,
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "ANTEROOM_OIDC_SECRET",
];

pub fn database(data: &DataFolder, settings: &Settings) -> Result<Database> {
    match url(DATABASE_URL, settings.database_url.as_ref()) {
        // Any less would leave no time between two heartbeats.
        Some(url) => {
            Database::postgres(&url, Duration::from_secs(settings.failover_seconds.get().max(6).into()))
        }
        None => Database::sqlite(&data.database()),
    }
}

pub fn artifacts(data: &DataFolder, settings: &Settings) -> Result<Artifacts> {
    match url(S3_URL, settings.s3_url.as_ref()) {
        Some(url) => Artifacts::in_bucket(&url, environment()),
        None => Artifacts::open(&data.artifacts()),
    }
}

/// Refuses a bucket that will never work. One that is only away must not keep review and landing down.
pub async fn check_bucket(artifacts: &Artifacts, settings: &Settings) -> Result<()> {
    if url(S3_URL, settings.s3_url.as_ref()).is_none() {
        return Ok(());
    }
    match artifacts.probe().await {
        Err(away) if away.code == Code::StorageUnavailable => tracing::warn!("{away}"),
        probed => probed?,
    }
    Ok(())
}

/// The database and the data folder are two halves of one state, and a clean-up of one goes by the other.
pub async fn check_halves(database: &Database, store: &Store, data: &DataFolder) -> Result<()> {
    let (folder, projects) = (data.path().display(), store.all_projects().await?);
    let has_folders =
        data.path().join("projects").read_dir().is_ok_and(|mut folders| folders.next().is_some());
    if has_folders && store.last_seq().await == 0 {
        let hint = "Give the database URL that this folder was used with, or none if it had none. To move to another \
                    database, use `anteroom backup` and `anteroom restore`.";
        let detail = format!("{database} is empty, but the data folder {folder} has projects");
        return Err(Error::new(Code::InvalidConfig, detail, hint));
    }
    if database.is_shared()
        && !projects.is_empty()
        && !projects.iter().any(|row| data.project(&row.name).exists())
    {
        let hint = "Every daemon of one database needs the same data folder. Mount that volume, or give this daemon a \
                    database of its own.";
        let detail = format!("the data folder {folder} holds none of the projects of {database}");
        return Err(Error::new(Code::InvalidConfig, detail, hint));
    }
    Ok(())
}

/// What `anteroom doctor` says of each engine that a URL names.
pub(super) async fn diagnose(context: &Context) -> Vec<(String, Result<String>)> {
    let Ok((settings, data)) = context.data().and_then(|data| Ok((data.settings()?, data))) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    if url(DATABASE_URL, settings.database_url.as_ref()).is_some() {
        let reach = async {
            let database = database(&data, &settings)?;
            let lock = if database.claim().await?.is_some() { "no daemon" } else { "a daemon" };
            Ok(format!("{database} answers, and {lock} holds its lock"))
        };
        findings.push(("database".into(), reach.await));
    }
    if url(S3_URL, settings.s3_url.as_ref()).is_some() {
        let write =
            async { artifacts(&data, &settings)?.probe().await.map(|()| "the S3 store takes writes".into()) };
        findings.push(("artifact store".into(), write.await));
    }
    findings
}

fn url(name: &str, setting: Option<&Secret>) -> Option<String> {
    variable(name).or_else(|| setting.map(|secret| secret.0.clone()))
}
