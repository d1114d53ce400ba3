//! The harness of the end-to-end tests and the benchmark. It knows the binary only as a user does.

mod api;
mod daemon;
mod dotnet;
mod engines;
mod installation;
mod job;
mod login;
mod metrics;
mod provider;
mod relay;
mod repo;
mod standby;
mod tab;
mod tls;
mod wire;

use std::{
    os::unix::fs::PermissionsExt,
    thread,
    time::{Duration, Instant},
};

pub use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub use self::{
    api::*, daemon::*, dotnet::*, engines::*, installation::*, job::*, provider::*, relay::*, repo::*,
    standby::*, tab::*, tls::*, wire::*,
};

/// Long enough for a first install on a busy machine. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(240);

/// Polls until `attempt` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// A folder that goes when it is dropped. Any user may look into it.
pub fn scratch() -> TempDir {
    let open = PermissionsExt::from_mode(0o755);
    tempfile::Builder::new().prefix("anteroom-test-").permissions(open).tempdir().unwrap()
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A JSON string's text.
#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}
