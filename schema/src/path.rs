//! The one path type. A `RepoPath` is relative to the repository's top and cannot leave it or name `.git`.

use std::{fmt, str::FromStr};

use bstr::{BStr, BString, ByteSlice};
use gix_validate::path::component;

use crate::{
    text::travels_as_text,
    violation::{Violation, ViolationCode},
};

/// Git names are bytes. As text, a byte that is not UTF-8 reads `\xNN`; no real name holds a backslash.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(BString);

/// The repository's top, or a folder below it: a project's root or a job's scope. As text the top is `""`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Folder(Option<RepoPath>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum BadPath {
    #[strum(to_string = "the path is absolute; give it relative to the repository's top")]
    Absolute,
    #[strum(to_string = "the path has an empty name; remove any doubled or trailing '/'")]
    Empty,
    #[strum(to_string = "the path has a '.' or '..' part; give it relative to the repository's top")]
    Dots,
    #[strum(to_string = "the path has a backslash; separate folders with '/'")]
    Backslash,
    #[strum(to_string = "the path has a control character; choose another name")]
    Control,
    #[strum(to_string = "the path has a name that some file system reads as '.git'; choose another name")]
    DotGit,
}

impl RepoPath {
    pub fn from_bytes(bytes: impl Into<BString>) -> Result<Self, BadPath> {
        let bytes = bytes.into();
        if bytes.starts_with(b"/") {
            return Err(BadPath::Absolute);
        }
        bytes.split_str("/").try_for_each(check_name)?;
        Ok(Self(bytes))
    }

    pub fn as_bytes(&self) -> &BStr {
        self.0.as_bstr()
    }

    pub fn components(&self) -> impl Iterator<Item = &BStr> {
        self.0.split_str("/").map(BStr::new)
    }

    pub fn name(&self) -> &BStr {
        self.0.rsplit_once_str("/").map_or(self.as_bytes(), |(_, name)| name.as_bstr())
    }

    pub fn parent(&self) -> Folder {
        Folder(self.0.rsplit_once_str("/").map(|(parent, _)| Self(parent.into())))
    }

    /// The folders above this path, nearest first, without the top.
    pub fn ancestors(&self) -> impl Iterator<Item = RepoPath> + use<> {
        std::iter::successors(self.parent().0, |path| path.parent().0)
    }
}

fn check_name(name: &[u8]) -> Result<(), BadPath> {
    // Windows' own naming rules stay off: `aux.c` and `a:b` are fine names on Linux.
    let options = component::Options { protect_windows: false, protect_hfs: true, protect_ntfs: true };
    match name {
        b"" => Err(BadPath::Empty),
        b"." | b".." => Err(BadPath::Dots),
        _ if name.contains(&b'\\') => Err(BadPath::Backslash),
        _ if name.chars().any(char::is_control) => Err(BadPath::Control),
        _ => component(name.as_bstr(), None, options).map(drop).map_err(|_| BadPath::DotGit),
    }
}

impl Folder {
    pub const TOP: Self = Self(None);

    /// `None` for the top.
    pub fn path(&self) -> Option<&RepoPath> {
        self.0.as_ref()
    }

    /// `below` is one name or several joined by `/`.
    pub fn join(&self, below: impl AsRef<[u8]>) -> Result<RepoPath, BadPath> {
        let below = RepoPath::from_bytes(below.as_ref())?;
        Ok(match &self.0 {
            None => below,
            Some(folder) => RepoPath(bstr::join("/", [&folder.0, &below.0]).into()),
        })
    }

    /// `path` relative to this folder, if it lies below it.
    pub fn strip(&self, path: &RepoPath) -> Option<RepoPath> {
        self.below(path).map(|rest| RepoPath(rest.into()))
    }

    pub fn contains(&self, path: &RepoPath) -> bool {
        self.below(path).is_some()
    }

    /// Whether `other` is this folder or lies below it.
    pub fn covers(&self, other: &Folder) -> bool {
        self == other || other.path().is_some_and(|path| self.contains(path))
    }

    fn below<'a>(&self, path: &'a RepoPath) -> Option<&'a [u8]> {
        match &self.0 {
            None => Some(&path.0),
            Some(folder) => path.0.strip_prefix(folder.0.as_slice())?.strip_prefix(b"/"),
        }
    }
}

impl From<RepoPath> for Folder {
    fn from(path: RepoPath) -> Self {
        Self(Some(path))
    }
}

impl BadPath {
    pub fn at(self, path: impl fmt::Display) -> Violation {
        Violation::new(path, ViolationCode::InvalidPath, self.to_string())
    }
}

impl std::error::Error for BadPath {}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in <[u8]>::utf8_chunks(&self.0) {
            f.write_str(chunk.valid())?;
            chunk.invalid().iter().try_for_each(|byte| write!(f, "\\x{byte:02x}"))?;
        }
        Ok(())
    }
}

impl FromStr for RepoPath {
    type Err = BadPath;

    fn from_str(text: &str) -> Result<Self, BadPath> {
        let mut pieces = text.split("\\x");
        let mut bytes = Vec::from(pieces.next().unwrap_or_default());
        for piece in pieces {
            let (digits, rest) = piece.split_at_checked(2).ok_or(BadPath::Backslash)?;
            bytes.extend(hex::decode(digits).map_err(|_| BadPath::Backslash)?);
            bytes.extend(rest.bytes());
        }
        let path = Self::from_bytes(bytes)?;
        // Only the escapes that `Display` writes are read, so each path has one spelling.
        if text.contains('\\') && path.to_string() != text { Err(BadPath::Backslash) } else { Ok(path) }
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|path| fmt::Display::fmt(path, f))
    }
}

impl FromStr for Folder {
    type Err = BadPath;

    /// Takes a folder as a shell completes it: `.`, `./src` and `src/` are all fine.
    fn from_str(text: &str) -> Result<Self, BadPath> {
        match text.trim_prefix("./") {
            "" | "." => Ok(Self::TOP),
            "/" => Err(BadPath::Absolute),
            text => text.strip_suffix('/').unwrap_or(text).parse::<RepoPath>().map(Self::from),
        }
    }
}

travels_as_text!(RepoPath);
travels_as_text!(Folder);

#[cfg(test)]
mod tests {
    use super::{BadPath::*, *};

    #[test]
    fn each_bad_path_has_its_reason() {
        for (text, reason) in [
            ("/etc/passwd", Absolute),
            ("", Empty),
            ("a//b", Empty),
            ("a/", Empty),
            ("..", Dots),
            ("a/../b", Dots),
            ("./a", Dots),
            ("a\\b", Backslash),
            ("a\\x2fb", Backslash),
            ("\\xc3\\xa9", Backslash),
            ("a\0b", Control),
            ("a\nb", Control),
            ("a\u{1b}[2J", Control),
            ("a\u{9b}2J", Control),
            (".git", DotGit),
            ("a/.GIT/config", DotGit),
            (".git./x", DotGit),
            (".git /x", DotGit),
            ("GIT~1/x", DotGit),
            (".git::$INDEX_ALLOCATION/x", DotGit),
            (".g\u{200c}it/x", DotGit),
        ] {
            assert_eq!(text.parse::<RepoPath>(), Err(reason), "{text:?}");
        }
    }

    #[test]
    fn other_names_keep_their_spelling() {
        for text in
            ["a", "src/café menu.ts", "aux.c", "a:b", "-rf", "[id].tsx", ".gitignore", "a.", "caf\\xe9.txt"]
        {
            assert_eq!(text.parse::<RepoPath>().unwrap().to_string(), text);
        }
        assert_eq!("caf\\xe9".parse::<RepoPath>().unwrap().as_bytes(), b"caf\xe9".as_bstr());
    }

    #[test]
    fn a_folder_holds_only_what_is_below_it() {
        let web: Folder = "./apps/web/".parse().unwrap();
        assert!(web.contains(&"apps/web/a.ts".parse().unwrap()));
        assert!(!web.contains(&"apps/website/a.ts".parse().unwrap()));
        assert!(!web.contains(&"apps/web".parse().unwrap()));
        assert!(web.covers(&web) && Folder::TOP.covers(&web) && !web.covers(&Folder::TOP));
    }
}
