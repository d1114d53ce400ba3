//! Reads one hunk. Models miscount, so the counts in its header only settle what its lines leave open.

use std::iter;

use anteroom_schema::Result;
use bstr::ByteSlice;

use super::lines::{Lines, without_ending};

pub(super) struct Hunk<'a> {
    /// The first old line, or with no old lines the one before. A bare `@@` names none.
    pub start: Option<usize>,
    body: &'a [u8],
    /// Whether an editor has put a carriage return at the end of each of the diff's own lines.
    saved_as_crlf: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    /// `b' '`, `b'-'` or `b'+'`.
    pub sign: u8,
    pub text: &'a [u8],
    /// Empty for a last line that has none.
    pub ending: &'static [u8],
}

impl<'a> Hunk<'a> {
    /// `lines` is at the `@@`. In git's own format, `by_git`, a new file always starts with `diff --git`.
    pub fn parse(lines: &mut Lines<'a>, by_git: bool) -> Result<Self> {
        let at_header = *lines;
        let header = lines.next().unwrap_or_default();
        if header.starts_with(b"@@@") {
            return Err(at_header.fault("starts a merge's combined diff; compare with one parent only"));
        }
        let (old, new) = (range(header, " -"), range(header, " +"));
        let counted = old.zip(new).and_then(|(old, new)| end_by_counts(*lines, old.1, new.1, by_git));
        let end = counted.map_or_else(|| end_by_shape(*lines), Ok)?;
        let saved_as_crlf = at_header.up_to(*lines).ends_with(b"\r\n");
        let hunk = Self { start: old.map(|(start, _)| start), body: lines.up_to(end), saved_as_crlf };
        *lines = end;
        if hunk.lines().all(|line| line.sign == b' ') {
            return Err(at_header.fault("starts a hunk that changes nothing"));
        }
        Ok(hunk)
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'a>> + Clone + use<'a> {
        let (mut lines, saved_as_crlf) = (self.body.lines_with_terminator().peekable(), self.saved_as_crlf);
        iter::from_fn(move || {
            let line = lines.find(|line| !line.starts_with(b"\\"))?;
            let line =
                if saved_as_crlf { without_ending(line) } else { line.strip_suffix(b"\n").unwrap_or(line) };
            // Editors and mail programs strip the space of an empty line of context.
            let (sign, text) = match line {
                [sign @ (b' ' | b'-' | b'+'), text @ ..] => (*sign, text),
                blank => (b' ', blank),
            };
            Some(match text.strip_suffix(b"\r") {
                _ if lines.peek().is_some_and(|next| next.starts_with(b"\\")) => {
                    Line { sign, text, ending: b"" }
                }
                Some(text) => Line { sign, text, ending: b"\r\n" },
                None => Line { sign, text, ending: b"\n" },
            })
        })
    }

    pub fn old_lines(&self) -> impl Iterator<Item = Line<'a>> + Clone + use<'a> {
        self.lines().filter(|line| line.sign != b'+')
    }

    pub fn new_lines(&self) -> impl Iterator<Item = Line<'a>> + Clone + use<'a> {
        self.lines().filter(|line| line.sign != b'-')
    }

    pub fn mentions(&self, text: &[u8]) -> bool {
        self.body.contains_str(text)
    }
}

/// The start and the count that follow `sign`.
fn range(header: &[u8], sign: &str) -> Option<(usize, usize)> {
    let range = header.split_str("@@").nth(1)?.split_once_str(sign)?.1.fields().next()?.to_str().ok()?;
    let (start, count) = range.split_once(',').unwrap_or((range, "1"));
    Some((start.parse::<u32>().ok()? as usize, count.parse().ok()?))
}

/// `None` unless the counts are right.
fn end_by_counts(mut lines: Lines<'_>, mut old: usize, mut new: usize, by_git: bool) -> Option<Lines<'_>> {
    while old > 0 || new > 0 || lines.starts_with("\\") {
        if at_signature(lines) || !by_git && lines.at_names() {
            return None;
        }
        match sign(lines.next()?)? {
            b'-' => old = old.checked_sub(1)?,
            b'+' => new = new.checked_sub(1)?,
            b' ' => (old, new) = (old.checked_sub(1)?, new.checked_sub(1)?),
            _ => {}
        }
    }
    let mut after = lines;
    while after.peek().is_some_and(is_blank) {
        after.next();
    }
    let goes_on = after.peek().and_then(sign).is_some() && !after.at_names() && !at_signature(after);
    (!goes_on).then_some(lines)
}

/// The hunk is all that looks like one, less any blank lines at its end.
fn end_by_shape(mut lines: Lines<'_>) -> Result<Lines<'_>> {
    let mut end = lines;
    while !lines.at_frame() && !at_signature(lines) {
        let Some(line) = lines.peek().filter(|line| sign(line).is_some()) else {
            // This may be prose after the diff. If changes follow it, passing over them would apply half a hunk.
            let mut rest = lines;
            while !rest.at_frame() {
                if matches!(rest.next().and_then(sign), Some(b'-' | b'+')) {
                    return Err(lines.fault("is inside a hunk, but does not start with a space, `-` or `+`"));
                }
            }
            break;
        };
        lines.next();
        if !is_blank(line) {
            end = lines;
        }
    }
    Ok(end)
}

fn is_blank(line: &[u8]) -> bool {
    line.trim_ascii().is_empty()
}

fn sign(line: &[u8]) -> Option<u8> {
    Some(*line.first().unwrap_or(&b' ')).filter(|sign| b" -+\\".contains(sign))
}

/// A mail's `-- ` line, as against the removal of a line that holds a dash: prose follows it.
fn at_signature(mut lines: Lines<'_>) -> bool {
    matches!(lines.next(), Some(b"-- " | b"--")) && !lines.at_frame() && lines.peek().and_then(sign).is_none()
}
