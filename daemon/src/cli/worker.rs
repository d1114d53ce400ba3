//! `anteroom worker`, and the local one that `anteroom up` keeps running.

use std::{path::PathBuf, process::Stdio, time::Duration};

use anteroom_runner::{Environment, worker};
use anteroom_schema::{Context as _, Result};
use clap::Args;
use tokio_util::sync::CancellationToken;

use super::{Context, log, storage, up::Signals};
use crate::data::{Contact, DataFolder};

#[derive(Args)]
pub struct Worker {
    #[command(flatten)]
    cache: Cache,
    /// Stop when standard input ends, which it does however the daemon that holds it dies
    #[arg(long, hide = true)]
    supervised: bool,
}

#[derive(Args)]
pub struct Cache {
    /// Where the worker keeps blobs and dependency layers [default: `cache` in the data folder]
    #[arg(long = "cache", env = "ANTEROOM_CACHE", hide_env_values = true, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// The size to trim that to [default: `retention.cache_bytes`, 10 GiB]
    #[arg(long, env = "ANTEROOM_CACHE_BYTES", hide_env_values = true, value_name = "BYTES")]
    cache_bytes: Option<u64>,
    /// How long it keeps what is not used [default: `retention.cache_days`, 30]
    #[arg(long, env = "ANTEROOM_CACHE_DAYS", hide_env_values = true, value_name = "DAYS")]
    cache_days: Option<u32>,
}

impl Cache {
    pub(super) fn settle(self, context: &Context) -> Result<(PathBuf, worker::Allowance)> {
        let folder = self.folder.map_or_else(|| context.data().map(|data| data.worker_cache()), Ok)?;
        // A worker on another machine needs no data folder.
        let retention = context.data().map_or(Ok(Default::default()), |data| data.settings())?.retention;
        let bytes = self.cache_bytes.unwrap_or(retention.cache_bytes);
        Ok((folder, worker::Allowance { bytes, days: self.cache_days.unwrap_or(retention.cache_days) }))
    }
}

impl Worker {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        log::start()?;
        let Contact { url, token } = context.contact()?;
        let (cache, allowance) = self.cache.settle(context)?;
        let Signals { drain, stop } = Signals::listen()?;
        if self.supervised {
            let stop = stop.clone();
            std::thread::spawn(move || {
                let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
                stop.cancel();
            });
        }
        worker::run(worker::Options {
            url,
            token,
            cache,
            allowance,
            environment: environment(),
            is_remote: !self.supervised,
            drain,
            stop,
        })
        .await
    }
}

/// Runs a worker process until `stop`, starting it again whenever it dies.
pub async fn supervise(data: DataFolder, contact: Contact, stop: CancellationToken) {
    loop {
        let ending = run_local(&data, &contact, &stop).await;
        if stop.is_cancelled() {
            return;
        }
        tracing::warn!(
            ending = ending.unwrap_or_else(|error| error.detail),
            "the local worker ended; restarting it"
        );
        if stop.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await.is_none() {
            return;
        }
    }
}

async fn run_local(data: &DataFolder, contact: &Contact, stop: &CancellationToken) -> Result<String> {
    // This link names the running program even after an upgrade has replaced its file.
    let mut command = tokio::process::Command::new("/proc/self/exe");
    for name in storage::SECRET_VARIABLES {
        command.env_remove(name);
    }
    let mut child = command
        .arg0("anteroom")
        .args(["worker", "--supervised"])
        .env("ANTEROOM_DATA", data.path())
        .env("ANTEROOM_URL", &contact.url)
        .env("ANTEROOM_TOKEN", &contact.token)
        .env_remove("ANTEROOM_MODEL_KEY")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        // Ctrl-C reaches the daemon alone, which then stops its worker in order.
        .process_group(0)
        .kill_on_drop(true)
        .spawn()
        .context("start the local worker")?;
    let lifeline = child.stdin.take();
    stop.run_until_cancelled(child.wait()).await;
    drop(lifeline);
    let status = tokio::time::timeout(Duration::from_secs(5), child.wait()).await;
    Ok(status.context("stop the local worker")?.context("wait for the local worker")?.to_string())
}

pub fn environment() -> Environment {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}
