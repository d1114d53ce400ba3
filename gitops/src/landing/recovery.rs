//! Settles a landing that was interrupted: by `kill -9`, a power cut or an error.

use anteroom_schema::{Code, ObjectId, Result};

use super::{
    Journal, Landed,
    branch::Updater,
    checkout::Checkout,
    destination,
    local_work::Changes,
    progress::Progress,
    site::Site,
    witness::{Note, Witness},
};
use crate::{Target, durable, objects::oid, target::Pushed};

const MOVED: &str = "and the branch has moved since. Nothing was touched";
const UNSTORED: &str = "before its commit was stored. Nothing moved";

#[derive(Debug, PartialEq)]
pub enum Recovery {
    Applied(Landed),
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
    let settle = if target.is_remote() { settle_push } else { settle_in_place };
    let recovery = settle(target, journal, &mut witness)?;
    witness.remove()?;
    Ok(recovery)
}

fn settle_in_place(project: &Target, journal: &Journal, witness: &mut Witness) -> Result<Recovery> {
    let target = &destination(project, journal.branch.as_deref());
    let was_killed = witness.remove_ref_locks(target, journal)?;
    let is_stored = is_stored(target, journal)?;
    let attempt = (is_stored && target.tip()? == journal.old)
        .then(|| roll_forward(target, journal, witness, was_killed));

    let half_done = witness.files_may_have_changed()?;
    Ok(match attempt {
        _ if has_landed(target, journal, target.tip()?)? => {
            target.sync_branch()?;
            Recovery::Applied(journal.landed(project, b""))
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
        _ if !is_stored => not_landed(UNSTORED),
        _ => not_landed(MOVED),
    })
}

/// Only the server knows what became of a push. While it cannot be asked, the landing stays undecided.
fn settle_push(project: &Target, journal: &Journal, witness: &mut Witness) -> Result<Recovery> {
    if witness.was_refused()? {
        return Ok(Recovery::NotLanded {
            notice: "The change did not land: the server refused the push.".into(),
        });
    }
    let target = &destination(project, journal.branch.as_deref());
    let (mut tip, mut what_then) = (target.fetch_tip()?, MOVED);
    if tip == journal.old && !is_stored(target, journal)? {
        what_then = UNSTORED;
    } else if tip == journal.old {
        match target.push(journal.old.as_ref(), &journal.new, witness.share()?)? {
            Pushed::Accepted { said } => return Ok(Recovery::Applied(journal.landed(project, &said))),
            // The first push may have arrived meanwhile, and so be the reason.
            Pushed::Refused { .. } | Pushed::Unknown(_) => tip = target.fetch_tip()?,
        }
        if tip == journal.old {
            what_then = "and the server did not take a second push. Its branch is as it was";
        }
    }
    Ok(match has_landed(target, journal, tip)? {
        true => Recovery::Applied(journal.landed(project, b"")),
        false => not_landed(what_then),
    })
}

fn not_landed(what_then: &str) -> Recovery {
    Recovery::NotLanded {
        notice: format!("The change did not land. Its landing was interrupted, {what_then}."),
    }
}

fn has_landed(target: &Target, journal: &Journal, tip: Option<ObjectId>) -> Result<bool> {
    tip.map_or(Ok(false), |tip| target.descends(&tip, &journal.new))
}

/// A power cut may have kept a commit, and lost something that it names.
fn is_stored(target: &Target, journal: &Journal) -> Result<bool> {
    let objects = target.database()?.objects();
    let check = || -> Result<()> {
        let mut commit = Some(oid(&journal.new));
        for _ in 0..=journal.earlier {
            let Some(id) = commit else { break };
            commit = objects.parent_of(id)?;
            let changes = objects.changes(objects.tree_of(commit)?, objects.tree_of(Some(id))?)?;
            changes
                .values()
                .flat_map(|change| change.new)
                .try_for_each(|file| objects.size(file.id).map(drop))?;
        }
        Ok(())
    };
    match check() {
        Err(missing) if missing.code == Code::InvalidRepository => Ok(false),
        // A kill may have come before the last sync.
        checked => checked.and_then(|()| durable::sync_disk_of(target.common())).map(|()| true),
    }
}

fn roll_forward(target: &Target, journal: &Journal, witness: &mut Witness, was_killed: bool) -> Result<()> {
    let site = Site::survey(target)?;
    let objects = target.database()?.objects();
    let (old, new) =
        (objects.tree_of(journal.old.as_ref().map(oid))?, objects.tree_of(Some(oid(&journal.new)))?);
    let changes = if site.worktree.is_some() { objects.changes(old, new)? } else { Changes::new() };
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
    let branch = Updater::start(&site, witness)?.lock(&site, journal, witness)?;
    if progress.is_complete() {
        return branch.commit();
    }
    Checkout::plan(&site, &progress.resume(&site)?)?.finish(branch, witness)
}
