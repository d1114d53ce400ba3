//! Decides, for each file that the change touches, where it is in the new base and what it becomes there.

use std::collections::{BTreeMap, HashMap, HashSet};

use anteroom_schema::{RepoPath, Result, exception::Origin};
use gix::objs::tree::EntryKind;

use super::{Carry, Step, markers, merge_text};
use crate::{
    diff::{Pair, renames},
    objects::{Difference, Kind, Node, object_id},
};

type Changes = BTreeMap<RepoPath, Difference>;
/// A file and its path.
type Placed = (RepoPath, Node);

impl Carry<'_> {
    pub(super) fn steps(&mut self) -> Result<Vec<Step>> {
        let mut changes = self.objects.changes(self.from, self.to)?;
        self.take_outdated(&mut changes)?;
        let moved = self.moved_by_target(&changes)?;
        let touched = HashSet::<RepoPath>::from_iter(changes.keys().cloned());
        let mut steps = Vec::new();
        for pair in self.pair(changes)? {
            let old_path = pair.old_path.as_ref().unwrap_or(&pair.path);
            let names = Vec::from_iter(pair.old_path.iter().chain([&pair.path]).cloned());
            let now = match self.in_base(old_path)? {
                Some(node) => Some((old_path.clone(), node)),
                None if self.is_hidden(old_path, &self.objects.content(pair.sides.old)?) => {
                    self.dropped.extend(names);
                    continue;
                }
                None => {
                    moved.get(old_path).filter(|(to, _)| *to == pair.path || !touched.contains(to)).cloned()
                }
            };
            let (write, remove) = self.outcome(&pair, now)?;
            steps.push(Step { names, write, remove });
        }
        self.make_way(&mut steps)?;
        Ok(steps)
    }

    /// What the platform wrote is never merged: two lock files do not add up to a third.
    fn take_outdated(&mut self, changes: &mut Changes) -> Result<()> {
        for (path, exception) in self.parent.exceptions.clone().iter() {
            let now = self.in_base(path)?.map(|node| object_id(node.id));
            if matches!(exception.origin, Origin::Platform(_))
                && ![&exception.change.old, &exception.change.new].contains(&&now)
                && changes.remove(path).is_some()
            {
                self.redo.push(path.clone());
            }
        }
        Ok(())
    }

    /// By old path. A file that left the scope counts as deleted, so the job's edit stays within its reach.
    fn moved_by_target(&self, changes: &Changes) -> Result<HashMap<RepoPath, Placed>> {
        let mut lacks_one = false;
        for (path, difference) in changes {
            lacks_one |= difference.old.is_some() && self.in_base(path)?.is_none();
        }
        let pairs = match lacks_one {
            true => self.pair(self.objects.changes(self.from, self.base())?)?,
            false => Vec::new(),
        };
        let within = pairs.into_iter().filter(|pair| self.scope.contains(&pair.path));
        Ok(within.filter_map(|pair| Some((pair.old_path?, (pair.path, pair.sides.new?)))).collect())
    }

    /// One empty file is not another's new name.
    fn pair(&self, changes: Changes) -> Result<Vec<Pair>> {
        let is_empty =
            |sides: &Difference| sides.old.or(sides.new).is_some_and(|node| node.id.is_empty_blob());
        let (empty, rest): (Changes, Changes) = changes.into_iter().partition(|(_, sides)| is_empty(sides));
        let mut pairs = renames::pair(&self.objects, rest)?;
        pairs.extend(empty.into_iter().map(|(path, sides)| Pair { path, old_path: None, sides }));
        Ok(pairs)
    }

    /// What to write and what to remove. `now` is the new base's version of the file that the job started from.
    fn outcome(&mut self, pair: &Pair, now: Option<Placed>) -> Result<(Option<Placed>, Option<RepoPath>)> {
        let (path, Difference { old, new }) = (&pair.path, pair.sides);
        let there = self.in_base(path)?;
        let (path, node, remove) = match (new, now) {
            (None, None) => return Ok((None, None)),
            (None, Some((at, theirs))) if Some(theirs) == old => return Ok((None, Some(at))),
            (None, Some((at, theirs))) => {
                (at, self.conflict(path, [None, Some(theirs)], ["deleted this file", "changed it"])?, None)
            }
            (Some(ours), Some((at, theirs))) if pair.old_path.is_none() || at == *path => {
                (at, self.merge(path, old, ours, theirs)?, None)
            }
            (Some(ours), Some((at, theirs))) if pair.old_path.as_ref() == Some(&at) => {
                let moved = self.merge(path, old, ours, theirs)?;
                (
                    path.clone(),
                    there.map_or(Ok(moved), |there| self.merge(path, None, moved, there))?,
                    Some(at),
                )
            }
            (Some(ours), now) => {
                let node = match (there, now) {
                    (Some(there), _) => self.merge(path, None, ours, there)?,
                    (None, Some((at, _))) => self.conflict(
                        path,
                        [new, None],
                        ["moved this file here", &format!("moved it to {at}")],
                    )?,
                    (None, None) if old.is_some() => {
                        self.conflict(path, [new, None], ["changed this file", "deleted it"])?
                    }
                    (None, None) => ours,
                };
                (path.clone(), node, None)
            }
        };
        Ok((Some((path, node)), remove))
    }

    /// `path` is the job's name for the file.
    fn merge(&mut self, path: &RepoPath, ancestor: Option<Node>, ours: Node, theirs: Node) -> Result<Node> {
        // The gate lets no job add an executable bit, so the target's mode holds unless the job took one away.
        let mode = if ancestor.is_some_and(|old| old.mode != ours.mode) { ours.mode } else { theirs.mode };
        let id = match ancestor.map(|node| node.id) {
            old if old == Some(theirs.id) || ours.id == theirs.id => ours.id,
            old if old == Some(ours.id) => theirs.id,
            _ => {
                let [old, job, target] =
                    [ancestor, Some(ours), Some(theirs)].map(|node| self.objects.content(node));
                let merged = merge_text(&old?, &job?, &target?)?;
                match merged.filter(|merged| merged.clean || self.fits(&merged.content)) {
                    Some(merged) => self.objects.add(Kind::Blob, merged.content)?,
                    None => {
                        self.conflict(path, [Some(ours), Some(theirs)], ["its version", "its version"])?.id
                    }
                }
            }
        };
        Ok(Node { mode, id })
    }

    /// One conflict over a whole file: the job's version and the target's, and what each side did.
    pub(super) fn conflict(
        &mut self,
        path: &RepoPath,
        versions: [Option<Node>; 2],
        deeds: [&str; 2],
    ) -> Result<Node> {
        let [job, target] = versions.map(|node| self.objects.content(node));
        let mut sides = [markers::job_sides(&job?), target?];
        let fits = self.fits(&markers::block(&sides, deeds));
        let from_snapshot = self.earlier.map(|id| format!("{path} with ?snapshotId={id}"));
        let reads = [from_snapshot, Some("this file with ?side=old".into())];
        for ((side, node), read) in sides.iter_mut().zip(versions).zip(reads) {
            if let Some(node) = node.filter(|_| !fits || side.contains(&0)) {
                *side = self.pointer(node, read)?.into();
            }
        }
        let kind = versions[1].map_or(EntryKind::Blob, |node| node.mode.kind());
        Ok(Node::new(kind, self.objects.add(Kind::Blob, markers::block(&sides, deeds))?))
    }

    /// Stands in for a version that cannot be shown between markers.
    fn pointer(&self, node: Node, read: Option<String>) -> Result<String> {
        let get = match (self.objects.is_on_disk(node.id), read) {
            (false, _) => "It stayed behind in the earlier mirror, so send it again.\n".into(),
            (true, read) => {
                let by_rest = read.map(|read| format!("By REST: read {read}\n")).unwrap_or_default();
                format!("In a clone: git cat-file blob {}\n{by_rest}", node.id)
            }
        };
        Ok(format!(
            "A binary or large file of {} bytes. To keep it, write it over this file.\n{get}",
            self.objects.size(node.id)?
        ))
    }

    fn fits(&self, content: &[u8]) -> bool {
        content.len() as u64 <= self.policy.limits().file_bytes
    }
}
