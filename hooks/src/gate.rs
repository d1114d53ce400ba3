//! The one check that every change passes. It fails closed and gives every reason at once.

use std::collections::HashMap;

use anteroom_schema::{
    Folder, ObjectId, RepoPath,
    exception::{Exceptions, Origin},
    violation::{
        Violation,
        ViolationCode::{self, *},
    },
};

use crate::{Change, Changes, Entry, Kind, Policy, Proposal, listing::Listing};

/// Proof that a tree passed the gate. Nothing else can make one, and storing a snapshot takes one.
#[derive(Debug)]
pub struct Admitted {
    tree: ObjectId,
    exceptions: Exceptions,
}

impl Admitted {
    pub fn tree(&self) -> &ObjectId {
        &self.tree
    }

    /// Those of the proposal's that the tree still uses.
    pub fn exceptions(&self) -> &Exceptions {
        &self.exceptions
    }
}

impl Policy {
    pub fn admit(&self, proposal: Proposal<'_>) -> Result<Admitted, Vec<Violation>> {
        let Proposal { tree, scope, changes, exceptions, siblings, left_out, base_bytes } = proposal;
        let exceptions = self.in_use(exceptions, &changes);
        let mut removed: HashMap<&Entry, usize> = HashMap::new();
        for old in changes.values().filter(|change| change.new.is_none()).flat_map(|change| &change.old) {
            *removed.entry(old).or_default() += 1;
        }
        let mut violations = Vec::from_iter(self.too_many_files(changes.count()));
        for (path, change) in changes.iter() {
            let listing = self.listing(path, change.old.is_none().then_some(left_out));
            // A file moves to one place. Any further one is a copy.
            let source = change.new.as_ref().and_then(|new| removed.get_mut(new)).filter(|left| **left > 0);
            let moved = source.map(|left| *left -= 1).is_some();
            violations.extend(self.path_rules(
                path,
                listing,
                scope,
                exceptions.get(path).map(|it| &it.origin),
            ));
            violations.extend(self.entry_rules(path, change, moved));
        }
        violations.sort_by(|one, other| one.path.cmp(&other.path));
        violations.extend(siblings.into_iter().flat_map(|siblings| siblings.clashes));
        violations.extend(self.tree_too_large(base_bytes, &changes));
        if violations.is_empty() { Ok(Admitted { tree, exceptions }) } else { Err(violations) }
    }

    /// The gate and the structure rules, which a snapshot may break for a while but a review may not.
    pub fn validate(&self, proposal: Proposal<'_>) -> Result<Admitted, Vec<Violation>> {
        let mut violations = Vec::new();
        for (path, change) in proposal.changes.iter() {
            if let Some(line) = change.findings.conflict_marker_line {
                let message = format!(
                    "line {line} is a conflict marker; resolve the conflict, or indent the line if it is meant"
                );
                violations.push(Violation::new(path, ConflictMarkers, message));
            }
            if change.new.is_none() && self.required.contains(path) {
                violations.push(Violation::new(path, Structure, "the recipe needs this file; put it back"));
            }
        }
        violations.sort_by(|one, other| one.path.cmp(&other.path));
        match self.admit(proposal) {
            Ok(admitted) if violations.is_empty() => Ok(admitted),
            verdict => Err(verdict.err().into_iter().flatten().chain(violations).collect()),
        }
    }

    pub fn too_many_files(&self, changed: usize) -> Option<Violation> {
        let limit = self.limits().changed_files;
        (changed as u64 > limit).then(|| {
            let message = format!(
                "the job would change more than {limit} files (limits.changed_files); split it into several jobs"
            );
            Violation::new("", TooManyFiles, message)
        })
    }

    fn path_rules(
        &self,
        path: &RepoPath,
        listing: Listing,
        scope: &Folder,
        exception: Option<&Origin>,
    ) -> Vec<Violation> {
        if let Some(unreachable) = listing.unreachable {
            return vec![*unreachable];
        }
        let mut violations = Vec::new();
        if !scope.contains(path) && !matches!(exception, Some(Origin::Platform(_))) {
            let message = format!(
                "the path is outside the job's scope, {scope}/; paths start at the repository's top, \
                 and another folder needs a job of its own"
            );
            violations.push(Violation::new(path, OutsideScope, message));
        }
        if exception.is_some() {
            return violations;
        }
        if listing.protected {
            let message = format!(
                "the file is protected (policy.protected), as files that decide dependencies or run unasked \
                 are; {}",
                self.remedy(path, scope, "make this change")
            );
            violations.push(Violation::new(path, Protected, message));
        } else if !listing.writable {
            let remedy = self.remedy(path, scope, "add it to policy.writable");
            let message = format!("the project does not let jobs write such a file; {remedy}");
            violations.push(Violation::new(path, NotWritable, message));
        }
        violations
    }

    /// A `moved` file has the bytes and mode of one that the change removes, so it adds neither.
    fn entry_rules(&self, path: &RepoPath, change: &Change, moved: bool) -> Vec<Violation> {
        let Some(new) = &change.new else { return Vec::new() };
        let (limits, findings) = (self.limits(), &change.findings);
        let mut violations = Vec::new();
        let mut refuse = |code: ViolationCode, why: &str| violations.push(Violation::new(path, code, why));
        let was_executable = change.old.as_ref().is_some_and(|old| old.kind == Kind::Executable);
        match new.kind {
            Kind::Symlink => refuse(Symlink, "a job cannot add a symbolic link; use a regular file"),
            Kind::Submodule => refuse(Submodule, "a job cannot add a submodule; ask the operator to add it"),
            Kind::Executable if !was_executable && !moved => refuse(
                Executable,
                "a job cannot make a file executable, or both move and edit one that is; \
                 add it as a plain file, or move it in one job and edit it in the next",
            ),
            Kind::Executable | Kind::File => {}
        }
        if findings.adds_private_key {
            refuse(PrivateKey, "the change adds a private key; remove it, and load the key at run time");
        }
        if !moved && findings.new_bytes > limits.file_bytes {
            let (size, limit) = (findings.new_bytes, limits.file_bytes);
            let why = format!("the file has {size} bytes, over {limit} (limits.file_bytes); make it smaller");
            refuse(FileTooLarge, &why);
        }
        if !moved && findings.added_data_url_bytes > limits.data_url_bytes {
            let (size, limit) = (findings.added_data_url_bytes, limits.data_url_bytes);
            let why = format!(
                "an inline data: URL has {size} bytes, over {limit} (limits.data_url_bytes); \
                 put its content in a file of its own"
            );
            refuse(DataUrlTooLarge, &why);
        }
        violations
    }

    fn tree_too_large(&self, base_bytes: u64, changes: &Changes) -> Option<Violation> {
        let added: u64 = changes.values().map(|change| change.findings.new_bytes).sum();
        let removed: u64 = changes.values().map(|change| change.findings.old_bytes).sum();
        let limit = self.limits().tree_bytes;
        (added > removed && base_bytes + (added - removed) > limit).then(|| {
            let message = format!("the files would total over {limit} bytes (limits.tree_bytes); add less");
            Violation::new("", TreeTooLarge, message)
        })
    }
}
