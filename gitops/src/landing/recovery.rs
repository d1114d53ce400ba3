//! Settles a landing that was interrupted: by `kill -9`, a power cut or an error.

use anteroom_schema::{Code, ObjectId, Result};

use super::{
    Journal,
    branch::LockedBranch,
    progress::Progress,
    site::Site,
    witness::{Note, Witness},
};
use crate::{Target, git, objects::oid};

#[derive(Debug, PartialEq)]
pub enum Recovery {
    Applied {
        commit: ObjectId,
    },
    /// What happened, for the job's page. It names no path of the host.
    NotLanded {
        notice: String,
    },
}

/// An error leaves the landing undecided: keep the journal, and call this again.
pub fn recover(target: &Target, journal: &Journal) -> Result<Recovery> {
    // A repository that is gone gets this call's error, not that of the witness.
    target.tip()?;
    let mut witness = Witness::open(target, journal)?;
    let was_killed = witness.remove_ref_locks(target, journal)?;
    let is_stored = target.database()?.objects().is_on_disk(oid(&journal.new));
    let attempt = (is_stored && target.tip()? == journal.old)
        .then(|| roll_forward(target, journal, &mut witness, was_killed));

    let half_done = witness.files_may_have_changed()?;
    let recovery = match attempt {
        _ if is_stored && has_landed(target, journal)? => {
            target.sync_branch()?;
            Recovery::Applied { commit: journal.new.clone() }
        }
        Some(Err(blocked)) if half_done => return Err(blocked),
        Some(Err(refusal)) => not_landed(&match refusal.code {
            Code::TargetChanged | Code::TargetDirty | Code::TargetBusy => {
                format!("and {refusal}. Nothing moved")
            }
            _ => "and git could not finish it. Nothing moved".into(),
        }),
        _ if half_done => not_landed(
            "and the branch has moved since. Nothing was touched after that, but the job's files may have \
             reached the checkout before, and from there a commit: see `git status` and `git log`",
        ),
        _ => not_landed("and the branch has moved since. Nothing was touched"),
    };
    witness.remove()?;
    Ok(recovery)
}

fn not_landed(what_then: &str) -> Recovery {
    Recovery::NotLanded {
        notice: format!("The change did not land. Its landing was interrupted, {what_then}."),
    }
}

fn has_landed(target: &Target, journal: &Journal) -> Result<bool> {
    match target.tip()? {
        Some(tip) if tip == journal.new => Ok(true),
        Some(tip) => {
            let is_ancestor = ["merge-base", "--is-ancestor", journal.new.as_str(), tip.as_str()];
            Ok(git::ask(target.command(target.git())?.args(is_ancestor))?.is_some())
        }
        None => Ok(false),
    }
}

fn roll_forward(target: &Target, journal: &Journal, witness: &mut Witness, was_killed: bool) -> Result<()> {
    let site = Site::survey(target)?;
    let mut objects = target.database()?.objects();
    let (old, new) =
        (objects.tree_of(journal.old.as_ref().map(oid))?, objects.tree_of(Some(oid(&journal.new)))?);
    let changes = objects.changes(old, new)?;
    let progress = Progress::of(&site, &objects, &changes, witness.files_may_have_changed()?)?;
    if !progress.is_complete() && (was_killed || progress.has_begun()) {
        witness.remove_index_lock(target)?;
    }
    if progress.has_begun() {
        witness.note(&Note::FilesChanged)?;
    } else {
        witness.note(&Note::FilesUnchanged)?;
        site.check_local_work(&objects, &changes)?;
    }
    let branch = LockedBranch::lock(&site, journal, witness)?;
    if !progress.is_complete() {
        let from = progress.resume(&site, &mut objects, old)?;
        site.check_out(Some(from), new, witness)?;
    }
    branch.commit()
}
