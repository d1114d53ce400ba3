//! A checkout on this machine, as a recipe reads it.

use std::{
    fs,
    io::ErrorKind::{IsADirectory, NotADirectory, NotFound},
    path::Path,
};

use anteroom_schema::{Context, RepoPath, Result};

use super::Files;
use crate::build::tree::native;

pub struct OnDisk<'a> {
    pub top: &'a Path,
    pub paths: Vec<RepoPath>,
}

impl Files for OnDisk<'_> {
    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        match fs::read(self.top.join(native(path))) {
            Err(error) if matches!(error.kind(), NotFound | IsADirectory | NotADirectory) => Ok(None),
            read => read.map(Some).context(format_args!("read {path} in the checkout")),
        }
    }

    fn list(&self) -> Result<Vec<RepoPath>> {
        Ok(self.paths.clone())
    }
}
