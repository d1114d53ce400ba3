//! Configuring, showing and removing projects.

pub(super) mod adding;
pub(super) mod mirrors;
pub(super) mod project;

use anteroom_gitops::{Base, Mirror, Target};
use anteroom_runner::{disk, recipe};
use anteroom_schema::{
    Code, Error, ProjectName, Result,
    access::{Caller, Operation, Role},
    api::{self, AuditEvent, Page, Paging},
    build::BuildKind,
    config::ProjectConfig,
    recipe::RecipeChoice,
};

use super::{
    Coordinator,
    access::audit,
    blocking, not_found,
    projects::{mirrors::Fetch, project::Rules},
    transition::{Writes, new_build},
};
use crate::store::{Commit, ProjectRow, Repo, TokenRow};

impl Coordinator {
    /// With `only_check`, answers with the project as it would be, and changes nothing.
    pub async fn configure_project(
        &self,
        caller: &Caller,
        name: &ProjectName,
        mut config: ProjectConfig,
        only_check: bool,
    ) -> Result<api::Project> {
        if config.recipe.is_none() {
            let tip = self.follow_target(name, None, Fetch::No).await?;
            let detect = move || detect_recipe(&tip.project.row, &tip.project.mirror, &tip.base);
            config.recipe = Some(blocking(detect).await?);
        }
        let lock = self.project_locks.exclusive(name.clone()).await;
        let row = ProjectRow { config, ..self.rules(name).await?.row.clone() };
        let mut mirrors = Vec::new();
        for id in row.mirrors.keys().filter(|id| !row.is_retired(id)) {
            mirrors.push(self.project_at(name, id).await.map(|project| project.mirror));
        }
        let check = blocking(move || {
            let Rules { mut row, policy, .. } = Rules::new(row)?;
            // A mirror that cannot be looked into is taken to show too much.
            if !mirrors.into_iter().all(|mirror| mirror.and_then(|it| it.newly_hidden(&policy)) == Ok(None)) {
                row.retire_mirrors();
            }
            Ok(row)
        });
        let row = check.await?;
        if only_check {
            return Ok(self.show_project(caller, row));
        }
        self.save_project(Some(caller), Operation::ConfigureProject, &config_text(&row), row).await?;
        drop(lock);
        self.replay_jobs(name).await?;
        self.build_base(caller, name).await
    }

    pub async fn remove_project(&self, caller: &Caller, name: &ProjectName) -> Result<()> {
        let _lock = self.project_locks.exclusive(name.clone()).await;
        self.rules(name).await?;
        let _no_backup = self.data.may_remove()?;
        if let open @ 1.. = self.store.count_open_jobs(name, None).await? {
            let hint =
                format!("Approve or discard each one; `anteroom job list --project {name}` lists them.");
            return Err(Error::new(Code::InUse, format!("the project {name} has open jobs: {open}"), hint));
        }
        for build in self.store.unfinished_builds(None).await?.iter().filter(|build| build.project == *name) {
            self.cancel_build(caller, &build.id).await?;
        }
        let event = AuditEvent {
            project: Some(name.clone()),
            ..audit::event(Some(caller), Operation::RemoveProject, "")
        };
        // No token may open a later project of the same name.
        let changing = self.tokens.changing.lock().await;
        let tokens = self.tokens.without_project(name);
        let writes = Vec::from_iter(tokens.iter().map(TokenRow::save).chain(ProjectRow::delete(name)));
        self.close_project(name, self.store.commit(writes.into_iter().chain([event.into()]))).await?;
        tokens.into_iter().for_each(|token| self.tokens.insert(token));
        self.owners.forget(name);
        drop(changing);
        self.servers.follow_project(name, None);
        self.sites.forget();
        let folder = self.data.project(name);
        blocking(move || disk::remove(&folder)).await
    }

    pub async fn get_project(&self, caller: &Caller, name: &ProjectName) -> Result<api::Project> {
        check_sees(caller, name)?;
        Ok(self.show_project(caller, self.rules(name).await?.row.clone()))
    }

    pub async fn list_projects(&self, caller: &Caller, paging: &Paging) -> Result<Page<api::Project>> {
        Ok(self.store.projects(caller.reach.names(), paging).await?.map(|row| self.show_project(caller, row)))
    }

    /// The caller holds the project's lock.
    pub(super) async fn save_project(
        &self,
        actor: Option<&Caller>,
        action: impl ToString,
        detail: &str,
        row: ProjectRow,
    ) -> Result<()> {
        let mut writes = Writes::default();
        writes.push(AuditEvent { project: Some(row.name.clone()), ..audit::event(actor, action, detail) });
        self.commit_project(row, writes).await
    }

    pub(super) async fn commit_project(&self, row: ProjectRow, mut writes: Writes) -> Result<()> {
        let rules = blocking(|| Rules::new(row)).await?;
        writes.push(rules.row.save());
        self.commit_writes(writes, None).await?;
        let rules = self.projects.insert(rules);
        self.sites.forget();
        self.servers.follow_project(&rules.row.name, Some(&rules.row));
        Ok(())
    }

    /// Shows at once whether the config builds, and leaves the dependency layer ready for the first job.
    pub(super) async fn build_base(&self, caller: &Caller, name: &ProjectName) -> Result<api::Project> {
        let (project, tip) = self.follow_target(name, None, Fetch::No).await?.release();
        let base = Commit::of_base(&tip, &project.mirror_id);
        let kinds = blocking(move || Ok(project.recipe(&tip)?.builds())).await?;
        let build =
            kinds.contains(&BuildKind::Preview).then(|| new_build(name, None, base, BuildKind::Preview));

        let _lock = self.project_locks.exclusive(name.clone()).await;
        let (row, mut writes) = (self.rules(name).await?.row.clone(), Writes::default());
        let base_build = build.map(|build| writes.save_build(build).id);
        if base_build != row.base_build {
            self.commit_project(ProjectRow { base_build, ..row }, writes).await?;
        }
        self.get_project(caller, name).await
    }

    fn show_project(&self, caller: &Caller, mut row: ProjectRow) -> api::Project {
        let admin = caller.role == Role::Admin;
        let recipe = row.recipe().into();
        if caller.role == Role::Owner {
            let ProjectConfig { landing, limits, .. } = std::mem::take(&mut row.config);
            // The pages need these two.
            row.config.landing.keep_snapshots = landing.keep_snapshots;
            row.config.limits.file_bytes = limits.file_bytes;
        } else if !admin {
            row.config.release = Default::default();
            // A pattern may be a hidden file's name. A negation names what is shown anyway.
            row.config.policy.hidden.retain(|pattern| pattern.starts_with('!'));
        }
        let repo = match &row.repo {
            Repo::Path(path) => self.data.path().join(path).display().to_string(),
            Repo::Url(url) => Target::display_url(url),
        };
        api::Project {
            id: row.name.clone(),
            repo: admin.then_some(repo),
            remote: matches!(row.repo, Repo::Url(_)),
            recipe,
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

pub(super) fn detect_recipe(row: &ProjectRow, mirror: &Mirror, base: &Base) -> Result<RecipeChoice> {
    recipe::detect(&row.root, &super::jobs::modules::Tree(mirror.listing(base))).map(RecipeChoice::from)
}

pub(super) fn config_text(row: &ProjectRow) -> String {
    // A release's variables may be secrets.
    serde_json::json!(ProjectConfig { release: Default::default(), ..row.config.clone() }).to_string()
}
