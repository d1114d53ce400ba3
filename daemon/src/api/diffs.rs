//! Diffs, for reading and for export.

use anteroom_schema::{
    access::Caller,
    api::{Diff, DiffFile, DiffRange, LandingCommit, Page},
};
use axum::{
    Extension, Json,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Answer, DIFF_TYPE, Daemon, MAILBOX_TYPE, Route,
    extract::{Path, Query},
    handlers,
    jobs::InJob,
    snapshots::{InFile, Version},
};
use crate::coordinator::Export;

pub fn routes() -> Vec<Route> {
    handlers![get_diff, get_file_diff, list_commits]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Detail {
    /// Includes the hunks of as many files as fit a budget of lines.
    #[serde(default)]
    hunks: bool,
}

/// Get what a snapshot changes
///
/// `Accept: text/x-diff` gives a patch for `git apply`, and `application/mbox` one for `git am`.
#[utoipa::path(get, path = "/jobs/{job}/diff", params(InJob, DiffRange, Detail),
    responses((status = 200, description = "The changed files",
        content((Diff = "application/json"), (String = "text/x-diff"), (String = "application/mbox")))))]
async fn get_diff(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Query(range): Query<DiffRange>,
    Query(detail): Query<Detail>,
    headers: HeaderMap,
) -> Answer<Response> {
    let accepted = headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
    let forms = [(DIFF_TYPE, Export::Diff), (MAILBOX_TYPE, Export::Mailbox)];
    Ok(match forms.into_iter().find(|(media_type, _)| accepted.contains(media_type)) {
        Some((media_type, form)) => {
            let patch = daemon.export_diff(&caller, &at.job, &range, form).await?;
            ([(header::CONTENT_TYPE, media_type)], patch).into_response()
        }
        None => Json(daemon.get_diff(&caller, &at.job, &range, detail.hunks).await?).into_response(),
    })
}

/// Get one changed file with all its hunks
#[utoipa::path(get, path = "/jobs/{job}/diff/{*path}", params(InFile, DiffRange),
    responses((status = 200, description = "The file's diff", body = DiffFile)))]
async fn get_file_diff(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InFile>,
    Query(range): Query<DiffRange>,
) -> Answer<Json<DiffFile>> {
    Ok(Json(daemon.get_file_diff(&caller, &at.job, &range, at.path).await?))
}

/// List the commits that a snapshot would land as, when the project keeps snapshots
#[utoipa::path(get, path = "/jobs/{job}/commits", params(InJob, Version),
    responses((status = 200, description = "Oldest first, in one page; empty if it lands as one commit", body = Page<LandingCommit>)))]
async fn list_commits(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Query(version): Query<Version>,
) -> Answer<Json<Page<LandingCommit>>> {
    Ok(Json(daemon.list_commits(&caller, &at.job, version.snapshot_id).await?))
}
