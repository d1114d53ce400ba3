//! Sign-in by OpenID Connect: the way to the provider and back. Until then a cookie holds all that there is to
//! keep, so a stranger who starts sign-ins fills nothing.

mod provider;

use std::{collections::HashMap, sync::Arc, time::Duration};

use anteroom_schema::{Code, Error, Result};
use axum::{
    Json,
    extract::State,
    http::{HeaderMap, Uri, header},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use openidconnect::CsrfToken;
use serde_json::json;

use self::provider::Attempt;
pub use self::provider::Provider;
use super::{Sessions, door::Door};
use crate::{cookie, refusal::Button, server::header};

const START: &str = "/login/oidc";
const TIME_TO_SIGN_IN: Duration = Duration::from_secs(900);

/// For the page of a login that has ended.
pub async fn provider_name(State(door): State<Arc<Door<impl Sessions>>>) -> Response {
    Json(json!({"name": door.provider.as_ref().map(|provider| &provider.name)})).into_response()
}

pub async fn start(State(door): State<Arc<Door<impl Sessions>>>, uri: Uri, headers: HeaderMap) -> Response {
    let next = query(&uri).remove("next").unwrap_or_default();
    door.start(&next, &headers).await.unwrap_or_else(|error| door.refuse(&headers, &next, error))
}

pub async fn finish(State(door): State<Arc<Door<impl Sessions>>>, uri: Uri, headers: HeaderMap) -> Response {
    let answer = query(&uri);
    let state = answer.get("state").map_or("", String::as_str);
    let Some((attempt, next)) = door.attempt_of(&headers, state) else {
        let detail = "this sign-in was not started in this browser, or took too long";
        return door.refuse(&headers, "/", Error::new(Code::Unauthenticated, detail, "Sign in again."));
    };
    let used_up = AppendHeaders([door.lax_cookie(&door.attempt_cookie(state), "", Duration::ZERO)]);
    let finished = door.finish(&attempt, &answer, &next).await;
    (used_up, finished.unwrap_or_else(|error| door.refuse(&headers, &next, error))).into_response()
}

impl Provider {
    pub(super) fn button(&self, next: &str) -> Button {
        Button { label: format!("Sign in with {}", self.name), href: start_path(next) }
    }
}

impl<S: Sessions> Door<S> {
    async fn start(&self, next: &str, headers: &HeaderMap) -> Result<Response> {
        let (provider, public) = (self.provider()?, self.origins.url());
        // The provider sends the browser back to the public URL, so the cookie must be set there.
        if self.origins.admin_origin(header(headers, header::HOST)).as_deref() != Some(public) {
            return Ok(Redirect::to(&format!("{public}{}", start_path(next))).into_response());
        }
        let attempt = self.attempt(CsrfToken::new_random_len(32).secret());
        let url = provider.authorize_url(&attempt).await?;
        let kept = format!("{}.{}", attempt.secret, BASE64_URL_SAFE_NO_PAD.encode(own_page(next)));
        let cookie = self.lax_cookie(&self.attempt_cookie(&attempt.state()), &kept, TIME_TO_SIGN_IN);
        Ok(([cookie], Redirect::to(url.as_str())).into_response())
    }

    async fn finish(
        &self,
        attempt: &Attempt,
        answer: &HashMap<String, String>,
        next: &str,
    ) -> Result<Response> {
        let provider = self.provider()?;
        let Some(code) = answer.get("code") else {
            let cause = answer.get("error").map_or("no reason given", String::as_str);
            let detail = format!("{} did not sign you in: {cause:.60}", provider.name);
            return Err(Error::new(Code::Unauthenticated, detail, "Try again, or ask the operator."));
        };
        let life = Duration::from_secs(provider.settings.session_seconds.get().into());
        let login = self.sessions.sign_in(provider.person(attempt, code).await?, life).await?;
        let page = format!("{}{}", self.origins.url(), own_page(next));
        Ok(([self.cookie_of(&login)], Redirect::to(&page)).into_response())
    }

    fn provider(&self) -> Result<&Provider> {
        self.provider.as_ref().ok_or_else(|| {
            let hint = "Ask an admin for a login link. docs/access.md says how to set a provider up.";
            Error::new(Code::NotFound, "this daemon has no sign-in provider", hint)
        })
    }

    fn attempt(&self, secret: &str) -> Attempt {
        Attempt { secret: secret.into(), callback: format!("{}{START}/callback", self.origins.url()) }
    }

    /// The attempt that this browser began with `state`, and the page that it wanted.
    fn attempt_of(&self, headers: &HeaderMap, state: &str) -> Option<(Attempt, String)> {
        cookie::values(headers, &self.attempt_cookie(state)).find_map(|kept| {
            let (secret, next) = kept.split_once('.')?;
            let next = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(next).ok()?).ok()?;
            Some((self.attempt(secret), next)).filter(|(attempt, _)| attempt.state() == state)
        })
    }

    /// Tabs may sign in side by side. There are only 16 names, so attempts that are given up cannot pile up.
    fn attempt_cookie(&self, state: &str) -> String {
        format!("{}-sign-in-{state:.1}", self.cookie_name)
    }
}

fn start_path(next: &str) -> String {
    let next: String = url::form_urlencoded::byte_serialize(own_page(next).as_bytes()).collect();
    format!("{START}?next={next}")
}

/// It follows the origin in a URL, so its first slash is what keeps it there.
fn own_page(next: &str) -> &str {
    let plain = next.len() <= 512 && next.bytes().all(|byte| byte.is_ascii_graphic());
    if plain && next.starts_with('/') && !next.starts_with("/login") { next } else { "/" }
}

fn query(uri: &Uri) -> HashMap<String, String> {
    url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
}
