//! The admin origin: the API and the web app, behind a token or a login.

mod account;
mod app;
mod health;
mod login;
mod protect;

use std::{sync::Arc, time::Duration};

use anteroom_schema::{Code, Error, JobId, Result, access::Caller};
use axum::{
    Router,
    http::Method,
    middleware::{from_fn, from_fn_with_state},
    routing::{get, post},
};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::{account::Accounts, login::Door, protect::Protection};
pub use self::{
    account::REQUEST_LOG,
    health::{Readiness, health_routes, is_probe},
};
use crate::{Origins, Traffic, problem, server};

/// Serves `api` and the web app until `shutdown`. Every request that reaches `api` carries a [`Caller`].
pub async fn serve_admin(
    listener: TcpListener,
    api: Router,
    sessions: Arc<impl Sessions + Readiness>,
    origins: Origins,
    shutdown: CancellationToken,
) {
    let probes = health_routes(Arc::clone(&sessions));
    let door = Arc::new(Door::new(sessions, origins.clone()));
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
    let log_in = get(login::log_in).head(wrong_method).fallback(wrong_method).with_state(door.clone());
    let router = api
        .merge(pages)
        .layer(from_fn_with_state(Arc::new(Accounts::new(Traffic::governing())), account::charge))
        .layer(from_fn_with_state(door, login::authenticate))
        .route("/login", log_in)
        .layer(from_fn_with_state(Arc::new(Protection::new(origins)), protect::protect))
        .layer(from_fn(account::record))
        .merge(probes);
    server::serve(listener, TowerToHyperService::new(router), shutdown).await;
}

/// Who holds which secret. `None` stands for one that is unknown, used, expired or revoked.
pub trait Sessions: Send + Sync + 'static {
    fn token_caller(&self, token: &str) -> impl Future<Output = Result<Option<Caller>>> + Send;

    /// Uses up a login code and starts a session.
    fn redeem(&self, code: &str) -> impl Future<Output = Result<Option<Login>>> + Send;

    fn session_caller(&self, secret: &str) -> impl Future<Output = Result<Option<Caller>>> + Send;

    fn end_session(&self, secret: &str) -> impl Future<Output = Result<()>> + Send;
}

/// A session that has just begun. It has no `Debug`, so that its secret cannot slip into a log.
pub struct Login {
    /// Becomes the cookie's value as it is.
    pub secret: String,
    pub life: Duration,
    /// The job whose review page to open, in place of the job list.
    pub job: Option<JobId>,
}

async fn wrong_method(method: Method) -> axum::response::Response {
    let hint = "Use a method that the answer's `Allow` header lists.";
    problem(Error::new(Code::MethodNotAllowed, format!("this page does not take {method}"), hint))
}
