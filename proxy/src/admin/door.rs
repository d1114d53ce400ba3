//! The admin origin's cookies, and what it tells whoever has none.

use std::{sync::Arc, time::Duration};

use anteroom_schema::{Digest, Error};
use axum::{
    http::{HeaderMap, HeaderName},
    response::Response,
};

use super::{
    Login,
    framing::{FramedBy, is_framed},
    oidc::Provider,
};
use crate::{Origins, cookie, refusal::refuse_with};

pub struct Door<S> {
    pub sessions: Arc<S>,
    pub origins: Origins,
    pub provider: Option<Provider>,
    pub cookie_name: String,
    /// A login for a frame has a cookie of its own, so a frame never finds an admin's or a reviewer's.
    pub frame_cookie_name: String,
}

impl<S> Door<S> {
    pub fn new(sessions: Arc<S>, origins: Origins, provider: Option<Provider>) -> Self {
        // Cookies cross ports, so two daemons on one host need two names.
        let prefix = if origins.is_https() { "__Host-" } else { "" };
        let cookie_name = format!("{prefix}anteroom-{:.8}", Digest::of(origins.url()));
        Self { sessions, origins, provider, frame_cookie_name: format!("{cookie_name}-frame"), cookie_name }
    }

    pub fn cookie_of(&self, login: &Login) -> (HeaderName, String) {
        self.cookie(&login.secret, login.life, login.embedder.is_some())
    }

    pub fn cookie(&self, secret: &str, life: Duration, for_a_frame: bool) -> (HeaderName, String) {
        match for_a_frame {
            true => cookie::set(&self.frame_cookie_name, secret, life, cookie::FOR_A_FRAME),
            false => self.lax_cookie(&self.cookie_name, secret, life),
        }
    }

    /// `Lax`, since with `Strict` a review link in a chat or an email would open logged out.
    pub fn lax_cookie(&self, name: &str, value: &str, life: Duration) -> (HeaderName, String) {
        let attributes = if self.origins.is_https() { "SameSite=Lax; Secure" } else { "SameSite=Lax" };
        cookie::set(name, value, life, attributes)
    }

    /// Offers a sign-in that leads on to `page`. In a frame it offers nothing, so any named origin may show it.
    pub fn refuse(&self, request: &HeaderMap, page: &str, error: Error) -> Response {
        let framed = is_framed(request);
        let provider = self.provider.as_ref().filter(|_| !framed);
        let mut response = refuse_with(request, error, provider.map(|provider| provider.button(page)));
        if framed && !self.origins.embedders().is_empty() {
            response.extensions_mut().insert(FramedBy(self.origins.embedders().join(" ")));
        }
        response
    }

    /// How someone with no login gets one.
    pub fn way_in(&self, request: &HeaderMap) -> &'static str {
        match (is_framed(request), &self.provider) {
            (true, _) => "Reload the page that holds this editor.",
            (false, Some(_)) => "Sign in, or open a login link from an admin.",
            (false, None) => "Run `anteroom login` and open the link that it prints.",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn over_https_the_cookie_is_secure_and_bound_to_its_host() {
        let address = "127.0.0.1:1".parse().unwrap();
        let origins = Origins::new(Some("https://a.example"), address, address).unwrap();
        let (_, cookie) =
            Door::new(Arc::new(()), origins, None).cookie("secret", Duration::from_secs(60), false);
        assert!(cookie.starts_with("__Host-anteroom-"), "{cookie}");
        assert!(cookie.ends_with("=secret; Max-Age=60; Path=/; HttpOnly; SameSite=Lax; Secure"), "{cookie}");
    }
}
