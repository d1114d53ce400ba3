//! The egress proxy: an install's one way out. To the sandbox it is a registry that needs no login. A request
//! chooses only a path, never a host, and the operator's credentials are added on this side of the wall.

mod crates;
mod npm;
mod nuget;
mod pypi;
#[cfg(test)]
mod tests;
mod transport;

use std::sync::atomic::{AtomicU64, Ordering};

use anteroom_schema::{Context, Result, recipe::Registry};
use futures_util::{StreamExt, stream::FuturesUnordered};
use hyper::{
    Method, Request, Response, StatusCode, body::Incoming, header, server::conn::http1, service::service_fn,
};
use hyper_util::rt::TokioIo;
pub use npm::Npm;
use reqwest::{Body, RequestBuilder};
use tokio::net::TcpListener;

use self::{crates::Crates, nuget::Nuget, pypi::Pypi};
use crate::Environment;

/// Where a sandbox finds the proxy.
pub const PORT: u16 = 4873;
const CONNECTIONS: usize = 64;
const PACKAGE_ENDINGS: [&str; 4] = [".tgz", ".whl", ".crate", ".nupkg"];

pub struct Egress {
    upstream: Upstream,
    fetched: AtomicU64,
}

/// Each holds credentials, so none has `Debug`.
enum Upstream {
    Npm(Npm),
    Pypi(Pypi),
    Crates(Crates),
    Nuget(Nuget),
}

type Refusal = (StatusCode, String);
type Answer = Result<Response<Body>, Refusal>;

impl Egress {
    /// To the registry of that kind that the operator's own client uses.
    pub async fn to(registry: Registry, environment: &Environment) -> Result<Self> {
        let upstream = match registry {
            Registry::Npm => Upstream::Npm(Npm::configured(environment).await?),
            Registry::Pypi => Upstream::Pypi(Pypi::configured(environment).await?),
            Registry::Nuget => Upstream::Nuget(Nuget::configured(environment)?),
            Registry::Crates => Upstream::Crates(Crates::configured(environment)?),
        };
        Ok(Self { upstream, fetched: AtomicU64::new(0) })
    }

    /// Serves until it is dropped, or the listener fails.
    pub async fn serve(&self, listener: TcpListener) -> Result<!> {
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

    async fn forward(&self, request: Request<Incoming>) -> Answer {
        if request.method() != Method::GET {
            return Err(forbidden("an install may only read"));
        }
        let path = request.uri().path();
        let plain = unescaped(path);
        let odd = |name: &str| matches!(name, "" | "." | "..") || name.contains(['%', '\\', ';']);
        if request.uri().authority().is_some() || plain.split_terminator('/').skip(1).any(odd) {
            return Err(not_a_package());
        }
        let response = match &self.upstream {
            Upstream::Npm(npm) => npm.answer(path, &plain, request.headers()).await?,
            Upstream::Pypi(pypi) => pypi.answer(&plain).await?,
            Upstream::Nuget(nuget) => nuget.answer(&plain).await?,
            Upstream::Crates(crates) => crates.answer(&plain).await?,
        };
        if PACKAGE_ENDINGS.iter().any(|ending| path.ends_with(ending)) {
            self.fetched.fetch_add(1, Ordering::Relaxed);
        }
        Ok(response)
    }
}

/// Undoes the escapes that a package's name or version may have.
fn unescaped(path: &str) -> String {
    path.replace("%2f", "/").replace("%2F", "/").replace("%40", "@").replace("%2B", "+")
}

/// Streams the registry's answer, without any header but those that describe its body.
async fn relay(request: RequestBuilder) -> Answer {
    let answer = send(request).await?;
    let kept = [header::CONTENT_TYPE, header::CONTENT_ENCODING, header::CONTENT_LENGTH];
    let headers =
        kept.into_iter().filter_map(|name| Some((name.clone(), answer.headers().get(name)?.clone())));
    let headers = headers.collect();
    let mut response = Response::new(Body::from(answer));
    *response.headers_mut() = headers;
    Ok(response)
}

async fn send(request: RequestBuilder) -> Result<reqwest::Response, Refusal> {
    let answer = request.send().await.map_err(unreachable)?;
    match answer.status() {
        StatusCode::OK => Ok(answer),
        status if status.is_redirection() => Err(elsewhere()),
        // An error page may quote the request, and with it the credentials.
        status => Err((status, format!("the package registry answered {status}"))),
    }
}

fn unreachable(cause: reqwest::Error) -> Refusal {
    let error = Err::<!, _>(cause.without_url()).context("reach the package registry").unwrap_err();
    (StatusCode::BAD_GATEWAY, error.detail)
}

fn elsewhere() -> Refusal {
    forbidden("the registry redirected to another server")
}

fn not_a_package() -> Refusal {
    forbidden("an install may only fetch packages from the operator's registry")
}

fn forbidden(why: &str) -> Refusal {
    (StatusCode::FORBIDDEN, why.to_owned())
}
