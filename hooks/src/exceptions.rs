//! The way past `protected` and `writable`: one exact change that a reviewer granted or the platform wrote.

use std::collections::{BTreeMap, BTreeSet};

use anteroom_schema::{
    Folder, RepoPath,
    exception::{Exact, Exceptions, Origin},
    violation::{Violation, ViolationCode},
};

use crate::{Change, Changes, Policy, Proposal, name::fold};

const PACKAGE_FILES: [&str; 4] = ["package.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock"];

impl Policy {
    /// The grants with which `proposal` would pass, or the reasons that no grant can remove.
    pub fn needed_grants(&self, proposal: Proposal<'_>) -> Result<BTreeMap<RepoPath, Exact>, Vec<Violation>> {
        let in_use = self.in_use(proposal.exceptions, &proposal.changes);
        let needed = proposal
            .changes
            .iter()
            .filter(|(path, _)| self.can_grant(path, proposal.scope) && !in_use.contains_key(path));
        let needs =
            BTreeMap::from_iter(needed.filter_map(|(path, change)| Some((path.clone(), change.exact()?))));
        let granted = BTreeSet::from_iter(needs.keys().map(RepoPath::to_string));
        let mut violations = self.admit(proposal).err().unwrap_or_default();
        violations.retain(|violation| {
            !matches!(violation.code, ViolationCode::Protected | ViolationCode::NotWritable)
                || !granted.contains(&violation.path)
        });
        if violations.is_empty() { Ok(needs) } else { Err(violations) }
    }

    /// Whether a change to `path` needs a grant, and an author may ask for one.
    pub fn can_grant(&self, path: &RepoPath, scope: &Folder) -> bool {
        self.grants
            && scope.contains(path)
            && !self.hides_name(path)
            && (self.protects(path) || self.writable(path) != Some(true))
    }

    /// Turning grants off also ends those that were given and have not landed.
    pub(crate) fn in_use(&self, exceptions: &Exceptions, changes: &Changes) -> Exceptions {
        let holding = |(path, change): &(RepoPath, Change)| {
            let exception = exceptions.get(path)?;
            let holds = (self.grants || matches!(exception.origin, Origin::Platform(_)))
                && change.exact().as_ref() == Some(&exception.change);
            holds.then(|| (path.clone(), exception.clone()))
        };
        changes.iter().filter_map(holding).collect()
    }

    /// What an author can do about a protected or unlisted path. `otherwise` is a task for the operator.
    pub(crate) fn remedy(&self, path: &RepoPath, scope: &Folder, otherwise: &str) -> String {
        let name = fold(path.name());
        let lists_packages = PACKAGE_FILES.iter().any(|file| name == *file);
        let packages = match lists_packages {
            true => "to add or remove a package, send a package_manifest_request operation; otherwise ",
            false => "",
        };
        let ask = match self.can_grant(path, scope) {
            true => "a reviewer to grant this exact change: POST /api/v1/jobs/{job}/grants, \
                     `anteroom job grant`, or the MCP tool request_grant"
                .into(),
            false => format!("the operator to {otherwise}"),
        };
        format!("{packages}leave it out, or ask {ask}")
    }
}
