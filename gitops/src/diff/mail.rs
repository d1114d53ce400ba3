//! A job's change as one mail that `git am` takes.

use anteroom_schema::{Code, Error, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use gix::date::{Time, time::format::RFC2822};

use super::Against;
use crate::{
    Note, Snapshot,
    objects::{Person, message},
};

/// So many bytes make one line of base64, and so many letters one encoded word of a header.
const BASE64_LINE: usize = 57;
const ENCODED_WORD: usize = 11;

impl Snapshot {
    /// The summary's first line is the subject, and its others are the commit message's body.
    pub fn export_mail(&self, note: Note<'_>) -> Result<Vec<u8>> {
        let patch = self.export(Against::Base)?;
        if patch.is_empty() {
            let hint = "Change a file first: `git am` takes no mail without a patch.";
            return Err(Error::new(Code::EmptyChange, "the snapshot does not differ from its base", hint));
        }
        let summary = message::plain(note.summary);
        let (subject, message) = summary.split_once('\n').unwrap_or((&summary, ""));
        let message = String::from_iter(message.trim().lines().map(message_line));
        let mut body = [message.as_bytes(), b"---\n", &patch].concat();
        // `git am` drops the carriage returns that it can see.
        let encoding = if body.contains(&b'\r') {
            body =
                String::from_iter(body.chunks(BASE64_LINE).map(|line| BASE64_STANDARD.encode(line) + "\n"))
                    .into();
            "base64"
        } else {
            "8bit"
        };
        let headers = format!(
            "From {} Mon Sep 17 00:00:00 2001\nFrom: {} <{}>\nDate: {}\nSubject: [PATCH] {}\nMIME-Version: 1.0\n\
             Content-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: {encoding}\n\n",
            self.id,
            header_text(
                &note.author.replace(|letter: char| letter.is_control() || "<>@".contains(letter), "")
            ),
            Person::ANTEROOM.email,
            Time::new(note.time.millis / 1000, 0).format_or_unix(RFC2822),
            header_text(subject),
        );
        Ok([headers.into(), body].concat())
    }
}

/// `git am` would take these for a patch, a header or the next mail, with changes that nobody reviewed.
fn message_line(line: &str) -> String {
    let starts = ["---", "diff -", "index:", "from ", "from:", ">from ", "subject:", "date:", "[patch]"];
    let is_syntax = starts.iter().any(|start| line.to_lowercase().starts_with(start));
    format!("{}{line}\n", if is_syntax { "  " } else { "" })
}

/// Anything but plain words is encoded as in RFC 2047.
fn header_text(text: &str) -> String {
    if text.chars().all(|letter| letter.is_ascii_alphanumeric() || " .'/_-".contains(letter)) {
        return text.into();
    }
    let word =
        |letters: &[char]| format!("=?UTF-8?B?{}?=", BASE64_STANDARD.encode(String::from_iter(letters)));
    Vec::from_iter(Vec::from_iter(text.chars()).chunks(ENCODED_WORD).map(word)).join("\n ")
}
