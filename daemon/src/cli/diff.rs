//! The reviewer's diff, drawn for a terminal. No line of it is left out, and none can pose as another.

use anteroom_schema::{
    JobId, ObjectId, Result,
    api::{Diff, DiffFile, LineKind},
};
use console::Style;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::output::printable;
use crate::client::Client;

/// `style` decides whether colours show: `Style::new()` for stdout, with `for_stderr` for stderr.
pub async fn render(client: &Client, job: &JobId, snapshot: &ObjectId, style: Style) -> Result<String> {
    let diff: Diff = client.get(&format!("/jobs/{job}/diff?snapshotId={snapshot}&hunks=true")).await?;
    let mut text = String::new();
    for mut file in diff.files {
        if file.hunks.is_none() && !file.binary {
            file =
                client.get(&format!("/jobs/{job}/diff/{}?snapshotId={snapshot}", in_url(&file.path))).await?;
        }
        render_file(&file, &style, &mut text);
    }
    Ok(text)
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
    push(plain.clone().bold(), format!("{} {from}{} ({size})", file.status, file.path));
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
