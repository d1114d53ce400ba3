//! Adding a project: opening or creating its target, the first mirror, and the config that follows from it.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anteroom_gitops::{Mirror, Target};
use anteroom_runner::{disk, template};
use anteroom_schema::{
    Code, Error, MirrorId, ProjectName, Result,
    access::{Caller, Operation},
    api::{self, NewProject},
    build::Progress,
};

use crate::{
    coordinator::{
        Coordinator, blocking, now,
        projects::{config_text, detect_recipe, project::Rules},
    },
    data::DataFolder,
    store::{ProjectRow, Repo},
};

impl Coordinator {
    pub async fn add_project(self: &Arc<Self>, caller: &Caller, new: NewProject) -> Result<api::Project> {
        let name = new.name.clone();
        let lock = self.project_locks.exclusive(name.clone()).await;
        if self.store.project(&name).await?.is_some() {
            let detail = format!("there is a project {name} already");
            return Err(Error::new(Code::AlreadyExists, detail, "Choose another name."));
        }
        let mut made = vec![self.data.project(&name)];
        let own_target = self.data.path().join(DataFolder::own_target(&name));
        made.extend(Some(own_target).filter(|target| !target.exists()));

        let coordinator = Arc::clone(self);
        let add = async {
            let (row, id, mirror) = blocking(move || coordinator.mirror_new(new)).await?;
            self.save_project(Some(caller), Operation::AddProject, &config_text(&row), row).await?;
            self.keep_target(&name, mirror.target());
            self.projects.keep_mirror(&name, &id, &mirror);
            Ok(())
        };
        let added: Result<()> = add.await;
        self.first_mirrors.lock().unwrap().remove(&name);
        if let Err(error) = added {
            blocking(move || made.iter().try_for_each(|folder| disk::remove(folder))).await.ok();
            return Err(error);
        }
        drop(lock);
        self.build_base(caller, &name).await
    }

    pub fn project_progress(&self, name: &ProjectName) -> Option<Progress> {
        self.first_mirrors.lock().unwrap().get(name).cloned()
    }

    /// Opens or creates the target, mirrors it, and completes the config from what it holds.
    fn mirror_new(&self, new: NewProject) -> Result<(ProjectRow, MirrorId, Mirror)> {
        // A daemon that died while adding a project of this name may have mirrored something else here.
        disk::remove(&self.data.project(&new.name))?;
        let (repo, target) = self.target_for(&new)?;
        let mut row = ProjectRow {
            name: new.name,
            repo,
            branch: target.branch().into(),
            root: new.root.unwrap_or_else(|| target.root().clone()),
            config: new.config.unwrap_or_default(),
            mirrors: BTreeMap::new(),
            base_build: None,
            created_at: now(),
        };
        if let Some(name) = &new.template {
            row.config.dependencies.allow.splice(0..0, template::named(name)?.config().dependencies.allow);
        }
        let id = row.start_mirror(target.branch());
        let Rules { mut row, policy, .. } = Rules::new(row)?;
        let mut mirror = Mirror::open(&self.data.mirror(&row.name, &id), &target)?;
        let progress = |progress| drop(self.first_mirrors.lock().unwrap().insert(row.name.clone(), progress));
        let mut base = mirror.update(&policy, &progress)?;
        mirror.fingerprint(&base, &row.root)?;
        if row.config.recipe.is_none() {
            row.config.recipe = Some(detect_recipe(&row, &mirror, &base)?);
        }
        let Rules { mut row, policy, .. } = Rules::new(row)?;
        // The recipe may hide more, and whatever a mirror has ever held can be fetched.
        if mirror.newly_hidden(&policy)?.is_some() {
            drop(mirror);
            disk::remove(&self.data.mirror(&row.name, &id))?;
            mirror = Mirror::open(&self.data.mirror(&row.name, &id), &target)?;
            base = mirror.update(&policy, &|_| ())?;
        }
        // The operator's own patterns come last, so that they win.
        row.config.policy.writable.splice(0..0, mirror.suggest_writable(&base, &policy)?);
        Ok((row, id, mirror))
    }

    fn target_for(&self, new: &NewProject) -> Result<(Repo, Target)> {
        let invalid = |detail: &str, hint: &str| Err(Error::new(Code::InvalidRequest, detail, hint));
        let branch = new.branch.as_deref();
        match (&new.repo, &new.template) {
            (Some(url), None) if Target::is_url(url) => {
                let target = Target::open_remote(&self.git, url, branch, &self.data.remote(&new.name, None))?;
                Ok((Repo::Url(url.clone()), target))
            }
            (Some(repo), None) if Path::new(repo).is_absolute() => {
                let target = Target::open(&self.git, Path::new(repo), branch)?;
                Ok((Repo::Path(target.path().into()), target))
            }
            (Some(repo), None) => invalid(
                &format!("`repo` is {repo:?}, which is neither an absolute path nor a URL"),
                "Give the full path of a repository on the daemon's machine, or the URL that you clone it by.",
            ),
            (None, Some(_)) if branch.is_some_and(|branch| branch != "main") => {
                invalid("a template's branch is `main`", "Leave `branch` out.")
            }
            (None, Some(name)) => {
                let (files, repo) = (template::named(name)?.files(), DataFolder::own_target(&new.name));
                let message = format!("Start from the {name} template");
                let target = Target::create(&self.git, &self.data.path().join(&repo), &files, &message)?;
                Ok((Repo::Path(repo), target))
            }
            _ => invalid("a project needs `repo` or `template`, and not both", "Give one of them."),
        }
    }
}
