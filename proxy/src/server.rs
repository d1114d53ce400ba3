//! The accept loop that both doors share. `axum::serve` has no limits or time-outs, and waits for ever to stop.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    http::{HeaderMap, HeaderName, Request, header},
    response::Response,
    serve::Listener,
};
use futures_util::FutureExt;
use hyper::{
    body::{Body, Incoming},
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    admin::is_probe,
    problem,
    traffic::{Limited, Peer, RequestIds, Traffic, patience::Socket},
};

/// It also ends idle connections, so it outlasts the 90 seconds for which common clients keep theirs.
const HEADER_TIMEOUT: Duration = Duration::from_secs(100);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);
/// How many connections past a limit are told so at once, and for how long. Any more are just closed.
const REFUSALS: usize = 128;
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(2);

/// One connection, as its requests see it.
struct Line {
    traffic: Arc<Traffic>,
    peer: Peer,
    /// The limit that it came past.
    surplus: Option<Limited>,
    ids: RequestIds,
    received: Arc<AtomicU64>,
    has_asked: AtomicBool,
}

pub async fn serve<S>(mut listener: TcpListener, service: S, shutdown: CancellationToken)
where
    S: Service<Request<Incoming>, Response = Response, Error = !> + Clone + Send + 'static,
    S::Future: Send,
{
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    // Most answers are small, and copying one into a buffer costs less than `writev` does.
    http.writev(false);
    let (traffic, refusals) = (Traffic::governing(), Arc::new(Semaphore::new(REFUSALS)));
    let connections = TaskTracker::new();

    while let Some((stream, address)) = shutdown.run_until_cancelled(Listener::accept(&mut listener)).await {
        let peer = traffic.peer(address.ip());
        let place = traffic.place(&peer);
        let surplus = place.as_ref().err().copied();
        let refusal = surplus.map(|_| Arc::clone(&refusals).try_acquire_owned()).transpose();
        let (Ok(refusal), Ok(())) = (refusal, stream.set_nodelay(true)) else { continue };
        let socket = Socket::new(stream, Arc::clone(&traffic), place.ok());
        let line = Arc::new(Line {
            traffic: Arc::clone(&traffic),
            peer,
            surplus,
            ids: RequestIds::new(),
            received: Arc::clone(&socket.received),
            has_asked: false.into(),
        });
        let (service, asked) = (service.clone(), Arc::clone(&line));
        let service = service_fn(move |request| Arc::clone(&asked).answer(&service, request).map(Ok::<_, !>));
        let connection = http
            .keep_alive(surplus.is_none())
            .serve_connection(TokioIo::new(socket), service)
            .with_upgrades();
        // A token of its own, or every poll of every connection would take the same lock.
        let shutdown = shutdown.child_token();
        connections.spawn(async move {
            let (mut connection, _refusal) = (pin!(connection), refusal);
            if shutdown.run_until_cancelled(line.unless_mute(&mut connection)).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = timeout(SHUTDOWN_GRACE, connection).await;
            }
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

impl Line {
    async fn unless_mute(&self, mut connection: impl Future + Unpin) {
        let patience = if self.surplus.is_some() { REFUSAL_TIMEOUT } else { self.traffic.patience };
        if timeout(patience, &mut connection).await.is_ok() || self.surplus.is_some() {
            return;
        }
        match self.has_asked.load(Relaxed) {
            true => drop(connection.await),
            false => drop(self.traffic.too_slow()),
        }
    }

    fn answer<S>(
        self: Arc<Self>,
        door: &S,
        request: Request<Incoming>,
    ) -> impl Future<Output = Response> + use<S>
    where
        S: Service<Request<Incoming>, Response = Response, Error = !>,
    {
        let Self { traffic, peer, .. } = &*self;
        self.has_asked.store(true, Relaxed);
        let sender = traffic.sender(peer, request.headers());
        let current = self.ids.begin(peer, sender, request.headers());
        let admitted = match self.surplus {
            // A busy daemon must not be taken for a dead one.
            _ if !traffic.is_gateway && is_probe(request.uri().path()) => Ok(()),
            Some(limited) => Err(limited),
            None => traffic.count_request(peer, sender),
        };
        let body = request.body();
        let owed = (traffic.is_gateway && !body.is_end_stream()).then(|| body.size_hint().exact());
        let answering = match admitted {
            Ok(()) => Ok(door.call(request)),
            Err(limited) => Err(Box::new(limited.answer(request.headers()))),
        };
        current.answer(async move {
            let Ok(response) = match (answering, owed) {
                (Err(refusal), _) => Ok(*refusal),
                (Ok(answering), None) => answering.await,
                (Ok(answering), Some(length)) => Box::pin(self.unless_overdue(answering, length)).await,
            };
            self.received.store(0, Relaxed);
            self.traffic.meters.answered(response.status());
            response
        })
    }

    async fn unless_overdue(
        &self,
        answering: impl Future<Output = Result<Response, !>>,
        length: Option<u64>,
    ) -> Result<Response, !> {
        tokio::select! {
            response = answering => response,
            error = self.traffic.overdue(&self.received, length) => {
                let mut response = problem(error);
                response.headers_mut().insert(header::CONNECTION, header::HeaderValue::from_static("close"));
                Ok(response)
            }
        }
    }
}

/// A request header as text; empty when it is absent or not ASCII.
pub fn header(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
