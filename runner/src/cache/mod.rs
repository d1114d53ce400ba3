//! What a worker keeps on disk. Workers may share the folder and may die at any moment, so an entry is made
//! under another name and appears by one rename.

mod blobs;
mod layers;
mod trim;

use std::{
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anteroom_schema::{Context, Result};
pub use blobs::Blobs;
pub use layers::{Claim, Layer, Layers};
pub use trim::{Allowance, InUse};

/// The last is the folder for images.
pub fn open(cache: &Path) -> Result<(Blobs, Layers, PathBuf)> {
    let folder = |name| {
        let folder = std::path::absolute(cache)?.join(name);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map(|()| folder)
    };
    let action = format!("open the worker's cache, {}", cache.display());
    let [blobs, layers, images] = ["blobs", "layers", "images"].map(|name| folder(name).context(&action));
    Ok((Blobs(blobs?.into()), Layers(layers?), images?))
}
