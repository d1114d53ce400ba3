//! Repeats a snapshot's change on the target's real tip, path by path. A tree merge would not do: it carries
//! hidden files along with a renamed folder.

use std::collections::HashSet;

use anteroom_hooks::Policy;
use anteroom_schema::{Code, Error, Folder, ObjectId, Result};
use nix::unistd::{AccessFlags, access};

use super::{Approved, commits::Step, local_work::Changes};
use crate::{
    Base, Snapshot, Target, git,
    objects::{Kind, LooseWriter, Objects, Oid, oid},
};

pub(super) struct Replay {
    /// The target's, with the new trees in memory.
    pub objects: Objects,
    pub tip: Option<ObjectId>,
    /// One for each commit, with its tree in the target.
    pub steps: Vec<Step>,
    /// Of all steps together.
    pub changes: Changes,
    job_objects: Objects,
    blobs: HashSet<Oid>,
}

impl Replay {
    pub fn onto_tip(snapshot: &Snapshot, policy: &Policy, approved: &Approved<'_>) -> Result<Self> {
        let mirror = &snapshot.job.mirror;
        let now = mirror.update(policy, &|_| {})?;
        let changes = admitted_changes(snapshot, policy, approved.scope, &now)?;
        let series = if approved.options.keep_snapshots { approved.series } else { &[] };
        let (job_objects, mut steps) = snapshot.steps(series)?;

        let mut objects = mirror.target().database()?.objects();
        let tip_tree = objects.tree_of(now.target.as_ref().map(oid))?;
        let (mut reviewed_before, mut landed_before) = (oid(&snapshot.base.tree), tip_tree);
        let mut blobs = HashSet::new();
        for step in &mut steps {
            if step.snapshot.id != snapshot.id {
                admit_earlier(step, &job_objects, policy, approved.scope, &now)?;
            }
            let so_far = job_objects.changes(oid(&snapshot.base.tree), step.tree)?;
            let landed = apply(&mut objects, tip_tree, &so_far)?;
            if objects.changes(landed_before, landed)? != job_objects.changes(reviewed_before, step.tree)? {
                return Err(Error::internal("the landing's diff would differ from the reviewed one"));
            }
            blobs.extend(so_far.values().flat_map(|change| change.new).map(|node| node.id));
            (reviewed_before, landed_before, step.tree) = (step.tree, landed, landed);
        }
        if objects.changes(tip_tree, landed_before)? != changes {
            return Err(Error::internal("the landing's diff would differ from the one that the gate passed"));
        }
        Ok(Self { objects, tip: now.target, steps, changes, job_objects, blobs })
    }

    /// Begins to store the blobs and trees. Only the landed commits' objects enter the target: no other
    /// snapshot, and no mirror commit.
    pub fn draft(&self, target: &Target) -> Result<LooseWriter> {
        let folder = target.objects_folder();
        access(&folder, AccessFlags::W_OK).map_err(|why| {
            git::no_permission(format!("cannot write to {}: {}", folder.display(), why.desc()))
        })?;
        let mut writer = LooseWriter::new(&folder)?;
        for id in self.blobs.iter().filter(|id| !self.objects.is_on_disk(**id)) {
            writer.write(*id, Kind::Blob, &self.job_objects.read(*id, Kind::Blob)?)?;
        }
        self.objects.unstored().try_for_each(|(id, kind, data)| writer.write(id, kind, data))?;
        Ok(writer)
    }
}

fn apply(objects: &mut Objects, tip_tree: Oid, changes: &Changes) -> Result<Oid> {
    for (path, change) in changes {
        if objects.lookup(tip_tree, path)?.filter(|node| !node.mode.is_tree()) != change.old {
            return Err(target_changed(&format!("has changed {path}")));
        }
    }
    objects.edit(tip_tree, changes.iter().map(|(path, change)| (path, change.new)))
}

/// The reviewed change, if today's policy admits it and its scope is the same in `now` as in its base.
fn admitted_changes(snapshot: &Snapshot, policy: &Policy, scope: &Folder, now: &Base) -> Result<Changes> {
    let (mirror, base) = (&snapshot.job.mirror, &snapshot.base);
    let (objects, tree) = snapshot.open()?;
    let judge = |base| {
        Ok::<_, Error>(policy.validate(snapshot.proposal(&objects, tree, scope, &*mirror.record(base)?)?))
    };
    judge(base)??;
    let changes = objects.changes(oid(&base.tree), tree)?;
    if changes.is_empty() {
        return Err(Error::new(Code::EmptyChange, "the snapshot changes nothing", "Discard the job."));
    }
    if now != base {
        if mirror.scope_tree(now, scope)? != mirror.scope_tree(base, scope)? {
            let place = scope.path().map_or("the repository".into(), |path| format!("{path}/"));
            return Err(target_changed(&format!("has new changes in {place}")));
        }
        // What the target gained may be hidden, and so leave the fingerprint as it was.
        if let Some(violation) = judge(now)?.err().into_iter().flatten().next() {
            return Err(target_changed(&format!("has changed, and now refuses {violation}")));
        }
    }
    Ok(changes)
}

/// What a commit before the last one holds stays in the target's history, so it passes today's gate too.
fn admit_earlier(step: &Step, objects: &Objects, policy: &Policy, scope: &Folder, now: &Base) -> Result<()> {
    let Step { snapshot, tree, .. } = step;
    let record = snapshot.job.mirror.record(now)?;
    policy.admit(snapshot.proposal(objects, *tree, scope, &record)?).map(drop).map_err(|violations| {
        let refusal = Error::from(violations);
        let detail = format!("snapshot {} would land as a commit of its own, but {refusal}", snapshot.id);
        let hint = "Nothing landed. Roll the job back to before that snapshot and make the change again, or ask \
                    the operator to turn off landing.keep_snapshots.";
        Error { detail, hint: hint.into(), ..refusal }
    })
}

pub(super) fn target_changed(how: &str) -> Error {
    let hint =
        "Nothing landed. Refresh the job, which merges the target's new work into it, then approve again.";
    Error::new(Code::TargetChanged, format!("since the job's base, the target {how}"), hint)
}
