//! The one engine: takes a lease through its recipe's commands and reports what came of it.

mod artifact;
pub(crate) mod install;
pub(crate) mod log;
pub(crate) mod plan;
mod resolve;
pub(crate) mod scaffold;
mod spares;
mod steps;
mod summary;
pub(crate) mod tree;
pub(crate) mod workspace;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

use anteroom_schema::{
    Code, Digest, Error, ObjectId, Result,
    api::CleanUp,
    build::Usage,
    worker::{File, Lease, Manifest, Outcome, Report},
};
use quick_cache::sync::Cache;

use self::{install::Needs, log::Log, plan::Plan, spares::Spares, tree::Tree, workspace::Workspace};
use crate::{
    Environment,
    cache::{self, Allowance, Blobs, Layers},
    link::Remote,
    queue::Queue,
    sandbox,
    supply::Supply,
    toolchain::Toolchain,
};

/// Of manifests, and of toolchains.
const CACHED: usize = 16;

/// What a worker keeps from one build to the next.
pub struct Engine {
    environment: Environment,
    cache: PathBuf,
    allowance: Option<Allowance>,
    blobs: Blobs,
    layers: Layers,
    images: PathBuf,
    manifests: Cache<(ObjectId, Digest), Arc<Manifest>>,
    toolchains: Cache<String, Arc<Toolchain>>,
    spares: Spares,
}

/// One lease's way through the engine. Dropping the future of [`Build::run`] kills its sandbox.
pub struct Build<'a, S = Remote> {
    engine: &'a Engine,
    queue: &'a S,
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
            cache: cache.into(),
            allowance: None,
            blobs,
            layers,
            images,
            manifests,
            toolchains: Cache::new(CACHED),
            spares: Spares::default(),
        })
    }

    /// Makes it keep its cache within `allowance`, starting now.
    pub fn within(self, allowance: Allowance) -> Self {
        let engine = Self { allowance: Some(allowance), ..self };
        engine.trim_if_due();
        engine
    }

    /// Only builds make the cache grow, so it is trimmed after them, and on the side.
    pub fn trim_if_due(&self) {
        let Some(allowance) = self.allowance.filter(|_| Allowance::take_turn(&self.cache)) else { return };
        // An image would count as in use for as long as it is remembered.
        self.toolchains.retain(|_, toolchain| toolchain.in_use.is_none());
        let cache = self.cache.clone();
        std::thread::spawn(move || {
            let mut report = CleanUp::default();
            if let Err(error) = allowance.trim(&cache, &mut report) {
                tracing::warn!("could not trim the cache: {error}");
            }
            for group in report.removed {
                tracing::info!(kind = %group.kind, group.count, group.bytes, "trimmed the cache");
            }
        });
    }

    pub fn build<'a, S>(&'a self, queue: &'a S, lease: &'a Lease) -> Build<'a, S> {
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
}

impl<S: Supply> Build<'_, S> {
    /// Starts a warm sandbox for the project's next preview, unless one is waiting.
    pub fn warm_next(&self) {
        if let Some((plan, base)) = self.next.get() {
            self.engine.spares.prepare(plan, base);
        }
    }

    /// The lease's files, and what decides its layer. It is cheap once the base is known.
    pub async fn prepare(&self) -> Result<(Tree, Needs)> {
        let Self { engine, queue, lease, .. } = *self;
        lease.recipe.obstacle.clone().map_or(Ok(()), Err)?;
        sandbox::probe().await?;
        let toolchain = engine.toolchain(lease).await?;
        self.toolchain.get_or_init(|| toolchain.version.clone());
        let base = async { queue.base(&lease.id).await.map(Arc::new) };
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
