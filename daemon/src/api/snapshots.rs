//! Making snapshots and reading their files.

use anteroom_schema::{
    Folder, JobId, ObjectId, RepoPath,
    access::Caller,
    api::{
        FileContent, FileEntry, Page, Paging, Patch, PatchAnswer, Patched, Pending, Search, SearchMatch,
        Side, Snapshot, SnapshotManifest,
    },
};
use axum::{Extension, Json, http::StatusCode};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Answer, Daemon, Route,
    extract::{Path, Query, Raw},
    handlers,
    jobs::InJob,
};

pub fn routes() -> Vec<Route> {
    handlers![apply_patch, list_snapshots, get_snapshot, read_file, list_files, search_files]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InSnapshot {
    job: JobId,
    snapshot: ObjectId,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InFile {
    pub job: JobId,
    /// From the repository's top; its slashes need no escape.
    pub path: RepoPath,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    /// By default the head.
    pub snapshot_id: Option<ObjectId>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Which {
    /// `old` reads the snapshot's base.
    #[serde(default)]
    #[param(inline)]
    side: Side,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Below {
    /// Only the files below this folder.
    folder: Option<Folder>,
}

/// What a JSON patch says in its body.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
pub struct WithDiff {
    /// For a diff: the snapshot's summary. A mail has its own.
    summary: Option<String>,
    /// For a diff: refuses it unless this is still the head.
    base_snapshot_id: Option<ObjectId>,
}

/// Apply a patch, a unified diff or a `git format-patch` mailbox to the head, whole or not at all
#[utoipa::path(post, path = "/jobs/{job}/patches", params(InJob, WithDiff),
    request_body(content((Patch = "application/json"), (String = "text/x-diff"))),
    responses((status = 201, description = "The new head", body = Patched),
        (status = 202, description = "It asks for packages, and waits for a build or a grant", body = Pending)))]
async fn apply_patch(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Query(with): Query<WithDiff>,
    body: Raw,
) -> Answer<(StatusCode, Json<PatchAnswer>)> {
    let answer = match body.is_diff() {
        true => PatchAnswer::Patched(
            daemon.apply_diff(&caller, &at.job, with.summary, with.base_snapshot_id, body.bytes).await?,
        ),
        false => daemon.apply_patch(&caller, &at.job, body.json()?).await?,
    };
    Ok((
        if matches!(answer, PatchAnswer::Patched(_)) { StatusCode::CREATED } else { StatusCode::ACCEPTED },
        Json(answer),
    ))
}

/// List a job's snapshots
#[utoipa::path(get, path = "/jobs/{job}/snapshots", params(InJob, Paging),
    responses((status = 200, description = "Oldest first", body = Page<Snapshot>)))]
async fn list_snapshots(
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
async fn get_snapshot(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InSnapshot>,
) -> Answer<Json<SnapshotManifest>> {
    Ok(Json(daemon.get_snapshot(&caller, &at.job, at.snapshot).await?))
}

/// Read a file. A hidden one is a missing one
#[utoipa::path(get, path = "/jobs/{job}/files/{*path}", params(InFile, Version, Which),
    responses((status = 200, description = "The file", body = FileContent)))]
async fn read_file(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InFile>,
    Query(version): Query<Version>,
    Query(which): Query<Which>,
) -> Answer<Json<FileContent>> {
    Ok(Json(daemon.read_file(&caller, &at.job, version.snapshot_id, which.side, at.path).await?))
}

/// List a snapshot's files
#[utoipa::path(get, path = "/jobs/{job}/files", params(InJob, Version, Below, Paging),
    responses((status = 200, description = "By path", body = Page<FileEntry>)))]
async fn list_files(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Query(version): Query<Version>,
    Query(below): Query<Below>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<FileEntry>>> {
    Ok(Json(
        daemon
            .list_files(&caller, &at.job, version.snapshot_id, below.folder.unwrap_or_default(), paging)
            .await?,
    ))
}

/// Search a snapshot's text files
#[utoipa::path(get, path = "/jobs/{job}/search", params(InJob, Version, Search, Paging),
    responses((status = 200, description = "By path and line", body = Page<SearchMatch>)))]
async fn search_files(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Query(version): Query<Version>,
    Query(search): Query<Search>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<SearchMatch>>> {
    Ok(Json(daemon.search_files(&caller, &at.job, version.snapshot_id, search, paging).await?))
}
