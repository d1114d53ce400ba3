//! Work that nobody is waiting on. Each chore reads the state afresh, so doing one twice is harmless, and one
//! that a crash loses is found again at start-up.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use anteroom_schema::{Code, ProjectName, Result};
use tokio::sync::Notify;

use super::Coordinator;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Chore {
    /// With the branch.
    TargetMoved(ProjectName, String),
    Fetch(ProjectName, String),
    /// Move open jobs off retired mirrors.
    Replay(ProjectName),
    /// Land the approvals whose turn has come.
    Approvals(ProjectName),
}

#[derive(Clone, Default)]
pub(super) struct Chores(Arc<(Mutex<Lists>, Notify)>);

/// However often a chore is added while it runs, it runs once more.
#[derive(Default)]
struct Lists {
    due: HashSet<Chore>,
    running: HashSet<Chore>,
}

impl Coordinator {
    pub(super) async fn do_chores(self: Arc<Self>) {
        let (lists, wake) = &*self.chores.0;
        while self.stop.run_until_cancelled(wake.notified()).await.is_some() {
            let Lists { due, running } = &mut *lists.lock().unwrap();
            for chore in due.extract_if(|chore| running.insert(chore.clone())) {
                self.work.spawn(Arc::clone(&self).do_chore(chore));
            }
        }
    }

    /// Opening each target also starts watching it.
    pub(super) async fn find_chores(&self) -> Result<()> {
        for project in self.store.all_projects().await? {
            for mirror in project.mirrors.into_values().filter(|mirror| !mirror.retired) {
                self.chores.add(Chore::TargetMoved(project.name.clone(), mirror.branch));
            }
            self.chores.add(Chore::Replay(project.name.clone()));
            self.chores.add(Chore::Approvals(project.name));
        }
        Ok(())
    }

    async fn do_chore(self: Arc<Self>, chore: Chore) {
        let done = match &chore {
            Chore::TargetMoved(project, branch) => self.target_moved(project, branch).await,
            Chore::Fetch(project, branch) => self.fetch(project, branch).await,
            Chore::Replay(project) => self.replay_jobs(project).await,
            Chore::Approvals(project) => self.land_approved(project).await,
        };
        // A project may be removed while its chores wait.
        if let Some(error) = done.err().filter(|error| error.code != Code::NotFound) {
            tracing::warn!(?chore, error = error.detail, "a chore failed");
        }
        let (lists, wake) = &*self.chores.0;
        lists.lock().unwrap().running.remove(&chore);
        wake.notify_one();
    }
}

impl Chores {
    pub fn add(&self, chore: Chore) {
        let (lists, wake) = &*self.0;
        lists.lock().unwrap().due.insert(chore);
        wake.notify_one();
    }
}
