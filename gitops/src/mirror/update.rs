//! Brings a mirror to its target's tip, as one more commit on top of the last.

use std::{collections::HashSet, os::unix::ffi::OsStrExt, sync::Arc, time::SystemTime};

use anteroom_hooks::Policy;
use anteroom_schema::{Code, Error, ObjectId, Result, build::Progress};

use super::{
    Base, Mirror, Record,
    filter::{Filter, check_size},
};
use crate::{
    durable, git,
    objects::{Commit, Database, Kind, LooseWriter, Objects, Oid, Person, object_id, oid},
};

/// From this many objects on, starting git to pack them is quicker than syncing each.
const PACK_FROM: usize = 100;

impl Mirror {
    /// The base that shows the target's tip under `policy`. Refuses with `target_changed` if the target's
    /// history was rewritten: that may have been done to remove something that this mirror holds.
    pub fn update(&self, policy: &Policy, progress: &(dyn Fn(Progress) + Sync)) -> Result<Base> {
        self.update_to(|| self.target().tip(), policy, progress)
    }

    /// For a mirror that no job uses: the base that shows a commit of the branch's history.
    pub fn show(&self, policy: &Policy, commit: &ObjectId) -> Result<Base> {
        if !self.target().tip()?.map_or(Ok(false), |tip| self.target().descends(&tip, commit))? {
            let detail = format!("{commit} is not in the history of {}", self.target().branch());
            return Err(Error::new(
                Code::InvalidRequest,
                detail,
                "Choose a commit that the branch still has.",
            ));
        }
        self.update_to(|| Ok(Some(commit.clone())), policy, &drop)
    }

    /// `tip` is asked under the lock, so that a slow update cannot follow a newer one.
    fn update_to(
        &self,
        tip: impl FnOnce() -> Result<Option<ObjectId>>,
        policy: &Policy,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Base> {
        self.0.lfs.limit_to(policy.limits().tree_bytes);
        let mut newest = self.0.newest.lock().expect("nothing panics while holding it");
        let tip = tip()?;
        if let Some(record) = &*newest {
            if record.base.target == tip && record.hiding == *policy.hiding_digest() {
                check_size(policy, record.bytes)?;
                return Ok(record.base.clone());
            }
            if tip.is_none() && record.base.target.is_some() {
                return Err(self.target().lost_branch());
            }
            if self.was_rewritten(&record.base, tip.as_ref())? {
                let hint = "Try again: open jobs are being carried over to the new history.";
                return Err(Error::new(Code::TargetChanged, "the target's history was rewritten", hint));
            }
        }
        let source = self.target().database()?;
        let record = self.add_base(&Filter { source: &source, policy, progress }, tip, newest.as_deref())?;
        record.save(&self.0.folder)?;
        let commit = &record.base.commit;
        for reference in [format!("refs/bases/{commit}"), self.target().reference()] {
            durable::write(&self.0.folder.join("git").join(reference), format!("{commit}\n").as_bytes())?;
        }
        Ok(newest.insert(Arc::new(record)).base.clone())
    }

    pub fn is_rewritten(&self) -> Result<bool> {
        let Some(newest) = self.newest() else { return Ok(false) };
        self.was_rewritten(&newest.base, self.target().tip()?.as_ref())
    }

    fn was_rewritten(&self, since: &Base, tip: Option<&ObjectId>) -> Result<bool> {
        let Some((earlier, tip)) = since.target.as_ref().zip(tip) else { return Ok(false) };
        Ok(!self.target().descends(tip, earlier)?)
    }

    fn add_base(
        &self,
        filter: &Filter<'_>,
        tip: Option<ObjectId>,
        previous: Option<&Record>,
    ) -> Result<Record> {
        let (source, mut objects) = (filter.source.objects(), self.objects());
        let source_tree = source.tree_of(tip.as_ref().map(oid))?;
        let hiding = filter.policy.hiding_digest().clone();
        // A shallow clone may have lost the tree to compare with.
        let earlier = previous.filter(|it| it.hiding == hiding && source.is_on_disk(oid(&it.source_tree)));
        let filtered = filter.run(source_tree, earlier, &objects)?;
        check_size(filter.policy, filtered.bytes)?;

        let earlier_tree = earlier.map_or(objects.empty_tree(), |earlier| oid(&earlier.base.tree));
        let tree = objects.edit(earlier_tree, filtered.edits.iter().map(|(path, node)| (path, *node)))?;
        let commit = objects.add_commit(Commit {
            tree,
            parent: previous.map(|previous| oid(&previous.base.commit)),
            by: Person::ANTEROOM,
            time: SystemTime::now().into(),
            message: "Mirror the target's visible files",
        })?;
        let mut seen = HashSet::new();
        let blobs = filtered.edits.values().flatten().map(|node| node.id).filter(|id| seen.insert(*id));
        let blobs = Vec::from_iter(blobs.filter(|id| previous.is_none() || !objects.is_on_disk(*id)));
        self.copy(blobs, &objects, filter)?;
        Ok(Record {
            base: Base { commit: object_id(commit), tree: object_id(tree), target: tip },
            source_tree: object_id(source_tree),
            hiding,
            bytes: filtered.bytes,
            omissions: filtered.omissions,
            pointers: previous
                .into_iter()
                .flat_map(|it| it.pointers.clone())
                .chain(filtered.pointers)
                .collect(),
            left_out: Default::default(),
        })
    }

    /// Stores the target's `blobs`, and what waits in `objects`.
    fn copy(&self, blobs: Vec<Oid>, objects: &Objects, filter: &Filter<'_>) -> Result<()> {
        let mut writer = LooseWriter::new(&self.objects_folder())?;
        if blobs.len() < PACK_FROM {
            let source = filter.source.objects();
            blobs
                .into_iter()
                .try_for_each(|id| writer.write(id, Kind::Blob, &source.read(id, Kind::Blob)?))?;
            return objects.store(writer);
        }
        (filter.progress)(Progress { step: "Packing files".into(), done: 0, total: None });
        // A folder that hides nothing is the same tree in the target, where git can copy it from.
        let source = filter.source.settled_objects();
        let (shared, made): (Vec<_>, Vec<_>) = objects.pending().partition(|(id, ..)| source.is_on_disk(*id));
        self.pack(shared.iter().map(|(id, ..)| *id).chain(blobs))?;
        made.into_iter().try_for_each(|(id, kind, data)| writer.write(id, kind, data))?;
        writer.finish()
    }

    /// The target is an alternate for this one process. A pack that is not thin holds only the objects named.
    fn pack(&self, ids: impl Iterator<Item = Oid>) -> Result<()> {
        let folder = self.objects_folder();
        let alternate = git::quote(self.target().objects_folder().as_os_str().as_bytes());
        let mut command = self.target().git().command(&self.0.folder.join("git"))?;
        command.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", alternate).args([
            "--git-dir=.",
            "pack-objects",
            "-q",
        ]);
        command.args(["--window=0", "--compression=1", "--delta-base-offset", "objects/pack/pack"]);
        git::run(&mut command, ids.map(|id| format!("{id}\n")).collect::<String>().as_bytes())?;
        durable::sync(&folder.join("pack"))?;
        let database = Database::open(&folder, self.target().hash())?;
        *self.0.database.write().expect("nothing panics while holding it") = database;
        Ok(())
    }
}
