//! The request that a task works for, so that its log lines can name it. A span would cost the gateway more.

use std::{
    hash::{BuildHasher, RandomState},
    net::IpAddr,
    pin::pin,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use axum::{
    http::{HeaderMap, HeaderName, HeaderValue},
    response::Response,
};

use super::Peer;

const HEADER: HeaderName = HeaderName::from_static("x-request-id");

tokio::task_local! {
    static CURRENT: Option<CurrentRequest>;
}

#[derive(Clone)]
pub struct CurrentRequest {
    id: HeaderValue,
    pub(crate) client: IpAddr,
}

/// One connection's ids, which count up from a random start.
pub struct RequestIds(AtomicU64);

impl CurrentRequest {
    pub fn get() -> Option<Self> {
        CURRENT.try_get().ok().flatten()
    }

    pub fn id(&self) -> &str {
        self.id.to_str().expect("an id is ASCII")
    }

    /// Lets `work` name the request also from a task of its own.
    pub fn carry<F: Future>(work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(Self::get(), work)
    }

    /// An app behind the gateway keeps an id of its own.
    pub(crate) async fn answer(self, work: impl Future<Output = Response>) -> Response {
        let mut work = pin!(CURRENT.scope(Some(self), work));
        let mut response = work.as_mut().await;
        if let Some(Some(request)) = work.take_value() {
            response.headers_mut().entry(HEADER).or_insert(request.id);
        }
        response
    }
}

impl RequestIds {
    pub fn new() -> Self {
        Self(RandomState::new().hash_one(()).into())
    }

    /// A trusted proxy's id is kept, so that one search finds the request in both logs.
    pub fn begin(&self, peer: &Peer, client: IpAddr, headers: &HeaderMap) -> CurrentRequest {
        let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
        let given = headers
            .get(HEADER)
            .filter(|id| peer.is_proxy && (1..=64).contains(&id.len()) && id.as_bytes().iter().all(plain));
        CurrentRequest { id: given.cloned().unwrap_or_else(|| self.next()), client }
    }

    fn next(&self) -> HeaderValue {
        let mut id = [0; 16];
        hex::encode_to_slice(self.0.fetch_add(1, Relaxed).to_be_bytes(), &mut id).expect("two digits a byte");
        HeaderValue::from_bytes(&id).expect("hex is ASCII")
    }
}
