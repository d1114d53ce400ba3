//! Names as a file system that ignores letter case and Unicode form sees them.

use anteroom_schema::{Folder, RepoPath};
use bstr::{BString, ByteSlice};
use unicode_normalization::UnicodeNormalization;

use crate::Policy;

impl Policy {
    /// Whether `file` is protected because one of `texts` is in its path below `folder`, as `CLAUDE.md` is for
    /// `claude`, and `Claude.csproj` is not. A template names its files after what a caller gave it.
    pub fn protects_for(&self, file: &RepoPath, folder: &Folder, texts: &[&str]) -> bool {
        let Some(below) = folder.strip(file).filter(|_| self.protects(file)) else { return false };
        let named = fold(below.as_bytes()).to_vec();
        let texts = texts.iter().map(|text| fold(text.as_bytes())).filter(|text| !text.is_empty());
        let unnamed = texts.fold(named.clone(), |path, text| path.replace(text, "x"));
        let protects = |below: &[u8]| folder.join(below).is_ok_and(|path| self.protects(&path));
        // `Directory.Build.props` is protected twice, and its name says more than its extension does.
        let bare = |path: &[u8]| [path.rsplit_once_str(".").map_or(path, |(stem, _)| stem), b".x"].concat();
        !protects(&unnamed) || (protects(&bare(&named)) && !protects(&bare(&unnamed)))
    }
}

/// Two names that could be one file on macOS or Windows fold to the same bytes.
pub(crate) fn fold(name: &[u8]) -> BString {
    if name.is_ascii() {
        return name.to_ascii_lowercase().into();
    }
    let mut folded = BString::default();
    for chunk in <[u8]>::utf8_chunks(name) {
        // The trip through upper case joins what lower case alone keeps apart: 'ſ' and 's', 'ς' and 'σ'.
        let letters = chunk.valid().nfd().filter(|letter| !is_ignored_by_hfs(*letter));
        let letters = letters.flat_map(char::to_lowercase).flat_map(char::to_uppercase);
        folded.extend(letters.flat_map(char::to_lowercase).nfc().collect::<String>().bytes());
        folded.extend(chunk.invalid());
    }
    folded
}

/// Each folder above `path`, outermost first, and then `path` itself.
pub(crate) fn levels(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.find_iter("/").chain([path.len()]).map(|end| &path[..end])
}

fn is_ignored_by_hfs(letter: char) -> bool {
    matches!(letter, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}')
}
