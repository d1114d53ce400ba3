//! Which site a request is for, and whether its sender may see it: by host name and cookie, or by a path's secret.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use anteroom_schema::{Code, Error, Result, Timestamp, TokenId};
use axum::{
    http::{Method, StatusCode, header, request::Parts},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};

use super::{
    Gateway, Site,
    links::{ENTRANCE, now},
    query, redirect,
};
use crate::{
    origins::{PREVIEW_PATHS, is_label},
    server::header,
};

const NEW_LINK: &str = "Open it from Anteroom's pages, or run `anteroom job preview JOB`.";
const RECHECK: Duration = Duration::from_secs(1);

pub enum Admission {
    Visit(Visit),
    /// The gateway's own answer, which shows nothing of the site.
    Answered(Response),
}

pub struct Visit {
    pub site: Arc<Site>,
    pub label: String,
    /// What stands before the site's own paths: nothing, or `/p/<secret>`.
    pub base: String,
    holder: Option<TokenId>,
}

/// In path mode no cookie says who is asking. A secret opens while a link that led to it is live.
#[derive(Default)]
pub struct Openings(Mutex<HashMap<String, HashMap<TokenId, Timestamp>>>);

impl Gateway {
    pub(super) async fn admit(&self, request: &Parts) -> Result<Admission> {
        match self.links.origins.previews_by_path() {
            true => self.admit_by_path(request).await,
            false => self.admit_by_host(request).await,
        }
    }

    /// Ends once the visitor may no longer see the site, for what outlasts a request: a stream or a socket.
    pub(super) fn access_ends(&self, visit: &Visit) -> impl Future<Output = ()> + Send + use<> {
        let (previews, label, holder) =
            (Arc::clone(&self.previews), visit.label.clone(), visit.holder.clone());
        async move {
            tokio::time::sleep(RECHECK).await;
            while let Ok(Some(_)) = previews.site(&label, holder.as_ref()).await {
                tokio::time::sleep(RECHECK).await;
            }
        }
    }

    async fn admit_by_host(&self, request: &Parts) -> Result<Admission> {
        let label = self.links.origins.preview_label(header(&request.headers, header::HOST));
        let label = label
            .ok_or_else(|| Error::new(Code::UnknownHost, "no preview goes by this host name", NEW_LINK))?;
        let entering = request.uri.path() == ENTRANCE;
        // The redirect keeps the page from ever seeing the link.
        if entering && let Some((holder, _)) = self.links.link_holder(label, &request.uri) {
            let life = self.site(label, Some(&holder)).await?.cookie_life;
            let cookies = AppendHeaders(self.links.cookies(label, &holder, life));
            return Ok(Admission::Answered((cookies, Redirect::to("/")).into_response()));
        }
        let holder = self.links.cookie_holder(label, &request.headers);
        let site = self.site(label, holder.as_ref()).await?;
        Ok(match entering {
            // An old link still opens for a browser that has its cookie, but earns no new one.
            true => Admission::Answered(Redirect::to("/").into_response()),
            false => Admission::Visit(Visit { site, label: label.into(), base: String::new(), holder }),
        })
    }

    async fn admit_by_path(&self, request: &Parts) -> Result<Admission> {
        let move_to = |site: &Site, rest: &str| {
            let path = self.links.origins.path_base(&site.built_for) + rest;
            Ok(Admission::Answered(redirect(&path)))
        };
        let path = request.uri.path();
        if let Some(label) = path.strip_prefix(ENTRANCE).and_then(|rest| rest.strip_prefix('/')) {
            let (holder, until) = self.links.link_holder(label, &request.uri).ok_or_else(needs_link)?;
            let site = self.site(label, Some(&holder)).await?;
            self.openings.open(&site.built_for, holder, until.min(now() + site.cookie_life));
            return move_to(&site, "");
        }
        let place =
            path.strip_prefix(PREVIEW_PATHS).map(|place| place.split_once('/').unwrap_or((place, "")));
        let (label, rest) = place.filter(|(label, _)| is_label(label)).ok_or_else(|| {
            let hint =
                "Previews are served under a path here, so an app must use relative URLs or its path base.";
            Error::new(Code::NotFound, "no preview lies at this path", hint)
        })?;
        let base = [PREVIEW_PATHS, label].concat();
        for holder in self.openings.holders(label).into_iter().map(Some).chain([None]) {
            let Some(site) = self.previews.site(label, holder.as_ref()).await? else { continue };
            return if site.built_for != label || path == base {
                move_to(&site, &(rest.to_owned() + &query(request)))
            } else if request.method == Method::OPTIONS {
                // The page's origin is opaque, so even its own paths are foreign to it, and it asks first.
                let any = [
                    (header::ACCESS_CONTROL_ALLOW_METHODS, "*"),
                    (header::ACCESS_CONTROL_ALLOW_HEADERS, "*"),
                ];
                Ok(Admission::Answered((StatusCode::NO_CONTENT, any).into_response()))
            } else {
                Ok(Admission::Visit(Visit { site, label: label.into(), base, holder }))
            };
        }
        Err(needs_link())
    }

    async fn site(&self, label: &str, holder: Option<&TokenId>) -> Result<Arc<Site>> {
        self.previews.site(label, holder).await?.ok_or_else(|| match holder {
            None => needs_link(),
            Some(_) => {
                let hint =
                    "Its job was applied or discarded, or the link, or the token behind it, was revoked.";
                Error::new(Code::Unauthenticated, "this preview has ended", hint)
            }
        })
    }
}

impl Visit {
    /// The request's path as the site knows it.
    pub fn path<'a>(&self, request: &'a Parts) -> &'a str {
        &request.uri.path()[self.base.len()..]
    }

    pub fn is_by_path(&self) -> bool {
        !self.base.is_empty()
    }
}

impl Openings {
    fn open(&self, secret: &str, holder: TokenId, until: Timestamp) {
        let (mut open, now) = (self.0.lock().unwrap(), now());
        open.retain(|_, holders| holders.values().any(|until| now < *until));
        let end = open.entry(secret.into()).or_default().entry(holder).or_insert(until);
        *end = until.max(*end);
    }

    fn holders(&self, secret: &str) -> Vec<TokenId> {
        let (open, now) = (self.0.lock().unwrap(), now());
        let live = open.get(secret).into_iter().flatten().filter(|(_, until)| now < **until);
        live.map(|(holder, _)| holder.clone()).collect()
    }
}

fn needs_link() -> Error {
    Error::new(Code::Unauthenticated, "this preview needs a fresh link", NEW_LINK)
}
