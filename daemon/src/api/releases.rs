//! Releases.

use anteroom_schema::{
    ProjectName,
    access::Caller,
    api::{Link, NewRelease, NewReleaseLink, Page, Paging, Release, ReleaseVisibility},
};
use axum::{
    Extension, Json,
    http::{StatusCode, header},
    response::IntoResponse,
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Answer, Daemon, Route,
    extract::{Body, Path, Query},
    handlers,
    projects::InProject,
};

pub fn routes() -> Vec<Route> {
    handlers![
        create_release,
        list_releases,
        get_release,
        download_release,
        get_release_link,
        activate_release,
        set_release_visibility
    ]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InRelease {
    project: ProjectName,
    /// Its number.
    release: u32,
}

/// Publish a landed commit
///
/// It is built afresh, with the `[release]` variables. If that passes its checks, it becomes the active release.
#[utoipa::path(post, path = "/projects/{project}/releases", params(InProject), request_body = Option<NewRelease>,
    responses((status = 202, description = "The release, building", body = Release)))]
async fn create_release(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
    Body(new): Body<NewRelease>,
) -> Answer<(StatusCode, Json<Release>)> {
    Ok((StatusCode::ACCEPTED, Json(daemon.create_release(&caller, &at.project, new).await?)))
}

/// List a project's releases
#[utoipa::path(get, path = "/projects/{project}/releases", params(InProject, Paging),
    responses((status = 200, description = "Newest first", body = Page<Release>)))]
async fn list_releases(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Release>>> {
    Ok(Json(daemon.list_releases(&caller, &at.project, &paging).await?))
}

/// Get a release
#[utoipa::path(get, path = "/projects/{project}/releases/{release}", params(InRelease),
    responses((status = 200, description = "The release", body = Release)))]
async fn get_release(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InRelease>,
) -> Answer<Json<Release>> {
    Ok(Json(daemon.get_release(&caller, &at.project, at.release).await?))
}

/// Download a release's files
#[utoipa::path(get, path = "/projects/{project}/releases/{release}/tar", params(InRelease),
    responses((status = 200, description = "A tar file", content_type = "application/x-tar")))]
async fn download_release(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InRelease>,
) -> Answer<impl IntoResponse> {
    let tar = daemon.download_release(&caller, &at.project, at.release).await?;
    let attachment = format!("attachment; filename=\"{}-{}.tar\"", at.project, at.release);
    Ok(([(header::CONTENT_TYPE, "application/x-tar".into()), (header::CONTENT_DISPOSITION, attachment)], tar))
}

/// Get a link that opens a private release
#[utoipa::path(post, path = "/projects/{project}/releases/{release}/link", params(InRelease),
    request_body = Option<NewReleaseLink>,
    responses((status = 200, description = "Following it, with redirects and cookies, shows the app", body = Link)))]
async fn get_release_link(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InRelease>,
    Body(new): Body<NewReleaseLink>,
) -> Answer<Json<Link>> {
    Ok(Json(daemon.get_release_link(&caller, &at.project, at.release, new.follow).await?))
}

/// Show this release at the project's address
///
/// Nothing is built, so a rollback is instant.
#[utoipa::path(post, path = "/projects/{project}/releases/{release}/activate", params(InRelease),
    responses((status = 200, description = "The release", body = Release)))]
async fn activate_release(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InRelease>,
) -> Answer<Json<Release>> {
    Ok(Json(daemon.activate_release(&caller, &at.project, at.release).await?))
}

/// Make a release public or private
///
/// The project's address is public while its active release is.
#[utoipa::path(put, path = "/projects/{project}/releases/{release}/visibility", params(InRelease),
    request_body = ReleaseVisibility, responses((status = 200, description = "The release", body = Release)))]
async fn set_release_visibility(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InRelease>,
    Body(visibility): Body<ReleaseVisibility>,
) -> Answer<Json<Release>> {
    Ok(Json(daemon.set_release_visibility(&caller, &at.project, at.release, visibility.public).await?))
}
