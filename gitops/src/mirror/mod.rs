//! A project's filtered copy of its target: the only thing that jobs borrow from.
//!
//! Anything in `git/` can be fetched by id, so it holds no hidden file, no history of the target and no
//! author's object. What was left out is kept beside it, in `bases/`.

mod files;
mod filter;
mod lfs;
mod packing;
mod record;
mod update;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, RwLock},
};

use anteroom_hooks::Findings;
use anteroom_schema::{Context, ObjectId, Result};
use quick_cache::sync::Cache;
pub(crate) use record::Record;
use serde::{Deserialize, Serialize};

use crate::{
    Target, bare, durable,
    objects::{Database, Difference, Objects, Oid},
};

const CACHED_RECORDS: usize = 16;
const CACHED_FINDINGS: usize = 20_000;

#[derive(Clone)]
pub struct Mirror(Arc<Shared>);

struct Shared {
    folder: PathBuf,
    target: Target,
    /// Replaced whenever the mirror gains a pack.
    database: RwLock<Database>,
    /// The newest base. Its lock lets one update run at a time.
    newest: Mutex<Option<Arc<Record>>>,
    records: Cache<ObjectId, Arc<Record>>,
    findings: Cache<[Option<Oid>; 2], Findings>,
    lfs: lfs::Store,
}

/// A mirror commit that snapshots build on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    pub commit: ObjectId,
    pub tree: ObjectId,
    /// The target's commit that it shows; `None` if the target had none.
    pub target: Option<ObjectId>,
}

impl Mirror {
    /// Creates the mirror if `folder` has none.
    pub fn open(folder: &Path, target: &Target) -> Result<Self> {
        let action = format!("open the mirror at {}", folder.display());
        let folder = std::path::absolute(folder).context(&action)?;
        let git = folder.join("git");
        bare::create(&git, target)?;
        let branch = git.join(target.reference());
        let more = [folder.join("bases"), git.join("objects/pack"), git.join("refs/bases")];
        for path in more.iter().map(PathBuf::as_path).chain(branch.parent()) {
            if !path.is_dir() {
                fs::create_dir_all(path).context(&action)?;
                durable::sync_up_to(path, folder.parent().unwrap_or(&folder))?;
            }
        }
        let newest = match branch.try_exists().context(&action)? {
            true => {
                Some(Record::load(&folder, &fs::read_to_string(branch).context(&action)?.trim().parse()?)?)
            }
            false => None,
        };
        Ok(Self(Arc::new(Shared {
            database: Database::open(&git.join("objects"), target.hash())?.into(),
            folder,
            target: target.clone(),
            newest: newest.map(Arc::new).into(),
            records: Cache::new(CACHED_RECORDS),
            findings: Cache::new(CACHED_FINDINGS),
            lfs: lfs::Store::new(),
        })))
    }

    pub fn target(&self) -> &Target {
        &self.0.target
    }

    pub(crate) fn objects_folder(&self) -> PathBuf {
        self.0.folder.join("git/objects")
    }

    pub(crate) fn objects(&self) -> Objects {
        self.0.database.read().expect("nothing panics while holding it").settled_objects()
    }

    fn newest(&self) -> Option<Arc<Record>> {
        self.0.newest.lock().expect("nothing panics while holding it").clone()
    }

    pub(crate) fn record(&self, base: &Base) -> Result<Arc<Record>> {
        self.0
            .records
            .get_or_insert_with(&base.commit, || Record::load(&self.0.folder, &base.commit).map(Arc::new))
    }

    /// Remembered, so that gating a job's whole change reads only the files that the last patch wrote.
    pub(crate) fn findings(&self, objects: &Objects, difference: Difference) -> Result<Findings> {
        let Difference { old, new } = difference;
        let key = [old, new].map(|side| side.filter(|node| node.mode.is_blob()).map(|node| node.id));
        self.0
            .findings
            .get_or_insert_with(&key, || Ok(Findings::of(&objects.content(old)?, &objects.content(new)?)))
    }
}
