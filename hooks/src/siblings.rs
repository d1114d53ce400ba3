//! What the gate needs to know of the names in one folder. It depends on no policy, so it can be worked out once.

use std::collections::HashMap;

use anteroom_schema::{
    Folder,
    violation::{Violation, ViolationCode},
};
use bstr::ByteSlice;

use crate::name::fold;

#[derive(Clone)]
pub struct Siblings {
    pub(crate) clashes: Vec<Violation>,
}

impl Siblings {
    /// Of the folder's names in the resulting tree, the base has those that are `kept`.
    pub fn of<Name: AsRef<[u8]>>(folder: &Folder, kept: &[Name], added: &[Name]) -> Self {
        let [kept, added] = [kept, added].map(|names| names.iter().map(|name| name.as_ref().as_bstr()));
        let mut taken: HashMap<_, _> = kept.map(|name| (fold(name), name)).collect();
        let clashes = added.filter_map(|name| {
            let other = *taken.entry(fold(name)).or_insert(name);
            let message = || {
                format!(
                    "the name differs from {other:?} only by letter case or Unicode form, so macOS and Windows \
                     would mix them up; use that spelling, or another name"
                )
            };
            (other != name).then(|| match folder.join(name) {
                Ok(path) => Violation::new(path, ViolationCode::NameClash, message()),
                Err(bad) => bad.at(name),
            })
        });
        Self { clashes: clashes.collect() }
    }
}
