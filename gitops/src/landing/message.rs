//! The landed commit's message. Its trailers are the record of who approved what, so no text of a user's may
//! imitate them or keep git from finding them.

use super::{Approved, commits::Step};

/// The step's summary, if snapshots are kept. The reviewer's message goes in the last commit.
pub(super) fn of(step: &Step, approved: &Approved<'_>, is_last: bool) -> String {
    let Approved { job, approver, .. } = approved;
    let (summary, snapshot) = (&step.summary, &step.snapshot.id);
    let reviewers = Some(approved.message).filter(|message| is_last && message.trim() != summary);
    let message = format!("{summary}\n\n{}", reviewers.unwrap_or(""));
    let lines = Vec::from_iter(message.replace("\r\n", "\n").split(is_line_break).map(harmless));
    let text = match lines.join("\n").trim() {
        "" => format!("Apply job {job}"),
        text => text.to_owned(),
    };
    let approver = approver.replace(|letter: char| letter.is_control() || is_line_break(letter), " ");
    format!("{text}\n\nAnteroom-Job: {job}\nAnteroom-Snapshot: {snapshot}\nAnteroom-Approved-By: {approver}")
}

fn is_line_break(letter: char) -> bool {
    matches!(letter, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Quotes a line that reads as one of our trailers, or at which git stops looking for them.
fn harmless(line: &str) -> String {
    let line = line.replace(|letter: char| letter.is_control() && letter != '\t', "");
    let start = line.trim_start().to_ascii_lowercase();
    let key = start.split_once(':').map(|(key, _)| key.trim_end());
    let is_trailer = key.is_some_and(|key| key.starts_with("anteroom-") && !key.contains(' '));
    let ends_the_message =
        start.starts_with("---") && !start.starts_with("----") || start.contains("-- >8 --");
    format!("{}{}", if is_trailer || ends_the_message { "> " } else { "" }, line.trim_end())
}
