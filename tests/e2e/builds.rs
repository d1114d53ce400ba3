//! Builds through the real binary, with the real Vite and npm.

mod lifecycle;
pub mod mirror;
mod output;
mod projects;
mod registry;

use anteroom_tests::*;

/// With the template's manifests, every fixture shares one dependency layer.
const MANIFESTS: [(&str, &str); 2] = [
    ("package.json", include_str!("../../runner/templates/react-vite/files/package.json")),
    ("package-lock.json", include_str!("../../runner/templates/react-vite/files/package-lock.json")),
];
const PAGE: &str = r#"<script type="module" src="/main.js"></script>"#;

/// A Vite project of a page and `main.js`, with `files` over them.
fn app(files: &[(&str, &str)]) -> Repo {
    Repo::new(&[&MANIFESTS[..], &[("index.html", PAGE), ("main.js", "console.log('base');")], files].concat())
}

/// Patches, and gives the id of the preview build.
#[track_caller]
pub fn send(job: &Job, operations: Value) -> String {
    text(&job.patch(operations).ok()["buildId"])
}

pub fn base_build(project: &Project) -> String {
    text(&project.json["baseBuildId"])
}

/// Waits for a build to succeed, and gives its log.
#[track_caller]
pub fn succeeded(daemon: &Daemon, build: &str) -> String {
    let (ended, log) = (daemon.admin.finished(build), daemon.admin.log(build));
    assert_eq!(ended["status"], "succeeded", "{ended}\n{log}");
    log
}

/// Waits for a build to fail, and gives its summary.
#[track_caller]
pub fn failed(daemon: &Daemon, build: &str) -> String {
    let ended = daemon.admin.finished(build);
    assert_eq!(ended["status"], "failed", "{}", daemon.admin.log(build));
    text(&ended["errorSummary"])
}

/// Adds a project with these limits once its layer is there, so that they meet only the build.
fn limited(daemon: &Daemon, repo: &Repo, limits: Value) -> Project {
    let project = daemon.add(repo);
    succeeded(daemon, &base_build(&project));
    daemon.admin.put(&format!("/projects/{}/config", project.name), json!({"limits": limits})).ok();
    project
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
