//! A registry on loopback that wants a token and sits below a path, as company mirrors do.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use anteroom_tests::*;
use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha512};

pub const TOKEN: &str = "the-operators-registry-token";

#[derive(Clone, Default)]
pub struct Registry {
    pub address: String,
    pub url: String,
    /// The path of each request.
    pub asked: Arc<Mutex<Vec<String>>>,
    /// Tarballs wait for this lock.
    pub gate: Arc<Mutex<()>>,
    answers: Arc<Mutex<BTreeMap<String, Answer>>>,
}

/// A status line, with any headers after it, and a body.
type Answer = (String, Vec<u8>);

impl Registry {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let registry = Self { url: format!("http://{address}/mirror/"), address, ..Self::default() };
        let server = registry.clone();
        thread::spawn(move || listener.incoming().for_each(|socket| _ = server.serve(socket.unwrap())));
        registry
    }

    pub fn answer(&self, path: &str, status: &str, body: impl Into<Vec<u8>>) {
        self.answers.lock().unwrap().insert(path.into(), (status.into(), body.into()));
    }

    pub fn put(&self, path: &str, body: impl Into<Vec<u8>>) {
        self.answer(path, "200 OK", body);
    }

    /// An npm package at version 1.0.0. `files` may hold another package.json than the one that is listed.
    pub fn publish(&self, name: &str, mut manifest: Value, files: &[(&str, &str)]) {
        (manifest["name"], manifest["version"]) = (name.into(), "1.0.0".into());
        let text = manifest.to_string();
        self.list(
            manifest,
            archive("tgz", "package/", &[&[("package.json", text.as_str())], files].concat()),
        );
    }

    pub fn list(&self, mut manifest: Value, tarball: Vec<u8>) {
        let (name, version) = (text(&manifest["name"]), text(&manifest["version"]));
        let file = format!("{name}/-/{}-{version}.tgz", name.rsplit('/').next().unwrap());
        let integrity = format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(&tarball)));
        manifest["dist"] = json!({"tarball": format!("{}{file}", self.url), "integrity": integrity});
        let listing =
            json!({"name": name, "dist-tags": {"latest": version}, "versions": {version: manifest}});
        self.put(&format!("/mirror/{name}"), listing.to_string());
        self.put(&format!("/mirror/{file}"), tarball);
    }

    /// An operator whose npm uses this registry.
    pub fn operator(&self) -> Installation {
        let installation = Installation::default().private_cache();
        let npmrc = installation.folder.path().join("npmrc");
        fs::write(&npmrc, format!("//{}/mirror/:_authToken=${{MIRROR_TOKEN}}\n", self.address)).unwrap();
        installation
            .env("npm_config_userconfig", npmrc)
            .env("npm_config_registry", &self.url)
            .env("MIRROR_TOKEN", TOKEN)
            .env("NO_PROXY", "127.0.0.1")
    }

    pub fn downloads(&self) -> usize {
        self.asked.lock().unwrap().iter().filter(|path| path.ends_with(".tgz")).count()
    }

    fn serve(&self, mut socket: TcpStream) -> Option<()> {
        let lines = BufReader::new(&socket).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let path = head.first()?.split(' ').nth(1)?.replace("%2f", "/").replace("%2F", "/");
        self.asked.lock().unwrap().push(path.clone());
        let _open = path.ends_with(".tgz").then(|| self.gate.lock());
        let (status, body) = match self.answers.lock().unwrap().get(&path) {
            _ if !head.iter().any(|line| line.ends_with(TOKEN) || line.ends_with(&login())) => {
                ("401 No\r\nWWW-Authenticate: Basic realm=\"mirror\"".into(), Vec::new())
            }
            answer => answer.cloned().unwrap_or(("404 No".into(), head.concat().into())),
        };
        write!(socket, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())
            .ok()?;
        socket.write_all(&body).ok()
    }
}

/// The token as the password of the user `me`.
pub fn login() -> String {
    BASE64_STANDARD.encode(format!("me:{TOKEN}"))
}

/// `format` is one that `git archive` knows.
pub fn archive(format: &str, prefix: &str, files: &[(&str, &str)]) -> Vec<u8> {
    let options = [format!("--format={format}"), format!("--prefix={prefix}")];
    Repo::new(files).command().arg("archive").args(options).arg("HEAD^{tree}").output().unwrap().stdout
}
