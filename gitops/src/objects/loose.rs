//! Git's loose form of an object, and a durable way to write it. An object gets its name only once its bytes are
//! on the disk, so one that exists can always be trusted.

use std::{
    collections::BTreeSet,
    fs::{self, File, Metadata, Permissions},
    io::{self, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown, lchown},
    path::{Path, PathBuf},
};

use anteroom_schema::{Context, Result};
use gix::{
    objs,
    zlib::{Compression, Inflate, stream::deflate},
};
use nix::{
    fcntl::{PosixFadviseAdvice, posix_fadvise},
    unistd::geteuid,
};
use tempfile::{NamedTempFile, TempPath};

use super::{Kind, Oid};
use crate::durable;

/// Files that are open at once.
const BATCH: usize = 64;
const LONGEST_HEADER: usize = 32;

pub(crate) struct LooseWriter {
    folder: PathBuf,
    /// New files take the folder's owner and permissions, which is what a shared repository needs.
    model: Metadata,
    unsynced: Vec<File>,
    /// Each is removed unless the writer finishes.
    drafts: Vec<(TempPath, Oid)>,
}

/// The folders that have gained a name, which a power cut could still take from them.
#[must_use]
pub(crate) struct Named(BTreeSet<PathBuf>);

pub(crate) fn encode(kind: Kind, data: &[u8]) -> io::Result<Vec<u8>> {
    // Ids are most of a tree, and they do not shrink.
    let effort = if kind == Kind::Tree { Compression::NONE } else { Compression::BEST_SPEED };
    let mut deflated = deflate::Write::new(Vec::new(), effort);
    deflated.write_all(&objs::encode::loose_header(kind, data.len() as u64))?;
    deflated.write_all(data)?;
    deflated.flush()?;
    Ok(deflated.into_inner())
}

/// An object's folder and its file, in an `objects` folder.
pub(crate) fn place(objects: &Path, id: Oid) -> (PathBuf, PathBuf) {
    let name = id.to_string();
    let shard = objects.join(&name[..2]);
    (shard.clone(), shard.join(&name[2..]))
}

/// The object's kind and size.
pub(super) fn header(loose: &[u8]) -> io::Result<(Kind, u64)> {
    let start = inflate(loose, LONGEST_HEADER)?;
    objs::decode::loose_header(&start).map(|(kind, size, _)| (kind, size)).map_err(io::Error::other)
}

pub(super) fn content(loose: &[u8]) -> io::Result<Vec<u8>> {
    let size = header(loose)?.1 as usize;
    let mut whole = inflate(loose, LONGEST_HEADER + size)?;
    whole.drain(..whole.len().saturating_sub(size));
    Ok(whole)
}

fn inflate(loose: &[u8], most: usize) -> io::Result<Vec<u8>> {
    let mut start = vec![0; most];
    let (_, _, length) = Inflate::default().once(loose, &mut start).map_err(io::Error::other)?;
    start.truncate(length);
    Ok(start)
}

impl Named {
    pub fn sync(self) -> Result<()> {
        self.0.iter().try_for_each(|folder| durable::sync(folder))
    }
}

impl LooseWriter {
    pub fn new(folder: &Path) -> Result<Self> {
        let model = folder.metadata().context(format_args!("open {}", folder.display()))?;
        Ok(Self { folder: folder.into(), model, unsynced: Vec::new(), drafts: Vec::new() })
    }

    pub fn write(&mut self, id: Oid, kind: Kind, data: &[u8]) -> Result<()> {
        let (file, path) = self.draft(kind, data).context("write an object")?.into_parts();
        self.unsynced.push(file);
        self.drafts.push((path, id));
        if self.unsynced.len() == BATCH { self.sync_drafts() } else { Ok(()) }
    }

    /// The objects appear in the order in which they were written.
    pub fn finish(self) -> Result<()> {
        self.name()?.sync()
    }

    /// The first half of that, after which git can read them.
    pub fn name(mut self) -> Result<Named> {
        self.sync_drafts()?;
        self.name_drafts().map(Named).context("store an object")
    }

    fn draft(&self, kind: Kind, data: &[u8]) -> io::Result<NamedTempFile> {
        // `git gc` clears away files with this prefix, should a crash leave one.
        let mut draft = NamedTempFile::with_prefix_in("tmp_obj_", &self.folder)?;
        draft.write_all(&encode(kind, data)?)?;
        draft.as_file().set_permissions(Permissions::from_mode(self.model.mode() & 0o444))?;
        if let Some((uid, gid)) = self.other_owner() {
            fchown(&draft, Some(uid), Some(gid))?;
        }
        // This starts the write, so that the syncs of a batch overlap.
        posix_fadvise(&draft, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?;
        Ok(draft)
    }

    fn sync_drafts(&mut self) -> Result<()> {
        self.unsynced.drain(..).try_for_each(|draft| draft.sync_data()).context("store an object")
    }

    fn name_drafts(&mut self) -> io::Result<BTreeSet<PathBuf>> {
        let mut changed_folders = BTreeSet::new();
        for (draft, id) in std::mem::take(&mut self.drafts) {
            let (shard, file) = place(&self.folder, id);
            match fs::create_dir(&shard) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                created => {
                    created?;
                    fs::set_permissions(&shard, self.model.permissions())?;
                    self.other_owner()
                        .into_iter()
                        .try_for_each(|(uid, gid)| lchown(&shard, Some(uid), Some(gid)))?;
                    changed_folders.insert(self.folder.clone());
                }
            }
            draft.persist(file)?;
            changed_folders.insert(shard);
        }
        Ok(changed_folders)
    }

    fn other_owner(&self) -> Option<(u32, u32)> {
        (geteuid().is_root() && self.model.uid() != 0).then(|| (self.model.uid(), self.model.gid()))
    }
}
