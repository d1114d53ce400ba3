//! How far an interrupted checkout came, file by file, and how to take it up again without replacing anything
//! that the user has done since.

use std::{collections::HashMap, fs, path::Path};

use anteroom_schema::{Context, RepoPath, Result};
use bstr::{ByteSlice, ByteVec};

use super::{
    local_work::{Changes, check_room, kind_of, regular_file},
    site::Site,
};
use crate::{
    git::{self, on_disk},
    objects::{Difference, Kind, Node, Objects},
};

pub(super) struct Progress<'a>(Vec<(&'a RepoPath, Difference, State)>);

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// The file and its index entry are as they were.
    Waiting,
    /// Git removed the file, or wrote some or all of it, but did not get to write the index.
    Begun,
    /// The index has the new version. Whatever the file holds is the user's affair.
    Done,
    /// The user has changed the file.
    Edited,
    /// The user has staged a version of their own.
    Staged,
}

impl<'a> Progress<'a> {
    /// Unless git `was_started`, a missing or shortened file is the user's doing.
    pub fn of(site: &Site, objects: &Objects, changes: &'a Changes, was_started: bool) -> Result<Self> {
        let Some(worktree) = &site.worktree else { return Ok(Self(Vec::new())) };
        let listing = git::run(site.git()?.args(["ls-files", "-z", "-t", "--stage"]), b"")?;
        let index: HashMap<_, _> = listing.split_str("\0").filter_map(index_entry).collect();
        let mut files = Vec::new();
        for (path, change) in changes {
            let entry = index.get(path.as_bytes().as_bytes());
            let is_staged =
                |side: Option<Node>| entry.map(|(_, node)| node) == side.map(staged_form).as_ref();
            let state = match entry {
                _ if is_staged(change.new) => State::Done,
                _ if !is_staged(change.old) => State::Staged,
                Some((b'S', _)) => State::Waiting,
                _ => state_on_disk(&worktree.top, path, *change, objects, was_started)?,
            };
            files.push((path, *change, state));
        }
        Ok(Self(files))
    }

    pub fn has_begun(&self) -> bool {
        self.0.iter().any(|(.., state)| matches!(state, State::Begun | State::Done))
    }

    pub fn is_complete(&self) -> bool {
        self.0.iter().all(|(.., state)| *state == State::Done)
    }

    /// Readies the checkout for another `read-tree`, and gives what is left for it: the changes to files that
    /// are neither done nor the user's.
    pub fn resume(&self, site: &Site) -> Result<Changes> {
        let Some(worktree) = site.worktree.as_ref().filter(|_| self.has_begun()) else {
            return Ok(self.0.iter().map(|(path, change, _)| ((*path).clone(), *change)).collect());
        };
        let (mut remaining, mut entries) = (Changes::new(), Vec::new());
        for (path, change, state) in &self.0 {
            let file = worktree.top.join(on_disk(path));
            if *state == State::Begun && regular_file(&file).is_some() {
                fs::remove_file(file).context(format_args!("remove the unfinished {path}"))?;
            }
            if *state == State::Edited {
                let absent = format!("0 {}", site.target.hash().null());
                entries.push_str(change.new.map_or(absent, staged_form) + "\t");
                entries.push_str([path.as_bytes().as_bytes(), b"\0"].concat());
            }
            if matches!(state, State::Waiting | State::Begun) {
                remaining.insert((*path).clone(), *change);
            }
        }
        check_room(&worktree.top, &remaining)?;
        if !entries.is_empty() {
            git::run(site.git()?.args(["update-index", "-z", "--index-info"]), &entries)?;
        }
        Ok(remaining)
    }
}

fn state_on_disk(
    top: &Path,
    path: &RepoPath,
    change: Difference,
    objects: &Objects,
    was_started: bool,
) -> Result<State> {
    let Some(content) = regular_file(&top.join(on_disk(path))) else {
        return Ok(match (kind_of(top, path)?.filter(|kind| !kind.is_dir()), change.old) {
            (None, None) => State::Waiting,
            (None, Some(_)) if was_started => State::Begun,
            _ => State::Edited,
        });
    };
    // Git may convert line endings as it writes.
    let plain = |bytes: Vec<u8>| bytes.replace("\r\n", "\n");
    let version =
        |side: Option<Node>| side.map(|node| objects.read(node.id, Kind::Blob).map(plain)).transpose();
    let (content, old, new) = (plain(content), version(change.old)?, version(change.new)?);
    let is_cut_short = |new: &Vec<u8>| was_started && new.starts_with(&content);
    Ok(match new {
        _ if old.as_ref() == Some(&content) => State::Waiting,
        Some(new) if new == content || is_cut_short(&new) => State::Begun,
        _ => State::Edited,
    })
}

/// A line of `ls-files -t --stage` as its path, its tag and its [`staged_form`].
fn index_entry(line: &[u8]) -> Option<(&[u8], (u8, String))> {
    let (entry, path) = line.split_once_str("\t")?;
    let (node, _stage) = entry.get(2..)?.rsplit_once_str(" ")?;
    Some((path, (entry[0], node.to_str().ok()?.to_owned())))
}

fn staged_form(node: Node) -> String {
    format!("{} {}", node.mode.kind().as_octal_str(), node.id)
}
