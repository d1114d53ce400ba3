//! The worktree's files. Every path is opened from a folder's handle, and none through a link.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    os::{
        fd::AsFd,
        unix::{ffi::OsStrExt, fs::fchown},
    },
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anteroom_schema::{Code, Context, Digest, Error, RepoPath, Result};
use cap_std::{
    ambient_authority,
    fs::{Dir, Metadata, MetadataExt},
};
use rustix::fs::{Mode, OFlags, RenameFlags, ResolveFlags, openat2, renameat_with};
use serde::Serialize;

use super::record::Version;

/// The coarsest clock of a file system. A file that is younger may change again and keep its times.
const TICK: Duration = Duration::from_secs(2);

pub(super) const DRAFT_PREFIX: &str = ".anteroom-draft-";

pub(super) struct Disk {
    pub top: Dir,
    pub path: PathBuf,
}

/// A folder's inode, with its birth, as inodes are used again.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct Identity(u64, Option<SystemTime>);

/// It changes when a file does. No program can set the time that it holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    pub size: u64,
    inode: u64,
    changed: SystemTime,
}

impl Disk {
    /// Creates the folder if it is new.
    pub fn open(folder: &Path) -> Result<Self> {
        let open = || -> io::Result<_> {
            fs::create_dir_all(folder)?;
            Ok(Self {
                top: Dir::open_ambient_dir(folder, ambient_authority())?,
                path: folder.canonicalize()?,
            })
        };
        open().map_err(|error| {
            let detail = format!("{} cannot be used: {error}", folder.display());
            Error::new(Code::InvalidRequest, detail, "Name a folder that you may write.")
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn identity(&self) -> Result<Identity> {
        Identity::of(&self.top).context("look at the worktree")
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.top.entries().context("list the worktree")?.next().is_none())
    }

    pub fn descend(&self, folder: &Path) -> io::Result<Dir> {
        folder.iter().try_fold(self.top.try_clone()?, |at, name| open_folder(&at, name))
    }

    /// `allows` judges the size before anything is read.
    pub fn read(
        &self,
        path: &RepoPath,
        allows: impl Fn(u64) -> Result<(), String>,
    ) -> Result<(Vec<u8>, Stamp), String> {
        let allows = |size| allows(size).map_err(io::Error::other);
        read(&self.top, OsStr::from_bytes(path.as_bytes()), allows).map_err(|error| error.to_string())
    }

    /// Puts `new`, with whether it is executable, in the place of `old`. `false` if the file turns out to be
    /// another, which then stays: it is looked at again after the swap, so no save can slip in between.
    pub fn replace(
        &self,
        path: &RepoPath,
        old: Option<&Version>,
        new: Option<(&[u8], bool)>,
    ) -> io::Result<bool> {
        let (folder, name) = (self.folder_of(path, new.is_some())?, name(path));
        let draft = format!("{DRAFT_PREFIX}{:016x}", getrandom::u64().map_err(io::Error::other)?);
        let draft = OsStr::new(&draft);
        let rename = |from, to, how| renameat_with(&folder, from, &folder, to, how).map_err(io::Error::from);
        let (from, to, how) = match (old, new) {
            (_, None) => (name, draft, RenameFlags::NOREPLACE),
            (None, Some(_)) => (draft, name, RenameFlags::NOREPLACE),
            (Some(_), Some(_)) => (draft, name, RenameFlags::EXCHANGE),
        };
        let written = new.map_or(Ok(()), |(content, executable)| write(&folder, draft, content, executable));
        let holds = |name, size: u64, sha256: &Digest| {
            let has_size = |found| if found == size { Ok(()) } else { Err(ErrorKind::InvalidData.into()) };
            read(&folder, name, has_size).is_ok_and(|(content, _)| Digest::of(content) == *sha256)
        };
        let is_old = |name| old.is_none_or(|old| holds(name, old.size, &old.sha256));
        let mut is_replaced = written
            .and_then(|()| if is_old(name) { rename(from, to, how).map(|()| true) } else { Ok(false) });
        if matches!(is_replaced, Ok(true)) && !is_old(draft) {
            rename(to, from, how)?;
            if new.is_some_and(|(content, _)| !holds(draft, content.len() as u64, &Digest::of(content))) {
                return Err(io::Error::other(format!(
                    "a save at that very moment is kept in {}",
                    draft.display()
                )));
            }
            is_replaced = Ok(false);
        }
        // Unless the draft has taken the file's name.
        let _ = folder.remove_file(draft);
        if new.is_none() {
            self.remove_empty_folders(path);
        }
        is_replaced
    }

    fn remove_empty_folders(&self, above: &RepoPath) {
        let remove = |folder: &RepoPath| self.folder_of(folder, false)?.remove_dir(name(folder));
        let _ = above.ancestors().try_for_each(|folder| remove(&folder));
    }

    fn folder_of(&self, path: &RepoPath, create: bool) -> io::Result<Dir> {
        let mut folders = Vec::from_iter(path.ancestors());
        let mut folder = self.top.try_clone()?;
        while let Some(next) = folders.pop() {
            // If this fails, opening it does too.
            let is_new = create && folder.create_dir(name(&next)).is_ok();
            let below = open_folder(&folder, name(&next))?;
            if is_new {
                hand_over(&below, &folder)?;
            }
            folder = below;
        }
        Ok(folder)
    }
}

impl Identity {
    pub(super) fn of(folder: &Dir) -> io::Result<Self> {
        let metadata = folder.dir_metadata()?;
        Ok(Self(metadata.ino(), metadata.created().ok().map(|time| time.into_std())))
    }
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let since =
            Duration::new(file.ctime().try_into().unwrap_or(0), file.ctime_nsec().try_into().unwrap_or(0));
        Self { size: file.len(), inode: file.ino(), changed: UNIX_EPOCH + since }
    }

    pub fn is_settled(&self) -> bool {
        self.changed.elapsed().is_ok_and(|age| age > TICK)
    }
}

pub(super) fn open_folder(parent: &Dir, name: &OsStr) -> io::Result<Dir> {
    open(parent, name, OFlags::DIRECTORY, 0).map(Dir::from_std_file)
}

/// Of a regular file only. Without `NONBLOCK`, opening a FIFO would wait for its writer.
pub(super) fn read(
    folder: &Dir,
    name: &OsStr,
    allows: impl Fn(u64) -> io::Result<()>,
) -> io::Result<(Vec<u8>, Stamp)> {
    let file = open(folder, name, OFlags::NONBLOCK | OFlags::NOCTTY, 0)?;
    let metadata = Metadata::from_file(&file)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    allows(metadata.len())?;
    let mut content = Vec::with_capacity(metadata.len() as usize);
    file.take(metadata.len()).read_to_end(&mut content)?;
    Ok((content, Stamp::of(&metadata)))
}

/// Synced, as a file that a crash left empty would be sent as a save.
fn write(folder: &Dir, name: &OsStr, content: &[u8], executable: bool) -> io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
    let mut file = open(folder, name, flags, if executable { 0o777 } else { 0o666 })?;
    hand_over(&file, folder)?;
    file.write_all(content)?;
    file.sync_data()
}

/// What root makes goes to the folder's owner, who could not change it otherwise.
fn hand_over(new: &impl AsFd, folder: &Dir) -> io::Result<()> {
    let owner = nix::unistd::geteuid().is_root().then(|| folder.dir_metadata()).transpose()?;
    owner.map_or(Ok(()), |owner| fchown(new, Some(owner.uid()), Some(owner.gid())))
}

fn open(folder: &Dir, name: &OsStr, flags: OFlags, mode: u32) -> io::Result<File> {
    let (flags, how) =
        (flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS);
    Ok(openat2(folder, name, flags, Mode::from_raw_mode(mode), how)?.into())
}

fn name(path: &RepoPath) -> &OsStr {
    OsStr::from_bytes(path.name())
}
