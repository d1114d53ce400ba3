//! A door of a daemon that is not the active one: live, not ready, and refusing all else with the reason.

use std::sync::Arc;

use anteroom_schema::Error;
use axum::{
    Router,
    http::{HeaderMap, header},
};
use hyper_util::service::TowerToHyperService;
use tokio::{net::TcpListener, sync::watch};
use tokio_util::sync::CancellationToken;

use crate::{
    admin::{Readiness, health_routes},
    refusal::refuse,
    server,
};

struct Standby;

impl Readiness for Standby {
    async fn is_ready(&self) -> bool {
        false
    }
}

pub async fn serve_standby(
    listener: TcpListener,
    refusal: watch::Receiver<Error>,
    shutdown: CancellationToken,
) {
    let answer = async move |request: HeaderMap| {
        let reason = refusal.borrow().clone();
        ([(header::RETRY_AFTER, "2"), (header::CACHE_CONTROL, "no-store")], refuse(&request, reason))
    };
    let router = Router::new().merge(health_routes(Arc::new(Standby))).fallback(answer);
    server::serve(listener, TowerToHyperService::new(router), shutdown).await;
}
