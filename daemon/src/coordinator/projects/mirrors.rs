//! Following a target. Its mirror moves on with it, until it would show what authors may no longer see: then it
//! is retired, with everything that rests on it, and a new one starts.

use anteroom_gitops::Base;
use anteroom_schema::{
    Code, MirrorId, ProjectName, Result,
    access::{Caller, Operation, Role},
    api::{self, LeftOut, Page, Paging},
};

use crate::{
    coordinator::{
        Coordinator, blocking,
        chores::Chore,
        locks::Shared,
        projects::{check_sees, project::Project},
        random,
        watch::Change,
    },
    store::{MirrorRow, ProjectRow},
};

/// A branch's mirror at the target's tip. While this is held, the project's config and mirrors stay as they are.
pub(in crate::coordinator) struct Tip {
    pub project: Project,
    pub base: Base,
    _keeps_project: Shared,
}

/// Whether to ask a remote target for news first.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::coordinator) enum Fetch {
    First,
    No,
}

impl Coordinator {
    /// `branch` is the project's own by default. The caller holds no lock.
    pub(in crate::coordinator) async fn follow_target(
        &self,
        name: &ProjectName,
        branch: Option<&str>,
        fetch: Fetch,
    ) -> Result<Tip> {
        loop {
            let keeps_project = self.project_locks.shared(name.clone()).await;
            let rules = self.rules(name).await?;
            let branch = branch.unwrap_or(&rules.row.branch);
            let current = rules.row.mirror_of(branch);
            if let Some(id) = current {
                let project = self.project_at(name, id).await?;
                let update = blocking(move || {
                    if fetch == Fetch::First {
                        project.mirror.target().fetch()?;
                    }
                    Ok((project.mirror.update(&project.policy, &drop)?, project))
                });
                match update.await {
                    Err(rewritten) if rewritten.code == Code::TargetChanged => (),
                    updated => {
                        return updated.map(|(base, project)| Tip {
                            project,
                            base,
                            _keeps_project: keeps_project,
                        });
                    }
                }
            }
            drop(keeps_project);
            self.replace_mirror(name, branch, current).await?;
        }
    }

    pub async fn fetch_target(&self, caller: &Caller, name: &ProjectName) -> Result<api::Project> {
        check_sees(caller, name)?;
        for mirror in self.rules(name).await?.row.mirrors.values().filter(|mirror| !mirror.retired) {
            // A follow-up's branch is usually deleted once it is merged, which is no fault.
            let fetched = self.fetch(name, &mirror.branch).await;
            if mirror.branch == self.rules(name).await?.row.branch {
                fetched?;
            }
        }
        self.get_project(caller, name).await
    }

    /// Starts new mirrors, so that no author can fetch what the target once had and has no more.
    pub async fn purge_project(&self, caller: &Caller, name: &ProjectName) -> Result<api::Project> {
        let lock = self.project_locks.exclusive(name.clone()).await;
        let mut row = self.rules(name).await?.row.clone();
        row.retire_mirrors();
        self.save_project(Some(caller), Operation::PurgeProject, "", row).await?;
        drop(lock);
        self.replay_jobs(name).await?;
        self.get_project(caller, name).await
    }

    pub async fn list_left_out(&self, name: &ProjectName, paging: &Paging) -> Result<Page<LeftOut>> {
        let Tip { project, base, .. } = self.follow_target(name, None, Fetch::No).await?;
        let all = blocking(move || project.mirror.left_out(&base)).await?;
        let mut rest = all.into_iter().filter(|(path, _)| Some(path) > paging.cursor.as_ref());
        let items = rest.by_ref().take(paging.size()).map(|(path, why)| {
            let reason = serde_json::json!(why).as_str().unwrap_or_default().into();
            LeftOut { path, reason, detail: why.to_string() }
        });
        let items: Vec<_> = items.collect();
        let next_cursor = rest.next().and(items.last()).map(|last| last.path.clone());
        Ok(Page { items, next_cursor })
    }

    pub(in crate::coordinator) async fn fetch(&self, name: &ProjectName, branch: &str) -> Result<()> {
        let target = self.target(name, branch).await?;
        blocking(move || target.fetch()).await?;
        self.target_moved(name, branch).await
    }

    /// The mirror stays where it is: a tip that no job uses must not enter its history.
    pub(in crate::coordinator) async fn target_moved(&self, name: &ProjectName, branch: &str) -> Result<()> {
        let Some(id) = self.rules(name).await?.row.mirror_of(branch).cloned() else { return Ok(()) };
        let mirror = self.project_at(name, &id).await?.mirror;
        if blocking(move || mirror.is_rewritten()).await? {
            self.replace_mirror(name, branch, Some(&id)).await?;
        }
        self.announce(Change::Target(name.clone()));
        Ok(())
    }

    /// Whether the caller may see what rests on a mirror.
    pub(in crate::coordinator) async fn sees_mirror(
        &self,
        caller: &Caller,
        project: &ProjectName,
        mirror: &MirrorId,
    ) -> Result<bool> {
        Ok(caller.role == Role::Admin || !self.rules(project).await?.row.is_retired(mirror))
    }

    /// Gives a branch a new, empty mirror in place of `old`, unless someone else just has.
    async fn replace_mirror(&self, name: &ProjectName, branch: &str, old: Option<&MirrorId>) -> Result<()> {
        let _lock = self.project_locks.exclusive(name.clone()).await;
        let mut row = self.rules(name).await?.row.clone();
        if row.mirror_of(branch) != old {
            return Ok(());
        }
        row.start_mirror(branch);
        let detail =
            old.map_or_else(|| format!("for {branch}"), |_| format!("the history of {branch} was rewritten"));
        self.save_project(None, "start_mirror", &detail, row).await?;
        self.chores.add(Chore::Replay(name.clone()));
        Ok(())
    }
}

impl Tip {
    /// Lets go of the project's lock, as anyone must who goes on to change the project.
    pub fn release(self) -> (Project, Base) {
        (self.project, self.base)
    }
}

impl ProjectRow {
    pub(in crate::coordinator) fn start_mirror(&mut self, branch: &str) -> MirrorId {
        self.mirrors.values_mut().for_each(|mirror| mirror.retired |= mirror.branch == branch);
        let id = MirrorId::from(random());
        self.mirrors.insert(id.clone(), MirrorRow { branch: branch.into(), retired: false });
        id
    }

    /// The project's own branch gets a new one at once; a follow-up's, when it is next needed.
    pub(in crate::coordinator) fn retire_mirrors(&mut self) {
        self.mirrors.values_mut().for_each(|mirror| mirror.retired = true);
        self.start_mirror(&self.branch.clone());
    }
}
