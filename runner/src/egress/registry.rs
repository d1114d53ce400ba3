//! The package registry that the operator's own npm uses, read from npm's settings.

use std::{collections::BTreeMap, fs, io::ErrorKind};

use anteroom_schema::{Code, Error, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use regex_lite::{Captures, Regex};
use reqwest::{Certificate, Client, NoProxy, Proxy, RequestBuilder, Url, redirect::Policy};

use crate::{Environment, toolchain::ask};

const PUBLIC: &str = "https://registry.npmjs.org/";
const REDIRECTS: usize = 5;

/// Holds credentials, so it has no `Debug`.
pub struct Registry {
    settings: Settings,
    client: Client,
}

struct Settings(BTreeMap<String, String>);

impl Registry {
    /// npm prints no credential, so it is only asked which files it reads.
    pub async fn configured(environment: &Environment) -> Result<Self> {
        let files = ask(&["npm", "config", "get", "globalconfig", "userconfig"], environment).await?;
        let mut npmrc = String::new();
        for (which, file) in files.lines().filter_map(|line| line.split_once('=')) {
            match fs::read(file) {
                Ok(content) => npmrc += &format!("{}\n", String::from_utf8_lossy(&content)),
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => return Err(invalid(which, cause)),
            }
        }
        Self::from_npmrc(&npmrc, environment)
    }

    pub fn from_npmrc(npmrc: &str, environment: &Environment) -> Result<Self> {
        let settings = Settings::read(npmrc, environment);
        Ok(Self { client: settings.client(environment)?, settings })
    }

    /// The registry of a scope such as `@shop`, or else the general one. It ends in `/`.
    pub fn url(&self, scope: Option<&str>) -> Result<Url> {
        let scoped = scope.and_then(|scope| self.settings.get(&format!("{scope}:registry")));
        let url = scoped.or(self.settings.get("registry")).unwrap_or(PUBLIC);
        Url::parse(&format!("{}/", url.trim_end_matches('/'))).map_err(|cause| invalid("registry", cause))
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
        let variable = Regex::new(r"\$\{([^${}?]+)\??\}").expect("a pattern");
        let expand = |text: &str| {
            let value = |found: &Captures| environment.get(&found[1]).cloned().unwrap_or_default();
            variable.replace_all(text, value).into_owned()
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
        let variable = |name: &str| {
            let value = environment.get(name).or(environment.get(&name.to_lowercase()));
            value.map(String::as_str).filter(|value| !value.is_empty())
        };
        let mut client = crate::http_client()
            .redirect(Policy::custom(redirect))
            .referer(false)
            .user_agent(concat!("anteroom/", env!("CARGO_PKG_VERSION")))
            .tls_danger_accept_invalid_certs(self.get("strict-ssl") == Some("false"));

        let bundle = |key, pem: &[u8]| Certificate::from_pem_bundle(pem).map_err(|cause| invalid(key, cause));
        if let Some(file) = self.get("cafile") {
            client = client.tls_certs_only(bundle(
                "cafile",
                &fs::read(file).map_err(|cause| invalid("cafile", cause))?,
            )?);
        } else if let Some(pem) = self.get("ca") {
            client = client.tls_certs_only(bundle("ca", pem.as_bytes())?);
        } else if let Some(Ok(pem)) = variable("NODE_EXTRA_CA_CERTS").map(fs::read) {
            client = client.tls_certs_merge(bundle("NODE_EXTRA_CA_CERTS", &pem)?);
        }

        let configured = self.get("https-proxy").or(self.get("proxy"));
        let secure = configured.or(variable("HTTPS_PROXY"));
        let plain = secure.or(variable("HTTP_PROXY"));
        let direct = self.get("noproxy").or(variable("NO_PROXY")).unwrap_or_default().replace('\n', ",");
        let proxies = [secure.map(Proxy::https), plain.map(Proxy::http)];
        for proxy in proxies.into_iter().flatten().filter(|_| configured != Some("false")) {
            let proxy = proxy.map_err(|cause| invalid("proxy", cause.without_url()))?;
            client = client.proxy(proxy.no_proxy(NoProxy::from_string(&direct)));
        }
        client.build().map_err(|cause| invalid("ca", cause))
    }
}

/// Many registries keep their files on a storage host and answer with its address. That is followed only over
/// TLS, and the client drops the credentials when the origin changes.
fn redirect(attempt: reqwest::redirect::Attempt) -> reqwest::redirect::Action {
    let same_origin =
        attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
    let allowed = same_origin || attempt.url().scheme() == "https";
    if allowed && attempt.previous().len() <= REDIRECTS { attempt.follow() } else { attempt.stop() }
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

fn invalid(key: &str, cause: impl std::fmt::Display) -> Error {
    let hint = "Correct it on the worker's machine; `npm config ls` shows where it is set.";
    Error::new(Code::InvalidConfig, format!("npm's `{key}` setting cannot be used: {cause}"), hint)
}
