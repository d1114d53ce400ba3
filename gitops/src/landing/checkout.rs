//! Moves the worktree and its index from one commit to the next, and keeps the user's other changes.

use std::process::{Command, Output};

use anteroom_schema::{Error, Result};
use bstr::ByteSlice;

use super::{
    branch::locked,
    excerpt::Excerpt,
    local_work::{Changes, check_room, dirty},
    site::{Site, busy},
    witness::{Note, Witness},
};
use crate::git;

impl Site {
    pub fn check_out(&self, changes: &Changes, witness: &mut Witness) -> Result<()> {
        let Some(worktree) = &self.worktree else { return Ok(()) };
        let excerpt = Excerpt::of(self, changes)?;
        // Git would write over an ignored file, and signing may have given the user a minute to make one.
        check_room(&worktree.top, changes)?;
        let was_begun = witness.files_may_have_changed()?;
        let mut output = self.change_index(&mut excerpt.read_tree(self.git()?), witness)?;
        // Refreshing looks at every file, so it is left until one proves to have been touched.
        if output.stderr.contains_str("not uptodate") {
            self.change_index(
                self.git()?.args(["update-index", "-q", "--ignore-submodules", "--refresh"]),
                witness,
            )?;
            output = self.change_index(&mut excerpt.read_tree(self.git()?), witness)?;
        }
        if output.status.success() {
            return Ok(());
        }
        let Some(refusal) = refusal(&output.stderr) else { return Err(git::failure(&output.stderr)) };
        if !was_begun {
            witness.note(&Note::FilesUnchanged)?;
        }
        Err(refusal)
    }

    fn change_index(&self, git: &mut Command, witness: &mut Witness) -> Result<Output> {
        self.worktree.iter().try_for_each(|worktree| witness.note(&Note::changing_files(worktree)))?;
        git::attempt(git.stdin(witness.share()?), b"")
    }
}

/// The failures that git reports before it writes any file.
fn refusal(stderr: &[u8]) -> Option<Error> {
    let line =
        |phrases: &[&str]| stderr.lines().find(|line| phrases.iter().any(|phrase| line.contains_str(phrase)));
    if line(&["index.lock': File exists"]).is_some() {
        Some(locked("the checkout's index"))
    } else if line(&["resolve your current index"]).is_some() {
        Some(busy(
            "the target's checkout has unresolved conflicts".into(),
            "Resolve them, then approve again.",
        ))
    } else {
        let line =
            line(&["not uptodate", "would be overwritten", "would be removed", "would lose untracked"])?;
        Some(dirty(line.split_once_str("'")?.1.rsplit_once_str("'")?.0))
    }
}
