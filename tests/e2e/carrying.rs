//! A target that moves: `behind`, refresh, conflicts, rollback, revert, and the three ways to a new mirror.

use std::{
    io::{BufRead, BufReader},
    thread,
};

use anteroom_tests::*;
use nix::sys::signal::Signal;
use reqwest::Method;

const LINES: &str = "one\ntwo\nthree\nfour\nfive\n";
const SECRET: &str = "sk4f9a0c";

fn target() -> Repo {
    Repo::new(&[("src/a.ts", LINES), ("src/b.ts", "b\n"), ("docs/c.md", "c\n")])
}

fn content(job: &Job, path: &str) -> String {
    text(&job.file(path).ok()["content"])
}

fn land(job: &Job, repo: &Repo) {
    job.act("request-approval").ok();
    assert_eq!(job.approve().ok()["landedCommit"], repo.tip());
    assert_eq!(repo.git(&["fsck", "--strict", "--no-dangling"]) + &repo.git(&["status", "--short"]), "");
}

#[test]
fn a_commit_inside_the_scope_needs_a_refresh_and_then_both_changes_land() {
    let (daemon, repo) = (Daemon::without_worker(), target());
    let job = daemon.add(&repo).job_in("src").submit(json!([edit("src/a.ts", "one", "job")]));
    let (approval, tip) = (job.approval(), repo.commit(&[("src/a.ts", &LINES.replace("five", "user"))]));
    assert!(text(&job.approve().refused(409, "target_changed")["hint"]).to_lowercase().contains("refresh"));
    assert_eq!(repo.tip(), tip);

    let refreshed = job.act("refresh").ok();
    assert_eq!((&refreshed["stage"], &refreshed["behind"]), (&json!("ready_for_code"), &json!(false)));
    assert_eq!(job.act("refresh").ok()["snapshotId"], refreshed["snapshotId"]);
    job.act("request-approval").ok();
    job.reviewer.post(&job.route("/approve"), approval).refused(409, "stale_snapshot");
    job.act("withdraw").ok();
    land(&job, &repo);
    assert_eq!(repo.read("src/a.ts"), "job\ntwo\nthree\nfour\nuser\n");
    assert_eq!(repo.git(&["log", "-1", "--format=%P"]), tip);
}

#[test]
fn a_rollback_past_a_refresh_never_reverts_what_the_refresh_brought_in() {
    let (daemon, repo) = (Daemon::without_worker(), target());
    let project = daemon.add(&repo);
    // Inside the scope, the target's work stops the landing. Outside, the job lands on top of it.
    for (round, users) in ["src/b.ts", "docs/c.md"].into_iter().enumerate() {
        let (job, own) = (project.job_in("src"), format!("src/{round}.ts"));
        let earlier = job.patch(json!([create(&own, "job")])).ok()["snapshotId"].clone();
        repo.commit(&[(users, "user\n")]);
        job.act("refresh").ok();
        job.patch(json!([update(&own, "later")])).ok();
        assert_eq!(
            job.author.post(&job.route("/rollback"), json!({"snapshotId": earlier})).ok()["behind"],
            true
        );
        assert_ne!(content(&job, users), "user\n");
        assert_eq!(job.reviewer.get(&job.route("/diff")).ok()["files"].as_array().unwrap().len(), 1);
        if round == 0 {
            job.act("request-approval").ok();
            job.approve().refused(409, "target_changed");
            job.act("refresh").ok();
        }
        land(&job, &repo);
        assert_eq!([repo.read(users), repo.read(&own)], ["user\n", "job"]);
    }
}

#[test]
fn conflicts_are_named_until_each_is_resolved() {
    let (daemon, repo) = (Daemon::without_worker(), target());
    let job = daemon.add(&repo).job();
    let operations =
        [edit("src/a.ts", "one", "job"), update("src/b.ts", "job\n"), create("logo.png", "job\0")];
    let earlier = text(&job.patch(json!(operations)).ok()["snapshotId"]);
    repo.git(&["rm", "-q", "src/b.ts"]);
    repo.commit(&[("src/a.ts", &LINES.replace("one", "user")), ("logo.png", "user\0")]);
    assert_eq!(job.act("refresh").ok()["conflicts"], json!(["logo.png", "src/a.ts", "src/b.ts"]));
    let refusal = job.act("request-approval").refused(422, "policy_violation");
    assert_eq!(refusal["violations"].as_array().unwrap().len(), 3);

    for (query, version) in [(format!("?snapshotId={earlier}"), "job\0"), ("?side=old".into(), "user\0")] {
        assert!(content(&job, "logo.png").contains(&query));
        assert_eq!(job.file(&format!("logo.png{query}")).ok()["sha256"], sha256(version));
    }
    job.patch(json!([update("logo.png", "job\0"), delete("src/b.ts")])).ok();
    assert_eq!(job.get()["conflicts"], json!(["src/a.ts"]));
    let conflicted = job.head();

    repo.git(&["mv", "src/a.ts", "src/z.ts"]);
    repo.commit(&[]);
    assert_eq!(job.act("refresh").ok()["conflicts"], json!(["src/z.ts"]));
    let resolve = edit("src/z.ts", "<<<<<<< job\njob\n=======\nuser\n>>>>>>> target\n", "both\n");
    let resolved = job.patch(json!([resolve])).ok()["snapshotId"].clone();
    for (snapshot, conflicts) in [(json!(conflicted), json!(["src/a.ts"])), (resolved, json!([]))] {
        let rolled_back = job.author.post(&job.route("/rollback"), json!({"snapshotId": snapshot})).ok();
        assert_eq!(rolled_back["conflicts"], conflicts);
    }
    land(&job, &repo);
    assert_eq!([repo.read("src/z.ts"), repo.read("logo.png")], [&LINES.replace("one", "both"), "job\0"]);
}

#[test]
fn a_commit_on_the_target_is_announced_and_leaves_jobs_behind() {
    let (mut daemon, repo) = (Daemon::without_worker(), target());
    let job = daemon.add(&repo).job();
    for round in ["as added", "after a restart"] {
        assert_eq!(job.act("refresh").ok()["behind"], false);
        let mut lines = BufReader::new(job.author.request(Method::GET, "/events").send().unwrap()).lines();
        lines.next().unwrap().unwrap();
        repo.commit(&[("docs/c.md", round)]);
        let mut event = lines.map(Result::unwrap).skip_while(|line| line != "event: target");
        assert_eq!(event.nth(1).unwrap(), r#"data: {"project":"app"}"#);
        assert_eq!(job.get()["behind"], true);
        job.act("refresh").ok();
        daemon.restart();
    }
}

#[test]
fn a_revert_is_a_new_job_that_keeps_later_work() {
    let (daemon, repo) = (Daemon::without_worker(), target());
    let job = daemon.add(&repo).job();
    job.patch(json!([edit("src/a.ts", "one", "job"), delete("src/b.ts")])).ok();
    job.act("revert").refused(409, "wrong_stage");
    land(&job, &repo);
    repo.commit(&[("src/a.ts", &repo.read("src/a.ts").replace("five", "user"))]);
    let opened = job.act("revert").ok();
    assert_eq!(opened["reverts"], job.id);
    land(&Job { id: text(&opened["id"]), ..job }, &repo);
    assert_eq!([repo.read("src/a.ts"), repo.read("src/b.ts")], [&LINES.replace("five", "user"), "b\n"]);
}

/// Each ends authors' sight of `public/secret.txt`, which the target's newest commit added.
type Withdrawal = fn(&Daemon, &Project);

fn hide(daemon: &Daemon, project: &Project) {
    let route = format!("/projects/{}/config", project.name);
    let mut config = daemon.admin.get(&route).ok();
    config["policy"]["hidden"] = json!(["secret.txt"]);
    daemon.admin.put(&route, config).ok();
}

fn rewrite(_: &Daemon, project: &Project) {
    project.target().git(&["reset", "-q", "--hard", "HEAD^"]);
}

fn purge(daemon: &Daemon, project: &Project) {
    project.target().git(&["rm", "-q", "public/secret.txt"]);
    project.target().commit(&[]);
    daemon.admin.post(&format!("/projects/{}/purge", project.name), json!({})).ok();
}

/// An open job that edits and copies the secret file beside its own work, and a finished one that edits it.
fn jobs_with_the_secret(project: &Project) -> [Job; 2] {
    project.target().commit(&[("public/secret.txt", &format!("token = {SECRET}\n"))]);
    let jobs = [project.job(), project.job()];
    for job in &jobs {
        let copy = create("public/copy.txt", &content(job, "public/secret.txt"));
        let touch = edit("public/secret.txt", "\n", " \n");
        job.patch(json!([touch, copy, create("public/own.txt", "own work\n")])).ok();
    }
    jobs[1].act("discard").ok();
    jobs
}

fn wait_for_replay(job: &Job, old_head: &str) {
    eventually("the replay", || job.get()["snapshotId"].as_str().filter(|head| *head != old_head).map(drop));
    assert_eq!(content(job, "public/own.txt"), "own work\n");
}

#[test]
fn after_hiding_more_a_rewrite_or_a_purge_only_an_admin_reads_the_file() {
    let daemon = Daemon::without_worker();
    for withdraw in [hide, rewrite, purge] as [Withdrawal; 3] {
        let repo = target();
        let project = daemon.add(&repo);
        let jobs = jobs_with_the_secret(&project);
        let heads = jobs.each_ref().map(Job::head);
        let comment = json!({"snapshotId": heads[0], "path": "public/secret.txt", "side": "new", "line": 1, "body": "Why?"});
        jobs[0].reviewer.post(&jobs[0].route("/comments"), comment).ok();
        withdraw(&daemon, &project);
        wait_for_replay(&jobs[0], &heads[0]);

        for (job, old) in jobs.iter().zip(&heads) {
            let telling = [
                format!("/files/public/secret.txt?snapshotId={old}"),
                format!("/files/public/secret.txt?snapshotId={old}&side=old"),
                format!("/files/public/copy.txt?snapshotId={old}"),
                format!("/diff?hunks=true&snapshotId={old}"),
                format!("/diff/public/secret.txt?snapshotId={old}"),
                format!("/search?q=token&snapshotId={old}"),
            ];
            for route in telling.map(|route| job.route(&route)) {
                assert!(daemon.admin.get(&route).text().contains(SECRET), "{route}");
                job.author.get(&route).refused(404, "not_found");
                job.reviewer.get(&route).refused(404, "not_found");
            }
            let plain = "|/files/public/secret.txt|/files/public/copy.txt|/diff?hunks=true|/commits|/search?q=token|/comments|/audit|/snapshots";
            let against = ["from", "since"].map(|key| format!("/diff?hunks=true&{key}={old}"));
            for route in plain.split('|').chain(against.iter().map(String::as_str)) {
                for accept in ["application/json", "text/x-diff"] {
                    let reply = Reply::to(
                        job.author.request(Method::GET, &job.route(route)).header("Accept", accept),
                    );
                    assert!(
                        reply.status < 500 && !reply.text().contains(SECRET),
                        "{route}: {}",
                        reply.text()
                    );
                }
            }
            job.author.get(&job.route(&format!("/snapshots/{old}"))).refused(404, "not_found");
        }
        let [job, _] = &jobs;
        job.author.post(&job.route("/rollback"), json!({"snapshotId": heads[0]})).refused(404, "not_found");
        assert!(text(&job.get()["notice"]).contains("public/copy.txt"));
        let objects = daemon.repository(job).git(&["cat-file", "--batch-all-objects", "--batch"]);
        assert!(objects.contains("own work") && !objects.contains(SECRET));
        land(job, &repo);
        assert_eq!(repo.git(&["diff", "--name-only", "main^"]), "public/own.txt");
    }
}

#[test]
fn jobs_are_replayed_although_the_daemon_is_killed_at_once() {
    let mut daemon = Daemon::without_worker();
    for withdraw in [hide, rewrite, purge] as [Withdrawal; 3] {
        let repo = target();
        let project = daemon.add(&repo);
        let [first, _] = jobs_with_the_secret(&project);
        let mut jobs = vec![first];
        jobs.resize_with(8, || project.job().submit(json!([create("public/own.txt", "own work\n")])));
        let heads = Vec::from_iter(jobs.iter().map(Job::head));
        let old_file = format!("public/secret.txt?snapshotId={}", heads[0]);
        thread::scope(|scope| {
            let withdrawal = scope.spawn(|| withdraw(&daemon, &project));
            eventually("the old mirror to retire", || (jobs[0].file(&old_file).status == 404).then_some(()));
            daemon.process.signal(Signal::SIGKILL);
            // Its request may have died with the daemon.
            drop(withdrawal.join());
        });
        daemon.restart();
        jobs.iter().zip(&heads).for_each(|(job, old)| wait_for_replay(job, old));
        jobs[0].file(&old_file).refused(404, "not_found");
        jobs[7].approve().refused(409, "wrong_stage");
        land(&jobs[0], &repo);
    }
}

#[test]
fn a_new_mirror_ends_an_authors_sight_of_old_builds_and_previews() {
    let daemon = Daemon::start();
    let project = daemon.template();
    let [job, _] = jobs_with_the_secret(&project);
    let (old, build) = (job.head(), text(&job.finished("preview")["id"]));
    let visitor = visitor();
    let page = visitor.get(text(&job.act("preview").ok()["url"])).send().unwrap().url().clone();
    let visit = |path| Reply::to(visitor.get(page.join(path).unwrap())).text();
    assert!(visit("/secret.txt").contains(SECRET));

    hide(&daemon, &project);
    assert!(!visit("/secret.txt").contains(SECRET) && !visit("/copy.txt").contains(SECRET));
    for route in ["", "/log", "/events"].map(|below| format!("/builds/{build}{below}")) {
        job.author.get(&route).refused(404, "not_found");
        assert_eq!(daemon.admin.get(&route).status, 200);
    }
    assert!(job.author.items(&job.route("/builds")).iter().all(|listed| listed["id"] != build));
    job.author.post(&job.route("/preview"), json!({"buildId": build})).refused(404, "not_found");

    wait_for_replay(&job, &old);
    assert_eq!(job.finished("preview")["status"], "succeeded");
    assert_eq!(job.preview("/own.txt").text(), "own work\n");
    assert_eq!(["/secret.txt", "/copy.txt"].map(|path| job.preview(path).status), [404; 2]);
}
