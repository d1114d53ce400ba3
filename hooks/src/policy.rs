//! A project's rules, compiled: the default lists, then the recipe's, then the project's own.

use anteroom_schema::{
    Code, Digest, Error, Folder, RepoPath, Result,
    config::{PolicyConfig, ProjectConfig},
    limits::Limits,
    recipe::Recipe,
};
use quick_cache::sync::Cache;

use crate::{
    content::holds_private_key,
    listing::Listing,
    name::{fold, levels},
    patterns::{Patterns, escape},
};

/// Raise it when the same patterns start to hide something else, so that no mirror reuses an old verdict.
const HIDING_VERSION: u32 = 1;

const REMEMBERED_PATHS: usize = 8192;

pub struct Policy {
    hidden: Patterns,
    protected: Patterns,
    writable_files: Patterns,
    writable_folders: Patterns,
    hiding_digest: Digest,
    /// Each patch brings all of its job's paths before the gate again.
    pub(crate) listings: Cache<RepoPath, Listing>,
    pub(crate) root: Folder,
    pub(crate) required: Vec<RepoPath>,
    pub(crate) grants: bool,
    limits: Limits,
}

impl Policy {
    pub fn new(root: &Folder, recipe: &Recipe, config: &ProjectConfig) -> Result<Self> {
        let list = |defaults: &str, pick: fn(&PolicyConfig) -> &Vec<String>, restricts: bool| {
            let defaults = defaults.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
            let mut lines = Vec::new();
            for line in defaults.chain(pick(&recipe.policy).iter().map(String::as_str)) {
                lines.extend([line.to_owned()].into_iter().chain(from_root(root, line)));
            }
            for line in pick(&config.policy) {
                lines.push(line.clone());
                // Paths start at the top, but a secret stays hidden for an operator who started at the root.
                lines.extend(from_root(root, line).filter(|_| restricts && !line.starts_with('!')));
            }
            lines
        };
        let hidden = list(include_str!("../lists/hidden"), |lists| &lists.hidden, true);
        let protected = list(include_str!("../lists/protected"), |lists| &lists.protected, true);
        let writable = list(include_str!("../lists/writable"), |lists| &lists.writable, false);
        let required = recipe.required.iter().map(|path| {
            root.join(path).map_err(|bad| {
                let detail = format!("recipe.required: {path:?}: {bad}");
                Error::new(Code::InvalidConfig, detail, "Name a file below the project's root.")
            })
        });
        Ok(Self {
            hidden: Patterns::new("policy.hidden", &hidden, |_| true)?,
            protected: Patterns::new("policy.protected", &protected, |_| true)?,
            writable_files: Patterns::new("policy.writable", &writable, |_| true)?,
            writable_folders: Patterns::new("policy.writable", &writable, applies_to_folders)?,
            hiding_digest: Digest::of_json(&(HIDING_VERSION, &hidden)),
            listings: Cache::new(REMEMBERED_PATHS),
            root: root.clone(),
            required: required.collect::<Result<_>>()?,
            grants: config.review.grants,
            limits: config.limits.clone(),
        })
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Equal for two policies only if they hide the same.
    pub fn hiding_digest(&self) -> &Digest {
        &self.hiding_digest
    }

    pub fn hides_name(&self, file: &RepoPath) -> bool {
        self.hidden.covers(&fold(file.as_bytes()), false)
    }

    /// Whether all that could lie in `folder` is hidden, so that nobody need look inside.
    pub fn hides_folder(&self, folder: &RepoPath) -> bool {
        let folder = fold(folder.as_bytes());
        self.hidden.covers(&folder, true) && !self.hidden.has_exception_in(&folder)
    }

    /// Only a negation that says where the file is shows a key: `!*.pem` is meant for certificates.
    pub fn hides_content(&self, file: &RepoPath, content: &[u8]) -> bool {
        let names_a_place = |pattern: &str| {
            pattern.split('/').find(|part| !part.is_empty()).is_some_and(|first| !first.contains('*'))
        };
        holds_private_key(content)
            && !self
                .hidden
                .last_match(&fold(file.as_bytes()), false)
                .is_some_and(|found| found.negated && names_a_place(found.pattern))
    }

    pub(crate) fn protects(&self, file: &RepoPath) -> bool {
        self.protected.covers(&fold(file.as_bytes()), false)
    }

    /// `None` when no pattern in `writable` speaks of the file.
    pub(crate) fn writable(&self, file: &RepoPath) -> Option<bool> {
        let file = fold(file.as_bytes());
        let folders = levels(&file).filter(|level| level.len() < file.len());
        let matches = folders.filter_map(|folder| self.writable_folders.last_match(folder, true));
        matches.chain(self.writable_files.last_match(&file, false)).max().map(|last| !last.negated)
    }
}

/// A pattern that is tied to the repository's top, tied to the project's root instead.
fn from_root(root: &Folder, line: &str) -> Option<String> {
    let (sign, pattern) = line.strip_prefix('!').map_or(("", line), |pattern| ("!", pattern));
    let anchored = pattern.trim_end_matches('/').contains('/') && !pattern.starts_with("**/");
    let root = escape(&root.path().filter(|_| anchored)?.to_string());
    Some(format!("{sign}/{root}/{}", pattern.trim_start_matches('/')))
}

/// `scripts/` and `docs/*` open folders. `*.ts` and `LICENSE` must not, or `x.ts/run.exe` would pass.
fn applies_to_folders(line: &str) -> bool {
    let is_extension = |name: &str| name.contains('*') && name.contains('.');
    line.starts_with('!') || line.rsplit_once('/').is_some_and(|(_, name)| !is_extension(name))
}
