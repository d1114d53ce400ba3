//! Projects.

use std::path::PathBuf;

use anteroom_schema::{
    BuildId, Folder, ProjectName, Result, Timestamp,
    api::{Page, Paging},
    config::ProjectConfig,
};
use serde::{Deserialize, Serialize};

use super::{Order, Statement, Store};

#[derive(Clone, Serialize, Deserialize)]
pub struct ProjectRow {
    pub name: ProjectName,
    /// Absolute, or relative to the data folder for a target that the daemon created there.
    pub repo: PathBuf,
    pub branch: String,
    pub root: Folder,
    /// Its `recipe` is always set: detection happens before the row is saved.
    pub config: ProjectConfig,
    pub base_build: Option<BuildId>,
    pub created_at: Timestamp,
}

impl ProjectRow {
    pub fn recipe(&self) -> &str {
        self.config.recipe.as_deref().unwrap_or("none")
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

    /// Takes the project's tokens too, so that none of them opens a later project of the same name.
    pub fn delete(name: &ProjectName) -> [Statement; 6] {
        [
            "DELETE FROM build_events WHERE build IN (SELECT id FROM builds WHERE project = $1)",
            "DELETE FROM builds WHERE project = $1",
            "DELETE FROM snapshots WHERE job IN (SELECT id FROM jobs WHERE project = $1)",
            "DELETE FROM jobs WHERE project = $1",
            "DELETE FROM tokens WHERE project = $1",
            "DELETE FROM projects WHERE name = $1",
        ]
        .map(|sql| Statement::new(sql).text(name))
    }
}

impl Store {
    pub async fn project(&self, name: &ProjectName) -> Result<Option<ProjectRow>> {
        self.first(Statement::new("SELECT record FROM projects WHERE name = $1").text(name)).await
    }

    pub async fn projects(&self, only: Option<&ProjectName>, paging: &Paging) -> Result<Page<ProjectRow>> {
        let select = Statement::new("SELECT record, seq FROM projects WHERE TRUE").and("name =", only);
        self.page(select, Order::OldestFirst, paging).await
    }
}
