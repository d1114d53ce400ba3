//! The reviewer's diff. libgit2 is given bytes and no repository, so no `.gitattributes` or config can keep
//! a change out of it.

mod export;
mod renames;

use anteroom_hooks::is_binary;
use anteroom_schema::{
    Code, Context, Error, RepoPath, Result,
    api::{DiffFile, DiffLine, DiffStatus, Hunk, LineKind},
};
use bstr::ByteSlice;
use git2::{DiffOptions, Patch};

use crate::{
    Snapshot,
    objects::{Difference, Objects},
};

/// Which files come with their lines.
#[derive(Clone, Copy)]
pub enum Hunks<'a> {
    None,
    /// Each file whose lines still fit.
    Within {
        lines: usize,
    },
    /// This file, and no other is listed.
    Of(&'a RepoPath),
}

/// So that a budget of lines also bounds minified files, each this many bytes count as one more line.
const LONG_LINE: usize = 200;

/// One changed file, or two that are a rename.
struct Pair {
    path: RepoPath,
    old_path: Option<RepoPath>,
    sides: Difference,
}

impl Snapshot {
    pub fn diff(&self, hunks: Hunks<'_>) -> Result<Vec<DiffFile>> {
        let (objects, differences) = self.differences()?;
        let mut pairs = renames::pair(&objects, differences)?;
        let mut budget = match hunks {
            Hunks::None => None,
            Hunks::Within { lines } => Some(lines),
            Hunks::Of(path) => {
                pairs.retain(|pair| pair.path == *path || pair.old_path.as_ref() == Some(path));
                if pairs.is_empty() {
                    let hint = "The diff lists the files that it does change.";
                    return Err(Error::new(
                        Code::NotFound,
                        format!("the snapshot does not change {path}"),
                        hint,
                    ));
                }
                Some(usize::MAX)
            }
        };
        pairs.into_iter().map(|pair| describe(&objects, pair, &mut budget)).collect()
    }
}

fn describe(objects: &Objects, pair: Pair, budget: &mut Option<usize>) -> Result<DiffFile> {
    let Pair { path, old_path, sides } = pair;
    let (old, new) = (objects.content(sides.old)?, objects.content(sides.new)?);
    // Text that replaces a binary file is shown: it is what will run.
    let binary = is_binary(if sides.new.is_some() { &new } else { &old });
    let (mut additions, mut deletions, mut hunks) = (0, 0, None);
    if !binary {
        let patch = compare(&old, &new, DiffOptions::new().force_text(true))?;
        let context;
        (context, additions, deletions) = patch.line_stats().context("count changed lines")?;
        let cost = context + additions + deletions + patch.size(true, false, false) / LONG_LINE;
        if let Some(left) = budget.and_then(|budget| budget.checked_sub(cost)) {
            *budget = Some(left);
            hunks = Some(hunks_of(&patch).context("list changed lines")?);
        }
    }
    let status = match sides {
        _ if old_path.is_some() => DiffStatus::Renamed,
        Difference { old: None, .. } => DiffStatus::Added,
        Difference { new: None, .. } => DiffStatus::Deleted,
        _ => DiffStatus::Modified,
    };
    Ok(DiffFile {
        path,
        status,
        old_path,
        additions: additions as u64,
        deletions: deletions as u64,
        binary,
        old_size_bytes: sides.old.map(|_| old.len() as u64),
        size_bytes: sides.new.map(|_| new.len() as u64),
        hunks,
    })
}

fn compare<'a>(old: &'a [u8], new: &'a [u8], options: &mut DiffOptions) -> Result<Patch<'a>> {
    Patch::from_buffers(old, None, new, None, Some(options.indent_heuristic(true)))
        .context("compare two files")
}

fn hunks_of(patch: &Patch<'_>) -> Result<Vec<Hunk>, git2::Error> {
    let mut hunks = Vec::new();
    for index in 0..patch.num_hunks() {
        let (hunk, length) = patch.hunk(index)?;
        let mut lines = Vec::with_capacity(length);
        for line in 0..length {
            let line = patch.line_in_hunk(index, line)?;
            let kind = match line.origin() {
                ' ' => LineKind::Context,
                '+' => LineKind::Added,
                '-' => LineKind::Deleted,
                // "No newline at end of file", which the line's own text shows.
                _ => continue,
            };
            let text = line.content().to_str_lossy().into_owned();
            lines.push(DiffLine { kind, old_line: line.old_lineno(), new_line: line.new_lineno(), text });
        }
        hunks.push(Hunk { header: hunk.header().trim_end().to_str_lossy().into_owned(), lines });
    }
    Ok(hunks)
}
