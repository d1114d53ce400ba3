//! The presets, embedded from `recipes/`. Each is a recipe, with rules that say which projects it suits and
//! how to fit it to one. A rule is a list of facts about a project's files; `!` negates a fact.

mod table;
#[cfg(test)]
pub(crate) mod tests;

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use anteroom_schema::{
    Code, Context, Error, Folder, RepoPath, Result,
    module::ModulesConfig,
    recipe::{Recipe, RecipeChoice},
};
use include_dir::{Dir, include_dir};
use regex_lite::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::modules::{self, Files};

static RECIPES: Dir = include_dir!("$CARGO_MANIFEST_DIR/recipes");
static PRESETS: LazyLock<BTreeMap<&str, Arc<Preset>>> =
    LazyLock::new(|| RECIPES.dirs().map(|dir| (name(dir.path()), Preset::load(dir).into())).collect());

/// The first that suits a project is its preset.
const DETECTED: [&str; 5] = ["vite", "cargo", "python", "static", "dotnet"];
const FALLBACK: &str = "none";
const PRESET_FILE: &str = "preset.toml";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preset {
    /// The preset suits a project where one of these holds,
    detect: Vec<Rule>,
    /// and none of these.
    unless: Vec<Rule>,
    /// The preset whose recipe this one's keys are laid over.
    extends: Option<String>,
    recipe: Value,
    /// In order, each that holds replaces keys of the recipe.
    fit: Vec<Fit>,
    facts: BTreeMap<String, Fact>,
}

type Rule = Vec<String>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fit {
    when: Rule,
    recipe: Value,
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

pub fn choose(choice: &RecipeChoice) -> Result<Arc<Preset>> {
    match choice {
        RecipeChoice::Name(name) => named("recipe", name).cloned(),
        RecipeChoice::Table(keys) => table::preset(keys.clone()).map(Arc::new),
    }
}

fn named(key: &str, name: &str) -> Result<&'static Arc<Preset>> {
    PRESETS.get(name).ok_or_else(|| {
        let known: Vec<_> = PRESETS.keys().copied().collect();
        let hint = format!("Use one of: {}. Or leave `recipe` out, to have it detected.", known.join(", "));
        Error::new(Code::InvalidConfig, format!("{key}: there is no recipe {name:?}"), hint)
    })
}

/// The name of the preset that suits a project's base. One that has modules suits a project with a solution.
pub fn detect(root: &Folder, files: &dyn Files) -> Result<&'static str> {
    let read = |path: &RepoPath| files.read(path);
    for name in DETECTED {
        let preset = &PRESETS[name];
        let suits = preset.any_holds(&preset.detect, root, &read)?
            || !modules::solutions(&preset.fit(root, |_| Ok(None))?.modules, root, files)?.is_empty();
        if suits && !preset.any_holds(&preset.unless, root, &read)? {
            return Ok(name);
        }
    }
    Ok(FALLBACK)
}

impl Preset {
    /// The recipe for one project's base.
    pub fn fit_to(&self, root: &Folder, config: &ModulesConfig, files: &dyn Files) -> Result<Recipe> {
        modules::fit(self.fit(root, |path| files.read(path))?, config, root, files)
    }

    /// The same, before any solution is looked for.
    pub fn fit(&self, root: &Folder, read: impl Fn(&RepoPath) -> Result<Option<Vec<u8>>>) -> Result<Recipe> {
        serde_json::from_value(self.keys(root, &read)?).context("read a preset")
    }

    fn keys(&self, root: &Folder, read: Read) -> Result<Value> {
        let mut keys = match &self.extends {
            Some(base) => named("recipe.extends", base)?.keys(root, read)?,
            None => Value::Null,
        };
        overlay(&mut keys, &self.recipe);
        for fit in &self.fit {
            if self.holds(&fit.when, root, read)? {
                overlay(&mut keys, &fit.recipe);
            }
        }
        Ok(keys)
    }

    /// Every other file in a preset's folder is one of its scripts.
    fn load(dir: &'static Dir) -> Self {
        let text =
            |file: &'static include_dir::File| (name(file.path()), file.contents_utf8().expect("text"));
        let mut files: BTreeMap<_, _> = dir.files().map(text).collect();
        let mut preset: Self =
            toml::from_str(files.remove(PRESET_FILE).unwrap_or_default()).expect("a preset");
        preset.recipe["scripts"] = files.into_iter().collect();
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

/// Tables are merged key by key. Anything else is replaced.
fn overlay(under: &mut Value, over: &Value) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            over.iter().for_each(|(key, value)| overlay(under.entry(key).or_insert(Value::Null), value))
        }
        (under, over) => *under = over.clone(),
    }
}

fn name(path: &std::path::Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).expect("an embedded file has a name")
}
