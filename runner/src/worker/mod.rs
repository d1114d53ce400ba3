//! A worker's whole life: dial the daemon, lease builds and servers, hold each lease while it runs, dial again.

mod diagnose;

use std::{convert::Infallible, path::PathBuf, sync::Arc, thread::available_parallelism, time::Duration};

use anteroom_schema::{Code, Context, Error, Result, build::BuildKind, server::ServerLease, worker::Lease};
pub use diagnose::{Finding, diagnose, try_sandbox};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use reqwest::{StatusCode, Upgraded, Url, header};
use tokio::{task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;

pub use crate::cache::Allowance;
use crate::{
    Environment,
    build::Engine,
    link::{self, Remote},
    queue::Queue,
    serve,
};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const HANDSHAKE: Duration = Duration::from_secs(20);
/// Lets a worker that only waits notice a daemon that vanished.
const KEEPALIVE: Duration = Duration::from_secs(15);

pub struct Options {
    /// The daemon's URL.
    pub url: String,
    pub token: String,
    /// Holds blobs and layers. Workers may share it.
    pub cache: PathBuf,
    pub allowance: Allowance,
    /// Finds the toolchain and the package registry.
    pub environment: Environment,
    pub stop: CancellationToken,
}

/// Works until `stop`. It fails only where trying again cannot help.
pub async fn run(options: Options) -> Result<()> {
    let Options { url, token, cache, allowance, environment, stop } = options;
    let route = Url::parse(&format!("{}{}", url.trim_end_matches('/'), link::ROUTE));
    let route = route.ok().filter(|route| matches!(route.scheme(), "http" | "https")).ok_or_else(|| {
        let hint = "Give it as `anteroom up` prints it, such as http://127.0.0.1:7420.";
        Error::new(Code::InvalidRequest, format!("{url:?} is not a daemon's URL"), hint)
    })?;
    raise_open_files()?;
    let engine = Arc::new(Engine::new(&cache, environment)?.within(allowance));
    match stop.run_until_cancelled(stay_connected(&engine, &route, &token)).await {
        Some(refusal) => Err(refusal),
        None => Ok(()),
    }
}

/// Each connection takes a descriptor, and the usual soft limit is 1,024. Gives the new limit.
pub fn raise_open_files() -> Result<u64> {
    getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most).map(|()| most))
        .context("raise the limit on open files")
}

async fn stay_connected(engine: &Arc<Engine>, route: &Url, token: &str) -> Error {
    let mut pause = FIRST_PAUSE;
    loop {
        let reason = match dial(route, token).await {
            Ok(io) => {
                tracing::info!("the worker is connected");
                pause = FIRST_PAUSE;
                work(engine, io).await
            }
            Err(refusal) if refusal.code == Code::Unauthenticated => return refusal,
            Err(reason) => reason,
        };
        tracing::warn!("{reason}; dialling again in {pause:?}");
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}

async fn dial(route: &Url, token: &str) -> Result<Upgraded> {
    let mut client = crate::http_client().tcp_nodelay(true).tcp_keepalive(KEEPALIVE);
    if route.scheme() == "http" {
        // Loading the system's certificates takes time, and fails where there are none.
        client = client.tls_certs_only([]);
    }
    let request = client.build().context("set up HTTP")?.get(route.clone()).bearer_auth(token);
    let request = request.header(header::CONNECTION, "upgrade").header(header::UPGRADE, link::PROTOCOL);
    let answer = tokio::time::timeout(HANDSHAKE, request.send()).await.context("reach the daemon")?;
    let answer = answer.context("reach the daemon")?;
    match answer.status() {
        StatusCode::SWITCHING_PROTOCOLS => answer.upgrade().await.context("reach the daemon"),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            let hint = "Make one with `anteroom token create --role worker`, and set ANTEROOM_TOKEN to it.";
            Err(Error::new(Code::Unauthenticated, "the daemon does not take this token as a worker's", hint))
        }
        status => Err(format!("it answered {status}")).context("join the daemon"),
    }
}

/// Returns why the connection ended. Its builds and servers end with it.
async fn work(engine: &Arc<Engine>, io: Upgraded) -> Error {
    let (queue, connection) = Remote::over(io);
    let (queue, cores) = (&queue, available_parallelism().map_or(1, usize::from));
    let builds = |kind, slots| {
        lane(slots, move || queue.lease(kind), |lease| hold_build(engine.clone(), queue.clone(), lease))
    };
    let hold_server = |lease| hold_server(engine.clone(), queue.clone(), lease);
    tokio::select! {
        reason = connection => reason,
        // More previews than a small machine has cores, since some only wait for an install.
        never = builds(BuildKind::Preview, cores.clamp(4, 16)) => match never {},
        never = builds(BuildKind::Check, (cores / 2).clamp(2, 8)) => match never {},
        never = builds(BuildKind::Dependencies, 2) => match never {},
        never = builds(BuildKind::Scaffold, 2) => match never {},
        never = builds(BuildKind::Release, 2) => match never {},
        never = lane(serve::SLOTS, || queue.lease_server(), hold_server) => match never {},
    }
}

async fn lane<Leased, Next, Hold>(
    slots: usize,
    next: impl Fn() -> Next,
    hold: impl Fn(Leased) -> Hold,
) -> Infallible
where
    Next: Future<Output = Result<Leased>>,
    Hold: Future<Output = ()> + Send + 'static,
{
    let mut held = JoinSet::new();
    loop {
        // Finished ones count until they are joined, and joining one of those does not wait.
        while held.len() >= slots {
            held.join_next().await;
        }
        match next().await {
            Ok(lease) => drop(held.spawn(hold(lease))),
            // The daemon's trouble with one lease is no reason to give up the others.
            Err(error) => {
                tracing::warn!("could not take a lease: {error}");
                sleep(LONGEST_PAUSE / 5).await;
            }
        }
    }
}

async fn hold_build(engine: Arc<Engine>, queue: Remote, lease: Lease) {
    let build = engine.build(&queue, &lease);
    hold(&queue, &lease, build.run()).await;
    build.warm_next();
    engine.trim_if_due();
}

async fn hold_server(engine: Arc<Engine>, queue: Remote, server: ServerLease) {
    hold(&queue, &server.lease, serve::run(&engine, &queue, &server)).await;
}

/// Works for as long as the lease lasts, and no longer.
async fn hold(queue: &Remote, lease: &Lease, work: impl Future<Output = Result<()>>) {
    let ended = tokio::select! {
        ended = work => ended,
        Err(lost) = renew(queue, lease) => Err(lost),
        () = queue.ended(&lease.id) => Ok(()),
    };
    if let Some(error) = ended.err().filter(|error| error.code != Code::LeaseLost) {
        tracing::warn!(build = %lease.build, "{error}");
    }
}

/// A daemon that is silent for a whole term has expired the lease, even if it cannot say so.
async fn renew(queue: &Remote, lease: &Lease) -> Result<Infallible> {
    let term = Duration::from_millis(lease.term_ms);
    loop {
        sleep(term / 4).await;
        tokio::time::timeout(term, queue.renew(&lease.id)).await.context("renew a lease")??;
    }
}
