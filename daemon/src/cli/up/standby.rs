//! One daemon at a time is active. The others stand by until they get the database's lock and the data folder's,
//! and one that loses the first becomes a standby again.

use std::{
    env, fs,
    net::SocketAddr,
    os::{fd::AsFd, unix::process::CommandExt},
    process::Command,
    time::Duration,
};

use anteroom_schema::{Code, Context, Error, Result};
use nix::{
    sys::{
        signal::{Signal, kill},
        wait::waitpid,
    },
    unistd::Pid,
};
use serde::{Deserialize, Serialize};
use tokio::{net::TcpListener, sync::watch, time::sleep};

use crate::{
    cli::variable,
    data::{DataFolder, Lock},
    store::{Claim, Database},
};

const RETRY: Duration = Duration::from_secs(1);
/// How long a daemon that has lost the lock goes on, to tell those who wait for an answer.
pub const LAST_WORDS: Duration = Duration::from_millis(500);
/// Longer than its heartbeat and its last words. It matters where the folder's lock does not reach across machines.
const HANDOVER: Duration = Duration::from_secs(2);
const RESTART: &str = "ANTEROOM_RESTART";

/// What a daemon that steps down passes on to its next self.
#[derive(Serialize, Deserialize)]
pub struct Restart {
    pub admin: SocketAddr,
    pub previews: SocketAddr,
    /// Whether it has done what its command does once, such as printing a login link.
    pub announced: bool,
}

/// Waits for both locks, of which the folder's may be `held` already. Meanwhile `refusal` holds the answer to any request.
pub async fn take_over(
    database: &Database,
    data: &DataFolder,
    mut held: Option<Lock>,
    refusal: &watch::Sender<Error>,
) -> Result<(Claim, Lock)> {
    let (mut logged, mut _waiting) = (None, None);
    loop {
        // The claim is given up between attempts: only an active daemon keeps its session alive.
        let (cause, answer) = match database.claim().await {
            Ok(Some(claim)) => match held.take().map_or_else(|| data.lock(), Ok) {
                Ok(lock) if logged.is_none() => return Ok((claim, lock)),
                Ok(lock) => {
                    tracing::info!("taking over");
                    sleep(HANDOVER).await;
                    return Ok((claim, lock));
                }
                Err(held) if held.code == Code::InUse => (held.detail, not_active()),
                Err(error) => return Err(error),
            },
            Ok(None) => (format!("another daemon holds {database}"), not_active()),
            Err(error) if error.code == Code::StorageUnavailable => (error.detail, Error::database_away()),
            Err(error) => return Err(error),
        };
        if logged.as_ref() != Some(&cause) {
            match answer.code {
                Code::StorageUnavailable => tracing::error!("standing by: {cause}"),
                _ => tracing::info!("standing by: {cause}"),
            }
            _waiting = data.stand_by();
        }
        refusal.send_replace(answer);
        logged = Some(cause);
        sleep(RETRY).await;
    }
}

pub fn not_active() -> Error {
    let hint = "Try again shortly, or send requests to the daemon whose `/readyz` answers 200.";
    Error::new(Code::Unavailable, "this daemon is a standby, or is still starting", hint)
}

/// A second handle, so that no connection is refused when the standby's doors give way to the real ones.
pub fn share(listener: &TcpListener) -> Result<TcpListener> {
    let socket = listener.as_fd().try_clone_to_owned();
    socket.and_then(|socket| TcpListener::from_std(socket.into())).context("share a listener")
}

impl Restart {
    /// Replaces this process with a new run of the same command. That ends every thread that could still write
    /// git data, and drops all that memory holds of the database; start-up then settles what was cut off, as it
    /// does after `kill -9`.
    pub fn step_down(&self) -> Result<!> {
        tracing::warn!("stepping down");
        let mut arguments = env::args_os();
        let mut again = Command::new("/proc/self/exe");
        again.arg0(arguments.next().unwrap_or_default()).args(arguments);
        Err(again.env(RESTART, serde_json::json!(self).to_string()).exec()).context("start again")
    }

    /// If this run follows a step down, ends the last one's children: its gits, and its worker.
    pub fn resume() -> Option<Self> {
        let restart = serde_json::from_str(&variable(RESTART)?).ok()?;
        // The kernel named the process after the link.
        let _ = fs::write("/proc/self/comm", "anteroom");
        let children =
            fs::read_to_string(format!("/proc/self/task/{}/children", Pid::this())).unwrap_or_default();
        for child in children.split_whitespace().filter_map(|id| id.parse().ok()).map(Pid::from_raw) {
            // On this signal git removes its locks. One that leads a group takes its helpers along.
            let _ = kill(Pid::from_raw(-child.as_raw()), Signal::SIGTERM)
                .or_else(|_| kill(child, Signal::SIGTERM));
            std::thread::spawn(move || waitpid(child, None));
        }
        Some(restart)
    }
}
