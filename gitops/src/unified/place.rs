//! Finds each hunk's place in a file, and makes its change there. Every other line keeps its bytes.

use std::ops::Range;

use anteroom_schema::{Error, RepoPath, Result};
use bstr::ByteSlice;

use super::{
    apply::Budget,
    hunk::{Hunk, Line},
    lines::without_ending,
    mismatch,
};

/// Of several matches, one is meant only if it lies within `NEAR` lines of the header's number, and the others
/// beyond `FAR`.
const NEAR: usize = 10;
const FAR: usize = 50;

/// The most spaces at a line's end that a hunk may leave out. Its cost is counted by its own lines.
const MOST_UNQUOTED: usize = 128;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The file's lines in `range` become `text`.
struct Replacement {
    hunk: usize,
    range: Range<usize>,
    text: Vec<u8>,
}

/// `is_source` if the diff is known to have been made from exactly `content`.
pub(super) fn apply(
    path: &RepoPath,
    content: &[u8],
    is_source: bool,
    hunks: &[Hunk<'_>],
    budget: &mut Budget,
) -> Result<Vec<u8>> {
    let is_unmentioned = |_: &&[u8]| !is_source && !hunks.iter().any(|hunk| hunk.mentions(BYTE_ORDER_MARK));
    let text = content.strip_prefix(BYTE_ORDER_MARK).filter(is_unmentioned).unwrap_or(content);
    let file = Vec::from_iter(text.lines_with_terminator());
    let (mut replacements, mut drift) = (Vec::new(), 0);
    for (number, hunk) in (1..).zip(hunks) {
        let refusal = |what: String| mismatch(format!("{path}: hunk {number} {what}"));
        // One line more than the file has is enough to match nowhere.
        let old = Vec::from_iter(hunk.old_lines().take(file.len() + 1));
        let stated = hunk.start.map(|start| start.saturating_sub(usize::from(!old.is_empty())));
        let at = match places(&file, &old, stated, drift, budget)?[..] {
            [only] => only,
            [] => return Err(refusal(format!("matches nowhere{}", first_difference(&file, &old, stated)))),
            [one, other, ..] => {
                let what = format!("is ambiguous: it matches at lines {} and {}", one + 1, other + 1);
                let hint = "Give it more lines of context, or the right line number after `@@ -`.".into();
                return Err(Error { hint, ..refusal(what) });
            }
        };
        if is_applied(&file, hunk, at, old.len()) {
            return Err(refusal("is applied already".into()));
        }
        drift = stated.map_or(drift, |stated| at as isize - stated as isize);
        let literal = spells_endings(&file[at..], &old).unwrap_or(is_source);
        let replacement = replacement(&file, hunk, number, at, literal);
        budget.unpack(replacement.text.len())?;
        replacements.push(replacement);
    }
    replacements.sort_by_key(|replacement| (replacement.range.start, replacement.range.end));
    let overlap =
        |pair: &&[Replacement]| pair[0].range.end > pair[1].range.start || pair[0].range == pair[1].range;
    if let Some([one, other]) = replacements.windows(2).find(overlap) {
        return Err(mismatch(format!("{path}: hunks {} and {} change the same lines", one.hunk, other.hunk)));
    }
    let (mut result, mut done) = (Vec::new(), 0);
    for Replacement { range, text, .. } in replacements {
        for piece in file[done..range.start].iter().copied().chain([text.as_slice()]) {
            append(&mut result, piece, &file);
        }
        done = range.end;
    }
    file[done..].iter().for_each(|line| append(&mut result, line, &file));
    Ok([&content[..content.len() - text.len()], &result].concat())
}

/// Where the hunk may be meant, two places at most. The hunk before it was `drift` lines off.
fn places(
    file: &[&[u8]],
    old: &[Line<'_>],
    stated: Option<usize>,
    drift: isize,
    budget: &mut Budget,
) -> Result<Vec<usize>> {
    let mut among = |candidates: &mut dyn Iterator<Item = usize>| -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for at in candidates.filter(|at| at + old.len() <= file.len()) {
            let equal = matching(&file[at..], old.iter().copied());
            budget.compare(old.iter().take(equal + 1).map(|line| line.text.len()))?;
            found.extend((equal == old.len()).then_some(at));
            if found.len() == 2 {
                break;
            }
        }
        Ok(found)
    };
    if let Some(stated) = stated {
        let expected = stated.saturating_add_signed(drift);
        // Lines that are only added fit anywhere, so their number is all that there is to go by.
        if old.is_empty() {
            return among(&mut [expected].into_iter());
        }
        let exact = among(&mut [expected].into_iter().chain((stated != expected).then_some(stated)))?;
        if !exact.is_empty() {
            return Ok(exact);
        }
        let around = among(&mut (expected.saturating_sub(FAR)..=expected + FAR))?;
        if matches!(around[..], [only] if only.abs_diff(expected) <= NEAR) {
            return Ok(around);
        }
    }
    among(&mut (0..=file.len()))
}

/// How many of `lines` the file starts with, whatever their endings. Context stays as the file has it, so there
/// the spaces at a line's end do not count either.
fn matching<'a>(file: &[&[u8]], lines: impl Iterator<Item = Line<'a>>) -> usize {
    let is_equal = |(held, line): &(&&[u8], Line<'_>)| match line.sign {
        b' ' => {
            held.len() <= line.text.len() + MOST_UNQUOTED
                && held.trim_ascii_end() == line.text.trim_ascii_end()
        }
        _ => without_ending(held) == line.text,
    };
    file.iter().zip(lines).take_while(is_equal).count()
}

fn first_difference(file: &[&[u8]], old: &[Line<'_>], stated: Option<usize>) -> String {
    let described = stated.and_then(|at| {
        let equal = matching(file.get(at..)?, old.iter().copied());
        let [held, expected] = [without_ending(file.get(at + equal)?), old.get(equal)?.text]
            .map(|line| String::from_iter(line.chars().take(120)));
        Some(format!(": line {} is {held:?}, where it expects {expected:?}", at + equal + 1))
    });
    described.unwrap_or_else(|| format!(" in the file's {} lines", file.len()))
}

/// A hunk that only adds at the edge of its context still matches once it is applied.
fn is_applied(file: &[&[u8]], hunk: &Hunk<'_>, at: usize, old_length: usize) -> bool {
    let length = hunk.new_lines().count();
    let holds_result = |at: usize| matching(&file[at..], hunk.new_lines()) == length;
    let adds = |line: Option<Line<'_>>| line.is_some_and(|line| line.sign == b'+');
    old_length > 0
        && hunk.lines().all(|line| line.sign != b'-')
        && (adds(hunk.lines().last()) && holds_result(at)
            || adds(hunk.lines().next()) && (at + old_length).checked_sub(length).is_some_and(holds_result))
}

/// Whether the hunk has the file's line endings as they are; `None` if it shows none.
fn spells_endings(file: &[&[u8]], old: &[Line<'_>]) -> Option<bool> {
    let endings = old.iter().zip(file).map(|(line, held)| (line.ending, ending(held)));
    let shown = endings.filter(|(quoted, held)| !quoted.is_empty() && !held.is_empty());
    shown.map(|(quoted, held)| quoted == held).reduce(|all, one| all && one)
}

/// From the hunk's first change to its last, so that two hunks may share their context. Unless the hunk is
/// `literal`, a new line ends as its neighbour does.
fn replacement(file: &[&[u8]], hunk: &Hunk<'_>, number: usize, at: usize, literal: bool) -> Replacement {
    let (mut next, mut range, mut text, mut length) = (at, None::<Range<usize>>, Vec::new(), 0);
    for line in hunk.lines() {
        let start = range.as_ref().map_or(next, |range| range.start);
        match line.sign {
            b' ' if range.is_some() => append(&mut text, file[next], file),
            b'+' => {
                let kept = literal || line.ending != b"\n";
                let ending =
                    if kept { line.ending } else { ending_near(file, next.saturating_sub(1).max(at)) };
                append(&mut text, &[line.text, ending].concat(), file);
            }
            _ => {}
        }
        next += usize::from(line.sign != b'+');
        if line.sign != b' ' {
            (range, length) = (Some(start..next), text.len());
        }
    }
    text.truncate(length);
    Replacement { hunk: number, range: range.unwrap_or(at..at), text }
}

/// A line that was the last, and had no ending, gains one when another follows it.
fn append(text: &mut Vec<u8>, lines: &[u8], file: &[&[u8]]) {
    if !lines.is_empty() && text.last().is_some_and(|last| *last != b'\n') {
        text.extend(ending_near(file, file.len()));
    }
    text.extend(lines);
}

fn ending_near<'a>(file: &[&'a [u8]], index: usize) -> &'a [u8] {
    let mut endings = file[..file.len().min(index + 1)].iter().rev().map(|line| ending(line));
    endings.find(|ending| !ending.is_empty()).unwrap_or(b"\n")
}

fn ending(line: &[u8]) -> &[u8] {
    &line[without_ending(line).len()..]
}
