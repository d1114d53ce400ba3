//! A daemon that loses its database says so, and comes back by itself with nothing half done.

use std::os::unix::fs::{MetadataExt, chown};

use super::*;

/// Sends a request whose `nth` commit is saved, but never acknowledged. Returns when the daemon is back.
#[track_caller]
fn lose_answer(daemon: &Daemon, relay: &Relay, nth: usize, request: impl FnOnce() -> Reply) {
    relay.cut_after("COMMIT", nth);
    let problem = request().refused(503, "storage_unavailable");
    assert!(text(&problem["detail"]).contains("may or may not have been saved"), "{problem}");
    await_status(&daemon.url, "/readyz", 503);
    relay.mend();
    await_status(&daemon.url, "/readyz", 200);
}

#[test]
fn without_its_database_a_daemon_says_so_touches_no_git_data_and_comes_back() {
    let (installation, relay) = behind_relay();
    let daemon = installation.start(&["up"]);
    let (repo, job) = paced_job(&daemon);
    let running = begin(&job);
    let git_data = || {
        let mut find = std::process::Command::new("find");
        Ran::of(find.arg(daemon.data.join("projects")).args(["-printf", "%p %s %T@\n"]), "").ok()
    };

    relay.cut();
    daemon.await_log("standing by: the database postgres at 127.0.0.1", 1);
    let before = git_data();
    repo.commit(&[("other.txt", "the mirror would follow this")]);
    let refusal = job.patch(json!([update("page.txt", "refused")]));
    assert_eq!(refusal.header("retry-after"), "2");
    assert_eq!(refusal.refused(503, "storage_unavailable")["detail"], "the daemon cannot reach its database");
    daemon.run(&["job", "list"]).fails("waits for its database");
    await_status(&daemon.url, "/healthz", 200);
    await_status(&daemon.url, "/readyz", 503);
    eventually("the build's sandbox to end", || paced_process(&job).is_none().then_some(()));
    assert_eq!(git_data(), before);

    // It comes back, and goes again before the daemon has read anything.
    relay.cut_after("_sqlx_migrations", 1);
    daemon.await_log("stepping down", 2);
    relay.mend();
    await_status(&daemon.url, "/readyz", 200);
    assert_eq!(build(&job, &running)["status"], "expired");
    release(&job);
    assert_eq!(job.finished("preview")["status"], "succeeded");
    assert_eq!(job.preview("/").text(), "paced");
    eventually("the mirror to follow", || (job.get()["behind"] == true).then_some(()));
    daemon.run(&["job", "list"]).ok();
}

#[test]
fn a_commit_whose_answer_is_lost_counts_in_memory_too() {
    let (installation, relay) = behind_relay();
    let daemon = installation.start(&["up", "--no-worker"]);
    let leaked = daemon.admin.post("/tokens", json!({"role": "reviewer"})).ok();
    let mut thief = daemon.admin.clone();
    thief.token = text(&leaked["token"]);
    thief.get("/caller").ok();
    lose_answer(&daemon, &relay, 1, || daemon.admin.delete(&format!("/tokens/{}", text(&leaked["id"]))));
    thief.get("/caller").refused(401, "unauthenticated");

    // A project that fails to be added has its files removed, and this one only seems to fail.
    let new = json!({"name": "app", "template": "react-vite", "config": {"recipe": "none"}});
    lose_answer(&daemon, &relay, 1, || daemon.admin.post("/projects", new));
    daemon.staff(daemon.admin.get("/projects/app").ok()).job().file("src/App.tsx").ok();
}

#[test]
fn a_patch_and_a_landing_whose_answers_are_lost_happen_once() {
    let (installation, relay) = behind_relay();
    let (daemon, repo) = (installation.start(&["up", "--no-worker"]), Repo::new(&[("a.ts", "base")]));
    let job = daemon.add(&repo).job();
    lose_answer(&daemon, &relay, 1, || job.patch(json!([update("a.ts", "saved")])));
    assert_eq!(job.file("a.ts").ok()["content"], "saved");

    job.act("request-approval").ok();
    // The first commit of a landing is its journal, before which nothing moves. The second records its end.
    lose_answer(&daemon, &relay, 1, || job.approve());
    assert_eq!((job.stage().as_str(), repo.read("a.ts").as_str()), ("awaiting_human_approval", "base"));
    lose_answer(&daemon, &relay, 2, || job.approve());
    assert_eq!((job.stage().as_str(), repo.read("a.ts").as_str()), ("applied", "saved"));
    assert_eq!(repo.git(&["rev-list", "--count", "main"]), "2");
}

#[test]
fn idle_connections_that_the_server_ended_fail_no_request() {
    let (daemon, repo) =
        (Installation::default().on_engines().start(&["up", "--no-worker"]), Repo::new(&[("a.ts", "")]));
    let job = daemon.add(&repo).job();
    let (_, name) = daemon.variable("ANTEROOM_DATABASE_URL").rsplit_once('=').unwrap();
    let ended = POSTGRES.sql(&format!(
        "SELECT count(pg_terminate_backend(pid, 60000)) FROM pg_stat_activity
         WHERE application_name = '{name}' AND pid NOT IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')"
    ));
    assert_ne!(ended, "0");
    job.patch(json!([update("a.ts", "new")])).ok();
    assert_eq!(daemon.admin.items("/jobs?q=%00&owner=%00").len(), 0);
    assert!(!daemon.log().contains("stepping down"));
}

#[test]
fn over_tls_the_certificate_is_checked_and_a_crash_of_the_server_is_outlived() {
    let postgres = Postgres::start();
    let (folder, trusted) = (postgres.folder(), certificate(&postgres.folder()));
    chown(folder.join("key"), Some(folder.metadata().unwrap().uid()), None).unwrap();
    let url = postgres.new_schema(postgres.port).replace("127.0.0.1", "localhost") + "&sslmode=verify-full";
    for setting in ["ssl_cert_file = certificate", "ssl_key_file = key", "ssl = on"] {
        postgres.set(setting);
    }
    eventually("TLS", || (postgres.sql("SHOW ssl") == "on").then_some(()));

    let installation = Installation::default().env("ANTEROOM_DATABASE_URL", &url);
    installation
        .run(&["up", "--listen", "127.0.0.1:0", "--preview-listen", "127.0.0.1:0"])
        .fails("certificate");
    let url = format!("{url}&sslrootcert={}", trusted.display());
    let daemon = installation.env("ANTEROOM_DATABASE_URL", url).start(&["up", "--no-worker"]);
    let repo = Repo::new(&[("a.ts", "base")]);
    let job = daemon.add(&repo).job().submit(json!([update("a.ts", "acknowledged")]));

    let holder = postgres
        .sql("SELECT pid FROM pg_locks JOIN pg_stat_ssl USING (pid) WHERE ssl AND locktype = 'advisory'");
    // That makes the server end every session and recover from its log.
    kill(Pid::from_raw(holder.parse().unwrap()), Signal::SIGKILL).unwrap();
    daemon.await_log("stepping down", 1);
    await_status(&daemon.url, "/readyz", 200);
    job.approve().ok();
    assert_eq!(repo.read("a.ts"), "acknowledged");
}
