//! Making snapshots and reading them: patches, files and diffs.

use anteroom_schema::{
    Code, Error, JobId, ObjectId, RepoPath,
    access::Caller,
    api::{Diff, DiffFile, FileContent, Page, Paging, Patch, Patched, Snapshot, SnapshotManifest},
};
use axum::{
    Extension, Json,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Answer, DIFF_TYPE, Daemon,
    extract::{Body, Path, Query},
    jobs::InJob,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InSnapshot {
    job: JobId,
    snapshot: ObjectId,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InFile {
    job: JobId,
    /// From the repository's top; its slashes need no escape.
    path: RepoPath,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    /// By default the head.
    snapshot_id: Option<ObjectId>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Detail {
    /// Includes the hunks of as many files as fit a budget of lines.
    hunks: Option<bool>,
}

/// Apply a patch to the head, whole or not at all
#[utoipa::path(post, path = "/jobs/{job}/patches", params(InJob), request_body = Patch,
    responses((status = 201, description = "The new snapshot", body = Patched)))]
pub async fn apply_patch(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Body(patch): Body<Patch>,
) -> Answer<(StatusCode, Json<Patched>)> {
    Ok((StatusCode::CREATED, Json(daemon.apply_patch(&caller, &at.job, patch).await?)))
}

/// Ask to change a protected file. Refused at present, with `unsupported`
#[utoipa::path(post, path = "/jobs/{job}/grants", params(InJob))]
pub async fn request_grant(daemon: Daemon, caller: Extension<Caller>, Path(at): Path<InJob>) -> Answer<()> {
    daemon.get_job(&caller, &at.job).await?;
    let hint = "Ask the operator to make that change in the target, or to allow the path in the project's `[policy]`.";
    Err(Error::new(Code::Unsupported, "this version of Anteroom has no grants", hint).into())
}

/// List a job's snapshots
#[utoipa::path(get, path = "/jobs/{job}/snapshots", params(InJob, Paging),
    responses((status = 200, description = "Oldest first", body = Page<Snapshot>)))]
pub async fn list_snapshots(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Snapshot>>> {
    Ok(Json(daemon.list_snapshots(&caller, &at.job, &paging).await?))
}

/// Get a snapshot with its manifest
#[utoipa::path(get, path = "/jobs/{job}/snapshots/{snapshot}", params(InSnapshot),
    responses((status = 200, description = "The snapshot and all its files", body = SnapshotManifest)))]
pub async fn get_snapshot(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InSnapshot>,
) -> Answer<Json<SnapshotManifest>> {
    Ok(Json(daemon.get_snapshot(&caller, &at.job, at.snapshot).await?))
}

/// Read a file. A hidden one is a missing one
#[utoipa::path(get, path = "/jobs/{job}/files/{*path}", params(InFile, Version),
    responses((status = 200, description = "The file", body = FileContent)))]
pub async fn read_file(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InFile>,
    Query(version): Query<Version>,
) -> Answer<Json<FileContent>> {
    Ok(Json(daemon.read_file(&caller, &at.job, version.snapshot_id, at.path).await?))
}

/// Get what a snapshot changes against its base
#[utoipa::path(get, path = "/jobs/{job}/diff", params(InJob, Version, Detail),
    responses((status = 200, description = "The changed files or, as `text/x-diff`, a patch that `git apply` takes",
        content((Diff = "application/json"), (String = "text/x-diff")))))]
pub async fn get_diff(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Query(version): Query<Version>,
    Query(detail): Query<Detail>,
    headers: HeaderMap,
) -> Answer<Response> {
    let accepted = headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
    if accepted.contains(DIFF_TYPE) {
        let patch = daemon.export_diff(&caller, &at.job, version.snapshot_id).await?;
        return Ok(([(header::CONTENT_TYPE, DIFF_TYPE)], patch).into_response());
    }
    let hunks = detail.hunks.unwrap_or_default();
    Ok(Json(daemon.get_diff(&caller, &at.job, version.snapshot_id, hunks).await?).into_response())
}

/// Get one changed file with all its hunks
#[utoipa::path(get, path = "/jobs/{job}/diff/{*path}", params(InFile, Version),
    responses((status = 200, description = "The file's diff", body = DiffFile)))]
pub async fn get_file_diff(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InFile>,
    Query(version): Query<Version>,
) -> Answer<Json<DiffFile>> {
    Ok(Json(daemon.get_file_diff(&caller, &at.job, version.snapshot_id, at.path).await?))
}
