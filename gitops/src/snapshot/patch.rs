//! Turns a patch into the next snapshot, or tells a reviewer what it would do if it were granted.

use std::collections::BTreeMap;

use anteroom_hooks::Policy;
use anteroom_schema::{
    Code, Error, Folder, RepoPath, Result, Timestamp,
    api::{DiffFile, PatchOperation},
    exception::Exact,
};

use super::{Draft, Note, Series, Snapshot, Stored};
use crate::{
    Hunks,
    objects::{Kind, object_id, oid},
};

pub struct NewSnapshot<'a> {
    pub operations: &'a [PatchOperation],
    pub summary: &'a str,
    pub author: &'a str,
    pub time: Timestamp,
}

#[derive(Debug)]
pub struct Proposed {
    /// The protected or unlisted paths.
    pub needs: BTreeMap<RepoPath, Exact>,
    /// From the head to the result. A needed path is shown from the base, as a grant covers all of that.
    pub files: Vec<DiffFile>,
}

impl Snapshot {
    pub fn patch(&self, policy: &Policy, scope: &Folder, new: NewSnapshot<'_>) -> Result<Stored> {
        let NewSnapshot { operations, summary, author, time } = new;
        let mut series = self.series(policy, scope)?;
        let note = Note { summary, author, time };
        series.add_changes(some(operations)?, |draft, operation| draft.apply(operation), note)?;
        series.store_one()
    }

    /// The verdict of [`Self::patch`], with nothing stored.
    pub fn check(&self, policy: &Policy, scope: &Folder, operations: &[PatchOperation]) -> Result<()> {
        let apply = |draft: &mut Draft<'_>, operation| draft.apply(operation);
        self.series(policy, scope)?.draft(some(operations)?, apply, Series::admit).map(drop)
    }

    /// Writes nothing, and refuses all that a grant could not allow.
    pub fn propose(
        &self,
        policy: &Policy,
        scope: &Folder,
        operations: &[PatchOperation],
    ) -> Result<Proposed> {
        let record = self.job.mirror.record(&self.base)?;
        let mut series = self.series(policy, scope)?;
        let (tree, needs) = series.draft(
            some(operations)?,
            |draft, operation| draft.apply(operation),
            |series, tree| {
                Ok((tree, policy.needed_grants(self.proposal(&series.objects, tree, scope, &record)?)?))
            },
        )?;
        let objects = &series.objects;
        let mut shown = objects.changes(objects.tree_of(Some(oid(&self.id)))?, tree)?;
        let from_base = objects.changes(oid(&self.base.tree), tree)?;
        shown.extend(from_base.into_iter().filter(|(path, _)| needs.contains_key(path)));
        let files = objects.diff(shown, Hunks::All, &self.exceptions)?;
        Ok(Proposed { needs, files })
    }

    /// The change from the base to `content`, as an exception records it.
    pub fn exact(&self, path: &RepoPath, content: &[u8]) -> Result<Exact> {
        let objects = self.job.objects()?;
        let old = objects.file(oid(&self.base.tree), path)?.map(|node| object_id(node.id));
        Ok(Exact { old, new: Some(object_id(objects.id_of(Kind::Blob, content)?)) })
    }
}

fn some(operations: &[PatchOperation]) -> Result<&[PatchOperation]> {
    match operations {
        [] => Err(Error::new(Code::InvalidRequest, "the patch has no operations", "Send at least one.")),
        _ => Ok(operations),
    }
}
