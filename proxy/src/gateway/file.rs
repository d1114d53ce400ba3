//! An artifact's file as an HTTP answer: its validator, and all of its bytes, some or none.

use std::ops::Range;

use anteroom_schema::{Code, Error, Result, artifact::Artifact};
use axum::{
    body::Body,
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};

use super::{
    Previews,
    route::{Found, Route, route},
};
use crate::{
    media_type,
    refusal::{refuse, wants_page},
    server::header,
};

/// `path` is the request's, less the preview's base.
pub async fn serve(
    previews: &dyn Previews,
    artifact: &Artifact,
    request: &Parts,
    path: &str,
) -> Result<Response> {
    if !matches!(request.method, Method::GET | Method::HEAD) {
        let hint = "Name the app's backend in `preview.proxy` or `preview.connect`.";
        let error = Error::new(Code::MethodNotAllowed, "a static preview takes only GET and HEAD", hint);
        return Ok(([(header::ALLOW, "GET, HEAD")], refuse(&request.headers, error)).into_response());
    }
    match route(artifact, path, wants_page(&request.headers)) {
        Route::File(found) => answer(previews, request, found, StatusCode::OK).await,
        Route::Missing(Some(page)) => answer(previews, request, page, StatusCode::NOT_FOUND).await,
        Route::Missing(None) => {
            let hint = "Check the address, and that the build writes this file.";
            Err(Error::new(Code::NotFound, "this preview has no such file", hint))
        }
        Route::Folder => Ok(super::redirect(&format!("{}/{}", request.uri.path(), super::query(request)))),
    }
}

/// Conditions and ranges apply only when `status` is 200.
async fn answer(
    previews: &dyn Previews,
    request: &Parts,
    (path, file): Found<'_>,
    status: StatusCode,
) -> Result<Response> {
    let mut headers = HeaderMap::with_capacity(14);
    let (status, range) = if status == StatusCode::OK {
        let tag = ["\"", &file.digest.as_str()[..32], "\""].concat();
        let selected = select(&request.headers, &tag, file.size);
        headers.insert(header::ETAG, ascii(tag));
        headers.insert(header::ACCEPT_RANGES, const { HeaderValue::from_static("bytes") });
        selected
    } else {
        (status, 0..file.size)
    };

    if status == StatusCode::PARTIAL_CONTENT {
        let part = format!("bytes {}-{}/{}", range.start, range.end - 1, file.size);
        headers.insert(header::CONTENT_RANGE, ascii(part));
    } else if status == StatusCode::RANGE_NOT_SATISFIABLE {
        headers.insert(header::CONTENT_RANGE, ascii(format!("bytes */{}", file.size)));
    }
    if status != StatusCode::NOT_MODIFIED {
        headers.insert(header::CONTENT_TYPE, media_type::of(&String::from_utf8_lossy(path.name())));
        headers.insert(header::CONTENT_LENGTH, (range.end - range.start).into());
    }

    let bodiless = range.is_empty() || request.method == Method::HEAD;
    let mut response =
        Response::new(if bodiless { Body::empty() } else { previews.read(file, range).await? });
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

fn select(request: &HeaderMap, tag: &str, size: u64) -> (StatusCode, Range<u64>) {
    let mut held = header(request, header::IF_NONE_MATCH).split(',').map(str::trim);
    if held.any(|held| held == "*" || held.trim_start_matches("W/") == tag) {
        return (StatusCode::NOT_MODIFIED, 0..0);
    }
    let whole = (StatusCode::OK, 0..size);
    let wanted = header(request, header::RANGE);
    if wanted.is_empty() || size == 0 || !["", tag].contains(&header(request, header::IF_RANGE)) {
        return whole;
    }
    // HTTP lets a server ignore a range that it cannot read, and a request for several.
    match http_range_header::parse_range_header(wanted) {
        Ok(parsed) if !wanted.contains(',') => match parsed.validate(size).as_deref() {
            Ok([only]) => (StatusCode::PARTIAL_CONTENT, *only.start()..only.end() + 1),
            _ => (StatusCode::RANGE_NOT_SATISFIABLE, 0..0),
        },
        _ => whole,
    }
}

fn ascii(text: String) -> HeaderValue {
    text.try_into().expect("digits and punctuation make a valid header")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_and_ranges_select_the_bytes() {
        for (headers, status, range) in [
            (&[][..], 200, 0..10),
            (&[("if-none-match", "\"old\", W/\"tag\"")], 304, 0..0),
            (&[("if-none-match", "\"old\"")], 200, 0..10),
            (&[("range", "bytes=2-4")], 206, 2..5),
            (&[("range", "bytes=7-")], 206, 7..10),
            (&[("range", "bytes=7-99")], 206, 7..10),
            (&[("range", "bytes=-4")], 206, 6..10),
            (&[("range", "bytes=-99")], 206, 0..10),
            (&[("range", "bytes=10-")], 416, 0..0),
            (&[("range", "bytes=0-1,4-5")], 200, 0..10),
            (&[("range", "lines=1-2")], 200, 0..10),
            (&[("range", "bytes=2-4"), ("if-range", "\"tag\"")], 206, 2..5),
            (&[("range", "bytes=2-4"), ("if-range", "\"old\"")], 200, 0..10),
        ] {
            let request = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            let (got_status, got_range) = select(&request.collect(), "\"tag\"", 10);
            assert_eq!((got_status.as_u16(), got_range), (status, range), "{headers:?}");
        }
    }
}
