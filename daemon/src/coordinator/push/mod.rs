//! Git's URLs: what each serves to whom, and a push's way to the gate.

mod advance;
pub mod fetches;

use std::{fs, sync::Arc};

use anteroom_gitops::transport::{Inbox, Push, Source};
use anteroom_hooks::protocol::{Door, Wish, explain};
use anteroom_schema::{
    Code, Context, Error, ProjectName, Result, TokenId,
    access::{Caller, Operation},
    limits::Limits,
};
use tokio::sync::Semaphore;

use super::{
    Coordinator, Subject, blocking,
    locks::Locks,
    projects::{check_sees, mirrors::Fetch},
};
use crate::data::DataFolder;

/// Each may take as much memory as its `limits.unpacked_bytes`.
const AT_ONCE: usize = 4;

pub struct Pushes {
    inbox: Inbox,
    /// Taken before any other lock. One pusher cannot fill every place, or open two jobs for one topic.
    pushers: Locks<TokenId>,
    places: Semaphore,
}

/// What a URL stands for at one moment.
#[derive(Clone)]
pub struct Remote {
    pub source: Source,
    pub limits: Limits,
    branch: String,
    project: ProjectName,
}

impl Pushes {
    pub fn open(data: &DataFolder) -> Result<Self> {
        // This names the running program even after an upgrade has replaced its file.
        let program = fs::canonicalize("/proc/self").context("find the daemon's program")?.join("exe");
        let inbox = Inbox::open(&data.path().join("pushes"), &format!("{} hook", program.display()))?;
        Ok(Self { inbox, pushers: Locks::default(), places: Semaphore::new(AT_ONCE) })
    }
}

impl Coordinator {
    pub fn inbox(&self) -> &Inbox {
        &self.pushes.inbox
    }

    pub async fn remote(&self, caller: &Caller, subject: &Subject) -> Result<Remote> {
        let (source, project) = match subject {
            Subject::Project(name) => {
                check_sees(caller, name)?;
                let tip = self.follow_target(name, None, Fetch::No).await?;
                (Source::of_mirror(&tip.project.mirror, &tip.base), tip.project)
            }
            Subject::Job(id) => {
                let transition = self.hold(id, Some(caller)).await?;
                let head = transition.job.head()?.clone();
                if !self.sees_mirror(caller, &transition.job.project, &head.mirror).await? {
                    let detail = format!("job {id} rests on a mirror that has been replaced");
                    return Err(Error::new(Code::NotFound, detail, "Only an admin can fetch it now."));
                }
                let project = self.project_of(&transition.job).await?;
                let (inbox, repository) = (self.inbox().clone(), project.repository(id));
                // The lock goes along, so that a caller who hangs up cannot leave the copying without it.
                let copy = move || (Source::of_job(&inbox, &repository, &head.base, &head.id), transition).0;
                (blocking(copy).await?, project)
            }
        };
        let (limits, branch) = (project.row.config.limits.clone(), project.mirror.target().branch().into());
        Ok(Remote { source, limits, branch, project: project.row.name.clone() })
    }

    /// Gives the text for the pusher. Git's hook waits until the caller answers `push`.
    pub async fn push(self: Arc<Self>, caller: Caller, subject: Subject, push: Arc<Push>) -> Result<String> {
        let door = if matches!(subject, Subject::Job(_)) { Door::Job } else { Door::Project };
        let turn = self.pushes.pushers.exclusive(caller.token_id.clone()).await;
        let place = self.pushes.places.acquire().await.context("wait for other pushes")?;
        // Only now, so that a push that was long on its way borrows from no mirror that has been replaced.
        let remote = self.remote(&caller, &subject).await?;
        self.check_disk(&remote.project).await?;
        let wish = Wish::new(door, &remote.branch, &push.updates, &push.options)?;
        let (inbox, received) = (self.inbox().clone(), Arc::clone(&push));
        blocking(move || received.receive(&inbox, &remote.source, &remote.limits)).await?;
        let (job, mut text) = match subject {
            Subject::Job(id) => self.push_to_job(&caller, &id, &wish, push).await?,
            Subject::Project(name) => self.push_to_project(&caller, &name, &wish, push).await?,
        };
        drop((place, turn));

        if wish.submit {
            let (daemon, author, id) = (Arc::clone(&self), caller.clone(), job.id.clone());
            let submit = Box::pin(async move { daemon.request_approval(&author, &id).await });
            // The snapshot is committed, so git must report success whatever comes of this.
            text += &match self
                .perform(caller, Operation::RequestApproval, Some(Subject::Job(job.id)), true, submit)
                .await
            {
                Ok(_) => "It now waits for approval.\n".into(),
                Err(error) => {
                    format!("The push is stored, but approval could not be requested:\n{}", explain(&error))
                }
            };
        }
        Ok(format!("{text}  review: {}\n  git:    {}\n", job.review_url, job.git_url))
    }
}
