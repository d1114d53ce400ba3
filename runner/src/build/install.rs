//! Gets a build its dependency layer: from the cache, from another build that is installing it, or by an install
//! in a sandbox that sees only the manifests.

use std::{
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
    Build,
    plan::Plan,
    summary,
    tree::{Tree, native},
    workspace::{TREE, Workspace},
};
use crate::{
    blocking,
    cache::{Claim, Layer},
    egress::Egress,
    supply::Supply,
    toolchain::Toolchain,
};

const STEP: &str = "Installing packages";
const TICK: Duration = Duration::from_millis(100);

/// Everything that decides a layer.
pub struct Needs {
    pub key: Digest,
    pub toolchain: Arc<Toolchain>,
    pub(super) manifests: Arc<Manifest>,
    /// The files from which the install's stubs are picked. No layer depends on them.
    tree: Tree,
}

impl Needs {
    pub fn of(lease: &Lease, tree: &Tree, toolchain: Arc<Toolchain>) -> Self {
        let Lease { recipe, root, .. } = lease;
        let manifests = tree.select(|path| matches(&recipe.install.manifests, path));
        let key = Digest::of_json(&(
            &manifests,
            root,
            &recipe.install,
            &recipe.scripts,
            &recipe.env,
            &toolchain.digest,
        ));
        Self { key, toolchain, manifests: manifests.into(), tree: tree.clone() }
    }
}

impl<S: Supply> Build<'_, S> {
    /// `None` for a recipe that installs nothing.
    pub(super) async fn layer(&self, needs: &Needs) -> Result<Option<Layer>> {
        if self.lease.recipe.install.command.is_empty() {
            return Ok(None);
        }
        let layers = &self.engine.layers;
        let mut shown = None;
        loop {
            let claim = match layers.get(&needs.key)? {
                None => layers.claim(&needs.key)?,
                Some(layer) => return self.show(&mut shown, None).await.map(|()| Some(layer)),
            };
            match claim {
                // The last holder may have published since the look above.
                Ok(claim) if layers.get(&needs.key)?.is_none() => self.install(needs, claim).await?,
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

    async fn install(&self, needs: &Needs, claim: Claim) -> Result<()> {
        let install = self.lease.recipe.install.clone();
        self.log.say(STEP);
        let mut workspace = self.with_manifests(needs, &install.command).await?;
        // Other jobs share the layer, so no name of this one's may end up in it.
        let is_stub = |path: &RepoPath| {
            matches(&install.stubs, path) && path.components().all(|name| name != install.folder.as_str())
        };
        let (stubs, empty) = (needs.tree.select(is_stub), self.engine.blobs.add("")?);
        workspace.apply(stubs.into_keys().map(|path| (path, Some(empty.clone()))).collect()).await?;
        self.online(&mut workspace, "The packages could not be installed.", Some(&claim)).await?;
        let files = workspace.files();
        blocking(move || claim.publish(&install, |to| files.export(Path::new(TREE), to))).await
    }

    /// A sandbox that holds the manifests and nothing else of the project.
    pub(super) async fn with_manifests(&self, needs: &Needs, command: &[String]) -> Result<Workspace> {
        self.fetch(needs.manifests.values().cloned().collect()).await?;
        let plan = Plan::online(self.lease, command, needs, &self.engine.blobs);
        let workspace = Workspace::start(plan, needs.manifests.clone()).await?;
        // The command starts in the project's root, which may have no manifest to make it exist.
        let root = self.lease.root.path().map_or(Path::new(""), native);
        workspace.files().write(&Path::new(TREE).join(root).join(".root"), b"", false)?;
        Ok(workspace)
    }

    /// Runs such a sandbox's command, with the egress proxy as its registry.
    pub(super) async fn online(
        &self,
        workspace: &mut Workspace,
        failure: &str,
        claim: Option<&Claim>,
    ) -> Result<()> {
        let install = &self.lease.recipe.install;
        let egress = Egress::to(install.registry, &self.engine.environment).await?;
        let (channel, listener) =
            workspace.channel.take().zip(workspace.listener.take()).expect("an install's plan listens");
        workspace.go().await?;

        let (total, mut shown) = (OnceLock::new(), None);
        let report = async {
            loop {
                let done = egress.fetched();
                let total = total.get().map(|&total| done.max(total));
                let progress = Progress { step: STEP.into(), done, total };
                claim.map(|claim| claim.share(&progress)).transpose()?;
                self.show(&mut shown, Some(progress)).await?;
                tokio::time::sleep(TICK).await;
            }
        };
        let ran = tokio::select! {
            ran = workspace.finish(&self.log) => ran?,
            Err::<!, Error>(error) = report => return Err(error),
            Err(error) = egress.serve(listener) => return Err(error),
            never = read_total(channel, &total) => match never {},
        };
        self.show(&mut shown, None).await?;
        let Some(summary) = summary::of_failure(&ran, &self.log, &install.problems, &self.lease.root) else {
            return Ok(());
        };
        self.count(ran.usage);
        Err(Error::new(Code::BuildsFailed, format!("{failure}\n{summary}"), ""))
    }

    async fn show(&self, shown: &mut Option<Progress>, progress: Option<Progress>) -> Result<()> {
        if *shown != progress {
            self.queue.show(&self.lease.id, progress.clone()).await?;
            *shown = progress;
        }
        Ok(())
    }
}

async fn read_total(channel: UnixStream, total: &OnceLock<u64>) -> ! {
    if let Ok(Some(line)) = BufReader::new(channel.take(20)).lines().next_line().await
        && let Ok(packages) = line.parse()
    {
        total.get_or_init(|| packages);
    }
    std::future::pending().await
}

/// In any letter case, as a recipe is detected and as the policy protects.
pub(super) fn matches(patterns: &[String], path: &RepoPath) -> bool {
    let fits = |pattern: &str, name: &[u8]| match pattern.split_once('*') {
        Some((start, end)) => {
            name.len() >= start.len() + end.len()
                && name[..start.len()].eq_ignore_ascii_case(start.as_bytes())
                && name[name.len() - end.len()..].eq_ignore_ascii_case(end.as_bytes())
        }
        None => name.eq_ignore_ascii_case(pattern.as_bytes()),
    };
    patterns.iter().any(|pattern| {
        let mut names = path.as_bytes().rsplit(|byte| *byte == b'/');
        pattern.rsplit('/').all(|part| names.next().is_some_and(|name| fits(part, name)))
    })
}

#[cfg(test)]
mod tests {
    use crate::recipe::{choose, tests::Listed};

    #[test]
    fn a_restore_reads_every_kind_of_project_file_in_any_letter_case() {
        let preset = choose(&"dotnet".into()).unwrap();
        let recipe = preset.fit_to(&Default::default(), &Default::default(), &Listed(&[])).unwrap();
        let reads = |path: &str| super::matches(&recipe.install.manifests, &path.parse().unwrap());
        for path in [
            "src/Site.Notes.CSPROJ",
            "All.SLNX",
            "Global.json",
            "A.projitems",
            "A.shproj",
            "A.esproj",
            "A.proj",
        ] {
            assert!(reads(path), "{path}");
        }
        for path in ["A.cs", "sln", "A.csproj/B.cs", "my-global.json"] {
            assert!(!reads(path), "{path}");
        }
    }
}
