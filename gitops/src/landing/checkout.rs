//! Moves the worktree and its index from one commit to the next, and keeps the user's other changes.

use std::{
    collections::BTreeSet,
    fs,
    path::PathBuf,
    process::{Command, Output},
};

use anteroom_schema::{Context, Error, Result};
use bstr::ByteSlice;

use super::{
    beside,
    branch::{LockedBranch, locked},
    excerpt::Excerpt,
    local_work::{Changes, check_room, dirty},
    site::{Site, Worktree, busy},
    witness::{Note, Witness},
};
use crate::{
    durable,
    git::{self, on_disk},
};

pub(super) struct Checkout<'a> {
    site: &'a Site,
    changes: &'a Changes,
    /// `None` if no worktree has the branch.
    excerpt: Option<Excerpt>,
}

impl<'a> Checkout<'a> {
    pub fn plan(site: &'a Site, changes: &'a Changes) -> Result<Self> {
        let excerpt = site.worktree.as_ref().map(|_| Excerpt::of(site, changes)).transpose()?;
        Ok(Self { site, changes, excerpt })
    }

    /// Moves the files, and then the branch.
    pub fn finish(self, branch: LockedBranch, witness: &mut Witness) -> Result<()> {
        let Self { site, changes, excerpt } = self;
        let Some((worktree, excerpt)) = site.worktree.as_ref().zip(excerpt) else { return branch.commit() };
        site.move_files(worktree, changes, &excerpt, witness)?;
        let (synced, moved) = beside(|| (sync_files(worktree, changes), excerpt).0, || branch.commit());
        moved.and(synced)
    }
}

/// Git syncs its index, but not the files that it lists.
fn sync_files(worktree: &Worktree, changes: &Changes) -> Result<()> {
    let mut places = BTreeSet::new();
    for (path, change) in changes {
        let file = worktree.top.join(on_disk(path));
        // Only a file that comes or goes can have a folder come or go with it.
        let levels = if change.old.is_some() == change.new.is_some() { 1 } else { path.components().count() };
        places.extend(file.ancestors().take(1 + levels).map(PathBuf::from));
    }
    places.iter().try_for_each(|place| durable::sync_if_there(place))
}

impl Site {
    fn move_files(
        &self,
        worktree: &Worktree,
        changes: &Changes,
        excerpt: &Excerpt,
        witness: &mut Witness,
    ) -> Result<()> {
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
            return remove_stragglers(worktree, changes, &output.stderr);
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

/// Of a file that it could not delete, git only warns. It has checked by then that the user has not edited it.
fn remove_stragglers(worktree: &Worktree, changes: &Changes, stderr: &[u8]) -> Result<()> {
    for (path, _) in changes.iter().filter(|(_, change)| change.new.is_none() && !stderr.is_empty()) {
        if stderr.contains_str(bstr::concat([&b"unable to unlink '"[..], path.as_bytes(), b"':"])) {
            fs::remove_file(worktree.top.join(on_disk(path))).context(format_args!("remove {path}"))?;
        }
    }
    Ok(())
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
