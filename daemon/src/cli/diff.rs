//! The reviewer's diff, drawn for a terminal. No line of it is left out, and none can pose as another.

use anteroom_schema::{
    JobId, Result,
    api::{Diff, DiffFile, LandingCommit, LineKind},
    exception::Origin,
};
use console::Style;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::output::printable;
use crate::client::Client;

/// `range` is the diff's query. `style` decides whether colours show: add `for_stderr` for stderr.
pub async fn render(client: &Client, job: &JobId, range: &str, style: &Style) -> Result<String> {
    let diff: Diff = client.get(&format!("/jobs/{job}/diff?{range}&hunks=true")).await?;
    let mut text = String::new();
    for mut file in diff.files {
        if file.hunks.is_none() && !file.binary {
            file = client.get(&format!("/jobs/{job}/diff/{}?{range}", in_url(&file.path))).await?;
        }
        render_file(&file, style, &mut text);
    }
    Ok(text)
}

/// For files that came with their hunks.
pub fn render_files(files: &[DiffFile], style: &Style) -> String {
    let mut text = String::new();
    files.iter().for_each(|file| render_file(file, style, &mut text));
    text
}

/// Nothing for a job that lands as one commit.
pub fn render_commits(commits: &[LandingCommit], style: &Style) -> String {
    let heading = |title: String| format!("{}\n\n", style.clone().yellow().apply_to(printable(&title)));
    let each = commits.iter().zip(1..).map(|(commit, number)| {
        let summary = commit.summary.trim_end().replace('\n', "\n    ");
        heading(format!("Commit {number} of {}: {summary}", commits.len()))
            + &render_files(&commit.files, style)
    });
    each.chain(commits.last().map(|_| heading("The whole change:".into()))).collect()
}

pub fn in_url(path: impl ToString) -> String {
    utf8_percent_encode(&path.to_string(), NON_ALPHANUMERIC).to_string()
}

fn render_file(file: &DiffFile, plain: &Style, text: &mut String) {
    let mut push =
        |style: Style, line: String| text.extend([style.apply_to(printable(&line)).to_string(), "\n".into()]);
    let from = file.old_path.as_ref().map(|old| format!("{old} -> ")).unwrap_or_default();
    let size = match (file.binary, file.size_bytes.or(file.old_size_bytes)) {
        (true, Some(bytes)) => format!("binary, {bytes} bytes"),
        _ => format!("+{} -{}", file.additions, file.deletions),
    };
    let mode = match (&file.old_mode, &file.mode) {
        (Some(old), Some(new)) => format!(", mode {old} -> {new}"),
        (_, new) => new.iter().map(|new| format!(", mode {new}")).collect(),
    };
    let origin = match file.origin {
        Some(Origin::Grant(_)) => ", granted",
        Some(Origin::Platform(_)) => ", written by Anteroom",
        None => "",
    };
    push(plain.clone().bold(), format!("{} {from}{} ({size}{mode}{origin})", file.status, file.path));
    for hunk in file.hunks.iter().flatten() {
        push(plain.clone().cyan(), hunk.header.trim_end().into());
        for line in &hunk.lines {
            let (style, sign) = match line.kind {
                LineKind::Added => (plain.clone().green(), '+'),
                LineKind::Deleted => (plain.clone().red(), '-'),
                LineKind::Context => (plain.clone(), ' '),
            };
            match line.text.strip_suffix('\n') {
                Some(content) => push(style, format!("{sign}{}", content.replace('\r', "␍"))),
                None => push(style, format!("{sign}{}\n\\ No newline at end of file", line.text)),
            }
        }
    }
    text.push('\n');
}
