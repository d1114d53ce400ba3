//! `/healthz` and `/readyz`. They answer anybody under any host name, so they say nothing but yes or no.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};

const LIVE: &str = "/healthz";
const READY: &str = "/readyz";

pub trait Readiness: Send + Sync + 'static {
    /// Whether requests should be sent here now.
    fn is_ready(&self) -> impl Future<Output = bool> + Send;
}

pub fn health_routes<R: Readiness>(readiness: Arc<R>) -> Router {
    let ready = async |State(readiness): State<Arc<R>>| verdict(readiness.is_ready().await);
    Router::new().route(LIVE, get(async || verdict(true))).route(READY, get(ready)).with_state(readiness)
}

pub fn is_probe(path: &str) -> bool {
    path == LIVE || path == READY
}

fn verdict(ok: bool) -> impl IntoResponse {
    let (status, text) =
        if ok { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ready\n") };
    (status, [(header::CACHE_CONTROL, "no-store")], text)
}
