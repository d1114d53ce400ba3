//! Turns a request for packages into a manifest and a lock file, in a sandbox that sees only the manifests.

use std::{collections::BTreeMap, io::Read, path::Path};

use anteroom_schema::{Context, RepoPath, Result, packages::Package, worker::Outcome};
use serde::Deserialize;

use super::{
    Build,
    install::{Needs, matches},
    past_limit,
    tree::{Tree, native},
    workspace::{OUTPUT, SCRIPTS},
};
use crate::{blocking, sandbox::Files};

const BASE: &str = "base";
const READ: &str = "read the resolver's result";

#[derive(Deserialize)]
struct Resolved {
    files: BTreeMap<RepoPath, String>,
    added: Vec<Package>,
}

impl Build<'_> {
    pub(super) async fn resolve(&self, tree: &Tree, needs: &Needs) -> Result<Outcome> {
        let recipe = &self.lease.recipe;
        self.log.say("Resolving packages");
        let mut workspace = self.with_manifests(needs, &recipe.resolve.command).await?;
        let base = Tree { base: tree.base.clone(), changes: BTreeMap::new() };
        let base = base.select(|path| matches(&recipe.install.manifests, path));
        self.fetch(base.values().cloned().collect()).await?;

        let request = serde_json::to_vec(&self.lease.packages.clone().unwrap_or_default())
            .context("encode a request")?;
        let (files, blobs) = (workspace.files(), self.engine.blobs.clone());
        blocking(move || {
            for (path, file) in &base {
                files.write(&Path::new(BASE).join(native(path)), &blobs.read(file)?, false)?;
            }
            files.write(&Path::new(SCRIPTS).join("request.json"), &request, false)
        })
        .await?;

        self.online(&mut workspace, "The packages could not be added.", None).await?;
        let (files, limit) = (workspace.files(), self.lease.limits.artifact_bytes);
        let Resolved { files, added } = blocking(move || read(&files, limit)).await?;
        Ok(Outcome::Resolved { files, added })
    }
}

fn read(files: &Files, limit: u64) -> Result<Resolved> {
    let output = files.open_dir(Path::new(OUTPUT))?.ok_or("it left none").context(READ)?;
    // Opening a named pipe would wait for ever.
    let found = output.symlink_metadata("resolved.json").context(READ)?;
    found.is_file().then_some(()).ok_or("it is no file").context(READ)?;
    if found.len() > limit {
        return Err(past_limit("the manifest and lock file are larger than", "artifact_bytes", limit));
    }
    let mut text = Vec::new();
    output.open("resolved.json").and_then(|mut file| file.read_to_end(&mut text)).context(READ)?;
    serde_json::from_slice(&text).context(READ)
}
