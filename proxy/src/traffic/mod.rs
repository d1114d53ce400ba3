//! What a listener asks of every client before a door sees it: not too many connections, not too many requests.

mod allowance;
mod metrics;
pub mod patience;
mod request;

use std::{
    net::{IpAddr, Ipv6Addr},
    num::NonZeroU32,
    sync::Arc,
    time::Duration,
};

use anteroom_schema::settings::Settings;
use axum::http::{HeaderMap, HeaderName};
use ipnet::IpNet;
use quick_cache::sync::Cache;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use self::metrics::Meters;
pub use self::{
    allowance::{Allowance, Limit, Limited},
    request::{CurrentRequest, RequestIds},
};

/// Past this many clients, the quietest is forgotten and starts afresh.
pub const REMEMBERED: usize = 16_384;

tokio::task_local! {
    static GOVERNING: Arc<Traffic>;
}

/// One listener's limits, and how much of them each client has used.
pub struct Traffic {
    /// At the gateway, paths and bodies are the app's own.
    pub(crate) is_gateway: bool,
    pub(crate) patience: Duration,
    pub(crate) token_requests: Limit,
    pub(crate) token_open_requests: Limit,
    pub(crate) meters: Meters,
    address_requests: Limit,
    connections: Limit,
    address_connections: Limit,
    proxies: Vec<IpNet>,
    places: Arc<Semaphore>,
    clients: Cache<IpAddr, Arc<Client>>,
    warnings: Allowance,
}

pub struct Client {
    requests: Allowance,
    places: Arc<Semaphore>,
}

/// Whoever is at the other end of a connection.
pub struct Peer {
    pub address: IpAddr,
    pub is_proxy: bool,
    client: Arc<Client>,
}

/// A connection's share of both connection limits.
pub struct Place {
    _permits: (OwnedSemaphorePermit, Option<OwnedSemaphorePermit>),
}

impl Traffic {
    pub fn of_admin(settings: &Settings, open_files: u64) -> Self {
        Self::new(
            false,
            Limit::new("address_requests_per_minute", settings.address_requests_per_minute),
            settings,
            open_files,
        )
    }

    pub fn of_gateway(settings: &Settings, open_files: u64) -> Self {
        Self::new(
            true,
            Limit::new("preview_requests_per_minute", settings.preview_requests_per_minute),
            settings,
            open_files,
        )
    }

    /// Holds the listener that `door` serves to these limits.
    pub fn govern(self, door: impl Future<Output = ()>) -> impl Future<Output = ()> {
        GOVERNING.scope(Arc::new(self), door)
    }

    pub(crate) fn governing() -> Arc<Self> {
        GOVERNING.get()
    }

    fn new(is_gateway: bool, address_requests: Limit, settings: &Settings, open_files: u64) -> Self {
        // Both listeners together must leave descriptors for the database and for git.
        let share = u32::try_from(open_files / 3).ok().and_then(NonZeroU32::new).unwrap_or(NonZeroU32::MAX);
        let most = settings.connections.min(share);
        let connections = Limit::new("connections", most);
        let half = NonZeroU32::new(most.get() / 2).unwrap_or(NonZeroU32::MIN);
        Self {
            is_gateway,
            patience: Duration::from_secs(settings.slow_client_seconds.get().into()),
            token_requests: Limit::new("token_requests_per_minute", settings.token_requests_per_minute),
            token_open_requests: Limit::new("token_open_requests", settings.token_open_requests.min(half)),
            meters: Meters::new(if is_gateway { "preview" } else { "admin" }),
            address_requests,
            connections,
            address_connections: Limit::new("address_connections", settings.address_connections),
            proxies: settings.trusted_proxies.iter().map(|network| network.0).collect(),
            places: connections.places(),
            clients: Cache::new(REMEMBERED),
            warnings: Allowance::default(),
        }
    }

    pub(crate) fn peer(&self, address: IpAddr) -> Peer {
        let address = address.to_canonical();
        Peer { address, is_proxy: self.is_proxy(address), client: self.client(address) }
    }

    /// A proxy's connections are everybody's, so only the listener's limit and each token's hold for them.
    pub(crate) fn place(&self, peer: &Peer) -> Result<Place, Limited> {
        let take = |places: &Arc<Semaphore>, limit: Limit| {
            Arc::clone(places).try_acquire_owned().map_err(|_| self.turn_away(limit.reached(), peer.address))
        };
        let own =
            (!peer.is_proxy).then(|| take(&peer.client.places, self.address_connections)).transpose()?;
        Ok(Place { _permits: (take(&self.places, self.connections)?, own) })
    }

    /// The nearest address in `X-Forwarded-For` that is no proxy's. Whatever stands before it, a client wrote.
    pub(crate) fn sender(&self, peer: &Peer, headers: &HeaderMap) -> IpAddr {
        let lines = headers.get_all(const { HeaderName::from_static("x-forwarded-for") });
        let hops = lines.iter().rev().flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','));
        let mut sender = peer.address;
        for hop in hops.map_while(address_of_hop) {
            if !self.is_proxy(sender) {
                break;
            }
            sender = hop;
        }
        sender
    }

    pub(crate) fn count_request(&self, peer: &Peer, sender: IpAddr) -> Result<(), Limited> {
        let taken = match sender == peer.address {
            true => peer.client.requests.take(self.address_requests),
            false => self.client(sender).requests.take(self.address_requests),
        };
        taken.map_err(|limited| self.turn_away(limited, sender))
    }

    /// Counts each, and logs only a few, or a flood would move on to the log.
    pub(crate) fn turn_away(&self, limited: Limited, client: IpAddr) -> Limited {
        self.meters.limited(limited.limit.key);
        if self.warnings.take(Limit::new("", const { NonZeroU32::new(6).unwrap() })).is_ok() {
            tracing::warn!(limit = limited.limit.key, %client, "a client has reached a limit");
        }
        limited
    }

    fn is_proxy(&self, address: IpAddr) -> bool {
        self.proxies.iter().any(|network| network.contains(&address))
    }

    fn client(&self, address: IpAddr) -> Arc<Client> {
        // One subscriber commonly has a whole /64.
        let key = match address {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            v4 => v4,
        };
        let new = || Client { requests: Allowance::default(), places: self.address_connections.places() };
        let Ok(client) = self.clients.get_or_insert_with(&key, || Ok::<_, !>(new().into()));
        client
    }
}

/// Some proxies add the port.
fn address_of_hop(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    let address = hop.parse().or_else(|_| hop.parse().map(|both: std::net::SocketAddr| both.ip()));
    address.ok().map(|address: IpAddr| address.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_trusted_proxy_can_name_the_sender() {
        let traffic = Traffic::of_admin(&Settings::default(), 1024);
        for (peer, forwarded, sender) in [
            ("192.0.2.1", "192.0.2.9", "192.0.2.1"),
            ("127.0.0.1", "192.0.2.8, 192.0.2.9", "192.0.2.9"),
            ("::ffff:127.0.0.1", "192.0.2.9:4711, 127.0.0.5", "192.0.2.9"),
            ("::1", "[2001:db8::1]:4711", "2001:db8::1"),
            ("127.0.0.1", "192.0.2.8, unknown", "127.0.0.1"),
        ] {
            let header = (HeaderName::from_static("x-forwarded-for"), forwarded.parse().unwrap());
            let found = traffic.sender(&traffic.peer(peer.parse().unwrap()), &HeaderMap::from_iter([header]));
            assert_eq!(found.to_string(), sender, "{peer} forwarding for {forwarded}");
        }
    }
}
