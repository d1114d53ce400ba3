//! The user's real repository and branch. Nothing here writes to one that exists: only landing does.

mod config;
mod create;
mod forge;
mod open;
mod remote;
mod url;
mod watch;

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
pub(crate) use remote::Pushed;
pub use watch::Watch;

use self::{remote::Fetched, url::Url};
use crate::{
    Git, git,
    objects::{Database, Hash, oid},
};

#[derive(Clone)]
pub struct Target {
    repository: Arc<Repository>,
    branch: Arc<Branch>,
}

struct Repository {
    git: Git,
    /// Of a remote target. The rest then describes its cache.
    url: Option<Url>,
    path: PathBuf,
    /// The git folder that all worktrees share.
    common: PathBuf,
    main_checkout: MainCheckout,
    hash: Hash,
    root: Folder,
}

#[derive(Default)]
struct Branch {
    name: String,
    /// Git's last answer for a branch that has no file of its own, and the state of the refs that gave it.
    packed_tip: Mutex<Option<(RefsStamp, Option<ObjectId>)>>,
    /// Its lock lets one process at a time move the branch in a remote target's cache.
    last_fetch: Mutex<Option<Fetched>>,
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
        &self.repository.path
    }

    pub fn branch(&self) -> &str {
        &self.branch.name
    }

    /// Where the path that was opened lies inside the checkout.
    pub fn root(&self) -> &Folder {
        &self.repository.root
    }

    /// The same for every path that leads to this branch of this repository.
    pub fn identity(&self) -> String {
        let place = self.url().map_or_else(|| self.common().display().to_string(), ToString::to_string);
        format!("{place}:{}", self.branch())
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
        let mut known = self.branch.packed_tip.lock().expect("nothing panics while holding it");
        if let Some((_, tip)) = known.as_ref().filter(|(known, _)| *known == stamp) {
            return Ok(tip.clone());
        }
        let answer =
            git::ask(self.command(self.git())?.args(["rev-parse", "-q", "--verify", &self.reference()]))?;
        Ok(known.insert((stamp, answer.and_then(|text| parse(&text)))).1.clone())
    }

    /// Whether `earlier` is in the history of `commit`. Where a shallow clone cannot tell, it is not.
    pub(crate) fn descends(&self, commit: &ObjectId, earlier: &ObjectId) -> Result<bool> {
        if commit == earlier {
            return Ok(true);
        }
        let objects = self.database()?.objects();
        if objects.parent_of(oid(commit))? == Some(oid(earlier)) {
            return Ok(true);
        }
        let is_ancestor = ["merge-base", "--is-ancestor", earlier.as_str(), commit.as_str()];
        Ok(objects.is_on_disk(oid(earlier))
            && git::ask(self.command(self.git())?.args(is_ancestor))?.is_some())
    }

    pub(crate) fn lost_branch(&self) -> Error {
        let detail = format!("the target no longer has the branch {:?}", self.branch());
        let hint = "Ask the operator to restore it, or to add the project again with another branch.";
        Error::new(Code::InvalidRepository, detail, hint)
    }

    /// Another branch of the same repository, which need not exist.
    pub(crate) fn on_branch(&self, name: &str) -> Self {
        Self::new(self.repository.clone(), name.into())
    }

    fn new(repository: Arc<Repository>, name: String) -> Self {
        Self { repository, branch: Arc::new(Branch { name, ..Branch::default() }) }
    }

    fn url(&self) -> Option<&Url> {
        self.repository.url.as_ref()
    }

    pub(crate) fn git(&self) -> &Git {
        &self.repository.git
    }

    /// Git in the repository, but in none of its worktrees.
    pub(crate) fn command(&self, git: &Git) -> Result<Command> {
        let mut command = git.command(self.common())?;
        command.arg("--git-dir=.");
        Ok(command)
    }

    pub(crate) fn common(&self) -> &Path {
        &self.repository.common
    }

    pub(crate) fn main_checkout(&self) -> &MainCheckout {
        &self.repository.main_checkout
    }

    pub(crate) fn hash(&self) -> Hash {
        self.repository.hash
    }

    pub(crate) fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch())
    }

    pub(crate) fn objects_folder(&self) -> PathBuf {
        self.common().join("objects")
    }

    /// Opened for each use, so that the daemon keeps no pack that the user's `git gc` has deleted.
    pub(crate) fn database(&self) -> Result<Database> {
        Database::open(&self.objects_folder(), self.hash())
    }
}
