//! Writes that survive a power cut. Neither gix nor a rename syncs anything by itself.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

use anteroom_schema::{Context, Result};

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

/// Syncs `path`, and each folder above it as far as `top`.
pub(crate) fn sync_up_to(path: &Path, top: &Path) -> Result<()> {
    path.ancestors().take_while(|path| path.starts_with(top)).try_for_each(sync)
}
