//! A path prefix that leads to an upstream which the operator fixed, and nowhere outside it.

use anteroom_schema::{Code, Error, Result};
use axum::http::{HeaderMap, HeaderValue, header};
use percent_encoding::percent_decode;

/// Neither path has a closing slash.
pub struct Backend {
    prefix: String,
    origin: String,
    /// What the prefix stands for at the upstream.
    path: String,
}

impl Backend {
    /// From one entry of a checked config. An upstream with a path puts that in place of the prefix.
    pub fn new(prefix: &str, upstream: &str) -> Self {
        let origin = upstream.match_indices('/').nth(2).map_or(upstream, |(at, _)| &upstream[..at]);
        let path = if origin == upstream { prefix } else { &upstream[origin.len()..] };
        let [prefix, path] = [prefix, path].map(|path| path.trim_end_matches('/').into());
        Self { prefix, origin: origin.into(), path }
    }

    /// The one with the longest prefix.
    pub(crate) fn for_path<'a>(backends: &'a [Self], path: &str) -> Option<&'a Self> {
        let matching = backends.iter().filter(|backend| below(&backend.prefix, path).is_some());
        matching.max_by_key(|backend| backend.prefix.len())
    }

    pub(super) fn prefix(&self) -> &str {
        if self.prefix.is_empty() { "/" } else { &self.prefix }
    }

    pub(super) fn url(&self, path: &str) -> Result<String> {
        let rest = below(&self.prefix, path).filter(|rest| !could_climb(rest)).ok_or_else(|| {
            let detail = format!("this path could lead out of {}", self.prefix());
            Error::new(Code::MalformedRequest, detail, "Leave `..` out of it, in any spelling.")
        })?;
        Ok([&self.origin, &self.path, rest].concat())
    }

    /// Makes a request read as if the backend's own page had sent it. The preview's address stays behind.
    pub(super) fn address(&self, request: &mut HeaderMap) {
        for name in ["host", "referer", "x-forwarded-host", "x-forwarded-proto"] {
            request.remove(name);
        }
        if let (Some(sent), Ok(own)) = (request.get_mut(header::ORIGIN), HeaderValue::from_str(&self.origin))
        {
            *sent = own;
        }
    }

    /// Where the gateway serves one of the upstream's addresses, if it does.
    pub(super) fn path_at_gateway(&self, authority: Option<&str>, path: &str) -> Option<String> {
        let own =
            authority.is_none_or(|authority| self.origin.split_once("://").unzip().1 == Some(authority));
        let moved = self.prefix.clone() + below(&self.path, path).filter(|_| own)?;
        Some(format!("/{}", moved.trim_start_matches('/')))
    }
}

/// What follows `folder` in `path`, if they agree in whole segments.
fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(folder).filter(|rest| rest.is_empty() || rest.starts_with(['/', '?', '#']))
}

/// Upstreams differ: some decode a path twice, take `\` for `/`, or drop what follows `;` or a NUL.
fn could_climb(path: &str) -> bool {
    let decode = |path: Vec<u8>| percent_decode(&path).collect::<Vec<_>>();
    let plain = decode(decode(decode(path.into())));
    let climbs = |segment: &[u8]| {
        segment.strip_prefix(b"..").is_some_and(|rest| rest.iter().all(|byte| *byte == b'.'))
    };
    let separates = |byte: &u8| b"/\\;?# ".contains(byte) || byte.is_ascii_control();
    plain.split(separates).any(climbs) || decode(plain.clone()) != plain
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(path: &str) -> Option<String> {
        let backends = [("/api", "http://a"), ("/api/old/", "http://b/v1/"), ("/root", "https://c:8443/")];
        let backends = backends.map(|(prefix, upstream)| Backend::new(prefix, upstream));
        Backend::for_path(&backends, path)?.url(path).ok()
    }

    #[test]
    fn a_prefix_leads_to_its_upstream() {
        for (path, url) in [
            ("/api", "http://a/api"),
            ("/api/a..b/100%25", "http://a/api/a..b/100%25"),
            ("/api/older", "http://a/api/older"),
            ("/api/old/x", "http://b/v1/x"),
            ("/root//other.example/x", "https://c:8443//other.example/x"),
        ] {
            assert_eq!(sent(path).as_deref(), Some(url));
        }
    }

    #[test]
    fn no_path_leaves_the_upstream_or_its_folder() {
        for path in [
            "/apix",
            "/root@other.example",
            "/api/..",
            "/api/x/../../y",
            "/api/%2e%2E/y",
            "/api/.%2e%2fy",
            "/api/%252e%252e/y",
            "/api/%2525252e%2525252e/y",
            "/api/..;/y",
            "/api/x\\..\\..\\y",
            "/api/..%00/y",
        ] {
            assert_eq!(sent(path), None, "{path}");
        }
    }
}
