//! Links to previews, for callers and for guests.

use anteroom_schema::{
    JobId, TokenId,
    access::Caller,
    api::{CreatedShare, Link, NewPreviewLink, NewShare, Page, Share},
};
use axum::{Extension, Json, http::StatusCode};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Answer, Daemon, Route,
    extract::{Body, Path},
    handlers,
    jobs::InJob,
};

pub fn routes() -> Vec<Route> {
    handlers![get_preview, create_share, list_shares, revoke_share]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InShare {
    job: JobId,
    share: TokenId,
}

/// Get a link to a preview
#[utoipa::path(post, path = "/jobs/{job}/preview", params(InJob), request_body = Option<NewPreviewLink>,
    responses((status = 200, description = "Following it, with redirects and cookies, shows the app", body = Link)))]
async fn get_preview(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Body(new): Body<NewPreviewLink>,
) -> Answer<Json<Link>> {
    Ok(Json(daemon.get_preview(&caller, &at.job, new).await?))
}

/// Share a preview with someone who has no login
///
/// The link ends at its time, when it is revoked, with the token that made it, and with the job.
#[utoipa::path(post, path = "/jobs/{job}/shares", params(InJob), request_body = Option<NewShare>,
    responses((status = 201, description = "The share, with its link", body = CreatedShare)))]
async fn create_share(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Body(new): Body<NewShare>,
) -> Answer<(StatusCode, Json<CreatedShare>)> {
    Ok((StatusCode::CREATED, Json(daemon.create_share(&caller, &at.job, new).await?)))
}

/// List a job's share links
#[utoipa::path(get, path = "/jobs/{job}/shares", params(InJob),
    responses((status = 200, description = "All that still open, newest first", body = Page<Share>)))]
async fn list_shares(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
) -> Answer<Json<Page<Share>>> {
    Ok(Json(daemon.list_shares(&caller, &at.job).await?))
}

/// Revoke a share link
#[utoipa::path(delete, path = "/jobs/{job}/shares/{share}", params(InShare),
    responses((status = 204, description = "Revoked, also for those who have it open")))]
async fn revoke_share(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InShare>,
) -> Answer<StatusCode> {
    daemon.revoke_share(&caller, &at.job, &at.share).await?;
    Ok(StatusCode::NO_CONTENT)
}
