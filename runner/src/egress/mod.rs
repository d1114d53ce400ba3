//! The egress proxy: an install's one way out. To the sandbox it is a registry that needs no login. A request
//! chooses only a path, never a host, and the operator's credentials are added on this side of the wall.

mod registry;
#[cfg(test)]
mod tests;

use std::{
    convert::Infallible,
    sync::atomic::{AtomicU64, Ordering},
};

use anteroom_schema::{Context, Result};
use futures_util::{StreamExt, stream::FuturesUnordered};
use hyper::{
    Method, Request, Response, StatusCode, Uri, body::Incoming, header, server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
pub use registry::Registry;
use reqwest::{Body, Url};
use tokio::net::TcpListener;

const CONNECTIONS: usize = 64;

pub struct Egress {
    registry: Registry,
    fetched: AtomicU64,
}

type Refusal = (StatusCode, String);

impl Egress {
    pub fn to(registry: Registry) -> Self {
        Self { registry, fetched: AtomicU64::new(0) }
    }

    /// Serves until it is dropped, or the listener fails.
    pub async fn serve(&self, listener: TcpListener) -> Result<Infallible> {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = listener.accept(), if connections.len() < CONNECTIONS => {
                    let (socket, _) = accepted.context("accept an install's connection")?;
                    socket.set_nodelay(true).context("set up an install's connection")?;
                    let service = service_fn(|request| self.answer(request));
                    connections.push(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
                }
                Some(_) = connections.next() => {}
            }
        }
    }

    /// Packages fetched so far.
    pub fn fetched(&self) -> u64 {
        self.fetched.load(Ordering::Relaxed)
    }

    async fn answer(&self, request: Request<Incoming>) -> hyper::http::Result<Response<Body>> {
        match self.forward(request).await {
            Ok(response) => Ok(response),
            // npm prints a body's `error`.
            Err((status, why)) => {
                Response::builder().status(status).body(serde_json::json!({"error": why}).to_string().into())
            }
        }
    }

    async fn forward(&self, request: Request<Incoming>) -> Result<Response<Body>, Refusal> {
        if request.method() != Method::GET {
            return Err(forbidden("an install may only read"));
        }
        let mut upstream = self.registry.get(self.locate(request.uri())?);
        for name in [header::ACCEPT, header::ACCEPT_ENCODING] {
            if let Some(value) = request.headers().get(&name) {
                upstream = upstream.header(name, value);
            }
        }
        let answer =
            upstream.send().await.map_err(reqwest::Error::without_url).context("reach the package registry");
        let answer = answer.map_err(|error| (StatusCode::BAD_GATEWAY, error.detail))?;
        match answer.status() {
            StatusCode::OK => {}
            status if status.is_redirection() => {
                return Err(forbidden("the registry redirected to another server"));
            }
            // An error page may quote the request, and with it the credentials.
            status => return Err((status, format!("the package registry answered {status}"))),
        }
        if request.uri().path().ends_with(".tgz") {
            self.fetched.fetch_add(1, Ordering::Relaxed);
        }
        let kept = [header::CONTENT_TYPE, header::CONTENT_ENCODING, header::CONTENT_LENGTH];
        let headers =
            kept.into_iter().filter_map(|name| Some((name.clone(), answer.headers().get(name)?.clone())));
        let headers = headers.collect();
        let mut response = Response::new(Body::from(answer));
        *response.headers_mut() = headers;
        Ok(response)
    }

    fn locate(&self, uri: &Uri) -> Result<Url, Refusal> {
        let plain = uri.path().replace("%2f", "/").replace("%2F", "/").replace("%40", "@");
        let mut names = plain.split('/').skip(1);
        let scope = names.clone().find(|name| name.starts_with('@'));
        let registry = self.registry.url(scope).map_err(|error| (StatusCode::FORBIDDEN, error.detail))?;
        // A registry's own links to tarballs have its path prefix already.
        let below = uri.path().strip_prefix(registry.path());
        let below = below.filter(|below| !(below.starts_with("-/") && below.ends_with(".tgz")));
        let below = below.unwrap_or(uri.path().trim_start_matches('/'));
        let odd = |name: &str| matches!(name, "" | "." | "..") || name.contains(['%', '\\', ';']);
        // Below `/-/` are the account's own pages, such as its list of tokens.
        let account = below.starts_with("-/") || (plain.contains("/-/") && !plain.ends_with(".tgz"));
        if uri.authority().is_some() || names.any(odd) || account {
            return Err(forbidden("an install may only fetch packages from the operator's registry"));
        }
        let mut url = registry.clone();
        url.set_path(&format!("{}{below}", registry.path()));
        Ok(url)
    }
}

fn forbidden(why: &str) -> Refusal {
    (StatusCode::FORBIDDEN, why.to_owned())
}
