//! Find-and-replace on a file's bytes. Whatever lies outside a match stays exactly as it was.

use std::ops::Range;

use anteroom_schema::{Code, Error, RepoPath, Result, api::Edit};
use bstr::ByteSlice;

pub(super) fn apply(path: &RepoPath, mut content: Vec<u8>, edits: &[Edit]) -> Result<Vec<u8>> {
    for (number, edit) in (1..).zip(edits) {
        // An edit that spells out the file's carriage returns is about them, and is taken literally.
        let literal = edit.find.contains('\r') && content.contains_str(&edit.find);
        let found = if literal {
            only_match(&content, &edit.find)
        } else {
            only_match_of_lines(&content, &edit.find)
        };
        let range = found.map_err(|(what, hint)| {
            Error::new(Code::EditMismatch, format!("{path}: in edit {number}, `find` {what}"), hint)
        })?;
        let replacement = match line_ending_at(&content, range.start).filter(|_| !literal) {
            Some(ending) => edit.replace.replace("\r\n", "\n").replace('\n', ending),
            None => edit.replace.clone(),
        };
        content.splice(range, replacement.bytes());
    }
    Ok(content)
}

/// What is wrong with `find`, and the remedy.
type Mismatch = (String, &'static str);

fn only_match(content: &[u8], find: &str) -> Result<Range<usize>, Mismatch> {
    if find.is_empty() {
        return Err(("is empty".into(), "Quote the text to replace, or send the file's whole `content`."));
    }
    let Some(first) = content.find(find) else {
        return Err((
            "matches nowhere".into(),
            "Read the file again, and quote its text exactly, spaces included.",
        ));
    };
    let Some(gap) = content[first + 1..].find(find) else { return Ok(first..first + find.len()) };
    let [one, other] = [first, first + 1 + gap].map(|at| content[..at].find_iter("\n").count() + 1);
    let what = format!("matches more than once, at least twice: on lines {one} and {other}");
    Err((what, "Quote more of the text around it, so that it matches once."))
}

/// As [`only_match`], with LF and CRLF alike.
fn only_match_of_lines(content: &[u8], find: &str) -> Result<Range<usize>, Mismatch> {
    let range = only_match(&content.replace("\r\n", "\n"), &find.replace("\r\n", "\n"))?;
    let in_content = |at: usize| {
        at + content.find_iter("\r\n").enumerate().take_while(|(removed, cr)| cr - removed < at).count()
    };
    Ok(in_content(range.start)..in_content(range.end))
}

/// That of the line at `at`, or of the line before if this one has none.
fn line_ending_at(content: &[u8], at: usize) -> Option<&'static str> {
    let end =
        content[at..].find_byte(b'\n').map(|length| at + length).or_else(|| content.rfind_byte(b'\n'))?;
    Some(if content[..end].ends_with(b"\r") { "\r\n" } else { "\n" })
}
