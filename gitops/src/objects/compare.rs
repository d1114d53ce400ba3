//! How two trees differ, path by path. Folders with equal ids are never opened.

use std::collections::BTreeMap;

use anteroom_schema::{RepoPath, Result};
use bstr::{BStr, BString, ByteSlice, ByteVec};

use super::{Node, Objects, Oid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Difference {
    pub old: Option<Node>,
    pub new: Option<Node>,
}

impl Objects {
    /// For trees that differ only at valid paths. Any other is a violation.
    pub fn changes(&self, old: Oid, new: Oid) -> Result<BTreeMap<RepoPath, Difference>> {
        let (mut changes, mut violations) = (Vec::new(), Vec::new());
        for (path, difference) in self.compare(old, new, &|_| true)? {
            match RepoPath::from_bytes(path.clone()) {
                Ok(path) => changes.push((path, difference)),
                Err(bad) => violations.push(bad.at(path)),
            }
        }
        if violations.is_empty() { Ok(BTreeMap::from_iter(changes)) } else { Err(violations.into()) }
    }

    pub fn files(&self, tree: Oid) -> Result<impl Iterator<Item = (RepoPath, Node)> + use<>> {
        let added = self.changes(self.empty_tree(), tree)?;
        Ok(added.into_iter().filter_map(|(path, difference)| Some((path, difference.new?))))
    }

    /// A folder that `opens` turns down is listed as one entry, like a file.
    pub fn compare(
        &self,
        old: Oid,
        new: Oid,
        opens: &dyn Fn(&BStr) -> bool,
    ) -> Result<Vec<(BString, Difference)>> {
        let mut differences = Vec::new();
        let mut folders = vec![(BString::default(), old, new)];
        while let Some((prefix, old, new)) = folders.pop() {
            let (old, new) = (self.tree(old)?, self.tree(new)?);
            for name in new.keys().chain(old.keys().filter(|name| !new.contains_key(*name))) {
                let sides = [&old, &new].map(|tree| tree.get(name).copied().map(Node::normal));
                if sides[0] == sides[1] {
                    continue;
                }
                let mut path = prefix.clone();
                path.push_str(name);
                let open = sides.iter().flatten().any(|node| node.mode.is_tree()) && opens(path.as_bstr());
                let is_folder = |node: &Node| open && node.mode.is_tree();
                let [old, new] = sides.map(|side| side.filter(|node| !is_folder(node)));
                if old != new {
                    differences.push((path.clone(), Difference { old, new }));
                }
                if open {
                    let id =
                        |side: Option<Node>| side.filter(is_folder).map_or(self.empty_tree(), |node| node.id);
                    path.push(b'/');
                    folders.push((path, id(sides[0]), id(sides[1])));
                }
            }
        }
        Ok(differences)
    }
}
