//! What the gate needs to know of a file's bytes. It depends on no policy, so it can be worked out once.

mod binary;
mod data_url;
mod private_key;

use std::collections::{HashMap, HashSet};

pub use binary::is_binary;
use bstr::ByteSlice;

/// What a file's new content adds to its old.
#[derive(Clone, Copy, Debug)]
pub struct Findings {
    pub(crate) old_bytes: u64,
    pub(crate) new_bytes: u64,
    pub(crate) added_data_url_bytes: u64,
    pub(crate) adds_private_key: bool,
    pub(crate) conflict_marker_line: Option<usize>,
}

impl Findings {
    /// A side that has no file is empty.
    pub fn of(old: &[u8], new: &[u8]) -> Self {
        let added_urls = added(data_url::all(old), data_url::all(new));
        Self {
            old_bytes: old.len() as u64,
            new_bytes: new.len() as u64,
            added_data_url_bytes: added_urls.map(|url| url.len() as u64).max().unwrap_or(0),
            adds_private_key: added(private_key::all(old), private_key::all(new)).next().is_some(),
            conflict_marker_line: added_marker(old, new),
        }
    }

    pub fn adds_conflict_markers(&self) -> bool {
        self.conflict_marker_line.is_some()
    }
}

pub fn holds_private_key(content: &[u8]) -> bool {
    !private_key::all(content).is_empty()
}

fn added<T: Eq + std::hash::Hash>(
    old: impl IntoIterator<Item = T>,
    new: impl IntoIterator<Item = T>,
) -> impl Iterator<Item = T> {
    let old = HashSet::<T>::from_iter(old);
    new.into_iter().filter(move |item| !old.contains(item))
}

/// The line of the first marker that `old` does not account for.
fn added_marker(old: &[u8], new: &[u8]) -> Option<usize> {
    let mut known: HashMap<&[u8], usize> = HashMap::new();
    conflict_markers(old).for_each(|(_, marker)| *known.entry(marker).or_default() += 1);
    let mut is_known =
        |marker| known.get_mut(marker).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
    conflict_markers(new).find(|(_, marker)| !is_known(*marker)).map(|(number, _)| number)
}

/// With their line numbers. `=======` alone is no marker: it underlines headings.
fn conflict_markers(content: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let is_marker = |line: &[u8]| {
        let rest = line.strip_prefix(b"<<<<<<<").or_else(|| line.strip_prefix(b">>>>>>>"));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(b" "))
    };
    let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
    (1..).zip(content.lines()).filter(move |(_, line)| is_marker(line))
}
