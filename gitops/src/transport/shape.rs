//! Bounds a pushed tree before the gate lists its changes. A few small trees that name each other can stand for
//! millions of paths, and one blob can stand at thousands.

use std::collections::HashSet;

use anteroom_hooks::Policy;
use anteroom_schema::{Code, Error, RepoPath, Result};
use bstr::{BString, ByteSlice, ByteVec};

use super::pack::malformed;
use crate::objects::{Kind, Node, Objects, Oid};

/// The most that one name adds to a tree: a mode, 255 bytes, an id.
const ENTRY_BYTES: u64 = 300;

/// One for the whole push.
pub(super) struct Survey<'a> {
    policy: &'a Policy,
    /// The old and new blobs of the last tree's changes, for which the gate remembers its findings.
    known: HashSet<[Option<Oid>; 2]>,
    bytes_to_read: u64,
}

impl<'a> Survey<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        Self { policy, known: HashSet::new(), bytes_to_read: 0 }
    }

    pub fn check(&mut self, objects: &Objects, base: Oid, tree: Oid) -> Result<()> {
        let files = self.changed_files(objects, base, tree)?;
        for sides in files.difference(&self.known) {
            let sizes =
                sides.iter().flatten().map(|blob| present(objects, *blob).and_then(|id| objects.size(id)));
            self.bytes_to_read += sizes.collect::<Result<Vec<_>>>()?.into_iter().max().unwrap_or(0);
        }
        self.known = files;
        let limits = self.policy.limits();
        let limit = limits.unpacked_bytes.saturating_add(limits.tree_bytes);
        if self.bytes_to_read > limit {
            let detail = format!(
                "the files that the push changes total over {limit} bytes (limits.unpacked_bytes plus limits.tree_bytes)"
            );
            return Err(Error::new(
                Code::TooLarge,
                detail,
                "Change fewer large files, or squash the commits.",
            ));
        }
        Ok(())
    }

    /// Stops as soon as the gate's answer is certain.
    fn changed_files(&self, objects: &Objects, base: Oid, tree: Oid) -> Result<HashSet<[Option<Oid>; 2]>> {
        let (empty, mut files, mut changed) = (objects.empty_tree(), HashSet::new(), 0);
        let size = |id: Oid| if id == empty { Ok(0) } else { objects.size(present(objects, id)?) };
        let count = |changed: usize| {
            self.policy.too_many_files(changed).map_or(Ok(()), |it| Err(Error::from(vec![it])))
        };
        let mut folders = vec![(BString::default(), base, tree)];
        while let Some((prefix, old, new)) = folders.pop() {
            count((size(new)?.saturating_sub(size(old)?) / ENTRY_BYTES) as usize)?;
            if new != empty && objects.find(new, Kind::Tree)?.is_none() {
                return Err(malformed(format_args!("{new} is no tree")));
            }
            let (old, new) = (objects.tree(old)?, objects.tree(new)?);
            for name in new.keys().chain(old.keys().filter(|name| !new.contains_key(*name))) {
                let sides = [&old, &new].map(|tree| tree.get(name).copied());
                if sides[0] == sides[1] {
                    continue;
                }
                let mut path = prefix.clone();
                path.push_str(name);
                self.check_length(&path)?;
                let ids = |kept: fn(&Node) -> bool| sides.map(|side| side.filter(kept).map(|node| node.id));
                if sides.iter().flatten().any(|node| !node.mode.is_tree()) {
                    changed += 1;
                    files.insert(ids(|node| node.mode.is_blob()));
                }
                match ids(|node| node.mode.is_tree()) {
                    [None, None] => {}
                    [_, Some(new)] if new == empty => {
                        return Err(malformed(format_args!("{path:?} is an empty folder")));
                    }
                    [old, new] => {
                        path.push(b'/');
                        folders.push((path, old.unwrap_or(empty), new.unwrap_or(empty)));
                    }
                }
                // As no folder is empty, each that waits holds a change.
                count(changed + folders.len())?;
            }
        }
        Ok(files)
    }

    fn check_length(&self, path: &BString) -> Result<()> {
        let limits = self.policy.limits();
        if path.len() as u64 <= limits.path_bytes && path.split_str("/").count() as u64 <= limits.path_levels
        {
            return Ok(());
        }
        let path = RepoPath::from_bytes(path.clone()).map_err(|bad| vec![bad.at(path)])?;
        Err(Vec::from_iter(self.policy.unreachable(&path, None)).into())
    }
}

fn present(objects: &Objects, id: Oid) -> Result<Oid> {
    match objects.is_on_disk(id) {
        true => Ok(id),
        false => Err(malformed(format_args!("it names {id}, which neither it nor this repository has"))),
    }
}
