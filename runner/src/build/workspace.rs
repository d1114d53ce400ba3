//! A sandbox laid out for one of a recipe's commands. Installs, checks, and warm and cold builds all go through
//! here in the same order, which is why warm and cold give the same bytes.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anteroom_schema::{
    RepoPath, Result,
    build::Usage,
    limits::Limits,
    worker::{Lease, Manifest},
};
use futures_util::FutureExt;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, UnixStream, unix::pipe},
};
use tokio_util::sync::CancellationToken;

use super::{
    log::Log,
    past_limit,
    plan::Plan,
    tree::{Changes, native},
};
use crate::{
    blocking,
    cache::Blobs,
    sandbox::{self, Ending, Files, Priority, Sandbox, Streams},
};

/// Folders of the sandbox's `/work`.
pub const TREE: &str = "tree";
pub const OUTPUT: &str = "output";
pub const SCRIPTS: &str = "recipe";
/// Among the scripts, it lists what has changed under a warm command.
const CHANGED: &str = "changed";

pub struct Workspace {
    plan: Plan,
    base: Arc<Manifest>,
    pub sandbox: Sandbox,
    pub input: Option<pipe::Sender>,
    pub output: pipe::Receiver,
    /// The command's descriptor 3.
    pub channel: Option<UnixStream>,
    /// The port where an install expects a registry.
    pub listener: Option<TcpListener>,
    pub dialer: Option<sandbox::Dialer>,
    /// The lines of [`CHANGED`].
    changed: String,
    /// When the work began, and the CPU time that warming had taken by then.
    began: (Instant, u64),
    /// Last, so that it outlives the sandbox's own hold on the files.
    _tmpfs: FreedAside,
}

/// Whoever lets go of a tmpfs last waits while each of its files is freed. That should not be the preview.
struct FreedAside(Option<Files>);

impl Drop for FreedAside {
    fn drop(&mut self) {
        let files = self.0.take();
        // With no thread to be had, the files are freed here after all.
        let _ = std::thread::Builder::new().spawn(move || drop(files));
    }
}

/// How a command went.
pub struct Ran {
    /// The exit code, or what stopped the command.
    pub ending: Result<i32>,
    pub usage: Usage,
}

impl Workspace {
    /// The base's blobs must be in the cache.
    pub async fn start(plan: Plan, base: Arc<Manifest>) -> Result<Self> {
        let (mut sandbox, Streams { stdin, output, channel, listener, dialer }) =
            Sandbox::start(plan.spec.clone()).await?;
        for (name, content) in &plan.scripts {
            sandbox.files().write(&Path::new(SCRIPTS).join(name), content.as_bytes(), false)?;
        }
        write(sandbox.files(), plan.blobs.clone(), Vec::new(), base.clone()).await?;
        if plan.warm {
            sandbox.run().await?;
        }
        let (input, channel, _tmpfs) = (Some(stdin), Some(channel), FreedAside(Some(sandbox.files())));
        Ok(Self {
            plan,
            base,
            sandbox,
            input,
            output,
            channel,
            listener,
            dialer,
            changed: String::new(),
            began: (Instant::now(), 0),
            _tmpfs,
        })
    }

    pub fn base(&self) -> &Arc<Manifest> {
        &self.base
    }

    pub fn files(&self) -> Files {
        self.sandbox.files()
    }

    pub fn is_alive(&mut self) -> bool {
        self.sandbox.wait().now_or_never().is_none()
    }

    pub fn is_warm(&self) -> bool {
        self.channel.as_ref().is_some_and(|channel| matches!(channel.try_read(&mut [0]), Ok(1)))
    }

    pub async fn apply(&mut self, changes: Changes) -> Result<()> {
        if self.plan.warm {
            self.changed.extend(changes.keys().map(|path| format!("{path}\n")));
        }
        let removed =
            changes.iter().filter(|(_, file)| file.is_none()).map(|(path, _)| path.clone()).collect();
        let written = changes.into_iter().filter_map(|(path, file)| Some((path, file?))).collect();
        write(self.files(), self.plan.blobs.clone(), removed, Arc::new(written)).await
    }

    pub async fn tell(&mut self, text: &str) {
        if let Some(input) = &mut self.input {
            // A command that has ended reads nothing, and its log says why.
            let _ = input.write_all(text.as_bytes()).await;
        }
    }

    pub async fn go(&mut self) -> Result<()> {
        if self.plan.spec.priority == Priority::LowUntilRaised {
            self.sandbox.raise_priority().await?;
        }
        if self.plan.warm {
            self.files().write(&Path::new(SCRIPTS).join(CHANGED), self.changed.as_bytes(), false)?;
        }
        self.input = None;
        self.began.0 = Instant::now();
        if self.plan.warm {
            self.began.1 = self.sandbox.usage().await?.cpu_ms;
            Ok(())
        } else {
            self.sandbox.run().await
        }
    }

    /// Waits until every process inside is dead, and all their output is in the log.
    pub async fn finish(&mut self, log: &Log) -> Result<Ran> {
        let Self { sandbox, output, plan, began, .. } = self;
        let limits = &plan.spec.limits;
        let ended = async {
            match tokio::time::timeout(Duration::from_secs(limits.build_seconds), sandbox.wait()).await {
                Ok(exit) => exit,
                Err(_) => sandbox.stop().await,
            }
        };
        let (exit, ()) = tokio::try_join!(ended, log.copy(output))?;
        let wall_ms = began.0.elapsed().as_millis() as u64;
        let usage = Usage { wall_ms, cpu_ms: exit.usage.cpu_ms.saturating_sub(began.1), ..exit.usage };
        Ok(Ran { ending: exit_code(exit.ending, limits), usage })
    }
}

/// A file of the repository, as commands find it.
pub fn in_sandbox(path: &RepoPath) -> String {
    format!("{}/{TREE}/{path}", sandbox::WORK)
}

/// Where the recipe's artifact is, from the sandbox's `/work`.
pub fn output_folder(lease: &Lease) -> PathBuf {
    match lease.recipe.output.as_str() {
        "" => OUTPUT.into(),
        output => Path::new(TREE)
            .iter()
            .chain(lease.root.path().map(|root| native(root).as_os_str()))
            .chain([output.as_ref()])
            .collect(),
    }
}

/// Removals come first, as a file may take the place of a folder.
async fn write(files: Files, blobs: Blobs, removed: Vec<RepoPath>, written: Arc<Manifest>) -> Result<()> {
    // A large tree takes seconds, and nothing else would stop the thread when its build goes stale.
    let abandoned = CancellationToken::new();
    let _guard = abandoned.clone().drop_guard();
    blocking(move || {
        let place = |path| Path::new(TREE).join(native(path));
        removed.iter().try_for_each(|path| files.remove(&place(path)))?;
        let mut wanted = written.iter().take_while(|_| !abandoned.is_cancelled());
        wanted.try_for_each(|(path, file)| files.write(&place(path), &blobs.read(file)?, file.executable))
    })
    .await
}

pub fn exit_code(ending: Ending, limits: &Limits) -> Result<i32> {
    match ending {
        Ending::Code(code) => Ok(code),
        Ending::Signal(signal) => Ok(128 + signal),
        Ending::Limit(limit) => Err(limit.error(limits)),
        Ending::Stopped => Err(past_limit("the build was stopped at", "build_seconds", limits.build_seconds)),
    }
}
