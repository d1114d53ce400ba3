//! A platform's end users, each the owner of one project, with their quotas and what they have used.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{OwnerId, ProjectName, Timestamp};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    /// The platform's own id for its end user.
    pub id: OwnerId,
    pub name: String,
    pub project: ProjectName,
    /// Those that were set for this owner. The daemon's `[quotas]` stand in for the rest.
    pub quotas: Quotas,
    pub created_at: Timestamp,
}

/// The aliases are the keys of the daemon's `[quotas]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Quotas {
    /// Tokens that the built-in agent sends to its model and gets back, in one period.
    #[serde(alias = "model_tokens")]
    pub model_tokens: Option<u64>,
    /// Builds that start in one period.
    pub builds: Option<u64>,
    /// Disk that the project, its open jobs and its releases take.
    #[serde(alias = "disk_bytes")]
    pub disk_bytes: Option<u64>,
    /// Servers that run at once, dev servers included.
    #[serde(alias = "live_servers")]
    pub live_servers: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OwnerUsage {
    pub owner: Owner,
    /// When the count of model tokens and builds began.
    pub since: Timestamp,
    /// When it begins again.
    pub resets_at: Timestamp,
    pub model_tokens: Meter,
    pub builds: Meter,
    pub disk_bytes: Meter,
    pub live_servers: Meter,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Meter {
    pub used: u64,
    /// Null with no quota.
    pub quota: Option<u64>,
}

impl Quotas {
    pub fn or(self, defaults: Self) -> Self {
        Self {
            model_tokens: self.model_tokens.or(defaults.model_tokens),
            builds: self.builds.or(defaults.builds),
            disk_bytes: self.disk_bytes.or(defaults.disk_bytes),
            live_servers: self.live_servers.or(defaults.live_servers),
        }
    }
}
