//! A job's repository: its own objects, and the mirror's on loan. It never borrows from the target, whose hidden
//! files could then be fetched by id. Its head is in the job's row, and it has no file until it has an object.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anteroom_schema::{Context, ObjectId, Result};
use gix::odb::loose;

use crate::{
    Base, Mirror, Snapshot,
    objects::{Hash, Kind, Log, Objects, oid},
};

#[derive(Clone)]
pub struct JobRepo {
    pub(crate) mirror: Mirror,
    pub(crate) folder: PathBuf,
}

impl JobRepo {
    /// Touches no file.
    pub fn at(mirror: &Mirror, folder: &Path) -> Self {
        Self { mirror: mirror.clone(), folder: folder.into() }
    }

    /// Whether the folder is of format 1, a bare repository with loose objects.
    pub fn is_old(folder: &Path) -> bool {
        folder.join("objects").is_dir()
    }

    /// Migrates such a folder. It may be cut off and run again.
    pub fn migrate(folder: &Path) -> Result<()> {
        let (objects, action) = (folder.join("objects"), format!("migrate {}", folder.display()));
        if !Self::is_old(folder) {
            return Ok(());
        }
        // A power cut may have cost the config, but not the objects.
        let is_sha256 = |shard: fs::DirEntry| {
            fs::read_dir(shard.path())
                .into_iter()
                .flatten()
                .flatten()
                .any(|file| file.file_name().len() == 62)
        };
        let has_sha256 = fs::read_dir(&objects).context(&action)?.flatten().any(is_sha256);
        let hash = if has_sha256 { Hash::Sha256 } else { Hash::Sha1 };
        let store = loose::Store::at(&objects, hash);
        for ids in store.iter().collect::<Result<Vec<_>, _>>().context(&action)?.chunks(32) {
            let mut found = Vec::new();
            for id in ids {
                let mut buffer = Vec::new();
                let object = store.try_find(id, &mut buffer).context(&action)?;
                found.extend(object.map(|object| (*id, object.kind, object.data.to_vec())));
            }
            Log::append(folder, hash, found.iter().map(|(id, kind, data)| Ok((*id, *kind, data))))?;
        }
        ["config", "HEAD"].iter().for_each(|name| drop(fs::remove_file(folder.join(name))));
        [folder.join("refs"), objects].iter().try_for_each(|old| remove(old))
    }

    pub fn blob(&self, id: &ObjectId) -> Result<Vec<u8>> {
        // The mirror also serves content that is no git object.
        self.objects()?.find(oid(id), Kind::Blob)?.map_or_else(|| self.mirror.blob(id), Ok)
    }

    /// Touches no file.
    pub fn snapshot(&self, base: &Base, id: &ObjectId) -> Snapshot {
        Snapshot { job: self.clone(), base: base.clone(), id: id.clone(), exceptions: Default::default() }
    }

    pub(crate) fn log(&self) -> Result<Option<Log>> {
        Log::open(&self.folder, self.mirror.target().hash())
    }

    pub(crate) fn objects(&self) -> Result<Objects> {
        Ok(self.mirror.objects().with_own(self.log()?))
    }
}

fn remove(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(gone) if gone.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.context(format_args!("remove {}", folder.display())),
    }
}
