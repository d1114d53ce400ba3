//! The editor in real Chromium, as in `browser.rs`. The model's side of each conversation is scripted here.

use std::{fs, thread};

use anteroom_tests::*;

use crate::browser::browse;

const PAGE: &str = r#"<!doctype html>
<html lang="en">
  <title>Corner Bakery</title>
  <link rel="stylesheet" href="css/site.css" />
  <body>
    <h1>Corner Bakery</h1>
    <p>Fresh bread, every morning from seven.</p>
    <script src="js/app.js"></script>
  </body>
</html>
"#;
const STYLE: &str =
    "body { margin: 0; padding: 3rem 2rem; font: 18px/1.5 serif; color: #432; background: #fdf6ea }\n";

/// A site for the `static` recipe.
fn site() -> Repo {
    Repo::new(&[
        ("index.html", PAGE),
        ("css/site.css", STYLE),
        ("js/app.js", "\"use strict\";\n"),
        ("notes/list.txt", "one\ntwo\nthree\nfour\nfive\n"),
        ("notes/windows.txt", "\u{feff}café\r\nthé\r\n"),
        ("notes/mixed.txt", "a\r\nb\nc\r\nd"),
        ("Makefile", "all:\n"),
    ])
}

#[track_caller]
fn edit_in(script: &str, daemon: &Daemon, job: &Job) {
    let facts = json!({"loginUrl": daemon.login_url, "jobId": job.id, "authorToken": job.author.token});
    browse(script, daemon, facts);
}

#[test]
fn a_first_message_goes_through_a_repair_and_a_review_to_the_target() {
    let (model, repo) = (Provider::default(), site());
    let daemon = model.configure(Installation::default()).start(&["up"]);
    daemon.add(&repo);
    let [reloaded, thinking] = ["reloaded", "thinking"].map(|signal| daemon.folder.path().join(signal));
    let facts = json!({"loginUrl": daemon.login_url, "reloadedFile": reloaded, "thinkingFile": thinking});

    let conversation = thread::spawn(move || {
        let asked_about = |parts: &[&str]| {
            let request = model.asked();
            let shown = request.last_message();
            assert!(parts.iter().all(|part| shown.contains(part)), "{shown}");
            request
        };
        let plan = |request: Request, summary: &str, message: &str, operation: Value| {
            request.call(
                "apply_patch",
                json!({"summary": summary, "message": message, "operations": [operation]}),
            );
        };
        asked_about(&["Show the opening hours"]).call("read_file", json!({"path": "index.html"}));
        let waiting = model.asked();
        eventually("the page to be loaded again", || reloaded.exists().then_some(()));
        let hours = edit("index.html", "</p>", "</p>\n    <p>Open Monday to Saturday.</p>");
        plan(waiting, "Add the opening hours", "The hours now stand below the greeting.", hours);

        let broken = update("js/app.js", "throw new Error('<img src=x onerror=alert(1)> no oven');\n");
        plan(asked_about(&["use strict", "Light the oven"]), "Light the oven", "<b>It is lit.</b>", broken);
        let mended = update("js/app.js", "document.body.append('The oven is warm.');\n");
        plan(asked_about(&["> Uncaught error", "no oven"]), "Mend the oven", "It no longer throws.", mended);

        let _never_answered = asked_about(&["Think for ever"]);
        fs::write(thinking, "").unwrap();
        let sunday = edit("index.html", "Saturday", "Sunday");
        plan(asked_about(&["We open on Sundays too"]), "Open on Sundays", "Sunday is in.", sunday);
    });
    browse("editor-agent.js", &daemon, facts);
    conversation.join().unwrap();
    assert!(repo.read("index.html").contains("Monday to Sunday"));
}

#[test]
fn edits_keep_their_form_and_outlast_a_clash_a_refusal_and_a_reload() {
    let (daemon, repo) = (Daemon::without_worker(), site());
    let job = daemon.add(&repo).job();
    edit_in("editor-saving.js", &daemon, &job);

    let content = |path| text(&job.file(path).ok()["content"]);
    assert_eq!(content("notes/windows.txt"), "\u{feff}café\r\nthé\r\nmaté\r\n");
    assert_eq!(content("notes/mixed.txt"), "new\r\na\r\nb\nc\r\nd");
    assert_eq!(content("Makefile"), "all:\ntest:\n");
}

#[test]
fn with_no_model_files_are_managed_in_each_layout_and_rolled_back() {
    let (daemon, repo) = (Daemon::start(), site());
    let job = daemon.add(&repo).job();
    edit_in("editor-files.js", &daemon, &job);

    assert_eq!(job.file("images/dot.png").ok()["encoding"], "base64");
    assert_eq!(job.file("notes/plans.md").ok()["content"], "# Plans");
    job.file("notes/ideas.md").refused(404, "not_found");
}

#[test]
fn a_failed_build_keeps_the_last_good_preview_and_dev_mode_keeps_state() {
    let daemon = Daemon::start();
    edit_in("editor-preview.js", &daemon, &daemon.template().job());
}
