//! The platform's cookies. Each belongs to one host and is out of every script's reach.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, header};

/// A browser keeps no other kind of cookie for a frame from another site.
pub const FOR_A_FRAME: &str = "SameSite=None; Secure; Partitioned";

/// Whether a cookie, given as `name=value`, could pass for one of the platform's.
pub fn is_ours(pair: &[u8]) -> bool {
    let pair = pair.trim_ascii();
    ["anteroom-", "__Host-anteroom-"]
        .iter()
        .any(|start| pair.get(..start.len()).is_some_and(|name| name.eq_ignore_ascii_case(start.as_bytes())))
}

/// Each `name=value` of a request. Bytes, as another program's cookie on the same host may be any text at all.
pub fn pairs(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    let lines = headers.get_all(header::COOKIE).into_iter();
    lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';')).map(<[u8]>::trim_ascii)
}

/// Every value under `name`. A page can plant its own beside ours, so the first need not be the real one.
pub fn values<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a str> {
    pairs(headers)
        .filter_map(move |pair| str::from_utf8(pair.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?).ok())
}

pub fn set(name: &str, value: &str, life: Duration, attributes: &str) -> (HeaderName, String) {
    (
        header::SET_COOKIE,
        format!("{name}={value}; Max-Age={}; Path=/; HttpOnly; {attributes}", life.as_secs()),
    )
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderValue;

    use super::*;

    #[test]
    fn a_cookie_is_found_among_odd_neighbours() {
        let line =
            HeaderValue::from_bytes(b"caf\xe9=\xff; ours-too=1; ours=planted;ours=real; bare").unwrap();
        let headers = HeaderMap::from_iter([(header::COOKIE, line)]);
        assert_eq!(values(&headers, "ours").collect::<Vec<_>>(), ["planted", "real"]);
    }
}
