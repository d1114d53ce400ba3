//! When servers start and stop.

use std::{thread::sleep, time::Duration};

use super::*;

#[test]
fn the_jobs_origin_moves_only_to_a_server_that_listens() {
    let (daemon, repo) = (Daemon::start(), node_repo(&[]));
    let job = node_project(&daemon, &repo, json!({"server_start_seconds": 8})).job();
    let first = Version::live(&job, 1);
    let tab = job.open(json!({}));

    let second = Version::send(&job, 2, "slow");
    eventually("the new server to answer", || {
        let answer = tab.get("/").text();
        assert!([&first.name, &second.name].contains(&&answer), "{answer}");
        (answer == second.name).then_some(())
    });
    first.stops();
    assert_eq!(first.open().get("/").text(), first.name, "a build's own origin starts its server again");

    for (number, manner, causes) in [
        (3, "broken", ["exit code 1", "no database"]),
        (4, "mute", ["`limits.server_start_seconds` (8)", "starting"]),
    ] {
        let failing = Version::send(&job, number, manner);
        let summary = text(&failing.ended("failed")["errorSummary"]);
        let log = job.author.log(&failing.build);
        assert!(
            causes.iter().all(|cause| summary.contains(cause) && log.contains(cause)),
            "{summary}\n{log}"
        );
        failing.stops();
        assert_eq!(tab.get("/").text(), second.name);
    }

    let stale = Version::send(&job, 5, "mute");
    eventually("the server to start", || stale.is_running().then_some(()));
    job.act("discard").ok();
    [first, second, stale].iter().for_each(Version::stops);
    assert!(tab.get("/").status >= 400);
}

#[test]
fn an_idle_server_is_reclaimed_and_the_next_request_starts_it() {
    let (daemon, repo) = (Daemon::start(), node_repo(&[]));
    let job = node_project(&daemon, &repo, json!({"idle_server_seconds": 3})).job();
    let version = Version::live(&job, 1);
    let tab = version.open();
    let run = tab.get("/run").text();
    for _ in 0..20 {
        sleep(Duration::from_millis(200));
        assert_eq!(tab.get("/run").text(), run, "a server in use is not idle");
    }
    version.stops();
    logged(&job, "`limits.idle_server_seconds`");
    assert_eq!(tab.get("/").text(), version.name);
    assert_ne!(tab.get("/run").text(), run);
}

#[test]
fn a_crash_shows_its_log_until_a_pause_is_over_and_limits_hold() {
    let (daemon, repo) = (Daemon::start(), node_repo(&[]));
    let job = node_project(&daemon, &repo, json!({"sandbox_memory_bytes": 200 << 20})).job();
    let version = Version::live(&job, 1);
    let tab = version.open();
    assert!(tab.get("/crash").status >= 400);
    let crash = eventually("the crash", || {
        Some(Reply::to(tab.request("/").header("Accept", "text/html")))
            .filter(|it| it.text().contains("cheese"))
    });
    assert!(crash.status >= 400 && crash.text().contains("exit code 1"), "{}", crash.text());
    assert!(!crash.header("content-type").contains("html") || !crash.text().contains("<b>out"));

    eventually("a restart", || (tab.get("/").status == 200).then_some(()));
    tab.get("/hoard");
    shown(&tab, "/", "limits.sandbox_memory_bytes");
    assert!(tab.get("/").status >= 400 && !version.is_running(), "a request does not start it at once");
}

#[test]
fn the_least_recently_used_server_gives_way() {
    let (daemon, repo) =
        (Installation::default().settings("live_servers = 2").start(&["up"]), node_repo(&[]));
    let project = node_project(&daemon, &repo, json!({}));
    daemon.admin.finished(&text(&project.json["baseBuildId"]));
    let [first, second] = [1, 2].map(|number| Version::live(&project.job(), number));
    // A server keeps its place for its first second.
    sleep(Duration::from_millis(1100));
    let tab = first.open();
    let run = tab.get("/run").text();
    let third = Version::live(&project.job(), 3);
    second.stops();
    assert_eq!(tab.get("/run").text(), run);
    assert_eq!(second.open().get("/").text(), second.name);
    eventually("one to give way", || (first.is_running() != third.is_running()).then_some(()));
}

#[test]
fn a_killed_worker_takes_its_servers_and_another_starts_them_again() {
    let (daemon, repo) = (Daemon::without_worker(), node_repo(&[]));
    let mut worker = Process::start(&mut daemon.worker());
    let project = node_project(&daemon, &repo, json!({}));
    let live = Version::live(&project.job(), 1);
    let tab = live.open();
    let job = project.job();
    let starting = Version::send(&job, 2, "mute");
    let restarted = || eventually("the server to start", || starting.is_running().then_some(()));
    restarted();
    worker.kill();
    live.stops();
    starting.stops();
    starting.ended("expired");

    let mut worker = Process::start(&mut daemon.worker());
    assert_eq!(tab.get("/").text(), live.name);
    restarted();
    worker.kill();
    assert_eq!(job.finished("preview")["status"], "expired");
    let builds = job.author.items(&job.route("/builds"));
    assert_eq!(builds.iter().map(|build| &build["status"]).collect::<Vec<_>>(), ["expired"; 2], "one retry");
}

#[test]
fn the_log_is_bounded_and_private_and_goes_with_its_mirror() {
    let (daemon, repo) = (Daemon::start(), node_repo(&[]));
    let project = node_project(&daemon, &repo, json!({}));
    let job = project.job();
    let version = Version::live(&job, 1);
    let read = |query: &str| job.author.get(&job.route(&format!("/preview/log{query}")));
    let after = format!("?cursor={}", text(&logged(&job, &version.name)["cursor"]));
    assert_eq!(read(&after).ok()["text"], "");
    assert_eq!(read("?cursor=x").json["code"], "invalid_request");
    daemon.token("author", Some(&project.name)).get(&job.route("/preview/log")).refused(404, "not_found");

    let news = job.author.request(reqwest::Method::GET, "/events").send().unwrap();
    let tab = version.open();
    for _ in 0..6 {
        tab.get("/shout").ok();
        sleep(Duration::from_millis(150));
    }
    assert!(std::io::BufRead::lines(std::io::BufReader::new(news)).any(|line| line.unwrap() == "event: log"));
    logged(&job, "quiet again");
    let log = text(&read(&after).ok()["text"]);
    assert!(log.len() <= 256 << 10 && !log.contains(&version.name), "{} bytes", log.len());

    let run = tab.get("/run").text();
    daemon.admin.post(&format!("/projects/{}/purge", project.name), json!({})).ok();
    assert!(!text(&read("").ok()["text"]).contains("noise"));
    let admin = Job { author: daemon.admin.clone(), ..job.clone() };
    assert_ne!(
        admin.open(json!({"buildId": version.build})).get("/run").text(),
        run,
        "its server was stopped"
    );
}
