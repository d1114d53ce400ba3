//! REST: a thin adapter over the coordinator. A handler's name is its operation's name in the table of who may
//! call what, so no route can exist without a row there.

pub mod body;
mod builds;
mod diffs;
mod extract;
mod git;
mod jobs;
mod metrics;
mod modules;
mod owners;
mod previews;
mod projects;
mod releases;
mod review;
mod servers;
mod snapshots;
mod tokens;
mod turns;
mod upkeep;
mod worker;

use std::sync::Arc;

use anteroom_schema::{
    Code, Error,
    access::{Caller, Operation},
    error::Problem,
};
use axum::{
    Extension, Router,
    body::Bytes,
    extract::{RawPathParams, Request, State, rejection::RawPathParamsRejection},
    http::{Method, Uri, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use utoipa::{
    OpenApi,
    openapi::{
        self, ContentBuilder, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use crate::{
    agent::Model,
    coordinator::{Coordinator, Subject},
    mcp,
};

pub const DIFF_TYPE: &str = "text/x-diff";
pub const MAILBOX_TYPE: &str = "application/mbox";
pub const TOML_TYPE: &str = "application/toml";
pub const PREFIX: &str = "/api/v1";

type Daemon = State<Arc<Coordinator>>;
type Handler = UtoipaMethodRouter<Arc<Coordinator>>;
/// Each handler comes with a copy of every schema that it uses. Made all at once, they would take megabytes.
type Route = fn() -> Handler;
type Answer<T> = Result<T, Refusal>;

#[derive(OpenApi)]
#[openapi(
    info(title = "Anteroom", description = "Propose, build, preview and land changes to a git repository."),
    servers((url = "/api/v1")),
    security(("token" = [])),
    components(schemas(Problem, anteroom_schema::api::BuildEvent, anteroom_schema::api::JobChanged))
)]
struct Description;

macro_rules! handlers {
    ($($handler:path),* $(,)?) => { vec![$((|| utoipa_axum::routes!($handler)) as Route),*] };
}
use handlers;

pub fn router(coordinator: Arc<Coordinator>, model: Option<Model>) -> Router {
    let handlers = [
        handlers![get_openapi],
        tokens::routes(),
        owners::routes(),
        projects::routes(),
        jobs::routes(),
        modules::routes(),
        snapshots::routes(),
        diffs::routes(),
        review::routes(),
        builds::routes(),
        previews::routes(),
        servers::routes(),
        releases::routes(),
        turns::routes(),
        upkeep::routes(),
        worker::routes(),
    ];
    let empty = OpenApiRouter::with_openapi(Description::openapi());
    let (router, description) = handlers
        .into_iter()
        .flatten()
        .fold(empty, |router, route| router.routes(guarded(route(), &coordinator)))
        .split_for_parts();
    let router = router
        .method_not_allowed_fallback(wrong_method)
        .layer(Extension(finish(description)))
        .layer(Extension(model.map(Arc::new)));
    Router::new()
        .nest(PREFIX, router)
        .merge(git::router())
        .route("/mcp", any(mcp::over_http))
        .route("/metrics", get(metrics::get_metrics))
        .fallback(no_route)
        .with_state(coordinator)
}

/// Puts a handler behind its row of the table, and writes that row into its description.
fn guarded((schemas, mut paths, handler): Handler, coordinator: &Arc<Coordinator>) -> Handler {
    let described = paths
        .paths
        .values_mut()
        .flat_map(|item| [&mut item.get, &mut item.post, &mut item.put, &mut item.delete])
        .find_map(Option::as_mut)
        .expect("a handler has one method");
    let name = described.operation_id.as_deref().unwrap_or_default();
    let operation: Operation =
        name.parse().unwrap_or_else(|_| panic!("`{name}` has no row in the access table"));
    let rights =
        [("x-role", serde_json::json!(operation.role())), ("x-ai-may-call", operation.ai_may_call().into())];
    described.extensions = Some(rights.into_iter().collect());
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let refusal =
        ResponseBuilder::new().description("A refusal").content("application/problem+json", problem);
    described.responses.responses.insert("default".into(), refusal.into());
    (
        schemas,
        paths,
        handler.route_layer(middleware::from_fn_with_state((coordinator.clone(), operation), guard)),
    )
}

async fn guard(
    State((coordinator, operation)): State<(Arc<Coordinator>, Operation)>,
    Extension(caller): Extension<Caller>,
    parameters: Result<RawPathParams, RawPathParamsRejection>,
    request: Request,
    next: Next,
) -> Response {
    let subject = parameters.iter().flatten().find_map(|(name, value)| match name {
        "job" => value.parse().ok().map(Subject::Job),
        "project" => value.parse().ok().map(Subject::Project),
        _ => None,
    });
    let dry_run = operation == Operation::ConfigureProject && request.uri().query() == Some("dryRun=true");
    let writes = !request.method().is_safe() && !dry_run;
    let daemon = Arc::clone(&coordinator);
    let handle = async move {
        let (request, _room) = body::receive(request, &daemon).await?;
        let mut response = next.run(request).await;
        response.extensions_mut().remove::<Error>().map_or(Ok(response), Err)
    };
    coordinator
        .perform(caller, operation, subject, writes, handle)
        .await
        .unwrap_or_else(anteroom_proxy::problem)
}

/// Carries a handler's error out to the guard, which audits it and writes the answer.
pub struct Refusal(Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        Extension(self.0).into_response()
    }
}

/// This description
#[utoipa::path(get, path = "/openapi.json", responses((status = 200, description = "OpenAPI 3.1", body = Object)))]
async fn get_openapi(Extension(Described(json)): Extension<Described>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], json)
}

/// As JSON it takes a small part of the memory that its parts do.
#[derive(Clone)]
struct Described(Bytes);

fn finish(mut description: openapi::OpenApi) -> Described {
    // A file's path spans segments. The router spells that `{*path}`; OpenAPI has no spelling for it.
    let paths = std::mem::take(&mut description.paths.paths);
    description.paths.paths = paths.into_iter().map(|(path, item)| (path.replace("{*", "{"), item)).collect();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("token", bearer);
    Described(serde_json::to_vec(&description).expect("its keys are strings").into())
}

const SEE_ROUTES: &str = "`GET /api/v1/openapi.json` lists every route.";

async fn no_route(uri: Uri) -> Response {
    anteroom_proxy::problem(Error::new(
        Code::NotFound,
        format!("there is no route {}", uri.path()),
        SEE_ROUTES,
    ))
}

async fn wrong_method(method: Method) -> Response {
    anteroom_proxy::problem(Error::new(
        Code::MethodNotAllowed,
        format!("this route takes no {method}"),
        SEE_ROUTES,
    ))
}
