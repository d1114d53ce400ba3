//! An author's request for packages, which the platform turns into a manifest and a lock file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Code, Error, Result,
    config::DependenciesConfig,
    violation::{Violation, ViolationCode},
};

/// npm's own limit.
const NAME_BYTES: usize = 214;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PackageRequest {
    /// Names with their version ranges.
    pub add: BTreeMap<String, String>,
    pub remove: Vec<String>,
}

/// A package that a snapshot has and its base does not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Package {
    pub name: String,
    pub version: String,
    /// Whether the manifest names it. Otherwise another package needs it.
    pub direct: bool,
}

impl PackageRequest {
    /// The names that are not on the allow-list, and so need a grant. What no grant could allow is an error.
    pub fn check(&self, config: &DependenciesConfig) -> Result<Vec<String>> {
        let refuse = |why: String| Violation::new("", ViolationCode::Package, why);
        let misnamed = self.add.keys().chain(&self.remove).filter(|name| !is_name(name));
        let misnamed = misnamed.map(|name| format!("{name:?} is not a package's name"));
        let elsewhere = self.add.iter().filter(|(_, range)| !is_range(range)).map(|(name, range)| {
            format!("{name:?} is asked for as {range:?}; give a version, a range such as ^4, or a tag")
        });
        let banned = self.add.keys().filter(|name| config.bans(name));
        let banned = banned.map(|name| format!("the package {name} is banned (`dependencies.ban`)"));
        let violations: Vec<_> = misnamed.chain(elsewhere).chain(banned).map(refuse).collect();
        if !violations.is_empty() {
            let hint = "Ask for other packages. Only those of the operator's registry can be added.";
            return Err(Error { hint: hint.into(), ..Error::invalid_snapshot(violations) });
        }
        let allowed = |name: &str| config.allow.iter().any(|pattern| matches(pattern, name));
        Ok(self.add.keys().filter(|name| !allowed(name)).cloned().collect())
    }

    /// One request that does what this one and then `later` do.
    pub fn then(mut self, later: Self) -> Self {
        self.add.retain(|name, _| !later.remove.contains(name));
        self.remove.retain(|name| !later.add.contains_key(name) && !later.remove.contains(name));
        self.add.extend(later.add);
        self.remove.extend(later.remove);
        self
    }
}

impl DependenciesConfig {
    /// Letter case is ignored, since some registries ignore it.
    pub fn bans(&self, name: &str) -> bool {
        self.ban.iter().any(|pattern| matches(&pattern.to_lowercase(), &name.to_lowercase()))
    }

    /// An entry that can match nothing would be a ban that bans nothing.
    pub(crate) fn check(&self) -> Result<()> {
        for (key, list) in [("allow", &self.allow), ("ban", &self.ban)] {
            let is_scope =
                |entry: &str| entry.strip_suffix("/*").is_some_and(|scope| is_name(&format!("{scope}/a")));
            if let Some(entry) = list.iter().find(|entry| !is_name(entry) && !is_scope(entry)) {
                let detail = format!("dependencies.{key}: {entry:?} is not a package's name");
                return Err(Error::new(
                    Code::InvalidConfig,
                    detail,
                    "Write `name`, `@scope/name` or `@scope/*`.",
                ));
            }
        }
        Ok(())
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |scope| name.starts_with(scope))
}

fn is_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
    };
    let well_formed = match name.strip_prefix('@') {
        Some(scoped) => scoped.split_once('/').is_some_and(|(scope, name)| is_part(scope) && is_part(name)),
        None => is_part(name) && name != "node_modules",
    };
    well_formed && name.len() <= NAME_BYTES
}

/// Every other source needs `:`, `/` or `@`, but for a folder (`..`) and a tarball, which npm knows by their ends.
fn is_range(range: &str) -> bool {
    let plain = range.trim().to_ascii_lowercase();
    range.len() <= NAME_BYTES
        && range.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" .-+*^~<>=|".contains(&byte))
        && !plain.starts_with('.')
        && ![".tgz", ".tar", ".gz"].iter().any(|ending| plain.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(name: &str, range: &str) -> Result<Vec<String>> {
        let list = |names: [&str; 2]| names.map(String::from).into();
        let config = DependenciesConfig { allow: list(["zod", "@ui/*"]), ban: list(["@ui/old", "@bad/*"]) };
        PackageRequest { add: [(name.into(), range.into())].into(), remove: Vec::new() }.check(&config)
    }

    #[test]
    fn only_a_version_of_the_registry_can_be_asked_for() {
        for good in ["", "*", "latest", "^4", "1.2.3-rc.1+b", ">=1 <2 || ~3.x"] {
            assert_eq!(check("zod", good).unwrap(), [""; 0], "{good}");
        }
        let sources = "git:a git+ssh://a/b git@a:b file:a link:a http://a/b.tgz npm:a@1 workspace:* catalog: a/b \
                       github:a/b a#b .. ./a ~/a /a a.tgz A.TAR.GZ a\\b";
        for bad in sources.split(' ').chain([" ..", "1\n"]) {
            assert_eq!(check("zod", bad).unwrap_err().code, Code::PolicyViolation, "{bad}");
        }
        for bad in [
            "",
            "-g",
            "../a",
            "a/b",
            "@a",
            "@ui/",
            "@ui/../a",
            "a@1",
            "a b",
            "__proto__",
            "é",
            "node_modules",
        ] {
            assert_eq!(check(bad, "1").unwrap_err().code, Code::PolicyViolation, "{bad}");
        }
    }

    #[test]
    fn lists_take_whole_scopes_and_a_ban_wins() {
        assert_eq!(check("@ui/button", "1").unwrap(), [""; 0]);
        for unlisted in ["@ui-kit/button", "zod-extra", "Zod"] {
            assert_eq!(check(unlisted, "1").unwrap(), [unlisted]);
        }
        for banned in ["@ui/old", "@ui/OLD", "@bad/a"] {
            assert!(check(banned, "1").unwrap_err().detail.contains("dependencies.ban"), "{banned}");
        }
        for entry in ["*", "left*", "a/*", "a@1"] {
            assert!(
                DependenciesConfig { ban: vec![entry.into()], allow: vec![] }.check().is_err(),
                "{entry}"
            );
        }
    }
}
