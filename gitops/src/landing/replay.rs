//! Repeats a snapshot's change on the target's real tip, path by path. A tree merge would not do: it carries
//! hidden files along with a renamed folder.

use std::collections::{BTreeMap, HashSet};

use anteroom_hooks::Policy;
use anteroom_schema::{Code, Error, Folder, ObjectId, RepoPath, Result};
use nix::unistd::{AccessFlags, access};

use crate::{
    Base, JobRepo, Snapshot, git,
    objects::{Difference, Kind, LooseWriter, Objects, Oid, oid},
};

pub(super) struct Replay {
    /// The target's, with the new trees in memory.
    pub objects: Objects,
    pub tip: Option<ObjectId>,
    pub tree: Oid,
    pub changes: BTreeMap<RepoPath, Difference>,
}

impl Replay {
    pub fn onto_tip(snapshot: &Snapshot, policy: &Policy, scope: &Folder) -> Result<Self> {
        let mirror = &snapshot.job.mirror;
        let now = mirror.update(policy, &|_| {})?;
        let changes = admitted_changes(snapshot, policy, scope, &now)?;

        let mut objects = mirror.target().database()?.objects();
        let tip_tree = objects.tree_of(now.target.as_ref().map(oid))?;
        for (path, change) in &changes {
            if objects.lookup(tip_tree, path)?.filter(|node| !node.mode.is_tree()) != change.old {
                return Err(target_changed(&format!("has changed {path}")));
            }
        }
        let tree = objects.edit(tip_tree, changes.iter().map(|(path, change)| (path, change.new)))?;
        if objects.changes(tip_tree, tree)? != changes {
            return Err(Error::internal("the landing's diff would differ from the reviewed one"));
        }
        Ok(Self { objects, tip: now.target, tree, changes })
    }

    /// Only the landed commit's objects enter the target: no earlier snapshot, and no mirror commit.
    pub fn store(&self, job: &JobRepo) -> Result<()> {
        let folder = job.mirror.target().objects_folder();
        access(&folder, AccessFlags::W_OK).map_err(|why| {
            git::no_permission(format!("cannot write to {}: {}", folder.display(), why.desc()))
        })?;
        let (source, mut writer) = (job.objects(), LooseWriter::new(&folder)?);
        let blobs: HashSet<Oid> =
            self.changes.values().flat_map(|change| change.new).map(|node| node.id).collect();
        for id in blobs.into_iter().filter(|id| !self.objects.is_on_disk(*id)) {
            writer.write(id, Kind::Blob, &source.read(id, Kind::Blob)?)?;
        }
        self.objects.store(writer)
    }
}

/// The reviewed change, if today's policy admits it and its scope is the same in `now` as in its base.
fn admitted_changes(
    snapshot: &Snapshot,
    policy: &Policy,
    scope: &Folder,
    now: &Base,
) -> Result<BTreeMap<RepoPath, Difference>> {
    let (mirror, base) = (&snapshot.job.mirror, &snapshot.base);
    let (objects, tree) = snapshot.open()?;
    let judge = |base| {
        Ok::<_, Error>(policy.validate(snapshot.proposal(&objects, tree, scope, &*mirror.record(base)?)?))
    };
    if judge(base)??.changes().is_empty() {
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
    objects.changes(oid(&base.tree), tree)
}

pub(super) fn target_changed(how: &str) -> Error {
    let hint =
        "Nothing landed. Make the change again in a new job, which starts from the target as it is now.";
    Error::new(Code::TargetChanged, format!("since the job began, the target {how}"), hint)
}
