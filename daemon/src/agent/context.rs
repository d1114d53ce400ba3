//! What a model is shown at the start of a turn. All of it is read with the author's rights, from the snapshot.

use std::fmt::Write;

use anteroom_schema::{
    Code, Folder, RepoPath, Result,
    api::{Build, Encoding, Paging, Side, TurnStatus},
};
use genai::chat::ChatMessage;

use super::seen::Seen;
use crate::coordinator::OpenTurn;

const EARLIER_TURNS: u16 = 10;
const LISTED_FILES: u16 = 400;
const SHOWN_FILES: usize = 12;
const SHOWN_BYTES: usize = 64 * 1024;
const COMMENTS: usize = 30;

/// The conversation so far with the request last, and a line that says what went into it.
pub async fn gather(open: &OpenTurn, seen: &mut Seen) -> Result<(Vec<ChatMessage>, String)> {
    let OpenTurn { coordinator: daemon, author: me, turn, .. } = open;
    let (id, head) = (&turn.job_id, Some(turn.input.base_snapshot_id.clone()));
    let first = |limit| Paging { cursor: None, limit: Some(limit) };
    let job = daemon.get_job(me, id).await?;
    let mut text = format!("# The job\n{}\n", job.requirement);
    if let Some(scope) = job.scope.path() {
        let _ = writeln!(text, "You may change only files below {scope}/.");
    }
    let allowed = daemon.get_project(me, &job.project).await?.config.dependencies.allow;
    if !allowed.is_empty() {
        let _ = writeln!(
            text,
            "Packages that you may add without waiting for a reviewer: {}.",
            allowed.join(", ")
        );
    }

    let mut files = daemon.list_files(me, id, head.clone(), Folder::TOP, first(LISTED_FILES)).await?;
    if files.next_cursor.is_some() {
        files = daemon.list_files(me, id, head.clone(), job.scope, first(LISTED_FILES)).await?;
    }
    text += "\n# Files\n";
    text.extend(files.items.iter().map(|file| format!("{}\n", file.path)));
    text.extend(files.next_cursor.map(|_| "There are more; use list_files and search_files.\n"));

    let (mut shown, mut budget) = (Vec::<&RepoPath>::new(), SHOWN_BYTES);
    for path in turn.input.selected_file_path.iter().chain(&turn.input.visible_file_paths).take(SHOWN_FILES) {
        let file = match daemon.read_file(me, id, head.clone(), Side::New, path.clone()).await {
            Err(missing) if missing.code == Code::NotFound => continue,
            file => file?,
        };
        if file.encoding == Encoding::Utf8 && file.content.len() <= budget && !shown.contains(&path) {
            let selected = if Some(path) == turn.input.selected_file_path.as_ref() {
                ", which the person has open"
            } else {
                ""
            };
            let _ = write!(text, "\n# {path}{selected}\n{}\n", fenced(&file.content));
            budget -= file.content.len();
            seen.note(file.path, file.sha256);
            shown.push(path);
        }
    }

    let mut comments = daemon.list_comments(me, id, head, &first(1000)).await?.items;
    comments.retain(|comment| !comment.resolved);
    comments.truncate(COMMENTS);
    for comment in &comments {
        let place = comment.position.as_ref().or(comment.anchor.as_ref());
        let place = place.map(|at| format!(" on {}:{}", at.path, at.line)).unwrap_or_default();
        let thread = [&comment.first].into_iter().chain(comment.replies.iter().take(10));
        let thread: String =
            thread.map(|message| format!("{}: {:.2000}\n", message.author, message.body)).collect();
        let _ = write!(text, "\n# Open review comment{place}\n{}\n", fenced(&thread));
    }

    let builds = match &turn.input.recent_build_id {
        Some(build) => vec![daemon.get_build(me, build).await?],
        None => daemon.head_builds(me, id).await?,
    };
    text.extend(builds.iter().map(|build| format!("\n# Last result\n{}\n", describe(build))));
    text.extend(
        job.violations
            .iter()
            .take(COMMENTS)
            .map(|violation| format!("\nThe head is not valid: {violation}\n")),
    );
    let _ = write!(text, "\n# The request\n{}\n", turn.input.message);

    let earlier = daemon.list_turns(me, id, &first(EARLIER_TURNS + 1)).await?.items;
    let earlier: Vec<_> =
        earlier.into_iter().rev().filter(|turn| turn.status != TurnStatus::Running).collect();
    let summary = format!(
        "{} paths listed; shown whole: {}; {} open comments; {} builds; {} earlier turns",
        files.items.len(),
        serde_json::json!(shown),
        comments.len(),
        builds.len(),
        earlier.len(),
    );
    let conversation = earlier.into_iter().flat_map(|turn| {
        let answer = format!("({}) {:.2000}", turn.status, turn.assistant_message.unwrap_or_default());
        [ChatMessage::user(format!("{:.4000}", turn.input.message)), ChatMessage::assistant(answer)]
    });
    Ok((conversation.chain([ChatMessage::user(text)]).collect(), summary))
}

pub fn describe(build: &Build) -> String {
    let summary = build.error_summary.as_deref().map(|summary| format!(":\n{}", fenced(summary)));
    format!("The {} build {}{}", build.kind, build.status, summary.unwrap_or(".".into()))
}

/// With a fence that the text cannot close.
fn fenced(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}
