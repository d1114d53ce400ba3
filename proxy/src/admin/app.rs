//! The web app, as `build.rs` built it.

use anteroom_schema::{Code, Error};
use axum::{
    http::{Uri, header},
    response::{IntoResponse, Response},
};
use include_dir::{Dir, include_dir};

use crate::{media_type, problem};

static APP: Dir = include_dir!("$OUT_DIR/web");

pub async fn page() -> Response {
    file("index.html", "no-store")
}

/// An asset's name holds its hash, so a browser may keep it.
pub async fn asset(uri: Uri) -> Response {
    file(&uri.path()[1..], "private, max-age=31536000, immutable")
}

fn file(path: &str, caching: &'static str) -> Response {
    let Some(file) = APP.get_file(path) else {
        return problem(Error::new(Code::NotFound, "the web app has no such file", "Reload the page."));
    };
    ([(header::CONTENT_TYPE, media_type::of(path))], [(header::CACHE_CONTROL, caching)], file.contents())
        .into_response()
}
