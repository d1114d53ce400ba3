//! Unified diffs and mailboxes as a way in and a way out, and reading a job's timeline.

use std::{fs, process::Command};

use anteroom_tests::*;
use reqwest::Method;

fn numbered(range: std::ops::Range<u32>) -> String {
    range.map(|number| format!("line {number}\n")).collect()
}

fn repo() -> Repo {
    let long = numbered(1..40);
    Repo::new(&[("src/a.ts", &long), ("src/b.ts", "b\n"), ("dos.txt", "a\r\nb\r\n"), (".env", "KEY=1\n")])
}

fn send(job: &Job, diff: impl Into<Vec<u8>>) -> Reply {
    let request = job.author.request(Method::POST, &job.route("/patches"));
    Reply::to(request.header("content-type", "text/x-diff").body(diff.into()))
}

fn export(job: &Job, media_type: &str) -> Vec<u8> {
    Reply::to(job.author.request(Method::GET, &job.route("/diff")).header("accept", media_type)).bytes
}

fn content(job: &Job, path: &str) -> String {
    text(&job.file(path).ok()["content"])
}

fn fields(items: &Value, field: &str) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}

#[test]
fn diffs_from_diff_git_and_models_apply_over_rest_and_the_command_line() {
    let (daemon, repo) = (Daemon::without_worker(), repo());
    let project = daemon.add(&repo);
    let changed = numbered(1..40).replace("line 20\n", "twenty é\n");
    repo.write("src/a.ts.orig", numbered(1..40));
    repo.write("src/a.ts", &changed);
    let by_diff =
        Command::new("diff").args(["-u", "src/a.ts.orig", "src/a.ts"]).current_dir(&repo.path).output();
    let by_git = repo.git(&["diff"]);
    assert!(by_git.contains("@@ -17,7 +17,7 @@"));
    repo.git(&["commit", "-qam", "Spell it out"]);
    let mail = repo.git(&["format-patch", "-1", "--stdout"]);
    repo.git(&["reset", "-q", "--hard", "HEAD^"]);
    for diff in [
        String::from_utf8(by_diff.unwrap().stdout).unwrap(),
        mail,
        by_git.replace("@@ -17,7 +17,7 @@", "@@ -21,7 +21,7 @@"),
        by_git.replace("@@ -17,7 +17,7 @@", "@@ -17,3 +17,12 @@"),
        format!("\u{feff}```diff\n{by_git}\n```\n").replace('\n', "\r\n"),
        by_git,
    ] {
        let [by_rest, by_command] = [project.job(), project.job()];
        let reply = send(&by_rest, diff.clone());
        assert_eq!((reply.status, text(&reply.ok()["snapshotId"])), (201, by_rest.head()));
        let printed = Ran::of(&mut daemon.command(&["job", "patch", &by_command.id]), &diff).ok();
        assert_eq!(printed, by_command.head());
        assert_eq!(
            [content(&by_rest, "src/a.ts"), content(&by_command, "src/a.ts")],
            [changed.as_str(); 2],
            "{diff}"
        );
    }
}

#[test]
fn a_diff_keeps_line_endings_other_bytes_and_the_mode() {
    let (daemon, repo) = (Daemon::without_worker(), repo());
    repo.write("café menu.txt", b"\xef\xbb\xbfa\ncaf\xe9\n");
    repo.write("run.py", "a\n");
    repo.git(&["add", "--chmod=+x", "run.py"]);
    repo.git(&["add", "café menu.txt"]);
    repo.git(&["commit", "-qm", "More"]);
    let job = daemon.add(&repo).job();
    let diff = ["dos.txt", "café menu.txt", "run.py"]
        .map(|name| format!("--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-a\n+z\n"));
    send(&job, diff.concat()).ok();
    assert_eq!(content(&job, "dos.txt"), "z\r\nb\r\n");
    assert_eq!(job.file("café menu.txt").ok()["sha256"], sha256(b"\xef\xbb\xbfz\ncaf\xe9\n"));
    let files = job.author.items(&job.route("/files"));
    assert!(files.iter().all(|file| file["executable"] == (file["path"] == "run.py")));
}

#[test]
fn a_refused_diff_names_its_cause_and_makes_no_snapshot() {
    let (daemon, repo) = (Daemon::without_worker(), repo());
    let job = daemon.add(&repo).job();
    let head = job.head();
    for (diff, code, cause) in [
        ("--- /dev/null\n+++ b/src/b.ts\n@@ -0,0 +1 @@\n+b\n", "invalid_request", "src/b.ts exists already"),
        (
            "--- a/src/b.ts\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n",
            "edit_mismatch",
            "src/b.ts: hunk 1 matches nowhere",
        ),
        (
            "--- a/src/a.ts\n+++ /dev/null\n@@ -1 +0,0 @@\n-line 1\n",
            "edit_mismatch",
            "its content is another",
        ),
        ("--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-KEY=2\n+KEY=3\n", "policy_violation", "hidden"),
        ("--- /dev/null\n+++ b/package.json\n@@ -0,0 +1 @@\n+{}\n", "policy_violation", "protected"),
        ("I have made the change.\n", "invalid_request", "no unified diff"),
    ] {
        let refusal = send(&job, diff).refused(422, code);
        assert!(
            text(&refusal["detail"]).contains(cause) && !refusal.to_string().contains("KEY=1"),
            "{refusal}"
        );
        Ran::of(&mut daemon.command(&["job", "patch", &job.id]), diff).fails(cause);
    }
    repo.write("zero.png", vec![0; 20 << 20]);
    repo.git(&["add", "zero.png"]);
    let inflating = send(&job, repo.git(&["diff", "--cached", "--binary"])).refused(422, "policy_violation");
    assert!(text(&inflating["detail"]).contains("limits.file_bytes"));
    assert_eq!(job.head(), head);
}

#[test]
fn a_mailbox_makes_a_timeline_whose_export_git_takes_back() {
    let (daemon, repo) = (Daemon::without_worker(), repo());
    let (job, start) = (daemon.add(&repo).job(), repo.tip());
    repo.git(&["mv", "src/a.ts", "src/é a.ts"]);
    repo.write("dos.txt", "a\r\nc\r\n");
    repo.git(&["commit", "-qam", "Déplacer"]);
    repo.commit(&[("logo.png", "\0\u{1}\u{2}")]);
    send(&job, repo.git(&["format-patch", "--stdout", "--cover-letter", &start])).ok();
    let timeline = json!(job.author.items(&job.route("/snapshots")));
    assert_eq!(fields(&timeline, "patchSummary")[1..], ["Déplacer", "The user's work"]);
    let ids = fields(&timeline, "snapshotId");
    let between =
        |from: &str, to: &str| job.author.get(&job.route(&format!("/diff?from={from}&snapshotId={to}"))).ok();
    assert_eq!(fields(&between(&ids[0], &ids[1])["files"], "status"), ["modified", "renamed"]);
    assert_eq!(fields(&between(&ids[2], &ids[1])["files"], "status"), ["deleted"]);

    let (expected, file) = (repo.git(&["write-tree"]), daemon.folder.path().join("export"));
    for (media_type, arguments) in [("text/x-diff", ["apply", "--index"]), ("application/mbox", ["am", "-q"])]
    {
        repo.git(&["reset", "-q", "--hard", &start]);
        fs::write(&file, export(&job, media_type)).unwrap();
        repo.git(&[arguments[0], arguments[1], file.to_str().unwrap()]);
        assert_eq!(repo.git(&["write-tree"]), expected);
    }
    assert_eq!(repo.git(&["log", "-1", "--format=%s"]), "Improve the app");
}

#[test]
fn since_leaves_out_a_refresh() {
    let (daemon, repo) = (Daemon::without_worker(), repo());
    let job = daemon.add(&repo).job();
    let seen = text(&job.patch(json!([edit("src/a.ts", "line 5\n", "five\n")])).ok()["snapshotId"]);
    repo.commit(&[("src/a.ts", &numbered(1..41)), ("theirs.md", "t\n")]);
    job.act("refresh").ok();
    job.patch(json!([update("src/b.ts", "c\n")])).ok();
    let paths =
        |how| fields(&job.reviewer.get(&job.route(&format!("/diff?{how}={seen}"))).ok()["files"], "path");
    assert_eq!(paths("from"), ["src/a.ts", "src/b.ts", "theirs.md"]);
    assert_eq!(paths("since"), ["src/b.ts"]);
}

#[test]
fn listing_and_search_come_in_pages_and_know_no_hidden_file() {
    let (daemon, repo) = (Daemon::without_worker(), repo());
    let job = daemon.add(&repo).job();
    let get = |query: &str| job.author.get(&job.route(query));
    let first = get("/files?limit=2").ok();
    assert_eq!(fields(&first["items"], "path"), ["dos.txt", "src/a.ts"]);
    let second = get(&format!("/files?limit=2&cursor={}", text(&first["nextCursor"]))).ok();
    assert_eq!(
        (fields(&second["items"], "path"), &second["nextCursor"]),
        (vec!["src/b.ts".into()], &Value::Null)
    );
    assert_eq!(get("/search?q=KEY").ok()["items"], json!([]));
    let found = get("/search?q=LINE.3[89]&regex=true&ignoreCase=true&glob=*.ts&limit=1").ok();
    assert_eq!(found["items"], json!([{"path": "src/a.ts", "line": 38, "text": "line 38"}]));
    assert!(found["nextCursor"].is_string());
    get("/search?q=(&regex=true").refused(422, "invalid_request");
    get("/search?q=a&cursor=nonsense").refused(422, "invalid_request");
}
