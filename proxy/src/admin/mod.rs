//! The admin origin: the API and the web app, behind a token or a login.

mod account;
mod app;
mod door;
mod framing;
mod health;
mod login;
mod oidc;
mod protect;

use std::{sync::Arc, time::Duration};

use anteroom_schema::{Code, Error, JobId, Result, access::Caller, oidc::Person};
use axum::{
    Router,
    http::Method,
    middleware::{from_fn, from_fn_with_state},
    routing::{get, post},
};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::{account::Accounts, door::Door, protect::Protection};
pub use self::{
    account::REQUEST_LOG,
    health::{Readiness, health_routes, is_probe},
    oidc::Provider,
};
use crate::{Origins, Traffic, problem, server};

/// Serves `api` and the web app until `shutdown`. Every request that reaches `api` carries a [`Caller`].
pub async fn serve_admin(
    listener: TcpListener,
    api: Router,
    sessions: Arc<impl Sessions + Readiness>,
    origins: Origins,
    provider: Option<Provider>,
    shutdown: CancellationToken,
) {
    let probes = health_routes(Arc::clone(&sessions));
    let door = Arc::new(Door::new(sessions, origins.clone(), provider));
    let pages = Router::new()
        .route("/", get(app::page))
        .route("/jobs/{job}", get(app::page))
        .route("/projects/{project}", get(app::page))
        .route("/editor/agent", get(app::page))
        .route("/assets/{*file}", get(app::asset))
        .route("/csrf", get(login::csrf_token))
        .route("/logout", post(login::log_out))
        .method_not_allowed_fallback(wrong_method)
        .with_state(door.clone());
    // HEAD is how programs look at a link that someone pasted, and must not use it up.
    let ways_in = Router::new()
        .route("/login", get(login::log_in).head(wrong_method))
        .route("/login/provider", get(oidc::provider_name))
        .route("/login/oidc", get(oidc::start))
        .route("/login/oidc/callback", get(oidc::finish).head(wrong_method))
        .method_not_allowed_fallback(wrong_method)
        .with_state(door.clone());
    let router = api
        .merge(pages)
        .layer(from_fn_with_state(Arc::new(Accounts::new(Traffic::governing())), account::charge))
        .layer(from_fn_with_state(door, login::authenticate))
        .merge(ways_in)
        .layer(from_fn_with_state(Arc::new(Protection::new(origins)), protect::protect))
        .layer(from_fn(account::record))
        .merge(probes);
    server::serve(listener, TowerToHyperService::new(router), shutdown).await;
}

/// Who holds which secret. `None` stands for one that is unknown, used, expired or revoked.
pub trait Sessions: Send + Sync + 'static {
    fn token_caller(&self, token: &str) -> impl Future<Output = Result<Option<Caller>>> + Send;

    /// Uses up a login code and starts a session. If it is `framed`, the code must have been made for a frame.
    fn redeem(&self, code: &str, framed: bool) -> impl Future<Output = Result<Option<Login>>> + Send;

    /// Starts a session for someone whom the provider has vouched for, unless they have no role.
    fn sign_in(&self, person: Person, life: Duration) -> impl Future<Output = Result<Login>> + Send;

    fn session(&self, secret: &str) -> impl Future<Output = Result<Option<LoggedIn>>> + Send;

    fn end_session(&self, secret: &str) -> impl Future<Output = Result<()>> + Send;
}

/// A session that has just begun. It has no `Debug`, so that its secret cannot slip into a log.
pub struct Login {
    /// Becomes the cookie's value as it is.
    pub secret: String,
    pub life: Duration,
    /// The job to open, in place of the list.
    pub job: Option<JobId>,
    /// Whether it opens the editor, and not the pages of review.
    pub edits: bool,
    pub embedder: Option<String>,
}

pub struct LoggedIn {
    pub caller: Caller,
    /// The one origin that may frame this session's pages.
    pub embedder: Option<String>,
}

async fn wrong_method(method: Method) -> axum::response::Response {
    let hint = "Use a method that the answer's `Allow` header lists.";
    problem(Error::new(Code::MethodNotAllowed, format!("this page does not take {method}"), hint))
}
