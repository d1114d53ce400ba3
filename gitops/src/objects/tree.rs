//! Reads trees, and makes new ones in memory. An edit visits only the folders on its way.

use std::{collections::BTreeMap, rc::Rc};

use anteroom_schema::{
    Context, Error, RepoPath, Result,
    violation::{Violation, ViolationCode},
};
use bstr::{BString, ByteSlice};
use gix::objs::{
    TreeRef, WriteTo,
    tree::{EntryKind, EntryMode, EntryRef},
};

use super::{Kind, Objects, Oid};

pub(crate) type Tree = BTreeMap<BString, Node>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Node {
    pub mode: EntryMode,
    pub id: Oid,
}

impl Node {
    pub fn new(kind: EntryKind, id: Oid) -> Self {
        Self { mode: kind.into(), id }
    }

    /// Old versions of git wrote modes such as 100664, which mean 100644.
    pub fn normal(self) -> Self {
        Self::new(self.mode.kind(), self.id)
    }
}

/// A path, where in it the name at the current level starts, and what to put there; `None` removes it.
type Edit<'a> = (&'a [u8], usize, Option<Node>);

impl Objects {
    pub fn tree(&self, id: Oid) -> Result<Rc<Tree>> {
        if id == self.empty_tree() {
            return Ok(Rc::default());
        }
        if let Some(tree) = self.trees.borrow().get(&id) {
            return Ok(tree.clone());
        }
        let data = self.read(id, Kind::Tree)?;
        let entries = TreeRef::from_bytes(&data, self.hash).context("parse a tree")?.entries;
        let named =
            |entry: &EntryRef| (entry.filename.into(), Node { mode: entry.mode, id: entry.oid.into() });
        let tree = Rc::new(Tree::from_iter(entries.iter().map(named)));
        if tree.len() < entries.len() {
            return Err(Error::internal(format!("tree {id} has one name twice")));
        }
        self.trees.borrow_mut().insert(id, tree.clone());
        Ok(tree)
    }

    pub fn lookup(&self, root: Oid, path: &RepoPath) -> Result<Option<Node>> {
        let mut node = Some(Node::new(EntryKind::Tree, root));
        for name in path.components() {
            let Some(folder) = node.filter(|node| node.mode.is_tree()) else { return Ok(None) };
            node = self.tree(folder.id)?.get(name).copied();
        }
        Ok(node.map(Node::normal))
    }

    pub fn file(&self, root: Oid, path: &RepoPath) -> Result<Option<Node>> {
        Ok(self.lookup(root, path)?.filter(|node| node.mode.is_blob()))
    }

    /// Puts and removes files. Nothing that the edits do not name is ever replaced: a file where a folder
    /// remains, or the reverse, is a violation. A folder that loses its last file goes with it.
    pub fn edit<'a>(
        &mut self,
        root: Oid,
        edits: impl IntoIterator<Item = (&'a RepoPath, Option<Node>)>,
    ) -> Result<Oid> {
        let edits = edits.into_iter().map(|(path, node)| (path.as_bytes().as_bytes(), 0, node));
        match self.edit_folder(root, edits.collect())? {
            Some(tree) => Ok(tree),
            None => self.add(Kind::Tree, Vec::new()),
        }
    }

    fn edit_folder(&mut self, id: Oid, edits: Vec<Edit<'_>>) -> Result<Option<Oid>> {
        let mut tree = Tree::clone(&*self.tree(id)?);
        let mut files = Vec::new();
        let mut folders: BTreeMap<(&[u8], usize), Vec<Edit>> = BTreeMap::new();
        for (path, start, node) in edits {
            match (path[start..].find_byte(b'/').map(|length| start + length), node) {
                (Some(end), _) => {
                    folders.entry((&path[..end], start)).or_default().push((path, end + 1, node))
                }
                (None, Some(node)) => files.push((path, start, node)),
                (None, None) if tree.get(path[start..].as_bstr()).is_some_and(|old| old.mode.is_tree()) => {}
                (None, None) => drop(tree.remove(path[start..].as_bstr())),
            }
        }
        for ((path, start), edits) in folders {
            let name = path[start..].as_bstr();
            let (folder, other) = match tree.get(name) {
                Some(old) if old.mode.is_tree() => (old.id, false),
                old => (self.empty_tree(), old.is_some()),
            };
            match self.edit_folder(folder, edits)? {
                Some(_) if other => return Err(file_and_folder(path)),
                Some(id) => drop(tree.insert(name.into(), Node::new(EntryKind::Tree, id))),
                None if other => {}
                None => drop(tree.remove(name)),
            }
        }
        for (path, start, node) in files {
            if tree.insert(path[start..].into(), node).is_some_and(|old| old.mode.is_tree()) {
                return Err(file_and_folder(path));
            }
        }
        if tree.is_empty() { Ok(None) } else { self.add_tree(tree).map(Some) }
    }

    fn add_tree(&mut self, tree: Tree) -> Result<Oid> {
        let entries = tree.iter().map(|(name, node)| EntryRef {
            mode: node.mode,
            filename: name.as_bstr(),
            oid: &node.id,
        });
        let mut entries = Vec::from_iter(entries);
        entries.sort();
        let mut data = Vec::new();
        TreeRef { entries }.write_to(&mut data).context("encode a tree")?;
        let id = self.add(Kind::Tree, data)?;
        self.trees.get_mut().insert(id, Rc::new(tree));
        Ok(id)
    }
}

fn file_and_folder(path: &[u8]) -> Error {
    let message =
        "this would be both a file and a folder; remove the one that is there, or choose another name";
    vec![Violation::new(path.as_bstr(), ViolationCode::Collision, message)].into()
}
