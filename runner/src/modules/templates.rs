//! Turns a wish for a module into a template's arguments. What a caller gives ends up in files that no author
//! may write, so each value must be of the type that the operator declared.

use std::collections::BTreeMap;

use anteroom_schema::{
    Code, Error, Result,
    config::check_variables,
    module::{Module, ModulesConfig, NewScaffold, OptionKind, ScaffoldOrder, Template, TemplateOption},
    recipe::Recipe,
};
use regex_lite::Regex;
use serde_json::Value;

use super::{Solution, listed};

const LONGEST_NAME: usize = 100;
const LONGEST_TEXT: usize = 200;
/// None of these ends a string, an element or a path, or starts a variable.
const PUNCTUATION: &str = " .,_-+()!?，。、";

impl Solution<'_> {
    pub fn order(&self, config: &ModulesConfig, name: &str, wish: &NewScaffold) -> Result<ScaffoldOrder> {
        let template = config.templates.get(&wish.template).ok_or_else(|| {
            let known = listed(&Vec::from_iter(config.templates.keys()));
            let detail = format!("the project lists no template {:.100}; it has: {known}", wish.template);
            refuse(
                detail,
                "Name one of those. The operator installs others, and lists them in `modules.templates`.",
            )
        })?;
        let mut arguments = fixed_arguments(template, name)?;
        for (option, value) in values(template, &wish.options)? {
            let fill = |part: &String| part.replace("{name}", option).replace("{value}", &value);
            arguments.extend(self.recipe.scaffold.option.iter().map(fill));
        }
        Ok(ScaffoldOrder {
            module: self.place(template, name)?,
            template: Some(wish.template.clone()),
            arguments,
        })
    }

    fn place(&self, template: &Template, name: &str) -> Result<Module> {
        let beside_host = || self.host.parent().path().map(|host| host.parent()).unwrap_or_default();
        let parent = template.folder.clone().unwrap_or_else(beside_host);
        let project_file = parent.join(format!("{name}/{name}{}", self.recipe.modules.project_ending));
        let project_file = project_file.map_err(|why| refuse(why.to_string(), "Choose another name."))?;
        let folder = format!("{}/", project_file.parent()).to_lowercase();
        let in_the_way = |path: &_| format!("{path}/").to_lowercase().starts_with(&folder);
        let taken = self.named(name)?.pop().map(|module| module.project_file);
        if let Some(path) = taken.or(self.reader.files.list()?.into_iter().find(in_the_way)) {
            let hint = "Choose another name, or leave `scaffold` out to change the module that is there.";
            return Err(Error::new(
                Code::AlreadyExists,
                format!("the name {name} is taken, by {path}"),
                hint,
            ));
        }
        self.module_of(project_file.clone()).ok_or_else(|| {
            let hint = "Set the template's `folder` to one inside the project's root.";
            Error::new(Code::InvalidConfig, format!("{project_file} would be outside the project"), hint)
        })
    }
}

fn fixed_arguments(template: &Template, name: &str) -> Result<Vec<String>> {
    let is_word = |word: &str| {
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|it| it.is_alphanumeric() || "_-".contains(it))
    };
    if name.chars().count() > LONGEST_NAME || !name.split('.').all(is_word) {
        let hint =
            format!("Use words that start with a letter, joined by dots, {LONGEST_NAME} characters at most.");
        return Err(refuse(format!("{:?} cannot be a module's name", format!("{name:.100}")), &hint));
    }
    let uuid = uuid::Uuid::new_v4().to_string().to_uppercase();
    let mut fills = vec![("module", name), ("uuid", &uuid)];
    let source = template.name_pattern.as_deref().unwrap_or(".*");
    let pattern = whole(source)?;
    let groups = pattern.captures(name).ok_or_else(|| {
        refuse(format!("this template's modules have names that match {source}"), "Choose such a name.")
    })?;
    let named = pattern.capture_names().flatten();
    fills.extend(named.map(|group| (group, groups.name(group).map_or("", |text| text.as_str()))));
    if let Some((group, text)) = fills.iter().find(|(_, text)| !is_value(text)) {
        let detail =
            format!("the name's part `{group}` is {text}, which the template would read as an option");
        return Err(refuse(detail, "Choose another name."));
    }
    let fill = |argument: &String| {
        fills.iter().fold(argument.clone(), |text, (key, value)| text.replace(&format!("{{{key}}}"), value))
    };
    Ok(template.arguments.iter().map(fill).collect())
}

fn values<'a>(template: &'a Template, given: &BTreeMap<String, Value>) -> Result<Vec<(&'a String, String)>> {
    if let Some(unknown) = given.keys().find(|name| !template.options.contains_key(*name)) {
        let known = listed(&Vec::from_iter(template.options.keys()));
        return Err(refuse(
            format!("the template has no option {unknown:.100}; it has: {known}"),
            "Leave it out.",
        ));
    }
    let mut values = Vec::new();
    for (name, option) in &template.options {
        let wrong = |wanted| refuse(format!("the option {name} must be {wanted}"), "Give it such a value.");
        match given.get(name).or(option.default.as_ref()) {
            Some(value) => values.push((name, spell(option, value)?.map_err(wrong)?)),
            None if option.required => {
                return Err(refuse(format!("the option {name} is required"), "Give it."));
            }
            None => {}
        }
    }
    Ok(values)
}

/// The value as an argument, or else what it should have been.
fn spell(option: &TemplateOption, value: &Value) -> Result<Result<String, String>> {
    let text = value.as_str().map(String::from);
    let (spelled, wanted) = match option.kind {
        OptionKind::Bool => (value.as_bool().map(|it| it.to_string()), "true or false".into()),
        OptionKind::Integer => (value.as_u64().map(|it| it.to_string()), "a whole number, 0 or more".into()),
        OptionKind::Choice => {
            (text.filter(|it| option.choices.contains(it)), format!("one of: {}", listed(&option.choices)))
        }
        OptionKind::Text => {
            let pattern = option.pattern.as_deref().map(whole).transpose()?;
            let fits = |text: &String| match &pattern {
                Some(pattern) => pattern.is_match(text),
                None => text.chars().all(|it| it.is_alphanumeric() || PUNCTUATION.contains(it)),
            };
            let wanted = match &option.pattern {
                Some(pattern) => format!("text that matches `{pattern}`"),
                None => "text of letters, digits, spaces and `.,_-+()!?`".into(),
            };
            let text = text.filter(|text| (1..=LONGEST_TEXT).contains(&text.chars().count()));
            let wanted = format!("{wanted}, 1 to {LONGEST_TEXT} long, with no `-`, `/` or `@` first");
            (text.filter(|text| is_value(text)).filter(fits), wanted)
        }
    };
    Ok(spelled.ok_or(wanted))
}

/// A command line reads anything else as an option, or as a file of arguments.
fn is_value(text: &str) -> bool {
    !text.starts_with(['-', '/', '@']) && !text.contains(char::is_control)
}

/// Checks `[modules]` when the config is saved, so that no caller meets its mistakes.
pub fn check_config(config: &ModulesConfig, recipe: &Recipe) -> Result<()> {
    let invalid = |key: &str, cause: &str| {
        Error::new(Code::InvalidConfig, format!("modules{key}: {cause}"), "docs/dotnet.md explains each key.")
    };
    if !config.is_empty() && recipe.modules.solution_endings.is_empty() {
        return Err(invalid("", "the project's recipe has no modules"));
    }
    let variable = config.path_base_variable.iter().map(|name| (name.clone(), String::new()));
    check_variables("modules.path_base_variable", &variable.collect())?;
    for (name, template) in &config.templates {
        let key = format!(".templates.{name}");
        if recipe.scaffold.command.is_empty() {
            return Err(invalid(&key, "the project's recipe makes no modules"));
        }
        if !name.starts_with(char::is_alphanumeric) {
            return Err(invalid(&key, "a template's name starts with a letter or a digit"));
        }
        let pattern = whole(template.name_pattern.as_deref().unwrap_or_default());
        let pattern = pattern.map_err(|error| invalid(&format!("{key}.name_pattern"), &error.detail))?;
        let known: Vec<_> = pattern.capture_names().flatten().chain(["module", "uuid"]).collect();
        let used = template.arguments.iter().flat_map(|argument| argument.split('{').skip(1));
        if let Some((unknown, _)) = used.filter_map(|it| it.split_once('}')).find(|it| !known.contains(&it.0))
        {
            let cause = format!("nothing fills {{{unknown}}}; there are: {}", listed(&known));
            return Err(invalid(&format!("{key}.arguments"), &cause));
        }
        for (name, option) in &template.options {
            check_option(option).map_err(|cause| invalid(&format!("{key}.options.{name}"), &cause))?;
        }
    }
    Ok(())
}

fn check_option(option: &TemplateOption) -> Result<(), String> {
    if option.choices.is_empty() == (option.kind == OptionKind::Choice) {
        return Err("a `choice` needs `choices`, and no other type takes them".into());
    }
    if option.pattern.is_some() && option.kind != OptionKind::Text {
        return Err("only a `text` takes a `pattern`".into());
    }
    match spell(option, option.default.as_ref().unwrap_or(&Value::Null)).map_err(|error| error.detail)? {
        Err(wanted) if option.default.is_some() => Err(format!("its default must be {wanted}")),
        _ => Ok(()),
    }
}

fn whole(pattern: &str) -> Result<Regex> {
    Regex::new(&format!("^(?:{pattern})$")).map_err(|cause| {
        Error::new(Code::InvalidConfig, cause.to_string(), "Correct the regular expression.")
    })
}

fn refuse(detail: String, hint: &str) -> Error {
    Error::new(Code::InvalidRequest, detail, hint)
}
