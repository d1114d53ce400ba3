//! The presets, embedded from `recipes/`. Each is a recipe, with rules that say which projects it suits and
//! how to fit it to one. A rule is a list of facts about a project's files; `!` negates a fact.

use std::{collections::BTreeMap, sync::LazyLock};

use anteroom_schema::{Code, Context, Error, Folder, RepoPath, Result, recipe::Recipe};
use include_dir::{Dir, include_dir};
use regex_lite::Regex;
use serde::Deserialize;

static RECIPES: Dir = include_dir!("$CARGO_MANIFEST_DIR/recipes");
pub(crate) static PRESETS: LazyLock<BTreeMap<&str, Preset>> =
    LazyLock::new(|| RECIPES.dirs().map(|dir| (name(dir.path()), Preset::load(dir))).collect());

const FALLBACK: &str = "none";
const PRESET_FILE: &str = "preset.toml";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preset {
    /// The preset suits a project where one of these holds,
    detect: Vec<Rule>,
    /// and none of these.
    unless: Vec<Rule>,
    pub(crate) recipe: toml::Table,
    /// In order, each that holds replaces keys of the recipe.
    fit: Vec<Fit>,
    facts: BTreeMap<String, Fact>,
}

type Rule = Vec<String>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fit {
    when: Rule,
    recipe: toml::Table,
}

/// One of `files` is in the project's root, or with `above` in a folder over it, and its text `matches`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Fact {
    files: Vec<String>,
    above: bool,
    matches: String,
}

type Read<'a> = &'a dyn Fn(&RepoPath) -> Result<Option<Vec<u8>>>;

pub fn preset(name: &str) -> Result<&'static Preset> {
    PRESETS.get(name).ok_or_else(|| {
        let known: Vec<_> = PRESETS.keys().copied().collect();
        let hint = format!("Use one of: {}. Or leave `recipe` out, to have it detected.", known.join(", "));
        Error::new(Code::InvalidConfig, format!("recipe: there is no recipe {name:?}"), hint)
    })
}

/// The name of the preset that suits a project. `read` gives a file of its base, if there is one.
pub fn detect(root: &Folder, read: impl Fn(&RepoPath) -> Result<Option<Vec<u8>>>) -> Result<&'static str> {
    for (name, preset) in &*PRESETS {
        if preset.any_holds(&preset.detect, root, &read)? && !preset.any_holds(&preset.unless, root, &read)? {
            return Ok(name);
        }
    }
    Ok(FALLBACK)
}

impl Preset {
    /// The recipe for one project's base.
    pub fn fit(&self, root: &Folder, read: impl Fn(&RepoPath) -> Result<Option<Vec<u8>>>) -> Result<Recipe> {
        let mut recipe = self.recipe.clone();
        for fit in &self.fit {
            if self.holds(&fit.when, root, &read)? {
                recipe.extend(fit.recipe.clone());
            }
        }
        recipe.try_into().context("read a preset")
    }

    /// Every other file in a preset's folder is one of its scripts.
    fn load(dir: &'static Dir) -> Self {
        let text =
            |file: &'static include_dir::File| (name(file.path()), file.contents_utf8().expect("text"));
        let mut files: BTreeMap<_, _> = dir.files().map(text).collect();
        let mut preset: Self =
            toml::from_str(files.remove(PRESET_FILE).unwrap_or_default()).expect("a preset");
        preset.recipe.insert("scripts".into(), files.into());
        preset
    }

    fn any_holds(&self, rules: &[Rule], root: &Folder, read: Read) -> Result<bool> {
        rules.iter().try_fold(false, |found, rule| Ok(found || self.holds(rule, root, read)?))
    }

    fn holds(&self, rule: &Rule, root: &Folder, read: Read) -> Result<bool> {
        rule.iter().try_fold(true, |so_far, term| {
            let fact = &self.facts[term.trim_start_matches('!')];
            Ok(so_far && fact.holds(root, read)? != term.starts_with('!'))
        })
    }
}

impl Fact {
    fn holds(&self, root: &Folder, read: Read) -> Result<bool> {
        let pattern = Regex::new(&self.matches).context("read a preset")?;
        let parent = |folder: &Folder| folder.path().filter(|_| self.above).map(RepoPath::parent);
        for folder in std::iter::successors(Some(root.clone()), parent) {
            for file in &self.files {
                let content = read(&folder.join(file).context("read a preset")?)?;
                if content.is_some_and(|content| pattern.is_match(&String::from_utf8_lossy(&content))) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

fn name(path: &std::path::Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).expect("an embedded file has a name")
}

#[cfg(test)]
mod tests {
    use super::*;

    type Files<'a> = &'a [(&'a str, &'a str)];

    const VITE: (&str, &str) = ("package.json", "\u{feff}{\"devDependencies\": {\r\n\"vite\": \"^5\"}}");
    const TYPED: (&str, &str) = ("package.json", r#"{"devDependencies": {"typescript": "5"}}"#);
    const VUE: (&str, &str) = ("package.json", r#"{"devDependencies": {"typescript": "5", "vue-tsc": "2"}}"#);

    fn reader(files: Files) -> impl Fn(&RepoPath) -> Result<Option<Vec<u8>>> {
        move |path| Ok(files.iter().find(|file| file.0 == path.to_string()).map(|file| file.1.into()))
    }

    #[test]
    fn only_an_npm_project_with_vite_gets_that_recipe() {
        let member = ("apps/web/package.json", "{}");
        let linked = r#"{"dependencies": {"vite": "5", "ui": "workspace:*"}}"#;
        let cases: &[(&str, Files, &str)] = &[
            ("", &[VITE], "vite"),
            ("", &[], "none"),
            ("", &[("package.json", r#"{"dependencies": {}, "scripts": {"vite": "x"}}"#)], "none"),
            ("", &[("package.json", "{ not json")], "none"),
            ("", &[("package.json", linked)], "none"),
            ("", &[VITE, ("pnpm-lock.yaml", "")], "none"),
            ("", &[VITE, ("yarn.lock", ""), ("package-lock.json", "{}")], "vite"),
            ("apps/web", &[VITE, member], "none"),
            ("apps/web", &[VITE, member, ("apps/web/vite.config.ts", "")], "vite"),
            ("apps/web", &[("apps/web/package.json", VITE.1), ("yarn.lock", "")], "none"),
        ];
        for (root, files, expected) in cases {
            assert_eq!(detect(&root.parse().unwrap(), reader(files)).unwrap(), *expected, "{files:?}");
        }
    }

    #[test]
    fn the_check_fits_the_project() {
        let plain = ("tsconfig.json", "{\n// \"references\": [{}]\n\"references\": [] }");
        let references = ("tsconfig.json", r#"{"files": [], "references": [{"path": "./a"}]}"#);
        let mixed = ("tsconfig.json", r#"{"include": ["src"], "references": [{"path": "./a"}]}"#);
        let scripted = r#"{"scripts": {"build": "tsc && vite build"}, "dependencies": {"typescript": "4"}}"#;
        let cases: &[(Files, &str)] = &[
            (&[TYPED, mixed], "tsc -b"),
            (&[("package.json", scripted), mixed], "tsc --noEmit"),
            (&[TYPED], ""),
            (&[VITE, plain], ""),
            (&[TYPED, plain], "tsc --noEmit"),
            (&[TYPED, references], "tsc -b"),
            (&[VUE, plain], "vue-tsc --noEmit"),
            (&[VUE, references], "vue-tsc -b"),
        ];
        for (files, expected) in cases {
            let recipe = preset("vite").unwrap().fit(&Folder::TOP, reader(files)).unwrap();
            assert_eq!(recipe.check.join(" ").trim_end_matches(" --pretty false"), *expected, "{files:?}");
        }
    }

    #[test]
    fn none_builds_nothing_and_an_unknown_name_lists_the_known_ones() {
        assert_eq!(preset("none").unwrap().fit(&Folder::TOP, reader(&[])).unwrap().builds(), []);
        let error = preset("webpack").unwrap_err();
        assert!(error.code == Code::InvalidConfig && error.hint.contains("none, vite"), "{error:?}");
    }
}
