//! The headers that every answer of the gateway carries, whatever the app sent.

use axum::http::{HeaderMap, HeaderName, HeaderValue, header};

use super::{access::Visit, reports};
use crate::{Origins, server::header};

pub struct Protection {
    by_path: bool,
    framers: String,
    fixed: Vec<(HeaderName, HeaderValue)>,
}

impl Protection {
    pub fn new(origins: &Origins) -> Self {
        let by_path = origins.previews_by_path();
        let shared = [("referrer-policy", "same-origin"), ("x-content-type-options", "nosniff")];
        let own = match by_path {
            // A page with an opaque origin is a stranger to its own files.
            true => [("access-control-allow-origin", "*"), ("access-control-expose-headers", "*")],
            // Previews in one review tab share a cookie partition, so one could otherwise run another's scripts,
            // or join it by setting `document.domain`.
            false => [("cross-origin-resource-policy", "same-origin"), ("origin-agent-cluster", "?1")],
        };
        let fixed = shared.into_iter().chain(own);
        let fixed =
            fixed.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
        Self { by_path, framers: origins.preview_framers(), fixed: fixed.collect() }
    }

    pub fn apply(&self, headers: &mut HeaderMap, visit: Option<&Visit>) {
        // A browser enforces each policy that it is sent, so one that the app added can only narrow these.
        if self.by_path {
            let opaque = const { HeaderValue::from_static("sandbox allow-scripts allow-forms") };
            headers.append(header::CONTENT_SECURITY_POLICY, opaque);
        }
        headers.append(header::CONTENT_SECURITY_POLICY, self.policy(visit));
        // A browser must ask each time: a job's origin moves on to newer builds, and access ends.
        let caching = match header(headers, header::CACHE_CONTROL).contains("no-store") {
            true => const { HeaderValue::from_static("private, no-store") },
            false => const { HeaderValue::from_static("private, no-cache") },
        };
        headers.insert(header::CACHE_CONTROL, caching);
        for (name, value) in &self.fixed {
            headers.insert(name, value.clone());
        }
    }

    /// The page's own code may do anything, so inline scripts are allowed: the policy is about where it can reach.
    fn policy(&self, visit: Option<&Visit>) -> HeaderValue {
        let hosts = visit.iter().flat_map(|visit| &visit.site.connect).flat_map(|host| [" ", host]);
        let hosts: String = hosts.collect();
        let reports = match visit.filter(|visit| visit.site.log.is_some()) {
            Some(visit) => ["; report-uri ", &visit.base, reports::PATH],
            None => [""; 3],
        };
        let policy = [
            ["default-src 'self'", &hosts, " 'unsafe-inline' 'unsafe-eval' data: blob:"],
            ["; form-action 'self'", &hosts, ""],
            ["; frame-ancestors 'self' ", &self.framers, ""],
            reports,
        ];
        let closed = |_| HeaderValue::from_static("default-src 'none'; frame-ancestors 'none'");
        policy.as_flattened().concat().try_into().unwrap_or_else(closed)
    }
}
