//! The one engine: takes a lease through its recipe's commands and reports what came of it.

mod artifact;
pub(crate) mod install;
pub(crate) mod log;
mod resolve;
mod spares;
mod summary;
pub(crate) mod tree;
pub(crate) mod workspace;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

use anteroom_schema::{
    Code, Digest, Error, ObjectId, Result,
    artifact::Artifact,
    build::{BuildKind, Usage},
    worker::{File, Lease, Manifest, Outcome, Report},
};
use quick_cache::sync::Cache;

use self::{
    install::Needs,
    log::Log,
    spares::Spares,
    tree::Tree,
    workspace::{Plan, Workspace},
};
use crate::{
    Environment,
    cache::{self, Blobs, Layers},
    link::Remote,
    queue::Queue,
    sandbox::{self, Priority},
    toolchain::Toolchain,
};

/// Of manifests, and of toolchains.
const CACHED: usize = 16;
/// The build of a recipe whose output is among the project's files already.
const NOTHING: [&str; 3] = ["/bin/sh", "-c", ":"];

/// What a worker keeps from one build to the next.
pub struct Engine {
    environment: Environment,
    blobs: Blobs,
    layers: Layers,
    images: PathBuf,
    manifests: Cache<(ObjectId, Digest), Arc<Manifest>>,
    toolchains: Cache<String, Arc<Toolchain>>,
    spares: Spares,
}

/// One lease's way through the engine. Dropping the future of [`Build::run`] kills its sandbox.
pub struct Build<'a> {
    engine: &'a Engine,
    queue: &'a Remote,
    lease: &'a Lease,
    pub log: Log,
    /// Of all its commands together.
    usage: Mutex<Usage>,
    toolchain: OnceLock<String>,
    /// What the next build of this project is likely to need.
    next: OnceLock<(Plan, Arc<Manifest>)>,
}

impl Engine {
    pub fn new(cache: &Path, environment: Environment) -> Result<Self> {
        let (blobs, layers, images) = cache::open(cache)?;
        let manifests = Cache::new(CACHED);
        Ok(Self {
            environment,
            blobs,
            layers,
            images,
            manifests,
            toolchains: Cache::new(CACHED),
            spares: Spares::default(),
        })
    }

    pub fn build<'a>(&'a self, queue: &'a Remote, lease: &'a Lease) -> Build<'a> {
        let log = Log::new(lease.limits.log_bytes);
        let (usage, toolchain, next) = Default::default();
        Build { engine: self, queue, lease, log, usage, toolchain, next }
    }

    async fn toolchain(&self, Lease { image, recipe, .. }: &Lease) -> Result<Arc<Toolchain>> {
        let name = image.as_ref().unwrap_or(&recipe.toolchain);
        self.toolchains.remove_if(name, |known| !known.is_current());
        let find = async {
            match image {
                Some(image) => {
                    Toolchain::in_image(image, &self.images, &self.environment).await.map(Arc::new)
                }
                None => Toolchain::on_host(name, &self.environment).await.map(Arc::new),
            }
        };
        self.toolchains.get_or_insert_async(name, find).await
    }
}

impl Build<'_> {
    pub async fn run(&self) -> Result<()> {
        let work = async {
            let outcome = self.outcome().await;
            self.log.close();
            outcome
        };
        let (outcome, ()) = tokio::join!(work, self.log.relay(self.queue, &self.lease.id));
        let outcome = match outcome {
            Ok(None) => return Ok(()),
            Ok(Some(outcome)) => outcome,
            Err(error) if error.code == Code::LeaseLost => return Err(error),
            Err(error) => Outcome::Failed { summary: self.explain(error) },
        };
        let usage = *self.usage.lock().expect("no holder panics");
        self.queue
            .finish(&self.lease.id, Report { outcome, usage, toolchain: self.toolchain.get().cloned() })
            .await
    }

    /// Starts a warm sandbox for the project's next preview, unless one is waiting.
    pub fn warm_next(&self) {
        if let Some((plan, base)) = self.next.get() {
            self.engine.spares.prepare(plan, base);
        }
    }

    /// The lease's files, and what decides its layer. It is cheap once the base is known.
    pub async fn prepare(&self) -> Result<(Tree, Needs)> {
        let Self { engine, queue, lease, .. } = *self;
        sandbox::probe().await?;
        let toolchain = engine.toolchain(lease).await?;
        self.toolchain.get_or_init(|| toolchain.version.clone());
        let base = async { queue.manifest(&lease.id).await.map(Arc::new) };
        let key = (lease.base_tree.clone(), lease.missing_lfs.clone());
        let base = engine.manifests.get_or_insert_async(&key, base).await?;
        let tree = Tree::of(lease, base, &engine.blobs)?;
        let needs = Needs::of(lease, &tree, toolchain);
        Ok((tree, needs))
    }

    /// A cold sandbox's plan for one command. The layer is installed if need be.
    pub async fn plan(&self, needs: &Needs, command: &[String]) -> Result<Plan> {
        let layer = self.layer(needs).await?;
        Ok(Plan::build(self.lease, command, needs, layer.as_ref(), &self.engine.blobs))
    }

    /// `None` if the daemon had the result already.
    async fn outcome(&self) -> Result<Option<Outcome>> {
        let Self { queue, lease, .. } = *self;
        let (tree, needs) = self.prepare().await?;
        let artifact = match lease.kind {
            BuildKind::Dependencies => return self.resolve(&tree, &needs).await.map(Some),
            BuildKind::Release => {
                if !lease.recipe.check.is_empty() {
                    self.check(&tree, &needs).await?;
                }
                Some(self.artifact(&tree, &needs).await?)
            }
            kind => {
                let inputs = Digest::of_json(&(&needs.key, &lease.path_base, &lease.missing_lfs));
                let changed = self.fetch(tree.changes.values().flatten().cloned().collect());
                let (reused, fetched) = tokio::join!(queue.reuse(&lease.id, inputs), changed);
                if reused? {
                    return Ok(None);
                }
                fetched?;
                match kind {
                    BuildKind::Check => self.check(&tree, &needs).await.map(|()| None)?,
                    _ => Some(self.artifact(&tree, &needs).await?),
                }
            }
        };
        Ok(Some(Outcome::Succeeded { artifact }))
    }

    async fn check(&self, tree: &Tree, needs: &Needs) -> Result<()> {
        let mut plan = self.plan(needs, &self.lease.recipe.check).await?;
        plan.spec.priority = Priority::Low;
        self.execute(BuildKind::Check, &mut self.workspace(&plan, tree).await?, needs).await
    }

    async fn artifact(&self, tree: &Tree, needs: &Needs) -> Result<Artifact> {
        let Self { queue, lease, .. } = *self;
        let recipe = &lease.recipe;
        let command = if recipe.build.is_empty() { &NOTHING.map(String::from)[..] } else { &recipe.build };
        let mut plan = self.plan(needs, command).await?;
        if !recipe.has_artifact() {
            return Ok(Artifact::default());
        }
        if recipe.warm && lease.kind == BuildKind::Preview {
            plan = plan.warmed(lease, needs);
        }
        let mut workspace = self.workspace(&plan, tree).await?;
        if plan.warm {
            self.next.get_or_init(|| (plan, tree.base.clone()));
            workspace.tell(&lease.path_base).await;
        }
        self.execute(lease.kind, &mut workspace, needs).await?;
        self.log.close();
        artifact::upload(workspace.files(), queue, lease).await
    }

    async fn execute(&self, kind: BuildKind, workspace: &mut Workspace, needs: &Needs) -> Result<()> {
        let warm = workspace.is_warm();
        let start = if warm { "warm" } else { "cold" };
        self.log.say(&format!("Running the {kind} build in a {start} sandbox ({})", needs.toolchain.version));
        workspace.go().await?;
        if !warm {
            // Builds are coming faster than sandboxes warm up, and a cold one leaves a core idle.
            self.warm_next();
        }
        let ran = workspace.finish(&self.log).await?;
        self.count(ran.usage);
        match summary::of_failure(&ran, &self.log, &self.lease.recipe.problems, &self.lease.root) {
            Some(summary) => Err(Error::new(Code::BuildsFailed, summary, "")),
            None => Ok(()),
        }
    }

    fn count(&self, more: Usage) {
        let mut usage = self.usage.lock().expect("no holder panics");
        *usage = Usage {
            wall_ms: usage.wall_ms + more.wall_ms,
            cpu_ms: usage.cpu_ms + more.cpu_ms,
            peak_memory_bytes: usage.peak_memory_bytes.max(more.peak_memory_bytes),
        };
    }

    pub async fn fetch(&self, files: Vec<File>) -> Result<()> {
        self.engine.blobs.fetch(self.queue, &self.lease.id, files).await
    }

    /// A sandbox that holds `tree`. Only a warm plan can have a spare.
    pub async fn workspace(&self, plan: &Plan, tree: &Tree) -> Result<Workspace> {
        let spare = if plan.warm { self.engine.spares.take(plan).await } else { None };
        let mut workspace = match spare {
            Some(spare) => spare,
            None => {
                let changed = tree.changes.values().flatten();
                self.fetch(tree.base.values().chain(changed).cloned().collect()).await?;
                Workspace::start(plan.clone(), tree.base.clone()).await?
            }
        };
        // A spare may be older than the last landing.
        let rebase = tree::difference(workspace.base(), &tree.base);
        if !rebase.is_empty() {
            self.fetch(rebase.values().flatten().cloned().collect()).await?;
            workspace.apply(rebase).await?;
        }
        workspace.apply(tree.changes.clone()).await?;
        Ok(workspace)
    }

    /// Authors read summaries, and the details of a machine's fault may name its paths.
    pub fn explain(&self, error: Error) -> String {
        let detail = match error.code {
            Code::Internal => "The worker failed; its log has the cause.",
            Code::StorageFull => "The disk is full.",
            _ => return format!("{}\n{}", error.detail, error.hint).trim_end().to_owned(),
        };
        tracing::error!(build = %self.lease.build, "{error}");
        format!("{detail}\n{}", error.hint)
    }
}

/// The failure of a build that passed a limit other than its sandbox's.
fn past_limit(what: &str, key: &str, value: u64) -> Error {
    let hint = format!("If that is expected, raise `limits.{key}` in the project's config.");
    Error::new(Code::LimitReached, format!("{what} `limits.{key}` ({value})"), hint)
}
