//! A job's repository: one branch, its own objects, and the mirror's on loan. It never borrows from the
//! target, whose hidden files could then be fetched by id.

use std::{
    fs,
    io::ErrorKind,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anteroom_schema::{Context, ObjectId, Result};

use crate::{
    Base, Mirror, Snapshot, bare,
    objects::{Kind, Objects, oid},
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

    /// Creates the repository, or repairs it from the job's row. So nothing here needs a sync.
    pub fn create(&self, head: &ObjectId) -> Result<()> {
        bare::create(&self.folder, self.mirror.target())?;
        let lender = [self.mirror.objects_folder().as_os_str().as_bytes(), b"\n"].concat();
        bare::put(&self.objects_folder().join("info/alternates"), &lender)?;
        self.set_head(head)
    }

    pub fn set_head(&self, head: &ObjectId) -> Result<()> {
        bare::put(&self.folder.join(self.mirror.target().reference()), format!("{head}\n").as_bytes())
    }

    pub fn remove(&self) -> Result<()> {
        match fs::remove_dir_all(&self.folder) {
            Err(gone) if gone.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.context(format_args!("remove {}", self.folder.display())),
        }
    }

    pub fn blob(&self, id: &ObjectId) -> Result<Vec<u8>> {
        // The mirror also serves content that is no git object.
        self.objects().find(oid(id), Kind::Blob)?.map_or_else(|| self.mirror.blob(id), Ok)
    }

    /// Touches no file.
    pub fn snapshot(&self, base: &Base, id: &ObjectId) -> Snapshot {
        Snapshot { job: self.clone(), base: base.clone(), id: id.clone(), exceptions: Default::default() }
    }

    pub(crate) fn objects_folder(&self) -> PathBuf {
        self.folder.join("objects")
    }

    pub(crate) fn objects(&self) -> Objects {
        self.mirror.objects().with_own(&self.objects_folder())
    }
}
