//! Review comments and their threads.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Anchor, Side};
use crate::{CommentId, JobId, ObjectId, RepoPath, Timestamp};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewComment {
    pub body: String,
    /// With `line`, ties the comment to a line. Without them it is about the whole job.
    pub path: Option<RepoPath>,
    pub line: Option<u32>,
    /// `new` by default; `old` is the base's side of the diff.
    pub side: Option<Side>,
    /// The snapshot that the line was read in; by default the head.
    pub snapshot_id: Option<ObjectId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Comment {
    pub id: CommentId,
    pub job_id: JobId,
    #[serde(flatten)]
    pub first: Message,
    pub replies: Vec<Message>,
    pub resolved: bool,
    /// The snapshot that it was written on.
    pub snapshot_id: ObjectId,
    /// The line that it was written on.
    pub anchor: Option<Anchor>,
    pub line_text: Option<String>,
    /// Where that line is in the snapshot that was asked for. Null if the line has changed.
    pub position: Option<Anchor>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub author: String,
    pub body: String,
    pub created_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewReply {
    pub body: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Resolution {
    pub resolved: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ChangeRequest {
    /// Becomes a comment on the whole job.
    pub body: Option<String>,
}
