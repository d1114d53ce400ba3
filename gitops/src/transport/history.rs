//! Which commits of a push are new, and which base each builds on.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use anteroom_schema::{Code, Error, Result, limits::Limits};
use gix::objs::CommitRef;

use super::pack::malformed;
use crate::{
    Base, Mirror,
    objects::{Kind, Objects, Oid, Person, message, object_id, oid},
};

const MOST_PARENTS: usize = 32;

type Ancestry = HashMap<Oid, Rc<[Oid]>>;

pub(super) struct History<'a> {
    pub objects: Objects,
    pub mirror: &'a Mirror,
    pub limits: &'a Limits,
    /// Of the job's snapshots, and of each commit that has been placed since.
    pub bases: HashMap<Oid, Base>,
    /// Every merge walks the history again, and a commit may have megabytes. `None` is one of the mirror's.
    pub parents: HashMap<Oid, Option<Rc<[Oid]>>>,
}

pub(super) struct Parsed {
    pub tree: Oid,
    pub parents: Vec<Oid>,
    /// Its start, without control characters.
    pub message: String,
    made_by_anteroom: bool,
}

/// What a push does to the job's head.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lineage {
    Continues,
    /// It leaves out a head that was pushed too.
    ReplacesPush,
    /// It leaves out a head that came by another way in, which the pusher may never have seen.
    ReplacesOther,
}

impl History<'_> {
    /// The commits from `tip` down that are neither snapshots nor the mirror's, parents first.
    pub fn new_commits(&mut self, tip: Oid) -> Result<Vec<Oid>> {
        let (mut commits, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![(tip, false)]);
        while let Some((id, has_its_parents)) = pending.pop() {
            if has_its_parents {
                commits.push(id);
            } else if seen.insert(id) && self.placed(id)?.is_none() {
                let parents = self.parse(id)?.parents;
                if parents.is_empty() {
                    return Err(unrelated());
                }
                pending.push((id, true));
                pending.extend(parents.into_iter().rev().map(|parent| (parent, false)));
            }
        }
        let limit = self.limits.push_commits;
        if commits.len() as u64 > limit {
            let detail =
                format!("the push has {} new commits, over {limit} (limits.push_commits)", commits.len());
            return Err(Error::new(
                Code::LimitReached,
                detail,
                "Squash them, or push them in several steps.",
            ));
        }
        Ok(commits)
    }

    /// A commit whose parents are placed takes the newest of their bases. Its newest mirror ancestor would not
    /// do: after a rollback, the tree lacks what that one brought, and landing would revert it.
    pub fn place(&mut self, id: Oid, parents: &[Oid]) -> Result<Base> {
        if let Some(base) = self.placed(id)? {
            return Ok(base);
        }
        let mut leader = *parents.first().ok_or_else(unrelated)?;
        for parent in parents {
            if self.is_newer(&self.bases[parent], &self.bases[&leader])? {
                leader = *parent;
            }
        }
        let behind =
            Vec::from_iter(parents.iter().filter(|parent| self.bases[*parent] != self.bases[&leader]));
        let seen = if behind.is_empty() { Ancestry::new() } else { self.ancestry(leader)? };
        for parent in behind {
            if self.rolls_back_unseen(*parent, &seen)? {
                let detail = format!(
                    "commit {} merges a rollback with work on a newer base, which would revert what the target \
                     gained in between",
                    id.to_hex_with_len(12)
                );
                let hint = "Run `git fetch` and `git reset --hard` to the job's head, and cherry-pick your commits \
                            onto it. To bring the target in, run `anteroom job refresh`, then `git pull`.";
                return Err(Error::new(Code::InvalidRequest, detail, hint));
            }
        }
        let base = self.bases[&leader].clone();
        self.bases.insert(id, base.clone());
        Ok(base)
    }

    pub fn lineage(&mut self, tip: Oid, head: Oid) -> Result<Lineage> {
        if self.is_mirrors(head)
            || self.parse(tip)?.parents.contains(&head)
            || self.ancestry(tip)?.contains_key(&head)
        {
            return Ok(Lineage::Continues);
        }
        Ok(if self.parse(head)?.made_by_anteroom { Lineage::ReplacesOther } else { Lineage::ReplacesPush })
    }

    pub fn parse(&self, id: Oid) -> Result<Parsed> {
        if !self.objects.is_on_disk(id) {
            return Err(unrelated());
        }
        let limit = self.limits.file_bytes.max(message::KEPT_BYTES as u64);
        if self.objects.size(id)? > limit {
            return Err(malformed(format_args!(
                "commit {id} has more than {limit} bytes (limits.file_bytes)"
            )));
        }
        let data = self
            .objects
            .find(id, Kind::Commit)?
            .ok_or_else(|| malformed(format_args!("{id} is no commit")))?;
        let commit = CommitRef::from_bytes(&data, id.kind());
        let commit = commit.map_err(|_| malformed(format_args!("commit {id} cannot be parsed")))?;
        if commit.parents.len() > MOST_PARENTS {
            return Err(malformed(format_args!("commit {id} has more than {MOST_PARENTS} parents")));
        }
        Ok(Parsed {
            tree: commit.tree(),
            parents: commit.parents().collect(),
            message: message::plain_start(commit.message),
            made_by_anteroom: commit.committer().is_ok_and(|by| by.email == Person::ANTEROOM.email),
        })
    }

    /// The base of a snapshot, of a commit that has been placed, or of a mirror commit, which is its own.
    fn placed(&mut self, id: Oid) -> Result<Option<Base>> {
        if !self.bases.contains_key(&id) && self.is_mirrors(id) {
            let named = Base { commit: object_id(id), tree: object_id(self.parse(id)?.tree), target: None };
            self.bases.insert(id, self.mirror.record(&named)?.base.clone());
        }
        Ok(self.bases.get(&id).cloned())
    }

    fn is_mirrors(&self, id: Oid) -> bool {
        self.mirror.objects().is_on_disk(id)
    }

    /// The mirror's commits form one line. Going down from both, the newer meets the older.
    fn is_newer(&self, one: &Base, other: &Base) -> Result<bool> {
        let (one, other) = (oid(&one.commit), oid(&other.commit));
        let mut below = [Some(one), Some(other)];
        while below[1] != Some(one) && below[0].is_some() {
            if below[0] == Some(other) {
                return Ok(true);
            }
            for commit in &mut below {
                *commit = commit.map(|commit| self.objects.parent_of(commit)).transpose()?.flatten();
            }
        }
        Ok(false)
    }

    /// Whether `side` went back from a newer base in a commit that the other side has not `seen`. Git's merge
    /// of the two then carries that step over, as it would any change.
    fn rolls_back_unseen(&mut self, side: Oid, seen: &Ancestry) -> Result<bool> {
        let unseen = self.ancestry(side)?.into_iter().filter(|(commit, _)| !seen.contains_key(commit));
        let mut compared = HashSet::new();
        for parent in unseen.flat_map(|(_, parents)| parents.to_vec()) {
            if let Some(base) = self.placed(parent)?
                && compared.insert(base.commit.clone())
                && self.is_newer(&base, &self.bases[&side])?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `tip` and its ancestors, short of the mirror's, each with its parents.
    fn ancestry(&mut self, tip: Oid) -> Result<Ancestry> {
        let (mut found, mut pending) = (Ancestry::new(), vec![tip]);
        while let Some(id) = pending.pop() {
            if !found.contains_key(&id)
                && let Some(parents) = self.parents_of(id)?
            {
                pending.extend(&*parents);
                found.insert(id, parents);
            }
        }
        Ok(found)
    }

    fn parents_of(&mut self, id: Oid) -> Result<Option<Rc<[Oid]>>> {
        if !self.parents.contains_key(&id) {
            let parents = if self.is_mirrors(id) { None } else { Some(self.parse(id)?.parents.into()) };
            self.parents.insert(id, parents);
        }
        Ok(self.parents[&id].clone())
    }
}

fn unrelated() -> Error {
    let hint = "Clone this URL afresh, and bring your commits over with `git format-patch` and `git am`. \
                A clone of the target itself, or of a mirror that has since been replaced, cannot push here.";
    Error::new(Code::InvalidRequest, "the pushed history does not start from the project's mirror", hint)
}
