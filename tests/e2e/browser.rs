//! The pages in real Chromium. Each test sets a daemon up, runs one script of `tests/browser` against it, and
//! then looks at the target.

use std::process::Command;

use anteroom_tests::*;

/// `facts` reach the script as JSON, along with the daemon's address and an admin's token.
#[track_caller]
fn browse(script: &str, daemon: &Daemon, mut facts: Value) {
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
    let link = job.reviewer.post("/login-links", json!({"jobId": job.id})).ok();
    browse(
        script,
        daemon,
        json!({"loginUrl": link["url"], "jobId": job.id, "authorToken": job.author.token}),
    );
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
    let job = daemon.template().job().submit(json!([create("src/a.ts", "export {};\n")]));
    review("waiting-build.js", &daemon, &job);
    assert_eq!(job.stage(), "awaiting_human_approval");
}

#[test]
fn author_text_stays_text_and_hidden_characters_are_marked() {
    let daemon = Daemon::without_worker();
    let moved = "one\ntwo\nthree\n";
    let repo = Repo::new(&[("endings.txt", "a\nb\nc\n"), ("old.txt", moved), ("gone.txt", "gone\n")]);
    let markup = "<img src=x onerror=\"document.title='ran'\">";
    let job = daemon.add(&repo).job_with(json!({"requirement": format!("{markup}\n\n<b>bold</b>")})).submit(json!([
        create(&format!("{markup}.txt"), &format!("</span><script>document.title='ran'</script>{markup}\n")),
        create("café #1?.js", "if (user /*\u{202e} } \u{2066}*/) admin\u{200b}\u{200b}();\n// \u{2764}\u{fe0f}\n"),
        update("endings.txt", "a\nb\r\nc"),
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
    files.extend((0..2000).map(|at| create(&format!("many/{at:04}.txt"), &format!("file {at}\n"))));
    review("large-diff.js", &daemon, &daemon.add(&repo).job().submit(files.into()));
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
