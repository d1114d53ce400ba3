//! The preview gateway: each artifact, server and release at an address of its own, behind its link.

mod access;
mod file;
mod forward;
mod links;
mod protect;
mod reporter;
mod reports;
mod route;
mod site;

use std::sync::Arc;

use anteroom_schema::{Code, Error, Result};
use axum::{
    http::{HeaderName, Request, request::Parts},
    response::{IntoResponse, Redirect, Response},
};
use futures_util::future::BoxFuture;
use hyper::{body::Incoming, service::service_fn};
use percent_encoding::{CONTROLS, utf8_percent_encode};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::{
    access::{Admission, Openings, Visit},
    forward::Clients,
    protect::Protection,
};
pub use self::{
    forward::Backend,
    links::PreviewLinks,
    site::{Connection, Content, PreviewLog, Previews, Server, Site},
};
use crate::{refusal::refuse, server};

/// Serves previews until `shutdown`.
pub fn serve_previews(
    listener: TcpListener,
    previews: Arc<impl Previews>,
    links: PreviewLinks,
    shutdown: CancellationToken,
) -> BoxFuture<'static, ()> {
    serve(listener, previews, links, shutdown)
}

/// Boxed here, so that all of it is compiled in this crate.
fn serve(
    listener: TcpListener,
    previews: Arc<dyn Previews>,
    links: PreviewLinks,
    shutdown: CancellationToken,
) -> BoxFuture<'static, ()> {
    let gateway = Arc::new(Gateway {
        clients: Clients::new(Arc::clone(&previews)),
        protection: Protection::new(&links.origins),
        openings: Openings::default(),
        previews,
        links,
    });
    let service = service_fn(move |request| {
        let gateway = Arc::clone(&gateway);
        // Each layer around it would hold a copy of this large future.
        Box::pin(async move { Ok::<_, !>(gateway.answer(request).await) })
    });
    Box::pin(server::serve(listener, service, shutdown))
}

struct Gateway {
    previews: Arc<dyn Previews>,
    links: PreviewLinks,
    openings: Openings,
    protection: Protection,
    clients: Clients,
}

impl Gateway {
    async fn answer(&self, request: Request<Incoming>) -> Response {
        let (mut request, body) = request.into_parts();
        let (answer, visit) = match self.admit(&request).await {
            Ok(Admission::Visit(visit)) => (self.serve(&visit, &mut request, body).await, Some(visit)),
            Ok(Admission::Answered(response)) => (Ok(response), None),
            Err(error) => (Err(error), None),
        };
        let mut response = answer.unwrap_or_else(|error| refuse(&request.headers, error));
        self.protection.apply(response.headers_mut(), visit.as_ref());
        response
    }

    async fn serve(&self, visit: &Visit, request: &mut Parts, body: Incoming) -> Result<Response> {
        if request.headers.contains_key(const { HeaderName::from_static("service-worker") }) {
            let detail = "a preview cannot have a service worker, which would outlive its build and its link";
            return Err(Error::new(Code::Forbidden, detail, "Let the app carry on when registration fails."));
        }
        let with_reporter = reporter::prepare(visit, request);
        let (site, request) = (&visit.site, &*request);
        let path = visit.path(request);
        // The rarer branches are boxed, or every request for a file would carry their state.
        let response = match (path, Backend::for_path(&site.backends, path), &site.content) {
            (reports::PATH, ..) => return Box::pin(reports::take(&*self.previews, site, body)).await,
            (reporter::PATH, ..) => return Ok(reporter::script()),
            (_, Some(backend), _) => return Box::pin(self.to_backend(visit, backend, request, body)).await,
            (_, None, Content::Server { server, routes_by_base }) => {
                Box::pin(self.to_server(visit, server, *routes_by_base, request, body)).await?
            }
            (_, None, Content::Files(artifact)) => {
                file::serve(&*self.previews, artifact, request, path).await?
            }
        };
        Ok(if with_reporter { Box::pin(reporter::add(response, &visit.base)).await } else { response })
    }
}

/// A request may hold raw letters that a header cannot.
fn redirect(target: &str) -> Response {
    Redirect::temporary(&utf8_percent_encode(target, CONTROLS).to_string()).into_response()
}

/// With its question mark, if there is one.
fn query(request: &Parts) -> String {
    request.uri.query().map(|query| format!("?{query}")).unwrap_or_default()
}
