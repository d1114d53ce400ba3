//! Projects, and the audit trail across them.

use anteroom_schema::{
    Context, ProjectName, WebhookId,
    access::Caller,
    api::{AuditEvent, LeftOut, NewProject, NewWebhook, Page, Paging, Project, Webhook},
    build::Progress,
    config::ProjectConfig,
};
use axum::{
    Extension, Json,
    http::{StatusCode, header},
    response::IntoResponse,
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Answer, Daemon, Route, TOML_TYPE,
    extract::{Body, Path, Query, Raw},
    handlers,
};
use crate::parse;

pub fn routes() -> Vec<Route> {
    handlers![
        add_project,
        list_projects,
        get_project,
        get_project_progress,
        get_project_config,
        configure_project,
        remove_project,
        list_audit,
        fetch_target,
        list_left_out,
        purge_project,
        add_webhook,
        list_webhooks,
        remove_webhook
    ]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InProject {
    pub project: ProjectName,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ProjectFilter {
    /// Only this project's.
    pub project: Option<ProjectName>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    /// Checks the config, and changes nothing.
    #[serde(default)]
    dry_run: bool,
}

/// Add a project, mirror it and queue a build of its base
#[utoipa::path(post, path = "/projects", request_body = NewProject,
    responses((status = 201, description = "The project", body = Project)))]
async fn add_project(
    daemon: Daemon,
    caller: Extension<Caller>,
    Body(new): Body<NewProject>,
) -> Answer<(StatusCode, Json<Project>)> {
    Ok((StatusCode::CREATED, Json(daemon.add_project(&caller, new).await?)))
}

/// List projects
#[utoipa::path(get, path = "/projects", params(Paging),
    responses((status = 200, description = "Oldest first", body = Page<Project>)))]
async fn list_projects(
    daemon: Daemon,
    caller: Extension<Caller>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Project>>> {
    Ok(Json(daemon.list_projects(&caller, &paging).await?))
}

/// Get a project
#[utoipa::path(get, path = "/projects/{project}", params(InProject),
    responses((status = 200, description = "The project", body = Project)))]
async fn get_project(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
) -> Answer<Json<Project>> {
    Ok(Json(daemon.get_project(&caller, &at.project).await?))
}

/// How far the first mirror of a project that is being added has come
#[utoipa::path(get, path = "/projects/{project}/progress", params(InProject),
    responses((status = 200, description = "Null when no mirror is being made", body = Option<Progress>)))]
async fn get_project_progress(daemon: Daemon, Path(at): Path<InProject>) -> Json<Option<Progress>> {
    Json(daemon.project_progress(&at.project))
}

/// Get a project's config as TOML
#[utoipa::path(get, path = "/projects/{project}/config", params(InProject),
    responses((status = 200, description = "The config", content_type = "application/toml", body = String)))]
async fn get_project_config(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
) -> Answer<impl IntoResponse> {
    let config = toml::to_string_pretty(&daemon.get_project(&caller, &at.project).await?.config);
    Ok(([(header::CONTENT_TYPE, TOML_TYPE)], config.context("write the config")?))
}

/// Replace a project's config
///
/// One that hides more starts a new mirror.
#[utoipa::path(put, path = "/projects/{project}/config", params(InProject, Trial),
    request_body(content((ProjectConfig = "application/json"), (String = "application/toml"))),
    responses((status = 200, description = "The project", body = Project)))]
async fn configure_project(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
    Query(trial): Query<Trial>,
    body: Raw,
) -> Answer<Json<Project>> {
    let config = parse::project_config("the config", &body.bytes, body.media_type == TOML_TYPE)?;
    Ok(Json(daemon.configure_project(&caller, &at.project, config, trial.dry_run).await?))
}

/// Remove a project that has no open job. Its target and its audit trail stay
#[utoipa::path(delete, path = "/projects/{project}", params(InProject),
    responses((status = 204, description = "Removed")))]
async fn remove_project(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
) -> Answer<StatusCode> {
    daemon.remove_project(&caller, &at.project).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Read the audit trail
#[utoipa::path(get, path = "/audit", params(ProjectFilter, Paging),
    responses((status = 200, description = "Oldest first", body = Page<AuditEvent>)))]
async fn list_audit(
    daemon: Daemon,
    Query(filter): Query<ProjectFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<AuditEvent>>> {
    Ok(Json(daemon.list_audit(filter.project.as_ref(), &paging).await?))
}

/// Fetch a remote target now
#[utoipa::path(post, path = "/projects/{project}/fetch", params(InProject),
    responses((status = 200, description = "The project", body = Project)))]
async fn fetch_target(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
) -> Answer<Json<Project>> {
    Ok(Json(daemon.fetch_target(&caller, &at.project).await?))
}

/// List what the mirror leaves out of the target, and why
#[utoipa::path(get, path = "/projects/{project}/left-out", params(InProject, Paging),
    responses((status = 200, description = "By path", body = Page<LeftOut>)))]
async fn list_left_out(
    daemon: Daemon,
    Path(at): Path<InProject>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<LeftOut>>> {
    Ok(Json(daemon.list_left_out(&at.project, &paging).await?))
}

/// Start a new mirror, so that no author can fetch what the target no longer has
#[utoipa::path(post, path = "/projects/{project}/purge", params(InProject),
    responses((status = 200, description = "The project", body = Project)))]
async fn purge_project(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
) -> Answer<Json<Project>> {
    Ok(Json(daemon.purge_project(&caller, &at.project).await?))
}

/// Add a webhook for stage changes
#[utoipa::path(post, path = "/projects/{project}/webhooks", params(InProject), request_body = NewWebhook,
    responses((status = 201, description = "The webhook, with its secret", body = Webhook)))]
async fn add_webhook(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
    Body(body): Body<NewWebhook>,
) -> Answer<(StatusCode, Json<Webhook>)> {
    Ok((StatusCode::CREATED, Json(daemon.add_webhook(&caller, &at.project, &body.url).await?)))
}

/// List a project's webhooks
#[utoipa::path(get, path = "/projects/{project}/webhooks", params(InProject, Paging),
    responses((status = 200, description = "Oldest first", body = Page<Webhook>)))]
async fn list_webhooks(
    daemon: Daemon,
    Path(at): Path<InProject>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Webhook>>> {
    Ok(Json(daemon.list_webhooks(&at.project, &paging).await?))
}

/// Remove a webhook
#[utoipa::path(delete, path = "/webhooks/{webhook}", params(("webhook" = String, Path)),
    responses((status = 204, description = "Removed")))]
async fn remove_webhook(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(id): Path<WebhookId>,
) -> Answer<StatusCode> {
    daemon.remove_webhook(&caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
