//! Gets a build its dependency layer: from the cache, from another build that is installing it, or by an install
//! in a sandbox that sees only the manifests.

use std::{
    convert::Infallible,
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anteroom_schema::{
    Code, Digest, Error, RepoPath, Result,
    build::Progress,
    worker::{Lease, Manifest},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::UnixStream,
};

use super::{
    Build, summary,
    tree::Tree,
    workspace::{Plan, TREE, Workspace},
};
use crate::{
    blocking,
    cache::{Claim, Layer},
    egress::{Egress, Registry},
    queue::Queue,
    toolchain::Toolchain,
};

const STEP: &str = "Installing packages";
const TICK: Duration = Duration::from_millis(100);

/// Everything that decides a layer.
pub struct Needs {
    pub key: Digest,
    pub toolchain: Arc<Toolchain>,
    manifests: Arc<Manifest>,
}

impl Needs {
    pub fn of(lease: &Lease, tree: &Tree, toolchain: Arc<Toolchain>) -> Self {
        let Lease { recipe, root, .. } = lease;
        let manifests =
            tree.select(|path| recipe.install.manifests.iter().any(|pattern| matches(pattern, path)));
        let key = Digest::of_json(&(
            &manifests,
            root,
            &recipe.install,
            &recipe.scripts,
            &recipe.env,
            &toolchain.digest,
        ));
        Self { key, toolchain, manifests: manifests.into() }
    }
}

impl Build<'_> {
    pub(super) async fn layer(&self, needs: &Needs) -> Result<Layer> {
        let layers = &self.engine.layers;
        let mut shown = None;
        loop {
            let claim = match layers.get(&needs.key)? {
                None => layers.claim(&needs.key)?,
                Some(layer) => return self.show(&mut shown, None).await.map(|()| layer),
            };
            match claim {
                // The last holder may have published since the look above.
                Ok(claim) if layers.get(&needs.key)?.is_none() => {
                    self.install(needs, claim, &mut shown).await?
                }
                Ok(_) => {}
                Err(progress) => {
                    if progress.is_some() {
                        self.show(&mut shown, progress).await?;
                    }
                    tokio::time::sleep(TICK).await;
                }
            }
        }
    }

    async fn install(&self, needs: &Needs, claim: Claim, shown: &mut Option<Progress>) -> Result<()> {
        let Self { engine, queue, lease, .. } = *self;
        if let Some(first) = lease.recipe.install.manifests.first()
            && !lease.root.join(first).is_ok_and(|path| needs.manifests.contains_key(&path))
        {
            let detail = format!("the project's root has no {first}");
            return Err(Error::new(
                Code::InvalidConfig,
                detail,
                "Correct the project's root, or its `recipe`.",
            ));
        }
        self.log.say(STEP);
        let egress = Egress::to(Registry::configured(&engine.environment).await?);
        engine.blobs.fetch(queue, &lease.id, needs.manifests.values().cloned().collect()).await?;
        let mut workspace =
            Workspace::start(Plan::install(lease, needs, &engine.blobs), needs.manifests.clone()).await?;
        let (channel, listener) =
            workspace.channel.take().zip(workspace.listener.take()).expect("an install's plan listens");
        workspace.go().await?;

        let total = OnceLock::new();
        let report = async {
            loop {
                let done = egress.fetched();
                let total = total.get().map(|&total| done.max(total));
                let progress = Progress { step: STEP.into(), done, total };
                claim.share(&progress)?;
                self.show(shown, Some(progress)).await?;
                tokio::time::sleep(TICK).await;
            }
        };
        let ran = tokio::select! {
            ran = workspace.finish(&self.log) => ran?,
            Err::<Infallible, Error>(error) = report => return Err(error),
            Err(error) = egress.serve(listener) => return Err(error),
            never = read_total(channel, &total) => match never {},
        };
        if let Some(summary) = summary::of_failure(&ran, &self.log, lease) {
            self.usage.get_or_init(|| ran.usage);
            return Err(Error::new(
                Code::BuildsFailed,
                format!("The packages could not be installed.\n{summary}"),
                "",
            ));
        }
        let (files, install) = (workspace.files(), lease.recipe.install.clone());
        blocking(move || claim.publish(&install, |to| files.export(Path::new(TREE), to))).await
    }

    async fn show(&self, shown: &mut Option<Progress>, progress: Option<Progress>) -> Result<()> {
        if *shown != progress {
            self.queue.progress(&self.lease.id, progress.clone()).await?;
            *shown = progress;
        }
        Ok(())
    }
}

async fn read_total(channel: UnixStream, total: &OnceLock<u64>) -> Infallible {
    if let Ok(Some(line)) = BufReader::new(channel.take(20)).lines().next_line().await
        && let Ok(packages) = line.parse()
    {
        total.get_or_init(|| packages);
    }
    std::future::pending().await
}

fn matches(pattern: &str, path: &RepoPath) -> bool {
    let ending = pattern.strip_prefix('*');
    path.as_bytes().ends_with(ending.unwrap_or(pattern).as_bytes())
        && (ending.is_some() || path.name() == pattern)
}
