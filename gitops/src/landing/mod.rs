//! Makes an approved change a commit on the target, and fast-forwards to it.
//!
//! [`Landing::prepare`] checks everything and moves nothing. The caller stores the [`Journal`], and then
//! [`Landing::commit`] stores the commit and moves the checkout and the branch. Whatever interrupts that,
//! [`recover`] settles it.

mod branch;
mod checkout;
mod commits;
mod excerpt;
mod local_work;
mod message;
mod progress;
mod push;
mod recovery;
mod replay;
mod signing;
mod site;
mod witness;

use std::{mem, thread};

use anteroom_hooks::Policy;
use anteroom_schema::{Code, Error, Folder, JobId, ObjectId, Result, Timestamp, config::LandingConfig};
pub use recovery::{Recovery, recover};
use serde::{Deserialize, Serialize};

use self::{
    branch::Updater,
    checkout::Checkout,
    commits::Step,
    local_work::Changes,
    replay::{Replay, target_changed},
    site::Site,
    witness::Witness,
};
use crate::{
    Snapshot, Target,
    objects::{Commit, Kind, LooseWriter, Oid, object_id, oid},
};

pub struct Approved<'a> {
    pub job: &'a JobId,
    pub scope: &'a Folder,
    pub message: &'a str,
    pub approver: &'a str,
    pub time: Timestamp,
    pub options: &'a LandingConfig,
    /// The job's snapshots with their summaries, oldest first. Only `keep_snapshots` needs them.
    pub series: &'a [(Snapshot, String)],
}

/// The two commits give every file's old and new hash. Nothing moves until the new one is synced in the target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Journal {
    /// `None` if the branch has no commit.
    pub old: Option<ObjectId>,
    pub new: ObjectId,
    /// How many of the commits up to `new` are the landing's own, beside that one.
    #[serde(default)]
    pub earlier: usize,
    /// For a pull request: the new branch that gets the commit in place of the target's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Landed {
    pub commit: ObjectId,
    /// The new branch, for a pull request.
    pub branch: Option<String>,
    pub pull_request_url: Option<String>,
}

pub struct Landing {
    target: Target,
    site: Site,
    changes: Changes,
    /// The commit's objects, on their way to the disk.
    drafts: LooseWriter,
    journal: Journal,
}

impl Landing {
    pub fn prepare(snapshot: &Snapshot, policy: &Policy, approved: Approved<'_>) -> Result<Self> {
        let target = snapshot.job.mirror.target();
        let branch = approved.options.pull_request.then(|| format!("anteroom/{}", approved.job));
        let (site, replay) = beside(
            || Site::survey(&destination(target, branch.as_deref())),
            || Replay::onto_tip(snapshot, policy, &approved).map(|replay| (replay.draft(target), replay)),
        );
        let ((drafts, mut replay), site) = (replay?, site?);
        site.check_local_work(&replay.objects, &replay.changes)?;
        let mut drafts = drafts?;
        if approved.options.sign {
            mem::replace(&mut drafts, LooseWriter::new(&target.objects_folder())?).finish()?;
        }
        let new = chain(&replay.steps, &replay.tip, &site, &approved, |commit| {
            if approved.options.sign {
                return site.sign(commit);
            }
            let id = replay.objects.add_commit(commit)?;
            drafts.write(id, Kind::Commit, &replay.objects.read(id, Kind::Commit)?).map(|()| id)
        })?;
        let journal = Journal {
            old: replay.tip.filter(|_| branch.is_none()),
            new,
            earlier: replay.steps.len() - 1,
            branch,
        };
        Ok(Self { target: target.clone(), site, changes: replay.changes, drafts, journal })
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// After an error, call [`recover`].
    pub fn commit(self) -> Result<Landed> {
        let Self { target, site, changes, drafts, journal } = self;
        let mut witness = Witness::open(&target, &journal)?;
        let mut said = Vec::new();
        if target.is_remote() {
            drafts.finish()?;
            said = push::push(&site.target, &journal, &mut witness)?;
        } else {
            let start = || (Updater::start(&site, &witness), Checkout::plan(&site, &changes));
            let (named, (git, checkout)) = beside(|| drafts.name(), start);
            let (named, git) = (named?, git?);
            let (stored, branch) = beside(|| named.sync(), || git.lock(&site, &journal, &mut witness));
            let branch = stored.and(branch)?;
            checkout?.finish(branch, &mut witness)?;
        }
        witness.remove()?;
        Ok(journal.landed(&target, &said))
    }
}

impl Journal {
    /// `said` is what a remote target's server printed.
    fn landed(&self, target: &Target, said: &[u8]) -> Landed {
        let pull_request_url = self.branch.as_ref().and_then(|branch| target.pull_request_url(branch, said));
        Landed { commit: self.new.clone(), branch: self.branch.clone(), pull_request_url }
    }

    /// The refusal when the branch is not where the landing expected it.
    fn overtaken(&self) -> Error {
        let Some(branch) = &self.branch else { return target_changed("has gained a commit, a moment ago") };
        let hint = "Nothing landed. Delete or rename that branch, then approve again.";
        Error::new(Code::AlreadyExists, format!("the target has a branch {branch} already"), hint)
    }
}

/// Does `aside`, which mostly waits for git or the disk, while this thread does `work`.
fn beside<A: Send, W>(aside: impl FnOnce() -> A + Send, work: impl FnOnce() -> W) -> (A, W) {
    thread::scope(|scope| {
        let (aside, work) = (scope.spawn(aside), work());
        (aside.join().expect("no step of a landing panics"), work)
    })
}

fn destination(target: &Target, branch: Option<&str>) -> Target {
    branch.map_or_else(|| target.clone(), |branch| target.on_branch(branch))
}

/// Makes a commit of each step, on top of `tip`, and gives the last.
fn chain(
    steps: &[Step],
    tip: &Option<ObjectId>,
    site: &Site,
    approved: &Approved<'_>,
    mut make: impl FnMut(Commit<'_>) -> Result<Oid>,
) -> Result<ObjectId> {
    let mut parent = tip.as_ref().map(oid);
    for (number, step) in (1..).zip(steps) {
        let message = &message::of(step, approved, number == steps.len());
        let (by, time) = (site.config.committer(), approved.time);
        parent = Some(make(Commit { tree: step.tree, parent, by, time, message })?);
    }
    Ok(object_id(parent.expect("a change that is not empty has a step")))
}
