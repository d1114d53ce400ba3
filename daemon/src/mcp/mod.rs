//! MCP, over streamable HTTP and over stdio. Both end in `call`, in the daemon, with an author's rights at most.

mod bounds;
mod builds;
mod call;
pub mod tools;

use std::sync::Arc;

use anteroom_schema::{
    Code, Context, Error, Result,
    access::{Caller, Operation},
};
use axum::{
    Extension,
    body::Body,
    extract::{Request, State},
    response::Response,
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use tokio::io::{AsyncRead, AsyncWrite};

pub use self::{
    bounds::refusal,
    call::{call, read as read_arguments},
};
use crate::{
    api::{
        self,
        body::{Room, Turn},
    },
    client::Client,
    coordinator::Coordinator,
};

const INSTRUCTIONS: &str = "Anteroom holds your change to a repository until a person approves it. Open a job with \
    create_job; look around with list_files, search_files and read_file; change files with apply_patch; call build \
    to see whether they work; then call request_approval, and give the person the job's reviewUrl. You cannot \
    approve. Paths start at the repository's top.";

#[derive(Clone)]
enum Server {
    InDaemon {
        coordinator: Arc<Coordinator>,
        caller: Caller,
        room: Room,
        /// The answer is a stream, which begins before the tool has ended.
        _turn: Arc<Option<Turn>>,
    },
    /// A client for each call, so that a daemon which starts later, or starts again, is found.
    Relay(Arc<dyn Fn() -> Result<Client> + Send + Sync>),
}

/// `/mcp`. It keeps no session: each request stands on its own credential.
pub async fn over_http(
    State(coordinator): State<Arc<Coordinator>>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Response {
    if let Err(error) = caller.may(Operation::CallTool) {
        return anteroom_proxy::problem(error);
    }
    let (request, turn) = match api::body::receive(request, &coordinator).await {
        Ok(received) => received,
        Err(error) => return anteroom_proxy::problem(error),
    };
    // The admin origin has checked `Host` already, against the names that it really has.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_max_request_body_bytes(coordinator.settings.request_body_bytes.get() as usize);
    let room = request.extensions().get().cloned().unwrap_or_default();
    let server = Server::InDaemon { coordinator, caller, room, _turn: turn.into() };
    let service = StreamableHttpService::new(
        move || Ok(server.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    service.handle(request).await.map(Body::new)
}

/// Serves one client until it hangs up, passing its calls on to a daemon.
pub async fn relay(
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
    client: impl Fn() -> Result<Client> + Send + Sync + 'static,
) -> Result<()> {
    let running = Server::Relay(Arc::new(client)).serve((input, output)).await.map_err(|error| {
        let hint = "This command is for an MCP client to start; docs/agents.md has the settings.";
        Error::new(Code::MalformedRequest, format!("no MCP session began: {error}"), hint)
    })?;
    running.waiting().await.map(drop).context("serve MCP")
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("anteroom", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = tools::all().map(|tool| {
            let hints = ToolAnnotations::new()
                .read_only(!tool.writes)
                .destructive(tool.operation == Operation::Discard);
            Tool::new(tool.operation.to_string(), tool.description, tool.arguments)
                .annotate(hints.open_world(false))
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (name, arguments) = (&request.name, request.arguments.unwrap_or_default());
        let result = match self {
            Self::InDaemon { coordinator, caller, room, .. } => {
                call(Arc::clone(coordinator), caller, name, arguments, room.clone()).await
            }
            Self::Relay(client) => {
                // Only a tool's own name gets into the route.
                async {
                    client()?.post(&format!("/tools/{}", tools::named(name)?.operation), &arguments).await
                }
                .await
            }
        };
        Ok(result
            .map_or_else(|error| CallToolResult::structured_error(refusal(error)), CallToolResult::structured)
            .into())
    }
}
