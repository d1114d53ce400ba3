//! The gateway's two ways out, each with a pool of connections. Neither follows a redirect.

use std::{
    error::Error as _,
    iter,
    sync::{Arc, LazyLock},
    task::{self, Poll},
    time::Duration,
};

use anteroom_schema::{Code, Context, Error, Result};
use axum::{
    body::{Body, HttpBody},
    http::{HeaderMap, Method, Request, Uri},
    response::Response,
};
use futures_util::future::BoxFuture;
use hyper::body::Incoming;
use hyper_util::{
    client::legacy::{
        self,
        connect::{self, Connected},
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};

use crate::{Connection, Previews, Server};

/// Under the two seconds for which the least patient common server keeps an idle connection.
const KEEP_IDLE: Duration = Duration::from_millis(1500);
/// A server takes a limited number of connections, and sockets need some of them.
const MOST_IDLE: usize = 64;
const CRASH_PAUSES_MS: [u64; 5] = [10, 40, 200, 750, 2000];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Clients {
    previews: Arc<dyn Previews>,
    servers: legacy::Client<Connector, Body>,
    plain_backends: LazyLock<Result<reqwest::Client>>,
    /// Apart, as it needs the machine's certificates.
    tls_backends: LazyLock<Result<reqwest::Client>>,
}

impl Clients {
    pub fn new(previews: Arc<dyn Previews>) -> Self {
        let mut servers = legacy::Client::builder(TokioExecutor::new());
        servers.pool_timer(TokioTimer::new()).pool_idle_timeout(KEEP_IDLE).pool_max_idle_per_host(MOST_IDLE);
        Self {
            servers: servers.build(Connector(Arc::clone(&previews))),
            previews,
            plain_backends: LazyLock::new(|| backends(reqwest::Client::builder().tls_certs_only([]))),
            tls_backends: LazyLock::new(|| backends(reqwest::Client::builder())),
        }
    }

    /// `target` is a path and its query.
    pub async fn ask_server(
        &self,
        server: &Server,
        method: &Method,
        target: &str,
        headers: HeaderMap,
        body: Incoming,
    ) -> Result<Response> {
        let uri = match server {
            Server::Build(build) => format!("http://{build}.build{target}"),
            Server::Dev(job) => format!("http://{job}.dev{target}"),
        };
        let uri = Uri::try_from(uri).context("address the server")?;
        // A server may close a connection just as it is used again. A request that changes nothing can go twice.
        let again = (method.is_safe() && body.is_end_stream()).then(|| (headers.clone(), Body::empty()));
        for (headers, body) in iter::once((headers, Body::new(body))).chain(again) {
            let mut request = Request::new(body);
            (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) =
                (method.clone(), uri.clone(), headers);
            match self.servers.request(request).await {
                Ok(answer) => return Ok(answer.map(Body::new)),
                Err(failure) => failure
                    .source()
                    .and_then(|cause| cause.downcast_ref::<Error>())
                    .cloned()
                    .map_or(Ok(()), Err)?,
            }
        }
        // If the server has died, the worker's word of that comes a moment after the broken connection.
        for pause in CRASH_PAUSES_MS {
            tokio::time::sleep(Duration::from_millis(pause)).await;
            self.previews.connect(server).await?;
        }
        Err(Error::new(
            Code::Unavailable,
            "the app closed the connection without an answer",
            "Read the preview's log.",
        ))
    }

    pub async fn ask_backend(
        &self,
        method: &Method,
        url: &str,
        headers: HeaderMap,
        body: Incoming,
    ) -> Result<Response> {
        let client = if url.starts_with("https:") { &self.tls_backends } else { &self.plain_backends };
        let request = client.as_ref().map_err(Clone::clone)?.request(method.clone(), url).headers(headers);
        let answer = request.body(reqwest::Body::wrap(body)).send().await;
        let answer = answer.map_err(reqwest::Error::without_url).context("reach the backend")?;
        Ok(Response::<reqwest::Body>::from(answer).map(Body::new))
    }
}

fn backends(builder: reqwest::ClientBuilder) -> Result<reqwest::Client> {
    let builder = builder.no_proxy().no_gzip().http1_only().redirect(reqwest::redirect::Policy::none());
    builder
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(KEEP_IDLE)
        .build()
        .context("set up the HTTP client")
}

/// The pool knows a server by a host name, which this turns back into a connection to its sandbox.
#[derive(Clone)]
struct Connector(Arc<dyn Previews>);

impl tower_service::Service<Uri> for Connector {
    type Response = TokioIo<Box<dyn Connection>>;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut task::Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let previews = Arc::clone(&self.0);
        Box::pin(async move {
            let server = match uri.host().and_then(|host| host.split_once('.')).unwrap_or_default() {
                (job, "dev") => Server::Dev(job.parse()?),
                (build, _) => Server::Build(build.parse()?),
            };
            Ok(TokioIo::new(previews.connect(&server).await?))
        })
    }
}

impl connect::Connection for Box<dyn Connection> {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}
