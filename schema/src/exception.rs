//! Changes that pass the gate although the policy alone would refuse them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{BuildId, GrantId, ObjectId, RepoPath};

/// Each snapshot records its own set, and the gate passes exactly that set. A hidden path never passes.
pub type Exceptions = BTreeMap<RepoPath, Exception>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exception {
    #[serde(flatten)]
    pub change: Exact,
    pub origin: Origin,
}

/// One path's blob in the base and in the snapshot; `None` where there is no file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exact {
    pub old: Option<ObjectId>,
    pub new: Option<ObjectId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "by", content = "id", rename_all = "snake_case")]
pub enum Origin {
    /// A reviewer said yes to it. It may be protected or not writable.
    Grant(GrantId),
    /// The platform wrote it, in this build. It may also lie outside the scope.
    Platform(BuildId),
}
