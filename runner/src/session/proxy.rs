//! The egress proxy as a session has it: CONNECT and plain HTTP, to listed hosts. A name is looked up only if it is
//! listed, and only once, so the address that was judged is the one that is reached.

use std::{
    collections::{BTreeSet, HashSet},
    io,
    net::{IpAddr, SocketAddr, SocketAddrV4, UdpSocket},
    sync::{Arc, Mutex},
    time::Duration,
};

use hyper::{
    Method, Request, Response, StatusCode, Uri,
    body::Incoming,
    client,
    header::{CONNECTION, HOST, HeaderValue, PROXY_AUTHORIZATION},
    server,
    service::service_fn,
    upgrade::{self, OnUpgrade},
};
use hyper_util::rt::TokioIo;
use reqwest::Body;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream, lookup_host},
    time::timeout,
};

use super::{
    Host, each_connection,
    hosts::{WEB_PORTS, is_public},
};

/// For each of a name's addresses.
const PATIENCE: Duration = Duration::from_secs(10);
/// The command chooses what is refused, and must not bury the operator in it.
const MOST_REPORTED: usize = 50;

pub struct Proxy {
    hosts: Vec<Host>,
    daemon_port: Option<u16>,
    report: Box<dyn Fn(String) + Send + Sync>,
    reported: Mutex<HashSet<String>>,
}

type Refusal = (StatusCode, String);
/// What a CONNECT leaves to do once it has been answered.
type Tunnel = Mutex<Option<(OnUpgrade, TcpStream)>>;

impl Proxy {
    pub fn new(
        hosts: Vec<Host>,
        daemon_port: Option<u16>,
        report: Box<dyn Fn(String) + Send + Sync>,
    ) -> Self {
        Self { hosts, daemon_port, report, reported: Mutex::default() }
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) -> ! {
        each_connection(&listener, |socket| self.converse(socket)).await
    }

    /// The listed addresses of the host's loopback.
    pub fn loopback(&self) -> BTreeSet<SocketAddrV4> {
        let sockets = |host: &Host| match host.address() {
            Some(IpAddr::V4(address)) if address.is_loopback() => {
                host.ports().into_iter().map(|port| SocketAddrV4::new(address, port)).collect()
            }
            _ => Vec::new(),
        };
        self.hosts.iter().flat_map(sockets).collect()
    }

    pub async fn forward(self: Arc<Self>, listener: TcpListener, to: SocketAddr) -> ! {
        let (proxy, to) = (&self, &to.to_string());
        let pass = |mut inside| async move {
            copy_bidirectional(&mut inside, &mut proxy.reach(to, 0).await.ok()?).await.ok()
        };
        each_connection(&listener, pass).await
    }

    async fn converse(&self, socket: TcpStream) -> Option<(u64, u64)> {
        let tunnel = Tunnel::default();
        let answer = service_fn(|request| async {
            match self.answer(request, &tunnel).await {
                Ok(response) => Ok(response),
                Err((status, why)) => Response::builder().status(status).body(format!("{why}\n").into()),
            }
        });
        server::conn::http1::Builder::new()
            .serve_connection(TokioIo::new(socket), answer)
            .with_upgrades()
            .await
            .ok()?;
        let (upgraded, mut outside) = tunnel.into_inner().ok()??;
        copy_bidirectional(&mut TokioIo::new(upgraded.await.ok()?), &mut outside).await.ok()
    }

    async fn answer(
        &self,
        mut request: Request<Incoming>,
        tunnel: &Tunnel,
    ) -> Result<Response<Body>, Refusal> {
        let uri = request.uri().clone();
        let authority = uri.authority().ok_or_else(malformed)?.as_str();
        if request.method() == Method::CONNECT {
            let outside = self.reach(authority, 443).await?;
            *tunnel.lock().expect("no holder panics") = Some((upgrade::on(request), outside));
            return Ok(Response::default());
        }
        if uri.scheme_str() != Some("http") {
            return Err(malformed());
        }
        let outside = self.reach(authority, 80).await?;
        *request.uri_mut() = uri.path_and_query().cloned().map_or_else(Uri::default, Uri::from);
        let headers = request.headers_mut();
        // Another `Host` could pick another site on a shared server.
        headers.insert(HOST, HeaderValue::from_str(authority).map_err(|_| malformed())?);
        for ours in [PROXY_AUTHORIZATION.as_str(), CONNECTION.as_str(), "proxy-connection"] {
            headers.remove(ours);
        }
        let failed = |cause| unreachable(authority, cause);
        let (mut sender, connection) =
            client::conn::http1::handshake(TokioIo::new(outside)).await.map_err(failed)?;
        tokio::spawn(connection);
        Ok(sender.send_request(request).await.map_err(failed)?.map(Body::wrap))
    }

    async fn reach(&self, authority: &str, usual_port: u16) -> Result<TcpStream, Refusal> {
        let host = authority.parse().ok().filter(|host: &Host| !host.name.starts_with('.'));
        let Host { name, port } = host.ok_or_else(malformed)?;
        let port = port.unwrap_or(usual_port);
        let wanted = if WEB_PORTS.contains(&port) { name.clone() } else { format!("{name}:{port}") };
        if !self.hosts.iter().any(|host| host.allows(&name, port)) {
            return Err(
                self.refuse(format!("{wanted} is not listed; `--allow-host {wanted}` would allow it"))
            );
        }
        let found =
            lookup_host(format!("{name}:{port}")).await.map_err(|cause| unreachable(&wanted, cause))?;
        let (allowed, barred): (Vec<_>, Vec<_>) = found.partition(|&address| self.bars(address).is_none());
        if allowed.is_empty()
            && let Some(why) = barred.into_iter().min().and_then(|address| self.bars(address))
        {
            return Err(self.refuse(format!("{wanted} {why}")));
        }
        let mut cause = io::Error::from(io::ErrorKind::TimedOut);
        for address in allowed {
            match timeout(PATIENCE, TcpStream::connect(address)).await {
                Ok(Ok(stream)) if stream.set_nodelay(true).is_ok() => return Ok(stream),
                Ok(Err(error)) => cause = error,
                _ => {}
            }
        }
        Err(unreachable(&wanted, cause))
    }

    /// Why a listed host may not lead to `address`.
    fn bars(&self, address: SocketAddr) -> Option<String> {
        if is_public(address.ip()) && !is_own(address) {
            None
        } else if Some(address.port()) == self.daemon_port {
            Some("is the daemon's port, which no option opens".into())
        } else if self.hosts.iter().any(|host| host.is(address)) {
            None
        } else {
            Some(format!(
                "leads to this machine or a private network; `--allow-host {address}` would allow it"
            ))
        }
    }

    fn refuse(&self, why: String) -> Refusal {
        let mut reported = self.reported.lock().expect("no holder panics");
        if reported.len() < MOST_REPORTED && reported.insert(why.clone()) {
            let last = if reported.len() == MOST_REPORTED { " (further hosts are not reported)" } else { "" };
            (self.report)(format!("{why}{last}"));
        }
        (StatusCode::FORBIDDEN, format!("Anteroom's sandbox refused this: {why}."))
    }
}

/// A machine's public address reaches its services from behind its firewall. This asks the routes and sends nothing.
fn is_own(address: SocketAddr) -> bool {
    let any = if address.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" };
    let source =
        UdpSocket::bind(any).and_then(|socket| socket.connect(address).and_then(|()| socket.local_addr()));
    // A secondary address is reached from the primary one.
    source.is_ok_and(|source| source.ip() == address.ip()) || UdpSocket::bind((address.ip(), 0)).is_ok()
}

fn malformed() -> Refusal {
    (StatusCode::BAD_REQUEST, "This is a proxy: it takes CONNECT, or a whole http:// URL.".into())
}

fn unreachable(host: &str, cause: impl std::fmt::Display) -> Refusal {
    (StatusCode::BAD_GATEWAY, format!("Anteroom's proxy could not reach {host}: {cause}"))
}

#[test]
fn a_secondary_address_is_the_machines_own() {
    let ours = UdpSocket::bind("127.0.0.2:0").unwrap();
    assert!(is_own(ours.local_addr().unwrap()));
}
