//! A tree's files in the order of their paths. A page opens only the folders that it shows.

use anteroom_schema::{Folder, RepoPath, Result};
use bstr::{BString, ByteSlice};
use gix::objs::tree::EntryKind;

use crate::objects::{Node, Objects, Oid};

pub(super) struct Walk<'a> {
    objects: &'a Objects,
    first: &'a [u8],
    /// The next is last. A folder's path ends with a slash, and so sorts as its files do.
    ahead: Vec<(BString, Node)>,
}

impl<'a> Walk<'a> {
    /// `tree` is that of `folder`. Files before `first` are passed over.
    pub fn new(objects: &'a Objects, folder: &Folder, tree: Oid, first: Option<&'a RepoPath>) -> Self {
        let prefix =
            folder.path().map(|path| [path.as_bytes().as_bytes(), b"/"].concat()).unwrap_or_default();
        let first = first.map(|path| path.as_bytes().as_bytes()).unwrap_or_default();
        Self { objects, first, ahead: vec![(prefix.into(), Node::new(EntryKind::Tree, tree))] }
    }

    fn advance(&mut self) -> Result<Option<(RepoPath, Node)>> {
        while let Some((path, node)) = self.ahead.pop() {
            let is_behind = path.as_slice() < self.first;
            if node.mode.is_tree() && (!is_behind || self.first.starts_with(&path)) {
                let mut entries = Vec::from_iter(self.objects.tree(node.id)?.iter().map(|(name, node)| {
                    let slash: &[u8] = if node.mode.is_tree() { b"/" } else { b"" };
                    (BString::from([path.as_slice(), name.as_slice(), slash].concat()), node.normal())
                }));
                entries.sort_by(|(one, _), (other, _)| other.cmp(one));
                self.ahead.extend(entries);
            } else if !is_behind {
                return Ok(Some((
                    RepoPath::from_bytes(path.clone()).map_err(|bad| vec![bad.at(path)])?,
                    node,
                )));
            }
        }
        Ok(None)
    }
}

impl Iterator for Walk<'_> {
    type Item = Result<(RepoPath, Node)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose()
    }
}
