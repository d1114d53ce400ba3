//! The projects that a token or a login opens.

use std::slice;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ProjectName;

/// A record of format 1 has `project` alone, so the two are read only through `names`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Reach {
    /// The project, if it is limited to exactly one.
    project: Option<ProjectName>,
    /// The projects that it is limited to; null for every project.
    projects: Option<Vec<ProjectName>>,
}

impl Reach {
    pub const EVERY_PROJECT: Self = Self { project: None, projects: None };

    /// With no names, it opens nothing.
    pub fn only(names: impl IntoIterator<Item = ProjectName>) -> Self {
        let mut names = Vec::from_iter(names);
        names.sort();
        names.dedup();
        Self { project: names.first().filter(|_| names.len() == 1).cloned(), projects: Some(names) }
    }

    /// From a request, which may name projects in either way.
    pub fn given(project: Option<ProjectName>, projects: Option<Vec<ProjectName>>) -> Self {
        match (project, projects) {
            (None, None) => Self::EVERY_PROJECT,
            (one, more) => Self::only(more.into_iter().flatten().chain(one)),
        }
    }

    /// In order. `None` stands for every project.
    pub fn names(&self) -> Option<&[ProjectName]> {
        self.projects.as_deref().or(self.project.as_ref().map(slice::from_ref))
    }

    pub fn sole(&self) -> Option<&ProjectName> {
        self.project.as_ref()
    }

    pub fn is_empty(&self) -> bool {
        self.names().is_some_and(<[_]>::is_empty)
    }

    pub fn opens(&self, project: &ProjectName) -> bool {
        self.names().is_none_or(|names| names.contains(project))
    }

    pub fn covers(&self, other: &Self) -> bool {
        other.names().map_or(self.names().is_none(), |names| names.iter().all(|name| self.opens(name)))
    }

    pub fn union(&self, other: &Self) -> Self {
        match (self.names(), other.names()) {
            (Some(these), Some(those)) => Self::only([these, those].concat()),
            _ => Self::EVERY_PROJECT,
        }
    }

    /// `None` unless it is limited, and to this project among others.
    pub fn without(&self, project: &ProjectName) -> Option<Self> {
        let names = self.names().filter(|names| names.contains(project))?;
        Some(Self::only(names.iter().filter(|name| *name != project).cloned()))
    }
}

impl PartialEq for Reach {
    fn eq(&self, other: &Self) -> bool {
        self.names() == other.names()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_format_1_keeps_its_limit() {
        let [shop, blog] = ["shop", "blog"].map(|name| name.parse::<ProjectName>().unwrap());
        let stored: Reach = serde_json::from_str(r#"{"project": "shop"}"#).unwrap();
        assert!(stored.opens(&shop) && !stored.opens(&blog));
        assert_eq!(stored, Reach::only([shop.clone(), shop.clone()]));
        assert!(!stored.without(&shop).unwrap().opens(&shop));
        assert!(serde_json::from_str::<Reach>(r#"{"project": null}"#).unwrap().opens(&blog));
    }
}
