//! Lays a tree before the gate, folder by folder. The gate judges a job's whole change each time, but a patch
//! leaves most of its folders as they were, and those are not read again.

use std::sync::{Arc, LazyLock};

use anteroom_hooks::{Admitted, Change, Changes, Entry, Kind, Policy, Proposal, Siblings};
use anteroom_schema::{Folder, RepoPath, Result, violation::Violation};
use bstr::{BString, ByteVec};
use gix::objs::tree::EntryKind;
use quick_cache::{Weighter, sync::Cache};

use super::Snapshot;
use crate::{
    mirror::Record,
    objects::{Difference, Node, Objects, Oid, object_id, oid},
};

/// A folder's path with its closing slash, and its tree in the base and in the proposal. These settle all that is
/// in its [`Level`], so jobs and projects can share one.
type Key = (BString, Oid, Oid);

/// What changes in one folder, without looking into those below it.
struct Level {
    files: Arc<[(RepoPath, Change)]>,
    folders: Vec<Key>,
    siblings: Option<Siblings>,
    bad_paths: Vec<Violation>,
}

const CACHED_ENTRIES: u64 = 30_000;

/// It expects few items so that it is not split into shards, each too small for a large folder.
static LEVELS: LazyLock<Cache<Key, Arc<Level>, ByEntries>> =
    LazyLock::new(|| Cache::with_weighter(32, CACHED_ENTRIES, ByEntries));

#[derive(Clone)]
struct ByEntries;

impl Weighter<Key, Arc<Level>> for ByEntries {
    fn weight(&self, _: &Key, level: &Arc<Level>) -> u64 {
        (1 + level.files.len() + level.folders.len() + level.bad_paths.len()) as u64
    }
}

impl Snapshot {
    /// Takes any tree through the gate, with this snapshot's base and exceptions.
    pub(crate) fn admit_tree(
        &self,
        objects: &Objects,
        tree: Oid,
        policy: &Policy,
        scope: &Folder,
    ) -> Result<Admitted> {
        let record = self.job.mirror.record(&self.base)?;
        Ok(policy.admit(self.proposal(objects, tree, scope, &record)?)?)
    }

    /// How `tree` differs from this snapshot's base. `record` tells what it must not collide with.
    pub(crate) fn proposal<'a>(
        &'a self,
        objects: &Objects,
        tree: Oid,
        scope: &'a Folder,
        record: &'a Record,
    ) -> Result<Proposal<'a>> {
        let level = |key: &Key| LEVELS.get_or_insert_with(key, || self.level(objects, key).map(Arc::new));
        let mut levels = vec![level(&(BString::default(), oid(&self.base.tree), tree))?];
        let (mut changes, mut siblings, mut bad_paths) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(next) = levels.pop() {
            changes.push(Arc::clone(&next.files));
            siblings.extend(next.siblings.clone());
            bad_paths.extend_from_slice(&next.bad_paths);
            for folder in &next.folders {
                levels.push(level(folder)?);
            }
        }
        if !bad_paths.is_empty() {
            return Err(bad_paths.into());
        }
        let (changes, exceptions) = (Changes(changes), &*self.exceptions);
        let (left_out, base_bytes) = (record.left_out(), record.bytes);
        Ok(Proposal { tree: object_id(tree), scope, changes, exceptions, siblings, left_out, base_bytes })
    }

    fn level(&self, objects: &Objects, (prefix, old, new): &Key) -> Result<Level> {
        let (mut files, mut folders, mut bad_paths) = (Vec::new(), Vec::new(), Vec::new());
        for (name, Difference { old, new }) in objects.compare(*old, *new, &|_| false)? {
            let mut path = prefix.clone();
            path.push_str(name);
            let [old_file, new_file] = [old, new].map(|side| side.filter(|node| !node.mode.is_tree()));
            if old_file != new_file {
                let findings =
                    self.job.mirror.findings(objects, Difference { old: old_file, new: new_file })?;
                let change = Change { old: old_file.map(entry), new: new_file.map(entry), findings };
                match RepoPath::from_bytes(path.clone()) {
                    Ok(path) => files.push((path, change)),
                    Err(bad) => bad_paths.push(bad.at(&path)),
                }
            }
            let folder = |side: Option<Node>| side.filter(|node| node.mode.is_tree()).map(|node| node.id);
            if folder(old) != folder(new) {
                let [old, new] = [old, new].map(|side| folder(side).unwrap_or(objects.empty_tree()));
                path.push(b'/');
                folders.push((path, old, new));
            }
        }
        Ok(Level {
            files: files.into(),
            folders,
            siblings: siblings(objects, prefix, *old, *new)?,
            bad_paths,
        })
    }
}

/// `None` if the folder gains no name, or has a bad path, for which each of its files is refused.
fn siblings(objects: &Objects, prefix: &[u8], old: Oid, new: Oid) -> Result<Option<Siblings>> {
    let (old, new) = (objects.tree(old)?, objects.tree(new)?);
    let (kept, added): (Vec<_>, Vec<_>) = new.keys().partition(|name| old.contains_key(*name));
    let folder =
        prefix.strip_suffix(b"/").map_or(Ok(Folder::TOP), |path| RepoPath::from_bytes(path).map(Into::into));
    Ok(folder.ok().filter(|_| !added.is_empty()).map(|folder| Siblings::of(&folder, &kept, &added)))
}

fn entry(node: Node) -> Entry {
    let kind = match node.mode.kind() {
        EntryKind::Blob => Kind::File,
        EntryKind::BlobExecutable => Kind::Executable,
        EntryKind::Link => Kind::Symlink,
        EntryKind::Commit | EntryKind::Tree => Kind::Submodule,
    };
    Entry { kind, id: object_id(node.id) }
}
