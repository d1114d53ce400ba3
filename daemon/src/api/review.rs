//! The talk between author and reviewer: comments and grants.

use anteroom_schema::{
    CommentId, GrantId,
    access::Caller,
    api::{
        ChangeRequest, Comment, Decision, Grant, Job, NewComment, NewGrant, NewReply, Page, Paging,
        Resolution,
    },
};
use axum::{Extension, Json, http::StatusCode};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Answer, Daemon, Route,
    extract::{Body, Path, Query, Raw},
    handlers,
    jobs::InJob,
    snapshots::Version,
};

pub fn routes() -> Vec<Route> {
    handlers![
        add_comment,
        list_comments,
        reply_to_comment,
        resolve_comment,
        request_changes,
        request_grant,
        list_grants,
        get_grant,
        decide_grant
    ]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct WithDiff {
    /// For a diff: why the change needs these paths.
    #[serde(default)]
    reason: String,
}

/// Comment on a line, or on the whole job
#[utoipa::path(post, path = "/jobs/{job}/comments", params(InJob), request_body = NewComment,
    responses((status = 201, description = "The comment", body = Comment)))]
async fn add_comment(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Body(body): Body<NewComment>,
) -> Answer<(StatusCode, Json<Comment>)> {
    Ok((StatusCode::CREATED, Json(daemon.add_comment(&caller, &at.job, body).await?)))
}

/// List a job's comments, each with its place in a snapshot
#[utoipa::path(get, path = "/jobs/{job}/comments", params(InJob, Version, Paging),
    responses((status = 200, description = "Oldest first", body = Page<Comment>)))]
async fn list_comments(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Query(version): Query<Version>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Comment>>> {
    Ok(Json(daemon.list_comments(&caller, &at.job, version.snapshot_id, &paging).await?))
}

/// Answer a comment
#[utoipa::path(post, path = "/comments/{comment}/replies", params(("comment" = String, Path)), request_body = NewReply,
    responses((status = 201, description = "The whole thread", body = Comment)))]
async fn reply_to_comment(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(id): Path<CommentId>,
    Body(body): Body<NewReply>,
) -> Answer<(StatusCode, Json<Comment>)> {
    Ok((StatusCode::CREATED, Json(daemon.reply_to_comment(&caller, &id, body.body).await?)))
}

/// Resolve a thread, or open it again
#[utoipa::path(post, path = "/comments/{comment}/resolution", params(("comment" = String, Path)), request_body = Resolution,
    responses((status = 200, description = "The whole thread", body = Comment)))]
async fn resolve_comment(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(id): Path<CommentId>,
    Body(body): Body<Resolution>,
) -> Answer<Json<Comment>> {
    Ok(Json(daemon.resolve_comment(&caller, &id, body.resolved).await?))
}

/// Send a job that awaits approval back to its author
#[utoipa::path(post, path = "/jobs/{job}/request-changes", params(InJob), request_body = Option<ChangeRequest>,
    responses((status = 200, description = "The job", body = Job)))]
async fn request_changes(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Body(body): Body<ChangeRequest>,
) -> Answer<Json<Job>> {
    Ok(Json(daemon.request_changes(&caller, &at.job, body.body).await?))
}

/// Ask for one exact change to protected or unlisted paths
#[utoipa::path(post, path = "/jobs/{job}/grants", params(InJob, WithDiff),
    request_body(content((NewGrant = "application/json"), (String = "text/x-diff"))),
    responses((status = 201, description = "The grant, pending", body = Grant)))]
async fn request_grant(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Query(with): Query<WithDiff>,
    body: Raw,
) -> Answer<(StatusCode, Json<Grant>)> {
    let new = match body.is_diff() {
        true => NewGrant {
            reason: with.reason,
            operations: daemon.operations_of(&caller, &at.job, body.bytes).await?,
        },
        false => body.json()?,
    };
    Ok((StatusCode::CREATED, Json(daemon.request_grant(&caller, &at.job, new).await?)))
}

/// List a job's grants
#[utoipa::path(get, path = "/jobs/{job}/grants", params(InJob, Paging),
    responses((status = 200, description = "Oldest first", body = Page<Grant>)))]
async fn list_grants(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Grant>>> {
    Ok(Json(daemon.list_grants(&caller, &at.job, &paging).await?))
}

/// Get a grant with its diff
#[utoipa::path(get, path = "/grants/{grant}", params(("grant" = String, Path)),
    responses((status = 200, description = "The grant", body = Grant)))]
async fn get_grant(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(id): Path<GrantId>,
) -> Answer<Json<Grant>> {
    Ok(Json(daemon.get_grant(&caller, &id).await?))
}

/// Allow a grant, which makes its change a snapshot, or deny it
#[utoipa::path(post, path = "/grants/{grant}/decision", params(("grant" = String, Path)), request_body = Decision,
    responses((status = 200, description = "The grant", body = Grant)))]
async fn decide_grant(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(id): Path<GrantId>,
    Body(body): Body<Decision>,
) -> Answer<Json<Grant>> {
    Ok(Json(daemon.decide_grant(&caller, &id, body).await?))
}
