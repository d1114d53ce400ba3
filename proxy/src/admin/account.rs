//! Keeps account of the admin origin's requests: each token's rate, a log line, and how long each route takes.

use std::{
    convert::Infallible,
    sync::{Arc, LazyLock},
    time::Instant,
};

use anteroom_schema::{JobId, TokenId, access::Caller};
use axum::{
    body::HttpBody,
    extract::{MatchedPath, Request, State},
    http::Method,
    middleware::Next,
    response::Response,
};
use prometheus::{HistogramVec, register_histogram_vec};
use quick_cache::sync::Cache;

use crate::traffic::{Allowance, CurrentRequest, REMEMBERED, Traffic};

/// The target of the line that each request gets.
pub const REQUEST_LOG: &str = "anteroom::requests";

static DURATIONS: LazyLock<HistogramVec> = LazyLock::new(|| {
    let help = "Time until the admin origin's answer began.";
    let buckets = vec![0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0];
    register_histogram_vec!("anteroom_request_duration_seconds", help, &["method", "route"], buckets).unwrap()
});

pub struct Accounts {
    traffic: Arc<Traffic>,
    allowances: Cache<TokenId, Arc<Allowance>>,
}

/// Travels back out in the response, as only the inner layers know who called.
#[derive(Clone)]
struct Actor(String);

impl Accounts {
    pub fn new(traffic: Arc<Traffic>) -> Self {
        Self { traffic, allowances: Cache::new(REMEMBERED) }
    }
}

/// For a request whose caller is known.
pub async fn charge(State(accounts): State<Arc<Accounts>>, request: Request, next: Next) -> Response {
    let Accounts { traffic, allowances } = &*accounts;
    let caller: &Caller = request.extensions().get().expect("the login comes first");
    let actor = Actor(caller.name.clone());
    let Ok(allowance) =
        allowances.get_or_insert_with(&caller.token_id, || Ok::<_, Infallible>(Arc::default()));
    let mut response = match allowance.take(traffic.token_requests) {
        Ok(()) if request.body().is_end_stream() => next.run(request).await,
        Ok(()) => next.run(request.map(|body| Arc::clone(traffic).paced(body))).await,
        Err(limited) => {
            let client = CurrentRequest::get().expect("the listener names each request").client;
            traffic.turn_away(limited, client).answer(request.headers())
        }
    };
    response.extensions_mut().insert(actor);
    response
}

/// It names the route and not the path, whose text is the client's: it could hold a secret, and has no end of values.
pub async fn record(request: Request, next: Next) -> Response {
    let method = [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::DELETE]
        .into_iter()
        .find(|known| known == request.method());
    let (route, uri) = (request.extensions().get::<MatchedPath>().cloned(), request.uri().clone());
    let start = Instant::now();
    let response = next.run(request).await;
    let seconds = start.elapsed().as_secs_f64();

    let (method, route) = (
        method.as_ref().map_or("other", Method::as_str),
        route.as_ref().map_or("other", MatchedPath::as_str),
    );
    DURATIONS.with_label_values(&[method, route]).observe(seconds);
    tracing::info!(
        target: REQUEST_LOG,
        method,
        route,
        job = job_in(uri.path()).as_ref().map(JobId::as_str),
        status = response.status().as_u16(),
        millis = (seconds * 1e6).round() / 1e3,
        actor = response.extensions().get::<Actor>().map(|actor| actor.0.as_str()),
        client = CurrentRequest::get().map(|request| request.client.to_string()),
        "answered"
    );
    response
}

fn job_in(path: &str) -> Option<JobId> {
    path.split_once("/jobs/")?.1.split(['/', '.']).next()?.parse().ok()
}
