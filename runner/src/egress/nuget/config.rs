//! The operator's own NuGet.Config: its sources, their logins, and which package may come from which.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anteroom_schema::Result;
use regex_lite::{Captures, Regex};
use reqwest::Url;
use roxmltree::{Document, Node};

use super::{Feed, Remote};
use crate::{
    Environment, decode,
    egress::transport::{invalid, variable},
};

const CLIENT: &str = "NuGet";
const FOLDER: &str = ".nuget/NuGet";
const NAMES: [&str; 3] = ["NuGet.Config", "NuGet.config", "nuget.config"];
/// What NuGet writes for a user who has none.
const DEFAULT: &str = r#"<configuration><packageSources>
    <add key="nuget.org" value="https://api.nuget.org/v3/index.json" />
</packageSources></configuration>"#;

pub struct Config {
    sources: Vec<Source>,
    /// Whether a package may come only from the sources that have its most exact pattern.
    mapped: bool,
    pub proxy: Option<String>,
}

struct Source {
    feed: Feed,
    patterns: Vec<String>,
}

impl Config {
    pub fn read(environment: &Environment) -> Result<Self> {
        let home = variable(environment, "DOTNET_CLI_HOME").or(variable(environment, "HOME"));
        let folder = home.map(|home| PathBuf::from_iter([home, FOLDER]));
        for file in folder.iter().flat_map(|folder| NAMES.map(|name| folder.join(name))) {
            match fs::read(&file) {
                Ok(bytes) => return Self::parse(&decode(&bytes), &file.with_file_name(""), environment),
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => return Err(invalid(CLIENT, NAMES[0], cause)),
            }
        }
        Self::parse(DEFAULT, Path::new("/"), environment)
    }

    pub(super) fn feeds_for(&self, id: &str) -> Vec<&Feed> {
        let exactness = |pattern: &String| match pattern.strip_suffix('*') {
            Some(start) => id.starts_with(start).then_some(start.len()),
            None => (id == pattern).then_some(usize::MAX),
        };
        let rank = |source: &Source| source.patterns.iter().filter_map(exactness).max();
        let best = self.sources.iter().filter_map(rank).max();
        let allowed = |source: &&Source| !self.mapped || (best.is_some() && rank(source) == best);
        self.sources.iter().filter(allowed).map(|source| &source.feed).collect()
    }

    fn parse(text: &str, folder: &Path, environment: &Environment) -> Result<Self> {
        // The parser's message might quote a password.
        let document = Document::parse(text)
            .map_err(|cause| invalid(CLIENT, NAMES[0], format!("it is not XML at {}", cause.pos())))?;
        let section = |name| items(document.root_element()).filter(move |it| is(it, name)).flat_map(items);
        let disabled = |key: &str| {
            setting(section("disabledPackageSources"), key, environment)
                .is_some_and(|it| it.eq_ignore_ascii_case("true"))
        };
        let mut sources = Vec::new();
        for key in
            section("packageSources").filter_map(|item| item.attribute("key")).filter(|key| !disabled(key))
        {
            let address = setting(section("packageSources"), key, environment).unwrap_or_default();
            let feed = match Url::parse(&address) {
                Ok(index) if matches!(index.scheme(), "http" | "https") => {
                    let name = key.replace(' ', "_x0020_");
                    let own = section("packageSourceCredentials").find(|item| is(item, &name));
                    let login = login(key, own, environment);
                    Feed::Remote(Box::new(Remote { index, login, packages: Default::default() }))
                }
                url => {
                    let path = url.ok().and_then(|url| url.to_file_path().ok());
                    Feed::Folder(path.unwrap_or_else(|| folder.join(address.replace('\\', "/"))))
                }
            };
            let mapping = section("packageSourceMapping").filter(|item| has_key(item, key)).flat_map(items);
            let patterns =
                mapping.filter_map(|item| item.attribute("pattern")).map(str::to_lowercase).collect();
            sources.push(Source { feed, patterns });
        }
        let proxy = setting(section("config"), "http_proxy", environment);
        Ok(Self { sources, mapped: section("packageSourceMapping").next().is_some(), proxy })
    }
}

/// A variable such as `Username=me;Password=secret` wins over the file.
fn login(source: &str, own: Option<Node>, environment: &Environment) -> Option<(String, String)> {
    let in_variable = |key: &str| {
        let pairs = environment.get(&format!("NuGetPackageSourceCredentials_{source}"))?.split(';');
        pairs
            .filter_map(|pair| pair.trim().split_once('='))
            .find(|pair| pair.0 == key)
            .map(|pair| pair.1.into())
    };
    let in_file = |key| setting(items(own?), key, environment);
    in_variable("Username")
        .zip(in_variable("Password"))
        .or(in_file("Username").zip(in_file("ClearTextPassword")))
}

/// An element's children, from its last `<clear />` on.
fn items<'a>(parent: Node<'a, 'a>) -> impl Iterator<Item = Node<'a, 'a>> {
    let children: Vec<_> = parent.children().filter(Node::is_element).collect();
    let cleared = children.iter().rposition(|child| is(child, "clear")).map_or(0, |at| at + 1);
    children.into_iter().skip(cleared)
}

/// With each `%NAME%` replaced by that variable.
fn setting<'a>(
    items: impl Iterator<Item = Node<'a, 'a>>,
    key: &str,
    environment: &Environment,
) -> Option<String> {
    let value = items.filter(|item| has_key(item, key)).last()?.attribute("value")?;
    let expand = |found: &Captures| environment.get(&found[1]).map_or(&found[0], String::as_str).to_owned();
    Some(Regex::new(r"%(\w+)%").expect("a pattern").replace_all(value.trim(), expand).into_owned())
}

fn is(element: &Node, name: &str) -> bool {
    element.tag_name().name().eq_ignore_ascii_case(name)
}

fn has_key(element: &Node, key: &str) -> bool {
    element.attribute("key").is_some_and(|own| own.eq_ignore_ascii_case(key))
}
