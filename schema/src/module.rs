//! Modules: the folders of a solution that a job can name, and the templates that make new ones.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{BuildId, Folder, RepoPath};

/// The `[modules]` table of a project's config. Its paths start at the repository's top.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModulesConfig {
    /// The solution file; needed where the project has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub solution: Option<RepoPath>,
    /// The project file of the web project that runs the modules; needed where the solution has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<RepoPath>,
    /// The variable in which the host gets its path base, in place of the recipe's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_base_variable: Option<String>,
    /// The installed templates that may make a module, by the name that their tool knows them by.
    pub templates: BTreeMap<String, Template>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Template {
    pub description: String,
    /// Where its modules go; by default beside the host's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<Folder>,
    /// A regular expression that a new module's whole name must match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name_pattern: Option<String>,
    /// Given every time. `{module}`, `{uuid}` and the groups of `name_pattern` are filled in.
    pub arguments: Vec<String>,
    /// What a caller may choose.
    pub options: BTreeMap<String, TemplateOption>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TemplateOption {
    #[serde(rename = "type")]
    pub kind: OptionKind,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub required: bool,
    /// Without one, an option that is left out is left to the template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// The values of a `choice`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
    /// A regular expression that a whole `text` must match. By default it takes plain words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OptionKind {
    Bool,
    Integer,
    Choice,
    Text,
}

/// A project's modules at the target's tip, and the templates for new ones.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Modules {
    /// Null if the project's recipe has no modules.
    pub solution: Option<RepoPath>,
    pub host: Option<RepoPath>,
    /// Those that the host references directly.
    pub modules: Vec<Module>,
    pub templates: BTreeMap<String, Template>,
}

/// A folder with a project file of the same name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Module {
    pub name: String,
    pub project_file: RepoPath,
}

/// A caller's wish for a new module.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewScaffold {
    /// One of the project's `modules.templates`.
    pub template: String,
    /// Values for the options that the config gives that template.
    #[serde(default)]
    pub options: BTreeMap<String, Value>,
}

/// How a job's module was made.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Scaffold {
    pub template: String,
    pub options: BTreeMap<String, Value>,
    /// The newest `scaffold` build: the one that makes the module, or enters it again after a refresh.
    pub build_id: BuildId,
    /// The template's files that will not land.
    pub left_out: Vec<LeftOutFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LeftOutFile {
    pub path: RepoPath,
    pub reason: String,
}

/// What a `scaffold` build is to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScaffoldOrder {
    pub module: Module,
    /// `None` for a module that is there, and only lacks its entries in the host and the solution.
    pub template: Option<String>,
    pub arguments: Vec<String>,
}

impl ModulesConfig {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Module {
    pub fn folder(&self) -> Folder {
        self.project_file.parent()
    }
}
