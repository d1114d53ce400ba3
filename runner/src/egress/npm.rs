//! The package registry that the operator's own npm uses, read from npm's settings.

use std::{collections::BTreeMap, fs, io::ErrorKind};

use anteroom_schema::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::{HeaderMap, StatusCode, header};
use regex_lite::{Captures, Regex};
use reqwest::{Client, RequestBuilder, Url};

use super::{
    Answer, not_a_package, relay,
    transport::{Transport, below, folder_url, invalid, variable},
    unescaped,
};
use crate::{
    Environment,
    toolchain::{ask, is_installed},
};

const PUBLIC: &str = "https://registry.npmjs.org/";

pub struct Npm {
    settings: Settings,
    client: Client,
}

struct Settings(BTreeMap<String, String>);

impl Npm {
    /// npm prints no credential, so it is only asked which files it reads.
    pub async fn configured(environment: &Environment) -> Result<Self> {
        // A host that builds only with images may have no npm.
        let files = match is_installed("npm", environment) {
            true => ask(&["npm", "config", "get", "globalconfig", "userconfig"], environment).await?,
            false => format!("userconfig={}/.npmrc", variable(environment, "HOME").unwrap_or_default()),
        };
        let mut npmrc = String::new();
        for (which, file) in files.lines().filter_map(|line| line.split_once('=')) {
            match fs::read(file) {
                Ok(content) => npmrc += &format!("{}\n", String::from_utf8_lossy(&content)),
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => return Err(invalid("npm", which, cause)),
            }
        }
        Self::from_npmrc(&npmrc, environment)
    }

    pub fn from_npmrc(npmrc: &str, environment: &Environment) -> Result<Self> {
        let settings = Settings::read(npmrc, environment);
        Ok(Self { client: settings.client(environment)?, settings })
    }

    /// `plain` is the path with a scope's escapes undone.
    pub(super) async fn answer(&self, path: &str, plain: &str, headers: &HeaderMap) -> Answer {
        let scope = plain.split('/').find(|name| name.starts_with('@'));
        let registry = self.url(scope).map_err(|error| (StatusCode::FORBIDDEN, error.detail))?;
        // A registry's own links to tarballs have its path prefix already.
        let rest = path
            .strip_prefix(registry.path())
            .filter(|rest| !(rest.starts_with("-/") && rest.ends_with(".tgz")));
        let rest = rest.unwrap_or(path.trim_start_matches('/'));
        if !is_package(&unescaped(rest)) {
            return Err(not_a_package());
        }
        let mut request = self.get(below(&registry, rest));
        for name in [header::ACCEPT, header::ACCEPT_ENCODING] {
            if let Some(value) = headers.get(&name) {
                request = request.header(name, value);
            }
        }
        relay(request).await
    }

    /// The registry of a scope such as `@shop`, or else the general one. It ends in `/`.
    pub fn url(&self, scope: Option<&str>) -> Result<Url> {
        let scoped = scope.and_then(|scope| self.settings.get(&format!("{scope}:registry")));
        let url = scoped.or(self.settings.get("registry")).unwrap_or(PUBLIC);
        folder_url("npm", url)
    }

    /// A request with the credentials of the longest `//host/path` that the URL starts with.
    pub fn get(&self, url: Url) -> RequestBuilder {
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let place = format!("//{}{port}{}", url.host_str().unwrap_or_default(), url.path());
        let request = self.client.get(url);
        for prefix in place.rmatch_indices('/').flat_map(|(at, _)| [&place[..=at], &place[..at]]) {
            let setting = |name: &str| self.settings.get(&format!("{prefix}:{name}"));
            if let Some(token) = setting("_authToken") {
                return request.bearer_auth(token);
            }
            if let Some((user, password)) =
                setting("_auth").and_then(decode).as_deref().and_then(|pair| pair.split_once(':'))
            {
                return request.basic_auth(user, Some(password));
            }
            if let Some(user) = setting("username") {
                return request.basic_auth(user, setting("_password").and_then(decode));
            }
        }
        request
    }
}

impl Settings {
    /// Later lines win, and `npm_config_*` variables win over all.
    fn read(npmrc: &str, environment: &Environment) -> Self {
        let reference = Regex::new(r"\$\{([^${}?]+)\??\}").expect("a pattern");
        let expand = |text: &str| {
            let value = |found: &Captures| environment.get(&found[1]).cloned().unwrap_or_default();
            reference.replace_all(text, value).into_owned()
        };
        let mut settings = BTreeMap::<_, String>::new();
        for line in npmrc.lines().map(|line| line.trim_start_matches('\u{feff}').trim()) {
            let Some((key, value)) = line.split_once('=').filter(|_| !line.starts_with([';', '#'])) else {
                continue;
            };
            let value = expand(&unquote(value.trim()));
            match key.trim().strip_suffix("[]") {
                Some(list) => *settings.entry(list.to_owned()).or_default() += &format!("{value}\n"),
                None => drop(settings.insert(expand(key.trim()), value)),
            }
        }
        for (name, value) in environment.iter().filter(|(_, value)| !value.is_empty()) {
            let Some((prefix, key)) = name.split_at_checked("npm_config_".len()) else { continue };
            if prefix.eq_ignore_ascii_case("npm_config_") {
                let key =
                    if key.starts_with("//") { key.to_owned() } else { key.to_lowercase().replace('_', "-") };
                settings.insert(key, value.clone());
            }
        }
        Self(settings)
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !matches!(*value, "" | "null"))
    }

    fn client(&self, environment: &Environment) -> Result<Client> {
        let transport = Transport {
            client: "npm",
            ca_file: self.get("cafile"),
            ca: self.get("ca"),
            extra_ca_file: variable(environment, "NODE_EXTRA_CA_CERTS"),
            unverified: self.get("strict-ssl") == Some("false"),
            proxy: self.get("https-proxy").or(self.get("proxy")),
            no_proxy: self.get("noproxy"),
        };
        transport.connect(environment)
    }
}

/// A listing or a tarball. A registry's other pages may hold credentials, as do those below npm's `-/` and
/// Artifactory's `auth/`.
fn is_package(path: &str) -> bool {
    let names: Vec<_> = path.split('/').collect();
    match names[..] {
        ["-", ..] | [.., ""] => false,
        [_] => true,
        [scope, _] => scope.starts_with('@'),
        // GitHub's links have no ending.
        ["download", scope, _, _, _] if scope.starts_with('@') => true,
        _ => path.ends_with(".tgz"),
    }
}

fn unquote(value: &str) -> String {
    if let Ok(text) = serde_json::from_str(value) {
        return text;
    }
    match value.strip_prefix('\'').and_then(|value| value.strip_suffix('\'')) {
        Some(text) => text.to_owned(),
        None => value.split([';', '#']).next().unwrap_or_default().trim_end().to_owned(),
    }
}

fn decode(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()
}
