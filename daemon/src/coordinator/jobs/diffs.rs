//! Comparing snapshots: the reviewer's diff, its exports, and the commits that a job would land as.

use anteroom_gitops::{self as gitops, Against, Hunks, Note};
use anteroom_schema::{
    Code, Error, JobId, ObjectId, RepoPath, Result,
    access::{Caller, Role},
    api::{Diff, DiffFile, DiffRange, LandingCommit, Page},
    stage::Stage,
};

use crate::{
    coordinator::{Coordinator, blocking, chores::Chore, not_found, projects::project::Project},
    store::{JobRow, SnapshotRow},
};

/// How many lines of hunks come with the list of changed files. The rest are asked for file by file.
const INLINE_LINES: usize = 5000;

pub enum Export {
    Diff,
    Mailbox,
}

impl Coordinator {
    pub async fn get_diff(
        &self,
        caller: &Caller,
        job: &JobId,
        range: &DiffRange,
        hunks: bool,
    ) -> Result<Diff> {
        let job = self.current_job(caller, job).await?;
        // A review has begun, and should know whether a remote target has moved.
        if caller.role.includes(Role::Reviewer) && !job.stage.is_final() {
            self.chores.add(Chore::Fetch(job.project.clone(), job.branch.clone()));
        }
        let hunks = if hunks { Hunks::Within { lines: INLINE_LINES } } else { Hunks::None };
        let (row, files) =
            self.compare(caller, &job, range, move |snapshot, against| snapshot.diff(against, hunks)).await?;
        Ok(Diff { snapshot_id: row.snapshot.id, files })
    }

    pub async fn get_file_diff(
        &self,
        caller: &Caller,
        job: &JobId,
        range: &DiffRange,
        path: RepoPath,
    ) -> Result<DiffFile> {
        let diff = move |snapshot: &gitops::Snapshot, against: Against<'_>| {
            snapshot.diff(against, Hunks::Of(&path))?.pop().ok_or_else(|| not_found("changed file", &path))
        };
        Ok(self.compare(caller, &self.current_job(caller, job).await?, range, diff).await?.1)
    }

    pub async fn export_diff(
        &self,
        caller: &Caller,
        job: &JobId,
        range: &DiffRange,
        form: Export,
    ) -> Result<Vec<u8>> {
        let job = self.current_job(caller, job).await?;
        let JobRow { requirement, owner_name, created_at, .. } = job.clone();
        let export = move |snapshot: &gitops::Snapshot, against: Against<'_>| match (form, against) {
            (Export::Diff, against) => snapshot.export(against),
            (Export::Mailbox, Against::Base) => {
                snapshot.export_mail(Note { summary: &requirement, author: &owner_name, time: created_at })
            }
            _ => Err(Error::new(
                Code::InvalidRequest,
                "a mailbox holds a job's whole change",
                "Leave `from` and `since` out.",
            )),
        };
        Ok(self.compare(caller, &job, range, export).await?.1)
    }

    /// The commits that the snapshot would land as, each with all its hunks, when the project keeps snapshots.
    pub async fn list_commits(
        &self,
        caller: &Caller,
        job: &JobId,
        id: Option<ObjectId>,
    ) -> Result<Page<LandingCommit>> {
        let job = self.current_job(caller, job).await?;
        let (row, snapshot) = self.open_snapshot(caller, &job, id.as_ref()).await?;
        let series = self.series(&self.project_at(&job.project, &row.snapshot.mirror).await?, &job).await?;
        let commits = match series.is_empty() {
            true => Vec::new(),
            false => blocking(move || snapshot.commits(&series, Hunks::All)).await?,
        };
        let items = commits.into_iter().map(|(snapshot_id, summary, files)| LandingCommit {
            snapshot_id,
            summary,
            files,
        });
        Ok(Page { items: items.collect(), next_cursor: None })
    }

    /// The timeline with its summaries if the project keeps snapshots, and otherwise nothing.
    pub(in crate::coordinator) async fn series(
        &self,
        project: &Project,
        job: &JobRow,
    ) -> Result<Vec<(gitops::Snapshot, String)>> {
        let under_review = matches!(job.stage, Stage::AwaitingHumanApproval | Stage::Applied);
        if !project.row.config.landing.keep_snapshots || (under_review && !job.keeps_snapshots) {
            return Ok(Vec::new());
        }
        let timeline = self.store.timeline(&job.id, &project.mirror_id).await?;
        let limit = project.row.config.limits.push_commits;
        if timeline.len() as u64 > limit + 1 {
            let detail =
                format!("the job has more than {limit} snapshots (`limits.push_commits`) to land one by one");
            return Err(Error::new(Code::LimitReached, detail, "Send its diff to a new job."));
        }
        Ok(timeline.into_iter().map(|row| (project.snapshot(&job.id, &row.snapshot), row.summary)).collect())
    }

    async fn compare<T: Send + 'static>(
        &self,
        caller: &Caller,
        job: &JobRow,
        range: &DiffRange,
        read: impl FnOnce(&gitops::Snapshot, Against<'_>) -> Result<T> + Send + 'static,
    ) -> Result<(SnapshotRow, T)> {
        let invalid = |detail: &str, hint: &str| Err(Error::new(Code::InvalidRequest, detail, hint));
        let (row, snapshot) = self.open_snapshot(caller, job, range.snapshot_id.as_ref()).await?;
        let other = match (&range.from, &range.since) {
            (None, None) => None,
            (Some(_), Some(_)) => {
                return invalid("`from` and `since` exclude each other", "Give one of them.");
            }
            (Some(id), None) | (None, Some(id)) => match self.open_snapshot(caller, job, Some(id)).await? {
                (other, files) if other.snapshot.mirror == row.snapshot.mirror => Some(files),
                _ => {
                    return invalid(
                        "those snapshots belong to different mirrors",
                        "Compare each with its base.",
                    );
                }
            },
        };
        let since = range.since.is_some();
        let compare = move || match &other {
            None => read(&snapshot, Against::Base),
            Some(other) if since => read(&snapshot, Against::Since(other)),
            Some(other) => read(&snapshot, Against::Snapshot(other)),
        };
        Ok((row, blocking(compare).await?))
    }
}
