//! Jobs. A job's row is the truth about its head; its repository's ref follows the row.

use std::collections::BTreeMap;

use anteroom_gitops::Journal;
use anteroom_schema::{
    BuildId, Digest, Error, Folder, GrantId, JobId, MirrorId, ObjectId, ProjectName, RepoPath, Result,
    Timestamp, TokenId,
    access::Caller,
    api::{JobFilter, Page, Paging, PatchOperation},
    exception::Exceptions,
    module::{LeftOutFile, Module, NewScaffold},
    packages::{Package, PackageRequest},
    stage::Stage,
    violation::Violation,
};
use serde::{Deserialize, Serialize};

use super::{Commit, Order, Statement, Store};

#[derive(Clone, Serialize, Deserialize)]
pub struct JobRow {
    pub id: JobId,
    pub project: ProjectName,
    pub branch: String,
    pub owner: TokenId,
    pub owner_name: String,
    pub requirement: String,
    pub scope: Folder,
    #[serde(default)]
    pub module: Option<Module>,
    #[serde(default)]
    pub scaffold: Option<Scaffolding>,
    /// The phrase that approves it.
    pub confirmation: String,
    /// Its owner's later pushes with this topic update it.
    pub topic: Option<String>,
    pub reverts: Option<JobId>,
    pub stage: Stage,
    /// `None` until the job's repository exists.
    pub head: Option<Head>,
    /// Names the origin that follows the active preview.
    pub label: String,
    pub active_build: Option<BuildId>,
    pub violations: Vec<Violation>,
    pub conflicts: Vec<RepoPath>,
    /// The request behind the head's platform-written files.
    pub packages: Option<Resolution>,
    pub pending_grants: Vec<GrantId>,
    /// The size of its comments together.
    pub comment_bytes: usize,
    /// Whether the project kept snapshots when the job was submitted, so that review has shown each one.
    pub keeps_snapshots: bool,
    pub notice: Option<String>,
    /// An approval with `refresh` that waits for its turn and its builds.
    pub approval: Option<Approved>,
    pub landing: Option<Landing>,
    pub landed: Option<Landed>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    pub snapshot: Commit,
    pub fingerprint: Digest,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Approved {
    pub approver: Caller,
    pub message: String,
    pub at: Timestamp,
}

/// A request for packages, with the rest of the patch that it came in.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Resolution {
    pub request: PackageRequest,
    /// The names that a reviewer allowed, each with the range that they saw.
    pub granted: BTreeMap<String, String>,
    pub added: Vec<Package>,
    /// The files that the platform wrote for it.
    pub written: Vec<RepoPath>,
    pub summary: String,
    pub author: String,
    pub operations: Vec<PatchOperation>,
    /// What the same grant allowed of those operations.
    pub exceptions: Exceptions,
}

/// What a job that makes its module asked for, and what came of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scaffolding {
    pub wish: NewScaffold,
    /// The newest `scaffold` build.
    pub build: Option<BuildId>,
    /// The template's files that entered the job,
    pub files: Vec<RepoPath>,
    /// those that could not,
    pub refused: Vec<LeftOutFile>,
    /// and those that the head has lost since.
    pub gone: Vec<RepoPath>,
}

/// A landing that has begun, and whose end is not recorded yet.
#[derive(Clone, Serialize, Deserialize)]
pub struct Landing {
    pub journal: Journal,
    pub approver: Caller,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Landed {
    pub commit: ObjectId,
    pub branch: Option<String>,
    pub pull_request_url: Option<String>,
}

impl JobRow {
    pub fn head(&self) -> Result<&Commit> {
        self.head.as_ref().map(|head| &head.snapshot).ok_or_else(Error::no_snapshot)
    }

    pub fn save(&self) -> Statement {
        let state = match self.stage {
            stage if stage == Stage::Snapshotting || self.landing.is_some() => "unsettled",
            stage if stage.is_final() => "finished",
            _ if self.approval.is_some() => "approved",
            _ => "open",
        };
        let waits_for_approval = self.stage == Stage::AwaitingHumanApproval && self.approval.is_none();
        Statement::new(
            "INSERT INTO jobs
                 (id, seq, project, owner, label, topic, owner_name, words, state, stage, waiting, mirror, record)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
             ON CONFLICT (id) DO UPDATE SET state = excluded.state, stage = excluded.stage,
                 waiting = excluded.waiting, mirror = excluded.mirror, record = excluded.record",
        )
        .text(&self.id)
        .seq()
        .text(&self.project)
        .text(&self.owner)
        .text(&self.label)
        .nullable(self.topic.as_ref())
        .text(&self.owner_name)
        .text(format!("{} {} {}", self.id, self.owner_name, self.requirement).to_lowercase())
        .text(state)
        .text(self.stage)
        .number((waits_for_approval || !self.pending_grants.is_empty()).into())
        .nullable(self.head().ok().map(|head| &head.mirror))
        .record(self)
    }
}

pub(super) const OPEN: &str = "state IN ('open', 'approved', 'unsettled')";

impl Store {
    pub async fn job(&self, id: &JobId) -> Result<Option<JobRow>> {
        self.first(Statement::new("SELECT record FROM jobs WHERE id = $1").text(id)).await
    }

    pub async fn job_labelled(&self, label: &str) -> Result<Option<JobRow>> {
        self.first(Statement::new("SELECT record FROM jobs WHERE label = $1").text(label)).await
    }

    pub async fn open_job_on(
        &self,
        project: &ProjectName,
        owner: &TokenId,
        topic: &str,
    ) -> Result<Option<JobRow>> {
        let select =
            Statement::new("SELECT record FROM jobs WHERE project = $1 AND owner = $2 AND topic = $3 AND");
        self.first(select.text(project).text(owner).text(topic).then(OPEN)).await
    }

    pub async fn jobs(
        &self,
        projects: Option<&[ProjectName]>,
        owner: Option<&TokenId>,
        filter: &JobFilter,
        paging: &Paging,
    ) -> Result<Page<JobRow>> {
        let mut select = Statement::new("SELECT record, seq FROM jobs WHERE TRUE")
            .and_among("project", projects)
            .and("owner =", owner)
            .and("stage =", filter.stage.as_ref())
            .and("owner_name =", filter.owner.as_ref())
            .and("waiting =", filter.waiting.map(i64::from));
        for word in filter.q.iter().flat_map(|words| words.split_whitespace()).take(8) {
            let word = word.to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_");
            select = select.and("words LIKE", Some(&format!("%{word}%"))).then("ESCAPE '!'");
        }
        self.page(select, Order::NewestFirst, paging).await
    }

    pub async fn count_open_jobs(&self, project: &ProjectName, owner: Option<&TokenId>) -> Result<u64> {
        let select = Statement::new("SELECT COUNT(*) FROM jobs WHERE").then(OPEN);
        self.count(select.and("project =", Some(project)).and("owner =", owner)).await
    }

    pub async fn open_jobs_in(&self, mirror: &MirrorId) -> Result<Vec<JobRow>> {
        self.all(Statement::new("SELECT record FROM jobs WHERE mirror = $1 AND").text(mirror).then(OPEN))
            .await
    }

    /// Jobs whose creation or landing has begun and not ended.
    pub async fn unsettled_jobs(&self) -> Result<Vec<JobRow>> {
        self.all(Statement::new("SELECT record FROM jobs WHERE state = 'unsettled'")).await
    }

    /// Jobs with an approval that waits, in approval order.
    pub async fn approved_jobs(&self, project: &ProjectName) -> Result<Vec<JobRow>> {
        let select = Statement::new("SELECT record FROM jobs WHERE state = 'approved' AND project = $1");
        let mut jobs: Vec<JobRow> = self.all(select.text(project)).await?;
        jobs.sort_by_key(|job| job.approval.as_ref().map(|approval| approval.at));
        Ok(jobs)
    }
}
