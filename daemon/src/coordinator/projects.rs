//! Adding, configuring and removing projects.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use anteroom_gitops::{Base, Mirror, Target};
use anteroom_runner::{recipe, template};
use anteroom_schema::{
    Code, Context, Error, ProjectName, Result,
    access::{Caller, Operation, Role},
    api::{self, AuditEvent, NewProject, Page, Paging},
    build::{BuildKind, Progress},
    config::ProjectConfig,
};

use super::{
    Coordinator, audit, blocking, not_found, now,
    project::{Project, rules},
    transition::{Writes, new_build},
};
use crate::{data::DataFolder, store::ProjectRow};

impl Coordinator {
    pub async fn add_project(self: &Arc<Self>, caller: &Caller, new: NewProject) -> Result<api::Project> {
        let name = new.name.clone();
        let _lock = self.project_locks.exclusive(name.clone()).await;
        if self.store.project(&name).await?.is_some() {
            let detail = format!("there is a project {name} already");
            return Err(Error::new(Code::AlreadyExists, detail, "Choose another name."));
        }
        let mut made = vec![self.data.project(&name)];
        let own_target = self.data.path().join(DataFolder::own_target(&name));
        made.extend(Some(own_target).filter(|target| !target.exists()));

        let coordinator = Arc::clone(self);
        let added = async {
            let project = blocking(move || coordinator.mirror_new(new)).await?;
            self.save_project(caller, Operation::AddProject, project).await
        };
        let added = added.await;
        self.first_mirrors.lock().unwrap().remove(&name);
        if added.is_err() {
            blocking(move || made.iter().try_for_each(|folder| remove_folder(folder))).await.ok();
        }
        self.build_base(caller, added?).await
    }

    pub fn project_progress(&self, name: &ProjectName) -> Option<Progress> {
        self.first_mirrors.lock().unwrap().get(name).cloned()
    }

    pub async fn configure_project(
        &self,
        caller: &Caller,
        name: &ProjectName,
        config: ProjectConfig,
    ) -> Result<api::Project> {
        let _lock = self.project_locks.exclusive(name.clone()).await;
        let (old, data) = (self.project(name).await?, self.data.clone());
        let reconfigure = blocking(move || {
            let mut row = ProjectRow { config, ..old.row.clone() };
            let (_, policy) = rules(&row)?;
            if let Some(path) = old.mirror.newly_hidden(&policy)? {
                return Err(Error::new(
                    Code::Unsupported,
                    format!("this config hides {path}, which the project's jobs can already see"),
                    "Remove the project and add it again with this config: that starts a fresh mirror.",
                ));
            }
            // Nothing may enter the mirror under the new policy before that policy is saved.
            detect_recipe(&mut row, &old.mirror, &old.base()?)?;
            Project::new(row, old.mirror.clone(), data)
        });
        let project = self.save_project(caller, Operation::ConfigureProject, reconfigure.await?).await?;
        self.build_base(caller, project).await
    }

    pub async fn remove_project(&self, caller: &Caller, name: &ProjectName) -> Result<()> {
        let _lock = self.project_locks.exclusive(name.clone()).await;
        let row = self.project_row(name).await?;
        if let open @ 1.. = self.store.count_open_jobs(name, None).await? {
            let hint =
                format!("Approve or discard each one; `anteroom job list --project {name}` lists them.");
            return Err(Error::new(Code::InUse, format!("the project {name} has open jobs: {open}"), hint));
        }
        if let Some(build) = &row.base_build {
            self.cancel_build(caller, build).await?;
        }
        let _opening = self.projects.opening.lock().await;
        let event = AuditEvent {
            project: Some(row.name),
            ..audit::event(Some(caller), Operation::RemoveProject, "")
        };
        self.store.commit(ProjectRow::delete(name).into_iter().chain([event.into()])).await?;
        self.projects.remove(name);
        self.tokens.remove_project(name);
        let folder = self.data.project(name);
        blocking(move || remove_folder(&folder)).await
    }

    pub async fn get_project(&self, caller: &Caller, name: &ProjectName) -> Result<api::Project> {
        check_sees(caller, name)?;
        Ok(self.show_project(caller, self.project_row(name).await?))
    }

    pub async fn list_projects(&self, caller: &Caller, paging: &Paging) -> Result<Page<api::Project>> {
        Ok(self
            .store
            .projects(caller.project.as_ref(), paging)
            .await?
            .map(|row| self.show_project(caller, row)))
    }

    /// Opens or creates the target, mirrors it, and completes the config from what it holds.
    fn mirror_new(&self, new: NewProject) -> Result<Project> {
        let (repo, target) = self.target_for(&new)?;
        let mut row = ProjectRow {
            name: new.name,
            repo,
            branch: target.branch().into(),
            root: new.root.unwrap_or_else(|| target.root().clone()),
            config: new.config.unwrap_or_default(),
            base_build: None,
            created_at: now(),
        };
        let (_, policy) = rules(&row)?;
        // A daemon that died while adding a project of this name may have mirrored something else here.
        remove_folder(&self.data.project(&row.name))?;
        let mirror = Mirror::open(&self.data.mirror(&row.name), &target)?;
        let progress = |progress| drop(self.first_mirrors.lock().unwrap().insert(row.name.clone(), progress));
        let base = mirror.update(&policy, &progress)?;
        mirror.fingerprint(&base, &row.root)?;
        detect_recipe(&mut row, &mirror, &base)?;
        // The operator's own patterns come last, so that they win.
        let further = mirror.suggest_writable(&base, &rules(&row)?.1)?;
        row.config.policy.writable.splice(0..0, further);
        Project::new(row, mirror, self.data.clone())
    }

    fn target_for(&self, new: &NewProject) -> Result<(PathBuf, Target)> {
        let invalid = |detail: &str, hint: &str| Err(Error::new(Code::InvalidRequest, detail, hint));
        match (&new.repo, &new.template) {
            (Some(repo), None) if Path::new(repo).is_absolute() => {
                let target = Target::open(&self.git, Path::new(repo), new.branch.as_deref())?;
                Ok((target.path().into(), target))
            }
            (Some(repo), None) => invalid(
                &format!("`repo` is {repo:?}, which is not an absolute path"),
                "Give the full path of a repository on the daemon's machine. Clone a remote one first.",
            ),
            (None, Some(_)) if new.branch.as_ref().is_some_and(|branch| branch != "main") => {
                invalid("a template's branch is `main`", "Leave `branch` out.")
            }
            (None, Some(name)) => {
                let (files, repo) = (template::named(name)?.files(), DataFolder::own_target(&new.name));
                let message = format!("Start from the {name} template");
                let target = Target::create(&self.git, &self.data.path().join(&repo), &files, &message)?;
                Ok((repo, target))
            }
            _ => invalid("a project needs `repo` or `template`, and not both", "Give one of them."),
        }
    }

    async fn save_project(
        &self,
        caller: &Caller,
        operation: Operation,
        project: Project,
    ) -> Result<Arc<Project>> {
        let config = serde_json::to_string(&project.row.config).context("encode the config")?;
        let event = AuditEvent {
            project: Some(project.row.name.clone()),
            ..audit::event(Some(caller), operation, config)
        };
        self.store.commit([project.row.save(), event.into()]).await?;
        self.sites.forget();
        Ok(self.projects.insert(project))
    }

    /// Shows at once whether the config builds, and leaves the dependency layer ready for the first job.
    async fn build_base(&self, caller: &Caller, project: Arc<Project>) -> Result<api::Project> {
        let mut row = project.row.clone();
        let (base, kinds) = blocking(move || {
            project.base().and_then(|base| Ok((base.clone(), project.recipe(&base)?.builds())))
        })
        .await?;
        let mut writes = Writes::default();
        let build = kinds
            .contains(&BuildKind::Preview)
            .then(|| new_build(&row.name, None, base.into(), BuildKind::Preview));
        row.base_build = build.map(|build| writes.save_build(build).id);
        writes.push(row.save());
        self.commit_writes(writes, None).await?;
        Ok(self.show_project(caller, row))
    }

    fn show_project(&self, caller: &Caller, row: ProjectRow) -> api::Project {
        let admin = caller.role == Role::Admin;
        api::Project {
            id: row.name.clone(),
            repo: admin.then(|| self.data.path().join(&row.repo).display().to_string()),
            recipe: row.recipe().into(),
            git_url: format!("{}/git/projects/{}.git", self.origins.url(), row.name),
            base_build_id: row.base_build.filter(|_| admin),
            name: row.name,
            branch: row.branch,
            root: row.root,
            config: row.config,
            created_at: row.created_at,
        }
    }
}

pub(super) fn check_sees(caller: &Caller, name: &ProjectName) -> Result<()> {
    if caller.sees_project(name) { Ok(()) } else { Err(not_found("project", name)) }
}

fn detect_recipe(row: &mut ProjectRow, mirror: &Mirror, base: &Base) -> Result<()> {
    if row.config.recipe.is_none() {
        row.config.recipe = Some(recipe::detect(&row.root, |path| mirror.read(base, path))?.into());
    }
    Ok(())
}

fn remove_folder(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.context(format_args!("remove {}", folder.display())),
    }
}
