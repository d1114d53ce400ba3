//! What a worktree and its job last had in common. It tells a save from a file that has yet to be brought in, and
//! lies where nothing in the worktree can change it.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anteroom_schema::{Code, Context, Digest, Error, JobId, ObjectId, RepoPath, Result};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::disk::Disk;
use crate::parse;

pub(super) struct Record {
    /// `None` until the checkout is complete. It has `files`, but for those in `older`.
    pub snapshot: Option<ObjectId>,
    pub files: BTreeMap<RepoPath, Synced>,
    /// The paths that could not be brought in, each with the last snapshot that had it as `files` does.
    older: BTreeMap<RepoPath, ObjectId>,
    is_saved: bool,
    file: PathBuf,
    _lock: File,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Synced {
    pub version: Version,
    pub executable: bool,
}

/// A file's content, by the name that listings use and the one that patches use.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Version {
    pub blob_id: ObjectId,
    pub sha256: Digest,
    pub size: u64,
}

impl Record {
    /// A record goes by the folder's identity and not its path. Another folder put in its place would otherwise
    /// read as the deletion of every file.
    pub fn open(records: &Path, job: &JobId, disk: &Disk) -> Result<Self> {
        let action = format!("keep the worktree's record in {}", records.display());
        DirBuilder::new().recursive(true).mode(0o700).create(records).context(&action)?;
        if records.canonicalize().context(&action)?.starts_with(disk.path()) {
            let hint = "Name another folder, or another data folder with `--data`.";
            return Err(Error::new(
                Code::InvalidRequest,
                "the data folder would lie inside the checkout",
                hint,
            ));
        }
        let file = records.join(format!("{job}-{:.16}.json", Digest::of_json(&disk.identity()?)));
        let lock =
            File::options().create(true).append(true).open(file.with_extension("lock")).context(&action)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                let detail = format!("another command is syncing {}", disk.path().display());
                return Err(Error::new(
                    Code::InUse,
                    detail,
                    "It sends your saves. Stop it before you start another.",
                ));
            }
            locked => locked.context(&action)?,
        }
        let (snapshot, files, older) = match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Default::default(),
            read => parse::json(&file.display().to_string(), &read.context(&action)?)?,
        };
        Ok(Self { snapshot, files, older, is_saved: true, file, _lock: lock })
    }

    pub fn set(&mut self, path: RepoPath, file: Option<Synced>) {
        self.is_saved = false;
        self.older.remove(&path);
        match file {
            Some(file) => self.files.insert(path, file),
            None => self.files.remove(&path),
        };
    }

    /// Where the version of `path` that both sides started from can be read.
    pub fn source_of(&self, path: &RepoPath) -> Option<&ObjectId> {
        self.older.get(path).or(self.snapshot.as_ref())
    }

    /// Until it is `set`, `path` does not move on with the snapshot that is saved next.
    pub fn leave_behind(&mut self, path: &RepoPath) {
        if let Some(source) = self.source_of(path).cloned() {
            self.older.insert(path.clone(), source);
        }
    }

    pub fn save(&mut self, snapshot: &ObjectId) -> Result<()> {
        if self.is_saved && self.snapshot.as_ref() == Some(snapshot) {
            return Ok(());
        }
        let write = || -> io::Result<_> {
            let mut draft = NamedTempFile::new_in(self.file.parent().unwrap_or(&self.file))?;
            draft.write_all(&serde_json::to_vec(&(snapshot, &self.files, &self.older))?)?;
            draft.as_file().sync_data()?;
            Ok(draft.persist(&self.file)?)
        };
        write().context("write the worktree's record")?;
        (self.snapshot, self.is_saved) = (Some(snapshot.clone()), true);
        Ok(())
    }
}
