//! A platform's end users: their quotas and their usage. A login link makes one.

use anteroom_schema::{
    OwnerId,
    access::Caller,
    api::{Owner, OwnerUsage, Page, Paging, Quotas},
};
use axum::{Extension, Json, http::StatusCode};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Answer, Daemon, Route,
    extract::{Body, Path, Query},
    handlers,
    projects::InProject,
};

pub fn routes() -> Vec<Route> {
    handlers![list_owners, get_owner, set_quotas, remove_owner, get_usage]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct OfOwner {
    /// The platform's id for its end user.
    owner: OwnerId,
}

/// List owners
#[utoipa::path(get, path = "/owners", params(Paging),
    responses((status = 200, description = "Oldest first", body = Page<Owner>)))]
async fn list_owners(daemon: Daemon, Query(paging): Query<Paging>) -> Answer<Json<Page<Owner>>> {
    Ok(Json(daemon.list_owners(&paging).await?))
}

/// Get an owner
#[utoipa::path(get, path = "/owners/{owner}", params(OfOwner),
    responses((status = 200, description = "The owner", body = Owner)))]
async fn get_owner(daemon: Daemon, Path(at): Path<OfOwner>) -> Answer<Json<Owner>> {
    Ok(Json(daemon.get_owner(&at.owner).await?))
}

/// Replace an owner's quotas
///
/// One that is left out is the daemon's default.
#[utoipa::path(put, path = "/owners/{owner}/quotas", params(OfOwner), request_body = Quotas,
    responses((status = 200, description = "The owner", body = Owner)))]
async fn set_quotas(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<OfOwner>,
    Body(quotas): Body<Quotas>,
) -> Answer<Json<Owner>> {
    Ok(Json(daemon.set_quotas(&caller, &at.owner, quotas).await?))
}

/// Remove an owner, and end their logins. The project stays
#[utoipa::path(delete, path = "/owners/{owner}", params(OfOwner),
    responses((status = 204, description = "Removed")))]
async fn remove_owner(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<OfOwner>,
) -> Answer<StatusCode> {
    daemon.remove_owner(&caller, &at.owner).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// What a project's owner has used of each quota
#[utoipa::path(get, path = "/projects/{project}/usage", params(InProject),
    responses((status = 200, description = "The usage", body = OwnerUsage)))]
async fn get_usage(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
) -> Answer<Json<OwnerUsage>> {
    Ok(Json(daemon.get_usage(&caller, &at.project).await?))
}
