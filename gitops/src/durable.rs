//! Writes that survive a power cut. Neither gix nor a rename syncs anything by itself.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use anteroom_schema::{Context, Result};
use nix::{fcntl::OFlag, unistd::syncfs};

/// Replaces `path` whole. Each file has one writer, so git's own name for the draft is free.
pub(crate) fn write(path: &Path, content: &[u8]) -> Result<()> {
    let draft = path.with_added_extension("lock");
    let written = File::create(&draft).and_then(|mut file| {
        file.write_all(content)?;
        file.sync_data()?;
        fs::rename(&draft, path)
    });
    written.context(format_args!("write {}", path.display()))?;
    path.parent().into_iter().try_for_each(sync)
}

/// Syncs a file, or a folder's list of names.
pub(crate) fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).context(format_args!("sync {}", path.display()))
}

/// The same in a folder of the user's, who may have put anything there since. What cannot be opened is passed over.
pub(crate) fn sync_if_there(path: &Path) -> Result<()> {
    let opened =
        File::options().read(true).custom_flags((OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits()).open(path);
    opened.map_or(Ok(()), |file| file.sync_all()).context(format_args!("sync {}", path.display()))
}

/// Syncs the whole file system that holds `path`.
pub(crate) fn sync_disk_of(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| Ok(syncfs(file)?)).context(format_args!("sync {}", path.display()))
}

/// Syncs `path`, and each folder above it as far as `top`.
pub(crate) fn sync_up_to(path: &Path, top: &Path) -> Result<()> {
    path.ancestors().take_while(|path| path.starts_with(top)).try_for_each(sync)
}
