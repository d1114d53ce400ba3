//! Listing, measuring and removing files that other processes may be changing meanwhile.

use std::{
    fs::{self, File},
    io::ErrorKind,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anteroom_schema::{Context, Result};

/// Nothing, for what is not a folder.
pub fn inside(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Empty if it is not text.
pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The room that a file or a folder takes. No link is followed.
pub fn usage(path: &Path) -> u64 {
    let (mut pending, mut bytes) = (vec![path.to_owned()], 0);
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        bytes += found.blocks() * 512;
        pending.extend(found.is_dir().then(|| inside(path)).into_iter().flatten());
    }
    bytes
}

/// The time since it was last written; none if that cannot be told.
pub fn age(path: &Path) -> Duration {
    path.symlink_metadata().ok().and_then(|found| found.modified().ok()?.elapsed().ok()).unwrap_or_default()
}

/// `None` if any process holds a `flock` on it.
pub fn seize(path: &Path) -> Option<File> {
    File::open(path).ok().filter(|file| file.try_lock().is_ok())
}

/// A file or a folder. That it is gone already is no error.
pub fn remove(path: &Path) -> Result<()> {
    let is_folder = path.symlink_metadata().is_ok_and(|found| found.is_dir());
    match if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.context(format_args!("remove {}", path.display())),
    }
}
