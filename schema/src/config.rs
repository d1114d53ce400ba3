//! A project's config. The operator owns it; it is never read from a job's tree.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Code, Error, RepoPath, Result, limits::Limits, module::ModulesConfig, recipe::RecipeChoice};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectConfig {
    /// A preset's name or a table of fixed commands; detected when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipe: Option<RecipeChoice>,
    /// An OCI image, as `name@sha256:…`, to build with in place of the host's programs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toolchain: Option<String>,
    pub policy: PolicyConfig,
    pub dependencies: DependenciesConfig,
    #[serde(skip_serializing_if = "ModulesConfig::is_empty")]
    pub modules: ModulesConfig,
    pub preview: PreviewConfig,
    pub release: ReleaseConfig,
    pub review: ReviewConfig,
    pub landing: LandingConfig,
    pub limits: Limits,
}

/// Gitignore patterns, added after the default lists. The last match wins, and `!pattern` negates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyConfig {
    /// Never seen and never written by an author or a build.
    pub hidden: Vec<String>,
    /// Seen, but not written.
    pub protected: Vec<String>,
    /// What a job may write, unless it is hidden or protected.
    pub writable: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DependenciesConfig {
    /// Packages that an author may add without a grant. `@scope/*` stands for a whole scope.
    pub allow: Vec<String>,
    /// Packages that no request may bring in, however indirectly.
    pub ban: Vec<String>,
}

/// Authors can read all of this, so it must hold no secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PreviewConfig {
    /// Variables that builds get.
    pub env: BTreeMap<String, String>,
    /// Files that builds get, as path = content. They never land.
    pub files: BTreeMap<RepoPath, String>,
    /// Other hosts that the previewed page may fetch from.
    pub connect: Vec<String>,
    /// Backends, as path prefix = upstream URL. A path in the URL takes the place of the prefix.
    pub proxy: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewConfig {
    /// Whether authors may ask for one exact change to a protected or unlisted path.
    pub grants: bool,
}

/// Only admins can read this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReleaseConfig {
    /// Variables that a release's build gets, in place of the preview's.
    pub env: BTreeMap<String, String>,
    /// As `preview.connect`, for releases.
    pub connect: Vec<String>,
    /// As `preview.proxy`, for releases.
    pub proxy: BTreeMap<String, String>,
}

impl Default for ReviewConfig {
    fn default() -> Self {
        Self { grants: true }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LandingConfig {
    /// Signs landed commits with the operator's git signing set-up.
    pub sign: bool,
    /// Lands each snapshot as a commit of its own, and shows each for review.
    pub keep_snapshots: bool,
    /// For a remote target whose forge protects the branch: pushes the approved commit to a new branch instead.
    pub pull_request: bool,
}

impl ProjectConfig {
    /// Checks what the types cannot. Patterns are the gate's to check, and the recipe's name the runner's.
    pub fn check(&self) -> Result<()> {
        let invalid = |detail: String, hint: &str| Err(Error::new(Code::InvalidConfig, detail, hint));
        let preview = &self.preview;
        check_variables("preview.env", &preview.env)?;
        check_variables("release.env", &self.release.env)?;
        self.dependencies.check()?;
        if let Some(image) = self.toolchain.as_ref().filter(|image| !is_pinned(image)) {
            let hint = "Write it as `registry/name@sha256:…`. A tag can move, so it is not enough.";
            return invalid(format!("toolchain: {image:?} is not an image with a digest"), hint);
        }
        check_reach("preview", &preview.connect, &preview.proxy)?;
        check_reach("release", &self.release.connect, &self.release.proxy)?;
        let limits = serde_json::to_value(&self.limits).unwrap_or_default();
        let in_range =
            |value: &serde_json::Value| value.as_u64().is_some_and(|value| (1..=1 << 40).contains(&value));
        match limits.as_object().into_iter().flatten().find(|(_, value)| !in_range(value)) {
            Some((key, value)) => {
                invalid(format!("limits.{key} cannot be {value}"), "Give a number from 1 to 2^40.")
            }
            None => Ok(()),
        }
    }
}

pub fn check_variables(key: &str, variables: &BTreeMap<String, String>) -> Result<()> {
    match variables.iter().find(|(name, value)| !is_variable(name) || value.contains('\0')) {
        Some((name, _)) => {
            let hint = "Name it with letters, digits and '_', and keep NUL out of its value.";
            Err(Error::new(Code::InvalidConfig, format!("{key}: {name:?} cannot be a variable"), hint))
        }
        None => Ok(()),
    }
}

/// Checks where the pages of a `table` may fetch from.
fn check_reach(table: &str, connect: &[String], proxy: &BTreeMap<String, String>) -> Result<()> {
    let (detail, hint) = if let Some(host) = connect.iter().find(|host| !is_host(host)) {
        let hint = "Write it as `api.example.com`, `*.example.com` or `https://api.example.com:8443`.";
        (format!("{table}.connect: {host:?} is not a host"), hint)
    } else if let Some(prefix) = proxy.keys().find(|prefix| !is_plain_path(prefix)) {
        (format!("{table}.proxy: {prefix:?} is not a path prefix"), "Write it as `/api`.")
    } else if let Some((prefix, _)) = proxy.iter().find(|(_, upstream)| !is_upstream(upstream)) {
        let hint =
            "Write it as `https://api.example.com` or `http://127.0.0.1:3000/v1`, with no password or query.";
        (format!("{table}.proxy: the upstream of {prefix:?} is not a plain URL"), hint)
    } else {
        return Ok(());
    };
    Err(Error::new(Code::InvalidConfig, detail, hint))
}

fn is_upstream(url: &str) -> bool {
    let Some(rest) = url.strip_prefix("https://").or(url.strip_prefix("http://")) else { return false };
    let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    is_host(host) && !host.contains('*') && (path.is_empty() || is_plain_path(path))
}

fn is_plain_path(path: &str) -> bool {
    path.starts_with('/')
        && !["//", "/."].iter().any(|odd| path.contains(odd))
        && path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~/".contains(&byte))
}

fn is_pinned(image: &str) -> bool {
    image.split_once("@sha256:").is_some_and(|(name, digest)| {
        name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:/".contains(&byte))
            && digest.len() == 64
            && digest.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    })
}

fn is_variable(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Each host goes into a Content-Security-Policy, where any other character could add a directive.
fn is_host(text: &str) -> bool {
    let host = ["https://", "http://", "wss://", "ws://"].iter().find_map(|scheme| text.strip_prefix(scheme));
    let host = host.unwrap_or(text);
    let host = host.trim_prefix("*.");
    let host = host.strip_suffix('/').unwrap_or(host);
    let (name, port) = host.split_once(':').unwrap_or((host, "80"));
    !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
        && port.parse::<u16>().is_ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(config: serde_json::Value) -> Result<()> {
        serde_json::from_value::<ProjectConfig>(config).unwrap().check()
    }

    #[test]
    fn a_host_cannot_add_to_the_content_security_policy() {
        for bad in ["", "*", "a.com; script-src *", "a.com b.com", "'unsafe-eval'", "data:", "https:"] {
            assert!(check(json!({"preview": {"connect": [bad]}})).is_err(), "{bad:?}");
        }
        check(json!({"preview": {"connect": ["a.com", "*.a.com", "wss://a.com:8443", "https://a.com/"]}}))
            .unwrap();
    }

    #[test]
    fn a_refusal_names_its_key() {
        assert!(
            check(json!({"limits": {"sandbox_cpus": 0}})).unwrap_err().detail.contains("limits.sandbox_cpus")
        );
        assert!(check(json!({"preview": {"env": {"A=B": ""}}})).unwrap_err().detail.contains("preview.env"));
    }
}
