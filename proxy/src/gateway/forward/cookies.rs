//! An app's own cookies work, and are all that it can see or set.

use axum::http::{HeaderMap, HeaderValue};

use crate::cookie;

/// The request's cookies, less the platform's.
pub fn for_app(request: &HeaderMap) -> Option<HeaderValue> {
    let own: Vec<_> =
        cookie::pairs(request).filter(|pair| !pair.is_empty() && !cookie::is_ours(pair)).collect();
    HeaderValue::from_bytes(&own.join(&b"; "[..])).ok().filter(|line| !line.is_empty())
}

/// A `Set-Cookie` line, bound to the preview's own host. `None` for one that may not be set.
pub fn from_app(line: &HeaderValue, partitioned: bool, path: Option<&str>) -> Option<HeaderValue> {
    let mut parts = line.as_bytes().split(|byte| *byte == b';').map(<[u8]>::trim_ascii);
    // A cookie without a name is sent back as its value alone, which can spell any name.
    let pair = parts.next().filter(|pair| !pair.starts_with(b"=") && !cookie::is_ours(pair))?;
    let stays = |attribute: &&[u8]| {
        let name = attribute.split(|byte| *byte == b'=').next().unwrap_or_default();
        match name.trim_ascii().to_ascii_lowercase().as_slice() {
            b"expires" | b"httponly" | b"max-age" => true,
            b"path" => path.is_none(),
            b"partitioned" | b"samesite" | b"secure" => !partitioned,
            _ => false,
        }
    };
    let path = path.map(|path| format!("Path={path}"));
    let added = path.as_deref().into_iter().chain(partitioned.then_some(cookie::FOR_A_FRAME));
    let kept = [pair].into_iter().chain(parts.filter(stays)).chain(added.map(str::as_bytes));
    HeaderValue::from_bytes(&kept.collect::<Vec<_>>().join(&b"; "[..])).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_app_sets_cookies_for_itself_alone() {
        for (line, partitioned, expected) in [
            ("a=1; DOMAIN = localhost; SameSite=Strict", false, Some("a=1; SameSite=Strict")),
            (
                "a=1;Path=/x;samesite=lax;HttpOnly",
                true,
                Some("a=1; Path=/x; HttpOnly; SameSite=None; Secure; Partitioned"),
            ),
            ("anteroom-preview=1", false, None),
            (" __HOST-Anteroom-preview =1", true, None),
            (" =anteroom-preview=1", false, None),
        ] {
            let set = from_app(&HeaderValue::from_static(line), partitioned, None);
            assert_eq!(set.as_ref().map(|line| line.to_str().unwrap()), expected, "{line}");
        }
    }
}
