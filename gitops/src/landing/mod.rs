//! Makes an approved change one commit on the target, and fast-forwards to it.
//!
//! [`Landing::prepare`] checks everything and moves nothing. The caller stores the [`Journal`], and then
//! [`Landing::commit`] moves the checkout and the branch. Whatever interrupts that, [`recover`] settles it.

mod branch;
mod checkout;
mod local_work;
mod message;
mod progress;
mod recovery;
mod replay;
mod site;
mod witness;

use std::thread;

use anteroom_hooks::Policy;
use anteroom_schema::{Folder, JobId, ObjectId, Result, Timestamp};
pub use recovery::{Recovery, recover};
use serde::{Deserialize, Serialize};

use self::{branch::LockedBranch, replay::Replay, site::Site, witness::Witness};
use crate::{
    Snapshot,
    objects::{Commit, object_id, oid},
};

pub struct Approved<'a> {
    pub job: &'a JobId,
    pub scope: &'a Folder,
    pub message: &'a str,
    pub approver: &'a str,
    pub time: Timestamp,
}

/// The two commits are synced in the target, and give every file's old and new hash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Journal {
    /// `None` if the branch has no commit.
    pub old: Option<ObjectId>,
    pub new: ObjectId,
}

pub struct Landing {
    site: Site,
    journal: Journal,
}

impl Landing {
    pub fn prepare(snapshot: &Snapshot, policy: &Policy, approved: Approved<'_>) -> Result<Self> {
        let (site, replay) = thread::scope(|scope| {
            let site = scope.spawn(|| Site::survey(snapshot.job.mirror.target()));
            let replay = Replay::onto_tip(snapshot, policy, approved.scope);
            (site.join().expect("a survey does not panic"), replay)
        });
        let (mut replay, site) = (replay?, site?);
        site.check_local_work(&replay.objects, &replay.changes)?;
        let new = replay.objects.add_commit(Commit {
            tree: replay.tree,
            parent: replay.tip.as_ref().map(oid),
            by: site.config.committer(),
            time: approved.time,
            message: &message::with_trailers(&approved, &snapshot.id),
        })?;
        replay.store(&snapshot.job)?;
        Ok(Self { site, journal: Journal { old: replay.tip, new: object_id(new) } })
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// The landed commit. After an error, call [`recover`].
    pub fn commit(self) -> Result<ObjectId> {
        let Self { site, journal } = self;
        let mut witness = Witness::open(&site.target, &journal)?;
        let branch = LockedBranch::lock(&site, &journal, &mut witness)?;
        site.check_out(journal.old.as_ref().map(oid), oid(&journal.new), &mut witness)?;
        branch.commit()?;
        witness.remove()?;
        Ok(journal.new)
    }
}
