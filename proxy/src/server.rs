//! The accept loop that both doors share. `axum::serve` has no header time-out, and waits for ever to stop.

use std::{convert::Infallible, pin::pin, time::Duration};

use axum::{
    http::{HeaderMap, HeaderName, Request},
    response::Response,
    serve::Listener,
};
use hyper::{body::Incoming, server::conn::http1, service::Service};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// It also ends idle connections, so it outlasts the 90 seconds for which common clients keep theirs.
const HEADER_TIMEOUT: Duration = Duration::from_secs(100);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

pub async fn serve<S>(mut listener: TcpListener, service: S, shutdown: CancellationToken)
where
    S: Service<Request<Incoming>, Response = Response, Error = Infallible> + Clone + Send + 'static,
    S::Future: Send,
{
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    let connections = TaskTracker::new();

    while let Some((stream, _)) = shutdown.run_until_cancelled(Listener::accept(&mut listener)).await {
        if stream.set_nodelay(true).is_err() {
            continue;
        }
        let connection = http.serve_connection(TokioIo::new(stream), service.clone()).with_upgrades();
        // A token of its own, or every poll of every connection would take the same lock.
        let shutdown = shutdown.child_token();
        connections.spawn(async move {
            let mut connection = pin!(connection);
            if shutdown.run_until_cancelled(&mut connection).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = tokio::time::timeout(SHUTDOWN_GRACE, connection).await;
            }
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

/// A request header as text; empty when it is absent or not ASCII.
pub fn header(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
