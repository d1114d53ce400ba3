//! A diff as the operations of a patch, which is the form in which a grant is asked for and kept.

use anteroom_hooks::Policy;
use anteroom_schema::{Code, Digest, Error, Folder, RepoPath, Result, api::PatchOperation};
use gix::objs::tree::EntryKind;

use super::{
    apply::{Applier, Budget},
    mailbox, no_diff, section, top,
};
use crate::{
    Snapshot,
    diff::{Pair, renames},
    objects::{Objects, oid},
    snapshot::Draft,
    worktree,
};

impl Snapshot {
    /// What the diff, or all the mails together, would do to this snapshot. The gate is not asked.
    pub fn operations_of(&self, policy: &Policy, text: &[u8]) -> Result<Vec<PatchOperation>> {
        let text = mailbox::decode(text);
        let mails = mailbox::split(&text, policy.limits())?;
        let patches =
            mails.iter().map(|mail| section::parse(&mail.diff, policy)).collect::<Result<Vec<_>>>()?;
        if patches.iter().all(Vec::is_empty) {
            return Err(no_diff());
        }
        let everywhere = Folder::TOP;
        let (mut series, mut budget) = (self.series(policy, &everywhere)?, Budget::new(policy.limits()));
        let top = top(&series)?;
        let apply = |draft: &mut Draft<'_>, sections: &Vec<section::Section<'_>>| {
            let mut applier = Applier::new(sections, top.clone(), &mut budget);
            sections.iter().try_for_each(|section| applier.apply(draft, section))
        };
        let tree = series.draft(&patches, apply, |_, tree| Ok(tree))?;
        let objects = &series.objects;
        let pairs = renames::pair(objects, objects.changes(objects.tree_of(Some(oid(&self.id)))?, tree)?)?;
        let operations = pairs.iter().map(|pair| operations(objects, pair)).collect::<Result<Vec<_>>>()?;
        Ok(operations.concat())
    }
}

fn operations(objects: &Objects, Pair { path, old_path, sides }: &Pair) -> Result<Vec<PatchOperation>> {
    let old_kind = sides.old.map_or(EntryKind::Blob, |old| old.mode.kind());
    if sides.new.is_some_and(|new| new.mode.kind() != old_kind) {
        let detail = format!("{path}: no grant covers a link, a submodule or a change of mode");
        return Err(Error::new(Code::InvalidRequest, detail, "Leave that out, and ask the operator for it."));
    }
    let old_hash = sides.old.map(|old| objects.content(Some(old)).map(Digest::of)).transpose()?;
    let expected_sha256 = old_hash.as_ref().map(Digest::to_string);
    if sides.new.is_none() {
        return Ok(vec![PatchOperation::DeleteFile { path: path.to_string(), expected_sha256 }]);
    }
    let rename = |from: &RepoPath| PatchOperation::RenameFile {
        path: from.to_string(),
        to: path.to_string(),
        expected_sha256,
    };
    let mut operations = Vec::from_iter(old_path.as_ref().map(rename));
    if sides.old != sides.new {
        operations.push(worktree::write(path, old_hash.as_ref(), &objects.content(sides.new)?));
    }
    Ok(operations)
}
