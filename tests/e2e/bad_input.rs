//! Bad input gets an error with its cause and a hint, and changes nothing.

use std::{fs, io::Cursor, net::TcpListener};

use anteroom_tests::*;
use reqwest::{Method, blocking::Body};

#[test]
fn a_bad_request_changes_nothing() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]));
    let project = daemon.add(&repo);
    let job = project.job();
    let before = job.get();
    let send = |body: Body| Reply::to(job.author.request(Method::POST, &job.route("/patches")).body(body));

    assert!(
        text(&send("{\"summary\": ".into()).refused(400, "malformed_request")["detail"]).contains("line 1")
    );
    send(b"{\"summary\": \"\xe9\"}".to_vec().into()).refused(400, "malformed_request");
    let wrong_shape = job
        .patch(json!([{"op": "create_file", "path": "b.ts", "contents": ""}]))
        .refused(422, "invalid_request");
    assert!(
        text(&wrong_shape["detail"]).contains("operations[0]")
            && text(&wrong_shape["detail"]).contains("contents")
    );

    let paths = job
        .patch(json!([create("../b.ts", ""), create("/b.ts", ""), create("c.ts", "")]))
        .refused(422, "policy_violation");
    assert_eq!(paths["violations"].as_array().unwrap().len(), 2);
    job.file("..%2F..%2Fanteroom.db").refused(404, "not_found");

    let oversized = vec![b' '; (32 << 20) + 1];
    let refusal = send(oversized.clone().into()).refused(413, "too_large");
    assert!(text(&refusal["detail"]).contains("request_body_bytes"));
    send(Body::new(Cursor::new(oversized))).refused(413, "too_large");

    job.patch(json!([{"op": "package_manifest_request", "add": {"zod": "^4"}, "remove": []}]))
        .refused(422, "unsupported");
    job.author.get("/jobs/nonsense").refused(404, "not_found");
    job.author.get("/nonsense").refused(404, "not_found");
    job.author.delete(&job.route("")).refused(405, "method_not_allowed");
    job.author.get("/jobs?cursor=x").refused(422, "invalid_request");
    for body in [
        json!({"requirement": " "}),
        json!({"requirement": "x", "scope": "missing"}),
        json!({"requirement": "x", "scope": ".."}),
    ] {
        project.author.post("/projects/app/jobs", body).refused(422, "invalid_request");
    }

    assert_eq!((job.get(), project.author.items("/jobs").len()), (before, 1));
    send(
        "\u{feff}{\"summary\": \"\",\r\n\"operations\": [{\"op\": \"delete_file\", \"path\": \"a.ts\"}]}\r\n"
            .into(),
    )
    .ok();
}

#[test]
fn a_project_that_cannot_be_added_leaves_nothing_behind() {
    let (daemon, repo, plain) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]), scratch());
    for (mut body, code) in [
        (json!({"repo": plain.path().join("missing")}), "invalid_repository"),
        (json!({"repo": plain.path()}), "invalid_repository"),
        (json!({"repo": repo.path, "branch": "missing"}), "invalid_repository"),
        (json!({"repo": "app"}), "invalid_request"),
        (json!({"repo": repo.path, "root": "missing"}), "invalid_request"),
        (json!({"repo": repo.path, "config": {"polcy": {}}}), "invalid_request"),
        (json!({"template": "missing"}), "invalid_request"),
        (json!({"template": "react-vite", "config": {"recipe": "missing"}}), "invalid_config"),
        (json!({}), "invalid_request"),
    ] {
        body["name"] = "app".into();
        daemon.admin.post("/projects", body).refused(422, code);
        assert!(!daemon.data.join("projects/app").exists() && !daemon.data.join("targets/app").exists());
    }
    daemon
        .admin
        .post("/projects", json!({"name": "../app", "repo": repo.path}))
        .refused(422, "invalid_request");
    assert!(daemon.admin.items("/projects").is_empty());

    let job = daemon.add(&repo).job();
    daemon
        .admin
        .post("/projects", json!({"name": "app", "template": "react-vite"}))
        .refused(409, "already_exists");
    job.file("a.ts").ok();
}

#[test]
fn removing_a_project_keeps_the_target_that_the_daemon_made() {
    let daemon = Daemon::without_worker();
    let target = daemon.template().target();
    let tip = target.commit(&[("mine.md", "My work\n")]);
    daemon.admin.delete("/projects/app").ok();
    daemon
        .admin
        .post("/projects", json!({"name": "app", "template": "react-vite"}))
        .refused(409, "already_exists");
    assert_eq!(target.tip(), tip);
}

#[test]
fn a_config_is_checked_before_it_is_taken() {
    let (daemon, repo) =
        (Daemon::without_worker(), Repo::new(&[("notes/plan.md", ""), (".env.example", "A=1\n")]));
    let project = daemon.add(&repo);
    let put = |query: &str, toml: &'static str| {
        let request = daemon.admin.request(Method::PUT, &format!("/projects/app/config{query}"));
        Reply::to(request.header("Content-Type", "application/toml").body(toml))
    };
    assert!(
        text(&put("", "[limits]\nfile_bytes = 0\n").refused(422, "invalid_config")["detail"])
            .contains("file_bytes")
    );
    assert_eq!(
        put("?dryRun=true", "[policy]\nhidden = [\"notes/\"]\n").ok()["config"]["policy"]["hidden"][0],
        "notes/"
    );
    put("", "\n").refused(422, "invalid_config");
    daemon.run(&["project", "config", "app", "-"]).fails("is empty");
    assert_eq!(daemon.admin.get("/projects/app").ok()["config"], project.json["config"]);
    project.job().file("notes/plan.md").ok();

    project.job().file(".env.example").refused(404, "not_found");
    daemon
        .admin
        .put(
            "/projects/app/config",
            json!({"policy": {"hidden": ["!.env.example"], "protected": ["notes/"]}}),
        )
        .ok();
    let job = project.job();
    assert_eq!(job.file(".env.example").ok()["content"], "A=1\n");
    job.patch(json!([update("notes/plan.md", "x")])).refused(422, "policy_violation");
}

#[test]
fn a_daemon_that_cannot_start_creates_nothing() {
    let installation = Installation::default();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let (taken, free) = (taken.local_addr().unwrap().to_string(), "127.0.0.1:0");
    let up = |arguments: &[&str]| installation.run(&[&["up"], arguments].concat());
    assert!(up(&["--listen", &taken, "--preview-listen", free]).fails(&taken).contains("`--listen`"));
    assert!(up(&["--listen", free, "--preview-listen", &taken]).fails(&taken).contains("`--preview-listen`"));
    up(&["missing", "--listen", free, "--preview-listen", free]).fails("missing is not a repository");
    up(&[".", "--listen", free, "--preview-listen", free]).fails("repository");
    installation.run(&["job", "list"]).fails("no daemon is running");
    assert!(!installation.data.exists());

    let installation = installation.settings("listen = \"127.0.0.1:0\"\nlease_second = 3\n");
    assert!(installation.run(&["up"]).fails("lease_second").contains("line 2"));
    assert_eq!(fs::read_dir(&installation.data).unwrap().count(), 1);
}

#[test]
fn a_second_daemon_on_one_data_folder_is_refused() {
    // On PostgreSQL it stands by.
    let daemon = Installation::default().embedded().start(&["up", "--no-worker"]);
    let same_port = daemon.url.trim_start_matches("http://");
    for listen in ["127.0.0.1:0", same_port] {
        daemon.run(&["up", "--listen", listen, "--preview-listen", "127.0.0.1:0"]).fails("already running");
    }
    assert_eq!(daemon.run(&["project", "list", "--json"]).ok(), "[]");
}
