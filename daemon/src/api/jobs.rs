//! Jobs and their transitions.

use anteroom_schema::{
    JobId,
    access::Caller,
    api::{Approval, AuditEvent, Job, JobChanged, NewJob, Page, Paging},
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
    Answer, Daemon,
    extract::{Body, Path, Query},
    projects::InProject,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InJob {
    pub job: JobId,
}

/// Open a job on the target's tip
#[utoipa::path(post, path = "/projects/{project}/jobs", params(InProject), request_body = NewJob,
    responses((status = 201, description = "The job, whose first snapshot is its base", body = Job)))]
pub async fn create_job(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
    Body(new): Body<NewJob>,
) -> Answer<(StatusCode, Json<Job>)> {
    Ok((StatusCode::CREATED, Json(daemon.create_job(&caller, &at.project, new).await?)))
}

/// List a project's jobs
#[utoipa::path(get, path = "/projects/{project}/jobs", params(InProject, Paging),
    responses((status = 200, description = "Newest first", body = Page<Job>)))]
pub async fn list_project_jobs(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InProject>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Job>>> {
    Ok(Json(daemon.list_jobs(&caller, Some(&at.project), &paging).await?))
}

/// List every job that the caller sees
#[utoipa::path(get, path = "/jobs", params(Paging),
    responses((status = 200, description = "Newest first", body = Page<Job>)))]
pub async fn list_jobs(
    daemon: Daemon,
    caller: Extension<Caller>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Job>>> {
    Ok(Json(daemon.list_jobs(&caller, None, &paging).await?))
}

/// Follow changes to the jobs that the caller sees
///
/// Nothing is replayed: after a reconnect, read the jobs again.
#[utoipa::path(get, path = "/events",
    responses((status = 200, description = "`job` events", content_type = "text/event-stream", body = JobChanged)))]
pub async fn watch_jobs(daemon: Daemon, Extension(caller): Extension<Caller>) -> impl IntoResponse {
    let changes = daemon.watch_jobs(caller).map(|change| Event::default().event("job").json_data(change));
    // Some clients report a stream as open only once it has sent something.
    let opening = stream::iter([Ok(Event::default().comment(""))]);
    Sse::new(opening.chain(changes)).keep_alive(KeepAlive::default())
}

/// Read a job's audit trail
#[utoipa::path(get, path = "/jobs/{job}/audit", params(InJob, Paging),
    responses((status = 200, description = "Oldest first", body = Page<AuditEvent>)))]
pub async fn list_job_audit(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<AuditEvent>>> {
    Ok(Json(daemon.list_job_audit(&caller, &at.job, &paging).await?))
}

/// Land the named snapshot on the target
#[utoipa::path(post, path = "/jobs/{job}/approve", params(InJob), request_body = Approval,
    responses((status = 200, description = "The job, with `landedCommit`", body = Job)))]
pub async fn approve(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Body(approval): Body<Approval>,
) -> Answer<Json<Job>> {
    Ok(Json(daemon.approve(&caller, &at.job, approval).await?))
}

/// Get a job
#[utoipa::path(get, path = "/jobs/{job}", params(InJob),
    responses((status = 200, description = "The job", body = Job)))]
pub async fn get_job(daemon: Daemon, caller: Extension<Caller>, Path(at): Path<InJob>) -> Answer<Json<Job>> {
    Ok(Json(daemon.get_job(&caller, &at.job).await?))
}

/// Check the head's structure, building nothing. A job that fails has `violations`
#[utoipa::path(post, path = "/jobs/{job}/validate", params(InJob),
    responses((status = 200, description = "The job", body = Job)))]
pub async fn validate(daemon: Daemon, caller: Extension<Caller>, Path(at): Path<InJob>) -> Answer<Json<Job>> {
    Ok(Json(daemon.validate(&caller, &at.job).await?))
}

/// Validate the head and freeze the job for review
#[utoipa::path(post, path = "/jobs/{job}/request-approval", params(InJob),
    responses((status = 200, description = "The job", body = Job)))]
pub async fn request_approval(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
) -> Answer<Json<Job>> {
    Ok(Json(daemon.request_approval(&caller, &at.job).await?))
}

/// Unfreeze a job that awaits approval
#[utoipa::path(post, path = "/jobs/{job}/withdraw", params(InJob),
    responses((status = 200, description = "The job", body = Job)))]
pub async fn withdraw(daemon: Daemon, caller: Extension<Caller>, Path(at): Path<InJob>) -> Answer<Json<Job>> {
    Ok(Json(daemon.withdraw(&caller, &at.job).await?))
}

/// End a job without landing it
#[utoipa::path(post, path = "/jobs/{job}/discard", params(InJob),
    responses((status = 200, description = "The job", body = Job)))]
pub async fn discard(daemon: Daemon, caller: Extension<Caller>, Path(at): Path<InJob>) -> Answer<Json<Job>> {
    Ok(Json(daemon.discard(&caller, &at.job).await?))
}
