//! What the gate is shown: how a tree differs from its base. It never sees patch text.

use std::sync::Arc;

use anteroom_schema::{
    Folder, ObjectId, RepoPath,
    exception::{Exact, Exceptions},
};

use crate::{Findings, LeftOut, Siblings};

pub struct Proposal<'a> {
    /// The resulting tree.
    pub tree: ObjectId,
    pub scope: &'a Folder,
    pub changes: Changes,
    pub exceptions: &'a Exceptions,
    /// One for each folder that gains a name.
    pub siblings: Vec<Siblings>,
    /// What the mirror left out of the base.
    pub left_out: &'a LeftOut,
    /// The size of the base's files together.
    pub base_bytes: u64,
}

/// Each changed path once, in groups that one proposal can share with the next.
pub struct Changes(pub Vec<Arc<[(RepoPath, Change)]>>);

impl Changes {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &(RepoPath, Change)> {
        self.0.iter().flat_map(|group| group.iter())
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Change> {
        self.iter().map(|(_, change)| change)
    }

    pub(crate) fn count(&self) -> usize {
        self.0.iter().map(|group| group.len()).sum()
    }
}

#[derive(Clone, Debug)]
pub struct Change {
    pub old: Option<Entry>,
    pub new: Option<Entry>,
    pub findings: Findings,
}

impl Change {
    /// `None` if the mode changes too: an exception speaks of content alone.
    pub(crate) fn exact(&self) -> Option<Exact> {
        let keeps_mode = self.old.iter().zip(&self.new).all(|(old, new)| old.kind == new.kind);
        let [old, new] = [&self.old, &self.new].map(|side| side.as_ref().map(|entry| entry.id.clone()));
        keeps_mode.then_some(Exact { old, new })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub kind: Kind,
    pub id: ObjectId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    File,
    Executable,
    Symlink,
    Submodule,
}
