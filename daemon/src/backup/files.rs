//! Copies the data folder's repositories while git and the daemon write to them.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    path::{Path, PathBuf},
};

use anteroom_runner::disk::name;
use anteroom_schema::{Context, Result};
use tar::HeaderMode;

use super::{FILES, Writer};
use crate::data::DataFolder;

impl<W: Write> Writer<W> {
    pub(super) fn add_data_folder(&mut self, data: &DataFolder) -> Result<()> {
        for path in data.holdings() {
            let below = Path::new(FILES).join(path.file_name().unwrap_or_default());
            self.add_tree(data, &path, &below, &mut HashSet::new())?;
        }
        Ok(())
    }

    /// False if it is gone. A file that grows meanwhile is copied as far as it reached when it was opened.
    pub(super) fn add_file(&mut self, path: &Path, to: &Path) -> Result<bool> {
        let mut copy = || -> io::Result<()> {
            let file = File::open(path)?;
            let (found, mut header) = (file.metadata()?, tar::Header::new_gnu());
            header.set_metadata_in_mode(&found, HeaderMode::Complete);
            // Only the tail of an append that failed is ever cut off, and zeros there are read as the same.
            self.tar.append_data(&mut header, to, file.chain(io::repeat(0)).take(found.len()))
        };
        unless_gone(copy(), path).map(|copied| copied.is_some())
    }

    /// False if anything went away before it was copied.
    fn add_tree(
        &mut self,
        data: &DataFolder,
        path: &Path,
        to: &Path,
        done: &mut HashSet<PathBuf>,
    ) -> Result<bool> {
        let Some(mut found) = unless_gone(path.symlink_metadata(), path)? else { return Ok(false) };
        if found.is_symlink() && may_be_moved(to) {
            found = path.metadata().context(format_args!("follow the link {}", path.display()))?;
        }
        let is_passing = is_passing(to, found.is_file());
        let is_new = !is_passing && done.insert(path.into());
        if found.is_file() && is_new {
            return self.add_file(path, to);
        }
        let mut header = tar::Header::new_gnu();
        header.set_metadata_in_mode(&found, HeaderMode::Complete);
        if found.is_symlink() && is_new {
            let link = path.read_link().and_then(|leads_to| self.tar.append_link(&mut header, to, leads_to));
            return unless_gone(link, path).map(|copied| copied.is_some());
        }
        if !found.is_dir() || is_passing {
            return Ok(true);
        }
        if is_new {
            unless_gone(self.tar.append_data(&mut header, to, io::empty()), path)?;
        }
        let _no_landing = if may_be_moved(to) { data.hold_own_target(path)? } else { None };
        loop {
            let names = fs::read_dir(path).and_then(|all| all.map(|entry| Ok(entry?.file_name())).collect());
            let Some::<Vec<_>>(mut names) = unless_gone(names, path)? else { return Ok(false) };
            // What names a thing is copied before that thing, which was written first.
            let late = ["packed-refs", "objects", "bases"];
            names.sort_by_key(|name| late.iter().position(|late| name == late));
            let mut is_whole = true;
            for name in names {
                is_whole &= self.add_tree(data, &path.join(&name), &to.join(&name), done)?;
            }
            // Objects go away only when git has put them in a pack, which another round finds.
            if is_whole || name(path) != "objects" {
                return Ok(is_whole);
            }
        }
    }
}

/// An operator may have put these on another disk, and left a link. Any deeper link is content.
fn may_be_moved(path: &Path) -> bool {
    let is_in = |folder: &str| path.parent() == Some(&Path::new(FILES).join(folder));
    path.parent() == Some(Path::new(FILES)) || is_in("projects") || is_in("targets")
}

/// Locks and drafts, which mean nothing elsewhere, and the one file with a full path: a job of format 1 had it.
fn is_passing(path: &Path, is_file: bool) -> bool {
    let is_ours = path.starts_with(Path::new(FILES).join("projects"));
    let in_git = is_ours || path.iter().any(|part| part == ".git");
    let is_draft =
        path.iter().count() == 3 && [".new-", ".live-"].iter().any(|it| name(path).starts_with(it));
    is_draft
        || (in_git && is_file && name(path).ends_with(".lock"))
        || (is_ours && path.ends_with("objects/info/alternates"))
}

fn unless_gone<T>(result: io::Result<T>, path: &Path) -> Result<Option<T>> {
    match result {
        Err(gone) if gone.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some).context(format_args!("back up {}", path.display())),
    }
}
