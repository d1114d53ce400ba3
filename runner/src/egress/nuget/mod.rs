//! The NuGet feeds that the operator's own client uses, shown to the sandbox as one feed that only has packages.

mod config;
mod folder;

use std::{collections::BTreeSet, path::PathBuf};

use anteroom_schema::Result;
use hyper::{Response, StatusCode};
use reqwest::{Client, RequestBuilder, Url};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use self::config::Config;
use super::{
    Answer, PORT, Refusal, elsewhere, not_a_package, relay, send,
    transport::{Transport, below, may_follow},
    unreachable,
};
use crate::{Environment, decode};

const PACKAGES: &str = "PackageBaseAddress/3.0.0";

pub struct Nuget {
    config: Config,
    client: Client,
}

enum Feed {
    Folder(PathBuf),
    Remote(Box<Remote>),
}

struct Remote {
    index: Url,
    login: Option<(String, String)>,
    /// Where its index says that the packages are.
    packages: OnceCell<Url>,
}

impl Nuget {
    pub fn configured(environment: &Environment) -> Result<Self> {
        let config = Config::read(environment)?;
        let transport = Transport { client: "NuGet", proxy: config.proxy.as_deref(), ..Transport::default() };
        Ok(Self { client: transport.connect(environment)?, config })
    }

    pub(super) async fn answer(&self, path: &str) -> Answer {
        let is_plain = path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.".contains(&byte));
        let listing = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            _ if !is_plain => return Err(not_a_package()),
            ["index.json"] => {
                let packages = json!({"@id": format!("http://127.0.0.1:{PORT}/"), "@type": PACKAGES});
                json!({"version": "3.0.0", "resources": [packages]})
            }
            [id, "index.json"] => json!({"versions": self.versions(id).await?}),
            [id, version, file] if file == format!("{id}.{version}.nupkg") => {
                return self.download(id, version, path).await;
            }
            _ => return Err(not_a_package()),
        };
        Ok(Response::new(listing.to_string().into()))
    }

    async fn versions(&self, id: &str) -> Result<BTreeSet<String>, Refusal> {
        let mut versions = BTreeSet::new();
        for feed in self.config.feeds_for(id) {
            match feed {
                Feed::Folder(folder) => versions.extend(folder::packages(folder, id)?.into_keys()),
                Feed::Remote(remote) => {
                    let url = below(self.packages(remote).await?, &format!("{id}/index.json"));
                    let listing = if_there(self.json(remote, url).await)?.unwrap_or_default();
                    let listed = listing["versions"].as_array().into_iter().flatten();
                    versions.extend(listed.filter_map(Value::as_str).map(String::from));
                }
            }
        }
        Ok(versions)
    }

    /// From the first feed that has it.
    async fn download(&self, id: &str, version: &str, path: &str) -> Answer {
        for feed in self.config.feeds_for(id) {
            let found = match feed {
                Feed::Folder(folder) => folder::open(folder, id, version).await?.map(Response::new),
                Feed::Remote(remote) => {
                    if_there(relay(self.get(remote, below(self.packages(remote).await?, path))).await)?
                }
            };
            if let Some(found) = found {
                return Ok(found);
            }
        }
        Err((StatusCode::NOT_FOUND, "no feed has this package".into()))
    }

    async fn packages<'a>(&self, remote: &'a Remote) -> Result<&'a Url, Refusal> {
        let ask = async || {
            let index = self.json(remote, remote.index.clone()).await?;
            let resource =
                index["resources"].as_array().into_iter().flatten().find(|it| it["@type"] == PACKAGES);
            let address = resource.and_then(|resource| resource["@id"].as_str()).ok_or_else(not_a_feed)?;
            let url = Url::parse(&format!("{}/", address.trim_end_matches('/')));
            url.ok().filter(|url| may_follow(&remote.index, url)).ok_or_else(elsewhere)
        };
        // A feed that is not there must not pass for one that lacks the package.
        let lost = |(status, why)| if status == StatusCode::NOT_FOUND { not_a_feed() } else { (status, why) };
        remote.packages.get_or_try_init(ask).await.map_err(lost)
    }

    async fn json(&self, remote: &Remote, url: Url) -> Result<Value, Refusal> {
        let bytes = send(self.get(remote, url)).await?.bytes().await.map_err(unreachable)?;
        serde_json::from_str(&decode(&bytes)).map_err(|_| not_a_feed())
    }

    fn get(&self, remote: &Remote, url: Url) -> RequestBuilder {
        match remote.login.as_ref().filter(|_| url.origin() == remote.index.origin()) {
            Some((user, password)) => self.client.get(url).basic_auth(user, Some(password)),
            None => self.client.get(url),
        }
    }
}

fn if_there<T>(answer: Result<T, Refusal>) -> Result<Option<T>, Refusal> {
    match answer {
        Err((StatusCode::NOT_FOUND, _)) => Ok(None),
        answer => answer.map(Some),
    }
}

fn not_a_feed() -> Refusal {
    (StatusCode::BAD_GATEWAY, "a source in the operator's NuGet.Config is not a NuGet V3 feed".into())
}
