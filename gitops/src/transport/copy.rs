//! A job as the bare repository that git serves. It is a copy in the inbox, made when git first asks and then
//! kept up with the job's log, so a job that nobody clones has none.

use std::{path::Path, sync::Mutex};

use anteroom_schema::{ObjectId, Result};
use tempfile::TempDir;

use super::Inbox;
use crate::{JobRepo, bare};

pub(super) struct JobCopy {
    folder: TempDir,
    /// How much of the log it holds.
    copied: Mutex<u64>,
}

impl JobCopy {
    pub fn new(inbox: &Inbox, job: &JobRepo) -> Result<Self> {
        let folder = inbox.folder("job-")?;
        bare::create(folder.path(), job.mirror.target())?;
        bare::borrow(&folder.path().join("objects"), &[&job.mirror.objects_folder()])?;
        Ok(Self { folder, copied: Mutex::default() })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Nothing is synced: no copy outlives its daemon.
    pub fn follow(&self, job: &JobRepo, head: &ObjectId) -> Result<()> {
        let mut copied = self.copied.lock().expect("nothing panics while holding it");
        if let Some(log) = job.log()? {
            *copied = log.export(*copied, |id, loose| {
                let name = id.to_string();
                bare::put(&self.path().join("objects").join(&name[..2]).join(&name[2..]), loose)
            })?;
        }
        bare::put(&self.path().join(job.mirror.target().reference()), format!("{head}\n").as_bytes())
    }
}
