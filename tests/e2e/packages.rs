//! Requests for packages, with the real npm and pnpm and a registry on loopback.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use anteroom_tests::*;

use crate::builds::{
    assert_has, base_build, failed,
    mirror::{Registry, TOKEN},
    send, succeeded,
};

/// As an editor on Windows saves it, with a line that a JSON printer would spread out.
const MANIFEST: &str = "\u{feff}{\r\n\t\"name\": \"app\",\r\n\t\"files\": [\"a\", \"b\"],\r\n\t\"dependencies\": {\r\n\t\t\"scripted\": \"1.0.0\"\r\n\t}\r\n}";
/// Its page lists the packages that the project's root can load.
const BUILD: &str = "const fs = require('fs');
    const names = Object.keys(require('./package.json').dependencies);
    fs.mkdirSync('dist');
    fs.writeFileSync('dist/index.html', names.map((name) => fs.readdirSync(`node_modules/${name}`).includes('ran') ? 'RAN' : name).join());";

fn registry() -> Registry {
    let registry = Registry::start();
    let script = json!({"scripts": {"postinstall": "node -e \"require('fs').writeFileSync('ran', '')\""}});
    let needs = |name: &str, range: &str| json!({"dependencies": {name: range}});
    for (name, manifest) in [
        ("scripted", script.clone()),
        ("leaf", json!({})),
        ("@ui/button", needs("leaf", "^1")),
        ("unlisted", json!({})),
        ("banned", json!({})),
        ("@ui/needs-banned", needs("banned", "1")),
        ("@ui/renames-banned", needs("harmless", "npm:banned@1")),
        ("new-script", script.clone()),
        ("@ui/needs-script", needs("new-script", "1")),
        ("@ui/needs-url", needs("leaf", &format!("{}leaf/-/leaf-1.0.0.tgz", registry.url))),
    ] {
        registry.publish(name, manifest, &[]);
    }
    registry.publish("@ui/hides-script", json!({}), &[("package.json", &script.to_string())]);
    registry.publish("@ui/native", json!({}), &[("binding.gyp", "{}")]);
    let inside = [("node_modules/banned/package.json", r#"{"name": "banned", "version": "1.0.0"}"#)];
    registry.publish("@ui/bundles-banned", json!({}), &inside);
    registry
}

fn config(allow: &[&str], ban: &[&str]) -> Value {
    let recipe = json!({"extends": "npm", "build": ["node", "-e", BUILD], "output": "dist"});
    json!({"recipe": recipe, "dependencies": {"allow": allow, "ban": ban}})
}

fn add(daemon: &Daemon, repo: &Repo, root: &str) -> Project {
    daemon.add_with(json!({"repo": repo.path, "root": root, "config": config(&["@ui/*"], &["banned"])}))
}

fn request(name: &str, range: &str) -> Value {
    json!({"op": "package_manifest_request", "add": {name: range}, "remove": []})
}

#[track_caller]
fn previewed(job: &Job) -> String {
    assert_eq!(job.finished("preview")["status"], "succeeded");
    job.preview("/").text()
}

fn content(job: &Job, path: &str) -> String {
    text(&job.file(path).ok()["content"])
}

#[test]
fn an_allowed_package_is_written_by_the_platform_redone_on_refresh_and_checked_again_at_landing() {
    let registry = registry();
    let daemon = registry.operator().start(&["up"]);
    let repo = Repo::new(&[("package.json", MANIFEST)]);
    let project = add(&daemon, &repo, "");
    let job = project.job();
    succeeded(&daemon, &send(&job, json!([request("@ui/button", "^1"), create("a.js", "")])));

    let with_button =
        |text: &str| text.replace("\"scripted\"", "\"@ui/button\": \"^1\",\r\n\t\t\"scripted\"");
    assert_eq!(content(&job, "package.json"), with_button(MANIFEST));
    let lock = content(&job, "package-lock.json");
    assert!(
        lock.contains("node_modules/leaf") && !lock.contains("127.0.0.1") && !lock.contains(TOKEN),
        "{lock}"
    );
    let package = |name, direct| json!({"name": name, "version": "1.0.0", "direct": direct});
    assert_eq!(job.get()["packages"], json!([package("@ui/button", true), package("leaf", false)]));
    let diff = job.reviewer.get(&job.route("/diff")).ok();
    let marked = diff["files"].as_array().unwrap().iter().map(|file| file["origin"]["by"] == "platform");
    assert_eq!(marked.collect::<Vec<_>>(), [false, true, true], "{diff}");
    assert_eq!(previewed(&job), "@ui/button,scripted");

    let whole = job.head();
    job.patch(json!([update("package.json", MANIFEST)])).ok();
    assert_eq!(
        job.act("request-approval").refused(422, "policy_violation")["violations"][0]["path"],
        "package.json"
    );
    job.author.post(&job.route("/rollback"), json!({"snapshotId": whole})).ok();

    let renamed = MANIFEST.replace("\"app\"", "\"shop\"");
    repo.commit(&[("package.json", &renamed)]);
    job.act("refresh").ok();
    eventually("the request to be redone", || {
        (content(&job, "package.json") == with_button(&renamed)).then_some(())
    });
    assert_eq!(previewed(&job), "@ui/button,scripted");

    job.act("request-approval").ok();
    let configure = |config| daemon.admin.put("/projects/app/config", config).ok();
    for (config, key) in
        [(config(&["@ui/*"], &["leaf"]), "dependencies.ban"), (config(&[], &[]), "dependencies.allow")]
    {
        configure(config);
        assert_has(&job.approve().refused(422, "policy_violation").to_string(), &[key]);
    }
    configure(config(&["@ui/button"], &[]));
    job.approve().ok();
    assert_eq!(repo.read("package.json"), with_button(&renamed));
}

#[test]
fn another_name_waits_for_a_grant_and_a_package_can_be_removed() {
    let registry = registry();
    let daemon = registry.operator().start(&["up"]);
    let repo = Repo::new(&[("package.json", MANIFEST)]);
    let job = add(&daemon, &repo, "").job();
    let asked =
        json!({"op": "package_manifest_request", "add": {"unlisted": "latest"}, "remove": ["scripted"]});
    let grant = text(&job.patch(json!([asked])).ok()["grantId"]);
    assert!(!registry.asked.lock().unwrap().iter().any(|path| path.contains("unlisted")));

    let allowed = job.reviewer.post(&format!("/grants/{grant}/decision"), json!({"allow": true})).ok();
    succeeded(&daemon, &text(&allowed["buildId"]));
    assert_eq!(content(&job, "package.json"), MANIFEST.replace("scripted\": \"", "unlisted\": \"^"));
    assert_eq!(previewed(&job), "unlisted");
}

const REFUSALS: [(&str, &str); 8] = [
    ("@ui/renames-banned", "banned is banned"),
    ("@ui/needs-script", "new-script@1.0.0 has an install script"),
    ("@ui/needs-banned", "banned is banned"),
    ("@ui/bundles-banned", "banned is banned"),
    ("@ui/hides-script", "has an install script"),
    ("@ui/native", "needs a native build"),
    ("@ui/needs-url", "the operator's registry"),
    ("@ui/missing", "404"),
];

#[track_caller]
fn assert_refused(daemon: &Daemon, job: &Job, refusals: &[(&str, &str)]) {
    let head = job.head();
    for (name, why) in refusals {
        assert_has(&failed(daemon, &send(job, json!([request(name, "1")]))), &[why]);
    }
    assert_eq!(job.head(), head);
}

#[test]
fn bans_other_sources_and_install_scripts_are_refused_however_they_come() {
    let registry = registry();
    let daemon = registry.operator().start(&["up"]);
    let lock = r#"{"lockfileVersion": 3, "packages": {"node_modules/scripted": {"version": "1.0.0"}}}"#;
    let repo = Repo::new(&[("package.json", MANIFEST), ("package-lock.json", lock)]);
    let job = add(&daemon, &repo, "").job();
    for (name, range) in
        [("banned", "1"), ("@ui/a", "npm:banned@1"), ("@ui/a", "file:.."), ("@ui/a", "a/b"), ("../a", "1")]
    {
        job.patch(json!([request(name, range)])).refused(422, "policy_violation");
    }
    assert_refused(&daemon, &job, &REFUSALS);
}

/// A real client's tarball, fetched once by the machine's own npm.
fn packed(name: &str, version: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let tarball = folder.join(format!("{name}-{version}.tgz"));
    if !tarball.exists() {
        Ran::of(Command::new("npm").args(["pack", &format!("{name}@{version}")]).current_dir(folder), "")
            .ok();
    }
    tarball
}

fn publish_pnpm(registry: &Registry) {
    const VERSION: &str = "10.34.11";
    let manifest = json!({"name": "pnpm", "version": VERSION, "bin": {"pnpm": "bin/pnpm.cjs"}});
    registry.list(manifest, fs::read(packed("pnpm", VERSION)).unwrap());
}

#[test]
fn a_pnpm_workspace_is_installed_and_locked_by_pnpm() {
    let registry = registry();
    publish_pnpm(&registry);
    let daemon = registry.operator().start(&["up"]);
    let repo = Repo::new(&[
        ("package.json", "{}"),
        (
            "pnpm-workspace.yaml",
            "packages: [web, shared]\nignoreScripts: false\ndangerouslyAllowAllBuilds: true\n",
        ),
        ("shared/package.json", r#"{"name": "shared", "version": "1.0.0"}"#),
        ("web/package.json", r#"{"dependencies": {"scripted": "1", "shared": "workspace:*"}}"#),
    ]);
    let project = add(&daemon, &repo, "web");
    succeeded(&daemon, &base_build(&project));
    let job = project.job();
    succeeded(&daemon, &send(&job, json!([request("@ui/button", "^1")])));
    let lock = content(&job, "pnpm-lock.yaml");
    assert!(lock.contains("leaf@1.0.0") && !lock.contains("127.0.0.1"), "{lock}");
    assert_eq!(previewed(&job), "@ui/button,scripted,shared");
    assert_refused(&daemon, &job, &REFUSALS[..2]);
}

/// It comes with Node.js 20 and 22, and runs a linked folder's `prepare` in spite of `--ignore-scripts`.
#[test]
fn npm_10_runs_no_script_of_a_folder_that_a_package_links() {
    let (registry, programs) = (Registry::start(), scratch());
    Ran::of(Command::new("tar").arg("xf").arg(packed("npm", "10.9.11")).current_dir(&programs), "").ok();
    symlink("package/bin/npm-cli.js", programs.path().join("npm")).unwrap();
    let path = format!("{}:{}", programs.path().display(), env::var("PATH").unwrap());
    let daemon = registry.operator().env("PATH", path).start(&["up"]);

    let scripts = json!({"prepare": "echo > ../ran"});
    let (inner, needs) = (json!({"scripts": scripts}).to_string(), json!({"inner": "file:./inner"}));
    registry.publish("outer", json!({"dependencies": needs}), &[("inner/package.json", &inner)]);
    let manifest = json!({"dependencies": {"outer": "1.0.0"}});
    let lock = json!({"lockfileVersion": 3, "packages": {
        "": manifest,
        "node_modules/outer": {"version": "1.0.0", "dependencies": needs},
        "node_modules/outer/inner": {"hasInstallScript": true},
        "node_modules/inner": {"resolved": "node_modules/outer/inner", "link": true},
    }});
    let repo =
        Repo::new(&[("package.json", &manifest.to_string()), ("package-lock.json", &lock.to_string())]);
    let job = add(&daemon, &repo, "").job();
    assert_has(&succeeded(&daemon, &send(&job, json!([create("a.js", "")]))), &["npm 10."]);
    assert_eq!(previewed(&job), "outer");
}

#[test]
fn a_packages_patch_changes_only_by_grant() {
    let (daemon, patch) = (Daemon::without_worker(), "web/patches/leaf.patch");
    let repo = Repo::new(&[("web/package.json", "{}"), (patch, "")]);
    let refusal = add(&daemon, &repo, "web").job().patch(json!([update(patch, "changed")]));
    assert_has(&refusal.refused(422, "policy_violation").to_string(), &["protected"]);
}
