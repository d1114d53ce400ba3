//! Runs a server for as long as its lease lasts: a build's `serve` command, or a job's `dev` command.

mod connections;
mod dev;
mod path_base;

use std::io::ErrorKind;

use anteroom_schema::{
    Code, Error, RepoPath, Result,
    artifact::Artifact,
    build::Usage,
    server::ServerLease,
    worker::{Lease, Outcome, Report},
};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::io::BufReader;

use crate::{
    blocking,
    build::{
        Build, Engine,
        log::Log,
        tree::native,
        workspace::{Workspace, exit_code, output_folder},
    },
    link::{self, Remote},
    queue::Queue,
};

/// Servers on one worker. Their connections leave the link enough streams for every other call.
pub const SLOTS: usize = (link::STREAMS - 1024) / connections::MOST;

const DOWNLOADS: usize = 8;
const CHUNK_BYTES: usize = 64 << 10;

/// One sandbox's part in a server's lease.
struct Run<'a> {
    engine: &'a Engine,
    queue: &'a Remote,
    lease: &'a Lease,
    build: Build<'a>,
}

/// Returns once the server's crash is reported. Dropping the future stops it.
pub async fn run(engine: &Engine, queue: &Remote, server: &ServerLease) -> Result<()> {
    let mut lease = server.lease.clone();
    let summary = loop {
        let mut run = Run { engine, queue, lease: &lease, build: engine.build(queue, &lease) };
        run.build.log = Log::rolling();
        let work = async {
            let ended = run.serve(server.output.as_ref()).await;
            run.build.log.close();
            ended
        };
        match tokio::join!(work, run.build.log.relay(queue, &lease.id)).0 {
            Ok(next) => lease = next,
            Err(error) if error.code == Code::LeaseLost => return Err(error),
            Err(error) => break run.build.explain(error),
        }
    };
    let report = Report { outcome: Outcome::Failed { summary }, usage: Usage::default(), toolchain: None };
    queue.finish(&lease.id, report).await
}

impl Run<'_> {
    /// `Ok` is a dev server's snapshot that needs another sandbox.
    async fn serve(&self, output: Option<&Artifact>) -> Result<Lease> {
        let Self { queue, lease, build, .. } = self;
        let (tree, needs) = build.prepare().await?;
        let command = if output.is_some() { &lease.recipe.serve } else { &lease.recipe.dev };
        let mut plan = build.plan(&needs, command).await?;
        plan.spec.dial = true;
        let routes_by_base = path_base::variable(lease).filter(|_| output.is_some());
        plan.spec.env.extend(routes_by_base.map(|(name, base)| (name.into(), base.into())));
        let mut workspace = build.workspace(&plan, &tree).await?;
        let dialer = workspace.dialer.take().expect("the plan dials");
        if let Some(output) = output {
            self.restore(output, &workspace).await?;
        }
        build.log.say(&format!("Starting `{}` ({})", command.join(" "), needs.toolchain.version));
        workspace.sandbox.run().await?;
        let live = async {
            match output {
                Some(_) => Err(self.crash(&mut workspace).await),
                None => self.follow_snapshots(&mut workspace, tree, &needs.key).await,
            }
        };
        tokio::select! {
            ended = live => ended,
            Err(error) = connections::carry(queue, lease, &dialer, routes_by_base) => Err(error),
        }
    }

    /// Puts the artifact back where the build left it. An artifact keeps no modes, and the server may be in it.
    async fn restore(&self, output: &Artifact, workspace: &Workspace) -> Result<()> {
        let restore = async |path: RepoPath| {
            let (files, place) = (workspace.files(), output_folder(self.lease).join(native(&path)));
            let size = output.files[&path].size;
            let content = self.queue.output(&self.lease.id, path).await?;
            let (creator, at) = (files.clone(), place.clone());
            let mut file = tokio::fs::File::from_std(blocking(move || creator.create(&at, true)).await?);
            match tokio::io::copy_buf(&mut BufReader::with_capacity(CHUNK_BYTES, content), &mut file).await {
                Ok(copied) if copied == size => Ok(()),
                copied => {
                    Err(files.not_written(&place, copied.err().unwrap_or(ErrorKind::UnexpectedEof.into())))
                }
            }
        };
        let paths: Vec<_> = output.files.keys().cloned().collect();
        stream::iter(paths).map(Ok).try_for_each_concurrent(DOWNLOADS, &restore).await
    }

    /// Logs the server's output until it ends, which it never should.
    async fn crash(&self, workspace: &mut Workspace) -> Error {
        let ended = tokio::try_join!(workspace.sandbox.wait(), self.build.log.copy(&mut workspace.output));
        match ended.and_then(|(exit, ())| exit_code(exit.ending, &self.lease.limits)) {
            Ok(code) => Error::new(Code::NoPreview, format!("The server ended with exit code {code}."), ""),
            Err(error) => error,
        }
    }
}
