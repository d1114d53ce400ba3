//! Installs from a registry on loopback that wants a token and sits below a path, as company mirrors do.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use super::*;

const TOKEN: &str = "the-operators-registry-token";
/// Stands in for Vite, which this registry lacks. Its page shows what a build can see.
const VITE: &str = "
    const fs = require('node:fs');
    exports.build = async ({ root, plugins }) => {
      if (root) return;
      const list = (folder) => fs.readdirSync(folder).sort().join();
      fs.mkdirSync('dist');
      fs.writeFileSync('dist/index.html', JSON.stringify({ env: process.env, top: list('.'), vite: list('node_modules/vite') }));
      plugins.forEach((plugin) => plugin.writeBundle({ dir: 'dist' }));
    };";
const SCRIPT: &str = "node -e \"require('fs').writeFileSync('script-ran', ''); process.exit(1)\"";

struct Registry {
    url: String,
    /// The path of each request.
    asked: Arc<Mutex<Vec<String>>>,
    /// Tarballs wait for this lock.
    gate: Arc<Mutex<()>>,
}

impl Registry {
    /// Has the package `vite`, and redirects `moved` to `elsewhere`.
    fn start(elsewhere: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mirror/", listener.local_addr().unwrap());
        let scripts = json!({"preinstall": SCRIPT, "install": SCRIPT, "postinstall": SCRIPT});
        let mut manifest = json!({"name": "vite", "version": "1.0.0", "scripts": scripts});
        let package = Repo::new(&[
            ("package/package.json", &manifest.to_string()),
            ("package/dist/node/index.js", VITE),
        ]);
        let tarball = package.command().args(["archive", "--format=tgz", "HEAD"]).output().unwrap().stdout;
        manifest["dist"] = json!({"tarball": format!("{url}vite/-/vite-1.0.0.tgz")});
        let listing =
            json!({"name": "vite", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}});
        let answers = BTreeMap::from([
            ("/mirror/vite", ("200 OK".to_owned(), listing.to_string().into_bytes())),
            ("/mirror/vite/-/vite-1.0.0.tgz", ("200 OK".to_owned(), tarball)),
            ("/mirror/moved", (format!("302 Found\r\nLocation: {elsewhere}vite"), Vec::new())),
        ]);
        let registry = Self { url, asked: Arc::default(), gate: Arc::default() };
        let (asked, gate) = (registry.asked.clone(), registry.gate.clone());
        let answer = move |mut socket: TcpStream| {
            let head: Vec<_> = BufReader::new(&socket)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let path = head.first()?.split(' ').nth(1)?;
            asked.lock().unwrap().push(path.to_owned());
            let _open = path.ends_with(".tgz").then(|| gate.lock());
            let (status, body) = match answers.get(path) {
                _ if !head.iter().any(|line| line.ends_with(&format!("Bearer {TOKEN}"))) => {
                    ("401 No".into(), Vec::new())
                }
                answer => answer.cloned().unwrap_or(("404 No".into(), head.concat().into())),
            };
            write!(
                socket,
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            )
            .ok()?;
            socket.write_all(&body).ok()
        };
        thread::spawn(move || listener.incoming().for_each(|socket| _ = answer(socket.unwrap())));
        registry
    }

    /// An operator whose npm uses this registry.
    fn operator(&self) -> Installation {
        let installation = Installation::default().private_cache();
        let npmrc = installation.folder.path().join("npmrc");
        fs::write(
            &npmrc,
            format!("noproxy=127.0.0.1\n{}:_authToken=${{MIRROR_TOKEN}}\n", &self.url["http:".len()..]),
        )
        .unwrap();
        installation
            .env("npm_config_userconfig", npmrc)
            .env("npm_config_registry", &self.url)
            .env("MIRROR_TOKEN", TOKEN)
    }

    fn downloads(&self) -> usize {
        self.asked.lock().unwrap().iter().filter(|path| path.ends_with(".tgz")).count()
    }
}

fn repo_needing(mut dependencies: Value, files: &[(&str, &str)]) -> Repo {
    dependencies["vite"] = "1.0.0".into();
    let manifest =
        json!({"dependencies": dependencies, "scripts": {"postinstall": SCRIPT, "prepare": SCRIPT}});
    Repo::new(&[&[("package.json", manifest.to_string().as_str()), ("a.txt", "")], files].concat())
}

#[test]
fn no_install_script_runs_and_no_credential_reaches_a_sandbox_a_log_or_the_layer() {
    let registry = Registry::start("");
    let daemon = registry.operator().start(&["up"]);
    let local = json!({"name": "local", "scripts": {"prepare": SCRIPT, "install": SCRIPT}}).to_string();
    let repo = repo_needing(json!({"local": "file:local"}), &[("local/package.json", &local)]);
    let project = daemon.add(&repo);
    let mut logs = succeeded(&daemon, &base_build(&project));
    let job = project.job();
    logs += &succeeded(&daemon, &send(&job, json!([update("a.txt", "changed")])));
    let seen = job.preview("/").json;
    assert_eq!(seen["vite"], "dist,package.json");
    assert_eq!(seen["env"].as_object().unwrap().keys().collect::<Vec<_>>(), ["HOME", "NO_COLOR", "PATH"]);

    let repo = repo_needing(json!({"unknown": "1"}), &[]);
    let project = daemon.add(&repo);
    assert_has(&failed(&daemon, &base_build(&project)), &["could not be installed", "404", "unknown"]);
    logs += &(daemon.admin.log(&base_build(&project)) + &daemon.log());
    assert!(!logs.contains(TOKEN), "{logs}");
    let holds = |text| Command::new("grep").args(["-rq", text]).arg(&daemon.data).status().unwrap().success();
    assert!(holds("exports.build") && !holds(TOKEN));
}

#[test]
fn an_install_reaches_the_operators_registry_and_no_other_server() {
    let other = Registry::start("");
    let registry = Registry::start(&other.url);
    let daemon = registry.operator().start(&["up"]);
    let vite = json!({"version": "1.0.0", "resolved": format!("{}their/vite/-/vite-1.0.0.tgz", other.url)});
    let lock = json!({"lockfileVersion": 3, "packages": {"": {"dependencies": {"vite": "1.0.0"}}, "node_modules/vite": vite}});
    let repo = repo_needing(json!({}), &[("package-lock.json", &lock.to_string())]);
    let project = daemon.add(&repo);
    succeeded(&daemon, &base_build(&project));
    assert_eq!(*registry.asked.lock().unwrap(), ["/mirror/vite/-/vite-1.0.0.tgz"]);

    for dependencies in [json!({"direct": format!("{}direct.tgz", other.url)}), json!({"moved": "1"})] {
        let repo = repo_needing(dependencies, &[]);
        let project = daemon.add(&repo);
        assert_has(&failed(&daemon, &base_build(&project)), &["could not be installed"]);
    }
    assert!(other.asked.lock().unwrap().is_empty());
}

#[test]
fn builds_wait_for_one_install_which_another_worker_takes_over_after_a_kill() {
    let registry = Registry::start("");
    let daemon = registry.operator().start(&["up", "--no-worker"]);
    let closed = registry.gate.lock().unwrap();
    let mut first = Process::start(&mut daemon.worker());
    let repo = repo_needing(json!({}), &[]);
    let project = daemon.add(&repo);
    eventually("the first install to stall", || (registry.downloads() == 1).then_some(()));
    first.kill();

    let _workers = [(); 2].map(|()| Process::start(&mut daemon.worker()));
    let builds = ["1", "2", "3"].map(|text| send(&project.job(), json!([update("a.txt", text)])));
    for build in &builds {
        let progress = || project.author.get(&format!("/builds/{build}")).ok()["progress"].take();
        eventually("each build to show the install", || {
            (progress()["step"] == "Installing packages").then_some(())
        });
    }
    drop(closed);
    builds.iter().for_each(|build| _ = succeeded(&daemon, build));
    assert_eq!(registry.downloads(), 2);
}
