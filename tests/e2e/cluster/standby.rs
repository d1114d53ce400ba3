//! One active daemon for each database, and a standby that takes over.

use std::{env, os::unix::fs::PermissionsExt, path::Path, thread};

use super::*;

/// Stands in for git. Once the file `trap` exists, the next checkout hangs, and leaves its process id in `hung`.
const HANGING_GIT: &str = r#"#!/bin/sh
here=${0%/*}
PATH=${PATH#*:}
case "$*" in
*"read-tree -m -u"*) rm "$here/trap" 2>/dev/null && echo $$ >"$here/id" && mv "$here/id" "$here/hung" && exec sleep 300 ;;
esac
exec git "$@"
"#;

#[test]
fn a_standby_is_live_but_not_ready_until_the_active_daemon_dies() {
    let mut daemon = Installation::default().on_engines().start(&["up"]);
    let (repo, job) = paced_job(&daemon);
    succeeded(&daemon, &send(&job, json!([update("page.txt", "before")])));

    let mut standby = daemon.standby(|up| up);
    daemon.await_log("standing by: another daemon holds the database", 1);
    assert_eq!([standby.probe("/healthz"), standby.probe("/readyz")], [200, 503]);
    let refusal = standby.asked_by(&job.author).get(&job.route("")).refused(503, "unavailable");
    assert!(text(&refusal["detail"]).contains("standby"));

    daemon.process.kill();
    daemon.follow(&mut standby);
    let link = text(&job.act("preview").ok()["url"]);
    assert_eq!(Reply::to(visitor().get(link)).text(), "before");
    assert!(!daemon.data.join("artifacts").exists() && !daemon.data.join("anteroom.db").exists());
    succeeded(&daemon, &send(&job, json!([update("page.txt", "after")])));
    job.act("request-approval").ok();
    job.approve().ok();
    assert_eq!(repo.read("page.txt"), "after");
    daemon.run(&["job", "list"]).ok();
}

#[test]
fn a_daemon_cut_off_in_a_landing_stops_its_git_and_the_standby_finishes() {
    let ((installation, relay), wrapper) = (behind_relay(), scratch());
    let [git, trap, hung] = ["git", "trap", "hung"].map(|name| wrapper.path().join(name));
    fs::write(&git, HANGING_GIT).unwrap();
    fs::set_permissions(&git, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", wrapper.path().display(), env::var("PATH").unwrap());
    let direct = installation
        .variable("ANTEROOM_DATABASE_URL")
        .replace(&format!(":{}/", relay.port), &format!(":{}/", POSTGRES.port));
    let mut daemon =
        installation.env("PATH", path).settings("failover_seconds = 9").start(&["up", "--no-worker"]);
    let repo = Repo::new(&[("a.ts", "base")]);
    let job = daemon.add(&repo).job().submit(json!([update("a.ts", "landed")]));
    let mut other = daemon.standby(|up| up.env("ANTEROOM_DATABASE_URL", direct));

    fs::write(&trap, "").unwrap();
    let git = thread::scope(|scope| {
        let approval = scope.spawn(|| job.approve());
        let git = eventually("the checkout", || fs::read_to_string(&hung).ok());
        // Neither the daemon nor the server is told, so each must find out by its own clock.
        relay.silence();
        approval.join().unwrap().refused(503, "storage_unavailable");
        git
    });
    daemon.follow(&mut other);
    assert!(!Path::new("/proc").join(git.trim()).exists());
    assert_eq!((job.stage().as_str(), repo.read("a.ts").as_str()), ("applied", "landed"));
    assert_eq!(
        (repo.git(&["rev-list", "--count", "main"]), repo.git(&["status", "-s"])),
        ("2".into(), "".into())
    );

    let standing_by = daemon.log().matches("standing by: another daemon holds the database").count();
    relay.mend();
    daemon.await_log("standing by: another daemon holds the database", standing_by + 1);
    assert_eq!([other.probe("/healthz"), other.probe("/readyz")], [200, 503]);
}

#[test]
fn the_lock_is_the_databases_and_a_daemon_without_the_git_data_does_not_take_over() {
    let (mut daemon, repo) =
        (Installation::default().on_engines().start(&["up", "--no-worker"]), Repo::new(&[("a.ts", "")]));
    daemon.add(&repo);
    let mut stray = daemon.standby(|up| up.env("ANTEROOM_DATA", daemon.folder.path().join("another volume")));
    daemon.await_log("standing by: another daemon holds the database", 1);
    daemon.process.kill();
    assert_eq!(exit_code(&mut stray.process), Some(1));
    daemon.await_log("holds none of the projects", 1);

    let mut up = daemon.command(&["up", "--listen", "127.0.0.1:0", "--preview-listen", "127.0.0.1:0"]);
    Ran::of(up.env("ANTEROOM_DATABASE_URL", ""), "").fails("is empty, but the data folder");
    daemon.restart();
    daemon.admin.get("/projects/app").ok();
}
