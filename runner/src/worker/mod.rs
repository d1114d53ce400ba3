//! A worker's whole life: dial the daemon, lease builds and servers, hold each lease while it runs, dial again.

mod diagnose;

use std::{path::PathBuf, sync::Arc, thread::available_parallelism, time::Duration};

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
    /// Whether a network may lie between it and the daemon, so that each must watch for the other's silence.
    pub is_remote: bool,
    /// Cancelled when it is to finish its builds and then stop.
    pub drain: CancellationToken,
    pub stop: CancellationToken,
}

/// Works until `stop`, or until it has drained. It fails only where trying again cannot help.
pub async fn run(options: Options) -> Result<()> {
    let Options { url, token, cache, allowance, environment, is_remote, drain, stop } = options;
    let route = Url::parse(&format!("{}{}", url.trim_end_matches('/'), link::ROUTE));
    let route = route.ok().filter(|route| matches!(route.scheme(), "http" | "https")).ok_or_else(|| {
        let hint = "Give it as `anteroom up` prints it, such as http://127.0.0.1:7420.";
        Error::new(Code::InvalidRequest, format!("{url:?} is not a daemon's URL"), hint)
    })?;
    raise_open_files()?;
    let engine = Arc::new(Engine::new(&cache, environment)?.within(allowance));
    stop.run_until_cancelled(stay_connected(&engine, &route, &token, is_remote, &drain))
        .await
        .unwrap_or(Ok(()))
}

/// Each connection takes a descriptor, and the usual soft limit is 1,024. Gives the new limit.
pub fn raise_open_files() -> Result<u64> {
    getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most).map(|()| most))
        .context("raise the limit on open files")
}

async fn stay_connected(
    engine: &Arc<Engine>,
    route: &Url,
    token: &str,
    is_remote: bool,
    drain: &CancellationToken,
) -> Result<()> {
    let mut pause = FIRST_PAUSE;
    while let Some(dialled) = drain.run_until_cancelled(dial(route, token)).await {
        let worked = match dialled {
            Ok(io) => {
                tracing::info!("the worker is connected");
                pause = FIRST_PAUSE;
                work(engine, io, is_remote, drain).await
            }
            Err(refusal) if refusal.code == Code::Unauthenticated => return Err(refusal),
            Err(reason) => Err(reason),
        };
        let Err(reason) = worked else { break };
        tracing::warn!("{reason}; dialling again in {pause:?}");
        drain.run_until_cancelled(sleep(pause)).await;
        pause = LONGEST_PAUSE.min(2 * pause);
    }
    Ok(())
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
        status => {
            let problem =
                tokio::time::timeout(HANDSHAKE, answer.json::<Error>()).await.ok().and_then(Result::ok);
            let why = problem.map(|error| format!(": {error}. {}", error.hint.trim_end_matches('.')));
            Err(format!("it answered {status}{}", why.unwrap_or_default())).context("join the daemon")
        }
    }
}

/// Returns when it has drained, or with why the connection ended. Its builds and servers end with it.
async fn work(engine: &Arc<Engine>, io: Upgraded, is_remote: bool, drain: &CancellationToken) -> Result<()> {
    let (queue, connection) = Remote::over(io);
    let (queue, cores) = (&queue, available_parallelism().map_or(1, usize::from));
    let builds = |kind, slots| {
        let hold = |lease| hold_build(engine.clone(), queue.clone(), lease);
        lane(slots, move || queue.lease(kind), hold, drain)
    };
    // The daemon ends the waits for a build. Were they dropped here, one that it had just lent would be lost.
    let announce = async {
        drain.cancelled().await;
        if queue.drain().await.is_ok() {
            tracing::info!("draining: the worker stops when its builds have finished");
        }
    };
    let drained = async {
        tokio::join!(
            announce,
            // More previews than a small machine has cores, since some only wait for an install.
            builds(BuildKind::Preview, cores.clamp(4, 16)),
            builds(BuildKind::Check, (cores / 2).clamp(2, 8)),
            builds(BuildKind::Dependencies, 2),
            builds(BuildKind::Scaffold, 2),
            builds(BuildKind::Release, 2),
        )
    };
    // A build whose preview is a server needs one to finish, so these go on to the end.
    let (hold_server, never) =
        (|lease| hold_server(engine.clone(), queue.clone(), lease), CancellationToken::new());
    tokio::select! {
        reason = connection => Err(reason),
        silence = keep_in_touch(queue), if is_remote => Err(silence),
        _ = drained => Ok(()),
        () = lane(serve::SLOTS, || queue.lease_server(), hold_server, &never) => Ok(()),
    }
}

/// Holds up to `slots` leases at once. Returns when it is refused one after `drain`, and the rest have ended.
async fn lane<Leased, Next, Hold>(
    slots: usize,
    next: impl Fn() -> Next,
    hold: impl Fn(Leased) -> Hold,
    drain: &CancellationToken,
) where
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
            Err(_) if drain.is_cancelled() => break,
            // The daemon's trouble with one lease is no reason to give up the others.
            Err(error) => {
                tracing::warn!("could not take a lease: {error}");
                sleep(LONGEST_PAUSE / 5).await;
            }
        }
    }
    while held.join_next().await.is_some() {}
}

/// Behind a proxy, TCP cannot tell that the daemon is gone. This also keeps the proxy from ending an idle connection.
async fn keep_in_touch(queue: &Remote) -> Error {
    let mut term = HANDSHAKE;
    while let Ok(answer) = tokio::time::timeout(term, queue.ping()).await {
        term = answer.map_or(term, Duration::from_millis);
        sleep(KEEPALIVE.min(term / 4)).await;
    }
    let detail = format!("the daemon has been silent for {term:?}");
    Error::new(Code::Unavailable, detail, "Check the network between this worker and the daemon.")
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
async fn renew(queue: &Remote, lease: &Lease) -> Result<!> {
    let term = Duration::from_millis(lease.term_ms);
    loop {
        sleep(term / 4).await;
        tokio::time::timeout(term, queue.renew(&lease.id)).await.context("renew a lease")??;
    }
}
