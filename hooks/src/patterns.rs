//! An ordered list of gitignore patterns, blind to letter case and Unicode form.

use std::{collections::HashMap, ffi::OsStr, os::unix::ffi::OsStrExt};

use anteroom_schema::{Code, Error, Result};
use bstr::ByteSlice;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::name::{fold, levels};

pub(crate) struct Patterns {
    matcher: Gitignore,
    /// Where each pattern last stands in the list.
    ranks: HashMap<String, usize>,
}

/// The last pattern that matches a path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Match<'a> {
    pub rank: usize,
    /// Without its `!`.
    pub pattern: &'a str,
    pub negated: bool,
}

impl Patterns {
    /// `key` names the list in errors. Only the lines that `keep` accepts can match.
    pub fn new(key: &str, lines: &[String], keep: impl Fn(&str) -> bool) -> Result<Self> {
        let invalid = |cause: &dyn std::fmt::Display| {
            let hint = "Write one gitignore pattern an entry, such as `secrets/`, `*.sql` or `!docs/a.pem`.";
            Error::new(Code::InvalidConfig, format!("{key}: {cause}"), hint)
        };
        let mut builder = GitignoreBuilder::new(".");
        builder.allow_unclosed_class(false);
        let mut ranks = HashMap::new();
        for (rank, line) in lines.iter().enumerate().filter(|(_, line)| keep(line)) {
            if let Some(fault) = why_it_cannot_match(line) {
                return Err(invalid(&format_args!("{line:?} can match nothing: {fault}")));
            }
            let line = fold(line.as_bytes()).to_string();
            builder.add_line(None, &line).map_err(|cause| invalid(&cause))?;
            ranks.insert(line, rank);
        }
        Ok(Self { matcher: builder.build().map_err(|cause| invalid(&cause))?, ranks })
    }

    /// Looks at the folded `path` alone, not at its folders.
    pub fn last_match(&self, path: &[u8], is_folder: bool) -> Option<Match<'_>> {
        let glob = *self.matcher.matched(OsStr::from_bytes(path), is_folder).inner()?;
        let line = glob.original();
        let pattern = line.trim_prefix('!');
        Some(Match { rank: self.ranks[line], pattern, negated: glob.is_whitelist() })
    }

    /// Whether the folded `path`, or a folder above it, is on the list.
    ///
    /// As in gitignore, `!*.md` takes nothing out of a listed folder. A negation that spells the folder out,
    /// such as `!.vscode/settings.json`, can mean nothing else, and does.
    pub fn covers(&self, path: &[u8], is_folder: bool) -> bool {
        let mut covering: Option<(&[u8], usize)> = None;
        for level in levels(path) {
            match self.last_match(level, is_folder || level.len() < path.len()) {
                Some(found) if !found.negated => covering = Some((level, found.rank)),
                Some(found) => {
                    covering.take_if(|(folder, rank)| found.rank > *rank && is_below(found.pattern, folder));
                }
                None => {}
            }
        }
        covering.is_some()
    }

    /// Whether some negation may take a path out of the folded `folder`.
    pub fn has_exception_in(&self, folder: &[u8]) -> bool {
        let top = levels(folder).next().unwrap_or(folder);
        self.ranks.keys().filter_map(|line| line.strip_prefix('!')).any(|pattern| is_below(pattern, top))
    }
}

fn is_below(pattern: &str, folder: &[u8]) -> bool {
    let rest = pattern.trim_start_matches('/').as_bytes().strip_prefix(folder);
    rest.is_some_and(|rest| rest.len() > 1 && rest.starts_with(b"/"))
}

/// Git passes over such a line in silence. Here it would leave a secret in view.
fn why_it_cannot_match(line: &str) -> Option<&'static str> {
    let pattern = line.trim_prefix('!');
    if pattern.trim_matches('/').is_empty() {
        Some("it is empty")
    } else if line.starts_with('#') {
        Some("a leading '#' starts a comment; write '\\#'")
    } else if pattern.trim() != pattern || pattern.contains(char::is_control) {
        Some("it has a control character, or space around it")
    } else if pattern.contains("//") || pattern.split('/').any(|part| matches!(part, "." | "..")) {
        Some("it has an empty, '.' or '..' part")
    } else if pattern
        .as_bytes()
        .find_iter("\\")
        .any(|at| pattern[at + 1..].starts_with(char::is_alphanumeric))
    {
        Some("folders are separated by '/', not by a backslash")
    } else {
        None
    }
}

/// A pattern that matches `name` literally.
pub(crate) fn escape(name: &str) -> String {
    let escaped = |letter| r"\*?[]{}!#".contains(letter).then_some('\\').into_iter().chain([letter]);
    name.chars().flat_map(escaped).collect()
}
