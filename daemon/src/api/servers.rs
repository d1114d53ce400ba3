//! What a job's servers have printed.

use anteroom_schema::{access::Caller, api::BuildLog};
use axum::{Extension, Json};

use super::{
    Answer, Daemon, Route,
    builds::LogPlace,
    extract::{Path, Query},
    handlers,
    jobs::InJob,
};

pub fn routes() -> Vec<Route> {
    handlers![get_preview_log]
}

/// Read the log of a job's previews
///
/// It holds its servers' output, and what the gateway noticed in the browser. It is complete once the job is finished.
#[utoipa::path(get, path = "/jobs/{job}/preview/log", params(InJob, LogPlace),
    responses((status = 200, description = "The last 256 KiB of it at most", body = BuildLog)))]
async fn get_preview_log(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Query(place): Query<LogPlace>,
) -> Answer<Json<BuildLog>> {
    Ok(Json(daemon.get_preview_log(&caller, &at.job, place.cursor.as_deref()).await?))
}
