//! Projects.

use std::{collections::BTreeMap, path::PathBuf};

use anteroom_schema::{
    BuildId, Folder, MirrorId, ProjectName, Result, Timestamp,
    api::{Page, Paging},
    config::ProjectConfig,
    recipe::RecipeChoice,
};
use serde::{Deserialize, Serialize};

use super::{Order, Statement, Store};

#[derive(Clone, Serialize, Deserialize)]
pub struct ProjectRow {
    pub name: ProjectName,
    pub repo: Repo,
    pub branch: String,
    pub root: Folder,
    /// Its `recipe` is always set: detection happens before the row is saved.
    pub config: ProjectConfig,
    pub mirrors: BTreeMap<MirrorId, MirrorRow>,
    pub base_build: Option<BuildId>,
    pub created_at: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repo {
    /// Absolute, or relative to the data folder for a target that the daemon created there.
    Path(PathBuf),
    Url(String),
}

/// A branch that jobs build on has one mirror that is not retired. What rests on a retired one is for admins.
#[derive(Clone, Serialize, Deserialize)]
pub struct MirrorRow {
    pub branch: String,
    pub retired: bool,
}

impl ProjectRow {
    pub fn mirror_of(&self, branch: &str) -> Option<&MirrorId> {
        self.mirrors.iter().find(|(_, mirror)| mirror.branch == branch && !mirror.retired).map(|(id, _)| id)
    }

    pub fn is_retired(&self, mirror: &MirrorId) -> bool {
        self.mirrors.get(mirror).is_none_or(|mirror| mirror.retired)
    }

    pub fn recipe(&self) -> &str {
        self.config.recipe.as_ref().map_or("none", RecipeChoice::name)
    }

    pub fn save(&self) -> Statement {
        Statement::new(
            "INSERT INTO projects (name, seq, record) VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET record = excluded.record",
        )
        .text(&self.name)
        .seq()
        .record(self)
    }

    pub fn delete(name: &ProjectName) -> [Statement; 13] {
        [
            "DELETE FROM build_events WHERE build IN (SELECT id FROM builds WHERE project = $1)",
            "DELETE FROM builds WHERE project = $1",
            "DELETE FROM snapshots WHERE job IN (SELECT id FROM jobs WHERE project = $1)",
            "DELETE FROM grants WHERE job IN (SELECT id FROM jobs WHERE project = $1)",
            "DELETE FROM comments WHERE job IN (SELECT id FROM jobs WHERE project = $1)",
            "DELETE FROM shares WHERE job IN (SELECT id FROM jobs WHERE project = $1)",
            "DELETE FROM releases WHERE project = $1",
            "DELETE FROM release_origins WHERE project = $1",
            "DELETE FROM turns WHERE job IN (SELECT id FROM jobs WHERE project = $1)",
            "DELETE FROM webhooks WHERE project = $1",
            "DELETE FROM jobs WHERE project = $1",
            "DELETE FROM owners WHERE project = $1",
            "DELETE FROM projects WHERE name = $1",
        ]
        .map(|sql| Statement::new(sql).text(name))
    }
}

impl Store {
    pub async fn all_projects(&self) -> Result<Vec<ProjectRow>> {
        self.all(Statement::new("SELECT record FROM projects")).await
    }

    pub async fn project(&self, name: &ProjectName) -> Result<Option<ProjectRow>> {
        self.first(Statement::new("SELECT record FROM projects WHERE name = $1").text(name)).await
    }

    pub async fn projects(&self, only: Option<&[ProjectName]>, paging: &Paging) -> Result<Page<ProjectRow>> {
        let select = Statement::new("SELECT record, seq FROM projects WHERE TRUE").and_among("name", only);
        self.page(select, Order::OldestFirst, paging).await
    }
}
