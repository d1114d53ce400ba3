//! A recipe: the fixed commands that install, check and build a project.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{build::BuildKind, config::PolicyConfig};

/// Every command is an argument list, and runs in the project's root.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// Added to the gate's default lists, before the project's own.
    pub policy: PolicyConfig,
    /// Structure rule: files below the project's root that a change may not remove.
    pub required: Vec<String>,
    /// The name of the host's toolchain that the commands run on.
    pub toolchain: String,
    /// Variables of every command. A project's own `[preview]` variables win.
    pub env: BTreeMap<String, String>,
    /// Files that the commands find in `/work/recipe`, as name = content.
    pub scripts: BTreeMap<String, String>,
    pub install: Install,
    /// Leaves the artifact in `/work/output`.
    pub build: Vec<String>,
    /// `build` may be started ahead: it reads no file of the project until its input ends, and writes a byte
    /// to descriptor 3 once it is warm.
    pub warm: bool,
    pub check: Vec<String>,
    /// Regular expressions for the log's lines that explain a failure, with the groups `message` and,
    /// where the tool gives them, `path` and `line`.
    pub problems: Vec<String>,
}

/// How the dependency layer is made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Install {
    /// The only files that the install sees, at any depth: a name, or `*` and how a name ends.
    pub manifests: Vec<String>,
    /// Finds the registry in `ANTEROOM_REGISTRY`. It may write the number of packages to descriptor 3.
    pub command: Vec<String>,
    /// Each folder of this name that the command leaves is part of the layer.
    pub folder: String,
    /// Where such a folder keeps programs.
    pub programs: String,
    /// Places in such a folder that builds may write to.
    pub scratch: Vec<String>,
}

impl Recipe {
    /// The builds that each snapshot gets, the preview first.
    pub fn builds(&self) -> Vec<BuildKind> {
        let kinds = [BuildKind::Preview, BuildKind::Check];
        kinds.into_iter().filter(|&kind| !self.command(kind).is_empty()).collect()
    }

    pub fn command(&self, kind: BuildKind) -> &[String] {
        match kind {
            BuildKind::Preview => &self.build,
            BuildKind::Check => &self.check,
        }
    }
}
