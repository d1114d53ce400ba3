//! The platform's cookies. Each belongs to one host and is out of every script's reach.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, header};

/// Every value under `name`. A page can plant its own beside ours, so the first need not be the real one.
pub fn values<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a str> {
    // Bytes, as another program's cookie on the same host may be any text at all.
    let pairs =
        headers.get_all(header::COOKIE).into_iter().flat_map(|line| line.as_bytes().split(|b| *b == b';'));
    pairs.filter_map(move |pair| {
        str::from_utf8(pair.trim_ascii().strip_prefix(name.as_bytes())?.strip_prefix(b"=")?).ok()
    })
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
