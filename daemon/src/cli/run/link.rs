//! Keeps the sandbox's worktree and the job alike, and at the end saves what the job could not take.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    future::pending,
    path::{Path, PathBuf},
    sync::Arc,
};

use anteroom_runner::{
    sandbox::{Files, WORK},
    session::TREE,
};
use anteroom_schema::{Context, ObjectId, Result};
use futures_util::FutureExt;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::{Setting, console::Notes, credentials::Screen};
use crate::{
    cli::{
        checkout::{Heard, Outcome, Worktree, finish, keep_syncing},
        output::one_line,
    },
    client::Client,
};

/// In the sandbox's work folder: tells the command which of its files are not in the job, and why.
pub const HELD_BACK: &str = "held-back.txt";

pub struct Link<'a> {
    pub setting: &'a Setting<'a>,
    pub screen: Arc<Screen>,
    worktree: Mutex<Worktree>,
    files: Files,
    pub notes: Notes,
    held: RefCell<BTreeMap<String, String>>,
}

/// How the job and the worktree parted.
pub struct Left {
    pub snapshot: Result<ObjectId>,
    /// Each path that the job does not have as the worktree had it, and why.
    pub held: BTreeMap<String, String>,
    /// The folder that has those files now.
    pub kept: Result<Option<PathBuf>>,
}

impl<'a> Link<'a> {
    /// `files` hold a copy of the worktree, which takes its place.
    pub fn new(
        setting: &'a Setting<'a>,
        mut worktree: Worktree,
        files: Files,
        layer: Option<&str>,
        screen: Screen,
        notes: Notes,
    ) -> Result<Self> {
        let top = files.open_dir(TREE.as_ref())?.ok_or("it is missing").context("open the worktree")?;
        let screen = Arc::new(screen);
        worktree.move_to(top, Path::new(WORK).join(TREE));
        worktree.ignored.extend(layer.map(|folder| format!("{folder}/")));
        let judge = Arc::clone(&screen);
        worktree.objection = Box::new(move |content| judge.objection(content));
        files.write(HELD_BACK.as_ref(), b"", false)?;
        Ok(Self { setting, screen, worktree: worktree.into(), files, notes, held: RefCell::default() })
    }

    /// A watch that fails does not end the command: the last sync tries again.
    pub async fn watch(&self) -> ! {
        let hear = |heard: Heard| {
            if let Heard::Synced(outcome) = heard {
                self.show_held(outcome);
            }
        };
        let (contact, never) = (|| self.setting.contact(), CancellationToken::new());
        if let Err(error) = keep_syncing(&self.worktree, contact, &never, hear).await {
            self.notes.say(format!("Saves stopped becoming snapshots, as {error}. {}", error.hint));
        }
        pending().await
    }

    pub async fn sync(&self) -> Result<Outcome> {
        let client = Client::new(self.setting.contact()?)?;
        self.worktree.lock().await.sync(&client).await.inspect(|outcome| self.show_held(outcome))
    }

    /// Returns between two syncs. One that is cut short could leave a patch on its way, for the next to clash with.
    pub async fn settle(&self) {
        let _ = finish(self.worktree.lock().map(Ok), &over()).await;
    }

    /// For when every process inside is dead. The sandbox's files go when this process does.
    pub async fn finish(&self, runs: &Path) -> Left {
        self.worktree.lock().await.make_readable();
        let outcome = finish(self.sync(), &over()).await;
        let why = match &outcome {
            Ok(outcome) => format!("the job is {}", outcome.stage),
            Err(_) => "the last snapshot failed".into(),
        };
        let (mut worktree, mut held) = (self.worktree.lock().await, self.held.take());
        let unsynced = worktree.unsynced();
        if outcome.is_err() {
            held.clear();
        }
        for path in &unsynced {
            held.entry(path.to_string_lossy().into()).or_insert_with(|| why.clone());
        }
        let keep = || {
            let folder =
                tempfile::Builder::new().prefix(&format!("{}-", self.setting.job.id)).tempdir_in(runs);
            let folder = folder.context("make a folder for the files that were held back")?.keep();
            let room = self.setting.project.config.limits.sandbox_written_bytes;
            worktree.copy_out(&unsynced, &folder, room)?;
            // It is empty if the only changes were deletions and links.
            Ok(std::fs::remove_dir(&folder).is_err().then_some(folder))
        };
        let kept = if unsynced.is_empty() { Ok(None) } else { keep() };
        Left { snapshot: outcome.map(|outcome| outcome.snapshot_id), held, kept }
    }

    fn show_held(&self, outcome: &Outcome) {
        if self.held.replace(outcome.held.clone()) != outcome.held {
            let lines = outcome.held.iter().map(|(path, why)| one_line(format_args!("{path}: {why}")) + "\n");
            // The command may have filled its disk, or put a folder there.
            let _ = self.files.write(HELD_BACK.as_ref(), lines.collect::<String>().as_bytes(), false);
        }
    }
}

fn over() -> CancellationToken {
    let over = CancellationToken::new();
    over.cancel();
    over
}
