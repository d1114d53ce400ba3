//! What a mirror left out of a base. The target still has it, so a job must not write over it.

use std::collections::HashMap;

use anteroom_schema::RepoPath;
use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::name::{fold, levels};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Omission {
    Hidden,
    PrivateKey,
    Symlink,
    Submodule,
    /// The name is no `RepoPath`.
    BadName,
}

/// Every left-out path and every folder above one, by its folded form.
#[derive(Default)]
pub struct LeftOut(HashMap<BString, Vec<Place>>);

#[derive(PartialEq)]
enum Place {
    Entry,
    Folder(BString),
}

impl LeftOut {
    /// Whether a new file at `path` would replace something left out, lie below it, or spell one of its
    /// folders differently.
    pub(crate) fn collides_with(&self, path: &RepoPath) -> bool {
        let path = path.as_bytes();
        levels(path).any(|level| {
            let Some(places) = self.0.get(&fold(level)) else { return false };
            let is_same_folder = |place: &Place| matches!(place, Place::Folder(folder) if folder == level);
            level.len() == path.len() || !places.iter().any(is_same_folder)
        })
    }
}

impl<P: AsRef<[u8]>> FromIterator<P> for LeftOut {
    fn from_iter<I: IntoIterator<Item = P>>(paths: I) -> Self {
        let mut index: HashMap<BString, Vec<Place>> = HashMap::new();
        for path in paths {
            let path = path.as_ref();
            for level in levels(path) {
                let place = if level == path { Place::Entry } else { Place::Folder(level.into()) };
                let places = index.entry(fold(level)).or_default();
                if !places.contains(&place) {
                    places.push(place);
                }
            }
        }
        Self(index)
    }
}
