//! The data folder's upkeep: the room that it takes, a reserve for a full disk, and what a backup holds still.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use anteroom_runner::disk;
use anteroom_schema::{Code, Context, Error, Result, limits::MIB};
use nix::{fcntl::posix_fallocate, sys::statvfs::statvfs};

use super::{DataFolder, Lock};

/// As much as SQLite's log takes before it starts over.
const RESERVE_BYTES: u64 = 4 * MIB;
const RESERVE: &str = "reserve";

impl DataFolder {
    /// What holds work, besides the database and the artifacts. The rest can be made again.
    pub fn holdings(&self) -> Vec<PathBuf> {
        let all = [self.0.join("projects"), self.0.join("targets"), self.runs()];
        all.into_iter().filter(|folder| folder.symlink_metadata().is_ok()).collect()
    }

    /// Where a restore gathers them.
    pub fn restoring(&self) -> PathBuf {
        self.0.join("restoring")
    }

    /// Less the database and the worker's cache.
    pub fn usage(&self) -> u64 {
        self.holdings()
            .into_iter()
            .chain([self.artifacts(), self.worktrees()])
            .map(|it| disk::usage(&it))
            .sum()
    }

    /// The size of its file system.
    pub fn capacity(&self) -> Result<u64> {
        let found = statvfs(&self.0).context("measure the disk")?;
        // Some file systems do not tell.
        Ok(Some(found.blocks() * found.fragment_size()).filter(|size| *size > 0).unwrap_or(u64::MAX))
    }

    /// Keeps some room back, if there is enough, so that a clean-up can still commit once the disk is full.
    pub fn set_reserve_aside(&self) {
        let reserve = File::create(self.0.join(RESERVE));
        if reserve.is_ok_and(|file| posix_fallocate(&file, 0, RESERVE_BYTES.cast_signed()).is_err()) {
            self.give_up_reserve();
        }
    }

    pub fn give_up_reserve(&self) {
        let _ = fs::remove_file(self.0.join(RESERVE));
    }

    /// For whoever removes what a row names. It is refused while a backup runs.
    pub fn may_remove(&self) -> Result<Lock> {
        let folder = File::open(&self.0).map_err(|error| self.unusable(error))?;
        match folder.try_lock_shared() {
            Err(TryLockError::WouldBlock) => Err(Error::new(
                Code::InUse,
                "a backup is being made, and nothing is removed meanwhile",
                "Try again when `anteroom backup` has ended.",
            )),
            locked => locked.map(|()| Lock { _file: folder }).context("lock the data folder"),
        }
    }

    /// For a backup. It waits for a removal that is under way.
    pub fn stop_removals(&self) -> Result<Lock> {
        wait_for(&self.0)
    }

    /// A landing on a target in the data folder and a backup of it take turns, or the copy's checkout could be
    /// at one commit and its branch at another. `None` for any other path.
    pub fn hold_own_target(&self, path: &Path) -> Result<Option<Lock>> {
        let real = |folder: &Path| folder.canonicalize().ok();
        let Some((target, targets)) = real(path).zip(real(&self.0.join("targets"))) else { return Ok(None) };
        let is_linked = || {
            let mut entries = fs::read_dir(&targets).into_iter().flatten().flatten();
            entries.any(|entry| {
                entry.file_type().is_ok_and(|it| it.is_symlink())
                    && real(&entry.path()).as_ref() == Some(&target)
            })
        };
        (target.parent() == Some(&targets) || is_linked()).then(|| wait_for(path)).transpose()
    }
}

fn wait_for(folder: &Path) -> Result<Lock> {
    let lock = File::open(folder).and_then(|file| file.lock().map(|()| Lock { _file: file }));
    lock.context(format_args!("lock {}", folder.display()))
}
