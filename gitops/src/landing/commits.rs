//! The commits that a snapshot lands as when its project keeps snapshots. Review and landing both start here,
//! and no policy has a say, so the two cannot differ.
//!
//! Each snapshot's change is repeated on the head's base. One that does not merge cleanly there, or has
//! conflict markers, joins the next. Work that the job went back on is left out.

use std::mem;

use anteroom_schema::{Code, ObjectId, RepoPath, Result, api::DiffFile};

use crate::{
    Hunks, Snapshot,
    carry::merge_text,
    diff::count_listed,
    objects::{Difference, Kind, Node, Objects, Oid, oid},
};

pub(super) struct Step {
    /// The snapshot that it comes from, seen against the head's base.
    pub snapshot: Snapshot,
    pub summary: String,
    pub tree: Oid,
}

impl Snapshot {
    /// Each commit's snapshot, message and diff. `series` is the job's timeline, oldest first.
    pub fn commits(
        &self,
        series: &[(Snapshot, String)],
        hunks: Hunks<'_>,
    ) -> Result<Vec<(ObjectId, String, Vec<DiffFile>)>> {
        let (objects, steps) = self.steps(series)?;
        let (mut before, mut listed) = (oid(&self.base.tree), 0);
        let describe = |Step { snapshot, summary, tree }| {
            let changes = objects.changes(mem::replace(&mut before, tree), tree)?;
            let files = objects.diff(changes, hunks, &snapshot.exceptions)?;
            count_listed(&mut listed, &files)?;
            Ok((snapshot.id, summary, files))
        };
        steps.into_iter().map(describe).collect()
    }

    /// The last has this snapshot's tree. There are none if that is the base's.
    pub(super) fn steps(&self, series: &[(Snapshot, String)]) -> Result<(Objects, Vec<Step>)> {
        let (mut objects, head_tree) = self.open()?;
        let (mut steps, mut summaries) = (Vec::<Step>::new(), Vec::new());
        for (source, summary) in self.lineage(&objects, series)? {
            let summary = summary.trim();
            summaries.extend((!summary.is_empty() && !summaries.contains(&summary)).then_some(summary));
            let tree =
                if source.id == self.id { Some(head_tree) } else { self.repeat(&mut objects, source)? };
            let Some(tree) = tree else { continue };
            let summary = mem::take(&mut summaries).join("\n\n");
            match steps.iter().position(|step| step.tree == tree) {
                _ if tree == oid(&self.base.tree) => steps.clear(),
                Some(same) => steps.truncate(same + 1),
                None => {
                    let snapshot = Snapshot { base: self.base.clone(), ..source.clone() };
                    steps.push(Step { snapshot, summary, tree });
                }
            }
        }
        if let Some(last) = steps.last_mut() {
            last.snapshot = self.clone();
        }
        Ok((objects, steps))
    }

    /// The snapshots that lead to this one, and itself. One that was amended away is nobody's parent.
    fn lineage<'a>(
        &'a self,
        objects: &Objects,
        series: &'a [(Snapshot, String)],
    ) -> Result<Vec<(&'a Snapshot, &'a str)>> {
        let mut earlier = series.iter().rev();
        let own = earlier.find(|(snapshot, _)| snapshot.id == self.id);
        let (mut child, mut lineage) = (self, vec![(self, own.map_or("", |(_, summary)| summary))]);
        loop {
            let parents = objects.parents_of(oid(&child.id))?;
            let is_parent = |it: &Snapshot| it.id != it.base.commit && parents.contains(&oid(&it.id));
            let Some((parent, summary)) = earlier.find(|(snapshot, _)| is_parent(snapshot)) else { break };
            lineage.push((parent, summary));
            child = parent;
        }
        lineage.reverse();
        Ok(lineage)
    }

    /// This snapshot's base with the change of `source`, if that applies cleanly.
    fn repeat(&self, objects: &mut Objects, source: &Snapshot) -> Result<Option<Oid>> {
        let (onto, tree) = (oid(&self.base.tree), objects.tree_of(Some(oid(&source.id)))?);
        let mut edits: Vec<(RepoPath, Option<Node>)> = Vec::new();
        for (path, change) in objects.changes(oid(&source.base.tree), tree)? {
            if self.job.mirror.findings(objects, change)?.adds_conflict_markers() {
                return Ok(None);
            }
            let now = objects.file(onto, &path)?;
            if now == change.old || now == change.new {
                edits.push((path, change.new));
                continue;
            }
            // An exception is for one exact content, which a merge would not give.
            match merge(objects, change, now)?.filter(|_| !source.exceptions.contains_key(&path)) {
                Some(merged) => edits.push((path, Some(merged))),
                None => return Ok(None),
            }
        }
        match objects.edit(onto, edits.iter().map(|(path, node)| (path, *node))) {
            Err(collision) if collision.code == Code::PolicyViolation => Ok(None),
            tree => tree.map(Some),
        }
    }
}

fn merge(objects: &mut Objects, change: Difference, now: Option<Node>) -> Result<Option<Node>> {
    let (Some(_), Some(_), Some(Node { mode, .. })) = (change.old, change.new, now) else { return Ok(None) };
    let merged =
        merge_text(&objects.content(change.old)?, &objects.content(change.new)?, &objects.content(now)?)?;
    let clean = merged.filter(|merged| merged.clean);
    clean.map(|merged| Ok(Node { mode, id: objects.add(Kind::Blob, merged.content)? })).transpose()
}
