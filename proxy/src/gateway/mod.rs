//! The preview gateway: each static artifact on an origin of its own, behind its link and cookie.

mod file;
mod links;
mod route;

use std::{convert::Infallible, ops::Range, sync::Arc, time::Duration};

use anteroom_schema::{
    Code, Error, Result, TokenId,
    artifact::{Artifact, ArtifactFile},
};
use axum::{
    body::Body,
    http::{HeaderName, HeaderValue, Method, Request, StatusCode, header, request::Parts},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use hyper::service::service_fn;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use self::links::PreviewLinks;
use self::route::{Route, route};
use crate::{
    origins::preview_label,
    refusal::{refuse, wants_page},
    server::{self, header},
};

/// Serves previews until `shutdown`.
pub async fn serve_previews(
    listener: TcpListener,
    previews: Arc<impl Previews>,
    links: PreviewLinks,
    shutdown: CancellationToken,
) {
    let framers = links.origins.admin_sources();
    let gateway = Arc::new(Gateway { previews, links, closed_policy: policy(&[], &framers), framers });
    let service = service_fn(move |request: Request<_>| {
        let (gateway, (request, _)) = (gateway.clone(), request.into_parts());
        async move { Ok::<_, Infallible>(gateway.answer(&request).await) }
    });
    server::serve(listener, service, shutdown).await;
}

/// What the gateway serves.
pub trait Previews: Send + Sync + 'static {
    /// The site at `label`, or `None` once its job has ended or the holder's token is revoked. Every request
    /// asks, so that either takes effect at once.
    fn site(&self, label: &str, holder: &TokenId) -> impl Future<Output = Result<Option<Site>>> + Send;

    /// `range` lies inside the file and is not empty.
    fn read(&self, file: &ArtifactFile, range: Range<u64>) -> impl Future<Output = Result<Body>> + Send;
}

#[derive(Clone)]
pub struct Site {
    pub artifact: Arc<Artifact>,
    /// The project's `preview.connect`.
    pub connect: Arc<[String]>,
    pub cookie_life: Duration,
}

struct Gateway<P> {
    previews: Arc<P>,
    links: PreviewLinks,
    framers: String,
    /// The policy of a site that lists no hosts, as most do not.
    closed_policy: HeaderValue,
}

impl<P: Previews> Gateway<P> {
    async fn answer(&self, request: &Parts) -> Response {
        let mut response = self.serve(request).await.unwrap_or_else(|error| refuse(&request.headers, error));
        if response.status() == StatusCode::METHOD_NOT_ALLOWED {
            response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
        }
        let headers = response.headers_mut();
        headers.entry(header::CONTENT_SECURITY_POLICY).or_insert_with(|| self.closed_policy.clone());
        // A browser must ask each time: a job's origin moves on to newer builds, and access ends.
        headers.insert(header::CACHE_CONTROL, const { HeaderValue::from_static("private, no-cache") });
        // Previews in one review tab share a cookie partition, so one could otherwise run another's scripts.
        headers.insert(RESOURCE_POLICY, const { HeaderValue::from_static("same-origin") });
        headers.insert(header::REFERRER_POLICY, const { HeaderValue::from_static("same-origin") });
        headers.insert(header::X_CONTENT_TYPE_OPTIONS, const { HeaderValue::from_static("nosniff") });
        response
    }

    async fn serve(&self, request: &Parts) -> Result<Response> {
        let label = preview_label(header(&request.headers, header::HOST))
            .ok_or_else(|| Error::new(Code::UnknownHost, "no preview goes by this host name", NEW_LINK))?;
        if request.uri.path() == links::ENTRANCE {
            return self.enter(label, request).await;
        }
        let site = self.site(label, self.links.cookie_holder(label, &request.headers).as_ref()).await?;
        if !matches!(request.method, Method::GET | Method::HEAD) {
            let hint = "List the app's backend in `preview.connect`, and send the request there.";
            return Err(Error::new(Code::MethodNotAllowed, "a static preview takes only GET and HEAD", hint));
        }
        if request.headers.contains_key(SERVICE_WORKER) {
            let detail = "a preview cannot have a service worker, which would outlive its build and its link";
            return Err(Error::new(Code::Forbidden, detail, "Let the app carry on when registration fails."));
        }
        let mut response = match route(&site.artifact, request.uri.path(), wants_page(&request.headers)) {
            Route::File(found) => file::answer(&*self.previews, request, found, StatusCode::OK).await?,
            Route::Missing(Some(page)) => {
                file::answer(&*self.previews, request, page, StatusCode::NOT_FOUND).await?
            }
            Route::Missing(None) => {
                let hint = "Check the address, and that the build writes this file.";
                return Err(Error::new(Code::NotFound, "this preview has no such file", hint));
            }
            Route::Folder => {
                let query = request.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
                Redirect::temporary(&format!("{}/{query}", request.uri.path())).into_response()
            }
        };
        if !site.connect.is_empty() {
            response
                .headers_mut()
                .insert(header::CONTENT_SECURITY_POLICY, policy(&site.connect, &self.framers));
        }
        Ok(response)
    }

    /// Trades a link for a cookie, and moves on so that the page never sees the link.
    async fn enter(&self, label: &str, request: &Parts) -> Result<Response> {
        let Some(holder) = self.links.link_holder(label, &request.uri) else {
            // An old link still opens for a browser that has its cookie, but earns no new one.
            self.site(label, self.links.cookie_holder(label, &request.headers).as_ref()).await?;
            return Ok(Redirect::to("/").into_response());
        };
        let site = self.site(label, Some(&holder)).await?;
        let cookies = AppendHeaders(self.links.cookies(label, &holder, site.cookie_life));
        Ok((cookies, Redirect::to("/")).into_response())
    }

    async fn site(&self, label: &str, holder: Option<&TokenId>) -> Result<Site> {
        let holder = holder
            .ok_or_else(|| Error::new(Code::Unauthenticated, "this preview needs a fresh link", NEW_LINK))?;
        self.previews.site(label, holder).await?.ok_or_else(|| {
            let hint =
                "Its job was applied or discarded, or the token that the link was made for was revoked.";
            Error::new(Code::Unauthenticated, "this preview has ended", hint)
        })
    }
}

const NEW_LINK: &str = "Open it from the job's review page, or run `anteroom job preview JOB`.";
const RESOURCE_POLICY: HeaderName = HeaderName::from_static("cross-origin-resource-policy");
const SERVICE_WORKER: HeaderName = HeaderName::from_static("service-worker");

/// The page's own code may do anything, so inline scripts are allowed: the policy is about where it can reach.
fn policy(connect: &[String], framers: &str) -> HeaderValue {
    let reachable = connect.iter().fold(String::from("'self'"), |sources, host| sources + " " + host);
    let policy = format!(
        "default-src {reachable} 'unsafe-inline' 'unsafe-eval' data: blob:; form-action {reachable}; \
         frame-ancestors 'self' {framers}"
    );
    policy.try_into().unwrap_or(HeaderValue::from_static("default-src 'none'; frame-ancestors 'none'"))
}
