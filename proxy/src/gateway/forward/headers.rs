//! Which headers pass between a visitor and an app. Cookies have rules of their own.

use axum::http::{HeaderMap, HeaderName, HeaderValue, header};

use crate::server::header;

/// About one connection, not the message.
const PER_HOP: &[&str] =
    &["connection", "keep-alive", "proxy-", "te", "trailer", "transfer-encoding", "upgrade"];

/// In each list, a name that ends in a dash stands for all that start with it.
const NOT_FOR_THE_APP: &[&str] = &[
    // Credentials, the platform's or those of a proxy in front.
    "authorization",
    "cf-access-",
    "cookie",
    "x-auth-request-",
    // The gateway answers this itself.
    "expect",
    // Servers take these for a proxy's word on who asked, and for what.
    "forwarded",
    "x-forwarded-",
    "x-original-",
    "x-real-ip",
    "x-rewrite-url",
];

const NOT_FROM_THE_APP: &[&str] = &[
    // These would open the preview to other origins.
    "access-control-",
    "service-worker-allowed",
    "timing-allow-origin",
    // These reach hosts that the policy does not list.
    "alt-svc",
    "content-security-policy-report-only",
    "nel",
    "report-to",
    "reporting-endpoints",
    // These act on more than the preview: its siblings, its visitor's passwords, or a proxy in front.
    "cdn-cache-control",
    "clear-site-data",
    "set-cookie",
    "strict-transport-security",
    "surrogate-control",
    "www-authenticate",
    "x-accel-",
    "x-sendfile",
    // The gateway says who may frame a preview.
    "x-frame-options",
];

pub fn of_request(request: &HeaderMap, https: bool) -> HeaderMap {
    let mut sent = without(request, NOT_FOR_THE_APP);
    sent.insert("x-forwarded-proto", HeaderValue::from_static(if https { "https" } else { "http" }));
    if let Some(host) = request.get(header::HOST) {
        sent.insert("x-forwarded-host", host.clone());
    }
    if is_websocket(request) {
        keep_websocket(&mut sent);
    }
    sent
}

pub fn of_answer(answer: &HeaderMap) -> HeaderMap {
    let mut kept = without(answer, NOT_FROM_THE_APP);
    kept.remove(header::CONTENT_SECURITY_POLICY);
    for policy in answer.get_all(header::CONTENT_SECURITY_POLICY).into_iter().filter_map(own_policy) {
        kept.append(header::CONTENT_SECURITY_POLICY, policy);
    }
    kept
}

pub fn is_websocket(request: &HeaderMap) -> bool {
    header(request, header::UPGRADE).eq_ignore_ascii_case("websocket")
}

pub fn keep_websocket(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, const { HeaderValue::from_static("upgrade") });
    headers.insert(header::UPGRADE, const { HeaderValue::from_static("websocket") });
}

/// Points a redirect at the gateway. `at_gateway` gets its authority, if it names one, and all that follows, and
/// gives `None` for one that leads elsewhere.
pub fn relocate(answer: &mut HeaderMap, at_gateway: impl FnOnce(Option<&str>, &str) -> Option<String>) {
    let location = header(answer, header::LOCATION);
    let (authority, path) =
        match ["http://", "https://", "//"].iter().find_map(|start| location.strip_prefix(start)) {
            Some(rest) => {
                let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
                (Some(authority), format!("/{}", path.trim_start_matches(['/', '\\'])))
            }
            None if location.starts_with('/') => (None, location.into()),
            None => return,
        };
    if let Some(Ok(moved)) = at_gateway(authority, &path).map(HeaderValue::try_from) {
        answer.insert(header::LOCATION, moved);
    }
}

fn without(headers: &HeaderMap, unwanted: &[&str]) -> HeaderMap {
    let per_hop = header(headers, header::CONNECTION);
    let passes = |name: &HeaderName| {
        let name = name.as_str();
        let listed =
            |entry: &&str| if entry.ends_with('-') { name.starts_with(entry) } else { name == *entry };
        !PER_HOP.iter().chain(unwanted).any(listed)
            && !per_hop.split(',').any(|named| named.trim().eq_ignore_ascii_case(name))
    };
    let mut kept = HeaderMap::with_capacity(headers.len() + 8);
    for (name, value) in headers.iter().filter(|(name, _)| passes(name)) {
        kept.append(name, value.clone());
    }
    // A length beside a transfer coding is void, and would be believed once the coding is gone.
    if headers.contains_key(header::TRANSFER_ENCODING) {
        kept.remove(header::CONTENT_LENGTH);
    }
    kept
}

/// The app's policy, less what would keep it out of the review page or send reports to a host of its choice.
fn own_policy(policies: &HeaderValue) -> Option<HeaderValue> {
    let allowed = |directive: &&str| {
        let name = directive.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
        !["frame-ancestors", "report-to", "report-uri"].contains(&name.as_str())
    };
    let narrow = |policy: &str| policy.split(';').filter(allowed).collect::<Vec<_>>().join(";");
    policies.to_str().ok()?.split(',').map(narrow).collect::<Vec<_>>().join(",").try_into().ok()
}
