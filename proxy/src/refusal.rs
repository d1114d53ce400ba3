//! An error as an HTTP answer: an RFC 9457 problem for programs, a small page for a browser, plain text for git.

use anteroom_schema::{Code, Error, error::Problem};
use axum::{
    Json,
    body::Body,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};

use crate::server::header;

/// Inline, because whoever sees the page may load nothing else.
pub const PAGE_STYLE: &str = ":root{color-scheme:light dark;font:16px/1.55 system-ui,sans-serif}\
    body{margin:0;min-height:90vh;display:grid;place-content:center;padding:0 1.5rem}\
    main{max-width:34rem;overflow-wrap:anywhere}h1{font-size:1.3rem;line-height:1.3;margin:.4rem 0}\
    h1::first-letter{text-transform:uppercase}small{opacity:.7;font-weight:600}\
    code{font:.92em ui-monospace,monospace;background:#8883;border-radius:4px;padding:.15em .35em}\
    a{display:inline-block;padding:.5em 1em;border-radius:6px;background:#1f6f5c;color:#fff;font-weight:600;\
    text-decoration:none}";

/// The way on from a refusal's page.
pub struct Button {
    pub label: String,
    /// Percent-encoded.
    pub href: String,
}

pub fn problem(error: Error) -> Response {
    let status = StatusCode::from_u16(error.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let media_type = [(header::CONTENT_TYPE, "application/problem+json")];
    let mut response = (status, media_type, Json(Problem::from(error))).into_response();
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

/// Git shows a refusal only if it is plain text, and asks for a password only if it is challenged for one.
pub fn text_problem(error: Error) -> Response {
    let text = Body::from(format!("error: {}\nhint: {}\n", error.detail, error.hint));
    let mut response = problem(error).map(|_| text);
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    if let Some(challenge) = headers.get_mut(header::WWW_AUTHENTICATE) {
        *challenge = HeaderValue::from_static("Basic realm=\"Anteroom\"");
    }
    response
}

/// The answer to a request that a door refuses.
pub fn refuse(request: &HeaderMap, error: Error) -> Response {
    refuse_with(request, error, None)
}

pub fn refuse_with(request: &HeaderMap, error: Error, button: Option<Button>) -> Response {
    let error = for_a_stranger(error);
    if header(request, header::USER_AGENT).starts_with("git/") {
        return text_problem(error);
    }
    if !wants_page(request) {
        return problem(error);
    }
    let page = Body::from(page(&error, button));
    let mut response = problem(error).map(|_| page);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    response
}

/// At a door nobody is known yet, so a fault's cause goes to the log alone.
pub fn for_a_stranger(mut error: Error) -> Error {
    if matches!(error.code, Code::Internal | Code::StorageFull) {
        tracing::error!("{error}");
        error.detail = "the daemon could not answer; its log says why".into();
    }
    error
}

pub fn wants_page(request: &HeaderMap) -> bool {
    header(request, header::ACCEPT).contains("text/html")
}

fn page(error: &Error, button: Option<Button>) -> String {
    let button = button.map(|it| format!("<a href=\"{}\">{}</a>", it.href, markup(&it.label)));
    format!(
        "<!doctype html><html lang=en><meta name=viewport content='width=device-width'><title>Anteroom</title>\
         <link rel=icon href=data:,><style>{PAGE_STYLE}</style>\
         <main><small>Anteroom</small><h1>{}</h1><p>{}</p>{}</main>",
        markup(&error.detail),
        markup(&error.hint),
        button.unwrap_or_default()
    )
}

/// Escapes `text`, and sets what it has in backticks as code.
fn markup(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;");
    let pieces = escaped.split('`').enumerate();
    pieces
        .map(|(at, piece)| if at % 2 == 1 { format!("<code>{piece}</code>") } else { piece.into() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_keeps_text_as_text() {
        assert_eq!(markup("<b> & `<i>`"), "&lt;b> &amp; <code>&lt;i></code>");
    }
}
