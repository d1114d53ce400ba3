//! Takes a saved diff or mailbox apart into its patches, each with its commit message.

use std::borrow::Cow;

use anteroom_schema::{Code, Error, Result, limits::Limits};
use bstr::ByteSlice;
use mailparse::{MailHeaderMap, MailParseError};

use super::{lines::Lines, malformed};
use crate::objects::message;

/// Lines that may each start a part of a mail. Four bytes make one, and it takes hundreds in memory.
const MOST_PARTS: usize = 100_000;

pub(super) struct Mail<'a> {
    /// `None` for a bare diff.
    pub message: Option<String>,
    pub diff: Cow<'a, [u8]>,
}

/// Takes a byte-order mark off. Windows PowerShell saves `git diff > file` as UTF-16.
pub(super) fn decode(text: &[u8]) -> Cow<'_, [u8]> {
    match text.strip_prefix(b"\xff\xfe") {
        Some(wide) => {
            let units = Vec::from_iter(wide.as_chunks().0.iter().map(|unit| u16::from_le_bytes(*unit)));
            String::from_utf16_lossy(&units).into_bytes().into()
        }
        None => text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).into(),
    }
}

pub(super) fn split<'a>(text: &'a [u8], limits: &Limits) -> Result<Vec<Mail<'a>>> {
    let (mut lines, mut mails) = (Lines::new(text), Vec::new());
    while lines.peek().is_some() {
        if at_separator(lines) {
            lines.next();
        }
        let start = lines;
        while !at_separator(lines) && lines.next().is_some() {}
        let mail = match start.up_to(lines) {
            text if has_headers(text) => {
                check_parts(text)?;
                read(text).map_err(|why| malformed(format!("a mail is damaged: {why}")))?
            }
            text => Some(Mail { message: None, diff: text.into() }),
        };
        mails.extend(mail);
        if mails.len() as u64 > limits.push_commits {
            let detail =
                format!("the mailbox has more than {} mails (limits.push_commits)", limits.push_commits);
            return Err(Error::new(Code::TooLarge, detail, "Squash the commits, or send fewer at a time."));
        }
    }
    Ok(mails)
}

/// A commit message may have a line that starts with "From", but hardly one with a time of day before a header.
fn at_separator(mut lines: Lines<'_>) -> bool {
    let is_time = |word: &[u8]| matches!(word, [_, _, b':', _, _, b':', _, b'0'..=b'9']);
    lines.after("From ").is_some_and(|rest| rest.fields().any(is_time)) && lines.peek().is_some_and(is_header)
}

fn is_header(line: &[u8]) -> bool {
    let is_name = |name: &[u8]| name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-');
    line.split_once_str(":").is_some_and(|(name, _)| is_name(name))
}

fn has_headers(text: &[u8]) -> bool {
    let mut headers = Lines::new(text).take_while(|line| !line.is_empty());
    let is_folded = |line: &[u8]| line.starts_with(b" ") || line.starts_with(b"\t");
    headers.clone().any(|line| line.starts_with(b"Subject:"))
        && headers.all(|line| is_header(line) || is_folded(line))
}

fn check_parts(mail: &[u8]) -> Result<()> {
    let content_type = || mailparse::parse_headers(mail).ok()?.0.get_first_value("Content-Type");
    if mail.find_iter("\n--").count() > MOST_PARTS
        && content_type().is_some_and(|it| it.to_lowercase().contains("multipart/"))
    {
        let detail = format!("a mail has more than {MOST_PARTS} lines that could start an attachment");
        return Err(Error::new(Code::TooLarge, detail, "Make it without `--attach` or `--inline`."));
    }
    Ok(())
}

/// `None` for a cover letter, whose interdiff is for reading only.
fn read(text: &[u8]) -> Result<Option<Mail<'static>>, MailParseError> {
    let mail = mailparse::parse_mail(text)?;
    let subject = mail.headers.get_first_value("Subject").unwrap_or_default();
    let tagged = subject.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let (tag, subject) =
        tagged.filter(|(tag, _)| tag.contains("PATCH") || tag.contains('/')).unwrap_or(("", &subject));
    if tag.split(' ').any(|word| word.split_once('/').is_some_and(|(number, _)| number.parse() == Ok(0))) {
        return Ok(None);
    }
    let parts = mail.parts().filter(|part| part.subparts.is_empty() && part.ctype.mimetype != "text/html");
    let body = parts.map(|part| part.get_body_raw()).collect::<Result<Vec<_>, _>>()?.join(&b'\n');
    let (start, mut diff) = (Lines::new(&body), Lines::new(&body));
    while diff.peek().is_some_and(|line| line != b"---") && !diff.starts_with("diff -") && !diff.at_names() {
        diff.next();
    }
    let message = [subject.trim().as_bytes(), b"\n\n", start.up_to(diff).trim()].concat();
    let message = Some(message::plain_start(&message)).filter(|message| !message.is_empty());
    Ok(Some(Mail { message, diff: diff.rest().to_vec().into() }))
}
