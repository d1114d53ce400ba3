//! The reviewer's diff. libgit2 is given bytes and no repository, so no `.gitattributes` or config can keep
//! a change out of it.

mod anchor;
mod coarse;
mod export;
mod mail;
pub(crate) mod renames;
mod since;

use std::collections::BTreeMap;

use anteroom_hooks::is_binary;
use anteroom_schema::{
    Code, Context, Error, RepoPath, Result,
    api::{DiffFile, DiffLine, DiffStatus, Hunk, LineKind},
    exception::Exceptions,
};
use bstr::ByteSlice;
use git2::{DiffOptions, Patch};

pub(crate) use self::coarse::has_too_many_lines;
use self::coarse::{Coarse, MOST_LINES};
use crate::{
    Snapshot,
    objects::{Difference, Node, Objects, object_id, oid},
};

/// The older side of a diff. Another snapshot must be of the same repository.
#[derive(Clone, Copy)]
pub enum Against<'a> {
    Base,
    Snapshot(&'a Snapshot),
    /// That snapshot as it would be on this one's base, which leaves out what refreshes have brought in.
    Since(&'a Snapshot),
}

/// Which files come with their lines.
#[derive(Clone, Copy)]
pub enum Hunks<'a> {
    None,
    /// Each file whose lines still fit.
    Within {
        lines: usize,
    },
    /// Every file, or else an error.
    All,
    /// This file, and no other is listed.
    Of(&'a RepoPath),
}

/// So that a budget of lines also bounds minified files, each this many bytes count as one more line.
const LONG_LINE: usize = 200;

type Differences = BTreeMap<RepoPath, Difference>;

/// One changed file, or two that are a rename.
pub(crate) struct Pair {
    pub path: RepoPath,
    pub old_path: Option<RepoPath>,
    pub sides: Difference,
}

impl Snapshot {
    pub fn diff(&self, against: Against<'_>, hunks: Hunks<'_>) -> Result<Vec<DiffFile>> {
        let (objects, differences) = self.against(against)?;
        objects.diff(differences, hunks, &self.exceptions)
    }

    fn against(&self, against: Against<'_>) -> Result<(Objects, Differences)> {
        match against {
            Against::Base => self.differences(),
            Against::Snapshot(other) => {
                let (objects, tree) = self.open()?;
                let differences = objects.changes(objects.tree_of(Some(oid(&other.id)))?, tree)?;
                Ok((objects, differences))
            }
            Against::Since(earlier) => self.since(earlier),
        }
    }
}

impl Objects {
    /// `exceptions` are those of the newer side.
    pub fn diff(
        &self,
        mut differences: Differences,
        hunks: Hunks<'_>,
        exceptions: &Exceptions,
    ) -> Result<Vec<DiffFile>> {
        // A file that both sides have is part of no rename, so the search for them can be spared.
        if let Hunks::Of(path) = hunks
            && differences.get(path).is_none_or(|sides| sides.old.and(sides.new).is_some())
        {
            differences.retain(|other, _| other == path);
        }
        let mut pairs = renames::pair(self, differences)?;
        let mut budget = match hunks {
            Hunks::None => None,
            Hunks::Within { lines } => Some(lines),
            Hunks::All => Some(MOST_LINES),
            Hunks::Of(path) => {
                pairs.retain(|pair| pair.path == *path || pair.old_path.as_ref() == Some(path));
                if pairs.is_empty() {
                    let hint = "The diff lists the files that it does change.";
                    return Err(Error::new(Code::NotFound, format!("the diff does not change {path}"), hint));
                }
                Some(MOST_LINES)
            }
        };
        let whole = |file: DiffFile| match hunks {
            Hunks::All | Hunks::Of(_) if file.hunks.is_none() && !file.binary => Err(too_long(&file.path)),
            _ => Ok(file),
        };
        pairs.into_iter().map(|pair| describe(self, pair, exceptions, &mut budget).and_then(whole)).collect()
    }
}

/// Adds to `listed` the lines that one answer holds, and refuses too many.
pub(crate) fn count_listed(listed: &mut usize, files: &[DiffFile]) -> Result<()> {
    files.iter().try_for_each(|file| {
        let lines = file.hunks.iter().flatten().flat_map(|hunk| &hunk.lines);
        *listed += lines.map(|line| 1 + line.text.len() / LONG_LINE).sum::<usize>();
        if *listed > MOST_LINES { Err(too_long(&file.path)) } else { Ok(()) }
    })
}

fn too_long(path: &RepoPath) -> Error {
    let detail = format!("with {path}, the diff has more than {MOST_LINES} lines, too many to list");
    Error::new(
        Code::TooLarge,
        detail,
        "Make the change smaller, or read it in a clone of the job's `gitUrl`.",
    )
}

fn describe(
    objects: &Objects,
    pair: Pair,
    exceptions: &Exceptions,
    budget: &mut Option<usize>,
) -> Result<DiffFile> {
    let Pair { path, old_path, sides } = pair;
    let (old, new) = (objects.content(sides.old)?, objects.content(sides.new)?);
    // Text that replaces a binary file is shown: it is what will run.
    let binary = is_binary(&path, if sides.new.is_some() { &new } else { &old });
    // Nobody has seen the lines of a file that was binary under its old name.
    let is_unseen = old_path.as_ref().is_some_and(|old_path| is_binary(old_path, &old));
    let (mut additions, mut deletions, mut hunks) = (0, 0, None);
    if !binary {
        let old = if is_unseen { &[][..] } else { &old };
        let mut fits = |(context, added, deleted), bytes: usize| {
            (additions, deletions) = (added, deleted);
            let left =
                budget.and_then(|budget| budget.checked_sub(context + added + deleted + bytes / LONG_LINE));
            *budget = left.or(*budget);
            left.is_some()
        };
        hunks = match Coarse::of(old, &new) {
            Some(coarse) => fits(coarse.line_stats(), coarse.size()).then(|| coarse.hunks()),
            None => {
                let patch = compare(old, &new, DiffOptions::new().force_text(true))?;
                let stats = patch.line_stats().context("count changed lines")?;
                let listed = fits(stats, patch.size(true, false, false)).then(|| hunks_of(&patch));
                listed.transpose().context("list changed lines")?
            }
        };
    }
    let status = match sides {
        _ if old_path.is_some() => DiffStatus::Renamed,
        Difference { old: None, .. } => DiffStatus::Added,
        Difference { new: None, .. } => DiffStatus::Deleted,
        _ => DiffStatus::Modified,
    };
    let modes = sides.old.zip(sides.new).filter(|(old, new)| old.mode != new.mode);
    let (old_mode, mode) = modes.map(|(old, new)| (mode_of(old), mode_of(new))).unzip();
    let added_executable = sides.new.filter(|new| sides.old.is_none() && new.mode.is_executable());
    let exception = exceptions.get(&path).or_else(|| exceptions.get(old_path.as_ref()?));
    Ok(DiffFile {
        path,
        status,
        old_path,
        additions: additions as u64,
        deletions: deletions as u64,
        binary,
        old_size_bytes: sides.old.map(|_| old.len() as u64),
        size_bytes: sides.new.map(|_| new.len() as u64),
        old_blob_id: sides.old.map(|node| object_id(node.id)),
        blob_id: sides.new.map(|node| object_id(node.id)),
        old_mode,
        mode: mode.or(added_executable.map(mode_of)),
        origin: exception.map(|exception| exception.origin.clone()),
        hunks,
    })
}

fn mode_of(node: Node) -> String {
    node.mode.kind().as_octal_str().to_string()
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
