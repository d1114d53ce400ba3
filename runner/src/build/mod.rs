//! The one engine: takes a lease through its recipe's commands and reports what came of it.

mod artifact;
mod install;
mod log;
mod spares;
mod summary;
mod tree;
mod workspace;

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, OnceLock},
};

use anteroom_schema::{
    Code, Error, ObjectId, Result,
    build::{BuildKind, Usage},
    worker::{Lease, Manifest, Outcome, Report},
};
use tokio::sync::Mutex;

use self::{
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
    sandbox,
    toolchain::Toolchain,
};

const CACHED_MANIFESTS: usize = 16;

/// What a worker keeps from one build to the next.
pub struct Engine {
    environment: Environment,
    blobs: Blobs,
    layers: Layers,
    manifests: quick_cache::sync::Cache<ObjectId, Arc<Manifest>>,
    toolchains: Mutex<BTreeMap<String, Arc<Toolchain>>>,
    spares: Spares,
}

/// One lease's way through the engine. Dropping the future of [`Build::run`] kills its sandbox.
pub struct Build<'a> {
    engine: &'a Engine,
    queue: &'a Remote,
    lease: &'a Lease,
    log: Log,
    usage: OnceLock<Usage>,
    /// What the next build of this project is likely to need.
    next: OnceLock<(Plan, Arc<Manifest>)>,
}

impl Engine {
    pub fn new(cache: &Path, environment: Environment) -> Result<Self> {
        let (blobs, layers) = cache::open(cache)?;
        let manifests = quick_cache::sync::Cache::new(CACHED_MANIFESTS);
        Ok(Self {
            environment,
            blobs,
            layers,
            manifests,
            toolchains: Mutex::default(),
            spares: Spares::default(),
        })
    }

    pub fn build<'a>(&'a self, queue: &'a Remote, lease: &'a Lease) -> Build<'a> {
        let log = Log::new(lease.limits.log_bytes);
        Build { engine: self, queue, lease, log, usage: OnceLock::new(), next: OnceLock::new() }
    }

    async fn toolchain(&self, name: &str) -> Result<Arc<Toolchain>> {
        let mut known = self.toolchains.lock().await;
        if !known.get(name).is_some_and(|toolchain| toolchain.is_current()) {
            known.insert(name.to_owned(), Toolchain::find(name, &self.environment).await?.into());
        }
        Ok(known[name].clone())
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
        let usage = self.usage.get().copied().unwrap_or_default();
        self.queue.finish(&self.lease.id, Report { outcome, usage }).await
    }

    /// Starts a warm sandbox for the project's next preview, unless one is waiting.
    pub fn warm_next(&self) {
        if let Some((plan, base)) = self.next.get() {
            self.engine.spares.prepare(plan, base);
        }
    }

    /// `None` if the daemon had the result already.
    async fn outcome(&self) -> Result<Option<Outcome>> {
        let Self { engine, queue, lease, .. } = *self;
        sandbox::probe().await?;
        let toolchain = engine.toolchain(&lease.recipe.toolchain).await?;
        let base = async { queue.manifest(&lease.id).await.map(Arc::new) };
        let base = engine.manifests.get_or_insert_async(&lease.base_tree, base).await?;
        let tree = Tree::of(lease, base, &engine.blobs)?;
        let needs = install::Needs::of(lease, &tree, toolchain);

        let changed = tree.changes.values().flatten().cloned().collect();
        let (reused, fetched) = tokio::join!(
            queue.reuse(&lease.id, needs.key.clone()),
            engine.blobs.fetch(queue, &lease.id, changed)
        );
        if reused? {
            return Ok(None);
        }
        fetched?;

        let plan = Plan::build(lease, &needs, &self.layer(&needs).await?, &engine.blobs);
        let mut workspace = self.workspace(&plan, &tree).await?;
        if plan.warm {
            self.next.get_or_init(|| (plan, tree.base));
        }
        let warm = workspace.is_warm();
        let start = if warm { "warm" } else { "cold" };
        self.log.say(&format!(
            "Running the {} build in a {start} sandbox ({})",
            lease.kind, needs.toolchain.location.version
        ));
        workspace.go().await?;
        if !warm {
            // Builds are coming faster than sandboxes warm up, and a cold one leaves a core idle.
            self.warm_next();
        }
        let ran = workspace.finish(&self.log).await?;
        self.usage.get_or_init(|| ran.usage);
        self.log.close();
        if let Some(summary) = summary::of_failure(&ran, &self.log, lease) {
            return Ok(Some(Outcome::Failed { summary }));
        }
        let artifact = match lease.kind {
            BuildKind::Preview => Some(artifact::upload(workspace.files(), queue, lease).await?),
            BuildKind::Check => None,
        };
        Ok(Some(Outcome::Succeeded { artifact }))
    }

    /// A sandbox that holds `tree`.
    async fn workspace(&self, plan: &Plan, tree: &Tree) -> Result<Workspace> {
        let fetch = |files| self.engine.blobs.fetch(self.queue, &self.lease.id, files);
        let mut workspace = match self.engine.spares.take(plan).await {
            Some(spare) => spare,
            None => {
                fetch(tree.base.values().cloned().collect()).await?;
                Workspace::start(plan.clone(), tree.base.clone()).await?
            }
        };
        // A spare may be older than the last landing.
        let rebase = tree::difference(workspace.base(), &tree.base);
        if !rebase.is_empty() {
            fetch(rebase.values().flatten().cloned().collect()).await?;
            workspace.apply(rebase).await?;
        }
        workspace.apply(tree.changes.clone()).await?;
        Ok(workspace)
    }

    /// Authors read summaries, and the details of a machine's fault may name its paths.
    fn explain(&self, error: Error) -> String {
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
