//! Jobs on a module: finding its folder, and the structure rules that follow from it.

use anteroom_gitops::{Base, Listing, Validation};
use anteroom_runner::modules::{Files, Solution};
use anteroom_schema::{
    Code, Digest, Error, ProjectName, RepoPath, Result,
    access::Caller,
    api::NewJob,
    module::{Module, Modules, NewScaffold, ScaffoldOrder},
    violation::{Violation, ViolationCode},
};

use crate::{
    coordinator::{
        Coordinator, blocking,
        projects::{check_sees, mirrors::Fetch, project::Project},
    },
    store::{Commit, JobRow},
};

/// A base or a snapshot, as a recipe reads it.
pub(in crate::coordinator) struct Tree(pub Listing);

impl Coordinator {
    pub async fn list_modules(&self, caller: &Caller, name: &ProjectName) -> Result<Modules> {
        check_sees(caller, name)?;
        let (project, base) = self.follow_target(name, None, Fetch::No).await?.release();
        let describe = move || {
            let templates = project.row.config.modules.templates.clone();
            project.with_solution(&base, project.mirror.listing(&base), |solution| {
                let (file, host) = (Some(solution.file.clone()), Some(solution.host.clone()));
                Ok(Modules { solution: file, host, modules: solution.modules()?, templates })
            })
        };
        match blocking(describe).await {
            Err(none) if none.code == Code::Unsupported => Ok(Modules::default()),
            modules => modules,
        }
    }
}

impl Project {
    /// The module that a new job names, with the order that makes it if it is to be new.
    pub fn module(
        &self,
        base: &Base,
        name: &str,
        wish: Option<&NewScaffold>,
    ) -> Result<(Module, Option<ScaffoldOrder>)> {
        self.with_solution(base, self.mirror.listing(base), |solution| match wish {
            None => Ok((solution.find(name)?, None)),
            Some(wish) => {
                let order = solution.order(&self.row.config.modules, name, wish)?;
                let (file, folder) = (&order.module.project_file, order.module.folder());
                let above = folder.path().map(RepoPath::parent).unwrap_or_default();
                if self.policy.protects_for(file, &above, &[name]) {
                    let detail =
                        format!("files that are named after {name} are protected (policy.protected)");
                    return Err(Error::new(Code::InvalidRequest, detail, "Choose another name."));
                }
                match self.policy.unreachable(file, None) {
                    Some(violation) => Err(vec![violation].into()),
                    None => Ok((order.module.clone(), Some(order))),
                }
            }
        })
    }

    /// The gate over the whole change, and every structure rule.
    pub fn validate(&self, job: &JobRow, commit: &Commit) -> Result<Validation> {
        let snapshot = self.snapshot(&job.id, commit);
        let mut validation = snapshot.validate(&self.policy, &job.scope)?;
        let Some(module) = &job.module else { return Ok(validation) };
        let (path, files) = (&module.project_file, snapshot.listing()?);
        let broken =
            |path: &dyn std::fmt::Display, why: &str| Violation::new(path, ViolationCode::Structure, why);
        // The operator may have taken project files off the protected list.
        if files.read(path)? != self.mirror.read(&commit.base, path)? && !commit.exceptions.contains_key(path)
        {
            let why = "a module's project file stays as it is; put it back, or ask a reviewer for a grant";
            validation.violations.push(broken(path, why));
        }
        let check = |solution: &Solution| {
            let mut violations = solution.check(module)?;
            if violations.is_empty() && job.scaffold.is_some() && solution.lacks_entries(module)? {
                violations.push(broken(solution.file, "the solution lacks the new module; refresh the job"));
            }
            Ok(violations)
        };
        match self.with_solution(&commit.base, files, check) {
            Ok(violations) => validation.violations.extend(violations),
            Err(fault) if fault.is_fault() => return Err(fault),
            Err(obstacle) => validation.violations.push(broken(&"", &obstacle.detail)),
        }
        Ok(validation)
    }

    /// A module that the job makes has no folder in its base.
    pub fn fingerprint(&self, job: &JobRow, base: &Base) -> Result<Digest> {
        match self.mirror.fingerprint(base, &job.scope) {
            Err(missing) if job.scaffold.is_some() && !missing.is_fault() => {
                Ok(Digest::of(format!("{}\0", job.scope)))
            }
            fingerprint => fingerprint,
        }
    }

    /// The solution that `base` decides on, as `files` have it.
    pub fn with_solution<T>(
        &self,
        base: &Base,
        files: Listing,
        work: impl FnOnce(&Solution) -> Result<T>,
    ) -> Result<T> {
        work(&Solution::of(&*self.recipe(base)?, &self.row.root, &Tree(files))?)
    }
}

impl Files for Tree {
    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        self.0.read(path)
    }

    fn list(&self) -> Result<Vec<RepoPath>> {
        self.0.paths()
    }
}

pub(super) fn check_wish(new: &NewJob) -> Result<()> {
    let (detail, hint) = match (new.scope.is_some(), new.module.is_some(), new.scaffold.is_some()) {
        (true, true, _) => {
            ("a job takes `scope` or `module`, and not both", "A module's folder is its scope.")
        }
        (_, false, true) => ("`scaffold` needs `module`", "Give the new module's name in `module`."),
        _ => return Ok(()),
    };
    Err(Error::new(Code::InvalidRequest, detail, hint))
}
