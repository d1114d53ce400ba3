//! Dependency layers by key, and the claim that lets one build install while the others wait.

use std::{
    fs::{self, File, TryLockError},
    io::{self, ErrorKind},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use anteroom_schema::{Context, Digest, Result, build::Progress, recipe::Install};
use cap_std::{ambient_authority, fs::Dir};

use super::InUse;
use crate::sandbox::Mount;

const TREE: &str = "tree";
const INDEX: &str = "folders.json";

pub struct Layers(pub(super) PathBuf);

/// An installed tree, of which only the folders of packages are ever mounted.
#[derive(Clone)]
pub struct Layer {
    tree: PathBuf,
    folders: Vec<PathBuf>,
    pub in_use: InUse,
}

/// The right to install one layer. It is a file lock, so it ends with its process.
pub struct Claim {
    lock: File,
    home: PathBuf,
}

impl Layers {
    pub fn get(&self, key: &Digest) -> Result<Option<Layer>> {
        let home = self.0.join(key.as_str());
        let Some(in_use) = InUse::of(&home).context("open a layer")? else { return Ok(None) };
        match fs::read(home.join(INDEX)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            index => {
                let folders =
                    serde_json::from_slice(&index.context("read a layer")?).context("read a layer")?;
                Ok(Some(Layer { tree: home.join(TREE), folders, in_use }))
            }
        }
    }

    /// The claim, or else how far its holder has come.
    pub fn claim(&self, key: &Digest) -> Result<Result<Claim, Option<Progress>>> {
        let home = self.0.join(key.as_str());
        let lock = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(home.with_extension("lock"));
        let lock = lock.context("claim a layer")?;
        match lock.try_lock() {
            Ok(()) => Ok(Ok(Claim { lock, home })),
            Err(TryLockError::WouldBlock) => Ok(Err(serde_json::from_reader(lock).ok())),
            Err(TryLockError::Error(cause)) => Err(cause).context("claim a layer"),
        }
    }
}

impl Claim {
    /// Tells the builds that wait, in any worker.
    pub fn share(&self, progress: &Progress) -> Result<()> {
        let text = serde_json::to_string(progress).context("encode progress")?;
        // The padding covers a longer, earlier text.
        self.lock.write_all_at(format!("{text:200}").as_bytes(), 0).context("note an install's progress")
    }

    /// Publishes the tree that `export` writes to the path it is given.
    pub fn publish(self, install: &Install, export: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let draft = self.home.with_extension("draft");
        // What a killed worker, or someone who was deleting the layer, left behind.
        for remains in [&draft, &self.home].into_iter().filter(|path| path.exists()) {
            fs::remove_dir_all(remains).context("clear an unfinished layer")?;
        }
        fs::create_dir(&draft).context("store a layer")?;
        let published =
            export(&draft.join(TREE)).and_then(|()| self.seal(&draft, install).context("store a layer"));
        if published.is_err() {
            // The likely cause is a full disk, which the draft would keep full.
            let _ = fs::remove_dir_all(&draft);
        }
        published
    }

    fn seal(&self, draft: &Path, install: &Install) -> io::Result<()> {
        let mut folders = Vec::new();
        let tree = Dir::open_ambient_dir(draft.join(TREE), ambient_authority())?;
        find_folders(&tree, Path::new(""), install, &mut folders)?;
        fs::write(draft.join(INDEX), serde_json::to_vec(&folders)?)?;
        nix::unistd::syncfs(&self.lock)?;
        fs::rename(draft, &self.home)
    }
}

/// Lists the folders of packages, and gives each its mount points. No link is followed.
fn find_folders(dir: &Dir, at: &Path, install: &Install, found: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in dir.entries()? {
        let entry = entry?;
        if !entry.file_type()?.is_dir() {
            continue;
        }
        let (below, path) = (entry.open_dir()?, at.join(entry.file_name()));
        if entry.file_name() != *install.folder {
            find_folders(&below, &path, install, found)?;
            continue;
        }
        for scratch in &install.scratch {
            if !below.symlink_metadata(scratch).is_ok_and(|found| found.is_dir()) {
                below.create_dir(scratch)?;
            }
        }
        found.push(path);
    }
    Ok(())
}

impl Layer {
    /// Puts each folder of packages at its place below `tree`.
    pub fn mounts(&self, tree: &Path, install: &Install) -> Vec<Mount> {
        let mut mounts = Vec::new();
        for folder in &self.folders {
            let at = tree.join(folder);
            mounts.push(Mount::ReadOnly { host: self.tree.join(folder), at: at.clone() });
            mounts.extend(install.scratch.iter().map(|scratch| Mount::Writable { at: at.join(scratch) }));
        }
        mounts
    }
}

#[cfg(test)]
mod tests {
    use anteroom_schema::Error;

    use super::*;

    #[test]
    fn a_layer_has_one_installer_and_is_whole_or_absent() {
        let cache = tempfile::tempdir().unwrap();
        let (layers, key) = (Layers(cache.path().into()), Digest::of("key"));
        let install =
            Install { folder: "modules".into(), scratch: vec![".cache".into()], ..Install::default() };
        let write = |tree: &Path, name: &str| {
            fs::create_dir_all(tree.join("app/modules").join(name)).context("write")
        };

        let claim = layers.claim(&key).unwrap().ok().unwrap();
        let progress = Progress { step: "installing".into(), done: 1, total: Some(2) };
        claim.share(&progress).unwrap();
        assert_eq!(layers.claim(&key).unwrap().err(), Some(Some(progress)));
        claim.publish(&install, |tree| write(tree, "half").and(Err(Error::internal("cut off")))).unwrap_err();
        assert!(layers.get(&key).unwrap().is_none());

        write(&cache.path().join(format!("{key}.draft/tree")), "left-by-a-killed-worker").unwrap();
        layers.claim(&key).unwrap().ok().unwrap().publish(&install, |tree| write(tree, "whole")).unwrap();
        let layer = layers.get(&key).unwrap().unwrap();
        assert_eq!(layer.folders, [Path::new("app/modules")]);
        let names =
            fs::read_dir(layer.tree.join("app/modules")).unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(
            names.collect::<std::collections::BTreeSet<_>>(),
            [".cache".into(), "whole".into()].into()
        );
    }
}
