//! Jobs and their transitions.

use anteroom_schema::{
    JobId,
    access::Caller,
    api::{Approval, AuditEvent, Job, JobChanged, JobFilter, NewJob, Page, Paging, Rollback},
    stage::Stage,
};
use axum::{
    Extension, Json,
    http::StatusCode,
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Answer, Daemon, Route,
    extract::{Body, Path, Query},
    handlers,
    projects::{InProject, ProjectFilter},
};
use crate::coordinator::News;

pub fn routes() -> Vec<Route> {
    handlers![
        create_job,
        list_project_jobs,
        list_jobs,
        watch_jobs,
        list_job_audit,
        approve,
        get_job,
        validate,
        request_approval,
        withdraw,
        discard,
        refresh,
        rollback,
        revert
    ]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InJob {
    pub job: JobId,
}

/// Open a job on the target's tip
#[utoipa::path(post, path = "/projects/{project}/jobs", params(InProject), request_body = NewJob,
    responses((status = 201, description = "The job, whose first snapshot is its base", body = Job),
        (status = 202, description = "The job, which is `snapshotting` until its module is made", body = Job)))]
async fn create_job(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
    Body(new): Body<NewJob>,
) -> Answer<(StatusCode, Json<Job>)> {
    let status = if new.scaffold.is_some() { StatusCode::ACCEPTED } else { StatusCode::CREATED };
    Ok((status, Json(daemon.create_job(&caller, &at.project, new).await?)))
}

/// List a project's jobs
#[utoipa::path(get, path = "/projects/{project}/jobs", params(InProject, JobFilter, Paging),
    responses((status = 200, description = "Newest first", body = Page<Job>)))]
async fn list_project_jobs(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
    Query(filter): Query<JobFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Job>>> {
    Ok(Json(daemon.list_jobs(&caller, Some(&at.project), &filter, &paging).await?))
}

/// List every job that the caller sees
#[utoipa::path(get, path = "/jobs", params(ProjectFilter, JobFilter, Paging),
    responses((status = 200, description = "Newest first", body = Page<Job>)))]
async fn list_jobs(
    daemon: Daemon,
    caller: Extension<Caller>,
    Query(only): Query<ProjectFilter>,
    Query(filter): Query<JobFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Job>>> {
    Ok(Json(daemon.list_jobs(&caller, only.project.as_ref(), &filter, &paging).await?))
}

/// Follow changes to the jobs that the caller sees
///
/// Events are named `job`, `log` and, with `{"project": …}` when a target has moved, `target`.
/// Nothing is replayed: after a reconnect, read the jobs again.
#[utoipa::path(get, path = "/events",
    responses((status = 200, description = "The events", content_type = "text/event-stream", body = JobChanged)))]
async fn watch_jobs(daemon: Daemon, Extension(caller): Extension<Caller>) -> impl IntoResponse {
    let changes = daemon.watch_jobs(caller).map(|news| match news {
        News::Job(job) => Event::default().event("job").json_data(job),
        News::Log(job) => Event::default().event("log").json_data(job),
        News::Target(project) => {
            Event::default().event("target").json_data(serde_json::json!({"project": project}))
        }
    });
    // Some clients report a stream as open only once it has sent something.
    let opening = stream::iter([Ok(Event::default().comment(""))]);
    Sse::new(opening.chain(changes)).keep_alive(KeepAlive::default())
}

/// Read a job's audit trail
#[utoipa::path(get, path = "/jobs/{job}/audit", params(InJob, Paging),
    responses((status = 200, description = "Oldest first", body = Page<AuditEvent>)))]
async fn list_job_audit(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<AuditEvent>>> {
    Ok(Json(daemon.list_job_audit(&caller, &at.job, &paging).await?))
}

/// Land the named snapshot on the target
#[utoipa::path(post, path = "/jobs/{job}/approve", params(InJob), request_body = Approval,
    responses((status = 200, description = "The job, with `landedCommit`", body = Job),
        (status = 202, description = "With `refresh`: it waits to land, or has gone back for review", body = Job)))]
async fn approve(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Body(approval): Body<Approval>,
) -> Answer<(StatusCode, Json<Job>)> {
    let job = daemon.approve(&caller, &at.job, approval).await?;
    Ok((if job.stage == Stage::Applied { StatusCode::OK } else { StatusCode::ACCEPTED }, Json(job)))
}

/// Get a job
#[utoipa::path(get, path = "/jobs/{job}", params(InJob),
    responses((status = 200, description = "The job", body = Job)))]
async fn get_job(daemon: Daemon, caller: Extension<Caller>, Path(at): Path<InJob>) -> Answer<Json<Job>> {
    Ok(Json(daemon.get_job(&caller, &at.job).await?))
}

/// Check the head's structure, building nothing. A job that fails has `violations`
#[utoipa::path(post, path = "/jobs/{job}/validate", params(InJob),
    responses((status = 200, description = "The job", body = Job)))]
async fn validate(daemon: Daemon, caller: Extension<Caller>, Path(at): Path<InJob>) -> Answer<Json<Job>> {
    Ok(Json(daemon.validate(&caller, &at.job).await?))
}

/// Validate the head and freeze the job for review
#[utoipa::path(post, path = "/jobs/{job}/request-approval", params(InJob),
    responses((status = 200, description = "The job", body = Job)))]
async fn request_approval(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
) -> Answer<Json<Job>> {
    Ok(Json(daemon.request_approval(&caller, &at.job).await?))
}

/// Unfreeze a job that awaits approval
#[utoipa::path(post, path = "/jobs/{job}/withdraw", params(InJob),
    responses((status = 200, description = "The job", body = Job)))]
async fn withdraw(daemon: Daemon, caller: Extension<Caller>, Path(at): Path<InJob>) -> Answer<Json<Job>> {
    Ok(Json(daemon.withdraw(&caller, &at.job).await?))
}

/// End a job without landing it
#[utoipa::path(post, path = "/jobs/{job}/discard", params(InJob),
    responses((status = 200, description = "The job", body = Job)))]
async fn discard(daemon: Daemon, caller: Extension<Caller>, Path(at): Path<InJob>) -> Answer<Json<Job>> {
    Ok(Json(daemon.discard(&caller, &at.job).await?))
}

/// Merge the target's tip into the job. Conflicts stay as markers, and are named in `conflicts`
#[utoipa::path(post, path = "/jobs/{job}/refresh", params(InJob),
    responses((status = 200, description = "The job", body = Job)))]
async fn refresh(daemon: Daemon, caller: Extension<Caller>, Path(at): Path<InJob>) -> Answer<Json<Job>> {
    Ok(Json(daemon.refresh(&caller, &at.job).await?))
}

/// Make a new snapshot with an earlier one's files and base
#[utoipa::path(post, path = "/jobs/{job}/rollback", params(InJob), request_body = Rollback,
    responses((status = 200, description = "The job", body = Job)))]
async fn rollback(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Body(body): Body<Rollback>,
) -> Answer<Json<Job>> {
    Ok(Json(daemon.rollback(&caller, &at.job, body.snapshot_id).await?))
}

/// Open a job that undoes an applied one
#[utoipa::path(post, path = "/jobs/{job}/revert", params(InJob),
    responses((status = 201, description = "The new job", body = Job)))]
async fn revert(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
) -> Answer<(StatusCode, Json<Job>)> {
    Ok((StatusCode::CREATED, Json(daemon.revert(&caller, &at.job).await?)))
}
