//! A clean-up, and what it removed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewCleanUp {
    /// Reports what would be removed, and removes nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CleanUp {
    pub dry_run: bool,
    /// One entry for each kind of which anything goes.
    pub removed: Vec<Removed>,
    /// About the size of the data folder afterwards, less the worker's cache.
    pub used_bytes: u64,
    pub budget_bytes: u64,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Removed {
    pub kind: Garbage,
    pub count: u64,
    pub bytes: u64,
    /// The ids or paths of the first hundred.
    pub names: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Garbage {
    Jobs,
    /// Of a project's base, once a later one has taken their place.
    Builds,
    ArtifactFiles,
    Mirrors,
    Tokens,
    /// Files that a crash, a run or a checkout left.
    Leftovers,
    /// This and the next two are a worker's, so only `anteroom gc` reports them.
    Layers,
    Images,
    Blobs,
}

impl CleanUp {
    pub fn add(&mut self, kind: Garbage, name: impl ToString, bytes: u64) {
        let group = match self.removed.iter().position(|group| group.kind == kind) {
            Some(at) => &mut self.removed[at],
            None => self.removed.push_mut(Removed { kind, count: 0, bytes: 0, names: Vec::new() }),
        };
        (group.count, group.bytes) = (group.count + 1, group.bytes + bytes);
        group.names.extend((group.count <= 100).then(|| name.to_string()));
    }

    pub fn freed_bytes(&self) -> u64 {
        self.removed.iter().map(|group| group.bytes).sum()
    }
}
