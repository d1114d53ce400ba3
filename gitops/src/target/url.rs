//! A remote target's address. Its password reaches git by the environment, and no argument or message.

use std::fmt;

use anteroom_schema::{Code, Error, Result};
use bstr::ByteSlice;
use gix::url::Scheme;

use super::Target;

/// Leaves out `ext`, which runs its address as a command, and every other helper.
pub(super) const PROTOCOLS: &str = "https:http:ssh:git:file";

const PASSWORD_HELPER: &str = r#"!f() { [ "$1" != get ] || printf 'username=%s\npassword=%s\n' "$ANTEROOM_URL_USER" "$ANTEROOM_URL_PASSWORD"; }; f"#;

const QUOTED_LINES: usize = 8;

/// How the lines start that tell nothing about a failure.
const NOISE: [&str; 9] = [
    "Compressing objects",
    "Counting objects",
    "Delta compression",
    "Enumerating objects",
    "Receiving objects",
    "Resolving deltas",
    "Total ",
    "Writing objects",
    "error: unable to read askpass response from 'false'",
];

pub(super) struct Url {
    /// For git's command line.
    pub argument: String,
    pub parts: gix::Url,
}

impl Target {
    /// By git's own rule: a colon comes before any slash.
    pub fn is_url(repo: &str) -> bool {
        repo.split('/').next().is_some_and(|start| start.contains(':'))
    }

    /// With no password, and no user name where that may be a token.
    pub fn display_url(url: &str) -> String {
        Url::parse(url).map_or_else(|_| "(not a URL)".into(), |url| url.to_string())
    }
}

impl Url {
    pub fn parse(text: &str) -> Result<Self> {
        let is_usable = |url: &gix::Url| {
            let fields = [Some(text), url.user(), url.password(), url.host()];
            PROTOCOLS.split(':').any(|protocol| url.scheme == Scheme::from(protocol))
                && fields.iter().flatten().all(|field| !field.contains(char::is_control))
                && [Some(text), url.user(), url.host()].iter().flatten().all(|it| !it.starts_with('-'))
        };
        let Some(parts) = gix::url::parse(text).ok().filter(|url| Target::is_url(text) && is_usable(url))
        else {
            let hint = "Write it as https://host/path, ssh://host/path or user@host:path.";
            return Err(Error::new(Code::InvalidRepository, "the repository's URL cannot be used", hint));
        };
        let argument = if parts.password().is_some() { without_login(text) } else { text.into() };
        Ok(Self { argument, parts })
    }

    /// Settings that answer this one server with the URL's login, in place of the operator's helpers.
    pub fn login_config(&self) -> Vec<(String, &'static str)> {
        let server = Vec::from_iter(self.argument.split('/').take(3)).join("/");
        let helpers = self.parts.password().map(|_| ["", PASSWORD_HELPER]).into_iter().flatten();
        helpers.map(|helper| (format!("credential.{server}.helper"), helper)).collect()
    }

    pub fn login_variables(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let login = self.parts.password().map(|password| {
            [("ANTEROOM_URL_USER", self.parts.user().unwrap_or("")), ("ANTEROOM_URL_PASSWORD", password)]
        });
        login.into_iter().flatten()
    }

    /// The end of what git and the server said, as one line with no progress meter and no login.
    pub fn quote(&self, said: &[u8]) -> String {
        let is_noise = |line: &str| line.is_empty() || NOISE.iter().any(|start| line.starts_with(start));
        let said = without_login(&said.to_str_lossy());
        let password = self.parts.password().filter(|password| !password.is_empty());
        let said = password.map_or(said.clone(), |password| said.replace(password, "***"));
        let lines = said.split(['\n', '\r']).map(str::trim);
        let lines = lines.filter(|line| !is_noise(line.trim_start_matches("remote:").trim_start()));
        let lines = Vec::from_iter(lines.map(|line| format!("{line:.300}").replace(char::is_control, " ")));
        lines[lines.len().saturating_sub(QUOTED_LINES)..].join("; ")
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts.scheme {
            Scheme::Ssh => f.write_str(&self.argument),
            _ => f.write_str(&without_login(&self.argument)),
        }
    }
}

/// Of every URL in `text`.
pub(super) fn without_login(text: &str) -> String {
    let after_schemes = text.split("://").enumerate().map(|(index, rest)| {
        let authority = rest.find(['/', '\n']).unwrap_or(rest.len());
        rest[..authority].rfind('@').filter(|_| index > 0).map_or(rest, |at| &rest[at + 1..])
    });
    Vec::from_iter(after_schemes).join("://")
}
