//! Holds git's own lock on the branch while the checkout changes, and moves the branch only from the commit
//! that was expected. If the daemon dies, git reads the end of its input and lets go.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Stdio},
};

use anteroom_schema::{Context, Error, Result};
use bstr::ByteSlice;

use super::{
    Journal,
    site::{Site, busy},
    witness::{Note, Witness, remove_lock},
};
use crate::{Target, git};

/// A `git update-ref` that holds nothing yet.
pub(super) struct Updater(LockedBranch);

pub(super) struct LockedBranch {
    target: Target,
    git: Child,
    answers: BufReader<ChildStdout>,
    held: Vec<Note>,
}

impl Updater {
    pub fn start(site: &Site, witness: &Witness) -> Result<Self> {
        let mut command = site.git()?;
        command.args(["update-ref", "-m", "anteroom: land an approved change", "--no-deref", "--stdin"]);
        let mut git = command.stdin(Stdio::piped()).stderr(witness.share()?).spawn().context("start git")?;
        let answers = BufReader::new(git.stdout.take().expect("git's output is piped"));
        Ok(Self(LockedBranch { target: site.target.clone(), git, answers, held: Vec::new() }))
    }

    pub fn lock(self, site: &Site, journal: &Journal, witness: &mut Witness) -> Result<LockedBranch> {
        let (mut branch, target) = (self.0, &site.target);
        let old = journal.old.as_ref().map_or(target.hash().null().to_string(), ToString::to_string);
        let update = format!("start\nupdate {} {} {old}\nprepare\n", target.reference(), journal.new);
        let head = site.worktree.as_ref().map_or(target.common(), |worktree| &worktree.own);
        let mut locks = vec![target.branch_lock(), head.join("HEAD.lock")];
        locks.extend([target.common(), head].map(|folder| folder.join("reftable/tables.list.lock")));
        witness.note(&Note::locking(locks.clone()))?;
        if !branch.tell(&update, "prepare: ok") {
            drop(branch);
            if target.tip()? != journal.old {
                return Err(journal.overtaken());
            }
            let said = witness.git_errors()?;
            let is_locked = said.contains_str("File exists") || said.contains_str("cannot lock references");
            return Err(if is_locked { locked("the branch") } else { git::failure(&said) });
        }
        branch.held = locks.into_iter().filter_map(Note::holding).collect();
        witness.note_all(&branch.held)?;
        site.confirm()?;
        Ok(branch)
    }
}

impl LockedBranch {
    pub fn commit(mut self) -> Result<()> {
        if !self.tell("commit\n", "commit: ok") {
            return Err(Error::internal("git did not confirm that it moved the branch"));
        }
        // Of a lock that it could not remove, git only warns.
        let mut left = self.held.iter().filter_map(Note::still_held);
        left.try_for_each(|lock| remove_lock(&self.target, lock))?;
        self.target.sync_branch()
    }

    /// Whether git gave the `expected` answer.
    fn tell(&mut self, commands: &str, expected: &str) -> bool {
        self.git.stdin.as_mut().is_some_and(|input| input.write_all(commands.as_bytes()).is_ok())
            && (&mut self.answers).lines().map_while(Result::ok).any(|line| line == expected)
    }
}

impl Drop for LockedBranch {
    /// Waiting closes git's input, at which it gives up what it has not committed.
    fn drop(&mut self) {
        let _ = self.git.wait();
    }
}

pub(super) fn locked(what: &str) -> Error {
    let hint = "Approve again when that git command has finished. If none is running, remove the .lock file \
                that one left in the target's git folder.";
    busy(format!("another git command has locked {what}"), hint)
}
