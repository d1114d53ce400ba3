//! Gets a session the toolchain and the dependency layer that a build of its job would get, from the same engine
//! and cache. A checkout stands in for the daemon.

use std::{collections::HashMap, path::Path};

use anteroom_schema::{
    Code, Context, Error, LeaseId, ObjectId, Result,
    api::{FileEntry, Project},
    build::Progress,
    worker::{File, Lease, Manifest},
};

use crate::{
    Environment,
    build::{Engine, plan::Plan},
    modules::{Files, OnDisk},
    recipe,
    supply::{Supply, local_lease},
};

/// A fresh checkout on the host, which no author has written to.
pub struct Checkout<'a> {
    pub project: &'a Project,
    pub files: Vec<FileEntry>,
    pub folder: &'a Path,
    /// Hears how far an install has come.
    pub progress: &'a (dyn Fn(Option<Progress>) + Sync),
}

impl Checkout<'_> {
    /// With the name of the layer's folders, if there is a layer.
    pub(super) async fn plan(
        &self,
        cache: &Path,
        environment: &Environment,
    ) -> Result<(Plan, Option<String>)> {
        let (engine, lease) = (Engine::new(cache, environment.clone())?, self.lease()?);
        let build = engine.build(self, &lease);
        let (_, needs) = build.prepare().await?;
        let plan = build.plan(&needs, &[]).await.map_err(|error| match error.code {
            Code::BuildsFailed => Error {
                hint: "Check the project's manifests, and the registry that `anteroom doctor` names.".into(),
                ..error
            },
            _ => error,
        })?;
        let install = &lease.recipe.install;
        Ok((plan, (!install.command.is_empty()).then(|| install.folder.clone())))
    }

    fn lease(&self) -> Result<Lease> {
        let Project { name, root, config, recipe, .. } = self.project;
        let preset = recipe::choose(config.recipe.as_ref().unwrap_or(&recipe.as_str().into()))?;
        local_lease(name, root, config, preset.fit_to(root, &config.modules, &self.on_disk())?)
    }

    fn on_disk(&self) -> OnDisk<'_> {
        OnDisk { top: self.folder, paths: self.files.iter().map(|entry| entry.path.clone()).collect() }
    }
}

impl Supply for Checkout<'_> {
    async fn base(&self, _: &LeaseId) -> Result<Manifest> {
        let file = |entry: &FileEntry| File {
            blob: entry.blob_id.clone(),
            size: entry.size_bytes,
            executable: entry.executable,
        };
        Ok(self.files.iter().map(|entry| (entry.path.clone(), file(entry))).collect())
    }

    async fn contents(&self, _: &LeaseId, blobs: Vec<ObjectId>) -> Result<Vec<Vec<u8>>> {
        let paths: HashMap<_, _> = self.files.iter().map(|entry| (&entry.blob_id, &entry.path)).collect();
        let files = self.on_disk();
        let content = |blob| files.read(paths[blob])?.ok_or("it is missing").context("read a manifest");
        blobs.iter().map(content).collect()
    }

    async fn show(&self, _: &LeaseId, progress: Option<Progress>) -> Result<()> {
        (self.progress)(progress);
        Ok(())
    }
}
