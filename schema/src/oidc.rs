//! The `[oidc]` settings, and the role and projects that they give a person whom the provider has vouched for.

use std::num::NonZeroU32;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{Code, Error, ProjectName, Result, access::Role, reach::Reach};

pub type Claims = Map<String, Value>;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OidcSettings {
    /// The provider's URL, exactly as its tokens give it.
    pub issuer: String,
    pub client_id: String,
    /// What the sign-in button calls the provider; by default its host.
    pub name: Option<String>,
    /// Asked for beside `openid`.
    #[serde(default = "usual_scopes")]
    pub scopes: Vec<String>,
    /// The claim that names a person in the audit trail and in commit trailers.
    pub name_claim: Option<String>,
    /// Life of a login. Claims are read again only at the next one.
    #[serde(default = "half_a_day")]
    pub session_seconds: NonZeroU32,
    pub roles: Vec<Rule>,
}

/// Gives `role` to whoever has `value` as, or in, the claim.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub claim: String,
    pub value: String,
    pub role: Role,
    pub projects: Option<Vec<ProjectName>>,
    /// A claim that names further projects.
    pub projects_claim: Option<String>,
}

/// Someone who has signed in.
pub struct Person {
    /// The issuer and the subject, the only claims that a provider promises never to give to another.
    pub identity: String,
    pub name: String,
    /// `None` if no rule gives any.
    pub rights: Option<(Role, Reach)>,
}

const USUAL_NAMES: [&str; 3] = ["email", "preferred_username", "name"];

impl OidcSettings {
    pub fn check(&self) -> Result<()> {
        let invalid = |detail: String, hint: &str| Err(Error::new(Code::InvalidConfig, detail, hint));
        if self.roles.is_empty() {
            return invalid("`oidc.roles` is empty, so nobody could sign in".into(), "Add a rule.");
        }
        for Rule { value, role, projects, projects_claim, .. } in &self.roles {
            let (fault, hint) = match (role, projects.is_some() || projects_claim.is_some()) {
                (Role::Owner | Role::Worker | Role::Monitor, _) => {
                    ("a role that no sign-in can have", "Give `author`, `reviewer` or `admin`.")
                }
                (Role::Author, false) => ("an author no project", "Add `projects` or `projects_claim`."),
                (Role::Admin, true) => ("an admin a limit that cannot hold", "Make it a `reviewer`."),
                _ => continue,
            };
            return invalid(format!("the rule for {value:?} in `oidc.roles` gives {fault}"), hint);
        }
        Ok(())
    }

    /// Whether `claims` has all that the settings read, so that the provider need not be asked for more.
    pub fn is_content_with(&self, claims: &Claims) -> bool {
        let read = self.roles.iter().flat_map(|rule| [Some(&rule.claim), rule.projects_claim.as_ref()]);
        self.name_in(claims).is_some() && read.flatten().all(|name| claim(claims, name).is_some())
    }

    /// The highest role wins, with the projects of its own rules alone.
    pub fn person(&self, subject: &str, claims: &Claims) -> Person {
        let rights = [Role::Admin, Role::Reviewer, Role::Author].into_iter().find_map(|role| {
            let rules = self.roles.iter().filter(|rule| rule.role == role && rule.holds(claims));
            let reach = rules.map(|rule| rule.reach(claims)).reduce(|all, more| all.union(&more))?;
            (!reach.is_empty()).then_some((role, reach))
        });
        let name = self.name_in(claims).unwrap_or_else(|| one_line(subject));
        Person { identity: format!("{} {subject}", self.issuer), name, rights }
    }

    fn name_in(&self, claims: &Claims) -> Option<String> {
        let names = self.name_claim.as_deref().map_or(USUAL_NAMES.into(), |name| vec![name]);
        let texts = names.into_iter().filter_map(|name| claim(claims, name)?.as_str());
        texts.map(one_line).find(|name| !name.is_empty())
    }
}

impl Rule {
    fn holds(&self, claims: &Claims) -> bool {
        let is_it = |value: &String| match self.claim.as_str() {
            "email" => value.eq_ignore_ascii_case(&self.value),
            _ => *value == self.value,
        };
        values(claims, &self.claim).iter().any(is_it)
    }

    fn reach(&self, claims: &Claims) -> Reach {
        if self.projects.is_none() && self.projects_claim.is_none() {
            return Reach::EVERY_PROJECT;
        }
        let claimed = self.projects_claim.iter().flat_map(|name| values(claims, name));
        let listed = self.projects.iter().flatten().cloned();
        Reach::only(listed.chain(claimed.filter_map(|name| name.parse().ok())))
    }
}

/// The ID token's claims, and those of userinfo that it lacks. `email_verified` speaks only of the `email` beside
/// it, so both come from one source.
pub fn merge(mut token: Claims, mut userinfo: Claims) -> Claims {
    const PAIR: [&str; 2] = ["email", "email_verified"];
    let token_tells = PAIR.iter().all(|key| token.contains_key(*key)) || !userinfo.contains_key("email");
    let other = if token_tells { &mut userinfo } else { &mut token };
    other.retain(|key, _| !PAIR.contains(&key.as_str()));
    userinfo.into_iter().chain(token).collect()
}

/// A name is tried whole, as `https://example.com/roles`, and then as a path, as `realm_access.roles`.
fn claim<'a>(claims: &'a Claims, name: &str) -> Option<&'a Value> {
    // Many providers let a person type in any address.
    if name == "email" && !claims.get("email_verified").is_some_and(|it| *it == true || *it == "true") {
        return None;
    }
    claims.get(name).or_else(|| {
        let (first, rest) = name.split_once('.')?;
        claim(claims.get(first)?.as_object()?, rest)
    })
}

fn values(claims: &Claims, name: &str) -> Vec<String> {
    let text = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    };
    match claim(claims, name) {
        Some(Value::Array(all)) => all.iter().filter_map(text).collect(),
        one => one.and_then(text).into_iter().collect(),
    }
}

fn one_line(text: &str) -> String {
    let mut line = text.replace(char::is_control, " ").trim().to_owned();
    line.truncate(line.floor_char_boundary(100));
    line
}

fn usual_scopes() -> Vec<String> {
    vec!["email".into(), "profile".into()]
}

fn half_a_day() -> NonZeroU32 {
    const { NonZeroU32::new(12 * 3600).unwrap() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn settings(roles: Value) -> OidcSettings {
        serde_json::from_value(json!({"issuer": "https://id.example", "client_id": "a", "roles": roles}))
            .unwrap()
    }

    #[test]
    fn claims_give_the_highest_role_with_the_projects_of_that_role_alone() {
        let settings = settings(json!([
            {"claim": "email", "value": "root@example.com", "role": "admin"},
            {"claim": "realm_access.roles", "value": "lead", "role": "reviewer"},
            {"claim": "groups", "value": "shop", "role": "reviewer", "projects": ["shop"]},
            {"claim": "groups", "value": "teams", "role": "reviewer", "projects_claim": "https://example.com/projects"},
            {"claim": "staff", "value": "true", "role": "author", "projects": ["blog", "wiki"]},
        ]));
        for (claims, expected) in [
            (json!({}), ""),
            (json!({"email": "Root@example.com", "email_verified": true}), "admin *"),
            (json!({"email": "root@example.com", "email_verified": false}), ""),
            (json!({"email": "root@example.com"}), ""),
            (json!({"realm_access": {"roles": ["lead"]}, "groups": "shop"}), "reviewer *"),
            (json!({"groups": ["shop"], "staff": true}), "reviewer shop"),
            (json!({"groups": ["Shop", "shops", {"shop": 1}]}), ""),
            (
                json!({"groups": ["shop", "teams"], "https://example.com/projects": ["a", "../b"]}),
                "reviewer a,shop",
            ),
            (json!({"groups": ["teams"]}), ""),
            (
                json!({"groups": ["teams"], "https://example.com/projects": "*", "staff": true}),
                "author blog,wiki",
            ),
        ] {
            let rights = settings.person("1", claims.as_object().unwrap()).rights.map(|(role, reach)| {
                let names = reach.names().map(|names| Vec::from_iter(names.iter().map(ProjectName::as_str)));
                format!("{role} {}", names.map_or("*".into(), |names| names.join(",")))
            });
            assert_eq!(rights.unwrap_or_default(), expected, "{claims}");
        }
    }

    #[test]
    fn a_name_is_one_line_and_never_an_unverified_address() {
        let name = |claims: Value| settings(json!([])).person("sub-1", claims.as_object().unwrap()).name;
        assert_eq!(name(json!({"email": "a@example.com", "name": "A\nApproved-by: B"})), "A Approved-by: B");
        assert_eq!(name(json!({"name": " "})), "sub-1");
    }

    #[test]
    fn an_address_is_verified_only_by_the_source_that_gave_it() {
        let verified = |address: &str| json!({"email": address, "email_verified": true});
        for (token, userinfo, expected) in [
            (json!({"email": "root"}), verified("mine"), Some("mine")),
            (json!({"email": "root"}), json!({"email_verified": true}), None),
            (json!({"email_verified": true}), json!({"email": "root"}), None),
            (json!({"email": "root", "email_verified": false}), verified("mine"), None),
            (verified("mine"), verified("root"), Some("mine")),
            (verified("mine"), json!({}), Some("mine")),
            (json!({}), verified("mine"), Some("mine")),
        ] {
            let claims = merge(token.as_object().unwrap().clone(), userinfo.as_object().unwrap().clone());
            assert_eq!(claim(&claims, "email").and_then(Value::as_str), expected, "{token} {userinfo}");
        }
    }

    #[test]
    fn a_rule_that_cannot_hold_is_refused() {
        for (role, projects) in [("author", json!(null)), ("admin", json!(["a"])), ("worker", json!(null))] {
            let rule = json!({"claim": "a", "value": "b", "role": role, "projects": projects});
            assert!(settings(json!([rule])).check().is_err(), "{role}");
        }
    }
}
