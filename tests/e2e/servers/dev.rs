//! Dev mode, with the real Vite.

use super::*;

const APP: &str = "src/App.tsx";

#[test]
fn a_hot_reload_keeps_component_state() {
    let daemon = Daemon::start();
    let job = daemon.template().job();
    let login = job.reviewer.post("/login-links", json!({})).ok();
    let facts = json!({"loginUrl": login["url"], "jobId": job.id, "authorToken": job.author.token});
    crate::browser::browse("hot-reload.js", &daemon, facts);
}

#[test]
fn a_dev_server_follows_every_snapshot_and_is_no_build() {
    let daemon = Daemon::start();
    let project = daemon.template();
    let job = project.job();
    let base = job.head();
    let (tab, mut socket) = job.open_dev(&["/src/main.tsx", "/src/App.tsx"]);
    assert_eq!(job.author.items(&job.route("/builds")), [] as [Value; 0]);
    assert_eq!((job.stage().as_str(), &job.get()["activeBuildId"]), ("ready_for_code", &Value::Null));

    let stranger = Tab { jar: Default::default(), client: tab.client.clone(), origin: tab.origin.clone() };
    assert_eq!(stranger.socket(&tab.vite_socket_path(), "vite-hmr").err(), Some(401));
    assert!(tab.socket("/?token=wrong", "vite-hmr").is_err(), "Vite's own check still holds");

    let mut reloads_with = |part: &str| {
        socket.until(APP);
        let module = tab.get("/src/App.tsx").text();
        assert!(module.contains(part), "no {part} in {module}");
    };
    job.patch(json!([edit(APP, "Today", "Tomorrow"), create("public/new.txt", "a new file")])).ok();
    reloads_with("Tomorrow");
    shown(&tab, "/new.txt", "a new file");

    job.author.post(&job.route("/rollback"), json!({"snapshotId": base})).ok();
    reloads_with("Today");
    assert!(!tab.get("/new.txt").text().contains("a new file"));

    let target = project.target();
    let land = |path: &str, find, replace| {
        target.commit(&[(path, &target.read(path).replace(find, replace))]);
        job.act("refresh").ok();
    };
    land(APP, "Today", "Landed");
    reloads_with("Landed");

    land("package.json", "\"private\"", "\"description\": \"Another layer\", \"private\"");
    logged(&job, "so the server starts again");
    shown(&tab, "/package.json", "Another layer");

    let (_, mut socket) = job.open_dev(&[]);
    job.act("discard").ok();
    while socket.0.read().is_ok() {}
    assert!(tab.get("/").status >= 400);
}

#[test]
fn a_recipe_without_a_dev_command_says_so() {
    let (daemon, repo) = (Daemon::without_worker(), node_repo(&[]));
    let job = node_project(&daemon, &repo, json!({})).job();
    assert_eq!(job.author.post(&job.route("/preview"), json!({"mode": "dev"})).json["code"], "unsupported");
}
