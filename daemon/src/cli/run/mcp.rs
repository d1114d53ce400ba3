//! The command's one way to the daemon: `/mcp`, with its job's token added on this side of the wall. The worktree
//! is synced around each tool call, so a tool sees the last save and the command sees what the tool changed.

use anteroom_runner::session::each_connection;
use anteroom_schema::{Code, Error, Result};
use axum::{
    body::{Body, to_bytes},
    response::{IntoResponse, Response},
};
use hyper::{HeaderMap, Method, Request, body::Incoming, header, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use reqwest::redirect::Policy;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::Semaphore};

use super::link::Link;
use crate::{data::Contact, parse};

/// Parsed, a message can take a hundred times its size.
const MESSAGE_BYTES: usize = 4 << 20;
/// Each is held in memory, outside the sandbox's limit.
const MESSAGES: usize = 8;

pub async fn serve(listener: &TcpListener, link: &Link<'_>) -> ! {
    let room = &Semaphore::new(MESSAGES);
    let respond = move |request| async move {
        let _place = room.acquire().await;
        Ok::<_, !>(answer(request, link).await.unwrap_or_else(anteroom_proxy::problem))
    };
    each_connection(listener, |socket| {
        http1::Builder::new().serve_connection(TokioIo::new(socket), service_fn(respond))
    })
    .await
}

async fn answer(request: Request<Incoming>, link: &Link<'_>) -> Result<Response> {
    let hint = "POST MCP messages to ANTEROOM_MCP_URL.";
    if request.uri().path() != "/mcp" {
        return Err(Error::new(Code::NotFound, "only /mcp is served in the sandbox", hint));
    }
    if request.method() != Method::POST {
        return Err(Error::new(Code::MethodNotAllowed, "/mcp takes only POST", hint));
    }
    let (head, body) = request.into_parts();
    let body = to_bytes(Body::new(body), MESSAGE_BYTES).await.map_err(|cause| {
        Error::new(
            Code::TooLarge,
            format!("the message was not read: {cause}"),
            "Write large files in the worktree.",
        )
    })?;
    // The parsed message ends before the next wait, so there is only ever one.
    let (text, is_call) = {
        // Written again, so that what is screened is what the daemon reads.
        let message: Value = parse::json("the message", &body)?;
        let text = message.to_string();
        if let Some(why) = link.screen.objection(text.as_bytes()) {
            link.notes.say(format!("refused: an MCP call, as {why}"));
            let content = json!([{"type": "text", "text": format!("The call was not sent, as {why}.")}]);
            let refusal = json!({"jsonrpc": "2.0", "id": message["id"], "result": {"isError": true, "content": content}});
            return Ok(axum::Json(refusal).into_response());
        }
        (text, message["method"] == "tools/call")
    };
    if is_call {
        link.sync().await?;
    }
    let answer = post(link.setting.contact()?, &head.headers, text).await.map_err(|cause| {
        Error::new(Code::Unavailable, format!("the daemon did not answer: {cause}"), "Try again shortly.")
    })?;
    if is_call {
        // The call has had its effect, so its answer must get through.
        let _ = link.sync().await;
    }
    Ok(answer)
}

async fn post(
    Contact { url, token }: Contact,
    headers: &HeaderMap,
    message: String,
) -> reqwest::Result<Response> {
    let http = reqwest::Client::builder().no_proxy().redirect(Policy::none());
    let http = if url.starts_with("http:") { http.tls_certs_only([]) } else { http }.build()?;
    let request = http.post(format!("{}/mcp", url.trim_end_matches('/'))).headers(of_mcp(headers));
    let answer = request.bearer_auth(token).body(message).send().await?;
    Ok((answer.status(), of_mcp(answer.headers()), Body::from(answer.bytes().await?)).into_response())
}

fn of_mcp(headers: &HeaderMap) -> HeaderMap {
    let is_kept =
        |name| [header::ACCEPT, header::CONTENT_TYPE].contains(name) || name.as_str().starts_with("mcp-");
    headers
        .iter()
        .filter(|(name, _)| is_kept(*name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}
