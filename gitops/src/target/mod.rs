//! The user's real repository and branch. Nothing here writes to one that exists: only landing does.

mod config;
mod create;
mod open;

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};

use anteroom_schema::{Code, Error, Folder, ObjectId, Result};
use bstr::ByteSlice;
pub(crate) use config::Config;

use crate::{
    Git, git,
    objects::{Database, Hash},
};

#[derive(Clone)]
pub struct Target(Arc<Repository>);

struct Repository {
    git: Git,
    path: PathBuf,
    /// The git folder that all worktrees share.
    common: PathBuf,
    main_checkout: MainCheckout,
    hash: Hash,
    branch: String,
    root: Folder,
    /// Git's last answer for a branch that has no file of its own, and the state of the refs that gave it.
    packed_tip: Mutex<Option<(RefsStamp, Option<ObjectId>)>>,
}

pub(crate) enum MainCheckout {
    At(PathBuf),
    Bare,
    /// `git init --separate-git-dir` leaves no way back from the git folder.
    Unknown,
}

type RefsStamp = [Option<(u64, i64, i64)>; 3];

impl Target {
    /// The top of the checkout, or the bare repository.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub fn branch(&self) -> &str {
        &self.0.branch
    }

    /// Where the path that was opened lies inside the checkout.
    pub fn root(&self) -> &Folder {
        &self.0.root
    }

    /// The same for every path that leads to this branch of this repository.
    pub fn identity(&self) -> String {
        format!("{}:{}", self.0.common.display(), self.0.branch)
    }

    /// `None` while the branch has no commit. Git is started only when packed refs have changed.
    pub fn tip(&self) -> Result<Option<ObjectId>> {
        let parse = |text: &[u8]| text.trim_ascii().to_str().ok()?.parse().ok();
        if let Some(tip) = fs::read(self.common().join(self.reference())).ok().and_then(|text| parse(&text)) {
            return Ok(Some(tip));
        }
        let stamp = ["HEAD", "packed-refs", "reftable/tables.list"].map(|name| {
            let file = self.common().join(name).metadata().ok()?;
            Some((file.ino(), file.ctime(), file.ctime_nsec()))
        });
        if stamp[0].is_none() {
            let hint = "Ask the operator to put it back, or to add the project again from its new place.";
            return Err(Error::new(
                Code::InvalidRepository,
                "the target repository is gone or unreadable",
                hint,
            ));
        }
        let mut known = self.0.packed_tip.lock().expect("nothing panics while holding it");
        if let Some((_, tip)) = known.as_ref().filter(|(known, _)| *known == stamp) {
            return Ok(tip.clone());
        }
        let answer =
            git::ask(self.command(self.git())?.args(["rev-parse", "-q", "--verify", &self.reference()]))?;
        Ok(known.insert((stamp, answer.and_then(|text| parse(&text)))).1.clone())
    }

    pub(crate) fn git(&self) -> &Git {
        &self.0.git
    }

    /// Git in the repository, but in none of its worktrees.
    pub(crate) fn command(&self, git: &Git) -> Result<Command> {
        let mut command = git.command(self.common())?;
        command.arg("--git-dir=.");
        Ok(command)
    }

    pub(crate) fn common(&self) -> &Path {
        &self.0.common
    }

    pub(crate) fn main_checkout(&self) -> &MainCheckout {
        &self.0.main_checkout
    }

    pub(crate) fn hash(&self) -> Hash {
        self.0.hash
    }

    pub(crate) fn reference(&self) -> String {
        format!("refs/heads/{}", self.0.branch)
    }

    pub(crate) fn objects_folder(&self) -> PathBuf {
        self.common().join("objects")
    }

    /// Opened for each use, so that the daemon keeps no pack that the user's `git gc` has deleted.
    pub(crate) fn database(&self) -> Result<Database> {
        Database::open(&self.objects_folder(), self.hash())
    }
}
