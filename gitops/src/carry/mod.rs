//! Carries a change onto another base: a refresh, a replay into a new mirror, or a revert.
//!
//! It goes path by path, with three versions of each file. A tree merge would not do: it moves files along
//! with their folders, and so could move what a job cannot see.

mod folders;
mod markers;
mod paths;
mod settle;
mod text;
mod withhold;

use std::collections::BTreeMap;

use anteroom_hooks::Policy;
use anteroom_schema::{Folder, ObjectId, RepoPath, Result, api::PatchOperation, exception::Exceptions};
pub(crate) use text::merge_text;

use crate::{
    Base, JobRepo, Note, Snapshot, Stored,
    objects::{Kind, Node, Objects, Oid, oid},
};

#[derive(Debug)]
pub struct Carried {
    pub stored: Stored,
    /// The files that hold markers, new ones or those of an earlier refresh.
    pub conflicts: Vec<RepoPath>,
    /// Whether every changed path has the same old and new content as before.
    pub identical: bool,
    /// What was left out until a reviewer grants it. It applies to the new snapshot.
    pub ask_again: Vec<PatchOperation>,
    /// What was left out because the platform wrote it, on a file that has changed since.
    pub redo: Vec<RepoPath>,
    /// What was left out because it can no longer pass.
    pub dropped: Vec<RepoPath>,
}

/// What becomes of one changed file: at most a new version at one path, and a removal at another. It is
/// carried whole or not at all, so that half a rename never loses a file.
#[derive(Clone)]
struct Step {
    /// Its paths in the change that is carried.
    names: Vec<RepoPath>,
    write: Option<(RepoPath, Node)>,
    remove: Option<RepoPath>,
}

struct Carry<'a> {
    /// Both repositories', and every attempt at a merge. Nothing is stored from here but the result's files.
    objects: Objects,
    /// The change is the difference between these two trees.
    from: Oid,
    to: Oid,
    /// The snapshot that has the change, if the author can still read it afterwards.
    earlier: Option<&'a ObjectId>,
    /// The parent of the new snapshot, with the new base and the exceptions that may still hold.
    parent: Snapshot,
    policy: &'a Policy,
    scope: &'a Folder,
    redo: Vec<RepoPath>,
    dropped: Vec<RepoPath>,
}

impl Snapshot {
    /// The new base is the second parent, so that the author's clone can `git pull`.
    pub fn refresh(&self, onto: &Base, policy: &Policy, scope: &Folder, note: Note<'_>) -> Result<Carried> {
        let mut carry = self.carry(&self.job, onto, policy, scope)?;
        (carry.parent.id, carry.earlier) = (self.id.clone(), Some(&self.id));
        let steps = carry.steps()?;
        carry.finish(steps, note)
    }

    /// Moves the change into a fresh repository of a new mirror, less all that the new mirror does not show.
    pub fn replay(
        &self,
        into: &JobRepo,
        onto: &Base,
        policy: &Policy,
        scope: &Folder,
        note: Note<'_>,
    ) -> Result<Carried> {
        let mut carry = self.carry(into, onto, policy, scope)?;
        let steps = carry.steps()?;
        let steps = carry.withhold(steps, self)?;
        carry.finish(steps, note)
    }

    /// The inverse change, as the first snapshot of `into`.
    pub fn revert(
        &self,
        into: &JobRepo,
        onto: &Base,
        policy: &Policy,
        scope: &Folder,
        note: Note<'_>,
    ) -> Result<Carried> {
        let mut carry = self.clone().with_exceptions(Exceptions::new()).carry(into, onto, policy, scope)?;
        (carry.from, carry.to) = (carry.to, carry.from);
        let steps = carry.steps()?;
        carry.finish(steps, note)
    }

    fn carry<'a>(
        &self,
        into: &JobRepo,
        onto: &Base,
        policy: &'a Policy,
        scope: &'a Folder,
    ) -> Result<Carry<'a>> {
        let (source, to) = self.open()?;
        Ok(Carry {
            objects: into.objects()?.borrowing(source),
            from: oid(&self.base.tree),
            to,
            earlier: None,
            parent: Snapshot { exceptions: self.exceptions.clone(), ..into.snapshot(onto, &onto.commit) },
            policy,
            scope,
            redo: Vec::new(),
            dropped: Vec::new(),
        })
    }
}

impl Carry<'_> {
    fn finish(mut self, steps: Vec<Step>, note: Note<'_>) -> Result<Carried> {
        let (steps, ask_again) = self.settle(steps)?;
        let mut series = self.parent.series(self.policy, self.scope)?;
        for (_, node) in steps.iter().flat_map(|step| &step.write) {
            series.objects.add(Kind::Blob, self.objects.read(node.id, Kind::Blob)?)?;
        }
        let tree = series.objects.edit(self.base(), edits(&steps))?;
        let changes = series.objects.changes(self.base(), tree)?;
        let mut conflicts = Vec::new();
        for (path, difference) in &changes {
            if self.parent.job.mirror.findings(&series.objects, *difference)?.adds_conflict_markers() {
                conflicts.push(path.clone());
            }
        }
        let identical = changes == self.objects.changes(self.from, self.to)?;
        series.add_tree(&self.parent.base, tree, Some(oid(&self.parent.base.commit)), note)?;
        self.dropped.sort();
        let Self { redo, dropped, .. } = self;
        Ok(Carried { stored: series.store_one()?, conflicts, identical, ask_again, redo, dropped })
    }

    /// The new base's tree.
    fn base(&self) -> Oid {
        oid(&self.parent.base.tree)
    }

    fn in_base(&self, path: &RepoPath) -> Result<Option<Node>> {
        self.objects.file(self.base(), path)
    }

    /// Whether today's policy hides a file that an earlier base showed.
    fn is_hidden(&self, path: &RepoPath, content: &[u8]) -> bool {
        self.policy.hides_name(path) || self.policy.hides_content(path, content)
    }
}

fn edits(steps: &[Step]) -> BTreeMap<&RepoPath, Option<Node>> {
    let removed = steps.iter().flat_map(|step| &step.remove).map(|path| (path, None));
    let written = steps.iter().flat_map(|step| &step.write).map(|(path, node)| (path, Some(*node)));
    removed.chain(written).collect()
}
