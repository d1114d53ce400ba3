//! Leaves out of a carried change whatever the gate refuses on the new base, until the rest passes.

use std::collections::HashMap;

use anteroom_hooks::Findings;
use anteroom_schema::{
    Code, RepoPath, Result,
    api::PatchOperation,
    violation::ViolationCode::{self, NotWritable, Protected},
};

use super::{Carry, Step, edits};
use crate::snapshot::encode;

impl Carry<'_> {
    /// The steps that pass, and the operations for those that a grant could allow.
    pub(super) fn settle(&mut self, mut steps: Vec<Step>) -> Result<(Vec<Step>, Vec<PatchOperation>)> {
        let mut ask_again = Vec::new();
        loop {
            let tree = self.objects.edit(self.base(), edits(&steps));
            let refusal = match tree
                .and_then(|tree| self.parent.admit_tree(&self.objects, tree, self.policy, self.scope))
            {
                Ok(_) => return Ok((steps, ask_again)),
                Err(refusal) if refusal.code == Code::PolicyViolation => refusal,
                Err(fault) => return Err(fault),
            };
            let mut refused: HashMap<&str, Vec<ViolationCode>> = HashMap::new();
            for violation in &refusal.violations {
                refused.entry(&violation.path).or_default().push(violation.code);
            }
            let before = steps.len();
            for step in std::mem::take(&mut steps) {
                let reasons = step.reasons(&refused);
                let grantable = |(path, code): &(&RepoPath, ViolationCode)| {
                    matches!(code, Protected | NotWritable) && self.policy.can_grant(path, self.scope)
                };
                if reasons.is_empty() {
                    steps.push(step);
                } else if reasons.iter().all(grantable)
                    && let Some(operations) = self.operations(&step)?
                {
                    ask_again.extend(operations);
                } else {
                    self.dropped.extend(step.names);
                }
            }
            // What is left is a limit on the change as a whole.
            if steps.len() == before {
                return Err(refusal);
            }
        }
    }

    /// `None` for a conflict: a granted file cannot be edited, so nobody could resolve it.
    fn operations(&self, step: &Step) -> Result<Option<Vec<PatchOperation>>> {
        let delete =
            |path: &RepoPath| PatchOperation::DeleteFile { path: path.to_string(), expected_sha256: None };
        let mut operations = Vec::from_iter(step.remove.iter().map(delete));
        let Some((to, node)) = &step.write else { return Ok(Some(operations)) };
        let (old, bytes) = (self.in_base(to)?, self.objects.content(Some(*node))?);
        if Findings::of(&self.objects.content(old)?, &bytes).adds_conflict_markers() {
            return Ok(None);
        }
        let (path, (content, encoding)) = (to.to_string(), encode(&bytes));
        match (&step.remove, old) {
            // Only a rename keeps an executable bit.
            (Some(from), None) if self.in_base(from)? == Some(*node) => {
                operations = vec![PatchOperation::RenameFile {
                    path: from.to_string(),
                    to: path,
                    expected_sha256: None,
                }];
            }
            (_, None) => operations.push(PatchOperation::CreateFile { path, content, encoding }),
            (_, Some(_)) => {
                let content = Some(content);
                operations.push(PatchOperation::UpdateFile {
                    path,
                    content,
                    encoding,
                    edits: None,
                    expected_sha256: None,
                });
            }
        }
        Ok(Some(operations))
    }
}

impl Step {
    /// A name that clashes or collides may be that of a folder above the file.
    fn reasons(&self, refused: &HashMap<&str, Vec<ViolationCode>>) -> Vec<(&RepoPath, ViolationCode)> {
        let mut reasons = Vec::new();
        let written = self.write.as_ref().map(|(path, _)| path);
        for path in written.into_iter().chain(&self.remove) {
            let folders = path.ancestors().filter(|_| Some(path) == written);
            for place in folders.chain([path.clone()]) {
                let codes = refused.get(place.to_string().as_str()).into_iter().flatten();
                reasons.extend(codes.map(|code| (path, *code)));
            }
        }
        reasons
    }
}
