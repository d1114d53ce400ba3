//! A project at work: the rules that follow from its row, and its targets and mirrors, each opened once.

use std::{
    collections::HashMap,
    ops::Deref,
    sync::{Arc, RwLock},
};

use anteroom_gitops::{Base, JobRepo, Mirror, Snapshot, Target, Watch};
use anteroom_hooks::Policy;
use anteroom_runner::{
    modules,
    recipe::{self, Preset},
};
use anteroom_schema::{JobId, MirrorId, ObjectId, ProjectName, Result, recipe::Recipe};
use quick_cache::sync::Cache;

use crate::{
    coordinator::{Coordinator, blocking, chores::Chore, jobs::modules::Tree, not_found},
    data::DataFolder,
    store::{Commit, JobRow, ProjectRow, Repo},
};

/// A project's row, compiled. It needs no target, so it works for a project whose repository has gone.
pub(in crate::coordinator) struct Rules {
    pub row: ProjectRow,
    pub policy: Policy,
    preset: Arc<Preset>,
    /// The preset as fitted to each base tree.
    recipes: Cache<ObjectId, Arc<Recipe>>,
}

/// A project's rules with one of its mirrors.
#[derive(Clone)]
pub(in crate::coordinator) struct Project {
    pub rules: Arc<Rules>,
    pub mirror: Mirror,
    pub mirror_id: MirrorId,
    pub data: DataFolder,
}

#[derive(Default)]
pub(in crate::coordinator) struct OpenProjects {
    open: RwLock<HashMap<ProjectName, Opened>>,
    /// A mirror and a remote's cache each have one owner, so they are opened one at a time.
    opening: crate::coordinator::locks::Locks<ProjectName>,
}

struct Opened {
    rules: Arc<Rules>,
    targets: HashMap<String, (Target, Option<Watch>)>,
    mirrors: HashMap<MirrorId, Mirror>,
}

impl Coordinator {
    pub(in crate::coordinator) async fn rules(&self, name: &ProjectName) -> Result<Arc<Rules>> {
        let known = || self.projects.find(name, |opened| Some(Arc::clone(&opened.rules)));
        if let Some(rules) = known() {
            return Ok(rules);
        }
        let _opening = self.projects.opening.exclusive(name.clone()).await;
        if let Some(rules) = known() {
            return Ok(rules);
        }
        let row = self.store.project(name).await?.ok_or_else(|| not_found("project", name))?;
        Ok(self.projects.insert(blocking(|| Rules::new(row)).await?))
    }

    /// With the mirror that the job's head borrows from.
    pub(in crate::coordinator) async fn project_of(&self, job: &JobRow) -> Result<Project> {
        self.project_at(&job.project, &job.head()?.mirror).await
    }

    pub(in crate::coordinator) async fn project_at(
        &self,
        name: &ProjectName,
        id: &MirrorId,
    ) -> Result<Project> {
        let rules = self.rules(name).await?;
        let known = || self.projects.find(name, |opened| opened.mirrors.get(id).cloned());
        let mirror = match known() {
            Some(mirror) => mirror,
            None => {
                let row = rules.row.mirrors.get(id).ok_or_else(|| not_found("mirror", id))?;
                let (target, folder) = (self.target(name, &row.branch).await?, self.data.mirror(name, id));
                let _opening = self.projects.opening.exclusive(name.clone()).await;
                let mirror = match known() {
                    Some(mirror) => mirror,
                    None => blocking(move || Mirror::open(&folder, &target)).await?,
                };
                self.projects.keep_mirror(name, id, &mirror);
                mirror
            }
        };
        Ok(Project { rules, mirror, mirror_id: id.clone(), data: self.data.clone() })
    }

    pub(in crate::coordinator) async fn target(&self, name: &ProjectName, branch: &str) -> Result<Target> {
        let known = || self.projects.find(name, |opened| Some(opened.targets.get(branch)?.0.clone()));
        if let Some(target) = known() {
            return Ok(target);
        }
        let rules = self.rules(name).await?;
        let _opening = self.projects.opening.exclusive(name.clone()).await;
        if let Some(target) = known() {
            return Ok(target);
        }
        let (git, data, branch) = (self.git.clone(), self.data.clone(), branch.to_owned());
        let target = blocking(move || match &rules.row.repo {
            Repo::Path(path) => Target::open(&git, &data.path().join(path), Some(&branch)),
            Repo::Url(url) => {
                let cache =
                    data.remote(&rules.row.name, Some(&*branch).filter(|branch| *branch != rules.row.branch));
                Target::open_remote(&git, url, Some(&branch), &cache)
            }
        });
        let target = target.await?;
        self.keep_target(name, &target);
        Ok(target)
    }

    /// The watch is only a hint, so a machine that has run out of them still works.
    pub(in crate::coordinator) fn keep_target(&self, name: &ProjectName, target: &Target) {
        let (chores, moved) = (self.chores.clone(), Chore::TargetMoved(name.clone(), target.branch().into()));
        let watch = target.watch(move || chores.add(moved.clone()));
        let watch = watch
            .inspect_err(|error| tracing::warn!(project = %name, %error, "cannot watch the target"))
            .ok();
        self.projects
            .change(name, |opened| opened.targets.insert(target.branch().into(), (target.clone(), watch)));
    }

    /// `commit` removes its row. No lookup can bring the project back in between.
    pub(in crate::coordinator) async fn close_project(
        &self,
        name: &ProjectName,
        commit: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let _opening = self.projects.opening.exclusive(name.clone()).await;
        commit.await?;
        self.projects.open.write().unwrap().remove(name);
        Ok(())
    }
}

impl Rules {
    /// An error if the config is not sound.
    pub fn new(row: ProjectRow) -> Result<Self> {
        row.config.check()?;
        let preset = recipe::choose(row.config.recipe.as_ref().unwrap_or(&"none".into()))?;
        // The gate's rules must not depend on any tree, so the preset is fitted to an empty one.
        let recipe = preset.fit(&row.root, |_| Ok(None))?;
        let policy = Policy::new(&row.root, &recipe, &row.config)?;
        if row.config.recipe.is_some() {
            modules::check_config(&row.config.modules, &recipe)?;
        }
        Ok(Self { row, policy, preset, recipes: Cache::new(16) })
    }
}

impl Project {
    pub fn recipe(&self, base: &Base) -> Result<Arc<Recipe>> {
        let ProjectRow { root, config, .. } = &self.row;
        let fit =
            || self.preset.fit_to(root, &config.modules, &Tree(self.mirror.listing(base))).map(Arc::new);
        self.recipes.get_or_insert_with(&base.tree, fit)
    }

    pub fn repository(&self, job: &JobId) -> JobRepo {
        JobRepo::at(&self.mirror, &self.data.job(&self.row.name, &self.mirror_id, job))
    }

    pub fn snapshot(&self, job: &JobId, commit: &Commit) -> Snapshot {
        self.repository(job).snapshot(&commit.base, &commit.id).with_exceptions(commit.exceptions.clone())
    }

    pub fn head(&self, job: &JobRow) -> Result<Snapshot> {
        Ok(self.snapshot(&job.id, job.head()?))
    }
}

impl Deref for Project {
    type Target = Rules;

    fn deref(&self) -> &Rules {
        &self.rules
    }
}

impl OpenProjects {
    pub fn insert(&self, rules: Rules) -> Arc<Rules> {
        let rules = Arc::new(rules);
        let fresh = || Opened { rules: Arc::clone(&rules), targets: HashMap::new(), mirrors: HashMap::new() };
        let mut open = self.open.write().unwrap();
        let opened = open.entry(rules.row.name.clone()).or_insert_with(fresh);
        opened.mirrors.retain(|id, _| !rules.row.is_retired(id));
        opened.targets.retain(|branch, _| rules.row.mirrors.values().any(|mirror| mirror.branch == *branch));
        opened.rules = Arc::clone(&rules);
        rules
    }

    pub fn keep_mirror(&self, name: &ProjectName, id: &MirrorId, mirror: &Mirror) {
        self.change(name, |opened| opened.mirrors.insert(id.clone(), mirror.clone()));
    }

    fn find<T>(&self, name: &ProjectName, pick: impl FnOnce(&Opened) -> Option<T>) -> Option<T> {
        self.open.read().unwrap().get(name).and_then(pick)
    }

    fn change<T>(&self, name: &ProjectName, change: impl FnOnce(&mut Opened) -> T) {
        self.open.write().unwrap().get_mut(name).map(change);
    }
}
