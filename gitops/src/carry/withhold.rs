//! Keeps out of a new mirror's job what only the old mirror showed: a file that is hidden now, or a secret
//! that the target removed before a purge. The job may hold either in an edit, a copy or a conflict.
//!
//! A line or a word is withheld if the job has it from a file of an old base, and the new base has it nowhere.

use std::collections::{HashMap, HashSet};

use anteroom_schema::{RepoPath, Result};
use bstr::{ByteSlice, ByteVec};

use super::{
    Carry, Step,
    markers::{self, BOM, Place},
};
use crate::{
    Snapshot,
    objects::{Kind, Node, Oid, oid},
};

/// Shorter words are too common to be a secret.
const SHORTEST_WORD: usize = 4;
/// Two files do not share a line of this length by chance.
const TELLING_LINE: usize = 24;
const WITHHELD: &str = "[withheld]";

/// Lines and words.
type Pieces<'a> = HashSet<&'a [u8]>;

/// A file that the replay would write.
struct Written<'a> {
    step: &'a Step,
    /// Those that the new base's version of the file lacks.
    pieces: Pieces<'a>,
    suspects: Pieces<'a>,
    copies_hidden: bool,
}

impl Carry<'_> {
    pub(super) fn withhold(&mut self, steps: Vec<Step>, old: &Snapshot) -> Result<Vec<Step>> {
        let content = |step: &Step| self.objects.content(step.write.as_ref().map(|(_, node)| *node));
        let contents: Vec<_> = steps.iter().map(content).collect::<Result<_>>()?;
        let mut files = Vec::new();
        for (step, content) in steps.iter().zip(&contents) {
            let mut own = Pieces::from_iter(pieces(content));
            if let Some((path, _)) = &step.write {
                strike(&mut own, &self.objects.content(self.in_base(path)?)?);
            }
            files.push(Written { step, pieces: own, suspects: Pieces::new(), copies_hidden: false });
        }
        self.trace(&mut files, old)?;
        let secrets = self.shown_nowhere(files.iter().flat_map(|file| &file.suspects).copied().collect())?;
        let verdicts =
            Vec::from_iter(files.iter().map(|file| (&file.suspects & &secrets, file.copies_hidden)));

        let mut kept = Vec::new();
        for ((mut step, content), (secrets, copies_hidden)) in
            steps.iter().cloned().zip(&contents).zip(verdicts)
        {
            if let Some((_, node)) = step.write.as_mut().filter(|_| !secrets.is_empty()) {
                let redacted = (!copies_hidden && !content.contains(&0)).then(|| redact(content, &secrets));
                let Some(redacted) = redacted.filter(|redacted| lines(redacted).next().is_some()) else {
                    self.dropped.extend(step.names);
                    continue;
                };
                node.id = self.objects.add(Kind::Blob, redacted)?;
            }
            kept.push(step);
        }
        Ok(kept)
    }

    /// Finds what each file has from an old one: its own earlier versions, and any that it copies from.
    fn trace(&self, files: &mut [Written<'_>], old: &Snapshot) -> Result<()> {
        let mut holders: HashMap<&[u8], Vec<usize>> = HashMap::new();
        let mut named: HashMap<&RepoPath, usize> = HashMap::new();
        for (index, file) in files.iter().enumerate() {
            file.pieces.iter().for_each(|piece| holders.entry(piece).or_default().push(index));
            named.extend(file.step.names.iter().map(|name| (name, index)));
        }
        for (path, node) in self.withdrawn(old)? {
            let content = self.objects.content(Some(node))?;
            let own_lines = Pieces::from_iter(lines(&content));
            let mut shared: HashMap<usize, (usize, bool)> = HashMap::new();
            for line in &own_lines {
                for index in holders.get(line).into_iter().flatten() {
                    let (bytes, telling) = shared.entry(*index).or_default();
                    (*bytes, *telling) = (*bytes + line.len(), *telling || line.len() >= TELLING_LINE);
                }
            }
            if let Some(index) = named.get(&path) {
                shared.entry(*index).or_default().1 = true;
            }
            let size: usize = own_lines.iter().map(|line| line.len()).sum();
            for (index, (bytes, telling)) in shared {
                let (file, is_copy) = (&mut files[index], 2 * bytes > size);
                if is_copy || telling {
                    file.suspects.extend(pieces(&content).filter_map(|piece| file.pieces.get(piece)));
                    file.copies_hidden |= is_copy && self.is_hidden(&path, &content);
                }
            }
        }
        Ok(())
    }

    /// The versions of files that the new base lacks, in any base that the job has been on.
    fn withdrawn(&self, old: &Snapshot) -> Result<Vec<(RepoPath, Node)>> {
        let mirror = old.job.mirror.objects();
        let (mut commits, mut seen) = (vec![oid(&old.id), oid(&old.base.commit)], HashSet::<Oid>::new());
        let mut versions = HashMap::new();
        while let Some(commit) = commits.pop() {
            if !seen.insert(commit) {
                continue;
            }
            if mirror.is_on_disk(commit) {
                let changes = self.objects.changes(mirror.tree_of(Some(commit))?, self.base())?;
                versions.extend(
                    changes.into_iter().filter_map(|(path, sides)| Some(((path, sides.old?.id), sides.old?))),
                );
            } else {
                commits.extend(self.objects.parents_of(commit)?);
            }
        }
        Ok(versions.into_iter().map(|((path, _), node)| (path, node)).collect())
    }

    fn shown_nowhere<'a>(&self, mut suspects: Pieces<'a>) -> Result<Pieces<'a>> {
        for (_, node) in self.objects.files(self.base())? {
            if suspects.is_empty() {
                break;
            }
            strike(&mut suspects, &self.objects.content(Some(node))?);
        }
        Ok(suspects)
    }
}

/// Leaves out each secret line and word. Outside a conflict that makes one, so that the author sees it.
fn redact(content: &[u8], secrets: &Pieces<'_>) -> Vec<u8> {
    let mut redacted = Vec::new();
    for run in markers::lines(content)
        .chunk_by(|one, next| one.0 == next.0 && is_affected(one.1, secrets) == is_affected(next.1, secrets))
    {
        let (place, first) = run[0];
        if !is_affected(first, secrets) || matches!(place, Place::Opening | Place::Closing) {
            run.iter().for_each(|(_, line)| redacted.push_str(line));
            continue;
        }
        let mut rest = Vec::new();
        for (_, line) in run.iter().filter(|(_, line)| !secrets.contains(bare(line))) {
            for part in parts(line) {
                rest.push_str(if secrets.contains(part) { WITHHELD.as_bytes() } else { part });
            }
        }
        redacted.extend(match place {
            Place::Outside => {
                markers::block(&[rest, Vec::new()], ["text was left out here", "no longer shows it"])
            }
            _ => rest,
        });
    }
    redacted
}

fn is_affected(line: &[u8], secrets: &Pieces<'_>) -> bool {
    secrets.contains(bare(line)) || parts(line).any(|part| secrets.contains(part))
}

fn strike(suspects: &mut Pieces<'_>, shown: &[u8]) {
    for piece in pieces(shown) {
        suspects.remove(piece);
    }
}

fn pieces(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    lines(content).flat_map(|line| {
        parts(line).filter(|part| part.len() >= SHORTEST_WORD && is_letter(&part[0])).chain([line])
    })
}

/// Those that say something, less markers and indentation.
fn lines(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_marker = |line: &[u8]| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ");
    content.lines().map(bare).filter(move |line| line.iter().any(is_letter) && !is_marker(line))
}

fn bare(line: &[u8]) -> &[u8] {
    line.trim_prefix(BOM).trim_ascii()
}

/// Words, and what lies between them.
fn parts(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.trim_prefix(BOM).chunk_by(|one, next| is_letter(one) == is_letter(next))
}

fn is_letter(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}
