//! Finds out who is calling, by token or login cookie, and starts and ends logins.

use std::{sync::Arc, time::Duration};

use anteroom_schema::{
    Code, Digest, Error, Result,
    access::{Caller, Role},
};
use axum::{
    Extension, Json,
    extract::{Request, State},
    http::{HeaderMap, HeaderName, StatusCode, Uri, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{
    LoggedIn, Sessions,
    door::Door,
    framing::{FramedBy, is_framed},
};
use crate::{
    cookie,
    origins::review_path,
    problem,
    refusal::{for_a_stranger, refuse, text_problem, wants_page},
    server::header,
};

const EDITOR: &str = "/editor/agent";

/// The login that a request came with.
#[derive(Clone)]
pub struct Session {
    secret: String,
    embedder: Option<String>,
}

pub async fn authenticate(
    State(door): State<Arc<Door<impl Sessions>>>,
    request: Request,
    next: Next,
) -> Response {
    let (mut head, body) = request.into_parts();
    let is_git = head.uri.path().starts_with("/git/");
    match if is_git { door.identify_git(&head.headers).await } else { door.identify(&mut head).await } {
        Ok(caller) => {
            head.extensions.insert(caller);
            let embedder = head.extensions.get::<Session>().and_then(|session| session.embedder.clone());
            let answer = next.run(Request::from_parts(head, body)).await;
            (embedder.map(|origin| Extension(FramedBy(origin))), answer).into_response()
        }
        Err(error) if is_git => text_problem(for_a_stranger(error)),
        Err(error) => {
            door.refuse(&head.headers, head.uri.path_and_query().map_or("/", |it| it.as_str()), error)
        }
    }
}

pub async fn log_in(State(door): State<Arc<Door<impl Sessions>>>, uri: Uri, headers: HeaderMap) -> Response {
    let mut query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let code = query.find(|(key, _)| key == "code").unwrap_or_default().1;
    door.redeem(&code, &headers).await.unwrap_or_else(|error| door.refuse(&headers, "/", error))
}

pub async fn log_out(
    State(door): State<Arc<Door<impl Sessions>>>,
    session: Option<Extension<Session>>,
    headers: HeaderMap,
) -> Response {
    let Some(session) = session else { return no_session() };
    match door.sessions.end_session(&session.secret).await {
        Ok(()) => (StatusCode::NO_CONTENT, [door.cookie("", Duration::ZERO, session.embedder.is_some())])
            .into_response(),
        Err(error) => refuse(&headers, error),
    }
}

pub async fn csrf_token(session: Option<Extension<Session>>) -> Response {
    session.map_or_else(no_session, |session| Json(json!({"token": session.csrf_token()})).into_response())
}

fn credential<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (sent, credential) = header(headers, header::AUTHORIZATION).split_once(' ')?;
    sent.eq_ignore_ascii_case(scheme).then(|| credential.trim())
}

fn no_session() -> Response {
    let hint = "A bearer token needs no CSRF token, and ends with `anteroom token revoke`.";
    problem(Error::new(Code::InvalidRequest, "this route is for a browser's login", hint))
}

impl<S: Sessions> Door<S> {
    async fn identify(&self, head: &mut Parts) -> Result<Caller> {
        // Another scheme may be meant for a proxy in front, and leaves the cookie to decide.
        if let Some(token) = credential(&head.headers, "bearer") {
            return self.token_caller(token).await;
        }
        let (session, caller) = self.session(&head.headers).await?.ok_or_else(|| {
            let programs =
                if wants_page(&head.headers) { "" } else { " Programs send `Authorization: Bearer TOKEN`." };
            let hint = format!("{}{programs}", self.way_in(&head.headers));
            Error::new(Code::Unauthenticated, "you are not logged in", hint)
        })?;
        if !head.method.is_safe() || head.headers.contains_key(header::UPGRADE) {
            self.check_write(&head.headers, &session)?;
        }
        head.extensions.insert(session);
        Ok(caller)
    }

    /// A browser adds a password that it remembers to any page's request, so one counts nowhere else.
    async fn identify_git(&self, headers: &HeaderMap) -> Result<Caller> {
        let password = || {
            let pair = String::from_utf8(BASE64_STANDARD.decode(credential(headers, "basic")?).ok()?).ok()?;
            Some(pair.split_once(':')?.1.trim().to_owned())
        };
        let token = credential(headers, "bearer").map(String::from).or_else(password);
        let token = token.filter(|token| !token.is_empty()).ok_or_else(|| {
            let hint =
                "Give any user name, and a token as the password. `anteroom credential` does that for git.";
            Error::new(Code::Unauthenticated, "git sent no token", hint)
        })?;
        self.token_caller(&token).await
    }

    async fn token_caller(&self, token: &str) -> Result<Caller> {
        self.sessions.token_caller(token).await?.ok_or_else(|| {
            let hint = "Have an admin make a new one with `anteroom token create`.";
            Error::new(Code::Unauthenticated, "the token is unknown, or has been revoked", hint)
        })
    }

    async fn session(&self, headers: &HeaderMap) -> Result<Option<(Session, Caller)>> {
        let names = [&self.cookie_name, &self.frame_cookie_name];
        for name in names.into_iter().skip(is_framed(headers).into()) {
            // Browsers send the longest path first, and the real cookie's is `/`.
            if let Some(secret) = cookie::values(headers, name).last()
                && let Some(LoggedIn { caller, embedder }) = self.sessions.session(secret).await?
                && embedder.is_some() == (*name == self.frame_cookie_name)
            {
                return Ok(Some((Session { secret: secret.into(), embedder }, caller)));
            }
        }
        Ok(None)
    }

    /// A browser adds the cookie to any page's request, so a write must prove that our page sent it.
    fn check_write(&self, headers: &HeaderMap, session: &Session) -> Result<()> {
        let forbidden = |detail| {
            let hint = "Do this from Anteroom's own page, or send a bearer token in place of the cookie.";
            Err(Error::new(Code::Forbidden, detail, hint))
        };
        let origin = header(headers, header::ORIGIN);
        let own = self.origins.admin_origin(header(headers, header::HOST));
        if origin != self.origins.url() && Some(origin) != own.as_deref() {
            return forbidden("the request's `Origin` is not Anteroom's");
        }
        // Comparing hashes keeps the time taken from telling how much of a guess was right.
        let sent = header(headers, HeaderName::from_static("x-csrf-token"));
        if Digest::of(sent) != Digest::of(session.csrf_token().as_str()) {
            return forbidden("the request's `X-CSRF-Token` is missing, or is another login's");
        }
        Ok(())
    }

    async fn redeem(&self, code: &str, headers: &HeaderMap) -> Result<Response> {
        if let Some(login) = self.sessions.redeem(code, is_framed(headers)).await? {
            let page = match (&login.job, login.edits) {
                (Some(job), true) => format!("{EDITOR}?job={job}"),
                (None, true) => EDITOR.into(),
                (job, false) => job.as_ref().map_or("/".into(), review_path),
            };
            return Ok(([self.cookie_of(&login)], Redirect::to(&page)).into_response());
        }
        match self.session(headers).await? {
            Some((_, caller)) if caller.role == Role::Owner => Ok(Redirect::to(EDITOR).into_response()),
            Some(_) => Ok(Redirect::to("/").into_response()),
            None => {
                let detail = "this login link has been used, or has expired";
                Err(Error::new(Code::Unauthenticated, detail, self.way_in(headers)))
            }
        }
    }
}

impl Session {
    /// Derived, so that it needs no storage; the label sets it apart from the secret's stored hash.
    fn csrf_token(&self) -> Digest {
        Digest::of(format!("csrf {}", self.secret))
    }
}
