//! Where a worker dials in.

use anteroom_runner::link::PROTOCOL;
use anteroom_schema::{Code, Error, access::Caller};
use axum::{
    Extension,
    extract::{Request, State},
    http::{StatusCode, header},
    response::IntoResponse,
};
use hyper_util::rt::TokioIo;

use super::{Answer, Daemon, Route, handlers};

pub fn routes() -> Vec<Route> {
    handlers![connect_worker]
}

/// Upgrade to a worker's one connection
#[utoipa::path(get, path = "/worker", responses((status = 101, description = "Upgraded to `anteroom-worker`")))]
async fn connect_worker(
    State(daemon): Daemon,
    Extension(caller): Extension<Caller>,
    mut request: Request,
) -> Answer<impl IntoResponse> {
    if request.headers().get(header::UPGRADE).is_none_or(|protocol| protocol != PROTOCOL) {
        let detail = format!("this route needs `Upgrade: {PROTOCOL}`");
        return Err(Error::new(Code::InvalidRequest, detail, "Run `anteroom worker`.").into());
    }
    let upgrade = hyper::upgrade::on(&mut request);
    tokio::spawn(async move {
        match upgrade.await {
            Ok(connection) => daemon.serve_worker(caller, TokioIo::new(connection)).await,
            Err(error) => tracing::warn!(%error, "a worker's upgrade failed"),
        }
    });
    Ok((StatusCode::SWITCHING_PROTOCOLS, [(header::CONNECTION, "upgrade"), (header::UPGRADE, PROTOCOL)]))
}
