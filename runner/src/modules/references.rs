//! The graph of project references, as the text of the project files gives it.

use std::collections::BTreeSet;

use anteroom_schema::{
    Context, RepoPath, Result,
    recipe::ModuleRules,
    violation::{Violation, ViolationCode},
};
use regex_lite::Regex;

use super::Files;
use crate::decode;

/// A path that begins so is known only to a build.
const VARIABLE: &str = "$(";

pub struct Reader<'a> {
    pub files: &'a dyn Files,
    host: Regex,
    member: Regex,
    reference: Regex,
    ignore: Regex,
}

/// The paths that a file names.
#[derive(Default)]
struct Named {
    inside: BTreeSet<RepoPath>,
    /// As they are written.
    outside: Vec<String>,
}

impl<'a> Reader<'a> {
    pub fn new(rules: &ModuleRules, files: &'a dyn Files) -> Result<Self> {
        let compile = |pattern| Regex::new(pattern).context("read a recipe's rules for modules");
        Ok(Self {
            files,
            host: compile(&rules.host_pattern)?,
            member: compile(&rules.member_pattern)?,
            reference: compile(&rules.reference_pattern)?,
            ignore: compile(&rules.ignore_pattern)?,
        })
    }

    pub fn members(&self, solution: &RepoPath) -> Result<BTreeSet<RepoPath>> {
        Ok(self.named(solution, &self.member)?.inside)
    }

    pub fn hosts(&self, solution: &RepoPath) -> Result<Vec<RepoPath>> {
        let mut hosts = Vec::new();
        for member in self.members(solution)? {
            if self.host.is_match(&self.text(&member)?) {
                hosts.push(member);
            }
        }
        Ok(hosts)
    }

    pub fn references(&self, project: &RepoPath) -> Result<BTreeSet<RepoPath>> {
        Ok(self.named(project, &self.reference)?.inside)
    }

    /// `project` and all that it references, however indirectly.
    pub fn graph(&self, project: &RepoPath) -> Result<BTreeSet<RepoPath>> {
        Ok(self.follow(project)?.0)
    }

    /// Each reference in that graph that leaves the repository.
    pub fn escapes(&self, project: &RepoPath) -> Result<Vec<Violation>> {
        Ok(self.follow(project)?.1)
    }

    /// Each of `paths`, which `file` names, that is there only in another letter case. Windows would find it.
    pub fn miscased(&self, file: &RepoPath, paths: BTreeSet<RepoPath>) -> Result<Vec<(RepoPath, Violation)>> {
        let (all, mut found) = (self.files.list()?, Vec::new());
        let lower = |path: &RepoPath| path.to_string().to_lowercase();
        for written in paths.iter().filter(|path| !all.contains(path)) {
            let wanted = lower(written);
            if let Some(real) = all.iter().find(|path| lower(path) == wanted) {
                let message = format!(
                    "it names {written}, but the file is {real}, and letter case counts here; correct that on the target"
                );
                found.push((real.clone(), Violation::new(file, ViolationCode::Structure, message)));
            }
        }
        Ok(found)
    }

    fn follow(&self, project: &RepoPath) -> Result<(BTreeSet<RepoPath>, Vec<Violation>)> {
        let (mut seen, mut pending, mut escapes) = (BTreeSet::new(), vec![project.clone()], Vec::new());
        while let Some(project) = pending.pop() {
            if !seen.insert(project.clone()) {
                continue;
            }
            let Named { inside, outside } = self.named(&project, &self.reference)?;
            pending.extend(inside);
            escapes.extend(outside.iter().map(|written| {
                let message = format!(
                    "its reference to {written} leaves the repository; move that project in, or use it as a package"
                );
                Violation::new(&project, ViolationCode::Structure, message)
            }));
        }
        Ok((seen, escapes))
    }

    fn named(&self, file: &RepoPath, pattern: &Regex) -> Result<Named> {
        let (text, mut named) = (self.text(file)?, Named::default());
        let lists = pattern.captures_iter(&text).filter_map(|found| found.iter().skip(1).flatten().next());
        for list in lists.map(|list| list.as_str().replace("&amp;", "&")) {
            for written in
                list.split(';').map(str::trim).filter(|it| !it.is_empty() && !it.starts_with(VARIABLE))
            {
                match resolve(file, written) {
                    None => named.outside.push(written.into()),
                    Some(path) if path.contains('*') => named.inside.extend(self.matching(&path)?),
                    Some(path) => named.inside.extend(path.parse()),
                }
            }
        }
        Ok(named)
    }

    fn matching(&self, wildcard: &str) -> Result<Vec<RepoPath>> {
        let pattern = regex_lite::escape(wildcard).replace(r"\*\*/", "(?:.+/)?").replace(r"\*", "[^/]*");
        let pattern = Regex::new(&format!("^{pattern}$")).context("read a reference")?;
        Ok(self.files.list()?.into_iter().filter(|path| pattern.is_match(&path.to_string())).collect())
    }

    /// Empty for a file that is missing, which is the build's to report.
    fn text(&self, file: &RepoPath) -> Result<String> {
        let bytes = self.files.read(file)?.unwrap_or_default();
        Ok(self.ignore.replace_all(&decode(&bytes), "").into_owned())
    }
}

/// From the repository's top, or `None` outside it. Either slash separates folders.
fn resolve(from: &RepoPath, written: &str) -> Option<String> {
    if written.starts_with(['/', '\\']) || written.contains(':') {
        return None;
    }
    let folder = from.parent().to_string();
    let mut names = Vec::new();
    for name in folder.split('/').chain(written.split(['/', '\\'])) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()?),
            name => names.push(name),
        }
    }
    Some(names.join("/"))
}
