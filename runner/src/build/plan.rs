//! The mounts, variables and command of a sandbox, worked out from a lease before any sandbox starts.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anteroom_schema::{Digest, recipe::PORT, worker::Lease};

use super::{install::Needs, tree::native, workspace::TREE};
use crate::{
    cache::{Blobs, InUse, Layer},
    sandbox::{self, Spec},
    toolchain::Toolchain,
};

const PATH_BASE: &str = "PATH_BASE";

/// All that a sandbox is before it gets a tree's files.
#[derive(Clone)]
pub struct Plan {
    /// Plans with one key give sandboxes that can stand in for each other.
    pub key: Digest,
    /// The command starts at once, and waits for [`Workspace::go`].
    pub warm: bool,
    pub warm_bytes: u64,
    pub spec: Spec,
    pub(super) scripts: BTreeMap<String, String>,
    pub(super) blobs: Blobs,
    /// What it mounts from the cache, which must stay there for as long as its sandbox lives.
    pub in_use: Vec<InUse>,
}

impl Plan {
    pub fn build(
        lease: &Lease,
        command: &[String],
        needs: &Needs,
        layer: Option<&Layer>,
        blobs: &Blobs,
    ) -> Self {
        let Lease { recipe, env, .. } = lease;
        let mut plan = Self::new(lease, command, &needs.toolchain, blobs);
        let spec = &mut plan.spec;
        let tree = Path::new(sandbox::WORK).join(TREE);
        let mut path = spec.env["PATH"].clone();
        if let Some(layer) = layer {
            plan.in_use.push(layer.in_use.clone());
            spec.mounts.extend(layer.mounts(&tree, &recipe.install));
            for folder in spec.folder.ancestors().take_while(|folder| folder.starts_with(&tree)) {
                path +=
                    &format!(":{}/{}/{}", folder.display(), recipe.install.folder, recipe.install.programs);
            }
        }
        spec.env.extend(env.clone());
        let fixed = [("PATH", path), ("PORT", PORT.to_string()), (PATH_BASE, lease.path_base.clone())];
        spec.env.extend(fixed.map(|(name, value)| (name.into(), value)));
        plan.keyed(lease, needs)
    }

    /// A path base may be one build's alone, so a warm command is told it later.
    pub fn warmed(mut self, lease: &Lease, needs: &Needs) -> Self {
        self.warm = true;
        self.spec.env.remove(PATH_BASE);
        self.keyed(lease, needs)
    }

    /// For a command that reaches the egress proxy.
    pub fn online(lease: &Lease, command: &[String], needs: &Needs, blobs: &Blobs) -> Self {
        let mut plan = Self::new(lease, command, &needs.toolchain, blobs);
        plan.spec.listen = Some(crate::egress::PORT);
        plan.spec
            .env
            .insert("ANTEROOM_REGISTRY".into(), format!("http://127.0.0.1:{}/", crate::egress::PORT));
        plan
    }

    fn keyed(self, lease: &Lease, needs: &Needs) -> Self {
        let (Lease { project, recipe, limits, .. }, Spec { command, env, .. }) = (lease, &self.spec);
        Self { key: Digest::of_json(&(project, recipe, limits, command, env, &needs.key)), ..self }
    }

    pub(super) fn new(lease: &Lease, command: &[String], toolchain: &Toolchain, blobs: &Blobs) -> Self {
        let mut env = toolchain.env.clone();
        env.insert("HOME".into(), sandbox::HOME.into());
        env.extend(lease.recipe.env.clone());
        let mut folder = PathBuf::from_iter([sandbox::WORK, TREE]);
        folder.extend(lease.root.path().map(native));
        let spec = Spec {
            limits: lease.limits.clone(),
            mounts: toolchain.mounts.clone(),
            env,
            folder,
            command: command.to_vec(),
            ..Spec::default()
        };
        let (scripts, in_use) = (lease.recipe.scripts.clone(), Vec::from_iter(toolchain.in_use.clone()));
        Self {
            key: toolchain.digest.clone(),
            warm: false,
            warm_bytes: lease.recipe.warm_bytes,
            spec,
            scripts,
            blobs: blobs.clone(),
            in_use,
        }
    }
}
