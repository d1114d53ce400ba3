//! Saves what the job lacks from a worktree that is about to go.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anteroom_schema::{Context, Result};
use rustix::fs::{AtFlags, Mode, chmodat, fchmod};

use super::Worktree;

impl Worktree {
    /// Its author may have made it unreadable. If this fails, listing it says so.
    pub fn make_readable(&self) {
        let _ = fchmod(&self.disk.top, Mode::RWXU);
    }

    /// Each path that is not as it was last synced, whatever the reason. It needs no daemon.
    pub fn unsynced(&mut self) -> Vec<PathBuf> {
        if self.rescan().is_err() {
            return vec![".".into()];
        }
        let mut paths = BTreeSet::from_iter(self.record.files.keys().chain(self.scan.found.keys()).cloned());
        paths.retain(|path| {
            self.version(path) != Ok(self.record.files.get(path).map(|it| it.version.clone()))
        });
        let paths = paths.iter().map(|path| OsStr::from_bytes(path.as_bytes()).into());
        paths.chain(self.scan.misnamed.keys().cloned()).collect()
    }

    /// Copies the regular files at and below `paths`, as far as `room` bytes go; nothing may be writing to them.
    /// One that fails does not stop the others. No copy is a link or a program, or can make `to` a repository.
    pub fn copy_out(&self, paths: &[PathBuf], to: &Path, mut room: u64) -> Result<()> {
        let (mut pending, mut result) = (paths.to_vec(), Ok(()));
        while let Some(path) = pending.pop() {
            let mut copy = || -> io::Result<()> {
                let folder = self.disk.descend(path.parent().unwrap_or("".as_ref()))?;
                let name = path.file_name().unwrap_or(".".as_ref());
                let metadata = folder.symlink_metadata(name)?;
                if !metadata.is_symlink() {
                    // Its author may have made it unreadable. If this fails, reading it says so.
                    let _ = chmodat(&folder, name, Mode::RWXU, AtFlags::empty());
                }
                if metadata.is_dir() {
                    for entry in folder.read_dir(name)? {
                        pending.extend(
                            Some(entry?.file_name())
                                .filter(|name| name != ".git")
                                .map(|name| path.join(name)),
                        );
                    }
                } else if metadata.is_file() {
                    // Holes and hard links cost the worktree nothing.
                    room = room.checked_sub(metadata.len()).ok_or(io::ErrorKind::FileTooLarge)?;
                    // A bare repository is known by this name, and its config could name a program.
                    let copy =
                        if name == "HEAD" { to.join(&path).with_extension("kept") } else { to.join(&path) };
                    fs::create_dir_all(copy.parent().unwrap_or(to))?;
                    io::copy(&mut folder.open(name)?.take(metadata.len()), &mut File::create(copy)?)?;
                }
                Ok(())
            };
            match copy() {
                // The change was a deletion, or lies behind a link.
                Err(error)
                    if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {}
                copied => {
                    result = result.and(copied.context(format_args!("keep {path:?} in {}", to.display())))
                }
            }
        }
        result
    }
}
