//! The files that a build sees, kept as a base and what differs from it, so that a large tree costs little.

use std::{collections::BTreeMap, ffi::OsStr, os::unix::ffi::OsStrExt, path::Path, sync::Arc};

use anteroom_schema::{
    RepoPath, Result,
    build::BuildKind,
    worker::{File, Lease, Manifest},
};

use crate::cache::Blobs;

/// `None` removes a file.
pub type Changes = BTreeMap<RepoPath, Option<File>>;

#[derive(Clone)]
pub struct Tree {
    pub base: Arc<Manifest>,
    /// The job's changes, and the preview-only files over them.
    pub changes: Changes,
}

impl Tree {
    pub fn of(lease: &Lease, base: Arc<Manifest>, blobs: &Blobs) -> Result<Self> {
        let mut changes = lease.changes.clone();
        // Stand-ins must reach neither a release nor a manifest that will land.
        let stands_in =
            !matches!(lease.kind, BuildKind::Release | BuildKind::Dependencies | BuildKind::Scaffold);
        for (path, content) in lease.files.iter().filter(|_| stands_in) {
            changes.insert(path.clone(), Some(blobs.add(content)?));
        }
        Ok(Self { base, changes })
    }

    pub fn select(&self, wanted: impl Fn(&RepoPath) -> bool) -> Manifest {
        let kept = self.base.iter().filter(|(path, _)| wanted(path) && !self.changes.contains_key(path));
        let changed = self.changes.iter().filter_map(|(path, file)| Some((path, file.as_ref()?)));
        let files = kept.chain(changed.filter(|(path, _)| wanted(path)));
        files.map(|(path, file)| (path.clone(), file.clone())).collect()
    }
}

pub fn difference(from: &Arc<Manifest>, to: &Arc<Manifest>) -> Changes {
    if Arc::ptr_eq(from, to) {
        return Changes::new();
    }
    let removed = from.keys().filter(|path| !to.contains_key(path));
    let written = to.iter().filter(|(path, file)| from.get(path) != Some(file)).map(|(path, _)| path);
    removed.chain(written).map(|path| (path.clone(), to.get(path).cloned())).collect()
}

pub fn native(path: &RepoPath) -> &Path {
    Path::new(OsStr::from_bytes(path.as_bytes()))
}
