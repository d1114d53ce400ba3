//! Clean-up.

use anteroom_schema::{
    access::Caller,
    api::{CleanUp, NewCleanUp},
};
use axum::{Extension, Json};

use super::{Answer, Daemon, Route, extract::Body, handlers};

pub fn routes() -> Vec<Route> {
    handlers![clean_up]
}

/// Remove what has outlived its retention or is past the disk budget
#[utoipa::path(post, path = "/gc", request_body = Option<NewCleanUp>,
    responses((status = 200, description = "What was removed, or would be", body = CleanUp)))]
async fn clean_up(
    daemon: Daemon,
    caller: Extension<Caller>,
    Body(new): Body<NewCleanUp>,
) -> Answer<Json<CleanUp>> {
    Ok(Json(daemon.clean_up(Some(&caller), new.dry_run).await?))
}
