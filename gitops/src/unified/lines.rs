//! A place in a diff's text. Nothing is kept for each line, as a request can hold thirty million.

use anteroom_schema::Error;
use bstr::ByteSlice;

use super::malformed;

#[derive(Clone, Copy)]
pub(super) struct Lines<'a> {
    rest: &'a [u8],
    passed: usize,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text, passed: 0 }
    }

    pub fn peek(mut self) -> Option<&'a [u8]> {
        self.next()
    }

    /// Takes the next line if it has `prefix`, and gives the rest of it.
    pub fn after(&mut self, prefix: &str) -> Option<&'a [u8]> {
        let rest = self.peek()?.strip_prefix(prefix.as_bytes())?;
        self.next();
        Some(rest)
    }

    pub fn starts_with(self, prefix: &str) -> bool {
        self.rest.starts_with_str(prefix)
    }

    /// Whether a `---` and a `+++` line come next, and then a hunk.
    pub fn at_names(mut self) -> bool {
        self.after("--- ").is_some() && self.after("+++ ").is_some() && self.starts_with("@@")
    }

    pub fn at_fence(self) -> bool {
        self.starts_with("```") || self.starts_with("~~~")
    }

    /// Whether what comes next is part of a diff's frame, as against its lines or a sender's prose.
    pub fn at_frame(self) -> bool {
        let starts = ["@@", "diff ", "Index: ", "Only in ", "Binary files "];
        self.rest.is_empty()
            || starts.iter().any(|start| self.starts_with(start))
            || self.at_names()
            || self.at_fence()
    }

    /// The text from here to `end`, with its line endings.
    pub fn up_to(self, end: Self) -> &'a [u8] {
        &self.rest[..self.rest.len() - end.rest.len()]
    }

    pub fn rest(self) -> &'a [u8] {
        self.rest
    }

    /// `what` is said of the next line.
    pub fn fault(self, what: &str) -> Error {
        malformed(format!("line {} of the diff {what}", self.passed + 1))
    }
}

/// Each line without its ending.
impl<'a> Iterator for Lines<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let line = self.rest.lines_with_terminator().next()?;
        (self.rest, self.passed) = (&self.rest[line.len()..], self.passed + 1);
        Some(without_ending(line))
    }
}

pub(super) fn without_ending(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n")).unwrap_or(line)
}
