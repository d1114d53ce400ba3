//! Entries for `policy.writable` that let jobs edit the kinds of text file that a project already has.

use anteroom_schema::RepoPath;
use bstr::ByteSlice;

use crate::{Policy, patterns::escape};

impl Policy {
    /// The entry that would make `file` writable: its extension, or else its name.
    /// `None` if it needs none, or if another rule has spoken against it.
    pub fn suggest_writable(&self, file: &RepoPath) -> Option<String> {
        if !self.root.contains(file) || self.writable(file).is_some() || self.protects(file) {
            return None;
        }
        let name = file.name().to_str().ok().filter(|name| name.trim() == *name)?;
        Some(match name.rsplit_once('.') {
            Some((_, extension)) if !extension.is_empty() => {
                format!("*.{}", escape(&extension.to_lowercase()))
            }
            _ => escape(name),
        })
    }
}
