//! Syncs a worktree after each save and each change of its job, and outlasts a daemon's restart.

use std::time::Duration;

use anteroom_schema::{Code, Error, Result};
use tokio::{sync::Mutex, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{Outcome, Worktree, news::News};
use crate::{client::Client, data::Contact};

/// Between two tries to reach a daemon.
const PAUSE: Duration = Duration::from_secs(1);
/// How long a sync may go on after Ctrl-C.
const LAST_SYNC: Duration = Duration::from_secs(30);

pub enum Heard<'a> {
    Synced(&'a Outcome),
    /// From now on no save is missed.
    Watching,
    Retrying(&'a Error),
}

/// Until `stop`, or the job's end. Others may sync the worktree in between.
pub async fn keep_syncing(
    worktree: &Mutex<Worktree>,
    contact: impl Fn() -> Result<Contact>,
    stop: &CancellationToken,
    mut hear: impl FnMut(Heard),
) -> Result<()> {
    let (mut news, mut is_first) = (News::new(worktree.lock().await.job())?, true);
    while !stop.is_cancelled() {
        // A restarted daemon has another token for local commands, and maybe another port.
        let token = contact().ok().map(|contact| contact.token);
        let attempt = async {
            let client = Client::new(contact()?)?;
            stop.run_until_cancelled(news.follow(&client)).await.transpose()?;
            finish(async { worktree.lock().await.sync(&client).await }, stop).await
        };
        let has_new_token = || contact().ok().map(|contact| contact.token) != token;
        match attempt.await {
            Ok(outcome) => {
                hear(Heard::Synced(&outcome));
                if outcome.stage.is_final() {
                    break;
                }
                // A save in a new folder may have come before its watch.
                if news.watch(&*worktree.lock().await)? {
                    continue;
                }
                if std::mem::take(&mut is_first) {
                    hear(Heard::Watching);
                }
                stop.run_until_cancelled(news.wait()).await;
            }
            Err(error) if is_passing(&error) || error.code == Code::Unauthenticated && has_new_token() => {
                hear(Heard::Retrying(&error));
                stop.run_until_cancelled(sleep(PAUSE)).await;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// A signal does not cut a sync short, unless the daemon has stopped answering.
pub async fn finish<T>(sync: impl Future<Output = Result<T>>, stop: &CancellationToken) -> Result<T> {
    tokio::select! {
        done = sync => done,
        () = async { stop.cancelled().await; sleep(LAST_SYNC).await } => {
            let hint = "Your files are as you left them. Run the command again to send them.";
            Err(Error::new(Code::Unavailable, "the daemon did not take the last snapshot in time", hint))
        }
    }
}

fn is_passing(error: &Error) -> bool {
    matches!(error.code, Code::Unavailable | Code::StorageFull | Code::StaleSnapshot | Code::Internal)
}
