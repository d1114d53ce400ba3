//! The diff of a file with more lines than libgit2 can afford, at about a hundred bytes each: one hunk, from the
//! first line that differs to the last.

use anteroom_schema::api::{DiffLine, Hunk, LineKind};
use bstr::{ByteSlice, ByteVec};

/// Lines that libgit2 is given at once, and that one answer lists.
pub(crate) const MOST_LINES: usize = 500_000;
const CONTEXT: usize = 3;

pub(super) struct Coarse<'a> {
    /// Lines above the hunk.
    skipped: usize,
    /// Context, deleted, added, context.
    parts: [&'a [u8]; 4],
    counts: [usize; 4],
}

pub(crate) fn has_too_many_lines(versions: &[&[u8]]) -> bool {
    let sum = |measure: fn(&[u8]) -> usize| versions.iter().map(|version| measure(version)).sum::<usize>();
    sum(<[u8]>::len) > MOST_LINES && sum(count) > MOST_LINES
}

impl<'a> Coarse<'a> {
    /// `None` if libgit2 can do better.
    pub fn of(old: &'a [u8], new: &'a [u8]) -> Option<Self> {
        has_too_many_lines(&[old, new]).then(|| Self::new(old, new))
    }

    fn new(old: &'a [u8], new: &'a [u8]) -> Self {
        if old == new {
            return Self { skipped: count(old), parts: [b""; 4], counts: [0; 4] };
        }
        let lines = <[u8]>::lines_with_terminator;
        let (head, old) = old.split_at(shared_bytes(lines(old).zip(lines(new))));
        let new = &new[head.len()..];
        let (deleted, tail) = old.split_at(old.len() - shared_bytes(lines(old).rev().zip(lines(new).rev())));
        let (skipped, above) =
            head.split_at(head.len() - lines(head).rev().take(CONTEXT).map(<[u8]>::len).sum::<usize>());
        let below = &tail[..lines(tail).take(CONTEXT).map(<[u8]>::len).sum()];
        let parts = [above, deleted, &new[..new.len() - tail.len()], below];
        Self { skipped: count(skipped), parts, counts: parts.map(count) }
    }

    /// Lines of context, added lines and deleted ones.
    pub fn line_stats(&self) -> (usize, usize, usize) {
        let [above, deleted, added, below] = self.counts;
        (above + below, added, deleted)
    }

    pub fn size(&self) -> usize {
        self.parts.iter().map(|part| part.len()).sum()
    }

    pub fn hunks(&self) -> Vec<Hunk> {
        let [mut old, mut new] = [self.skipped as u32; 2];
        let next = |number: &mut u32| {
            *number += 1;
            *number
        };
        let describe = |(kind, text): (LineKind, &[u8])| DiffLine {
            kind,
            old_line: (kind != LineKind::Added).then(|| next(&mut old)),
            new_line: (kind != LineKind::Deleted).then(|| next(&mut new)),
            text: text.to_str_lossy().into_owned(),
        };
        Vec::from_iter(
            self.header().map(|header| Hunk { header, lines: self.lines().map(describe).collect() }),
        )
    }

    pub fn print(&self, patch: &mut Vec<u8>) {
        patch.push_str(self.header().map(|header| header + "\n").unwrap_or_default());
        for (kind, text) in self.lines() {
            patch.push(match kind {
                LineKind::Context => b' ',
                LineKind::Added => b'+',
                LineKind::Deleted => b'-',
            });
            patch.push_str(text);
            if !text.ends_with(b"\n") {
                patch.push_str("\n\\ No newline at end of file\n");
            }
        }
    }

    /// Where an old line is now, unless it lies between the first change and the last.
    pub fn moved(&self, line: u32) -> Option<u32> {
        let [above, deleted, added, _] = self.counts.map(|count| count as u32);
        let kept = self.skipped as u32 + above;
        if line <= kept { Some(line) } else { (line > kept + deleted).then(|| line - deleted + added) }
    }

    fn header(&self) -> Option<String> {
        let (context, added, deleted) = self.line_stats();
        let range = |length: usize| format!("{},{length}", self.skipped + usize::from(length > 0));
        (added + deleted > 0)
            .then(|| format!("@@ -{} +{} @@", range(context + deleted), range(context + added)))
    }

    fn lines(&self) -> impl Iterator<Item = (LineKind, &'a [u8])> {
        let kinds = [LineKind::Context, LineKind::Deleted, LineKind::Added, LineKind::Context];
        kinds
            .into_iter()
            .zip(self.parts)
            .flat_map(|(kind, part)| part.lines_with_terminator().map(move |line| (kind, line)))
    }
}

fn count(text: &[u8]) -> usize {
    text.iter().filter(|byte| **byte == b'\n').count()
        + usize::from(!text.is_empty() && !text.ends_with(b"\n"))
}

fn shared_bytes<'a>(pairs: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> usize {
    pairs.take_while(|(old, new)| old == new).map(|(line, _)| line.len()).sum()
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use super::*;

    #[test]
    fn git_applies_it() {
        let folder = tempfile::tempdir().unwrap();
        let texts = [
            "",
            "\n",
            "a",
            "a\n",
            "\n\n\n\n\n\n\n\n",
            "1\n2\n3\n4\n5\n6\n7\n8\n9",
            "1\n2\n3\n4\nx\r\n6\n7\n8\n9",
        ];
        for (old, new) in
            texts.iter().flat_map(|old| texts.map(|new| (*old, new))).filter(|(old, new)| old != new)
        {
            let mut patch = b"--- a/file\n+++ b/file\n".to_vec();
            Coarse::new(old.as_bytes(), new.as_bytes()).print(&mut patch);
            fs::write(folder.path().join("file"), old).unwrap();
            fs::write(folder.path().join("patch"), patch).unwrap();
            let applied = Command::new("git").args(["apply", "patch"]).current_dir(&folder).output().unwrap();
            assert!(applied.status.success(), "{old:?} to {new:?}: {applied:?}");
            assert_eq!(fs::read_to_string(folder.path().join("file")).unwrap(), new);
        }
    }

    #[test]
    fn lines_keep_their_numbers() {
        let coarse = Coarse::new(b"1\n2\n3\n4\n5\n6\n", b"1\n2\n3\n4\nx\ny\n6\n");
        assert_eq!([4, 5, 6].map(|line| coarse.moved(line)), [Some(4), None, Some(7)]);
        let numbers =
            Vec::from_iter(coarse.hunks()[0].lines[2..].iter().map(|line| (line.old_line, line.new_line)));
        assert_eq!(
            numbers,
            [(Some(4), Some(4)), (Some(5), None), (None, Some(5)), (None, Some(6)), (Some(6), Some(7))]
        );
    }
}
