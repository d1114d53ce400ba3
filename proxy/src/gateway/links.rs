//! Preview links and cookies. Each is a signed pass for one label and one holder until one moment, so the
//! gateway stores nothing.

use std::time::{Duration, SystemTime};

use anteroom_schema::{Timestamp, TokenId, api::Link};
use axum::http::{HeaderMap, HeaderName, Uri};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::{Origins, cookie};

/// Where a link leads. In path mode, a slash and the label follow.
pub const ENTRANCE: &str = "/.anteroom/enter";

/// Only the first works in a frame. Only the second works where `localhost` does not count as secure, as in
/// Safari and most cookie jars; over TLS it is neither set nor taken, as a sibling could plant it.
const COOKIES: [(&str, &str); 2] =
    [("__Host-anteroom-preview", cookie::FOR_A_FRAME), ("anteroom-preview", "SameSite=Lax")];

#[derive(Clone)]
pub struct PreviewLinks {
    key: Hmac<Sha256>,
    pub(super) origins: Origins,
}

/// Signed with the rest, or a cookie could be traded for a fresh one without end.
#[derive(Clone, Copy)]
enum Purpose {
    Link,
    Cookie,
    Secret,
}

impl PreviewLinks {
    pub fn new(key: &[u8; 32], origins: Origins) -> Self {
        Self { key: Hmac::new_from_slice(key).expect("HMAC takes a key of any length"), origins }
    }

    /// A link that opens the preview at `label` for `holder`.
    pub fn link(&self, label: &str, holder: &TokenId, expires_at: Timestamp) -> Link {
        let pass = self.sign(Purpose::Link, label, holder, expires_at);
        let place = if self.origins.previews_by_path() { format!("/{label}") } else { String::new() };
        Link {
            url: format!("{}{ENTRANCE}{place}?pass={pass}", self.origins.preview_origin(label)),
            expires_at,
        }
    }

    /// 32 digits that belong to `name`, and that nobody without the key can work out.
    pub fn secret_for(&self, name: &str) -> String {
        hex::encode(&self.mac(Purpose::Secret, name, "").finalize().into_bytes()[..16])
    }

    /// With the moment at which the link expires.
    pub(super) fn link_holder(&self, label: &str, link: &Uri) -> Option<(TokenId, Timestamp)> {
        let pass = link.query()?.split('&').find_map(|pair| pair.strip_prefix("pass="))?;
        self.verify(Purpose::Link, label, pass)
    }

    pub(super) fn cookies(&self, label: &str, holder: &TokenId, life: Duration) -> Vec<(HeaderName, String)> {
        let pass = self.sign(Purpose::Cookie, label, holder, now() + life);
        self.cookie_kinds()
            .iter()
            .map(|(name, attributes)| cookie::set(name, &pass, life, attributes))
            .collect()
    }

    pub(super) fn cookie_holder(&self, label: &str, request: &HeaderMap) -> Option<TokenId> {
        let mut passes = self.cookie_kinds().iter().flat_map(|(name, _)| cookie::values(request, name));
        Some(passes.find_map(|pass| self.verify(Purpose::Cookie, label, pass))?.0)
    }

    fn cookie_kinds(&self) -> &[(&'static str, &'static str)] {
        if self.origins.previews_use_https() { &COOKIES[..1] } else { &COOKIES }
    }

    fn sign(&self, purpose: Purpose, label: &str, holder: &TokenId, expires_at: Timestamp) -> String {
        let claim = format!("{holder}.{}", expires_at.millis);
        format!("{claim}.{}", hex::encode(self.mac(purpose, label, &claim).finalize().into_bytes()))
    }

    fn verify(&self, purpose: Purpose, label: &str, pass: &str) -> Option<(TokenId, Timestamp)> {
        let (claim, signature_digits) = pass.rsplit_once('.')?;
        let mut signature = [0; 32];
        hex::decode_to_slice(signature_digits, &mut signature).ok()?;
        self.mac(purpose, label, claim).verify_slice(&signature).ok()?;
        let (holder, millis) = claim.split_once('.')?;
        let expires_at = Timestamp { millis: millis.parse().ok()? };
        (now() < expires_at).then_some((holder.parse().ok()?, expires_at))
    }

    /// A label has no dot, so no two inputs read alike.
    fn mac(&self, purpose: Purpose, label: &str, claim: &str) -> Hmac<Sha256> {
        self.key
            .clone()
            .chain_update([purpose as u8])
            .chain_update(label)
            .chain_update(".")
            .chain_update(claim)
    }
}

/// Whether the browser has kept the partitioned cookie alone, as it does in a frame.
pub fn is_partitioned(request: &HeaderMap) -> bool {
    COOKIES.map(|(name, _)| cookie::values(request, name).next().is_some()) == [true, false]
}

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

#[cfg(test)]
mod tests {
    use super::{Purpose::*, *};

    fn links(key: u8) -> PreviewLinks {
        let address = "127.0.0.1:1".parse().unwrap();
        PreviewLinks::new(&[key; 32], Origins::new(None, address, address).unwrap())
    }

    #[test]
    fn a_pass_is_bound_to_its_key_purpose_label_holder_and_expiry() {
        let (holder, later) = (TokenId::from([1; 8]), now() + Duration::from_secs(3600));
        let pass = links(1).sign(Cookie, "a", &holder, later);
        assert_eq!(links(1).verify(Cookie, "a", &pass), Some((holder.clone(), later)));

        assert_eq!(links(2).verify(Cookie, "a", &pass), None);
        assert_eq!(links(1).verify(Link, "a", &pass), None);
        assert_eq!(links(1).verify(Cookie, "b", &pass), None);
        assert_eq!(links(1).verify(Cookie, "a", &pass.replacen("01", "02", 1)), None);
        assert_eq!(links(1).verify(Cookie, "a", &pass.replacen('.', ".9", 1)), None);
        assert_eq!(links(1).verify(Cookie, "a", &links(1).sign(Cookie, "a", &holder, now())), None);
    }
}
