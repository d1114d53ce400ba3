//! Makes a module for a developer's own checkout, with the engine and the sandbox that a job's gets.

use std::{collections::HashMap, path::Path};

use anteroom_schema::{
    Code, Context, Digest, Error, Folder, LeaseId, ObjectId, RepoPath, Result,
    build::Progress,
    config::ProjectConfig,
    module::{Module, NewScaffold},
    recipe::Recipe,
    worker::{File, Lease, Manifest},
};

use super::{Files, Solution};
use crate::{
    Environment,
    build::{
        Engine,
        scaffold::{Written, scaffold_reads},
    },
    recipe,
    supply::{Supply, local_lease},
};

pub struct Checkout<'a> {
    pub files: &'a dyn Files,
    pub root: &'a Folder,
    pub config: &'a ProjectConfig,
}

/// What a scaffold would write. Nothing of the checkout has changed yet.
pub struct Made {
    pub module: Module,
    /// The module's files, from its folder.
    pub files: Vec<(RepoPath, Vec<u8>)>,
    pub edits: Vec<Edit>,
    /// Files that the template put outside the module.
    pub strays: Vec<RepoPath>,
}

/// Of the host or the solution.
pub struct Edit {
    pub path: RepoPath,
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

/// The checkout as it would be.
struct Afterwards<'a>(&'a dyn Files, &'a Written);

#[derive(Default)]
struct Given {
    manifest: Manifest,
    contents: HashMap<ObjectId, Vec<u8>>,
}

impl Checkout<'_> {
    pub fn recipe(&self) -> Result<Recipe> {
        let Self { files, root, config } = *self;
        let choice = config.recipe.clone().map_or_else(|| recipe::detect(root, files).map(Into::into), Ok)?;
        recipe::choose(&choice)?.fit_to(root, &config.modules, files)
    }

    /// Neither the sandbox nor the cache gets a file that `hides` picks.
    pub async fn scaffold(
        &self,
        name: &str,
        wish: &NewScaffold,
        hides: impl Fn(&RepoPath, &[u8]) -> bool,
        cache: &Path,
        environment: Environment,
    ) -> Result<Made> {
        let Self { files, root, config } = *self;
        let recipe = self.recipe()?;
        super::check_config(&config.modules, &recipe)?;
        let solution = Solution::of(&recipe, root, files)?;
        let order = solution.order(&config.modules, name, wish)?;
        let (module, entries) = (order.module.clone(), [solution.host.clone(), solution.file.clone()]);
        let name = "checkout".parse().expect("a project's name");
        let lease = Lease { scaffold: Some(order), ..local_lease(&name, root, config, recipe.clone())? };

        let mut given = Given::default();
        for path in
            files.list()?.into_iter().chain(entries.clone()).filter(|path| scaffold_reads(&lease, path))
        {
            let content = files.read(&path)?.ok_or("it has just gone").context(format!("read {path}"))?;
            if hides(&path, &content) {
                if entries.contains(&path) {
                    let detail = format!("{path} is hidden, or lies behind a symbolic link");
                    let hint = "Name the file itself in `[modules]`, and take it off `policy.hidden`.";
                    return Err(Error::new(Code::InvalidConfig, detail, hint));
                }
                continue;
            }
            let blob: ObjectId = Digest::of(&content).as_str().parse()?;
            given
                .manifest
                .insert(path, File { blob: blob.clone(), size: content.len() as u64, executable: false });
            given.contents.insert(blob, content);
        }
        let engine = Engine::new(cache, environment)?;
        let build = engine.build(&given, &lease);
        let (tree, needs) = build.prepare().await?;
        let written = build.scaffold(&tree, &needs.toolchain).await?;
        let violations = Solution::of(&recipe, root, &Afterwards(files, &written))?.check(&module)?;
        if let Some(violation) = violations.first() {
            return Err(Error::new(Code::BuildsFailed, violation.to_string(), ""));
        }

        let mut made = Made { module, files: Vec::new(), edits: Vec::new(), strays: Vec::new() };
        for (path, new) in written {
            match made.module.folder().strip(&path) {
                Some(below) => made.files.push((below, new)),
                None if entries.contains(&path) => made.edits.push(Edit {
                    old: given.contents[&given.manifest[&path].blob].clone(),
                    new,
                    path,
                }),
                None => made.strays.push(path),
            }
        }
        Ok(made)
    }
}

impl Files for Afterwards<'_> {
    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        self.1.get(path).map_or_else(|| self.0.read(path), |content| Ok(Some(content.clone())))
    }

    fn list(&self) -> Result<Vec<RepoPath>> {
        Ok(self.0.list()?.into_iter().chain(self.1.keys().cloned()).collect())
    }
}

impl Supply for Given {
    async fn base(&self, _: &LeaseId) -> Result<Manifest> {
        Ok(self.manifest.clone())
    }

    async fn contents(&self, _: &LeaseId, blobs: Vec<ObjectId>) -> Result<Vec<Vec<u8>>> {
        Ok(blobs.iter().map(|blob| self.contents[blob].clone()).collect())
    }

    async fn show(&self, _: &LeaseId, _: Option<Progress>) -> Result<()> {
        Ok(())
    }
}
