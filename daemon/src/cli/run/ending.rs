//! How a run ends: the signals that are passed on, and the last words.

use std::{future::poll_fn, task::Poll, time::Duration};

use anteroom_runner::sandbox::{Exit, Sandbox};
use anteroom_schema::{Context, Error, Result, api::Job};
use nix::libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use serde_json::json;
use tokio::{
    signal::unix::{Signal, signal},
    time::timeout,
};

use super::link::Left;
use crate::cli::output::{Output, note, one_line};

/// How long a command may take to end after a signal.
const GRACE: Duration = Duration::from_secs(5);
const MOST_NAMED: usize = 20;

pub struct Signals(Vec<(i32, Signal)>);

pub struct Ended {
    /// `Err` if the command did not start, or reached a limit.
    pub status: Result<i32>,
    pub left: Left,
}

impl Signals {
    /// From here on none of them ends this process, which has the last snapshot to take.
    pub fn new() -> Result<Self> {
        let listen = |number: i32| Ok((number, signal(number.into()).context("listen for signals")?));
        [SIGINT, SIGTERM, SIGHUP, SIGQUIT].into_iter().map(listen).collect::<Result<_>>().map(Self)
    }

    pub async fn next(&mut self) -> i32 {
        poll_fn(|context| {
            let arrived = |(number, signal): &mut (i32, Signal)| {
                signal.poll_recv(context).is_ready().then_some(*number)
            };
            self.0.iter_mut().find_map(arrived).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// The first signal is the command's. A second one, or the end of its grace, kills it.
    pub async fn wait_for(&mut self, sandbox: &mut Sandbox) -> Result<Exit> {
        tokio::select! {
            exit = sandbox.wait() => return exit,
            number = self.next() => sandbox.signal(number).await?,
        }
        tokio::select! {
            exit = sandbox.wait() => exit,
            _ = timeout(GRACE, self.next()) => sandbox.stop().await,
        }
    }
}

impl Ended {
    /// Gives the status to exit with. Standard output is the command's, but for `--json`.
    pub fn report(self, output: Output, job: &Job) -> Result<i32> {
        let Left { snapshot, held, kept } = self.left;
        for (path, why) in held.iter().take(MOST_NAMED) {
            note(format_args!("held back: {}", one_line(format_args!("{path}: {why}"))));
        }
        if held.len() > MOST_NAMED {
            note(format_args!("held back: {} more", held.len() - MOST_NAMED));
        }
        if let Ok(Some(folder)) = &kept {
            note(format_args!("What was held back is kept in {}", folder.display()));
        }
        note(format_args!("Review: {}", job.review_url));
        let summary = json!({
            "jobId": job.id,
            "snapshotId": snapshot.as_ref().ok(),
            "reviewUrl": job.review_url,
            "status": self.status.as_ref().ok(),
            "held": held,
            "keptIn": kept.as_ref().ok().and_then(|folder| Some(folder.as_ref()?.to_string_lossy())),
        });
        output.data(&summary, |_| String::new());
        kept?;
        snapshot.map_err(|error| Error {
            detail: format!("the last snapshot was not taken: {error}"),
            hint: format!(
                "Any file that it lacks is kept. Copy them into `anteroom job checkout {} DIR`.",
                job.id
            ),
            ..error
        })?;
        self.status
    }
}
