//! Gives builds the content of the Git LFS pointers that a base shows, where the target has it already.
//!
//! The content has an id of its own and never enters a repository. So a pointer that an author writes stays
//! the text that it is, whatever it names.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use anteroom_hooks::holds_private_key;
use anteroom_schema::{Digest, ObjectId, RepoPath, Result, limits::Limits, worker::Manifest};
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};

use super::{Base, CACHED_RECORDS, Mirror};
use crate::{
    objects::{object_id, oid},
    target::Config,
};

const LONGEST_POINTER: usize = 1024;
const CACHED_VERDICTS: usize = 100_000;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pointer {
    sha256: Digest,
    size: u64,
    /// What builds ask for it by. It differs from `sha256`, which could also be a git object's id.
    id: ObjectId,
}

pub(super) struct Store {
    folder: OnceLock<PathBuf>,
    /// A tree's content may total this much.
    limit: AtomicU64,
    by_tree: Cache<ObjectId, Arc<[(RepoPath, Pointer)]>>,
    /// By id, inode and change time, so that a file is hashed once.
    verdicts: Cache<(ObjectId, u64, i64, i64), bool>,
}

impl Mirror {
    /// The files of which builds get only the pointer.
    pub fn missing_lfs(&self, base: &Base) -> Result<Vec<RepoPath>> {
        let pointers = self.pointers(&base.tree)?.into_iter();
        Ok(pointers.filter(|(_, usable)| usable.is_none()).map(|(path, _)| path).collect())
    }

    pub(super) fn resolve_pointers(&self, tree: &ObjectId, manifest: &mut Manifest) -> Result<()> {
        for (path, usable) in self.pointers(tree)? {
            if let Some((file, pointer)) = manifest.get_mut(&path).zip(usable) {
                (file.blob, file.size) = (pointer.id, pointer.size);
            }
        }
        Ok(())
    }

    pub(super) fn lfs_content(&self, id: &ObjectId) -> Result<Option<Vec<u8>>> {
        let newest = self.newest();
        let Some(pointer) = newest.iter().flat_map(|it| it.pointers.values()).find(|it| it.id == *id) else {
            return Ok(None);
        };
        let folder = self.lfs_folder()?;
        Ok(self.0.lfs.has(folder, pointer).then(|| pointer.read(folder)).flatten())
    }

    /// Each path of `tree` that holds a pointer, and that pointer if builds can have its content.
    fn pointers(&self, tree: &ObjectId) -> Result<Vec<(RepoPath, Option<Pointer>)>> {
        let Some(newest) = self.newest().filter(|it| !it.pointers.is_empty()) else { return Ok(Vec::new()) };
        let store = &self.0.lfs;
        let all = store.by_tree.get_or_insert_with(tree, || -> Result<_> {
            let files = self.objects().files(oid(tree))?;
            let pointer = |id| newest.pointers.get(&object_id(id)).cloned();
            Ok(files.filter_map(|(path, node)| Some((path, pointer(node.id)?))).collect())
        })?;
        let (folder, mut room) = (self.lfs_folder()?, store.limit.load(Relaxed));
        let judged = all.iter().map(|(path, pointer)| {
            let usable = (pointer.size <= room && store.has(folder, pointer)).then(|| pointer.clone());
            room -= usable.as_ref().map_or(0, |pointer| pointer.size);
            (path.clone(), usable)
        });
        Ok(judged.collect())
    }

    fn lfs_folder(&self) -> Result<&Path> {
        if let Some(folder) = self.0.lfs.folder.get() {
            return Ok(folder);
        }
        let target = self.target();
        let config = Config::read(target.command(target.git())?)?;
        let storage = config.get("lfs.storage").map_or(OsStr::new("lfs"), |path| OsStr::from_bytes(path));
        Ok(self.0.lfs.folder.get_or_init(|| target.common().join(storage).join("objects")))
    }
}

impl Store {
    pub fn new() -> Self {
        Self {
            folder: OnceLock::new(),
            limit: Limits::default().tree_bytes.into(),
            by_tree: Cache::new(CACHED_RECORDS),
            verdicts: Cache::new(CACHED_VERDICTS),
        }
    }

    pub fn limit_to(&self, bytes: u64) {
        self.limit.store(bytes, Relaxed);
    }

    fn has(&self, folder: &Path, pointer: &Pointer) -> bool {
        let Ok(file) = pointer.file(folder).metadata() else { return false };
        let key = (pointer.id.clone(), file.ino(), file.ctime(), file.ctime_nsec());
        let judge = || pointer.read(folder).map(|content| !holds_private_key(&content)).ok_or(());
        file.is_file()
            && file.len() == pointer.size
            && self.verdicts.get_or_insert_with(&key, judge) == Ok(true)
    }
}

impl Pointer {
    pub(super) fn parse(content: &[u8]) -> Option<Self> {
        let fields = content.strip_prefix(b"version https://git-lfs.github.com/spec/v1")?;
        let fields = str::from_utf8(fields).ok().filter(|_| content.len() <= LONGEST_POINTER)?;
        let field = |start| fields.lines().find_map(|line| line.strip_prefix(start));
        let sha256: Digest = field("oid sha256:")?.parse().ok()?;
        let id = Digest::of(format!("lfs\0{sha256}")).as_str().parse().ok()?;
        Some(Self { sha256, size: field("size ")?.parse().ok()?, id })
    }

    fn file(&self, folder: &Path) -> PathBuf {
        let name = self.sha256.as_str();
        folder.join(&name[..2]).join(&name[2..4]).join(name)
    }

    fn read(&self, folder: &Path) -> Option<Vec<u8>> {
        fs::read(self.file(folder)).ok().filter(|content| Digest::of(content) == self.sha256)
    }
}
