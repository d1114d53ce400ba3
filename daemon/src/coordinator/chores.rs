//! Work that nobody is waiting on. Each chore reads the state afresh, so doing one twice is harmless, and one
//! that a crash loses is found again at start-up.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use anteroom_schema::{Code, JobId, ProjectName, Result};
use tokio::sync::Notify;

use super::Coordinator;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Chore {
    /// With the branch.
    TargetMoved(ProjectName, String),
    Fetch(ProjectName, String),
    /// Move open jobs off retired mirrors.
    Replay(ProjectName),
    /// Land the approvals whose turn has come.
    Approvals(ProjectName),
    /// End a creation or a landing that a fault has cut off.
    Settle(JobId),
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
        self.store.unsettled_jobs().await?.into_iter().for_each(|job| self.chores.add(Chore::Settle(job.id)));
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
        let mut pause = FIRST_PAUSE;
        // A project may be removed while its chores wait.
        while let Some(error) =
            self.try_chore(&chore).await.err().filter(|error| error.code != Code::NotFound)
        {
            tracing::warn!(?chore, error = error.detail, "a chore failed");
            // Nothing else would bring these back, and an unsettled job is frozen meanwhile.
            let is_retried = match chore {
                Chore::Settle(_) => error.code != Code::InvalidRepository,
                _ => error.code == Code::StorageFull,
            };
            if !is_retried || self.stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
                break;
            }
            pause = LONGEST_PAUSE.min(2 * pause);
        }
        let (lists, wake) = &*self.chores.0;
        lists.lock().unwrap().running.remove(&chore);
        wake.notify_one();
    }

    async fn try_chore(&self, chore: &Chore) -> Result<()> {
        match chore {
            Chore::TargetMoved(project, branch) => self.target_moved(project, branch).await,
            Chore::Fetch(project, branch) => self.fetch(project, branch).await,
            Chore::Replay(project) => self.replay_jobs(project).await,
            Chore::Approvals(project) => self.land_approved(project).await,
            Chore::Settle(job) => self.settle(&mut self.lock_job(job, None).await?).await,
        }
    }
}

impl Chores {
    pub fn add(&self, chore: Chore) {
        let (lists, wake) = &*self.0;
        lists.lock().unwrap().due.insert(chore);
        wake.notify_one();
    }
}
