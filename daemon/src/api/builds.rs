//! Builds, their events, and links to their previews.

use anteroom_schema::{
    BuildId, Code, Error, ObjectId,
    access::Caller,
    api::{Build, BuildEvent, BuildLog, NewBuild, Page, Paging},
};
use axum::{
    BoxError, Extension, Json,
    http::{HeaderMap, StatusCode},
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::StreamExt;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Answer, Daemon, Route,
    extract::{Body, Path, Query},
    handlers,
    jobs::InJob,
};

pub fn routes() -> Vec<Route> {
    handlers![build, list_builds, get_build, cancel_build, watch_build, get_build_log]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InBuild {
    build: BuildId,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
pub struct BuildFilter {
    /// Only this snapshot's builds.
    snapshot_id: Option<ObjectId>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LogPlace {
    /// The `cursor` of the stretch before.
    pub cursor: Option<String>,
}

/// Validate the head and build it
///
/// A kind that is queued or running already is not queued again.
#[utoipa::path(post, path = "/jobs/{job}/builds", params(InJob), request_body = Option<NewBuild>,
    responses((status = 201, description = "The build", body = Build)))]
async fn build(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Body(new): Body<NewBuild>,
) -> Answer<(StatusCode, Json<Build>)> {
    Ok((StatusCode::CREATED, Json(daemon.build(&caller, &at.job, new).await?)))
}

/// List a job's builds
#[utoipa::path(get, path = "/jobs/{job}/builds", params(InJob, BuildFilter, Paging),
    responses((status = 200, description = "Newest first; the newest of each kind counts", body = Page<Build>)))]
async fn list_builds(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Query(filter): Query<BuildFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Build>>> {
    Ok(Json(daemon.list_builds(&caller, &at.job, filter.snapshot_id.as_ref(), &paging).await?))
}

/// Get a build
#[utoipa::path(get, path = "/builds/{build}", params(InBuild),
    responses((status = 200, description = "The build", body = Build)))]
async fn get_build(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InBuild>,
) -> Answer<Json<Build>> {
    Ok(Json(daemon.get_build(&caller, &at.build).await?))
}

/// Cancel a build. One that has finished stays as it is
#[utoipa::path(post, path = "/builds/{build}/cancel", params(InBuild),
    responses((status = 200, description = "The build", body = Build)))]
async fn cancel_build(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InBuild>,
) -> Answer<Json<Build>> {
    Ok(Json(daemon.cancel_build(&caller, &at.build).await?))
}

/// Follow a build
///
/// Events are named `queued`, `running`, `log`, `succeeded`, `failed`, `cancelled`, `expired` and `stale`.
/// The stream ends after the build's last one.
#[utoipa::path(get, path = "/builds/{build}/events",
    params(InBuild, ("Last-Event-ID" = Option<String>, Header, description = "Replays what came after this event")),
    responses((status = 200, description = "Its events", content_type = "text/event-stream", body = BuildEvent)))]
async fn watch_build(
    daemon: Daemon,
    Extension(caller): Extension<Caller>,
    Path(at): Path<InBuild>,
    headers: HeaderMap,
) -> Answer<impl IntoResponse> {
    let after = headers
        .get("last-event-id")
        .map_or(Some(0), |id| id.to_str().ok()?.parse().ok())
        .ok_or_else(|| {
            Error::new(
                Code::InvalidRequest,
                "`Last-Event-ID` is not a number",
                "Send an event's `id`, or leave it out.",
            )
        })?;
    let events = daemon.watch_build(caller, at.build, after).await?.map(|numbered| {
        let (id, event) = numbered?;
        let name = if event.text.is_some() { "log".into() } else { event.status.to_string() };
        Ok::<_, BoxError>(Event::default().id(id.to_string()).event(name).json_data(event)?)
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}

/// Read a build's log so far
#[utoipa::path(get, path = "/builds/{build}/log", params(InBuild, LogPlace),
    responses((status = 200, description = "About a MiB of it at most", body = BuildLog)))]
async fn get_build_log(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InBuild>,
    Query(place): Query<LogPlace>,
) -> Answer<Json<BuildLog>> {
    Ok(Json(daemon.get_build_log(&caller, &at.build, place.cursor.as_deref()).await?))
}
