//! What a reviewer does besides approving: comments, grants, refresh and apply, revert, logins and webhooks.

use std::{net::TcpListener, process::Command};

use anteroom_tests::*;
use base64::{Engine, prelude::BASE64_STANDARD};

fn decide(job: &Job, grant: &Value, allow: bool) -> Reply {
    job.reviewer.post(&format!("/grants/{}/decision", text(&grant["id"])), json!({"allow": allow}))
}

fn ask(job: &Job, operations: Value) -> Reply {
    job.author.post(&job.route("/grants"), json!({"reason": "The build needs it", "operations": operations}))
}

fn reach(job: &Job, stage: &str) -> Value {
    eventually(stage, || Some(job.get()).filter(|job| job["stage"] == stage))
}

#[test]
fn a_comment_follows_its_line_and_is_answered_from_a_terminal() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "one\ntwo\nthree\n")]));
    let job = daemon.add(&repo).job().submit(json!([edit("a.ts", "two", "deux")]));
    let comment = |body: Value| job.reviewer.post(&job.route("/comments"), body);
    comment(json!({"body": "Why?", "path": "a.ts"})).refused(422, "invalid_request");
    assert!(comment(json!({"body": "Why?", "path": "a.ts", "line": 9})).status >= 400);
    let id = text(&comment(json!({"body": "Why French?", "path": "a.ts", "line": 2})).ok()["id"]);
    job.author.post(&job.route("/request-changes"), json!({})).refused(403, "forbidden");
    let sent_back = job.reviewer.post(&job.route("/request-changes"), json!({"body": "See the line"})).ok();
    assert_eq!(sent_back["stage"], "ready_for_code");

    job.patch(json!([edit("a.ts", "one\n", "zero\none\n"), rename("a.ts", "b.ts")])).ok();
    let as_author = |arguments: &[&str]| {
        Ran::of(daemon.command(arguments).env("ANTEROOM_TOKEN", &job.author.token), "").ok()
    };
    as_author(&["comment", "reply", &id, "A slip.\nreviewer:"]);
    let general = text(&job.author.items(&job.route("/comments"))[1]["id"]);
    insta::assert_snapshot!(as_author(&["comment", "list", &job.id]).replace(&id, "ID").replace(&general, "ID"), @"
    ID on b.ts:3
      > deux
      reviewer:
        Why French?
      author:
        A slip.
        reviewer:

    ID on the whole job
      reviewer:
        See the line
    ");

    job.patch(json!([edit("b.ts", "deux", "two")])).ok();
    let thread = &job.author.items(&job.route("/comments"))[0];
    assert_eq!((&thread["position"], &thread["anchor"]["line"]), (&Value::Null, &json!(2)));
    daemon.run(&["comment", "resolve", &id]).ok();
    assert!(!as_author(&["comment", "list", &job.id]).contains("French"));
}

#[test]
fn a_grant_lets_one_exact_change_through() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("Makefile", "all:\n"), ("a.c", "")]));
    let project = daemon.add(&repo);
    let job = project.job();
    let change = json!([update("Makefile", "all: a\n"), update("a.c", "int a;\n")]);
    let refusal = job.patch(change.clone()).refused(422, "policy_violation");
    assert!(text(&refusal["violations"][0]["message"]).contains("grant"));
    ask(&job, json!([create(".env", "A=1\n")])).refused(422, "policy_violation");
    ask(&job, json!([update("a.c", "int a;\n")])).refused(422, "invalid_request");

    let (first, grant) = (job.head(), ask(&job, change).ok());
    assert_eq!(
        (&grant["status"], &grant["paths"], job.head()),
        (&json!("pending"), &json!(["Makefile"]), first)
    );
    assert_eq!(project.reviewer.items("/jobs?waiting=true")[0]["pendingGrantIds"][0], grant["id"]);
    job.author
        .post(&format!("/grants/{}/decision", text(&grant["id"])), json!({"allow": true}))
        .refused(403, "forbidden");
    let shown =
        Ran::of(&mut daemon.command(&["grant", "allow", &text(&grant["id"])]), "no\n").fails("not allowed");
    assert!(shown.contains("+all: a") && shown.contains("The build needs it"));
    assert_eq!(decide(&job, &grant, true).ok()["snapshotId"], job.head());
    decide(&job, &grant, false).refused(409, "wrong_stage");

    job.patch(json!([update("Makefile", "all: other\n")])).refused(422, "policy_violation");
    project.job().patch(json!([update("Makefile", "all: a\n")])).refused(422, "policy_violation");
    let job = job.submit(json!([create("b.c", "")]));
    let files = job.author.get(&job.route("/diff")).ok()["files"].clone();
    assert_eq!(
        (&files[0]["origin"], &files[1]["origin"]),
        (&json!({"by": "grant", "id": grant["id"]}), &Value::Null)
    );
    job.approve().ok();
    assert_eq!(repo.read("Makefile"), "all: a\n");
    assert!(
        job.audit().iter().any(|event| event["action"] == "grant_allowed" && event["actor"] == "reviewer")
    );
}

#[test]
fn a_grant_can_be_denied_go_stale_lapse_or_be_turned_off() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("Makefile", "one\ntwo\n")]));
    let job = daemon.add(&repo).job();
    let diff = "--- a/Makefile\n+++ b/Makefile\n@@ -1,2 +1,2 @@\n-one\n+1\n two\n";
    let by_diff = Ran::of(&mut daemon.command(&["job", "grant", &job.id, "--reason", "Digits"]), diff).ok();
    let [second, third] = [0, 1].map(|_| ask(&job, json!([edit("Makefile", "two", "2")])).ok());
    decide(&job, &json!({"id": by_diff}), true).ok();
    decide(&job, &second, true).refused(409, "stale_snapshot");
    assert_eq!(decide(&job, &second, false).ok()["status"], "denied");
    assert_eq!(job.file("Makefile").ok()["content"], "1\ntwo\n");

    daemon.admin.put("/projects/app/config", json!({"review": {"grants": false}})).ok();
    ask(&job, json!([create("Dockerfile", "")])).refused(422, "unsupported");
    job.act("request-approval").refused(422, "policy_violation");
    job.act("discard").ok();
    assert_eq!(job.author.get(&format!("/grants/{}", text(&third["id"]))).ok()["status"], "lapsed");
}

#[test]
fn a_refresh_asks_again_for_a_grant_whose_file_moved() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("Makefile", "a\nb\nc\nd\ne\n")]));
    let job = daemon.add(&repo).job();
    decide(&job, &ask(&job, json!([edit("Makefile", "a", "A")])).ok(), true).ok();
    repo.commit(&[("Makefile", "a\nb\nc\nd\nE\n")]);
    let again = json!({"id": job.act("refresh").ok()["pendingGrantIds"][0]});
    assert_eq!(job.file("Makefile").ok()["content"], "a\nb\nc\nd\nE\n");
    decide(&job, &again, true).ok();
    assert_eq!(job.file("Makefile").ok()["content"], "A\nb\nc\nd\nE\n");
}

#[test]
fn one_approval_refreshes_and_lands_unless_the_diff_has_changed() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "1\n2\n3\n4\n5\n")]));
    let project = daemon.add(&repo);
    let changes = [edit("a.ts", "1", "one"), create("b.ts", "b\n"), edit("a.ts", "5", "five")];
    let [first, apart, same_file] = changes.map(|change| project.job().submit(json!([change])));
    first.approve().ok();
    apart.approve().refused(409, "target_changed");
    assert_eq!(apart.approve_with(json!({"refresh": true})).ok()["landedCommit"], repo.tip());

    let tip = repo.tip();
    let back = same_file.approve_with(json!({"refresh": true}));
    assert_eq!((back.status, &back.json["stage"], repo.tip()), (202, &json!("ready_for_code"), tip));
    assert!(text(&back.json["notice"]).contains("new review"));
    same_file.act("request-approval").ok();
    same_file.approve().ok();
    assert_eq!((repo.read("a.ts"), repo.read("b.ts")), ("one\n2\n3\n4\nfive\n".into(), "b\n".into()));
}

#[test]
fn approvals_wait_for_their_builds_and_land_in_order_across_a_restart() {
    let mut daemon = Daemon::without_worker();
    let project = daemon.template();
    let target = project.target();
    let source =
        |name: &str, code: &str| project.job().submit(json!([create(&format!("src/{name}.ts"), code)]));
    let needs_shared = "import { shared } from \"./shared\";\nexport const text: string = shared;\n";
    let jobs = [
        source("c", "export {};\n"),
        source("broken", needs_shared),
        source("withdrawn", "export {};\n"),
        source("a", "export {};\n"),
    ];
    target.commit(&[("src/shared.ts", "export const shared = 1;\n")]);
    for (job, name) in jobs.iter().zip(["c", "broken", "withdrawn", "a"]) {
        let waiting = job.approve_with(json!({"refresh": true, "message": name}));
        assert_eq!((waiting.status, &waiting.json["approvedBy"]), (202, &json!("reviewer")));
        job.patch(json!([create("src/late.ts", "")])).refused(409, "wrong_stage");
    }
    jobs[2].act("withdraw").ok();
    jobs[2].act("request-approval").ok();

    daemon.restart();
    let _worker = Process::start(&mut daemon.worker());
    reach(&jobs[3], "applied");
    assert_eq!(target.git(&["log", "-3", "--format=%s"]), "a\nc\nThe user's work");
    assert!(text(&reach(&jobs[1], "ready_for_code")["notice"]).contains("check build"));
    assert_eq!(jobs[2].stage(), "awaiting_human_approval");

    // The failed check is tried on the base, to show whose fault it is.
    let base = jobs[1].author.post(&jobs[1].route("/builds"), json!({"base": true, "kind": "check"})).ok();
    assert_eq!(base["snapshotId"], jobs[1].get()["baseSnapshotId"]);
    assert_eq!(jobs[1].author.finished(&text(&base["id"]))["status"], "succeeded");
}

#[test]
fn an_applied_job_is_reverted_by_a_new_one() {
    let (daemon, repo) =
        (Daemon::without_worker(), Repo::new(&[("a.ts", "1\n2\n3\n4\n5\n"), ("old.ts", "old\n")]));
    let job = daemon.add(&repo).job();
    job.act("revert").refused(409, "wrong_stage");
    let job = job.submit(json!([edit("a.ts", "1", "one"), delete("old.ts"), create("new.ts", "fresh\n")]));
    job.approve().ok();
    repo.commit(&[("a.ts", "one\n2\n3\n4\nfive\n")]);

    let revert = Job { id: text(&job.act("revert").ok()["id"]), ..job.clone() };
    assert_eq!(revert.get()["reverts"], job.id);
    revert.act("request-approval").ok();
    revert.approve().ok();
    assert_eq!(
        (repo.read("a.ts"), repo.git(&["ls-files"])),
        ("1\n2\n3\n4\nfive\n".into(), "a.ts\nold.ts".into())
    );
    assert_eq!(repo.git(&["log", "-1", "--format=%s"]), "Revert \"Improve the app\"");
}

#[test]
fn jobs_are_filtered_and_searched() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]));
    let (project, other) = (daemon.add(&repo), daemon.add(&repo));
    let menu =
        project.job_with(json!({"requirement": "Café menu: 100% new"})).submit(json!([update("a.ts", "a")]));
    let footer = other.job_with(json!({"requirement": "A new footer"}));
    let found = |query: &str| {
        daemon.admin.items(&format!("/jobs?{query}")).iter().map(|job| text(&job["id"])).collect::<Vec<_>>()
    };
    for query in [
        "q=CAFÉ+new",
        "q=%25",
        "waiting=true",
        "stage=awaiting_human_approval",
        "project=app",
        &format!("q={}", &menu.id[..8]),
    ] {
        assert_eq!(found(query), [menu.id.as_str()], "{query}");
    }
    assert_eq!(found("waiting=false&owner=author"), [footer.id]);
    assert!(found("owner=nobody").is_empty() && found("q=_").is_empty());
}

#[test]
fn a_named_reviewer_logs_in_by_link_and_logins_and_tokens_expire() {
    let daemon = Installation::default().settings("session_seconds = 5").start(&["up", "--no-worker"]);
    let project = daemon.add(&Repo::new(&[("a.ts", "")]));
    project.reviewer.post("/login-links", json!({"reviewer": "someone else"})).refused(403, "forbidden");
    let browser = visitor();
    let caller = || Reply::to(browser.get(format!("{}/api/v1/caller", daemon.url)));
    for _ in 0..2 {
        browser
            .get(daemon.run(&["login", "--reviewer", "design team", "--project", "app"]).ok())
            .send()
            .unwrap();
    }
    let me = caller().ok();
    assert_eq!(
        (&me["name"], &me["role"], &me["project"]),
        (&json!("design team"), &json!("reviewer"), &json!("app"))
    );
    let csrf = text(&Reply::to(browser.get(format!("{}/csrf", daemon.url))).ok()["token"]);
    let renewal = browser.post(format!("{}/api/v1/login-links", daemon.url)).header("Origin", &daemon.url);
    assert!(
        text(&Reply::to(renewal.header("X-CSRF-Token", csrf)).refused(403, "forbidden")["detail"])
            .contains("renew")
    );
    assert_eq!(daemon.run(&["token", "list"]).ok().matches("design team").count(), 1);

    let soon = Command::new("date").args(["-u", "-d", "+5 seconds", "+%FT%TZ"]).output().unwrap().stdout;
    let brief = json!({"role": "reviewer", "expiresAt": String::from_utf8(soon).unwrap().trim()});
    let mut holder = daemon.admin.clone();
    holder.token = text(&daemon.admin.post("/tokens", brief.clone()).ok()["token"]);
    holder.get("/caller").ok();
    eventually("the login to end", || (caller().status == 401).then_some(()));
    eventually("the token to end", || (holder.get("/caller").status == 401).then_some(()));
    daemon.admin.post("/tokens", brief).refused(422, "invalid_request");
}

/// Takes one delivery, answers with `status`, and gives its id and body if Node finds its signature right.
fn receive(listener: &TcpListener, secret: &str, status: u16) -> (String, Value) {
    let request = Request::to(listener);
    let (id, body) = (request.header("webhook-id").to_owned(), request.body.parse().unwrap());
    let key = hex::encode(BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap()).unwrap());
    let sign = format!(
        "crypto.createHmac('sha256', Buffer.from('{key}', 'hex')).update(fs.readFileSync(0)).digest('base64')"
    );
    let signed = format!("{id}.{}.{}", request.header("webhook-timestamp"), request.body);
    let expected = Ran::of(Command::new("node").args(["-p", &sign]), signed).ok();
    assert_eq!(request.header("webhook-signature"), format!("v1,{expected}"));
    request.answer(status, json!({}));
    (id, body)
}

#[test]
fn a_webhook_is_signed_retried_and_outlives_a_restart() {
    let (mut daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]));
    let project = daemon.add(&repo);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    daemon.admin.post("/projects/app/webhooks", json!({"url": "file:///a"})).refused(422, "invalid_request");
    let webhook = daemon
        .admin
        .post("/projects/app/webhooks", json!({"url": format!("http://{}/", listener.local_addr().unwrap())}))
        .ok();
    let secret = text(&webhook["secret"]);
    let job = project.job();
    job.act("discard").ok();

    let refused = receive(&listener, &secret, 500);
    assert_eq!(
        (&refused.1["data"]["jobId"], &refused.1["data"]["stage"]),
        (&json!(job.id), &json!("ready_for_code"))
    );
    assert_eq!(receive(&listener, &secret, 500), refused);
    let listed = || daemon.admin.items("/projects/app/webhooks").remove(0);
    assert!(listed().get("secret").is_none() && text(&listed()["lastError"]).contains("500"));

    daemon.restart();
    assert_eq!(receive(&listener, &secret, 200).0, refused.0);
    assert_eq!(receive(&listener, &secret, 200).1["data"]["stage"], "discarded");
    daemon.admin.delete(&format!("/webhooks/{}", text(&webhook["id"]))).ok();
    assert!(daemon.admin.items("/projects/app/webhooks").is_empty());
}

#[test]
fn no_commit_lands_that_review_did_not_show() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.js", "first\n")]));
    let project = daemon.add(&repo);

    // The option is turned on after the job was submitted.
    let job = project.job();
    job.patch(json!([create("passing.js", "UNSEEN\n")])).ok();
    let job = job.submit(json!([delete("passing.js"), create("b.js", "")]));
    daemon.admin.put("/projects/app/config", json!({"landing": {"keep_snapshots": true}})).ok();
    job.approve().ok();

    // A snapshot that conflicts with the reviewed base does not conflict with the next one.
    let job = project.job();
    job.patch(json!([update("a.js", "UNSEEN\n")])).ok();
    repo.commit(&[("a.js", "second\n")]);
    job.act("refresh").ok();
    let job = job.submit(json!([update("a.js", "second\n"), create("c.js", "")]));
    assert!(!job.reviewer.get(&job.route("/commits")).text().contains("UNSEEN"));
    repo.commit(&[("a.js", "first\n")]);
    assert_eq!(job.approve_with(json!({"refresh": true})).ok()["stage"], "ready_for_code");
    assert!(!repo.git(&["log", "-p"]).contains("UNSEEN"));

    let plain = project.job();
    plain.patch(json!([create("d.js", "")])).ok();
    let plain = plain.submit(json!([create("e.js", "e\n")]));
    repo.commit(&[("f.js", "")]);
    assert_eq!(plain.approve_with(json!({"refresh": true})).ok()["stage"], "applied");
}

#[test]
fn a_waiting_approval_gets_the_builds_that_it_waits_for() {
    let (daemon, repo) = (Daemon::start(), Repo::new(&[("index.html", "<p>One</p>\n")]));
    let project = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": "none"}}));
    let job = project.job().submit(json!([update("index.html", "<p>Two</p>\n")]));
    daemon.admin.put("/projects/app/config", json!({"recipe": "static"})).ok();
    job.approve().refused(409, "builds_pending");
    job.approve_with(json!({"refresh": true})).ok();
    reach(&job, "applied");
}

#[test]
fn a_job_survives_two_new_mirrors_at_once_and_its_author_learns_no_hidden_name() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]));
    let hidden = json!({"policy": {"hidden": ["payroll.json", "!.env.example"]}});
    let project = daemon.add_with(json!({"repo": repo.path, "config": hidden}));
    assert_eq!(
        project.author.get("/projects/app").ok()["config"]["policy"]["hidden"],
        json!(["!.env.example"])
    );
    let job = project.job();
    job.patch(json!([update("a.ts", "mine")])).ok();
    for _ in 0..3 {
        daemon.admin.post("/projects/app/purge", json!({})).ok();
        assert_eq!(job.file("a.ts").ok()["content"], "mine");
    }
}

#[test]
fn what_waits_in_a_job_is_bounded() {
    let daemon = Daemon::without_worker();
    let job = daemon.template().job();
    let request = json!([{"op": "package_manifest_request", "add": {"zod": "^4"}}]);
    assert_eq!(job.patch(request.clone()).status, 202);
    job.patch(request).refused(409, "builds_pending");
    let large = "x".repeat(3 << 20);
    ask(&job, ["Makefile", "Dockerfile", "Justfile"].iter().map(|path| create(path, &large)).collect())
        .refused(413, "too_large");
    let comment = || job.author.post(&job.route("/comments"), json!({"body": &large[..64 << 10]}));
    (0..64).for_each(|_| drop(comment().ok()));
    comment().refused(422, "limit_reached");
}
