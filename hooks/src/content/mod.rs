//! What the gate needs to know of a file's bytes. It depends on no policy, so it can be worked out once.

mod data_url;
mod private_key;

use std::collections::HashSet;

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
        let new_markers = Vec::from_iter(conflict_markers(new));
        let adds_markers = !new_markers.is_empty() && new_markers.len() > conflict_markers(old).count();
        Self {
            old_bytes: old.len() as u64,
            new_bytes: new.len() as u64,
            added_data_url_bytes: added_urls.map(|url| url.len() as u64).max().unwrap_or(0),
            adds_private_key: added(private_key::all(old), private_key::all(new)).next().is_some(),
            conflict_marker_line: adds_markers.then(|| new_markers[0]),
        }
    }
}

/// Git calls a file binary for one NUL, which an author could put in a comment to keep a source file out of
/// the diff. Real binary formats are full of control bytes.
pub fn is_binary(content: &[u8]) -> bool {
    let is_control = |byte: &&u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    content.contains(&0) && content.iter().filter(is_control).count() * 25 >= content.len()
}

pub(crate) fn holds_private_key(content: &[u8]) -> bool {
    !private_key::all(content).is_empty()
}

fn added<T: Eq + std::hash::Hash>(old: Vec<T>, new: Vec<T>) -> impl Iterator<Item = T> {
    let old = HashSet::<T>::from_iter(old);
    new.into_iter().filter(move |item| !old.contains(item))
}

/// Line numbers. `=======` alone is no marker: it underlines headings.
fn conflict_markers(content: &[u8]) -> impl Iterator<Item = usize> {
    let is_marker = |line: &[u8]| {
        let rest = line.strip_prefix(b"<<<<<<<").or_else(|| line.strip_prefix(b">>>>>>>"));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(b" "))
    };
    let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
    (1..).zip(content.lines()).filter(move |(_, line)| is_marker(line)).map(|(number, _)| number)
}
