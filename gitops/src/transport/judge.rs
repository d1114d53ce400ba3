//! Takes every new commit of a push through the gate, and then copies what they reach into the job.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use anteroom_hooks::Policy;
use anteroom_schema::{Code, Error, Folder, ObjectId, Result, exception::Exceptions, violation::Violation};

use super::{
    history::{History, Lineage},
    pack::malformed,
    shape::Survey,
};
use crate::{
    Base, JobRepo, Mirror, Snapshot, Stored,
    objects::{Database, Kind, Log, Objects, Oid, object_id, oid},
};

/// With this many, later commits are not judged.
const ENOUGH_VIOLATIONS: usize = 1000;

/// The job that a push would advance, which need not exist yet.
pub struct Destination<'a> {
    pub mirror: &'a Mirror,
    pub policy: &'a Policy,
    pub scope: &'a Folder,
    pub head: Option<&'a Snapshot>,
    /// All of its snapshots in this mirror.
    pub snapshots: &'a [Snapshot],
}

/// A push that the gate admits. It can be stored while its `Push` is unanswered.
pub struct Judged {
    /// Parents first, and the pushed commit last, even if that one is not new.
    pub commits: Vec<Pushed>,
    pub lineage: Lineage,
    /// The push's objects and the mirror's.
    pushed: Database,
    own: Option<Log>,
    /// What the commits reach and their bases do not.
    reached: HashSet<(Oid, Kind)>,
}

pub struct Pushed {
    pub id: ObjectId,
    pub base: Base,
    pub message: String,
    exceptions: Exceptions,
}

impl Destination<'_> {
    pub(super) fn judge(&self, pushed: Database, tip: &ObjectId) -> Result<Judged> {
        let (tip, known) = (oid(tip), self.snapshots.iter());
        let bases = known.clone().map(|snapshot| (oid(&snapshot.id), snapshot.base.clone())).collect();
        let mut exceptions: HashMap<_, _> =
            known.map(|it| (oid(&it.id), Exceptions::clone(&it.exceptions))).collect();
        let own = self.head.map(|head| head.job.log()).transpose()?.flatten();
        let mut history = History {
            objects: pushed.settled_objects().with_own(own.clone()),
            mirror: self.mirror,
            limits: self.policy.limits(),
            bases,
            parents: HashMap::new(),
        };
        let mut ids = history.new_commits(tip)?;
        if ids.is_empty() {
            // An earlier snapshot becomes the head only if today's policy admits it.
            ids.push(tip);
        }
        let lineage = self.head.map_or(Ok(Lineage::Continues), |head| history.lineage(tip, oid(&head.id)))?;

        let mut judged = Judged { commits: Vec::new(), lineage, pushed, own, reached: HashSet::new() };
        let (mut survey, mut refusals) = (Survey::new(self.policy), Refusals::default());
        let count = ids.len();
        for id in ids {
            let commit = history.parse(id)?;
            let base = history.place(id, &commit.parents)?;
            // Fresh for each commit, so that the trees of a long push do not pile up in memory.
            let mut objects = judged.objects();
            let holders = if exceptions.contains_key(&id) { vec![id] } else { commit.parents };
            let verdict = survey.check(&objects, oid(&base.tree), commit.tree).and_then(|()| {
                let offered = holders.iter().filter_map(|holder| exceptions.get(holder));
                // The job may not exist yet, and the gate reads only what it is given.
                let snapshot = JobRepo::at(self.mirror, Path::new("")).snapshot(&base, &object_id(id));
                let snapshot = snapshot.with_exceptions(matching(offered, &objects, &base, commit.tree)?);
                exceptions.insert(id, Exceptions::clone(&snapshot.exceptions));
                snapshot.admit_tree(&objects, commit.tree, self.policy, self.scope)
            });
            match verdict {
                Ok(admitted) => {
                    judged.reach(&mut objects, &base, id, commit.tree)?;
                    let exceptions = admitted.exceptions().clone();
                    judged.commits.push(Pushed {
                        id: object_id(id),
                        base,
                        message: commit.message,
                        exceptions,
                    });
                }
                Err(refusal) if refusal.code == Code::PolicyViolation => {
                    refusals.add(id, id == tip, refusal.violations)
                }
                Err(error) => return Err(error),
            }
            if refusals.all.len() >= ENOUGH_VIOLATIONS {
                break;
            }
        }
        if refusals.all.is_empty() && judged.commits.len() == count {
            return Ok(judged);
        }
        let hint = "Nothing was stored. Every pushed commit must pass, so a later one cannot mend an earlier: \
                    use `git commit --amend` or `git rebase -i`, then push again.";
        Err(Error { hint: hint.into(), ..refusals.all.into() })
    }
}

impl Judged {
    pub fn tip(&self) -> &Pushed {
        self.commits.last().expect("the pushed commit is always judged")
    }

    /// Copies and syncs them into `head`'s job. The answer matches `commits`.
    pub fn store(&self, head: &Snapshot, policy: &Policy, scope: &Folder) -> Result<Vec<Stored>> {
        let mut series = head.series(policy, scope)?;
        series.objects = series.objects.borrowing(self.objects());
        for commit in &self.commits {
            series.head.exceptions = commit.exceptions.clone().into();
            series.add_commit(&commit.base, oid(&commit.id))?;
        }
        series.store_borrowed(self.reached.iter().copied())
    }

    fn objects(&self) -> Objects {
        self.pushed.settled_objects().with_own(self.own.clone())
    }

    /// The gate saw the tree as a list of changes. Making the tree again from that list shows that it holds
    /// nothing else, such as an odd mode, and tells which of its objects are new.
    fn reach(&mut self, objects: &mut Objects, base: &Base, commit: Oid, tree: Oid) -> Result<()> {
        let changes = objects.changes(oid(&base.tree), tree)?;
        if objects.edit(oid(&base.tree), changes.iter().map(|(path, change)| (path, change.new)))? != tree {
            return Err(malformed(format_args!(
                "commit {commit} has a tree that git would not have written"
            )));
        }
        self.reached.extend(objects.pending().map(|(id, kind, _)| (id, kind)));
        self.reached.extend(changes.values().filter_map(|change| Some((change.new?.id, Kind::Blob))));
        self.reached.insert((commit, Kind::Commit));
        Ok(())
    }
}

/// Two parents may each have an exception for one path, and only the one that the tree matches is of use.
fn matching<'a>(
    offered: impl Iterator<Item = &'a Exceptions>,
    objects: &Objects,
    base: &Base,
    tree: Oid,
) -> Result<Exceptions> {
    let mut matching = Exceptions::new();
    for (path, exception) in offered.flatten() {
        let blob = |tree: Oid| Ok::<_, Error>(objects.file(tree, path)?.map(|node| object_id(node.id)));
        if exception.change.old == blob(oid(&base.tree))? && exception.change.new == blob(tree)? {
            matching.insert(path.clone(), exception.clone());
        }
    }
    Ok(matching)
}

/// Each reason once, with the first commit that has it.
#[derive(Default)]
struct Refusals {
    all: Vec<Violation>,
    seen: HashSet<(String, String)>,
}

impl Refusals {
    fn add(&mut self, commit: Oid, is_tip: bool, violations: Vec<Violation>) {
        for mut violation in violations {
            if self.seen.insert((violation.path.clone(), violation.message.clone())) {
                if !is_tip {
                    violation.message += &format!(" (since commit {})", commit.to_hex_with_len(12));
                }
                self.all.push(violation);
            }
        }
    }
}
