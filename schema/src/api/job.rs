//! One proposed change, and its approval.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    BuildId, Digest, Folder, GrantId, JobId, ObjectId, ProjectName, RepoPath, Timestamp,
    module::{NewScaffold, Scaffold},
    packages::Package,
    stage::Stage,
    violation::Violation,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewJob {
    /// What the change is for. It is the landed commit's default message.
    pub requirement: String,
    /// The folder that the job may change; by default the project's root.
    pub scope: Option<Folder>,
    /// In place of `scope`: the name of the module whose folder the job may change.
    pub module: Option<String>,
    /// Makes that module first. Until it is there, the job is `snapshotting`.
    pub scaffold: Option<NewScaffold>,
    /// An applied job that landed on a branch of its own. The new job starts from that branch and lands on it.
    pub follow_up: Option<JobId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub id: JobId,
    pub project: ProjectName,
    pub requirement: String,
    /// The name of the token that created it.
    pub owner: String,
    pub scope: Folder,
    /// The module whose folder the scope is, if the job named one.
    pub module: Option<String>,
    /// Set if the job makes that module.
    pub scaffold: Option<Scaffold>,
    /// The target's branch that it builds on and lands on.
    pub branch: String,
    pub stage: Stage,
    /// The head. Null only if the job's creation has not finished, or failed.
    pub snapshot_id: Option<ObjectId>,
    /// The mirror commit that the head builds on.
    pub base_snapshot_id: Option<ObjectId>,
    /// The SHA-256 of the scope's path and its tree id in the head's base.
    pub fingerprint: Option<Digest>,
    /// The phrase that approves it.
    pub confirmation: String,
    /// Whether the target has moved since the head's base.
    pub behind: bool,
    /// Files that still hold the conflict markers of a refresh.
    pub conflicts: Vec<RepoPath>,
    /// The packages that the head has and its base does not.
    pub packages: Vec<Package>,
    /// Grants that wait for a reviewer.
    pub pending_grant_ids: Vec<GrantId>,
    /// Set while an approval with `refresh` waits for its turn and its builds.
    pub approved_by: Option<String>,
    /// The last good preview build.
    pub active_build_id: Option<BuildId>,
    /// Why validation failed.
    pub violations: Vec<Violation>,
    /// Something that a person should know, such as how an interrupted landing ended.
    pub notice: Option<String>,
    pub landed_commit: Option<ObjectId>,
    /// The new branch that holds the landed commit, when the project lands by pull request.
    pub landed_branch: Option<String>,
    /// Where the forge offers a pull request for that branch.
    pub pull_request_url: Option<String>,
    /// The job whose change this one undoes.
    pub reverts: Option<JobId>,
    pub git_url: String,
    pub review_url: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Approval {
    /// The snapshot that was reviewed. It must still be the head.
    pub snapshot_id: ObjectId,
    /// The job's phrase, as the reviewer typed it.
    pub confirmation: String,
    /// The commit message; by default the requirement.
    pub message: Option<String>,
    /// Lands although the snapshot's builds have not passed. It goes into the audit trail.
    pub override_reason: Option<String>,
    /// Refreshes the job if its scope has moved, and lands it once its builds pass, if its diff is the same.
    #[serde(default)]
    pub refresh: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rollback {
    /// The earlier snapshot whose files, and whose base, the job goes back to.
    pub snapshot_id: ObjectId,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct JobFilter {
    pub stage: Option<Stage>,
    /// The name of the token that created them.
    pub owner: Option<String>,
    /// Text in the requirement, the id or the owner's name, in any letter case.
    pub q: Option<String>,
    /// Only jobs that wait for a person, to approve them or to decide a grant; or only the others.
    pub waiting: Option<bool>,
}

/// The data of a `job` event, which says that the job or something in it has changed, and of a `log` event,
/// which says that one of its builds has printed more.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobChanged {
    pub job_id: JobId,
    /// Set in a `log` event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build_id: Option<BuildId>,
}
