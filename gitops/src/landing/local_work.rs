//! Refuses a landing that would overwrite what the user has not committed. `read-tree` checks much of this
//! itself, but it writes over ignored files and brings deleted ones back.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    io::ErrorKind,
    path::Path,
};

use anteroom_schema::{Code, Context, Error, Folder, RepoPath, Result};
use bstr::ByteSlice;
use nix::unistd::{AccessFlags, access};

use super::site::Site;
use crate::{
    git::{self, on_disk},
    objects::{Difference, Kind, Objects, Oid},
};

pub(super) type Changes = BTreeMap<RepoPath, Difference>;

impl Site {
    pub fn check_local_work(&self, objects: &Objects, changes: &Changes) -> Result<()> {
        let Some(worktree) = &self.worktree else { return Ok(()) };
        self.refuse_filters(changes)?;
        check_room(&worktree.top, changes)?;
        let (mut missing, mut different) = (Vec::new(), Vec::new());
        for (path, old) in changes.iter().filter_map(|(path, change)| Some((path, change.old?))) {
            match regular_file(&worktree.top.join(on_disk(path))) {
                Some(content) if objects.id_of(Kind::Blob, &content)? == old.id => {}
                Some(_) => different.push((path, old.id)),
                None if kind_of(&worktree.top, path)?.is_none() => missing.push(path),
                None => return Err(dirty(path.as_bytes())),
            }
        }
        self.refuse_edits(&different)?;
        self.refuse_removals(&missing)
    }

    /// Line-ending rules also make a file differ from its blob. `git status` would tell the two apart, but
    /// passes over files that are marked `assume-unchanged`.
    fn refuse_edits(&self, different: &[(&RepoPath, Oid)]) -> Result<()> {
        if different.is_empty() {
            return Ok(());
        }
        let paths: String = different.iter().map(|(path, _)| git::quote(path.as_bytes()) + "\n").collect();
        let ids = git::run(self.git()?.args(["hash-object", "--stdin-paths"]), paths.as_bytes())?;
        let edited =
            different.iter().zip(ids.lines()).find(|((_, old), now)| old.to_string().as_bytes() != *now);
        edited.map_or(Ok(()), |((path, _), _)| Err(dirty(path.as_bytes())))
    }

    /// A sparse checkout also lacks files.
    fn refuse_removals(&self, missing: &[&RepoPath]) -> Result<()> {
        if missing.is_empty() {
            return Ok(());
        }
        let listing = git::run(self.git()?.args(["ls-files", "-z", "-t"]), b"")?;
        let skipped: HashSet<_> =
            listing.split_str("\0").filter_map(|line| line.strip_prefix(b"S ")).collect();
        let removed = missing.iter().find(|path| !skipped.contains(path.as_bytes().as_bytes()));
        removed.map_or(Ok(()), |path| Err(dirty(path.as_bytes())))
    }

    /// With its driver turned off, git would write the file in its stored form; with it on, it could run a
    /// script that the job has just changed.
    fn refuse_filters(&self, changes: &Changes) -> Result<()> {
        let drivers = self.config.filter_drivers();
        if drivers.is_empty() {
            return Ok(());
        }
        let paths = bstr::concat(changes.keys().flat_map(|path| [path.as_bytes().as_bytes(), b"\0"]));
        let answer = git::run(self.git()?.args(["check-attr", "-z", "--stdin", "filter"]), &paths)?;
        let fields = Vec::from_iter(answer.split_str("\0"));
        let Some([path, _, driver]) = fields.as_chunks().0.iter().find(|[_, _, name]| drivers.contains(name))
        else {
            return Ok(());
        };
        let detail = format!(
            "{} has the git filter {:?}, which a landing never runs",
            path.as_bstr(),
            driver.as_bstr()
        );
        let hint = "Leave that file out of the job, or switch the checkout to another branch while it lands.";
        Err(Error::new(Code::Unsupported, detail, hint))
    }
}

/// Nothing may stand where a new file or one of its folders goes, but what the change itself removes.
pub(super) fn check_room(top: &Path, changes: &Changes) -> Result<()> {
    let is_removed = |path: &RepoPath| changes.get(path).is_some_and(|change| change.new.is_none());
    let mut checked = HashSet::new();
    for (path, change) in changes {
        let mut nearest_folder = None;
        for folder in path.ancestors() {
            match kind_of(top, &folder)? {
                Some(kind) if kind.is_dir() => drop(nearest_folder.get_or_insert(top.join(on_disk(&folder)))),
                Some(_) if !is_removed(&folder) => return Err(dirty(folder.as_bytes())),
                _ => {}
            }
        }
        let folder = nearest_folder.unwrap_or(top.into());
        if checked.insert(folder.clone()) && access(&folder, AccessFlags::W_OK).is_err() {
            return Err(git::no_permission(format!("cannot write to the folder that holds {path}")));
        }
        let mut in_the_way = Vec::from_iter(change.old.is_none().then(|| path.clone()));
        while let Some(path) = in_the_way.pop() {
            match kind_of(top, &path)? {
                Some(kind) if kind.is_dir() => {
                    for entry in
                        fs::read_dir(top.join(on_disk(&path))).context("list a folder of the checkout")?
                    {
                        let name = entry.context("list a folder of the checkout")?.file_name();
                        let inside = Folder::from(path.clone()).join(name.as_encoded_bytes());
                        in_the_way.push(inside.map_err(|_| dirty(path.as_bytes()))?);
                    }
                }
                Some(_) if !is_removed(&path) => return Err(dirty(path.as_bytes())),
                _ => {}
            }
        }
    }
    Ok(())
}

pub(super) fn kind_of(top: &Path, path: &RepoPath) -> Result<Option<fs::FileType>> {
    match top.join(on_disk(path)).symlink_metadata() {
        Err(absent) if matches!(absent.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        found => Ok(Some(found.context(format_args!("look at {path} in the checkout"))?.file_type())),
    }
}

pub(super) fn regular_file(path: &Path) -> Option<Vec<u8>> {
    path.symlink_metadata().ok().filter(fs::Metadata::is_file).and_then(|_| fs::read(path).ok())
}

pub(super) fn dirty(path: &[u8]) -> Error {
    let detail =
        format!("the landing would overwrite uncommitted work in the target's checkout: {}", path.as_bstr());
    Error::new(
        Code::TargetDirty,
        detail,
        "Nothing moved. Stash that file or move it away, then approve again.",
    )
}
