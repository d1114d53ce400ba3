//! A project's config. The operator owns it; it is never read from a job's tree.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Code, Error, RepoPath, Result, limits::Limits};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectConfig {
    /// `"vite"` or `"none"`; detected when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipe: Option<String>,
    pub policy: PolicyConfig,
    pub dependencies: DependenciesConfig,
    pub preview: PreviewConfig,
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
    /// Packages that an author may ask for. Every such request is refused at present.
    pub allow: Vec<String>,
    /// Packages that an author may never ask for.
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
    /// Must be empty: the gateway serves static artifacts only.
    pub proxy: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewConfig {
    /// Whether authors may ask for one exact change to a protected or unlisted path.
    pub grants: bool,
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
        if let Some((name, _)) =
            preview.env.iter().find(|(name, value)| !is_variable(name) || value.contains('\0'))
        {
            let hint = "Name it with letters, digits and '_', and keep NUL out of its value.";
            return invalid(format!("preview.env: {name:?} cannot be a variable"), hint);
        }
        if let Some(host) = preview.connect.iter().find(|host| !is_host(host)) {
            let hint = "Write it as `api.example.com`, `*.example.com` or `https://api.example.com:8443`.";
            return invalid(format!("preview.connect: {host:?} is not a host"), hint);
        }
        if !preview.proxy.is_empty() {
            let hint = "Remove it, and list the backend's host in `preview.connect` instead.";
            return invalid(
                "preview.proxy: this version's gateway serves static artifacts only".into(),
                hint,
            );
        }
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

fn is_variable(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Each host goes into a Content-Security-Policy, where any other character could add a directive.
fn is_host(text: &str) -> bool {
    let host = ["https://", "http://", "wss://", "ws://"].iter().find_map(|scheme| text.strip_prefix(scheme));
    let host = host.unwrap_or(text);
    let host = host.strip_prefix("*.").unwrap_or(host);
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
