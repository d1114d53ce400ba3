//! A platform's end users: each owns one project, and has nothing else.

mod embedding;
mod quotas;

use anteroom_tests::*;

/// A project whose previews and releases are its files.
fn site(daemon: &Daemon) -> (Repo, Project) {
    let repo = Repo::new(&[("index.html", "First")]);
    let project = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": "static"}}));
    (repo, project)
}

fn begin_turn(job: &Job) -> Reply {
    job.author.post(&job.route("/agent-turns"), json!({"message": "Go on", "baseSnapshotId": job.head()}))
}

/// Follows the turn to its end.
fn ended(job: &Job, turn: &Value) -> Value {
    let route = format!("/turns/{}", text(&turn["turnId"]));
    job.author.get(&format!("{route}/events"));
    job.author.get(&route).ok()
}

#[test]
fn an_owner_edits_approves_and_releases() {
    let daemon = Daemon::start();
    let (repo, project) = site(&daemon);
    let link = ["login", "--end-user", "auth0|42", "--project", "app", "--name", "Zoë's shop"];
    let owner = daemon.log_in(&daemon.run(&link).ok());
    let project = Project { author: owner.clone(), reviewer: owner.clone(), ..project };

    let job = project.job().submit(json!([update("index.html", "Second")]));
    assert_eq!(job.finished("preview")["status"], "succeeded");
    assert_eq!(job.preview("/").text(), "Second");
    job.approve().ok();
    assert!(repo.git(&["log", "-1", "--format=%B"]).contains("Zoë's shop"));

    owner.post("/projects/app/releases", json!({"public": true})).refused(403, "forbidden");
    owner.post("/projects/app/releases", json!({})).ok();
    eventually("the release", || {
        (owner.get("/projects/app/releases/1").ok()["active"] == true).then_some(())
    });
    let link = text(&owner.post("/projects/app/releases/1/link", json!({})).ok()["url"]);
    assert_eq!(Reply::to(visitor().get(link)).text(), "Second");
    assert_eq!(daemon.run(&["owner", "list"]).ok(), "auth0|42  app  Zoë's shop");
    assert!(daemon.run(&["owner", "show", "auth0|42"]).ok().contains("builds        2, with no quota"));
}

#[test]
fn only_an_admin_releases_a_job_from_before_a_purge() {
    let daemon = Daemon::start();
    let (repo, staff) = site(&daemon);
    let project = daemon.owned(&staff, "user-1");
    let job = project.job().submit(json!([create("leak.txt", "A secret")]));
    job.finished("preview");
    job.approve().ok();
    repo.commit(&[("leak.txt", "Taken out")]);
    daemon.admin.post("/projects/app/purge", json!({})).ok();

    let publish = |caller: &Api| caller.post("/projects/app/releases", json!({"jobId": job.id}));
    for caller in [&project.author, &staff.reviewer] {
        assert!(text(&publish(caller).refused(404, "not_found")["hint"]).contains("only an admin"));
    }
    assert_eq!(publish(&daemon.admin).ok()["number"], 1);
}

#[test]
fn an_end_user_keeps_one_identity_and_one_project() {
    let (mut daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.txt", "a\n")]));
    let (app, other) = (daemon.add(&repo), daemon.add(&repo));
    let first = daemon.owned(&app, "user-1");
    let (before, job) = (first.author.get("/caller").ok(), first.job());
    assert_eq!([&before["role"], &before["project"], &before["name"]], ["owner", "app", "user-1"]);
    daemon.restart();

    let link = |body: Value| daemon.admin.post("/login-links", body);
    link(json!({"endUser": "user-1", "project": "app", "name": "Renamed"})).ok();
    let again = daemon.owned(&app, "user-1").author;
    let after = again.get("/caller").ok();
    assert_eq!((&after["tokenId"], &after["name"]), (&before["tokenId"], &json!("Renamed")));
    assert_eq!(again.items("/jobs")[0]["id"], job.id);

    link(json!({"endUser": "user-1", "project": other.name})).refused(409, "already_exists");
    link(json!({"endUser": "user-2", "project": "app"})).refused(409, "already_exists");
    link(json!({"endUser": "user-2", "project": "nothing"})).refused(404, "not_found");
    for bad in [
        json!({"endUser": "user-2"}),
        json!({"endUser": "user 2", "project": other.name}),
        json!({"endUser": "user-2", "projects": ["app", other.name]}),
        json!({"endUser": "user-2", "project": other.name, "reviewer": "Both"}),
        json!({"endUser": "user-2", "project": other.name, "name": "Two\nlines"}),
        json!({"endUser": "user-2", "project": other.name, "jobId": job.id}),
    ] {
        link(bad).refused(422, "invalid_request");
    }
    let own_link = json!({"endUser": "user-2", "project": other.name});
    app.reviewer.post("/login-links", own_link).refused(403, "forbidden");
    daemon.admin.post("/tokens", json!({"role": "owner", "project": "app"})).refused(422, "invalid_request");
    assert_eq!(daemon.admin.items("/owners").len(), 1);

    daemon.run(&["owner", "remove", "user-1"]).ok();
    again.get("/caller").refused(401, "unauthenticated");
    daemon.owned(&app, "user-1");
    again.get("/caller").refused(401, "unauthenticated");

    let last = daemon.owned(&other, "user-2").author;
    daemon.admin.delete(&format!("/projects/{}", other.name)).ok();
    daemon.admin.post("/projects", json!({"name": other.name, "repo": repo.path})).ok();
    last.get("/caller").refused(401, "unauthenticated");
    daemon.admin.get("/owners/user-2").refused(404, "not_found");
}

#[test]
fn an_owner_is_shown_no_config_no_host_path_and_no_other_project() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.txt", "a\n")]));
    let config = json!({
        "policy": {"protected": ["marker/"]},
        "dependencies": {"allow": ["marker"]},
        "preview": {"env": {"A": "marker"}, "proxy": {"/api": "http://marker.localhost"}},
        "release": {"env": {"A": "marker"}},
    });
    let staff = daemon.add_with(json!({"repo": repo.path, "config": config}));
    daemon.add(&repo).job();
    let project = daemon.owned(&staff, "user-1");
    let owner = &project.author;
    let job = project.job().submit(json!([create("b.txt", "b\n")]));
    assert_eq!((owner.items("/projects").len(), owner.items("/jobs").len()), (1, 1));

    let mut shown = vec![owner.get("/projects").text(), owner.get("/projects/app").text()];
    repo.write(".git/refs/heads/main.lock", "");
    shown.push(job.approve().refused(409, "target_busy").to_string());
    std::fs::remove_dir_all(&repo.path).unwrap();
    let lost = job.approve();
    assert!(lost.status >= 400);
    shown.extend([lost.text(), job.get().to_string(), owner.get("/projects/app/usage").ok().to_string()]);
    for text in shown {
        assert!(!text.contains("marker") && !text.contains("anteroom-test-"), "{text}");
    }
}

#[test]
fn an_owners_agent_has_an_authors_rights_and_a_grant_waits_for_a_reviewer() {
    let (model, repo) = (Provider::default(), Repo::new(&[("a.txt", "a\n")]));
    let daemon = model.configure(Installation::default()).start(&["up", "--no-worker"]);
    let staff = daemon.add(&repo);
    let (theirs, project) = (staff.job(), daemon.owned(&staff, "user-1"));
    let (job, tip) = (project.job(), repo.tip());
    project.author.get(&theirs.route("")).ok();

    let turn = begin_turn(&job).ok();
    model.asked().call("approve", job.approval());
    let asked = model.asked();
    assert!(asked.last_message().contains("There is no tool approve"));
    asked.call("read_file", json!({"jobId": theirs.id, "path": "a.txt"}));
    let asked = model.asked();
    assert!(asked.last_message().contains("not_found"), "{}", asked.last_message());
    asked.patch(json!([create("Makefile", "all:\n")]));
    let asked = model.asked();
    assert!(asked.last_message().contains("Nothing was applied"));
    asked.patch(json!([update("a.txt", "b\n")]));
    assert_eq!((&ended(&job, &turn)["status"], repo.tip()), (&json!("succeeded"), tip));

    let asked = json!({"reason": "To build", "operations": [create("Makefile", "all:\n")]});
    let grant = text(&project.author.post(&job.route("/grants"), asked).ok()["id"]);
    let decide = |who: &Api| who.post(&format!("/grants/{grant}/decision"), json!({"allow": true}));
    decide(&project.author).refused(403, "forbidden");
    decide(&staff.reviewer).ok();
}
