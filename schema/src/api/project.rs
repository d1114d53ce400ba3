//! A target with its config.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{BuildId, Folder, ProjectName, Timestamp, config::ProjectConfig};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewProject {
    pub name: ProjectName,
    /// A repository's absolute path on the daemon's machine, or its URL. Give this or `template`.
    pub repo: Option<String>,
    /// `"react-vite"`: the daemon creates the target in its data folder.
    pub template: Option<String>,
    /// By default the branch that the repository has checked out.
    pub branch: Option<String>,
    /// The project's folder in the repository; by default its top.
    pub root: Option<Folder>,
    pub config: Option<ProjectConfig>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Project {
    pub id: ProjectName,
    pub name: ProjectName,
    /// The target's path or URL; admins only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    pub remote: bool,
    pub branch: String,
    pub root: Folder,
    pub recipe: String,
    /// Only an admin is shown all of it. An owner is shown the defaults, but for `landing.keep_snapshots` and
    /// `limits.file_bytes`.
    pub config: ProjectConfig,
    pub git_url: String,
    /// The preview build of the base, queued when the project was added or configured; null with no recipe.
    pub base_build_id: Option<BuildId>,
    pub created_at: Timestamp,
}

/// Something in the target that the mirror does not have.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LeftOut {
    pub path: String,
    /// `hidden`, `private_key`, `symlink`, `submodule` or `bad_name`.
    pub reason: String,
    /// The reason, for a person.
    pub detail: String,
}

impl NewProject {
    pub fn of_repo(name: ProjectName, repo: String) -> Self {
        Self { name, repo: Some(repo), template: None, branch: None, root: None, config: None }
    }

    pub fn of_template(name: ProjectName, template: String) -> Self {
        Self { name, repo: None, template: Some(template), branch: None, root: None, config: None }
    }
}
