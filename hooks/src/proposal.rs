//! What the gate is shown: how a tree differs from its base. It never sees patch text.

use std::collections::BTreeMap;

use anteroom_schema::{
    Folder, ObjectId, RepoPath,
    exception::{Exact, Exceptions},
};

use crate::{Findings, LeftOut, Siblings};

pub struct Proposal<'a> {
    /// The resulting tree.
    pub tree: ObjectId,
    pub scope: &'a Folder,
    pub changes: BTreeMap<RepoPath, Change>,
    pub exceptions: &'a Exceptions,
    /// One for each folder that gains a name.
    pub siblings: Vec<Siblings>,
    /// What the mirror left out of the base.
    pub left_out: &'a LeftOut,
    /// The size of the base's files together.
    pub base_bytes: u64,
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
