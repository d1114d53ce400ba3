//! A base or a snapshot as plain files, for rules that read a project's own.

use anteroom_schema::{RepoPath, Result};

use crate::{
    Base, Mirror, Snapshot,
    objects::{Kind, Objects, Oid, oid},
};

pub struct Listing {
    objects: Objects,
    tree: Oid,
}

impl Mirror {
    pub fn listing(&self, base: &Base) -> Listing {
        Listing { objects: self.objects(), tree: oid(&base.tree) }
    }
}

impl Snapshot {
    pub fn listing(&self) -> Result<Listing> {
        self.open().map(|(objects, tree)| Listing { objects, tree })
    }
}

impl Listing {
    pub fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        self.objects.file(self.tree, path)?.map(|node| self.objects.read(node.id, Kind::Blob)).transpose()
    }

    pub fn paths(&self) -> Result<Vec<RepoPath>> {
        Ok(self.objects.files(self.tree)?.map(|(path, _)| path).collect())
    }
}
