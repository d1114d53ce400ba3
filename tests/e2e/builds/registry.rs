//! Installs from a registry on loopback that wants a token and sits below a path, as company mirrors do.

use std::process::Command;

use super::{
    mirror::{Registry, TOKEN},
    *,
};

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

/// Has the package `vite`, and redirects `moved` to `elsewhere`.
fn registry(elsewhere: &str) -> Registry {
    let registry = Registry::start();
    let scripts = json!({"preinstall": SCRIPT, "install": SCRIPT, "postinstall": SCRIPT});
    registry.publish("vite", json!({"scripts": scripts}), &[("dist/node/index.js", VITE)]);
    registry.answer("/mirror/moved", &format!("302 Found\r\nLocation: {elsewhere}vite"), "");
    registry
}

fn repo_needing(mut dependencies: Value, files: &[(&str, &str)]) -> Repo {
    dependencies["vite"] = "1.0.0".into();
    let manifest =
        json!({"dependencies": dependencies, "scripts": {"postinstall": SCRIPT, "prepare": SCRIPT}});
    Repo::new(&[&[("package.json", manifest.to_string().as_str()), ("a.txt", "")], files].concat())
}

#[test]
fn no_install_script_runs_and_no_credential_reaches_a_sandbox_a_log_or_the_layer() {
    let registry = registry("");
    let daemon = registry.operator().start(&["up"]);
    let local = json!({"name": "local", "scripts": {"prepare": SCRIPT, "install": SCRIPT}}).to_string();
    let repo = repo_needing(json!({"local": "file:local"}), &[("local/package.json", &local)]);
    let project = daemon.add(&repo);
    let mut logs = succeeded(&daemon, &base_build(&project));
    let job = project.job();
    logs += &succeeded(&daemon, &send(&job, json!([update("a.txt", "changed")])));
    let seen = job.preview("/").json;
    assert_eq!(seen["vite"], "dist,package.json");
    let mut variables: Vec<_> = seen["env"].as_object().unwrap().keys().collect();
    variables.sort();
    assert_eq!(variables, ["HOME", "NO_COLOR", "PATH", "PATH_BASE", "PORT"]);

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
    let other = registry("");
    let registry = registry(&other.url);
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
    let registry = registry("");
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
