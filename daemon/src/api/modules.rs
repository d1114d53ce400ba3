//! A project's modules.

use anteroom_schema::{access::Caller, module::Modules};
use axum::{Extension, Json};

use super::{Answer, Daemon, Route, extract::Path, handlers, projects::InProject};

pub fn routes() -> Vec<Route> {
    handlers![list_modules]
}

/// List a project's modules, and the templates for new ones
#[utoipa::path(get, path = "/projects/{project}/modules", params(InProject),
    responses((status = 200, description = "Empty if the recipe has no modules", body = Modules)))]
async fn list_modules(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
) -> Answer<Json<Modules>> {
    Ok(Json(daemon.list_modules(&caller, &at.project).await?))
}
