//! A commit in a job, seen against its base.

mod draft;
mod edits;
mod files;
mod patch;
mod proposal;
mod rollback;
mod series;

use std::{collections::BTreeMap, sync::Arc};

use anteroom_hooks::Policy;
use anteroom_schema::{Folder, ObjectId, RepoPath, Result, exception::Exceptions, violation::Violation};
pub(crate) use draft::{Draft, File};
pub(crate) use files::encode;
pub use patch::{NewSnapshot, Proposed};
pub(crate) use series::Series;
pub use series::{Note, Stored};

use crate::{
    Base, JobRepo,
    objects::{Difference, Objects, Oid, oid},
};

#[derive(Clone)]
pub struct Snapshot {
    pub(crate) job: JobRepo,
    pub(crate) base: Base,
    pub(crate) id: ObjectId,
    pub(crate) exceptions: Arc<Exceptions>,
}

#[derive(Debug)]
pub struct Validation {
    pub violations: Vec<Violation>,
    /// Whether the snapshot's tree is its base's.
    pub empty: bool,
}

impl Snapshot {
    /// The gate passes exactly this set, for this snapshot and for those made from it.
    pub fn with_exceptions(self, exceptions: Exceptions) -> Self {
        Self { exceptions: exceptions.into(), ..self }
    }

    /// The gate over the whole change, and the structure rules.
    pub fn validate(&self, policy: &Policy, scope: &Folder) -> Result<Validation> {
        let (objects, tree) = self.open()?;
        let record = self.job.mirror.record(&self.base)?;
        let verdict = policy.validate(self.proposal(&objects, tree, scope, &record)?);
        Ok(Validation { violations: verdict.err().unwrap_or_default(), empty: tree == oid(&self.base.tree) })
    }

    /// The job's objects, and the snapshot's tree among them.
    pub(crate) fn open(&self) -> Result<(Objects, Oid)> {
        let objects = self.job.objects()?;
        let tree = objects.tree_of(Some(oid(&self.id)))?;
        Ok((objects, tree))
    }

    /// The one account of the change, from which the reviewer's diff, the builds and the landing all start.
    pub(crate) fn differences(&self) -> Result<(Objects, BTreeMap<RepoPath, Difference>)> {
        let (objects, tree) = self.open()?;
        let changes = objects.changes(oid(&self.base.tree), tree)?;
        Ok((objects, changes))
    }
}
