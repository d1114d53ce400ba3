//! A repository's paths as git and the file system take them.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use anteroom_schema::RepoPath;

/// A path in the quoted form that git reads wherever it takes a list of them.
pub(crate) fn quote(path: &[u8]) -> String {
    let escaped = |byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(*byte)),
        b' '..=b'~' => char::from(*byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", path.iter().map(escaped).collect::<String>())
}

pub(crate) fn on_disk(path: &RepoPath) -> &Path {
    Path::new(OsStr::from_bytes(path.as_bytes()))
}
