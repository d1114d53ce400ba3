//! A recipe: the fixed commands that install, check, build and serve a project.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Error, Folder, RepoPath, build::BuildKind, config::PolicyConfig};

/// Where a server listens inside its sandbox. Commands find it in `PORT`.
pub const PORT: u16 = 8080;

/// A preset's name, or the operator's own table of a recipe's keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "a preset's name, or a table of commands")]
pub enum RecipeChoice {
    Name(String),
    Table(BTreeMap<String, serde_json::Value>),
}

/// Every command is an argument list, and runs in the project's root.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// Added to the gate's default lists, before the project's own.
    pub policy: PolicyConfig,
    /// Structure rule: files below the project's root that a change may not remove.
    pub required: Vec<String>,
    /// The name of the host's toolchain that the commands run on. Without one they have only a shell.
    pub toolchain: String,
    /// Variables of every command. A project's own `[preview]` variables win.
    pub env: BTreeMap<String, String>,
    /// Files that the commands find in `/work/recipe`, as name = content.
    pub scripts: BTreeMap<String, String>,
    pub install: Install,
    pub resolve: Resolve,
    pub modules: ModuleRules,
    pub scaffold: ScaffoldStep,
    pub build: Vec<String>,
    /// The folder that becomes the artifact, from the project's root. Without one it is `/work/output`.
    pub output: String,
    /// `build` may be started ahead, on the base, and writes a byte to descriptor 3 once it is warm. When its
    /// input, which is the path base, has ended, `/work/recipe/changed` lists the files that have changed since.
    pub warm: bool,
    /// The memory that it holds while it waits, if that is more than one small process does.
    pub warm_bytes: u64,
    pub check: Vec<String>,
    /// A server that is the preview.
    pub serve: Vec<String>,
    /// The variable in which `serve` gets a path base to route by. With none, requests come without that prefix.
    pub path_base_variable: String,
    /// A server that follows a job's snapshots.
    pub dev: Vec<String>,
    /// Regular expressions for the log's lines that explain a failure, with the groups `message` and,
    /// where the tool gives them, `path` and `line`.
    pub problems: Vec<String>,
    /// Why no command can run, as when the config does not say which of two solutions is meant.
    pub obstacle: Option<Error>,
}

/// How a solution and its modules are read. A pattern is a regular expression, whose first group that matches
/// holds paths from the file's own folder, joined by `;`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModuleRules {
    /// How a solution file's name ends. With none, the recipe has no modules.
    pub solution_endings: Vec<String>,
    /// A module's project file has its folder's name, and this ending.
    pub project_ending: String,
    /// Finds a solution's project files.
    pub member_pattern: String,
    /// Finds those that a project file references.
    pub reference_pattern: String,
    /// Matches a host's project file.
    pub host_pattern: String,
    /// What the others do not see, such as comments.
    pub ignore_pattern: String,
    /// Takes the place of the preview in a solution that has no host.
    pub check: Vec<String>,
    /// What was found in the project's base. Commands have them in `MODULES_SOLUTION` and `MODULES_HOST`.
    pub solution: Option<RepoPath>,
    pub host: Option<RepoPath>,
}

/// How a module is made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScaffoldStep {
    /// Makes `MODULE`, whose project file is `MODULE_PROJECT`, from `TEMPLATE` unless that is empty. Then it enters
    /// the module in the host and the solution, where they lack it. The template's arguments follow its own.
    pub command: Vec<String>,
    /// The arguments for one option, with `{name}` and `{value}`.
    pub option: Vec<String>,
    /// Folders that its tools leave behind, which are no part of a module.
    pub scratch: Vec<String>,
}

/// How the dependency layer is made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Install {
    /// The only files that the install can read, at any depth: `name` or `folder/name`, where one `*` in a
    /// name stands for any text.
    pub manifests: Vec<String>,
    /// Files that it finds empty, for a client that only checks that they exist.
    pub stubs: Vec<String>,
    /// Finds the registry in `ANTEROOM_REGISTRY`. It may write the number of packages to descriptor 3.
    pub command: Vec<String>,
    pub registry: Registry,
    /// Each folder of this name that the command leaves is part of the layer.
    pub folder: String,
    /// Where such a folder keeps programs.
    pub programs: String,
    /// Places in such a folder that builds may write to.
    pub scratch: Vec<String>,
    /// As the recipe's, for an install's log.
    pub problems: Vec<String>,
}

/// The kind of registry that the egress proxy stands in for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Registry {
    #[default]
    Npm,
    Pypi,
    Crates,
    Nuget,
}

/// How a request for packages becomes a manifest and a lock file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Resolve {
    /// Runs as an install does, with the base's manifests in `/work/base` and the request in
    /// `/work/recipe/request.json`. It leaves `files` and `added` in `/work/output/resolved.json`.
    pub command: Vec<String>,
    /// The file that it may write in the project's root.
    pub manifest: String,
    /// Those that it may write there, or in a folder above.
    pub locks: Vec<String>,
}

impl RecipeChoice {
    pub fn name(&self) -> &str {
        match self {
            Self::Name(name) => name,
            Self::Table(_) => "custom",
        }
    }
}

impl From<&str> for RecipeChoice {
    fn from(name: &str) -> Self {
        Self::Name(name.into())
    }
}

impl Recipe {
    pub fn takes_packages(&self) -> bool {
        !self.resolve.command.is_empty()
    }

    /// Whether a `dependencies` build may write this file.
    pub fn resolves(&self, path: &RepoPath, root: &Folder) -> bool {
        let Resolve { manifest, locks, .. } = &self.resolve;
        let is_lock = locks.iter().any(|lock| path.name() == lock) && path.parent().covers(root);
        is_lock || (path.name() == manifest && path.parent() == *root)
    }

    /// The builds that each snapshot gets, the preview first.
    pub fn builds(&self) -> Vec<BuildKind> {
        let previews = self.has_artifact() || !self.serve.is_empty();
        let kinds = [(BuildKind::Preview, previews), (BuildKind::Check, !self.check.is_empty())];
        kinds.into_iter().filter_map(|(kind, wanted)| wanted.then_some(kind)).collect()
    }

    pub fn has_artifact(&self) -> bool {
        !self.build.is_empty() || !self.output.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resolver_writes_only_the_roots_manifest_and_a_lock_file_over_it() {
        let resolve = Resolve { manifest: "manifest".into(), locks: vec!["lock".into()], command: vec![] };
        let (recipe, root) = (Recipe { resolve, ..Recipe::default() }, "apps/web".parse().unwrap());
        let resolves = |path: &str| recipe.resolves(&path.parse().unwrap(), &root);
        assert_eq!(["apps/web/manifest", "apps/web/lock", "lock"].map(resolves), [true; 3]);
        assert_eq!(["manifest", "apps/api/lock", "apps/web/a/lock", "apps/web/a"].map(resolves), [false; 4]);
    }
}
