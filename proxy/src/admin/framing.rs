//! Pages inside a platform's frame. Only an owner's login that was made for one named origin may be framed, and
//! by that origin alone: nobody can put a reviewer's Apply button under a page of their own.

use axum::http::{HeaderMap, HeaderName};

use crate::server::header;

/// On an answer: the origins that may frame it, as sources of a Content-Security-Policy.
#[derive(Clone)]
pub struct FramedBy(pub String);

/// The browser says so of a page, and the web app of its own requests.
pub fn is_framed(request: &HeaderMap) -> bool {
    header(request, HeaderName::from_static("sec-fetch-dest")) == "iframe"
        || request.contains_key("x-anteroom-framed")
}
