//! The folder that holds requests, throwaway repositories and copies of jobs for as long as each is needed.

use std::{
    fs::{self, File, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anteroom_schema::{Context, Result};
use nix::sys::memfd::{MFdFlags, memfd_create};
use quick_cache::sync::Cache;
use tempfile::TempDir;

use super::copy::JobCopy;
use crate::JobRepo;

const KEPT_COPIES: usize = 32;

#[derive(Clone)]
pub struct Inbox {
    folder: PathBuf,
    /// By the job's own folder.
    copies: Arc<Cache<PathBuf, Arc<JobCopy>>>,
}

/// The hook's folder, as seen from a throwaway repository.
pub(super) const HOOKS_PATH: &str = "core.hooksPath=../hooks";

impl Inbox {
    /// Sweeps away what a killed daemon left. `hook` is the shell command that relays a push to this one.
    pub fn open(folder: &Path, hook: &str) -> Result<Self> {
        let open = || -> io::Result<()> {
            match fs::remove_dir_all(folder) {
                // A git that outlived its daemon may still be writing. The next start gets what it leaves.
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty) => {}
                removed => removed?,
            }
            fs::create_dir_all(folder.join("hooks"))?;
            let script = folder.join("hooks/pre-receive");
            fs::write(&script, format!("#!/bin/sh\nexec {hook}\n"))?;
            fs::set_permissions(script, Permissions::from_mode(0o700))
        };
        open().context(format_args!("prepare {}", folder.display()))?;
        Ok(Self { folder: folder.into(), copies: Cache::new(KEPT_COPIES).into() })
    }

    /// It has no name, so not even a crash leaves it behind.
    pub fn file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.folder).context("make a temporary file")
    }

    /// For the little that must get through when the disk is full.
    pub fn file_in_memory(&self) -> Result<File> {
        memfd_create("git", MFdFlags::MFD_CLOEXEC).map(File::from).context("make a temporary file")
    }

    pub(super) fn folder(&self, prefix: &str) -> Result<TempDir> {
        TempDir::with_prefix_in(prefix, &self.folder).context("make a folder for git")
    }

    pub(super) fn copy_of(&self, job: &JobRepo) -> Result<Arc<JobCopy>> {
        self.copies.get_or_insert_with(&job.folder, || JobCopy::new(self, job).map(Arc::new))
    }
}
