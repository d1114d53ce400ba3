//! New snapshots on top of a head. Each passes the gate in memory, and then all are stored or none.

use anteroom_hooks::{Admitted, Policy};
use anteroom_schema::{Code, Error, Folder, ObjectId, Result, Timestamp, exception::Exceptions};

use super::{Draft, Snapshot};
use crate::{
    Base,
    objects::{Commit, Kind, Log, Objects, Oid, Person, object_id, oid},
};

/// What a new snapshot's commit says of itself.
#[derive(Clone, Copy)]
pub struct Note<'a> {
    pub summary: &'a str,
    pub author: &'a str,
    pub time: Timestamp,
}

/// A snapshot whose objects are on the disk. The job's row does not name it yet.
#[derive(Clone, Debug)]
pub struct Stored {
    pub commit: ObjectId,
    pub tree: ObjectId,
    /// Those that its tree still uses.
    pub exceptions: Exceptions,
}

pub(crate) struct Series<'a> {
    /// All that waits here in memory is written by [`Self::store`].
    pub objects: Objects,
    /// The newest snapshot so far. The next is judged with its base and its exceptions.
    pub head: Snapshot,
    policy: &'a Policy,
    scope: &'a Folder,
    admitted: Vec<Stored>,
}

impl Snapshot {
    pub(crate) fn series<'a>(&self, policy: &'a Policy, scope: &'a Folder) -> Result<Series<'a>> {
        Ok(Series { objects: self.job.objects()?, head: self.clone(), policy, scope, admitted: Vec::new() })
    }
}

impl Series<'_> {
    /// One more snapshot, from what `apply` does to the head's files for each of `changes`.
    pub fn add_changes<T>(
        &mut self,
        changes: impl IntoIterator<Item = T>,
        apply: impl FnMut(&mut Draft<'_>, T) -> Result<()>,
        note: Note<'_>,
    ) -> Result<()> {
        let admitted = self.draft(changes, apply, Self::admit)?;
        self.commit(&admitted, None, note)
    }

    /// One more snapshot with `tree`, on `base`. `merged` is a second parent.
    pub fn add_tree(&mut self, base: &Base, tree: Oid, merged: Option<Oid>, note: Note<'_>) -> Result<()> {
        self.head.base = base.clone();
        self.commit(&self.admit(tree)?, merged, note)
    }

    /// One more snapshot, on `base`, from a commit that was made elsewhere and is among `objects`.
    pub fn add_commit(&mut self, base: &Base, commit: Oid) -> Result<()> {
        self.head.base = base.clone();
        self.advance(commit, &self.admit(self.objects.tree_of(Some(commit))?)?);
        Ok(())
    }

    /// Oldest first.
    pub fn store(self) -> Result<Vec<Stored>> {
        let job = &self.head.job;
        Log::append(&job.folder, job.mirror.target().hash(), self.objects.unstored().map(Ok))?;
        Ok(self.admitted)
    }

    /// The same for objects that are borrowed. They are copied one by one, so their size takes no memory.
    pub fn store_borrowed(self, ids: impl Iterator<Item = (Oid, Kind)>) -> Result<Vec<Stored>> {
        let (job, objects) = (&self.head.job, &self.objects);
        let read = |(id, kind)| {
            let data = if id == objects.empty_tree() { Vec::new() } else { objects.read(id, kind)? };
            Ok((id, kind, data))
        };
        let lacking = ids.filter(|(id, _)| !objects.is_on_disk(*id));
        Log::append(&job.folder, job.mirror.target().hash(), lacking.map(read))?;
        Ok(self.admitted)
    }

    /// The newest.
    pub fn store_one(self) -> Result<Stored> {
        self.store()?.pop().ok_or_else(|| Error::internal("no snapshot was made"))
    }

    /// What `judge` says of the resulting tree. A refusal gives its violations and those of `apply` at once.
    pub fn draft<T, Verdict>(
        &mut self,
        changes: impl IntoIterator<Item = T>,
        mut apply: impl FnMut(&mut Draft<'_>, T) -> Result<()>,
        judge: impl FnOnce(&Self, Oid) -> Result<Verdict>,
    ) -> Result<Verdict> {
        let head = self.objects.tree_of(Some(oid(&self.head.id)))?;
        let record = self.head.job.mirror.record(&self.head.base)?;
        let mut draft = Draft::new(&self.objects, head, self.policy, record.left_out());
        let (mut violations, mut mistake) = (Vec::new(), None);
        for change in changes {
            match apply(&mut draft, change) {
                Err(refusal) if refusal.code == Code::PolicyViolation => {
                    violations.extend(refusal.violations)
                }
                Err(error) => drop(mistake.get_or_insert(error)),
                Ok(()) => {}
            }
            // One patch may undo as many files as it changes. Beyond that, the gate's answer is certain.
            if let Some(too_many) = self.policy.too_many_files((draft.touched() + violations.len()) / 2) {
                return Err(vec![too_many].into());
            }
        }
        // A violation comes before a mistake in an operation, which may only be its consequence.
        match draft.into_files().add_to(&mut self.objects, head).and_then(|tree| judge(self, tree)) {
            Ok(verdict) if violations.is_empty() => mistake.map_or(Ok(verdict), Err),
            Err(fault) if fault.code != Code::PolicyViolation => Err(fault),
            verdict => {
                violations.extend(verdict.err().into_iter().flat_map(|refusal| refusal.violations));
                violations.sort_by(|one, other| one.path.cmp(&other.path));
                violations.dedup();
                Err(violations.into())
            }
        }
    }

    pub(super) fn admit(&self, tree: Oid) -> Result<Admitted> {
        self.head.admit_tree(&self.objects, tree, self.policy, self.scope)
    }

    /// Its parent makes the commit unique within the job, even if its tree is not.
    fn commit(&mut self, admitted: &Admitted, merged: Option<Oid>, note: Note<'_>) -> Result<()> {
        let commit = Commit {
            tree: oid(admitted.tree()),
            parent: Some(oid(&self.head.id)),
            by: Person { name: note.author, ..Person::ANTEROOM },
            time: note.time,
            message: note.summary,
        };
        let commit = self.objects.add_merge(commit, merged)?;
        self.advance(commit, admitted);
        Ok(())
    }

    fn advance(&mut self, commit: Oid, admitted: &Admitted) {
        let (commit, exceptions) = (object_id(commit), admitted.exceptions().clone());
        (self.head.id, self.head.exceptions) = (commit.clone(), exceptions.clone().into());
        self.admitted.push(Stored { commit, tree: admitted.tree().clone(), exceptions });
    }
}
