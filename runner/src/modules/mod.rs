//! A solution and its modules, read with no build. What a solution, a host and a reference look like is the
//! recipe's to say, so nothing here knows any one stack.

mod checkout;
mod folder;
mod references;
mod templates;
#[cfg(test)]
mod tests;

pub use self::{
    checkout::{Checkout, Edit, Made},
    folder::OnDisk,
    templates::check_config,
};
use anteroom_schema::{
    Code, Error, Folder, RepoPath, Result,
    module::{Module, ModulesConfig},
    recipe::{ModuleRules, Recipe},
    violation::{Violation, ViolationCode},
};

use self::references::Reader;
use crate::build::workspace::in_sandbox;

/// A base, a snapshot or a checkout.
pub trait Files {
    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>>;

    fn list(&self) -> Result<Vec<RepoPath>>;
}

/// A solution that has a host, as one tree has it.
pub struct Solution<'a> {
    pub file: &'a RepoPath,
    pub host: &'a RepoPath,
    recipe: &'a Recipe,
    root: &'a Folder,
    reader: Reader<'a>,
}

/// Tells a recipe that has modules which solution and host it is for, or else why it cannot run.
pub(crate) fn fit(
    mut recipe: Recipe,
    config: &ModulesConfig,
    root: &Folder,
    files: &dyn Files,
) -> Result<Recipe> {
    if recipe.modules.solution_endings.is_empty() {
        return Ok(recipe);
    }
    recipe.path_base_variable = config.path_base_variable.clone().unwrap_or(recipe.path_base_variable);
    let (solution, host) = match locate(&recipe.modules, config, root, files) {
        Err(fault) if fault.is_fault() => return Err(fault),
        Err(obstacle) => return Ok(Recipe { obstacle: Some(obstacle), ..recipe }),
        Ok(found) => found,
    };
    recipe.env.insert("MODULES_SOLUTION".into(), in_sandbox(&solution));
    match &host {
        Some(host) => drop(recipe.env.insert("MODULES_HOST".into(), in_sandbox(host))),
        None => (recipe.build, recipe.serve, recipe.check) = (vec![], vec![], recipe.modules.check.clone()),
    }
    (recipe.modules.solution, recipe.modules.host) = (Some(solution), host);
    Ok(recipe)
}

/// The solution files in and below `root`.
pub(crate) fn solutions(rules: &ModuleRules, root: &Folder, files: &dyn Files) -> Result<Vec<RepoPath>> {
    let mut found = if rules.solution_endings.is_empty() { Vec::new() } else { files.list()? };
    found.retain(|path| root.contains(path) && rules.solution_endings.iter().any(|it| ends_in(path, it)));
    Ok(found)
}

fn locate(
    rules: &ModuleRules,
    config: &ModulesConfig,
    root: &Folder,
    files: &dyn Files,
) -> Result<(RepoPath, Option<RepoPath>)> {
    let reader = Reader::new(rules, files)?;
    let choose = |key: &str, named: &Option<RepoPath>, find: &dyn Fn() -> Result<Vec<RepoPath>>| {
        let hint =
            format!("Set `modules.{key}` in the project's config, as a path from the repository's top.");
        let detail = match named {
            Some(path) if files.read(path)?.is_some() => return Ok(Some(path.clone())),
            Some(path) => format!("`modules.{key}` names {path}, which the target does not show"),
            None => match find()?.as_slice() {
                [] => return Ok(None),
                [only] => return Ok(Some(only.clone())),
                several => format!("the project has several {key}s: {}", listed(several)),
            },
        };
        Err(Error::new(Code::InvalidConfig, detail, hint))
    };
    let solution = choose("solution", &config.solution, &|| solutions(rules, root, files))?;
    let solution = solution.ok_or_else(|| {
        let detail = format!("the project has no solution file ({})", rules.solution_endings.join(", "));
        Error::new(Code::InvalidConfig, detail, "Commit one, or choose another recipe.")
    })?;
    let host = choose("host", &config.host, &|| reader.hosts(&solution))?;
    let faults = match &host {
        Some(host) => reader.escapes(host)?,
        None => reader.miscased(&solution, reader.members(&solution)?)?.into_iter().map(|it| it.1).collect(),
    };
    match faults.first() {
        Some(fault) => Err(Error::new(
            Code::InvalidConfig,
            fault.to_string(),
            "Commit that on the target, and try again.",
        )),
        None => Ok((solution, host)),
    }
}

impl<'a> Solution<'a> {
    /// `recipe` has been through [`fit`].
    pub fn of(recipe: &'a Recipe, root: &'a Folder, files: &'a dyn Files) -> Result<Self> {
        if let Some(obstacle) = &recipe.obstacle {
            return Err(obstacle.clone());
        }
        let (detail, hint) = match (&recipe.modules.solution, &recipe.modules.host) {
            (Some(file), Some(host)) => {
                return Ok(Self { file, host, recipe, root, reader: Reader::new(&recipe.modules, files)? });
            }
            (None, _) => ("the project's recipe has no modules", "Name a folder with `scope` instead."),
            (_, None) => (
                "the solution has no host, so it has no modules",
                "Set `modules.host` in the project's config, or name a folder with `scope`.",
            ),
        };
        Err(Error::new(Code::Unsupported, detail, hint))
    }

    /// Those that the host references directly.
    pub fn modules(&self) -> Result<Vec<Module>> {
        let referenced = self.reader.references(self.host)?;
        Ok(referenced.into_iter().filter_map(|path| self.module_of(path)).collect())
    }

    /// Of several with that name, the one that the host uses.
    pub fn find(&self, name: &str) -> Result<Module> {
        let mut found = self.named(name)?;
        if found.len() > 1 {
            let used = self.reader.graph(self.host)?;
            found.retain(|module| used.contains(&module.project_file));
        }
        if let [only] = found.as_slice() {
            return Ok(only.clone());
        }
        let known: Vec<_> = self.modules()?.into_iter().map(|module| module.name).collect();
        let all: Vec<_> = self.named(name)?.into_iter().map(|module| module.project_file).collect();
        let (detail, hint) = match all.is_empty() {
            true => (
                format!("there is no module {name:.100}; the host has: {}", listed(&known)),
                "Name one of those, add `scaffold` to make a new one, or name another folder with `scope`.",
            ),
            false => {
                (format!("several modules have that name: {}", listed(&all)), "Name its folder with `scope`.")
            }
        };
        Err(Error::new(Code::InvalidRequest, detail, hint))
    }

    /// The structure rules of a job on `module`.
    pub fn check(&self, module: &Module) -> Result<Vec<Violation>> {
        let Module { name, project_file } = module;
        let broken = |path, message: String| Violation::new(path, ViolationCode::Structure, message);
        if self.reader.files.read(project_file)?.is_none() {
            return Ok(vec![broken(project_file, "the module has no project file; roll back to one".into())]);
        }
        let mut violations = self.reader.escapes(self.host)?;
        let references = self.reader.references(self.host)?;
        if !references.contains(project_file) {
            let miscased = self.reader.miscased(self.host, references)?;
            let message = format!(
                "the host does not reference the module {name} directly; add the reference on the target, and \
                 refresh the job"
            );
            let cause = miscased.into_iter().find(|(real, _)| real == project_file);
            violations.push(cause.map_or_else(|| broken(self.host, message), |(_, violation)| violation));
        }
        Ok(violations)
    }

    /// Whether the module is there, but the host or the solution lacks its entry.
    pub fn lacks_entries(&self, Module { project_file, .. }: &Module) -> Result<bool> {
        let entered = self.reader.references(self.host)?.contains(project_file)
            && self.reader.members(self.file)?.contains(project_file);
        Ok(!entered && self.reader.files.read(project_file)?.is_some())
    }

    fn named(&self, name: &str) -> Result<Vec<Module>> {
        let modules = self.reader.files.list()?.into_iter().filter_map(|path| self.module_of(path));
        Ok(modules.filter(|module| module.name.to_lowercase() == name.to_lowercase()).collect())
    }

    fn module_of(&self, project_file: RepoPath) -> Option<Module> {
        let ending = &self.recipe.modules.project_ending;
        let folder = Some(&project_file).filter(|path| ends_in(path, ending))?.parent();
        let name = folder.path()?.name().to_string();
        let is_module = project_file.name().to_string().to_lowercase()
            == (name.clone() + ending).to_lowercase()
            && self.root.covers(&folder)
            && !folder.contains(self.host);
        is_module.then_some(Module { name, project_file })
    }
}

fn ends_in(path: &RepoPath, ending: &str) -> bool {
    let name = path.name();
    name[name.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending.as_bytes())
}

fn listed(names: &[impl ToString]) -> String {
    const MOST: usize = 30;
    let more = (names.len() > MOST).then(|| format!("and {} more", names.len() - MOST));
    let shown: Vec<_> = names.iter().take(MOST).map(ToString::to_string).chain(more).collect();
    if shown.is_empty() { "none".into() } else { shown.join(", ") }
}
