//! How a registry is reached: the trust and proxy settings that every package client has in some spelling.

use std::{fmt::Display, fs};

use anteroom_schema::{Code, Error, Result};
use reqwest::{Certificate, Client, NoProxy, Proxy, Url, redirect::Policy};

use crate::Environment;

const REDIRECTS: usize = 5;

#[derive(Default)]
pub struct Transport<'a> {
    /// The client whose settings these are.
    pub client: &'a str,
    /// Certificates that replace the system's, as a file or as text.
    pub ca_file: Option<&'a str>,
    pub ca: Option<&'a str>,
    /// A file of certificates beside the system's.
    pub extra_ca_file: Option<&'a str>,
    pub unverified: bool,
    /// Without these, the usual variables count. The proxy `false` is none.
    pub proxy: Option<&'a str>,
    pub no_proxy: Option<&'a str>,
}

impl Transport<'_> {
    pub fn connect(self, environment: &Environment) -> Result<Client> {
        let mut client = crate::http_client()
            .redirect(Policy::custom(redirect))
            .referer(false)
            .user_agent(concat!("anteroom/", env!("CARGO_PKG_VERSION")))
            .tls_danger_accept_invalid_certs(self.unverified);

        let untrusted = |cause: &dyn Display| invalid(self.client, "certificate", cause);
        let bundle = |pem: &[u8]| Certificate::from_pem_bundle(pem).map_err(|cause| untrusted(&cause));
        if let Some(file) = self.ca_file {
            client = client.tls_certs_only(bundle(&fs::read(file).map_err(|cause| untrusted(&cause))?)?);
        } else if let Some(pem) = self.ca {
            client = client.tls_certs_only(bundle(pem.as_bytes())?);
        } else if let Some(Ok(pem)) = self.extra_ca_file.map(fs::read) {
            client = client.tls_certs_merge(bundle(&pem)?);
        }

        let secure = self.proxy.or(variable(environment, "HTTPS_PROXY"));
        let plain = secure.or(variable(environment, "HTTP_PROXY"));
        let direct =
            self.no_proxy.or(variable(environment, "NO_PROXY")).unwrap_or_default().replace('\n', ",");
        let proxies = [secure.map(Proxy::https), plain.map(Proxy::http)];
        for proxy in proxies.into_iter().flatten().filter(|_| self.proxy != Some("false")) {
            let proxy = proxy.map_err(|cause| invalid(self.client, "proxy", cause.without_url()))?;
            client = client.proxy(proxy.no_proxy(NoProxy::from_string(&direct)));
        }
        client.build().map_err(|cause| untrusted(&cause))
    }
}

/// Many registries keep their files on a storage host. That is reached only over TLS, and without the credentials.
pub fn may_follow(registry: &Url, link: &Url) -> bool {
    registry.origin() == link.origin() || link.scheme() == "https"
}

fn redirect(attempt: reqwest::redirect::Attempt) -> reqwest::redirect::Action {
    let allowed = attempt.previous().first().is_some_and(|first| may_follow(first, attempt.url()));
    if allowed && attempt.previous().len() <= REDIRECTS { attempt.follow() } else { attempt.stop() }
}

/// A registry's URL, ending in `/`.
pub fn folder_url(client: &str, url: &str) -> Result<Url> {
    Url::parse(&format!("{}/", url.trim_end_matches('/'))).map_err(|cause| invalid(client, "registry", cause))
}

/// `path` cannot name another host, as it could with `Url::join`.
pub fn below(registry: &Url, path: &str) -> Url {
    let mut url = registry.clone();
    url.set_path(&format!("{}{}", registry.path(), path.trim_start_matches('/')));
    url
}

pub fn variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a str> {
    let value = environment.get(name).or(environment.get(&name.to_lowercase()));
    value.map(String::as_str).filter(|value| !value.is_empty())
}

pub fn invalid(client: &str, setting: &str, cause: impl Display) -> Error {
    let hint = format!("Correct it on the worker's machine, where Anteroom uses {client}'s own settings.");
    Error::new(Code::InvalidConfig, format!("{client}'s {setting} setting cannot be used: {cause}"), hint)
}
