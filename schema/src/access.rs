//! Who may call what: one table for every interface.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Code, Error, JobId, ProjectName, Result, TokenId, reach::Reach};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[derive(strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Author,
    /// A platform's end user.
    Owner,
    Reviewer,
    Admin,
    Worker,
    Monitor,
}

/// Whoever a token or a login stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Caller {
    pub token_id: TokenId,
    /// Stands in the audit trail and in commit trailers.
    pub name: String,
    pub role: Role,
    /// An author and an owner are always limited.
    #[serde(flatten)]
    pub reach: Reach,
    /// The one job that the caller is limited to, whoever owns it.
    pub only_job: Option<JobId>,
}

macro_rules! operations {
    ($($name:ident: $role:ident $(+ $ai:ident)?,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray)]
        #[strum(serialize_all = "snake_case")]
        pub enum Operation {
            $($name,)*
        }

        impl Operation {
            /// The least role that may call it.
            pub fn role(self) -> Role {
                match self {
                    $(Self::$name => Role::$role,)*
                }
            }

            /// Whether it may be offered to a model. It may not unless its row says so.
            pub fn ai_may_call(self) -> bool {
                match self {
                    $(Self::$name => stringify!($($ai)?) == "ai",)*
                }
            }
        }
    };
}

operations! {
    GetOpenapi: Author,
    GetCaller: Author,
    ListProjects: Author,
    GetProject: Author,
    FetchTarget: Author,
    GitFetch: Author,
    GitPush: Author,
    ListModules: Author + ai,
    CreateJob: Author + ai,
    ListJobs: Author + ai,
    ListProjectJobs: Author,
    GetJob: Author + ai,
    ListSnapshots: Author,
    GetSnapshot: Author,
    ListFiles: Author + ai,
    SearchFiles: Author + ai,
    ReadFile: Author + ai,
    ApplyPatch: Author + ai,
    Refresh: Author + ai,
    Rollback: Author + ai,
    Revert: Author,
    RequestGrant: Author + ai,
    ListGrants: Author,
    GetGrant: Author,
    GetDiff: Author + ai,
    GetFileDiff: Author,
    ListCommits: Author,
    ListComments: Author + ai,
    AddComment: Author,
    ReplyToComment: Author + ai,
    Validate: Author + ai,
    RequestApproval: Author + ai,
    Withdraw: Author + ai,
    Discard: Author + ai,
    Build: Author + ai,
    ListBuilds: Author,
    GetBuild: Author + ai,
    WatchBuild: Author,
    GetBuildLog: Author,
    CancelBuild: Author,
    GetPreview: Author + ai,
    GetPreviewLog: Author,
    WatchJobs: Author,
    CallTool: Author,
    GetAgent: Author,
    CreateTurn: Author,
    ListTurns: Author,
    GetTurn: Author,
    WatchTurn: Author,
    CancelTurn: Author,

    Approve: Owner,
    RequestChanges: Owner,
    ResolveComment: Owner,
    CreateRelease: Owner,
    ListReleases: Owner,
    GetRelease: Owner,
    DownloadRelease: Owner,
    GetReleaseLink: Owner,
    ActivateRelease: Owner,
    GetUsage: Owner,

    DecideGrant: Reviewer,
    ListJobAudit: Reviewer,
    CreateShare: Reviewer,
    ListShares: Reviewer,
    RevokeShare: Reviewer,
    CreateLoginLink: Reviewer,

    AddProject: Admin,
    GetProjectProgress: Admin,
    GetProjectConfig: Admin,
    ConfigureProject: Admin,
    ListLeftOut: Admin,
    PurgeProject: Admin,
    SetReleaseVisibility: Admin,
    AddWebhook: Admin,
    ListWebhooks: Admin,
    RemoveWebhook: Admin,
    RemoveProject: Admin,
    ListAudit: Admin,
    CleanUp: Admin,
    CreateToken: Admin,
    ListTokens: Admin,
    RevokeToken: Admin,
    ListOwners: Admin,
    GetOwner: Admin,
    SetQuotas: Admin,
    RemoveOwner: Admin,

    ConnectWorker: Worker,
    GetMetrics: Monitor,
}

impl Role {
    /// Each of admin, reviewer, owner and author may do all that the next may. An admin is also a monitor. A
    /// worker is nothing else, and nobody else is one.
    pub fn includes(self, other: Role) -> bool {
        let rank =
            |role| [Self::Author, Self::Owner, Self::Reviewer, Self::Admin].iter().position(|it| *it == role);
        self == other
            || (self, other) == (Self::Admin, Self::Monitor)
            || rank(self).zip(rank(other)).is_some_and(|(own, needed)| own > needed)
    }
}

impl Caller {
    pub fn may(&self, operation: Operation) -> Result<()> {
        let needed = operation.role();
        if self.role.includes(needed) {
            return Ok(());
        }
        // No token is an owner's, so whoever needs an owner's rights asks for a reviewer's.
        let needed = if needed == Role::Owner { Role::Reviewer } else { needed };
        let hint = match self.role {
            Role::Owner => "Ask the operator to do it.".into(),
            _ => format!(
                "Ask someone with that role, or have an admin run `anteroom token create --role {needed}`."
            ),
        };
        let detail =
            format!("`{operation}` needs the {needed} role, and this token has the {} role", self.role);
        Err(Error::new(Code::Forbidden, detail, hint))
    }

    /// The same caller as a model acts: with an author's rights at most.
    pub fn as_author(&self) -> Self {
        let role = if self.role.includes(Role::Author) { Role::Author } else { self.role };
        Self { role, ..self.clone() }
    }

    pub fn sees_project(&self, project: &ProjectName) -> bool {
        self.reach.opens(project)
    }

    /// `Some` for a caller who sees only the jobs of this token.
    pub fn only_jobs_of(&self) -> Option<&TokenId> {
        (!self.role.includes(Role::Owner)).then_some(&self.token_id)
    }

    pub fn sees_job(&self, id: &JobId, project: &ProjectName, owner: &TokenId) -> bool {
        match &self.only_job {
            Some(only) => only == id,
            None => self.sees_project(project) && self.only_jobs_of().is_none_or(|own| own == owner),
        }
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn a_model_is_offered_nothing_above_an_author() {
        for operation in Operation::VARIANTS.iter().filter(|operation| operation.ai_may_call()) {
            assert_eq!(operation.role(), Role::Author, "{operation}");
        }
        assert!(Operation::ApplyPatch.ai_may_call() && !Operation::Approve.ai_may_call());
    }
}
