//! The built-in agent's turns.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{BuildId, GrantId, JobId, ObjectId, RepoPath, Timestamp, TurnId, violation::Violation};

/// Whether the daemon has a model.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    pub model: Option<String>,
    /// How to set one, when there is none.
    pub hint: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewTurn {
    pub message: String,
    /// Refuses the turn unless this is still the head.
    pub base_snapshot_id: ObjectId,
    /// The file that the person has open.
    pub selected_file_path: Option<RepoPath>,
    #[serde(default)]
    pub visible_file_paths: Vec<RepoPath>,
    /// The build that the person is looking at; by default the head's.
    pub recent_build_id: Option<BuildId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    pub turn_id: TurnId,
    pub job_id: JobId,
    pub status: TurnStatus,
    pub input: NewTurn,
    pub requested_by: String,
    pub model: String,
    /// What the model was shown.
    pub context_summary: String,
    /// Its progress, oldest first.
    pub steps: Vec<Step>,
    /// The model's answer or, in a failed turn, the cause.
    pub assistant_message: Option<String>,
    pub patch_summary: Option<String>,
    /// Why the gate refused the last plan, if it did.
    pub validation_errors: Vec<Violation>,
    /// The last snapshot that it made.
    pub snapshot_id: Option<ObjectId>,
    /// That snapshot's preview build.
    pub build_id: Option<BuildId>,
    /// Every build that it started.
    pub build_ids: Vec<BuildId>,
    /// Set when its plan waits for a reviewer.
    pub grant_id: Option<GrantId>,
    pub tokens: Tokens,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TurnStatus {
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Step {
    pub kind: StepKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Asking,
    Reading,
    Patching,
    Building,
    Repairing,
    Retrying,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}
