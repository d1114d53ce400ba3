//! The built-in agent, and the tools that every model is given.

use std::sync::Arc;

use anteroom_schema::{
    TurnId,
    access::Caller,
    api::{Agent, NewTurn, Page, Paging, Turn},
};
use axum::{
    Extension, Json,
    extract::State,
    http::StatusCode,
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::StreamExt;
use serde_json::{Map, Value};

use super::{
    Answer, Daemon, Route,
    body::Room,
    extract::{Body, Path, Query},
    handlers,
    jobs::InJob,
};
use crate::{
    agent::{self, Model},
    mcp,
};

type Configured = Extension<Option<Arc<Model>>>;

pub fn routes() -> Vec<Route> {
    handlers![get_agent, create_turn, list_turns, get_turn, watch_turn, cancel_turn, call_tool]
}

/// Whether the built-in agent has a model
#[utoipa::path(get, path = "/agent", responses((status = 200, description = "The agent", body = Agent)))]
async fn get_agent(Extension(model): Configured) -> Json<Agent> {
    let hint = model.is_none().then(|| agent::no_model().hint);
    Json(Agent { model: model.map(|model| model.name.clone()), hint })
}

/// Ask the built-in agent for a change
#[utoipa::path(post, path = "/jobs/{job}/agent-turns", params(InJob), request_body = NewTurn,
    responses((status = 202, description = "The turn, running", body = Turn)))]
async fn create_turn(
    daemon: Daemon,
    caller: Extension<Caller>,
    Extension(model): Configured,
    Path(at): Path<InJob>,
    Body(input): Body<NewTurn>,
) -> Answer<(StatusCode, Json<Turn>)> {
    daemon.get_job(&caller, &at.job).await?;
    let model = model.ok_or_else(agent::no_model)?;
    let open = daemon.open_turn(&caller, &at.job, input, &model.name).await?;
    let turn = open.turn.clone();
    tokio::spawn(agent::run(model, open));
    Ok((StatusCode::ACCEPTED, Json(turn)))
}

/// List a job's turns
#[utoipa::path(get, path = "/jobs/{job}/agent-turns", params(InJob, Paging),
    responses((status = 200, description = "Newest first", body = Page<Turn>)))]
async fn list_turns(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(at): Path<InJob>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Turn>>> {
    Ok(Json(daemon.list_turns(&caller, &at.job, &paging).await?))
}

/// Get a turn
#[utoipa::path(get, path = "/turns/{turn}", params(("turn" = String, Path)),
    responses((status = 200, description = "The turn", body = Turn)))]
async fn get_turn(daemon: Daemon, caller: Extension<Caller>, Path(id): Path<TurnId>) -> Answer<Json<Turn>> {
    Ok(Json(daemon.get_turn(&caller, &id).await?))
}

/// Follow a turn
///
/// Each event is the whole turn, and is named by its status. The stream ends with the turn.
#[utoipa::path(get, path = "/turns/{turn}/events", params(("turn" = String, Path)),
    responses((status = 200, description = "Its states", content_type = "text/event-stream", body = Turn)))]
async fn watch_turn(
    daemon: Daemon,
    Extension(caller): Extension<Caller>,
    Path(id): Path<TurnId>,
) -> Answer<impl IntoResponse> {
    let states = daemon.watch_turn(caller, id).await?;
    Ok(Sse::new(states.map(|turn| Event::default().event(turn.status.to_string()).json_data(turn)))
        .keep_alive(KeepAlive::default()))
}

/// Stop a turn. The snapshots that it has made stay
#[utoipa::path(post, path = "/turns/{turn}/cancel", params(("turn" = String, Path)),
    responses((status = 200, description = "The turn, ended", body = Turn)))]
async fn cancel_turn(
    daemon: Daemon,
    caller: Extension<Caller>,
    Path(id): Path<TurnId>,
) -> Answer<Json<Turn>> {
    Ok(Json(daemon.cancel_turn(&caller, &id).await?))
}

/// Call one of the MCP tools, with an author's rights at most
#[utoipa::path(post, path = "/tools/{tool}", params(("tool" = String, Path)), request_body = Object,
    responses((status = 200, description = "The tool's result", body = Object)))]
async fn call_tool(
    State(daemon): Daemon,
    caller: Extension<Caller>,
    room: Option<Extension<Room>>,
    Path(name): Path<String>,
    Body(arguments): Body<Map<String, Value>>,
) -> Answer<Json<Value>> {
    Ok(Json(mcp::call(daemon, &caller, &name, arguments, room.unwrap_or_default().0).await?))
}
