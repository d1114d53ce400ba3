//! `anteroom job checkout`: a folder whose saves become a job's snapshots.

mod news;
mod watch;
mod worktree;

use std::{collections::BTreeMap, path::PathBuf};

use anteroom_schema::{Code, Error, JobId, Result, stage::Stage};
use clap::Args;
use tokio::sync::Mutex;
pub use watch::{Heard, finish, keep_syncing};
pub use worktree::{Outcome, Worktree};

use super::{
    Context, git,
    output::{Output, note, one_line, with_progress},
    up::stop_on_signal,
};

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
        let (records, contact, git) = (context.data()?.worktrees(), context.contact()?, git());
        let stop = stop_on_signal()?;
        let opening = Worktree::open(contact, &git, &self.job, &self.folder, &records);
        let worktree =
            Mutex::new(with_progress("Checking out", async || None, finish(opening, &stop)).await?);
        let mut report = Report { output: context.output, held: BTreeMap::new(), wait: None };
        if self.watch {
            let hear = |heard: Heard| match heard {
                Heard::Synced(outcome) => report.outcome(outcome),
                Heard::Watching => note(format_args!(
                    "Watching {}. Saves become snapshots; Ctrl-C ends it.",
                    self.folder.display()
                )),
                Heard::Retrying(error) => report.waiting(Wait::Daemon, &format!("Trying again, as {error}")),
            };
            keep_syncing(&worktree, || context.contact(), &stop, hear).await?;
        }
        let mut worktree = worktree.into_inner();
        let outcome = match worktree.made.take().filter(|_| !self.watch) {
            Some(made) => made,
            None => finish(worktree.sync(&context.client()?), &stop).await?,
        };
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
