//! crates.io, or the sparse registry that the operator's own cargo has in its place.

use std::{fs, io::ErrorKind, path::PathBuf};

use anteroom_schema::Result;
use hyper::{Response, header};
use reqwest::{Client, RequestBuilder, Url};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{
    Answer, PORT, Refusal, elsewhere, not_a_package, relay, send,
    transport::{Transport, below, folder_url, invalid, may_follow, variable},
    unreachable,
};
use crate::Environment;

const PUBLIC: &str = "sparse+https://index.crates.io/";
const PUBLIC_NAME: &str = "crates-io";
const REPLACEMENTS: usize = 8;

pub struct Crates {
    index: Url,
    token: Option<String>,
    client: Client,
    config: OnceCell<IndexConfig>,
}

#[derive(Deserialize)]
struct IndexConfig {
    dl: String,
}

impl Crates {
    pub fn configured(environment: &Environment) -> Result<Self> {
        let home = variable(environment, "CARGO_HOME").map(PathBuf::from);
        let home = home.or_else(|| Some(PathBuf::from_iter([variable(environment, "HOME")?, ".cargo"])));
        let mut files = Vec::new();
        for name in ["credentials", "credentials.toml", "config", "config.toml"] {
            match home.as_ref().map(|home| fs::read(home.join(name))) {
                // The parser's message would quote the line, which may hold a token.
                Some(Ok(text)) => files.push(
                    toml::from_slice::<Value>(&text).map_err(|_| invalid("cargo", name, "it is not TOML"))?,
                ),
                Some(Err(cause)) if cause.kind() != ErrorKind::NotFound => {
                    return Err(invalid("cargo", name, cause));
                }
                _ => {}
            }
        }
        let setting = |keys: &[&str]| {
            let name = format!("CARGO_{}", keys.join("_").to_uppercase().replace('-', "_"));
            let in_file =
                || files.iter().find_map(|file| keys.iter().fold(file, |table, key| &table[key]).as_str());
            variable(environment, &name).or_else(in_file)
        };

        let sources =
            std::iter::successors(Some(PUBLIC_NAME), |name| setting(&["source", name, "replace-with"]));
        let name = sources.take(REPLACEMENTS).last().unwrap_or(PUBLIC_NAME);
        let index = setting(&["source", name, "registry"]).or(setting(&["registries", name, "index"]));
        let index = if name == PUBLIC_NAME { Some(PUBLIC) } else { index };
        let index = index.and_then(|index| index.strip_prefix("sparse+"));
        let index =
            index.ok_or_else(|| invalid("cargo", "source", format!("{name} is not a sparse registry")))?;
        let (ca_file, proxy) = (setting(&["http", "cainfo"]), setting(&["http", "proxy"]));
        Ok(Self {
            index: folder_url("cargo", index)?,
            token: setting(&["registries", name, "token"]).filter(|_| name != PUBLIC_NAME).map(String::from),
            client: Transport { client: "cargo", ca_file, proxy, ..Transport::default() }
                .connect(environment)?,
            config: OnceCell::new(),
        })
    }

    pub(super) async fn answer(&self, path: &str) -> Answer {
        let parts: Vec<_> = path.split('/').skip(1).collect();
        let is_plain = path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.+".contains(&byte));
        let url = match parts[..] {
            _ if !is_plain => return Err(not_a_package()),
            ["config.json"] => {
                let dl =
                    format!("http://127.0.0.1:{PORT}/files/{{crate}}/{{version}}/{{sha256-checksum}}.crate");
                return Ok(Response::new(json!({"dl": dl}).to_string().into()));
            }
            ["files", name, version, file] => {
                self.download(name, version, file.trim_end_matches(".crate")).await?
            }
            [.., name] if path == format!("/{}/{name}", prefix(name)) => below(&self.index, path),
            _ => return Err(not_a_package()),
        };
        relay(self.get(url)).await
    }

    async fn download(&self, name: &str, version: &str, checksum: &str) -> Result<Url, Refusal> {
        let read = async || {
            send(self.get(below(&self.index, "config.json"))).await?.json().await.map_err(unreachable)
        };
        let IndexConfig { dl } = self.config.get_or_try_init(read).await?;
        let template =
            if dl.contains('{') { dl.clone() } else { format!("{dl}/{{crate}}/{{version}}/download") };
        let (prefix, lower) = (prefix(name), prefix(&name.to_lowercase()));
        let markers = ["{crate}", "{version}", "{prefix}", "{lowerprefix}", "{sha256-checksum}"];
        let values = markers.into_iter().zip([name, version, &prefix, &lower, checksum]);
        let url = values.fold(template, |url, (marker, value)| url.replace(marker, value));
        Url::parse(&url).ok().filter(|url| may_follow(&self.index, url)).ok_or_else(elsewhere)
    }

    fn get(&self, url: Url) -> RequestBuilder {
        let token = self.token.iter().filter(|_| url.origin() == self.index.origin());
        token
            .fold(self.client.get(url.clone()), |request, token| request.header(header::AUTHORIZATION, token))
    }
}

/// The folder of an index that lists a crate, whose name is ASCII.
fn prefix(name: &str) -> String {
    match name.len() {
        length @ 0..=2 => length.to_string(),
        3 => format!("3/{}", &name[..1]),
        _ => format!("{}/{}", &name[..2], &name[2..4]),
    }
}
