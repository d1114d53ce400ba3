//! Turns a patch into the next snapshot: applied in memory, gated, and only then written.

use anteroom_hooks::{Admitted, Policy};
use anteroom_schema::{Code, Error, Folder, ObjectId, Result, Timestamp, api::PatchOperation};

use super::{Snapshot, draft::Draft};
use crate::{
    durable,
    objects::{Commit, LooseWriter, Objects, Person, object_id, oid},
};

pub struct NewSnapshot<'a> {
    pub operations: &'a [PatchOperation],
    pub summary: &'a str,
    pub author: &'a str,
    pub time: Timestamp,
}

/// A snapshot whose objects are on the disk. The job's ref has not moved.
#[derive(Clone, Debug)]
pub struct Stored {
    pub commit: ObjectId,
    pub tree: ObjectId,
}

impl Snapshot {
    pub fn patch(&self, policy: &Policy, scope: &Folder, new: NewSnapshot<'_>) -> Result<Stored> {
        if new.operations.is_empty() {
            return Err(Error::new(
                Code::InvalidRequest,
                "the patch has no operations",
                "Send at least one.",
            ));
        }
        let (mut objects, head) = self.open()?;
        let record = self.job.mirror.record(&self.base)?;
        let mut draft = Draft::new(&objects, head, policy, record.left_out());
        let (mut violations, mut mistake) = (Vec::new(), None);
        for operation in new.operations {
            match draft.apply(operation) {
                Err(refusal) if refusal.code == Code::PolicyViolation => {
                    violations.extend(refusal.violations)
                }
                Err(error) => drop(mistake.get_or_insert(error)),
                Ok(()) => {}
            }
            // One patch may undo as many files as it changes. Beyond that, the gate's answer is certain.
            if let Some(too_many) = policy.too_many_files((draft.touched() + violations.len()) / 2) {
                return Err(vec![too_many].into());
            }
        }
        let verdict = draft.into_files().add_to(&mut objects, head).and_then(|tree| {
            policy.admit(self.proposal(&objects, tree, scope, &record)?).map_err(Error::from)
        });
        // A violation comes before a mistake in an operation, which may only be its consequence.
        match verdict {
            Ok(admitted) if violations.is_empty() => {
                mistake.map_or_else(|| self.store(objects, admitted, new), Err)
            }
            Err(fault) if fault.code != Code::PolicyViolation => Err(fault),
            verdict => {
                violations.extend(verdict.err().into_iter().flat_map(|refusal| refusal.violations));
                violations.sort_by(|one, other| one.path.cmp(&other.path));
                violations.dedup();
                Err(violations.into())
            }
        }
    }

    /// Its parent makes the commit unique within the job, even if its tree is not.
    fn store(&self, mut objects: Objects, admitted: Admitted, new: NewSnapshot<'_>) -> Result<Stored> {
        let commit = objects.add_commit(Commit {
            tree: oid(admitted.tree()),
            parent: Some(oid(&self.id)),
            by: Person { name: new.author, ..Person::ANTEROOM },
            time: new.time,
            message: new.summary,
        })?;
        objects.store(LooseWriter::new(&self.job.objects_folder())?)?;
        if self.id == self.base.commit {
            // The job's first objects: until now, its folder held nothing that a row could not restore.
            self.job.folder.ancestors().take(2).try_for_each(durable::sync)?;
        }
        Ok(Stored { commit: object_id(commit), tree: admitted.tree().clone() })
    }
}
