//! An operator's own recipe, checked when the config is saved so that no build meets its mistakes.

use std::{collections::BTreeMap, path::Component};

use anteroom_schema::{
    Code, Error, Folder, Result,
    config::check_variables,
    recipe::{ModuleRules, Recipe},
};
use regex_lite::Regex;
use serde_json::Value;

use super::Preset;
use crate::toolchain;

const LIST: &str =
    r#"Give each command as a list, such as ["node", "server.js"]; docs/recipes.md has the keys."#;

pub fn preset(mut keys: BTreeMap<String, Value>) -> Result<Preset> {
    let extends = keys.remove("extends").map(|name| name.as_str().map_or(name.to_string(), String::from));
    let preset = Preset { extends, recipe: keys.into_iter().collect(), ..Preset::default() };
    let recipe = serde_path_to_error::deserialize(preset.keys(&Folder::TOP, &|_| Ok(None))?)
        .map_err(|cause| invalid(&cause.path().to_string(), cause.inner(), LIST))?;
    check(&recipe).map(|()| preset)
}

fn check(recipe: &Recipe) -> Result<()> {
    let Recipe { build, check, serve, dev, install, resolve, toolchain, output, .. } = recipe;
    if recipe.builds().is_empty() {
        let hint = r#"Give it one, or write `recipe = "none"`."#;
        return Err(Error::new(
            Code::InvalidConfig,
            "recipe: it has no `build`, `output`, `serve` or `check`",
            hint,
        ));
    }
    let commands = [
        ("build", build),
        ("check", check),
        ("serve", serve),
        ("dev", dev),
        ("scaffold.command", &recipe.scaffold.command),
    ];
    let online = [("install.command", &install.command), ("resolve.command", &resolve.command)];
    for (key, command) in commands.into_iter().chain(online) {
        if let Some(program) = command.first().filter(|program| program.is_empty() || program.contains(' ')) {
            return Err(invalid(key, format!("{program:?} is not a program's name"), LIST));
        }
    }
    if !toolchain.is_empty() && !toolchain::names().contains(&toolchain.as_str()) {
        let known = toolchain::names().join(", ");
        let hint =
            format!("Use one of: {known}. For any other, set the project's own `toolchain` to an image.");
        return Err(invalid("toolchain", format!("there is no toolchain {toolchain:?}"), &hint));
    }
    if !std::path::Path::new(output)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    {
        return Err(invalid(
            "output",
            format!("{output:?} is not inside the project's root"),
            "Name a folder such as `dist`.",
        ));
    }
    let folder = [("install.folder", &install.folder)].into_iter().filter(|_| !install.command.is_empty());
    let scratch = install.scratch.iter().map(|name| ("install.scratch", name));
    for (key, name) in folder.chain(scratch).chain(recipe.scripts.keys().map(|name| ("scripts", name))) {
        if matches!(name.as_str(), "" | "." | "..") || name.contains('/') {
            return Err(invalid(
                key,
                format!("{name:?} is not a plain name"),
                "Give one name, with no slash.",
            ));
        }
    }
    let ModuleRules { member_pattern, reference_pattern, host_pattern, ignore_pattern, .. } = &recipe.modules;
    let modules = [member_pattern, reference_pattern, host_pattern, ignore_pattern].map(String::clone).into();
    let patterns =
        [("problems", &recipe.problems), ("install.problems", &install.problems), ("modules", &modules)];
    for (key, patterns) in patterns {
        if let Some(cause) = patterns.iter().find_map(|pattern| Regex::new(pattern).err()) {
            return Err(invalid(key, cause, "Correct the regular expression."));
        }
    }
    check_variables("recipe.env", &recipe.env)
}

fn invalid(key: &str, cause: impl std::fmt::Display, hint: &str) -> Error {
    Error::new(Code::InvalidConfig, format!("recipe.{key}: {cause}"), hint)
}
