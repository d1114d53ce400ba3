//! Passes a request on to a sandboxed server or a project's backend, and the answer back. Bodies stream both ways.

mod backend;
mod clients;
mod cookies;
mod headers;

use anteroom_schema::{Code, Error, Result};
use axum::{
    body::{Body, HttpBody},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header, request::Parts},
    response::Response,
};
use futures_util::StreamExt;
use hyper::{body::Incoming, upgrade::OnUpgrade};
use hyper_util::rt::TokioIo;

pub use self::{backend::Backend, clients::Clients};
use super::{Gateway, Server, access::Visit, links::is_partitioned, query};
use crate::{refusal::text_problem, server::header};

impl Gateway {
    pub(super) async fn to_server(
        &self,
        visit: &Visit,
        server: &Server,
        routes_by_base: bool,
        request: &Parts,
        body: Incoming,
    ) -> Result<Response> {
        let mut sent = self.headers_for_app(visit, request)?;
        // A dev server is started with its path base, and answers only to host names that it knows.
        let (base, path) = match server {
            Server::Build(_) if routes_by_base => ("", request.uri.path()),
            Server::Build(_) => (visit.base.as_str(), visit.path(request)),
            Server::Dev(_) => {
                sent.insert(header::HOST, const { HeaderValue::from_static("localhost") });
                ("", request.uri.path())
            }
        };
        if let Some(base) = HeaderValue::from_str(base).ok().filter(|base| !base.is_empty()) {
            sent.insert("x-forwarded-prefix", base);
        }
        let target = path.to_owned() + &query(request);
        let mut answer = match self.clients.ask_server(server, &request.method, &target, sent, body).await {
            Ok(answer) => answer,
            Err(crash) if crash.code == Code::NoPreview => return show_crash(visit, crash),
            Err(error) => return Err(error),
        };
        let host = header(&request.headers, header::HOST);
        headers::relocate(answer.headers_mut(), |authority, path| {
            let name =
                authority.map(|authority| authority.rsplit_once(':').map_or(authority, |(name, _)| name));
            let own =
                authority == Some(host) || matches!(name, None | Some("localhost" | "127.0.0.1" | "0.0.0.0"));
            own.then(|| format!("{base}{}", path.trim_prefix(base)))
        });
        self.hand_back(visit, request, answer, None)
    }

    pub(super) async fn to_backend(
        &self,
        visit: &Visit,
        backend: &Backend,
        request: &Parts,
        body: Incoming,
    ) -> Result<Response> {
        let url = backend.url(visit.path(request))? + &query(request);
        let mut sent = self.headers_for_app(visit, request)?;
        backend.address(&mut sent);
        let mut answer =
            self.clients.ask_backend(&request.method, &url, sent, body).await.map_err(|cause| {
                tracing::warn!(error = cause.detail, "a backend did not answer");
                let detail = format!("the backend behind {} did not answer", backend.prefix());
                Error::new(Code::Unavailable, detail, "Check that it runs; the daemon's log has the cause.")
            })?;
        headers::relocate(answer.headers_mut(), |authority, path| {
            Some(visit.base.clone() + &backend.path_at_gateway(authority, path)?)
        });
        // The backend's paths are not the page's.
        self.hand_back(visit, request, answer, Some("/"))
    }

    fn headers_for_app(&self, visit: &Visit, request: &Parts) -> Result<HeaderMap> {
        if matches!(request.method, Method::CONNECT | Method::TRACE) || !request.uri.path().starts_with('/') {
            let detail = format!("the gateway does not pass this {} request on", request.method);
            return Err(Error::new(Code::InvalidRequest, detail, "Ask for a path, with an ordinary method."));
        }
        // In a frame the app's cookies lose their `SameSite`, so this check stands in for it.
        let site = header(&request.headers, const { HeaderName::from_static("sec-fetch-site") });
        let foreign = match header(&request.headers, header::ORIGIN) {
            "" => false,
            // Any page can withhold its origin. In path mode every page does, and no cookie passes.
            "null" => !visit.is_by_path() && matches!(site, "same-site" | "cross-site"),
            origin => origin != self.links.origins.preview_origin(&visit.label),
        };
        if foreign {
            let hint = "Send it from the preview's own pages.";
            return Err(Error::new(Code::Forbidden, "the request comes from another origin", hint));
        }
        let mut sent = headers::of_request(&request.headers, self.links.origins.previews_use_https());
        if !visit.is_by_path() {
            sent.extend(cookies::for_app(&request.headers).map(|line| (header::COOKIE, line)));
        }
        Ok(sent)
    }

    fn hand_back(
        &self,
        visit: &Visit,
        request: &Parts,
        answer: Response,
        cookie_path: Option<&str>,
    ) -> Result<Response> {
        let (mut head, body) = answer.into_parts();
        let mut kept = headers::of_answer(&head.headers);
        let lines = head.headers.get_all(header::SET_COOKIE).into_iter().filter(|_| !visit.is_by_path());
        for line in
            lines.filter_map(|line| cookies::from_app(line, is_partitioned(&request.headers), cookie_path))
        {
            kept.append(header::SET_COOKIE, line);
        }
        let body = if head.status == StatusCode::SWITCHING_PROTOCOLS {
            let ends = request.extensions.get::<OnUpgrade>().cloned().zip(head.extensions.remove());
            let (visitor, app) =
                ends.filter(|_| headers::is_websocket(&request.headers)).ok_or_else(|| {
                    Error::new(
                        Code::Unavailable,
                        "the app switched protocols unasked",
                        "Upgrade only a WebSocket.",
                    )
                })?;
            headers::keep_websocket(&mut kept);
            tokio::spawn(tunnel(visitor, app, self.access_ends(visit)));
            Body::empty()
        } else if body.is_end_stream() {
            body
        } else {
            if body.size_hint().exact().is_none() {
                // Without this, nginx in front would hold server-sent events back.
                kept.insert("x-accel-buffering", const { HeaderValue::from_static("no") });
            }
            // An app can state any length, and take for ever to reach it.
            Body::from_stream(body.into_data_stream().take_until(self.access_ends(visit)))
        };
        let mut response = Response::new(body);
        (*response.status_mut(), *response.headers_mut()) = (head.status, kept);
        Ok(response)
    }
}

/// The log is the app's own text, so it is never part of a page. A release's is not for its visitors.
fn show_crash(visit: &Visit, crash: Error) -> Result<Response> {
    if visit.site.log.is_some() {
        return Ok(text_problem(Error { code: Code::Unavailable, ..crash }));
    }
    tracing::warn!(error = ?crash.detail, "a release's server has stopped");
    Err(Error::new(Code::Unavailable, "this release's server has stopped", "The daemon's log says why."))
}

async fn tunnel(visitor: OnUpgrade, app: OnUpgrade, access_ends: impl Future<Output = ()>) {
    let Ok((visitor, app)) = tokio::try_join!(visitor, app) else { return };
    let (mut visitor, mut app) = (TokioIo::new(visitor), TokioIo::new(app));
    tokio::select! {
        _ = tokio::io::copy_bidirectional(&mut visitor, &mut app) => (),
        () = access_ends => (),
    }
}
