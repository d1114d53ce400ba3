//! `anteroom job checkout`: a folder whose saves become a job's snapshots.

mod news;
mod worktree;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anteroom_schema::{Code, Error, JobId, Result, stage::Stage};
use clap::Args;
use news::News;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use worktree::{Outcome, Worktree};

use super::{
    Context, git,
    output::{Output, note, one_line, with_progress},
    up::stop_on_signal,
};

/// Between two tries to reach a daemon.
const PAUSE: Duration = Duration::from_secs(1);
/// How long a sync may go on after Ctrl-C.
const LAST_SYNC: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct Checkout {
    job: JobId,
    /// A new or empty folder, or an earlier checkout of this job
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Keep syncing until Ctrl-C, which takes a last snapshot
    #[arg(long)]
    watch: bool,
}

/// Says each thing once.
struct Report {
    output: Output,
    held: BTreeMap<String, String>,
    wait: Option<Wait>,
}

#[derive(Clone, Copy, PartialEq)]
enum Wait {
    Review,
    Daemon,
}

impl Checkout {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (records, contact, git) = (context.data()?.path().join("worktrees"), context.contact()?, git());
        let stop = stop_on_signal()?;
        let opening = Worktree::open(contact, &git, &self.job, &self.folder, &records);
        let mut worktree = with_progress("Checking out", async || None, finish(opening, &stop)).await?;
        let mut report = Report { output: context.output, held: BTreeMap::new(), wait: None };
        if self.watch {
            self.keep_syncing(context, &mut worktree, &mut report, &stop).await?;
        }
        let outcome = finish(worktree.sync(&context.client()?), &stop).await?;
        report.outcome(&outcome);
        if !context.output.json {
            note(format_args!(
                "{} is at snapshot {:.12}; the job is {}.",
                self.folder.display(),
                outcome.snapshot_id,
                outcome.stage
            ));
        }
        match (outcome.unsent, outcome.held.len()) {
            (1.., _) => Err(Error {
                detail: format!("your changes are on the disk only, as the job is {}", outcome.stage),
                ..outcome.stage.refuse("snapshot")
            }),
            (0, 1..) if !self.watch => {
                let hint = "The others were sent. Mend each one named above, or add it to .gitignore.";
                Err(Error::new(Code::PolicyViolation, "some files are on the disk only", hint))
            }
            _ => Ok(()),
        }
    }

    /// Until a signal, or the job's end.
    async fn keep_syncing(
        &self,
        context: &Context,
        worktree: &mut Worktree,
        report: &mut Report,
        stop: &CancellationToken,
    ) -> Result<()> {
        let (mut news, mut is_first) = (News::new(&self.job)?, true);
        while !stop.is_cancelled() {
            // A restarted daemon has another token for local commands, and maybe another port.
            let token = context.contact().ok().map(|contact| contact.token);
            let attempt = async {
                let client = context.client()?;
                stop.run_until_cancelled(news.follow(&client)).await.transpose()?;
                finish(worktree.sync(&client), stop).await
            };
            let has_new_token = || context.contact().ok().map(|contact| contact.token) != token;
            match attempt.await {
                Ok(outcome) => {
                    report.outcome(&outcome);
                    if outcome.stage.is_final() {
                        break;
                    }
                    // A save in a new folder may have come before its watch.
                    if news.watch(worktree.folders())? {
                        continue;
                    }
                    if std::mem::take(&mut is_first) {
                        note(format_args!(
                            "Watching {}. Saves become snapshots; Ctrl-C ends it.",
                            self.folder.display()
                        ));
                    }
                    stop.run_until_cancelled(news.wait()).await;
                }
                Err(error)
                    if is_passing(&error) || error.code == Code::Unauthenticated && has_new_token() =>
                {
                    report.waiting(Wait::Daemon, &format!("Trying again, as {}", error.detail));
                    stop.run_until_cancelled(sleep(PAUSE)).await;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn is_passing(error: &Error) -> bool {
    matches!(error.code, Code::Unavailable | Code::StorageFull | Code::StaleSnapshot | Code::Internal)
}

/// A signal does not cut a sync short, unless the daemon has stopped answering.
async fn finish<T>(sync: impl Future<Output = Result<T>>, stop: &CancellationToken) -> Result<T> {
    tokio::select! {
        done = sync => done,
        () = async { stop.cancelled().await; sleep(LAST_SYNC).await } => {
            let hint = "Your files are as you left them. Run the command again to send them.";
            Err(Error::new(Code::Unavailable, "the daemon did not take the last snapshot in time", hint))
        }
    }
}

impl Report {
    fn outcome(&mut self, outcome: &Outcome) {
        let mut held = outcome.held.iter().filter(|(path, why)| self.held.get(*path) != Some(why)).peekable();
        if held.peek().is_some() || !outcome.sent.is_empty() || !outcome.received.is_empty() {
            self.output.data(outcome, |outcome| {
                let lines = [("received", &outcome.received), ("sent", &outcome.sent)]
                    .into_iter()
                    .flat_map(|(what, paths)| paths.iter().map(move |path| format!("{what} {path}\n")));
                lines.collect()
            });
        }
        held.for_each(|(path, why)| {
            note(format_args!("held back: {}", one_line(format_args!("{path}: {why}"))))
        });
        self.held = outcome.held.clone();
        if outcome.stage == Stage::AwaitingHumanApproval {
            self.waiting(Wait::Review, "The job is frozen for review");
        } else {
            self.wait = None;
        }
    }

    fn waiting(&mut self, wait: Wait, why: &str) {
        if self.wait.replace(wait) != Some(wait) {
            note(format_args!("{why}. Saves wait on the disk meanwhile."));
        }
    }
}
