//! The pages in real Chromium. Each test sets a daemon up, runs one script of `tests/browser` against it, and
//! then looks at the target.

mod notices;

use std::{
    fs::{self, Permissions},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
    thread,
};

use anteroom_tests::*;

/// `facts` reach the script as JSON, along with the daemon's address and an admin's token.
#[track_caller]
pub fn browse(script: &str, daemon: &Daemon, mut facts: Value) {
    facts["url"] = json!(daemon.url);
    facts["adminToken"] = json!(daemon.admin.token);
    let mut node = Command::new("node");
    node.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/browser"));
    assert!(
        node.get_current_dir().unwrap().join("node_modules").exists(),
        "run `npm ci --prefix tests/browser` first"
    );
    Ran::of(node.arg(script).env("FACTS", facts.to_string()), "").ok();
}

#[track_caller]
fn review(script: &str, daemon: &Daemon, job: &Job) {
    review_with(script, daemon, job, json!({}));
}

#[track_caller]
fn review_with(script: &str, daemon: &Daemon, job: &Job, mut facts: Value) {
    facts["loginUrl"] = job.reviewer.post("/login-links", json!({"jobId": job.id})).ok()["url"].take();
    facts["jobId"] = json!(job.id);
    facts["authorToken"] = json!(job.author.token);
    browse(script, daemon, facts);
}

/// A job that changes the middle of a file of 100 lines, and adds another file.
fn price_change(daemon: &Daemon) -> (Repo, Job) {
    let prices: String = (1..=100).map(|at| format!("export const price{at} = {at};\n")).collect();
    let repo = Repo::new(&[("src/prices.ts", &prices)]);
    let job = daemon.add(&repo).job_with(json!({"requirement": "Raise one price"})).submit(json!([
        edit("src/prices.ts", "= 30;", "= 300;"),
        create("docs/notes.md", "# Prices\n\nOne of them went up.\n"),
    ]));
    (repo, job)
}

fn subjects(target: &Repo) -> Vec<String> {
    target.git(&["log", "--format=%s"]).lines().map(String::from).collect()
}

#[test]
fn the_demo_goes_from_its_link_to_a_commit_in_the_target() {
    let daemon = Installation::default().start(&["demo"]);
    let target = Repo::at(text(&daemon.admin.get("/projects/demo").ok()["repo"]));
    let before = target.tip();
    browse("demo.js", &daemon, json!({"loginUrl": daemon.login_url}));

    assert_eq!(
        (subjects(&target)[0].as_str(), target.git(&["rev-parse", "HEAD^"])),
        ("Add a progress ring", before)
    );
    assert!(target.read("src/ProgressRing.tsx").contains("function ProgressRing"));
    assert_eq!(daemon.admin.items("/jobs")[0]["landedCommit"], target.tip());
}

#[test]
fn the_job_list_is_live_and_a_job_can_be_discarded() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.txt", "a\n")]));
    let author = daemon.add(&repo).author;
    browse("job-list.js", &daemon, json!({"loginUrl": daemon.login_url, "authorToken": author.token}));

    let stages: Vec<_> = author.items("/jobs").iter().map(|job| text(&job["stage"])).collect();
    assert_eq!((stages, subjects(&repo).len()), (vec!["ready_for_code".to_owned(), "discarded".into()], 1));
}

#[test]
fn a_snapshot_that_changes_under_the_reviewer_turns_apply_off() {
    let daemon = Daemon::start();
    let project = daemon.template();
    let job = project.job().submit(json!([edit("src/App.tsx", "<h1>Today", "<h1>First")]));
    review("newer-snapshot.js", &daemon, &job);
    assert!(project.target().read("src/App.tsx").contains("<h1>Second"));
}

#[test]
fn a_failed_build_shows_its_error_and_lands_only_with_a_reason() {
    let daemon = Daemon::start();
    let project = daemon.template();
    let job = project.job();
    job.patch(json!([edit("src/App.tsx", "<h1>Today", "<h1>Last good")])).ok();
    assert_eq!(job.finished("preview")["status"], "succeeded");
    let job = job.submit(json!([edit("src/App.tsx", "</h1>", "</h2>")]));
    review("failed-build.js", &daemon, &job);

    assert!(project.target().read("src/App.tsx").contains("</h2>"));
    assert!(job.audit().iter().any(|event| text(&event["detail"]).contains("The next job mends it")));
}

#[test]
fn a_waiting_build_can_be_cancelled_and_built_again() {
    let daemon = Daemon::without_worker();
    let project = daemon.template();
    let job = project.job().submit(json!([create("src/a.ts", "export {};\n")]));
    project.target().commit(&[("src/b.ts", "export {};\n")]);
    review("waiting-build.js", &daemon, &job);
    assert_eq!(
        (job.stage().as_str(), &job.get()["approvedBy"]),
        ("awaiting_human_approval", &json!("reviewer"))
    );
}

#[test]
fn author_text_stays_text_and_hidden_characters_are_marked() {
    let daemon = Daemon::without_worker();
    let moved = "one\ntwo\nthree\n";
    let svg = |width, inside| {
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='40'>\n<circle cx='20' cy='20' r='16' fill='teal'/>\n{inside}</svg>\n"
        )
    };
    let repo = Repo::new(&[
        ("endings.txt", "a\nb\nc\n"),
        ("old.txt", moved),
        ("gone.txt", "gone\n"),
        ("logo.svg", &svg(40, "")),
        (".gitattributes", "* -diff linguist-generated\n"),
    ]);
    let markup = "<img src=x onerror=\"document.title='ran'\">";
    let job = daemon.add(&repo).job_with(json!({"requirement": format!("{markup}\n\n<b>bold</b>")})).submit(json!([
        create(&format!("{markup}.txt"), &format!("</span><script>document.title='ran'</script>{markup}\n")),
        create("café #1?.js", "if (user /*\u{202e} } \u{2066}*/) admin\u{200b}\u{200b}();\n// \u{2764}\u{fe0f}\n"),
        update("endings.txt", "a\nb\r\nc"),
        update("logo.svg", &svg(80, "<script>top.document.title='ran'</script>\n")),
        rename("old.txt", "new.txt"),
        delete("gone.txt"),
        {"op": "create_file", "path": "dot.png", "encoding": "base64", "content": "iVBORwAA"},
    ]));
    review("author-text.js", &daemon, &job);
}

#[test]
fn a_very_large_diff_renders_only_what_is_near() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.txt", "a\n")]));
    let long: String = (1..=50_000).map(|line| format!("line {line}\n")).collect();
    let mut files = vec![create("a long #1.txt", &long), create("b-wide.js", &"x;".repeat(500_000))];
    files.extend((0..4998).map(|at| create(&format!("many/{at:04}.txt"), &format!("file {at}\n"))));
    review("large-diff.js", &daemon, &daemon.add(&repo).job().submit(files.into()));
}

#[test]
fn a_very_large_log_renders_only_what_is_near() {
    let daemon = Daemon::start();
    let project = daemon.template();
    project.target().commit(&[("vite.config.js", include_str!("../browser/fixtures/noisy.config.js"))]);
    let job = project.job().submit(json!([create("src/a.ts", "export {};\n")]));
    assert!(job.author.log(&text(&job.finished("preview")["id"])).len() > 4_000_000);
    review("large-log.js", &daemon, &job);
}

#[test]
fn threads_and_viewed_marks_follow_a_change_through_its_snapshots() {
    let daemon = Daemon::without_worker();
    let (repo, job) = price_change(&daemon);
    review("reading.js", &daemon, &job);

    assert!(repo.read("src/prices.ts").contains("price30 = 300;"), "the rollback landed");
    let threads = job.author.items(&job.route("/comments"));
    let resolved: Vec<_> =
        threads.iter().map(|thread| (text(&thread["body"]), thread["resolved"] == true)).collect();
    let expected =
        [("Why ten times as much?", false), ("This one is unused.", true), ("See my two comments.", false)];
    assert_eq!(resolved, expected.map(|(body, resolved)| (body.to_owned(), resolved)));
}

#[test]
fn a_job_is_reviewed_and_landed_by_keyboard_alone() {
    let daemon = Daemon::without_worker();
    let (repo, _job) = price_change(&daemon);
    browse("keyboard.js", &daemon, json!({"loginUrl": daemon.login_url}));
    assert_eq!(subjects(&repo)[0], "Raise one price");
}

#[test]
fn grants_refusals_and_a_revert_each_have_their_next_step() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.txt", "a\n")]));
    let project =
        daemon.add_with(json!({"repo": repo.path, "config": {"landing": {"keep_snapshots": true}}}));
    let (job, rival) = (project.job(), project.job().submit(json!([create("rival.txt", "first\n")])));
    review_with(
        "landing.js",
        &daemon,
        &job,
        json!({"repo": repo.path, "rivalId": rival.id, "rivalApproval": rival.approval()}),
    );

    assert_eq!(repo.git(&["ls-files"]), "Makefile\na.txt\nrival.txt");
    assert_eq!(daemon.admin.items("/jobs")[0]["reverts"], job.id);
}

#[test]
fn checks_take_the_place_of_a_preview() {
    let (daemon, repo) = (Daemon::start(), Repo::new(&[("a.txt", "a\n")]));
    let recipe = json!({"toolchain": "node", "check": ["node", "-e", "console.log('<b>2 tests failed</b>'); process.exit(1)"]});
    let project = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": recipe}}));
    review("checks.js", &daemon, &project.job().submit(json!([update("a.txt", "b\n")])));
}

#[test]
fn a_change_of_mode_is_marked_and_a_pull_request_can_be_followed_up() {
    let (daemon, repo, forge) =
        (Daemon::without_worker(), Repo::new(&[("run.sh", "true\n")]), Repo::init(&["--bare"]));
    repo.git(&["update-index", "--chmod=+x", "run.sh"]);
    repo.git(&["commit", "-q", "-m", "Make it a program"]);
    repo.git(&["push", "-q", forge.path.to_str().unwrap(), "main"]);
    forge.write("hooks/post-receive", "#!/bin/sh\necho https://forge.example/app/pull/new/change\n");
    fs::set_permissions(forge.path.join("hooks/post-receive"), Permissions::from_mode(0o755)).unwrap();
    let config = json!({"landing": {"pull_request": true}});
    let job =
        daemon.add_with(json!({"repo": format!("file://{}", forge.path.display()), "config": config})).job();

    let url = text(&job.get()["gitUrl"]).replace("://", &format!("://author:{}@", job.author.token));
    let clone = Repo::init(&[]);
    clone.git(&["pull", "-q", &url]);
    clone.git(&["update-index", "--chmod=-x", "run.sh"]);
    clone.git(&["commit", "-q", "-m", "Make it a plain file"]);
    clone.git(&["push", "-q", &url, "HEAD"]);
    job.act("request-approval").ok();
    review("pull-request.js", &daemon, &job);
    assert_eq!(daemon.admin.items("/jobs")[0]["branch"], format!("anteroom/{}", job.id));
}

#[test]
fn the_project_page_keeps_config_tokens_webhooks_and_audit() {
    let daemon = Daemon::without_worker();
    let repo = Repo::new(&[("a.txt", "a\n"), (".env", "KEY=1\n"), ("notes/plan.md", "A plan\n")]);
    let project = daemon.add(&repo);
    let hook = TcpListener::bind("127.0.0.1:0").unwrap();
    let hook_url = format!("http://{}/stages", hook.local_addr().unwrap());
    browse("project.js", &daemon, json!({"loginUrl": daemon.login_url, "hookUrl": hook_url}));
    project.job().file("notes/plan.md").refused(404, "not_found");
}

#[test]
fn ten_tabs_share_one_stream_through_a_restart_and_a_lost_login() {
    let daemon = Daemon::without_worker();
    let (_repo, job) = price_change(&daemon);
    let signal = daemon.folder.path().join("restart");
    let facts = json!({"pid": daemon.process.0.id(), "restartFile": signal});
    thread::scope(|scope| {
        let script = scope.spawn(|| review_with("tabs.js", &daemon, &job, facts));
        eventually("the script to end the daemon", || {
            (signal.exists() || script.is_finished()).then_some(())
        });
        let address = daemon.url.trim_start_matches("http://");
        let mut again = daemon.command(&["up", "--no-worker", "--preview-listen", "127.0.0.1:0"]);
        again.args(["--listen", address]).stdout(Stdio::null()).stderr(Stdio::null());
        let _running = Process::start(&mut again);
        script.join().unwrap();
    });
}

#[test]
fn a_preview_cannot_act_as_the_reviewer() {
    let daemon = Daemon::start();
    let project = daemon.template();
    let job = project.job().submit(json!([
        create("public/probe.js", include_str!("../browser/fixtures/probe.js")),
        edit("index.html", "</body>", "<script src=\"/probe.js\"></script></body>"),
    ]));
    // With passing builds, nothing but the missing credential stands between the script and a landing.
    assert_eq!([&job.finished("preview")["status"], &job.finished("check")["status"]], ["succeeded"; 2]);
    review("preview-isolation.js", &daemon, &job);

    assert_eq!((job.stage().as_str(), subjects(&project.target()).len()), ("awaiting_human_approval", 1));
    job.approve().ok();
}
