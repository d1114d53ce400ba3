//! Adds the script that reports uncaught errors to the pages of a job's own origins. A build's origin, which is
//! what a reviewer judges, and a release's serve exactly what was built.

use std::future::ready;

use axum::{
    body::{Body, Bytes},
    http::{HeaderName, Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};

use super::access::Visit;
use crate::{media_type, server::header};

pub const PATH: &str = "/.anteroom/reporter";

/// A page with more than this before its first tag goes without the script.
const PROLOGUE_BYTES: usize = 16 * 1024;

pub fn script() -> Response {
    ([(header::CONTENT_TYPE, media_type::of("reporter.js"))], include_str!("reporter.js")).into_response()
}

/// Whether the answer is to get the script. If so, the request now asks for the whole page, uncompressed.
pub fn prepare(visit: &Visit, request: &mut Parts) -> bool {
    let headers = &mut request.headers;
    // Browsers send the first to secure origins only.
    let opens_page = || {
        matches!(header(headers, const { HeaderName::from_static("sec-fetch-dest") }), "document" | "iframe")
            || headers.contains_key(header::UPGRADE_INSECURE_REQUESTS)
    };
    let wanted = visit.site.log.as_ref().is_some_and(|log| log.takes_errors)
        && request.method != Method::HEAD
        && opens_page();
    if wanted {
        for name in [header::ACCEPT_ENCODING, header::IF_MODIFIED_SINCE, header::IF_NONE_MATCH, header::RANGE]
        {
            headers.remove(name);
        }
    }
    wanted
}

/// Only the page's first bytes are held back, so one that streams still does.
pub async fn add(response: Response, base: &str) -> Response {
    let media_type = header(response.headers(), header::CONTENT_TYPE).to_ascii_lowercase();
    let plain = !response.headers().contains_key(header::CONTENT_ENCODING);
    if !media_type.starts_with("text/html") || !plain || response.status() == StatusCode::NO_CONTENT {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let (mut start, mut chunks, mut failure) = (Vec::new(), body.into_data_stream().fuse(), None);
    while place(&start).is_none() && start.len() < PROLOGUE_BYTES && failure.is_none() {
        match chunks.next().await {
            Some(Ok(chunk)) => start.extend_from_slice(&chunk),
            Some(Err(error)) => failure = Some(Err(error)),
            None => break,
        }
    }
    // A NUL marks UTF-16, where these bytes would not read as a tag.
    if let Some(place) = place(&start).filter(|_| !start.contains(&0)) {
        start.splice(place..place, format!("<script src=\"{base}{PATH}\"></script>").into_bytes());
        for name in [header::CONTENT_LENGTH, header::ETAG, header::LAST_MODIFIED] {
            head.headers.remove(name);
        }
    }
    let start = stream::once(ready(Ok(Bytes::from(start)))).chain(stream::iter(failure));
    Response::from_parts(head, Body::from_stream(start.chain(chunks)))
}

/// The first place for a script that keeps the doctype in force, or `None` while too little has come to tell.
fn place(page: &[u8]) -> Option<usize> {
    const DOCTYPE: &[u8] = b"<!doctype";
    let after =
        |text: &[u8], end: &[u8]| Some(text.windows(end.len()).position(|here| here == end)? + end.len());
    let mut rest = page.trim_prefix(b"\xef\xbb\xbf").trim_ascii_start();
    while let Some(end) = [(&b"<!--"[..], &b"-->"[..]), (b"<?", b">")]
        .into_iter()
        .find_map(|(start, end)| rest.starts_with(start).then_some(end))
    {
        rest = rest[after(rest, end)?..].trim_ascii_start();
    }
    let doctype =
        if rest.get(..DOCTYPE.len())?.eq_ignore_ascii_case(DOCTYPE) { after(rest, b">")? } else { 0 };
    Some(page.len() - rest.len() + doctype)
}

#[cfg(test)]
mod tests {
    use super::place;

    #[test]
    fn the_script_goes_after_the_doctype_and_before_all_else() {
        for marked in [
            "<!doctype html>|<html><script>",
            "\u{feff}\r\n<!-- <b> --> <?xml?><!DOCTYPE html PUBLIC \"x\">|\n<p>",
            "\u{feff}|<h1>No doctype</h1>",
        ] {
            assert_eq!(place(marked.replace('|', "").as_bytes()), marked.find('|'), "{marked}");
        }
        for unfinished in ["", "<!doc", "<!doctype ht", "<!-- <!doctype html>"] {
            assert_eq!(place(unfinished.as_bytes()), None, "{unfinished}");
        }
    }
}
