//! Where a daemon keeps its state and its artifacts: in its data folder, unless a URL says otherwise.

use std::time::Duration;

use anteroom_schema::{
    Result,
    settings::{Secret, Settings},
};

use super::{variable, worker::environment};
use crate::{artifacts::Artifacts, data::DataFolder, store::Database};

const DATABASE_URL: &str = "ANTEROOM_DATABASE_URL";
const S3_URL: &str = "ANTEROOM_S3_URL";

/// A worker has no use for them.
pub const SECRET_VARIABLES: [&str; 5] =
    [DATABASE_URL, "PGPASSWORD", S3_URL, "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

pub fn database(data: &DataFolder, settings: &Settings) -> Result<Database> {
    match url(DATABASE_URL, settings.database_url.as_ref()) {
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

fn url(name: &str, setting: Option<&Secret>) -> Option<String> {
    variable(name).or_else(|| setting.map(|secret| secret.0.clone()))
}
