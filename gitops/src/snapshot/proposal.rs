//! Lays a tree before the gate.

use std::collections::{BTreeMap, HashSet};

use anteroom_hooks::{Admitted, Change, Entry, Kind, Policy, Proposal, Siblings};
use anteroom_schema::{Folder, RepoPath, Result};
use gix::objs::tree::EntryKind;

use super::Snapshot;
use crate::{
    mirror::Record,
    objects::{Node, Objects, Oid, object_id, oid},
};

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
        let base = oid(&self.base.tree);
        let mut changes = BTreeMap::new();
        let (mut siblings, mut listed) = (Vec::new(), HashSet::new());
        for (path, difference) in objects.changes(base, tree)? {
            if difference.old.is_none() {
                for folder in path.ancestors().map(Folder::from).chain([Folder::TOP]) {
                    if !listed.insert(folder.clone()) {
                        break;
                    }
                    siblings.extend(names_in(folder, objects, base, tree)?);
                }
            }
            let findings = self.job.mirror.findings(objects, difference)?;
            changes.insert(
                path,
                Change { old: difference.old.map(entry), new: difference.new.map(entry), findings },
            );
        }
        let (left_out, base_bytes) = (record.left_out(), record.bytes);
        let exceptions = &*self.exceptions;
        Ok(Proposal { tree: object_id(tree), scope, changes, exceptions, siblings, left_out, base_bytes })
    }
}

/// `None` if the folder gains no name.
fn names_in(folder: Folder, objects: &Objects, base: Oid, tree: Oid) -> Result<Option<Siblings>> {
    let listing = |root: Oid| {
        let find = |path: &RepoPath| objects.lookup(root, path);
        let node = folder.path().map_or(Ok(Some(Node::new(EntryKind::Tree, root))), find)?;
        objects.tree(node.filter(|node| node.mode.is_tree()).map_or(objects.empty_tree(), |node| node.id))
    };
    let (old, new) = (listing(base)?, listing(tree)?);
    let (kept, added): (Vec<_>, Vec<_>) = new.keys().cloned().partition(|name| old.contains_key(name));
    Ok((!added.is_empty()).then_some(Siblings { folder, kept, added }))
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
