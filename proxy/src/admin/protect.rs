//! What every request and answer of the admin origin passes, logged in or not: the check of `Host`, and the
//! headers that keep other pages out.

use std::sync::Arc;

use anteroom_schema::{Code, Error};
use axum::{
    extract::{Request, State},
    http::{HeaderName, HeaderValue, header},
    middleware::Next,
    response::Response,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::framing::FramedBy;
use crate::{
    Origins,
    refusal::{PAGE_STYLE, refuse},
    server::header,
};

pub struct Protection {
    origins: Origins,
    headers: Vec<(HeaderName, HeaderValue)>,
    /// The Content-Security-Policy, up to the sources of `frame-ancestors`.
    policy: String,
}

pub async fn protect(State(protection): State<Arc<Protection>>, request: Request, next: Next) -> Response {
    let mut response = match protection.origins.admin_origin(header(request.headers(), header::HOST)) {
        Some(_) => next.run(request).await,
        // Prometheus asks for a pod's address. A page that rebinds a name has neither token nor cookie.
        None if request.uri().path() == "/metrics" => next.run(request).await,
        None => {
            let hint =
                "Use the address that `anteroom up` printed, or make this one the daemon's public URL.";
            refuse(
                request.headers(),
                Error::new(Code::UnknownHost, "Anteroom does not go by this host name", hint),
            )
        }
    };
    let framed_by = response.extensions_mut().remove::<FramedBy>();
    let headers = response.headers_mut();
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.extend(protection.headers.iter().cloned());
    if let Some(FramedBy(origins)) = framed_by
        && let Ok(policy) = format!("{} {origins};", protection.policy).try_into()
    {
        headers.insert(header::CONTENT_SECURITY_POLICY, policy);
        headers.remove(header::X_FRAME_OPTIONS);
    }
    response
}

impl Protection {
    pub fn new(origins: Origins) -> Self {
        let policy = format!(
            "default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{}'; img-src 'self' data:; \
             connect-src 'self'; frame-src {}; base-uri 'none'; form-action 'none'; \
             require-trusted-types-for 'script'; frame-ancestors",
            BASE64_STANDARD.encode(Sha256::digest(PAGE_STYLE)),
            origins.preview_origin("*"),
        );
        let unframed = format!("{policy} 'none';");
        let mut headers = vec![
            ("content-security-policy", unframed.as_str()),
            ("cross-origin-opener-policy", "same-origin"),
            ("cross-origin-resource-policy", "same-origin"),
            ("referrer-policy", "same-origin"),
            ("x-content-type-options", "nosniff"),
            ("x-frame-options", "DENY"),
        ];
        if origins.is_https() {
            headers.push(("strict-transport-security", "max-age=31536000"));
        }
        let headers = headers
            .into_iter()
            .map(|(name, value)| (HeaderName::from_static(name), value.parse().expect("origins are ASCII")))
            .collect();
        Self { origins, headers, policy }
    }
}
