//! Questions about what a mirror's bases show.

use std::collections::BTreeSet;

use anteroom_hooks::{Omission, Policy};
use anteroom_schema::{Code, Digest, Error, Folder, ObjectId, RepoPath, Result, worker};

use super::{Base, Mirror};
use crate::objects::{Kind, Node, Objects, object_id, oid};

impl Mirror {
    /// The SHA-256 of the scope's path and its tree id.
    pub fn fingerprint(&self, base: &Base, scope: &Folder) -> Result<Digest> {
        let tree = self.scope_tree(base, scope)?.ok_or_else(|| {
            let hint = "Name a folder that has committed files, by its path from the repository's top.";
            Error::new(Code::InvalidRequest, format!("the target has no visible folder \"{scope}\""), hint)
        })?;
        Ok(Digest::of(format!("{scope}\0{tree}")))
    }

    pub(crate) fn scope_tree(&self, base: &Base, scope: &Folder) -> Result<Option<ObjectId>> {
        let Some(path) = scope.path() else { return Ok(Some(base.tree.clone())) };
        let node = self.objects().lookup(oid(&base.tree), path)?;
        Ok(node.filter(|node| node.mode.is_tree()).map(|node| object_id(node.id)))
    }

    /// For the operator's eyes only. A folder that is hidden whole is one entry.
    pub fn left_out(&self, base: &Base) -> Result<Vec<(String, Omission)>> {
        Ok(self.record(base)?.omissions.clone().into_iter().collect())
    }

    /// A Git LFS pointer whose content builds can have is listed as that content.
    pub fn manifest(&self, tree: &ObjectId) -> Result<worker::Manifest> {
        let objects = self.objects();
        objects.requested(tree, Kind::Tree)?;
        let files = objects.files(oid(tree))?.map(|(path, node)| Ok((path, objects.worker_file(node)?)));
        let mut manifest = files.collect::<Result<_>>()?;
        self.resolve_pointers(tree, &mut manifest)?;
        Ok(manifest)
    }

    pub fn read(&self, base: &Base, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let objects = self.objects();
        objects.file(oid(&base.tree), path)?.map(|node| objects.read(node.id, Kind::Blob)).transpose()
    }

    pub fn blob(&self, id: &ObjectId) -> Result<Vec<u8>> {
        self.objects().requested(id, Kind::Blob).or_else(|unknown| self.lfs_content(id)?.ok_or(unknown))
    }

    /// The entries for `policy.writable` that would let jobs edit every text file that the base has.
    pub fn suggest_writable(&self, base: &Base, policy: &Policy) -> Result<Vec<String>> {
        let objects = self.objects();
        let mut entries = BTreeSet::new();
        for (path, node) in objects.files(oid(&base.tree))? {
            if let Some(entry) = policy.suggest_writable(&path).filter(|entry| !entries.contains(entry))
                && objects.size(node.id)? <= policy.limits().file_bytes
                && !objects.read(node.id, Kind::Blob)?.contains(&0)
            {
                entries.insert(entry);
            }
        }
        Ok(entries.into_iter().collect())
    }

    /// A file that `policy` hides, but that some base shows, however old: any of them can be fetched.
    pub fn newly_hidden(&self, policy: &Policy) -> Result<Option<RepoPath>> {
        let unchecked = self.newest().filter(|record| record.hiding != *policy.hiding_digest());
        let mut commit = unchecked.map(|record| oid(&record.base.commit));
        let mut later_tree = self.objects().empty_tree();
        while let Some(base) = commit {
            let objects = self.objects();
            let tree = objects.tree_of(commit)?;
            for (path, difference) in objects.changes(later_tree, tree)? {
                if difference.new.is_some()
                    && (policy.hides_name(&path)
                        || policy.hides_content(&path, &objects.content(difference.new)?))
                {
                    return Ok(Some(path));
                }
            }
            (commit, later_tree) = (objects.parent_of(base)?, tree);
        }
        Ok(None)
    }
}

impl Objects {
    pub fn worker_file(&self, node: Node) -> Result<worker::File> {
        Ok(worker::File {
            blob: object_id(node.id),
            size: self.size(node.id)?,
            executable: node.mode.is_executable(),
        })
    }
}
