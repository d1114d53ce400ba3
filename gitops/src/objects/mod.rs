//! Git objects for the length of one operation: those on disk, and new ones that wait in memory until the
//! caller decides to keep them.

mod commit;
mod compare;
mod log;
pub(crate) mod loose;
pub(crate) mod message;
mod tree;

use std::{cell::RefCell, collections::HashMap, path::Path, rc::Rc, sync::Arc};

use anteroom_schema::{Code, Context, Error, ObjectId, Result};
pub(crate) use commit::{Commit, Person};
pub(crate) use compare::Difference;
pub(crate) use gix::{ObjectId as Oid, hash::Kind as Hash, objs::Kind};
use gix::{
    objs::{Exists, Find, FindHeader},
    odb,
};
pub(crate) use log::Log;
pub(crate) use loose::LooseWriter;
pub(crate) use tree::{Node, Tree};

pub(crate) struct Objects {
    hash: Hash,
    /// A job's own objects.
    own: Option<Log>,
    database: odb::Handle,
    /// Another repository's, which are read but never count as stored.
    lender: Option<Box<Objects>>,
    pending: HashMap<Oid, (Kind, Vec<u8>)>,
    trees: RefCell<HashMap<Oid, Rc<Tree>>>,
}

/// An `objects` folder with its packs, open for all threads.
#[derive(Clone)]
pub(crate) struct Database(Arc<odb::Store>);

impl Database {
    pub fn open(folder: &Path, hash: Hash) -> Result<Self> {
        let options = odb::store::init::Options { current_dir: Some("/".into()), ..Default::default() };
        let store = odb::Store::at_opts(folder.into(), hash, &mut std::iter::empty(), options);
        Ok(Self(Arc::new(store.context("open a repository's objects")?)))
    }

    /// Follows the user's `git gc`, at the price of listing the packs again after every miss.
    pub fn objects(&self) -> Objects {
        let (own, lender, pending, trees) = Default::default();
        Objects { hash: self.0.object_hash(), own, database: self.0.to_cache(), lender, pending, trees }
    }

    pub fn is_being_read(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// For a database that gains no pack while it is open.
    pub fn settled_objects(&self) -> Objects {
        let mut objects = self.objects();
        objects.database.refresh_never();
        objects
    }
}

impl Objects {
    pub fn with_own(self, own: Option<Log>) -> Self {
        Self { own, ..self }
    }

    pub fn borrowing(self, lender: Self) -> Self {
        Self { lender: Some(lender.into()), ..self }
    }

    pub fn empty_tree(&self) -> Oid {
        self.hash.empty_tree()
    }

    pub fn find(&self, id: Oid, kind: Kind) -> Result<Option<Vec<u8>>> {
        if id.kind() != self.hash {
            return Ok(None);
        }
        if let Some((found, data)) = self.pending.get(&id) {
            return Ok((*found == kind).then(|| data.clone()));
        }
        if let Some(lender) = self.lender_of(id) {
            return lender.find(id, kind);
        }
        if let Some(own) = self.own.as_ref().filter(|own| own.contains(id)) {
            return own.find(id, kind);
        }
        let mut buffer = Vec::new();
        let found = self.database.try_find(&id, &mut buffer).context("read an object")?;
        Ok(found.filter(|found| found.kind == kind).map(|found| found.data.to_vec()))
    }

    /// An object that something in the repository refers to.
    pub fn read(&self, id: Oid, kind: Kind) -> Result<Vec<u8>> {
        self.find(id, kind)?.ok_or_else(|| missing(id))
    }

    /// An object that a caller names.
    pub fn requested(&self, id: &ObjectId, kind: Kind) -> Result<Vec<u8>> {
        let unknown = || Error::new(Code::NotFound, format!("there is no {kind} {id} here"), "Check the id.");
        self.find(oid(id), kind)?.ok_or_else(unknown)
    }

    /// A file's bytes; none for a side of a difference that has no file.
    pub fn content(&self, node: Option<Node>) -> Result<Vec<u8>> {
        node.filter(|node| node.mode.is_blob()).map_or(Ok(Vec::new()), |node| self.read(node.id, Kind::Blob))
    }

    pub fn size(&self, id: Oid) -> Result<u64> {
        if let Some((_, data)) = self.pending.get(&id) {
            return Ok(data.len() as u64);
        }
        if let Some(lender) = self.lender_of(id) {
            return lender.size(id);
        }
        if let Some(size) = self.own.as_ref().and_then(|own| own.size(id)) {
            return Ok(size);
        }
        let header = self.database.try_header(&id).context("read an object")?;
        header.map(|header| header.size).ok_or_else(|| missing(id))
    }

    pub fn is_on_disk(&self, id: Oid) -> bool {
        self.own.as_ref().is_some_and(|own| own.contains(id)) || self.database.exists(&id).unwrap_or(false)
    }

    pub fn id_of(&self, kind: Kind, data: &[u8]) -> Result<Oid> {
        gix::objs::compute_hash(self.hash, kind, data).context("hash an object")
    }

    /// Holds an object in memory.
    pub fn add(&mut self, kind: Kind, data: Vec<u8>) -> Result<Oid> {
        let id = self.id_of(kind, &data)?;
        self.pending.insert(id, (kind, data));
        Ok(id)
    }

    pub fn pending(&self) -> impl Iterator<Item = (Oid, Kind, &[u8])> {
        self.pending.iter().map(|(id, (kind, data))| (*id, *kind, data.as_slice()))
    }

    /// The objects in memory that are not on disk yet.
    pub fn unstored(&self) -> impl Iterator<Item = (Oid, Kind, &[u8])> {
        self.pending().filter(|(id, ..)| !self.is_on_disk(*id))
    }

    /// Writes and syncs those.
    pub fn store(&self, mut writer: LooseWriter) -> Result<()> {
        self.unstored().try_for_each(|(id, kind, data)| writer.write(id, kind, data))?;
        writer.finish()
    }

    fn lender_of(&self, id: Oid) -> Option<&Self> {
        self.lender.as_deref().filter(|_| !self.is_on_disk(id))
    }
}

fn missing(id: Oid) -> Error {
    let hint = "Anteroom never downloads objects. In a partial clone, run `git fetch --refetch --no-filter`; \
                otherwise run `git fsck`.";
    Error::new(Code::InvalidRepository, format!("the repository lacks object {id}"), hint)
}

pub(crate) fn oid(id: &ObjectId) -> Oid {
    Oid::from_hex(id.as_str().as_bytes()).expect("both types take 40 or 64 hexadecimal digits")
}

pub(crate) fn object_id(id: Oid) -> ObjectId {
    id.to_string().parse().expect("both types take 40 or 64 hexadecimal digits")
}
