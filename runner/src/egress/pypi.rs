//! The package index that the operator's own pip uses. The sandbox is shown only its wheels, under names of the
//! proxy's, so pip has no source package to run and no host to ask for.

use std::{collections::BTreeMap, sync::Mutex};

use anteroom_schema::Result;
use hyper::{Response, header};
use regex_lite::Regex;
use reqwest::{Client, RequestBuilder, Url};

use super::{
    Answer, not_a_package, relay, send,
    transport::{Transport, below, folder_url, may_follow},
    unreachable,
};
use crate::{
    Environment,
    toolchain::{ask, is_installed},
};

const PUBLIC: &str = "https://pypi.org/simple/";
/// In the order in which pip lets them win.
const SECTIONS: [&str; 3] = [":env:", "install", "global"];
/// The attributes of a link that pip reads.
const ATTRIBUTES: &str = r#"\sdata-(?:requires-python|yanked|core-metadata)(?:="[^"]*")?"#;

pub struct Pypi {
    /// It may hold a user and password.
    index: Url,
    client: Client,
    /// Where the index said that each wheel is.
    wheels: Mutex<BTreeMap<String, Url>>,
}

impl Pypi {
    pub async fn configured(environment: &Environment) -> Result<Self> {
        // A host that builds only with images may have no Python.
        let listing = match is_installed("python3", environment) {
            true => ask(&["python3", "-m", "pip", "config", "list"], environment).await?,
            false => String::new(),
        };
        let setting = |key: &str| {
            let value =
                |section| listing.lines().find_map(|line| line.strip_prefix(&format!("{section}.{key}=")));
            let variable = environment.get(&format!("PIP_{}", key.to_uppercase().replace('-', "_")));
            let value = variable.map(String::as_str).or(SECTIONS.into_iter().find_map(value));
            value.map(|quoted| quoted.trim_matches(['\'', '"'])).filter(|value| !value.is_empty())
        };
        let transport = Transport {
            client: "pip",
            ca_file: setting("cert"),
            proxy: setting("proxy"),
            ..Transport::default()
        };
        let index = folder_url("pip", setting("index-url").unwrap_or(PUBLIC))?;
        Ok(Self { index, client: transport.connect(environment)?, wheels: Mutex::default() })
    }

    /// Takes `/project/` and `/project/wheel`.
    pub(super) async fn answer(&self, path: &str) -> Answer {
        let (project, file) = path.trim_start_matches('/').split_once('/').ok_or_else(not_a_package)?;
        if file.is_empty() && project.starts_with(char::is_alphanumeric) {
            return self.list(project).await;
        }
        let wheel = file.trim_end_matches(".metadata");
        let mut url =
            self.wheels.lock().expect("no holder panics").get(wheel).cloned().ok_or_else(not_a_package)?;
        url.set_path(&format!("{}{}", url.path(), &file[wheel.len()..]));
        relay(self.get(url)).await
    }

    async fn list(&self, project: &str) -> Answer {
        let request = self.get(below(&self.index, &format!("{project}/")));
        let page = send(request.header(header::ACCEPT, "text/html")).await?;
        let (address, page) = (page.url().clone(), page.text().await.map_err(unreachable)?);
        let [anchor, href, attribute] = [r#"<a\s(?:[^>"]|"[^"]*")*>"#, r#"\shref=["']([^"']+)"#, ATTRIBUTES]
            .map(|pattern| Regex::new(pattern).expect("a pattern"));
        let mut wheels = self.wheels.lock().expect("no holder panics");
        let link = |tag: &str| {
            let url = address.join(&href.captures(tag)?[1].replace("&amp;", "&")).ok()?;
            let name = url.path_segments()?.next_back()?.replace("%2B", "+");
            let attributes: String = attribute.find_iter(tag).map(|found| found.as_str()).collect();
            let link =
                format!("<a href=\"{name}#{}\"{attributes}>{name}</a>\n", url.fragment().unwrap_or_default());
            (name.ends_with(".whl") && may_follow(&self.index, &url)).then(|| {
                wheels.insert(name, url);
                link
            })
        };
        let links: String = anchor.find_iter(&page).map(|tag| tag.as_str()).filter_map(link).collect();
        let mut response = Response::new(format!("<!DOCTYPE html>\n{links}").into());
        response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/html"));
        Ok(response)
    }

    /// The client turns a URL's user and password into a header.
    fn get(&self, mut url: Url) -> RequestBuilder {
        if url.origin() == self.index.origin() {
            // These fail only for a URL without a host, which the client refuses next.
            let _ = (url.set_username(self.index.username()), url.set_password(self.index.password()));
        }
        self.client.get(url)
    }
}
