//! The line that a comment was written on, and where later snapshots have it.

use anteroom_schema::{
    Code, Context, Error, RepoPath, Result,
    api::{Anchor, Side},
};
use bstr::ByteSlice;
use git2::{DiffOptions, Patch};

use super::{Coarse, Differences, compare, renames};
use crate::{
    Snapshot,
    objects::{Difference, Kind, Node, Objects, Oid, oid},
};

impl Snapshot {
    /// Without its line ending.
    pub fn line(&self, anchor: &Anchor) -> Result<String> {
        let Anchor { path, side, line } = anchor;
        let (objects, tree) = self.side(*side)?;
        let file = objects.file(tree, path)?.ok_or_else(|| {
            let hint =
                "Paths start at the repository's top. On the old side, give the path that the base has.";
            Error::new(Code::NotFound, format!("there is no file {path}"), hint)
        })?;
        let content = objects.read(file.id, Kind::Blob)?;
        let text =
            line.checked_sub(1).and_then(|index| content.lines().nth(index as usize)).ok_or_else(|| {
                let detail = format!("{path} has no line {line}: it has {}", content.lines().count());
                Error::new(Code::InvalidRequest, detail, "Give one of its lines; the first is 1.")
            })?;
        Ok(text.to_str_lossy().into_owned())
    }

    /// Where this snapshot has the line that `anchor` names in `from`; `None` if it was changed or removed.
    /// `from` may be of an earlier mirror.
    pub fn follow(&self, from: &Snapshot, anchor: &Anchor) -> Result<Option<Anchor>> {
        let (earlier, old_tree) = from.side(anchor.side)?;
        let (mut objects, tree) = self.side(anchor.side)?;
        let Some(old) = earlier.file(old_tree, &anchor.path)? else { return Ok(None) };
        let kept = objects.file(tree, &anchor.path)?;
        if kept == Some(old) {
            return Ok(Some(anchor.clone()));
        }
        let old_content = earlier.read(old.id, Kind::Blob)?;
        let found = match kept {
            Some(new) => Some((anchor.path.clone(), new)),
            None => {
                objects.add(Kind::Blob, old_content.clone())?;
                let mut differences = added(&earlier, old_tree, &objects, tree)?;
                differences.insert(anchor.path.clone(), Difference { old: Some(old), new: None });
                renamed(&objects, differences)?
            }
        };
        let Some((path, new)) = found else { return Ok(None) };
        let new_content = objects.read(new.id, Kind::Blob)?;
        // A line that only gains or changes its ending is the same line.
        let mut options = DiffOptions::new();
        options.force_text(true).context_lines(0).ignore_whitespace_eol(true);
        let line = match Coarse::of(&old_content, &new_content) {
            Some(coarse) => coarse.moved(anchor.line),
            None => moved(&compare(&old_content, &new_content, &mut options)?, anchor.line)
                .context("follow a line")?,
        };
        Ok(line.map(|line| Anchor { path, side: anchor.side, line }))
    }

    fn side(&self, side: Side) -> Result<(Objects, Oid)> {
        match side {
            Side::Old => Ok((self.job.objects()?, oid(&self.base.tree))),
            Side::New => self.open(),
        }
    }
}

/// The files that only the newer tree has.
fn added(earlier: &Objects, old_tree: Oid, objects: &Objects, tree: Oid) -> Result<Differences> {
    let mut added = Differences::new();
    // Within one repository, equal folders need not be opened.
    let known = if objects.is_on_disk(old_tree) { old_tree } else { objects.empty_tree() };
    for (path, difference) in objects.changes(known, tree)? {
        if earlier.file(old_tree, &path)?.is_none() {
            added.insert(path, difference);
        }
    }
    Ok(added)
}

fn renamed(objects: &Objects, differences: Differences) -> Result<Option<(RepoPath, Node)>> {
    let pair = renames::pair(objects, differences)?.into_iter().find(|pair| pair.old_path.is_some());
    Ok(pair.and_then(|pair| Some((pair.path, pair.sides.new?))))
}

/// `patch` has no lines of context.
fn moved(patch: &Patch<'_>, line: u32) -> Result<Option<u32>, git2::Error> {
    let mut moved = line;
    for index in 0..patch.num_hunks() {
        let (hunk, _) = patch.hunk(index)?;
        // A hunk that removes nothing names the line before it.
        let first = hunk.old_start() + u32::from(hunk.old_lines() == 0);
        if line < first {
            break;
        }
        if line < first + hunk.old_lines() {
            return Ok(None);
        }
        moved = moved + hunk.new_lines() - hunk.old_lines();
    }
    Ok(Some(moved))
}
