//! A recipe: the fixed commands that install, check and build a project.

use serde::{Deserialize, Serialize};

use crate::{build::BuildKind, config::PolicyConfig};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// Added to the gate's default lists, before the project's own.
    pub policy: PolicyConfig,
    /// Structure rule: files below the project's root that a change may not remove.
    pub required: Vec<String>,
    pub build: Vec<String>,
    pub check: Vec<String>,
}

impl Recipe {
    /// The builds that each snapshot gets, the preview first.
    pub fn builds(&self) -> Vec<BuildKind> {
        let steps = [(BuildKind::Preview, &self.build), (BuildKind::Check, &self.check)];
        steps.into_iter().filter(|(_, command)| !command.is_empty()).map(|(kind, _)| kind).collect()
    }
}
