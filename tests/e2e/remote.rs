//! Targets that are a URL, and the landing options.

mod server;

use std::{fs, process::Command, thread};

use anteroom_tests::*;
use reqwest::Method;
use server::{Line, PASSWORD, Server};

use crate::landing::change;

/// A daemon whose user has a credential helper for the server, which needs a variable of theirs.
fn operator(more_config: &str) -> Daemon {
    let installation = Installation::default();
    let config = installation.folder.path().join("gitconfig");
    let helper = r#""!f() { echo username=operator; echo password=$FORGE_PASSWORD; }; f""#;
    let identity = "[user]\nname=Operator\nemail=operator@example.com";
    fs::write(&config, format!("[credential]\nhelper={helper}\n{identity}\n{more_config}")).unwrap();
    let installation = installation.env("GIT_CONFIG_GLOBAL", config).env("no_proxy", "127.0.0.1");
    installation.env("FORGE_PASSWORD", PASSWORD).start(&["up", "--no-worker"])
}

fn add(daemon: &Daemon, server: &Server, landing: Value) -> Project {
    daemon.add_with(json!({"repo": server.url, "config": {"landing": landing}}))
}

#[track_caller]
fn assert_on_server(job: &Job, server: &Server, branch: &str) {
    let job = job.get();
    assert_eq!(
        (text(&job["stage"]), text(&job["landedCommit"])),
        ("applied".into(), server.bare.git(&["rev-parse", branch]))
    );
    assert_eq!(server.bare.git(&["show", &format!("{branch}:src/a.ts")]), "new a");
    server.bare.git(&["fsck", "--strict"]);
}

#[test]
fn a_remote_is_fetched_at_creation_review_and_landing_and_on_request() {
    let (daemon, server) = (operator(""), Server::start());
    let project = add(&daemon, &server, json!({}));
    server.gain("docs/c.md", "before the job");
    let job = project.job_in("src");
    assert_eq!(job.file("docs/c.md").ok()["content"], "before the job");
    job.patch(change()).ok();

    server.gain("docs/c.md", "before the request");
    assert_eq!(job.get()["behind"], false);
    project.reviewer.post("/projects/app/fetch", json!({})).ok();
    assert_eq!(job.get()["behind"], true);
    job.act("refresh").ok();

    server.gain("docs/c.md", "before the review");
    job.reviewer.get(&job.route("/diff")).ok();
    eventually("the review's fetch", || (job.get()["behind"] == true).then_some(()));

    job.act("request-approval").ok();
    let last = server.gain("docs/c.md", "before the landing");
    job.approve().ok();
    assert_on_server(&job, &server, "main");
    assert_eq!(server.bare.git(&["log", "-1", "--format=%P %cn"]), format!("{last} Operator"));
}

#[test]
fn a_remote_that_moved_in_the_scope_takes_the_job_only_after_a_refresh() {
    let (daemon, server) = (operator(""), Server::start());
    let job = add(&daemon, &server, json!({})).job_in("src").submit(change());
    let moved = server.gain("src/theirs.ts", "theirs");
    job.approve().refused(409, "target_changed");
    assert_eq!(server.bare.tip(), moved);
    job.act("refresh").ok();
    job.act("request-approval").ok();
    job.approve().ok();
    assert_on_server(&job, &server, "main");
    assert_eq!(server.bare.git(&["show", "main:src/theirs.ts"]), "theirs");
}

#[test]
fn a_force_push_takes_what_it_removed_out_of_every_job() {
    let (daemon, server) = (operator(""), Server::start());
    server.gain("leak.md", "a secret");
    let project = add(&daemon, &server, json!({}));
    let job = project.job_in("src");
    job.patch(change()).ok();
    let earlier = job.head();
    server.colleague.git(&["push", "-qf", "../app.git", "main^:main"]);
    project.reviewer.post("/projects/app/fetch", json!({})).ok();
    eventually("the job's replay", || (job.head() != earlier).then_some(()));
    job.file("leak.md").refused(404, "not_found");
    job.author.get(&job.route(&format!("/snapshots/{earlier}"))).refused(404, "not_found");
    job.act("request-approval").ok();
    job.approve().ok();
    assert_on_server(&job, &server, "main");
    assert!(!server.bare.git(&["log", "--name-only", "main"]).contains("leak.md"));
}

#[test]
fn a_protected_branch_says_so_and_a_pull_request_with_a_follow_up_gets_past_it() {
    let (daemon, server) = (operator(""), Server::start());
    server.hook("update", "[ $1 != refs/heads/main ] || { echo 'main is protected'; exit 1; }");
    server.hook(
        "post-receive",
        "read old new ref; echo \"Open https://forge.example/app/pull/new/${ref#refs/heads/}\"",
    );
    let (project, main) = (add(&daemon, &server, json!({})), server.bare.tip());
    let job = project.job().submit(change());
    let refusal = job.approve().refused(422, "invalid_repository");
    assert!(text(&refusal["detail"]).contains("main is protected"), "{refusal}");
    assert!(text(&refusal["hint"]).contains("landing.pull_request"), "{refusal}");
    assert_eq!(job.stage(), "awaiting_human_approval");

    daemon
        .admin
        .put("/projects/app/config", json!({"recipe": "none", "landing": {"pull_request": true}}))
        .ok();
    let (landed, branch) = (job.approve().ok(), format!("anteroom/{}", job.id));
    assert_eq!(landed["landedBranch"], branch);
    assert_eq!(landed["pullRequestUrl"], format!("https://forge.example/app/pull/new/{branch}"));
    assert_on_server(&job, &server, &branch);

    let next = project.job_with(json!({"requirement": "Answer the review", "followUp": job.id}));
    assert_eq!(next.file("src/a.ts").ok()["content"], "new a\n");
    let next = next.submit(json!([create("more.md", "more")]));
    next.approve().ok();
    assert_on_server(&next, &server, &branch);
    assert_eq!(server.bare.git(&["rev-parse", &format!("{branch}~2"), "main"]), format!("{main}\n{main}"));
    assert_eq!(server.bare.git(&["for-each-ref"]).lines().count(), 2);
}

#[test]
fn a_push_that_is_cut_off_keeps_the_job_frozen_until_the_server_can_tell() {
    for (line, colleague_pushes, lands) in [
        (Line::FailsAfterPush, false, true),
        (Line::FailsAfterPush, true, true),
        (Line::FailsBeforePush, false, true),
        (Line::FailsBeforePush, true, false),
    ] {
        let (mut daemon, server) = (operator(""), Server::start());
        let job = add(&daemon, &server, json!({})).job().submit(change());
        server.set(line);
        job.approve().refused(503, "unavailable");
        job.act("withdraw").refused(503, "unavailable");
        let theirs = colleague_pushes.then(|| server.gain("docs/c.md", "theirs"));
        daemon.process.kill();
        server.set(Line::Open);
        daemon.restart();
        let settled = eventually("the recovery", || {
            Some(job.get()).filter(|job| {
                job["stage"] == "applied"
                    || job["notice"].as_str().is_some_and(|it| it.contains("did not land"))
            })
        });
        assert_eq!(settled["stage"] == "applied", lands, "{settled}");
        assert_eq!(
            server.bare.git(&["log", "--format=%B", "main"]).matches("Anteroom-Job").count(),
            usize::from(lands)
        );
        assert_eq!(theirs.unwrap_or_else(|| text(&settled["landedCommit"])), server.bare.tip());
        server.bare.git(&["fsck", "--strict"]);
    }
}

#[test]
fn a_push_that_outlives_a_killed_daemon_is_waited_for() {
    let (mut daemon, server) = (operator(""), Server::start());
    server.hook("pre-receive", "echo >>pushes; while [ -d hooks ] && [ ! -e go ]; do sleep 0.05; done");
    let job = add(&daemon, &server, json!({})).job().submit(change());
    let approve = job.reviewer.request(Method::POST, &job.route("/approve")).json(&job.approval());
    let answer = thread::spawn(|| approve.send());
    eventually("the push", || server.bare.path.join("pushes").exists().then_some(()));
    daemon.process.kill();
    answer.join().unwrap().unwrap_err();
    server.bare.write("go", "");
    daemon.restart();
    eventually("the recovery", || (job.stage() == "applied").then_some(()));
    assert_on_server(&job, &server, "main");
    assert_eq!(server.bare.read("pushes"), "\n");
}

#[test]
fn a_password_in_the_url_works_and_is_never_shown() {
    let server = Server::start();
    let daemon = Installation::default().env("no_proxy", "127.0.0.1").start(&["up", "--no-worker"]);
    let with =
        |login: &str| json!({"name": "app", "repo": server.url.replace("://", &format!("://{login}"))});
    let mut shown = String::new();
    for login in ["", "sesame-token@", "operator:wrong-sesame@"] {
        let refusal = daemon.admin.post("/projects", with(login)).refused(503, "unavailable");
        assert!(text(&refusal["hint"]).contains("credential helper"), "{refusal}");
        shown += &refusal.to_string();
    }
    let project = daemon.add_with(with(&format!("operator:{}@", PASSWORD.replace('@', "%40"))));
    let job = project.job().submit(change());
    // Every process that has the server's address among its arguments, while the push runs.
    let address = server.url.trim_start_matches("http://");
    server.hook(
        "pre-receive",
        &format!("cat /proc/[0-9]*/cmdline | tr '\\0' '\\n' | grep -aF {address} >arguments"),
    );
    job.approve().ok();
    assert_on_server(&job, &server, "main");
    server.set(Line::Down);
    let new_job = project.author.post("/projects/app/jobs", json!({"requirement": "More"}));
    assert!(!new_job.refused(503, "unavailable").to_string().contains(address), "authors are not told where");
    shown += &daemon.admin.post("/projects/app/fetch", json!({})).refused(503, "unavailable").to_string();
    shown +=
        &(daemon.run(&["project", "show", "app"]).ok() + &daemon.admin.get("/audit").text() + &daemon.log());
    for text in [shown, server.bare.read("arguments"), project.json.to_string()] {
        assert!(text.contains(&server.url) && !text.contains("sesame"), "{text}");
    }
}

#[test]
fn a_landed_commit_is_signed_only_when_the_project_says_so() {
    let (keys, server) = (scratch(), Server::start());
    let (key, signers) = (keys.path().join("key"), keys.path().join("signers"));
    let daemon =
        operator(&format!("signingKey={}\n[gpg]\nformat=ssh\n[commit]\ngpgSign=true", key.display()));
    add(&daemon, &server, json!({})).job().submit(json!([create("a.md", "")])).approve().ok();
    let unsigned = server.bare.tip();
    assert!(!server.bare.git(&["cat-file", "commit", "main"]).contains("gpgsig"));

    let job = add(&daemon, &server, json!({"sign": true})).job().submit(change());
    assert!(text(&job.approve().refused(503, "unavailable")["detail"]).contains("could not sign"));
    assert_eq!(server.bare.tip(), unsigned);
    Ran::of(Command::new("ssh-keygen").args(["-qt", "ed25519", "-N", "", "-f"]).arg(&key), "").ok();
    fs::write(&signers, format!("* {}", fs::read_to_string(key.with_extension("pub")).unwrap())).unwrap();
    job.approve().ok();
    assert_on_server(&job, &server, "main");
    server.bare.git(&[
        "-c",
        &format!("gpg.ssh.allowedSignersFile={}", signers.display()),
        "verify-commit",
        "main",
    ]);
}

#[test]
fn kept_snapshots_land_as_exactly_the_commits_that_review_shows() {
    let (daemon, server) = (operator(""), Server::start());
    let job = add(&daemon, &server, json!({"keep_snapshots": true})).job();
    let patch = |summary: &str, operations: Value| {
        job.author.post(&job.route("/patches"), json!({"summary": summary, "operations": operations})).ok();
        job.head()
    };
    let first = patch("Add notes", json!([create("notes.md", "notes\n")]));
    patch("Try something", json!([create("abandoned.md", "")]));
    job.author.post(&job.route("/rollback"), json!({"snapshotId": first})).ok();
    let theirs = server.gain("docs/c.md", "theirs");
    job.act("refresh").ok();
    let last = patch("Make the change", change());
    job.act("request-approval").ok();

    let shown = job.reviewer.items(&job.route("/commits"));
    assert_eq!(Vec::from_iter(shown.iter().map(|commit| text(&commit["snapshotId"]))), [first, last]);
    let shown = shown.iter().map(|commit| {
        let paths = commit["files"].as_array().unwrap().iter().map(|file| text(&file["path"]));
        format!("{}\n\n{}", text(&commit["summary"]), Vec::from_iter(paths).join("\n"))
    });
    let shown = Vec::from_iter(shown).join("\n");
    job.approve().ok();
    assert_on_server(&job, &server, "main");
    let landed =
        server.bare.git(&["log", "--reverse", "--format=%s", "--name-only", &format!("{theirs}..main")]);
    assert_eq!(landed, shown);
    assert_eq!(landed, "Add notes\n\nnotes.md\nMake the change\n\nsrc/a.ts\nsrc/b.ts\nsrc/new/n.ts");
}
