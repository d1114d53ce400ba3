//! What a release is built from: the visible files of one commit of the target's branch.

use anteroom_gitops::{Base, Mirror};
use anteroom_runner::disk;
use anteroom_schema::{Code, Error, JobId, ObjectId, ProjectName, Result, access::Caller, build::BuildKind};

use crate::{
    coordinator::{
        Coordinator, blocking, not_found,
        projects::{
            mirrors::{Fetch, Tip},
            project::Project,
        },
        random,
    },
    store::{Commit, MirrorRow},
};

impl Coordinator {
    /// What to build, and the target's commit that it shows: the one that `job` landed as, or the tip.
    pub(super) async fn to_release(
        &self,
        caller: &Caller,
        name: &ProjectName,
        job: Option<&JobId>,
    ) -> Result<(Commit, ObjectId)> {
        // First, as it retires the mirror of a history that has been rewritten.
        let Tip { project, base, .. } = self.follow_target(name, None, Fetch::First).await?;
        let landed = match job {
            Some(job) => Some(self.landed_commit(caller, name, job).await?),
            None => None,
        };
        let (project, base) = match landed.filter(|commit| base.target.as_ref() != Some(commit)) {
            Some(earlier) => self.mirror_apart(name, earlier).await?,
            None => (project, base),
        };
        let snapshot = Commit::of_base(&base, &project.mirror_id);
        let commit = base.target.clone().ok_or_else(|| {
            Error::new(Code::InvalidRequest, "the target has no commit to publish", "Land a job first.")
        })?;
        if blocking(move || project.recipe(&base)).await?.builds().contains(&BuildKind::Preview) {
            return Ok((snapshot, commit));
        }
        let hint = "Choose a recipe that builds a site or runs a server.";
        Err(Error::new(Code::Unsupported, "the project's recipe makes nothing to publish", hint))
    }

    async fn landed_commit(&self, caller: &Caller, name: &ProjectName, id: &JobId) -> Result<ObjectId> {
        let job = Some(self.job(caller, id).await?).filter(|job| job.project == *name);
        let job = job.ok_or_else(|| not_found("job", id))?;
        let landed = job.landed.as_ref().ok_or_else(|| {
            let hint = "Only what has landed can be published. Approve the job first.";
            Error::new(Code::WrongStage, format!("the job is {}, not applied", job.stage), hint)
        })?;
        if !self.sees_mirror(caller, name, &job.head()?.mirror).await? {
            let hint = "It is from before the project's new mirror, so only an admin can publish it. \
                        Publish the target's tip.";
            return Err(Error { hint: hint.into(), ..not_found("snapshot", &job.head()?.id) });
        }
        Ok(landed.commit.clone())
    }

    /// An earlier commit may hold what has been taken out since, so its mirror is retired from the start.
    async fn mirror_apart(&self, name: &ProjectName, commit: ObjectId) -> Result<(Project, Base)> {
        let _lock = self.project_locks.exclusive(name.clone()).await;
        let (rules, id) = (self.rules(name).await?, random().into());
        let (target, folder) = (self.target(name, &rules.row.branch).await?, self.data.mirror(name, &id));
        let (mut row, detail) = (rules.row.clone(), format!("for a release of {commit:.12}"));
        let made = blocking(move || {
            let shown = Mirror::open(&folder, &target).and_then(|mirror| mirror.show(&rules.policy, &commit));
            let base = shown.or_else(|error| disk::remove(&folder).and(Err(error)))?;
            Ok((base, disk::usage(&folder)))
        });
        let (base, bytes) = made.await?;
        self.disk_grew(name, bytes);
        row.mirrors.insert(id.clone(), MirrorRow { branch: row.branch.clone(), retired: true });
        self.save_project(None, "start_mirror", &detail, row).await?;
        Ok((self.project_at(name, &id).await?, base))
    }
}
