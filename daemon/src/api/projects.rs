//! Projects, and the audit trail across them.

use anteroom_schema::{
    ProjectName,
    access::Caller,
    api::{AuditEvent, NewProject, Page, Paging, Project},
    build::Progress,
    config::ProjectConfig,
};
use axum::{Extension, Json, http::StatusCode};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Answer, Daemon,
    extract::{Body, Path, Query},
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InProject {
    pub project: ProjectName,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    /// Only this project's events.
    project: Option<ProjectName>,
}

/// Add a project, mirror it and queue a build of its base
#[utoipa::path(post, path = "/projects", request_body = NewProject,
    responses((status = 201, description = "The project", body = Project)))]
pub async fn add_project(
    daemon: Daemon,
    caller: Extension<Caller>,
    Body(new): Body<NewProject>,
) -> Answer<(StatusCode, Json<Project>)> {
    Ok((StatusCode::CREATED, Json(daemon.add_project(&caller, new).await?)))
}

/// List projects
#[utoipa::path(get, path = "/projects", params(Paging),
    responses((status = 200, description = "Oldest first", body = Page<Project>)))]
pub async fn list_projects(
    daemon: Daemon,
    caller: Extension<Caller>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Project>>> {
    Ok(Json(daemon.list_projects(&caller, &paging).await?))
}

/// Get a project
#[utoipa::path(get, path = "/projects/{project}", params(InProject),
    responses((status = 200, description = "The project", body = Project)))]
pub async fn get_project(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
) -> Answer<Json<Project>> {
    Ok(Json(daemon.get_project(&caller, &at.project).await?))
}

/// How far the first mirror of a project that is being added has come
#[utoipa::path(get, path = "/projects/{project}/progress", params(InProject),
    responses((status = 200, description = "Null when no mirror is being made", body = Option<Progress>)))]
pub async fn get_project_progress(daemon: Daemon, Path(at): Path<InProject>) -> Json<Option<Progress>> {
    Json(daemon.project_progress(&at.project))
}

/// Replace a project's config
#[utoipa::path(put, path = "/projects/{project}/config", params(InProject), request_body = ProjectConfig,
    responses((status = 200, description = "The project", body = Project)))]
pub async fn configure_project(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
    Body(config): Body<ProjectConfig>,
) -> Answer<Json<Project>> {
    Ok(Json(daemon.configure_project(&caller, &at.project, config).await?))
}

/// Remove a project that has no open job. Its target and its audit trail stay
#[utoipa::path(delete, path = "/projects/{project}", params(InProject),
    responses((status = 204, description = "Removed")))]
pub async fn remove_project(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
) -> Answer<StatusCode> {
    daemon.remove_project(&caller, &at.project).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Read the audit trail
#[utoipa::path(get, path = "/audit", params(AuditFilter, Paging),
    responses((status = 200, description = "Oldest first", body = Page<AuditEvent>)))]
pub async fn list_audit(
    daemon: Daemon,
    Query(filter): Query<AuditFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<AuditEvent>>> {
    Ok(Json(daemon.list_audit(filter.project.as_ref(), &paging).await?))
}
