//! Makes commits in memory, whatever text a user gave for a name or a message.

use anteroom_schema::{Context, Result, Timestamp};
use gix::objs::CommitRefIter;

use super::{Kind, Objects, Oid, message};

pub(crate) struct Commit<'a> {
    pub tree: Oid,
    pub parent: Option<Oid>,
    pub by: Person<'a>,
    pub time: Timestamp,
    pub message: &'a str,
}

#[derive(Clone, Copy)]
pub(crate) struct Person<'a> {
    pub name: &'a str,
    pub email: &'a str,
}

impl Person<'_> {
    pub const ANTEROOM: Person<'static> = Person { name: "Anteroom", email: "anteroom@localhost" };
}

impl Objects {
    pub fn add_commit(&mut self, commit: Commit<'_>) -> Result<Oid> {
        self.add_merge(commit, None)
    }

    /// `merged` is a second parent.
    pub fn add_merge(&mut self, commit: Commit<'_>, merged: Option<Oid>) -> Result<Oid> {
        let plain =
            |text: &str| text.replace(|letter: char| letter.is_control() || "<>".contains(letter), "");
        let (name, email) = (plain(commit.by.name), plain(commit.by.email));
        let name = Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or(Person::ANTEROOM.name);
        let signature = format!("{name} <{email}> {} +0000", commit.time.millis.max(0) / 1000);
        let parents = commit.parent.into_iter().chain(merged.filter(|merged| commit.parent != Some(*merged)));
        let parents: String = parents.map(|parent| format!("parent {parent}\n")).collect();
        let (tree, message) = (commit.tree, message::plain(commit.message));
        let text = format!("tree {tree}\n{parents}author {signature}\ncommitter {signature}\n\n{message}\n");
        self.add(Kind::Commit, text.into())
    }

    /// The empty tree for a branch with no commit.
    pub fn tree_of(&self, commit: Option<Oid>) -> Result<Oid> {
        let Some(commit) = commit else { return Ok(self.empty_tree()) };
        CommitRefIter::from_bytes(&self.read(commit, Kind::Commit)?, self.hash)
            .tree_id()
            .context("parse a commit")
    }

    pub fn parent_of(&self, commit: Oid) -> Result<Option<Oid>> {
        Ok(self.parents_of(commit)?.first().copied())
    }

    pub fn parents_of(&self, commit: Oid) -> Result<Vec<Oid>> {
        Ok(CommitRefIter::from_bytes(&self.read(commit, Kind::Commit)?, self.hash).parent_ids().collect())
    }
}
