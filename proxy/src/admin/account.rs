//! Keeps account of the admin origin's requests: each token's limits, a log line, and how long each route takes.

use std::{
    sync::{Arc, LazyLock},
    time::Instant,
};

use anteroom_schema::{JobId, TokenId, access::Caller};
use axum::{
    body::{Body, HttpBody},
    extract::{MatchedPath, Request, State},
    http::Method,
    middleware::Next,
    response::Response,
};
use futures_util::StreamExt;
use prometheus::{HistogramVec, register_histogram_vec};
use quick_cache::sync::Cache;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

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
    tokens: Cache<TokenId, Arc<Account>>,
}

struct Account {
    requests: Allowance,
    places: Arc<Semaphore>,
}

/// Travels back out in the response, as only the inner layers know who called.
#[derive(Clone)]
struct Actor(String);

impl Accounts {
    pub fn new(traffic: Arc<Traffic>) -> Self {
        Self { traffic, tokens: Cache::new(REMEMBERED) }
    }
}

/// For a request whose caller is known.
pub async fn charge(State(accounts): State<Arc<Accounts>>, request: Request, next: Next) -> Response {
    let Accounts { traffic, tokens } = &*accounts;
    let caller: &Caller = request.extensions().get().expect("the login comes first");
    let actor = Actor(caller.name.clone());
    let new = || Account { requests: Allowance::default(), places: traffic.token_open_requests.places() };
    let Ok(account) = tokens.get_or_insert_with(&caller.token_id, || Ok::<_, !>(new().into()));
    let place = account.requests.take(traffic.token_requests).and_then(|()| {
        Arc::clone(&account.places).try_acquire_owned().map_err(|_| traffic.token_open_requests.reached())
    });
    let mut response = match place {
        Ok(place) => {
            let paced =
                |body: Body| if body.is_end_stream() { body } else { Arc::clone(traffic).paced(body) };
            next.run(request.map(paced)).await.map(|body| holding(body, place))
        }
        Err(limited) => {
            let client = CurrentRequest::get().expect("the listener names each request").client;
            traffic.turn_away(limited, client).answer(request.headers())
        }
    };
    response.extensions_mut().insert(actor);
    response
}

/// A stream keeps its place for as long as it is open.
fn holding(body: Body, place: OwnedSemaphorePermit) -> Body {
    if body.size_hint().exact().is_some() {
        return body;
    }
    Body::from_stream(body.into_data_stream().inspect(move |_| {
        let _kept = &place;
    }))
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
