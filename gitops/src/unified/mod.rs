//! Unified diffs and mailboxes as a way in. They are applied to a draft in memory, and the gate judges the tree
//! that results.
//!
//! Neither `git apply` nor a library would do. Git takes the nearest of several matches in silence, refuses LF
//! against CRLF, and with `--recount` reads the next file's header as lines. It, libgit2 and `diffy` all
//! inflate a binary patch without a bound.

mod apply;
mod binary;
mod hunk;
mod lines;
mod mailbox;
mod names;
mod operations;
mod place;
mod section;

use std::rc::Rc;

use anteroom_hooks::Policy;
use anteroom_schema::{Code, Error, Folder, Result};
use apply::{Applier, Budget};

use crate::{
    Note, Snapshot, Stored,
    objects::{Tree, oid},
    snapshot::Series,
};

impl Snapshot {
    /// One snapshot for a diff, or one for each mail, each with its summary. All are stored or none.
    pub fn apply_diff(
        &self,
        policy: &Policy,
        scope: &Folder,
        text: &[u8],
        note: Note<'_>,
    ) -> Result<Vec<(Stored, String)>> {
        let text = mailbox::decode(text);
        let mails = mailbox::split(&text, policy.limits())?;
        let (mut series, mut budget) = (self.series(policy, scope)?, Budget::new(policy.limits()));
        let mut summaries = Vec::new();
        for (number, mail) in (1..).zip(&mails) {
            let in_mail = |error: Error| match mails.len() {
                1 => error,
                all => Error { detail: format!("in mail {number} of {all}: {}", error.detail), ..error },
            };
            let sections = section::parse(&mail.diff, policy).map_err(in_mail)?;
            if sections.is_empty() {
                continue;
            }
            let note = Note { summary: mail.message.as_deref().unwrap_or(note.summary), ..note };
            let mut applier = Applier::new(&sections, top(&series)?, &mut budget);
            series
                .add_changes(&sections, |draft, section| applier.apply(draft, section), note)
                .map_err(in_mail)?;
            summaries.push(note.summary.lines().next().unwrap_or_default().to_owned());
        }
        if summaries.is_empty() {
            return Err(no_diff());
        }
        Ok(series.store()?.into_iter().zip(summaries).collect())
    }
}

fn top(series: &Series<'_>) -> Result<Rc<Tree>> {
    series.objects.tree(series.objects.tree_of(Some(oid(&series.head.id)))?)
}

fn no_diff() -> Error {
    malformed("the text holds no unified diff".into())
}

fn malformed(detail: String) -> Error {
    let hint = "Send what `git diff`, `git format-patch` or `diff -u` prints: for each file a `---` and a `+++` \
                line, then hunks that start with `@@` and whose lines start with a space, `-` or `+`.";
    Error::new(Code::InvalidRequest, detail, hint)
}

fn mismatch(detail: String) -> Error {
    Error::new(Code::EditMismatch, detail, "Read the file again, and make the diff from what it holds now.")
}
