//! The sandbox of `anteroom run`: a build's, with a terminal, everyday programs and a way to the hosts that the
//! operator lists. Its worktree is on its tmpfs, so the limits hold there too.

mod hosts;
mod private;
mod programs;
mod project;
mod proxy;

use std::{
    net::{Ipv4Addr, SocketAddr, SocketAddrV4},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    sync::Arc,
};

use anteroom_schema::{Context, Result};
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

pub use self::{hosts::Host, private::Private, project::Checkout};
use self::{programs::Programs, proxy::Proxy};
pub use crate::build::workspace::TREE;
use crate::{
    Environment,
    build::workspace::Workspace,
    sandbox::{Console, Mount, Sandbox, WORK},
};

/// On the sandbox's own loopback.
const PROXY: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7419);
const MCP: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7420);
/// For each listener. More wait, so that the command cannot use up our descriptors.
const CONNECTIONS: usize = 128;

pub struct Options<'a> {
    pub checkout: Checkout<'a>,
    pub command: Vec<String>,
    pub console: Console,
    /// Set last, over every other variable.
    pub variables: Environment,
    /// Files and folders of the host, mounted read-only at their own paths.
    pub shown: &'a [PathBuf],
    pub private: &'a Private,
    pub hosts: Vec<Host>,
    /// Stays out of reach, whatever `hosts` say.
    pub daemon_port: Option<u16>,
    /// Hears once of each host that is refused.
    pub refused: Box<dyn Fn(String) + Send + Sync>,
    pub cache: &'a Path,
    /// The operator's, in which programs and registries are found.
    pub environment: Environment,
}

/// The command has not started, and its worktree is still empty.
pub struct Session {
    pub sandbox: Sandbox,
    pub ends: Ends,
    /// Where `ANTEROOM_MCP_URL` leads.
    pub mcp: TcpListener,
    /// The name of the folders that the dependency layer has put into the worktree.
    pub layer: Option<String>,
    _network: Vec<AbortOnDropHandle<!>>,
    _in_use: Vec<crate::cache::InUse>,
}

/// Our ends of the command's standard streams. All of them block.
pub enum Ends {
    Terminal(OwnedFd),
    Pipes { input: OwnedFd, output: OwnedFd, errors: OwnedFd },
}

impl Session {
    pub async fn start(options: Options<'_>) -> Result<Self> {
        let Options { checkout, command, console, shown, private, environment, .. } = &options;
        let (mut plan, layer) = checkout.plan(options.cache, environment).await?;
        let spec = &mut plan.spec;
        // A mount cannot be renamed or replaced, which would leave the sync behind in the old folder.
        spec.mounts.insert(0, Mount::Writable { at: Path::new(WORK).join(TREE) });
        let in_image = checkout.project.config.toolchain.is_some();
        Programs { spec, private, environment, in_image }.add(command, shown).await?;
        private.admit_mounts(&spec.mounts, options.cache)?;
        (spec.console, spec.dial) = (*console, true);
        // A recipe sets it for the sake of its log.
        spec.env.remove("NO_COLOR");
        spec.env.extend(variables().chain(options.variables.clone()));

        let _in_use = plan.in_use.clone();
        let Workspace { mut sandbox, input, output, dialer, .. } =
            Workspace::start(plan, Arc::default()).await?;
        let ((input, extra), dialer) =
            input.zip(sandbox.take_console()).zip(dialer).expect("the spec asks for these");
        let ends = match console {
            Console::Terminal => Ends::Terminal(extra),
            _ => Ends::Pipes {
                input: input.into_blocking_fd().context("take the command's input")?,
                output: output.into_blocking_fd().context("take the command's output")?,
                errors: extra,
            },
        };

        let listen =
            async |at| dialer.listen(at).await.context(format_args!("listen on {at} in the sandbox"));
        let mcp = listen(MCP).await?;
        let proxy = Arc::new(Proxy::new(options.hosts, options.daemon_port, options.refused));
        let mut network = vec![tokio::spawn(proxy.clone().serve(listen(PROXY).await?))];
        // Clients keep loopback addresses from a proxy, so a listed one appears inside as itself.
        for at in proxy.loopback().into_iter().filter(|at| ![PROXY, MCP].contains(at)) {
            network.push(tokio::spawn(proxy.clone().forward(listen(at).await?, SocketAddr::V4(at))));
        }
        let _network = network.into_iter().map(AbortOnDropHandle::new).collect();
        Ok(Self { sandbox, ends, mcp, layer, _network, _in_use })
    }
}

/// Serves what connects from inside, until it is dropped.
pub async fn each_connection<F: Future>(listener: &TcpListener, serve: impl Fn(TcpStream) -> F) -> ! {
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if connections.len() < CONNECTIONS => match accepted {
                Ok((socket, _)) => connections.extend(socket.set_nodelay(true).map(|()| serve(socket))),
                // Out of descriptors, until a connection ends.
                Err(_) => drop(connections.next().await),
            },
            Some(_) = connections.next() => {}
        }
    }
}

fn variables() -> impl Iterator<Item = (String, String)> {
    let proxy = format!("http://{PROXY}");
    let network = [
        ("HTTP_PROXY", proxy.clone()),
        ("HTTPS_PROXY", proxy),
        ("NO_PROXY", "localhost,127.0.0.1,::1".into()),
    ];
    let network = network
        .into_iter()
        .flat_map(|(name, value)| [(name.to_lowercase(), value.clone()), (name.into(), value)]);
    let others = [
        ("ANTEROOM_MCP_URL", format!("http://{MCP}/mcp")),
        ("LANG", "C.UTF-8".into()),
        // It would end up beside the sources, and be held back at every run.
        ("PYTHONDONTWRITEBYTECODE", "1".into()),
        ("USER", "sandbox".into()),
    ];
    network.chain(others.map(|(name, value)| (name.into(), value)))
}
