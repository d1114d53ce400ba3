//! Which of a recipe's commands each kind of build runs, and in what order.

use anteroom_schema::{Code, Digest, Error, Result, artifact::Artifact, build::BuildKind, worker::Outcome};
use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Build, artifact, install::Needs, summary, tree::Tree, workspace::Workspace};
use crate::{queue::Queue, sandbox::Priority};

/// The build of a recipe whose output is among the project's files already.
const NOTHING: [&str; 3] = ["/bin/sh", "-c", ":"];

impl Build<'_> {
    /// `None` if the daemon had the result already.
    pub(super) async fn outcome(&self) -> Result<Option<Outcome>> {
        let Self { queue, lease, .. } = *self;
        let (tree, needs) = self.prepare().await?;
        let artifact = match lease.kind {
            BuildKind::Dependencies => return self.resolve(&tree, &needs).await.map(Some),
            BuildKind::Scaffold => {
                let files = self.scaffold(&tree, &needs.toolchain).await?.into_iter();
                let files = files.map(|(path, content)| (path, BASE64_STANDARD.encode(content))).collect();
                return Ok(Some(Outcome::Scaffolded { files }));
            }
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
}
