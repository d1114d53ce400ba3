//! The templates that a new project starts from, embedded from `templates/`.

use anteroom_schema::{Code, Error, RepoPath, Result, api::Patch, config::ProjectConfig};
use include_dir::{Dir, DirEntry, include_dir};
use serde::{Deserialize, de::DeserializeOwned};

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

#[derive(Clone, Copy, Debug)]
pub struct Template(&'static Dir<'static>);

/// A change to the template, for the demo.
#[derive(Debug, Deserialize)]
pub struct Sample {
    pub requirement: String,
    pub patch: Patch,
}

pub fn named(name: &str) -> Result<Template> {
    TEMPLATES.dirs().find(|dir| dir.path().as_os_str() == name).map(Template).ok_or_else(|| {
        let known: Vec<_> = TEMPLATES.dirs().map(|dir| dir.path().to_string_lossy()).collect();
        let hint = format!("Use one of: {}.", known.join(", "));
        Error::new(Code::InvalidRequest, format!("there is no template {name:?}"), hint)
    })
}

impl Template {
    pub fn files(&self) -> Vec<(RepoPath, &'static [u8])> {
        let top = self.0.path().join("files");
        let mut pending: Vec<_> = self.0.entries().iter().collect();
        let mut files = Vec::new();
        while let Some(entry) = pending.pop() {
            pending.extend(entry.children());
            if let (DirEntry::File(file), Ok(path)) = (entry, entry.path().strip_prefix(&top)) {
                files.push((path.to_string_lossy().parse().expect("a template's path"), file.contents()));
            }
        }
        files.sort();
        files
    }

    /// The config that a new project starts with.
    pub fn config(&self) -> ProjectConfig {
        self.read("config.toml")
    }

    pub fn sample(&self) -> Sample {
        self.read("sample.toml")
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> T {
        let file = self.0.get_file(self.0.path().join(name)).expect("every template has this file");
        toml::from_slice(file.contents()).expect("a template's own files are sound")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use anteroom_schema::api::PatchOperation;

    use super::*;

    #[test]
    fn the_lock_file_names_no_host_and_the_sample_fits() {
        let template = named("react-vite").unwrap();
        let text = |(path, bytes): (RepoPath, _)| (path.to_string(), String::from_utf8_lossy(bytes));
        let files: BTreeMap<_, _> = template.files().into_iter().map(text).collect();
        assert!(files.contains_key(".gitignore"));
        template.config().check().unwrap();
        assert!(!files["package-lock.json"].contains("\"resolved\""));
        let mut found = Vec::new();
        for operation in template.sample().patch.operations {
            if let PatchOperation::UpdateFile { path, edits: Some(edits), .. } = operation {
                found.extend(edits.iter().map(|edit| files[&path].matches(&edit.find).count()));
            }
        }
        assert_eq!(found, [1; 5]);
    }

    #[test]
    fn an_unknown_name_lists_the_known_ones() {
        assert_eq!(named("react-vite/files").unwrap_err().hint, "Use one of: react-vite.");
    }
}
