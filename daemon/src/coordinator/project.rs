//! A project at work: its row, with the mirror, policy and recipe that follow from it.

use std::{
    collections::HashMap,
    sync::{Arc, RwLock},
};

use anteroom_gitops::{Base, JobRepo, Mirror, Snapshot, Target};
use anteroom_hooks::Policy;
use anteroom_runner::recipe::{self, Preset};
use anteroom_schema::{JobId, ObjectId, ProjectName, Result, recipe::Recipe};
use quick_cache::sync::Cache;

use super::{Coordinator, blocking, not_found};
use crate::{
    data::DataFolder,
    store::{Commit, ProjectRow},
};

pub(super) struct Project {
    pub row: ProjectRow,
    pub mirror: Mirror,
    pub policy: Policy,
    preset: &'static Preset,
    /// The preset as fitted to each base tree.
    recipes: Cache<ObjectId, Arc<Recipe>>,
    data: DataFolder,
}

/// A mirror has one owner, so a project is opened once and kept.
#[derive(Default)]
pub(super) struct OpenProjects {
    open: RwLock<HashMap<ProjectName, Arc<Project>>>,
    pub opening: tokio::sync::Mutex<()>,
}

impl Coordinator {
    pub(super) async fn project(&self, name: &ProjectName) -> Result<Arc<Project>> {
        if let Some(project) = self.projects.get(name) {
            return Ok(project);
        }
        let _opening = self.projects.opening.lock().await;
        if let Some(project) = self.projects.get(name) {
            return Ok(project);
        }
        let (row, git, data) = (self.project_row(name).await?, self.git.clone(), self.data.clone());
        let open = blocking(move || {
            let target = Target::open(&git, &data.path().join(&row.repo), Some(&row.branch))?;
            let mirror = Mirror::open(&data.mirror(&row.name), &target)?;
            Project::new(row, mirror, data)
        });
        Ok(self.projects.insert(open.await?))
    }

    /// Needs no target, so it works for a project whose repository has gone.
    pub(super) async fn project_row(&self, name: &ProjectName) -> Result<ProjectRow> {
        self.store.project(name).await?.ok_or_else(|| not_found("project", name))
    }
}

impl Project {
    pub fn new(row: ProjectRow, mirror: Mirror, data: DataFolder) -> Result<Self> {
        let (preset, policy) = rules(&row)?;
        Ok(Self { row, mirror, policy, preset, recipes: Cache::new(16), data })
    }

    /// The mirror's copy of the target's tip.
    pub fn base(&self) -> Result<Base> {
        self.mirror.update(&self.policy, &drop)
    }

    pub fn recipe(&self, base: &Base) -> Result<Arc<Recipe>> {
        let fit = || self.preset.fit(&self.row.root, |path| self.mirror.read(base, path)).map(Arc::new);
        self.recipes.get_or_insert_with(&base.tree, fit)
    }

    pub fn repository(&self, job: &JobId) -> JobRepo {
        JobRepo::at(&self.mirror, &self.data.job(&self.row.name, job))
    }

    pub fn snapshot(&self, job: &JobId, commit: &Commit) -> Snapshot {
        self.repository(job).snapshot(&commit.base, &commit.id)
    }
}

/// The preset and policy that a project's config gives; an error if the config is not sound.
pub(super) fn rules(row: &ProjectRow) -> Result<(&'static Preset, Policy)> {
    row.config.check()?;
    let preset = recipe::preset(row.recipe())?;
    // The gate's rules must not depend on any tree, so the preset is fitted to an empty one.
    let recipe = preset.fit(&row.root, |_| Ok(None))?;
    Ok((preset, Policy::new(&row.root, &recipe, &row.config)?))
}

impl OpenProjects {
    pub fn insert(&self, project: Project) -> Arc<Project> {
        let project = Arc::new(project);
        self.open.write().unwrap().insert(project.row.name.clone(), Arc::clone(&project));
        project
    }

    pub fn remove(&self, name: &ProjectName) {
        self.open.write().unwrap().remove(name);
    }

    fn get(&self, name: &ProjectName) -> Option<Arc<Project>> {
        self.open.read().unwrap().get(name).cloned()
    }
}
