//! The daemon's own settings: `config.toml` in its data folder. Everything about one project is in its config.

use std::{net::SocketAddr, num::NonZeroU32};

use serde::Deserialize;

use crate::{api::Quotas, oidc::OidcSettings, period::Period};

use crate::{network::Network, retention::Retention};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The admin origin's address.
    pub listen: SocketAddr,
    /// The preview gateway's address.
    pub preview_listen: SocketAddr,
    /// The admin origin as browsers see it, when a proxy stands in front.
    pub public_url: Option<String>,
    /// The same for previews: `https://*.DOMAIN` gives each an origin; without the `*.`, each gets a path.
    pub preview_url: Option<String>,
    /// PostgreSQL, in place of the data folder's SQLite file.
    pub database_url: Option<Secret>,
    /// An S3 bucket, in place of the data folder's `artifacts`.
    pub s3_url: Option<Secret>,
    /// Time that a daemon may stay silent before PostgreSQL gives its lock to a standby.
    pub failover_seconds: NonZeroU32,
    /// Time that running builds have to finish after SIGTERM.
    pub drain_seconds: u32,
    /// Size of a request's body.
    pub request_body_bytes: NonZeroU32,
    /// Requests of one token.
    pub token_requests_per_minute: NonZeroU32,
    /// Requests from one address to the admin origin.
    pub address_requests_per_minute: NonZeroU32,
    /// Requests from one address to the gateway.
    pub preview_requests_per_minute: NonZeroU32,
    /// Open connections of each listener.
    pub connections: NonZeroU32,
    /// Those of one address.
    pub address_connections: NonZeroU32,
    /// Requests of one token that are being answered, event streams included.
    pub token_open_requests: NonZeroU32,
    /// Time that a client may keep the daemon waiting.
    pub slow_client_seconds: NonZeroU32,
    /// Who may say whom a request is from.
    pub trusted_proxies: Vec<Network>,
    /// Clones and fetches that git serves at once.
    pub concurrent_fetches: NonZeroU32,
    /// Time that a worker may stay silent before its builds expire.
    pub lease_seconds: NonZeroU32,
    /// Servers that run at once, dev servers included.
    pub live_servers: NonZeroU32,
    /// Life of a login link, which works once.
    pub login_link_seconds: NonZeroU32,
    /// Life of a login.
    pub session_seconds: NonZeroU32,
    /// Time that the built-in agent's model may take over one answer.
    pub model_seconds: NonZeroU32,
    /// Origins whose pages may hold an owner's editor in a frame.
    pub embed_origins: Vec<String>,
    /// Over which an owner's model tokens and builds are counted.
    pub quota_period: Period,
    /// For owners who have none of their own.
    pub quotas: Quotas,
    /// The provider that people sign in with.
    pub oidc: Option<OidcSettings>,
    pub retention: Retention,
}

/// Text that must not reach a log.
#[derive(Clone, Deserialize)]
pub struct Secret(pub String);

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("(secret)")
    }
}

impl Default for Settings {
    fn default() -> Self {
        let positive = |value| NonZeroU32::new(value).expect("defaults are not zero");
        Self {
            listen: ([127, 0, 0, 1], 7420).into(),
            preview_listen: ([127, 0, 0, 1], 7421).into(),
            public_url: None,
            preview_url: None,
            database_url: None,
            s3_url: None,
            failover_seconds: positive(30),
            drain_seconds: 20,
            request_body_bytes: positive(32 << 20),
            token_requests_per_minute: positive(300_000),
            address_requests_per_minute: positive(1_200_000),
            preview_requests_per_minute: positive(12_000_000),
            connections: positive(10_000),
            address_connections: positive(1000),
            token_open_requests: positive(1000),
            slow_client_seconds: positive(60),
            trusted_proxies: ["127.0.0.0/8", "::1/128"]
                .map(|range| Network(range.parse().expect("a range")))
                .into(),
            concurrent_fetches: positive(16),
            lease_seconds: positive(30),
            live_servers: positive(10),
            login_link_seconds: positive(3600),
            model_seconds: positive(180),
            embed_origins: Vec::new(),
            quota_period: Period::default(),
            quotas: Quotas::default(),
            oidc: None,
            retention: Retention::default(),
            session_seconds: positive(7 * 24 * 3600),
        }
    }
}
