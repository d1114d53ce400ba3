//! The three-way merge of one file. libgit2 is given bytes and no repository, so no encoding is assumed and
//! no `.gitattributes` driver can run.

use std::{cell::LazyCell, collections::HashMap};

use anteroom_schema::{Context, Digest, Result};
use bstr::{ByteSlice, ByteVec};
use git2::{MergeFileInput, MergeFileOptions};

use super::markers::{self, BOM, Place};
use crate::diff::has_too_many_lines;

pub(crate) struct Merged {
    pub content: Vec<u8>,
    /// Whether this merge added no conflict.
    pub clean: bool,
}

/// `None` if a version is binary, or has too many lines to merge.
pub(crate) fn merge_text(ancestor: &[u8], job: &[u8], target: &[u8]) -> Result<Option<Merged>> {
    let versions = [ancestor, job, target];
    if versions.iter().any(|version| version.contains(&0) || has_too_many_lines(&[version])) {
        return Ok(None);
    }
    // A byte-order mark and the line ending are traits of the file, and each is merged apart from its lines.
    let bom = changed(versions.map(|version| version.starts_with(BOM)));
    let mut versions = versions.map(|version| version.trim_prefix(BOM).to_vec());
    if let [Some(old), Some(ours), Some(theirs)] = versions.each_ref().map(|version| line_ending(version)) {
        let ending = changed([old, ours, theirs]);
        versions = versions.map(|version| version.replace("\r\n", "\n").replace("\n", ending));
    }
    let [ancestor, job, target] = versions;
    let (job, earlier) = fold_conflicts(&job, &ancestor);
    let merged = merge_lines([&ancestor, &job, &target]).context("merge a file")?;
    let mut content = Vec::from(if bom { BOM } else { b"" });
    for (place, line) in markers::lines(merged.content()) {
        match earlier.get(line) {
            // The new conflict has the target's side as it is now.
            Some(conflict) if place == Place::Job => content.extend(markers::job_sides(conflict)),
            Some(conflict) => content.extend(conflict),
            None => content.extend(line),
        }
    }
    Ok(Some(Merged { content, clean: merged.is_automergeable() }))
}

/// The job's value if it changed the ancestor's, or else the target's.
fn changed<T: PartialEq>([ancestor, job, target]: [T; 3]) -> T {
    if job == ancestor { target } else { job }
}

/// `None` unless all lines agree.
fn line_ending(content: &[u8]) -> Option<&'static str> {
    match (content.find_iter("\n").count(), content.find_iter("\r\n").count()) {
        (1.., 0) => Some("\n"),
        (lines @ 1.., with_return) if lines == with_return => Some("\r\n"),
        _ => None,
    }
}

/// Puts one line in the place of each unresolved conflict, so that a merge can neither split nor nest it.
fn fold_conflicts(job: &[u8], ancestor: &[u8]) -> (Vec<u8>, HashMap<Vec<u8>, Vec<u8>>) {
    let (mut folded, mut conflicts, mut conflict) = (Vec::new(), HashMap::new(), Vec::new());
    // No file can hold its own hash, so the job cannot repeat such a line and have each become the conflict.
    let seal = LazyCell::new(|| Digest::of(job));
    let committed = ancestor.contains_str(format!("<<<<<<< {}", markers::JOB));
    for (place, line) in markers::lines(job) {
        if place == Place::Outside || committed {
            folded.push_str(line);
            continue;
        }
        conflict.push_str(line);
        if place == Place::Closing {
            let ending = if line.ends_with(b"\r\n") { "\r\n" } else { "\n" };
            let stand_in = format!("{}{}{ending}", *seal, Digest::of(&conflict));
            folded.push_str(&stand_in);
            conflicts.insert(stand_in.into(), std::mem::take(&mut conflict));
        }
    }
    (folded, conflicts)
}

fn merge_lines(versions: [&[u8]; 3]) -> Result<git2::MergeFileResult, git2::Error> {
    let [ancestor, job, target] = versions.map(|version| {
        let mut input = MergeFileInput::new();
        input.content(version);
        input
    });
    let mut options = MergeFileOptions::new();
    options.our_label(markers::JOB)?.their_label(markers::TARGET)?;
    git2::merge_file(&ancestor, &job, &target, Some(&mut options))
}
