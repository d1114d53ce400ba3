//! Clean-up: what goes, what never does, and that work goes on meanwhile.

mod backup;
mod cache;

use std::{
    fs,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, SystemTime},
};

use anteroom_tests::*;

use crate::{
    formats::tree,
    gateway::{Visit, publish, site},
    recovery::noise,
};

const KEEP_NOTHING: &str = "retention = { job_days = 0 }";

fn start(settings: &str) -> Daemon {
    Installation::default().private_cache().settings(settings).start(&["up"])
}

fn gc(daemon: &Daemon, options: &[&str]) -> Value {
    daemon.run(&[&["gc", "--json"], options].concat()).ok().parse().unwrap()
}

/// In order.
fn removed(report: &Value, kind: &str) -> Vec<String> {
    let groups = report["removed"].as_array().unwrap().iter().filter(|group| group["kind"] == kind);
    sorted(groups.flat_map(|group| group["names"].as_array().unwrap()).map(text))
}

fn sorted(names: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let mut names = Vec::from_iter(names.into_iter().map(|name| name.to_string()));
    names.sort();
    names
}

fn exists(job: &Job) -> bool {
    job.author.get(&job.route("")).status == 200
}

/// A file, in folders that are made for it. It and its folder were last used that long ago.
fn leave(path: PathBuf, days: u64) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, [1; 50_000]).unwrap();
    for path in path.ancestors().take(2) {
        fs::File::open(path)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_hours(24 * days))
            .unwrap();
    }
    path
}

#[test]
fn finished_work_goes_and_open_jobs_releases_and_the_audit_trail_stay() {
    let daemon = start(KEEP_NOTHING);
    let (repo, project) = site(&daemon, json!({}));
    let purge = || drop(daemon.admin.post("/projects/app/purge", json!({})).ok());
    let mirrors = || {
        sorted(
            fs::read_dir(daemon.data.join("projects/app/mirrors"))
                .unwrap()
                .map(|it| text(&json!(it.unwrap().file_name().to_str()))),
        )
    };
    let finish = |name: &str, action: &str| {
        let job = project.job();
        publish(&job, &[(name, name)]);
        job.act(action).ok();
        job
    };

    // The first mirror has only finished work, the second a release, and the third an open job's past.
    daemon.admin.finished(&text(&project.json["baseBuildId"]));
    let (first_mirror, discarded) = (mirrors().remove(0), finish("discarded.txt", "discard"));
    purge();
    let [released, applied] = ["released.txt", "applied.txt"].map(|name| {
        let job = finish(name, "request-approval");
        job.approve().ok();
        job
    });
    daemon.run(&["release", "publish", "--job", &released.id]).ok();
    purge();
    let open = project.job();
    publish(&open, &[("open.txt", "first")]);
    let early = open.head();
    purge();
    let earlier_build = publish(&open, &[("shared.txt", "discarded.txt")]);
    publish(&open, &[("open-2.txt", "second")]);
    let only_discarded = finish("unwanted.txt", "discard");
    let (audit, files) = (daemon.admin.items("/audit?limit=1000"), tree(&daemon.data.join("projects")));

    project.reviewer.post("/gc", json!({})).refused(403, "forbidden");
    let planned = gc(&daemon, &["--dry-run"]);
    assert!(exists(&discarded) && tree(&daemon.data.join("projects")) == files);
    let done = gc(&daemon, &[]);
    for kind in ["jobs", "builds", "mirrors", "artifact_files", "leftovers"] {
        assert_eq!(removed(&planned, kind), removed(&done, kind), "{kind}");
    }
    assert_eq!(removed(&done, "jobs"), sorted([&discarded.id, &applied.id, &only_discarded.id]));
    assert!(
        removed(&done, "mirrors").contains(&format!("app/{first_mirror}"))
            && !mirrors().contains(&first_mirror)
    );
    let has_gone = |content| removed(&done, "artifact_files").contains(&sha256(content));
    assert_eq!(["unwanted.txt", "discarded.txt", "released.txt"].map(has_gone), [true, false, false]);
    assert_eq!(gc(&daemon, &[])["removed"], json!([]));

    assert!(!exists(&applied) && exists(&released));
    assert!(tree(&daemon.data).keys().all(|path| !path.ends_with(&applied.id)));
    assert_eq!(daemon.admin.items("/audit?limit=1000")[..audit.len()], audit);
    assert!(daemon.run(&["audit", &applied.id]).ok().lines().last().unwrap().contains("remove_job"));
    assert!(daemon.admin.get("/projects/app").ok()["baseBuildId"].is_null());

    // A new daemon remembers no file.
    let mut daemon = daemon;
    daemon.restart();
    let link = project.reviewer.post("/projects/app/releases/1/link", json!({})).ok();
    assert_eq!(Visit::by(&link["url"]).get("/released.txt").text(), "released.txt");
    daemon.admin.get(&open.route(&format!("/snapshots/{early}"))).ok();
    let before = Visit::open(&open.author, &open, json!({"buildId": earlier_build}));
    assert_eq!(
        [before.get("/shared.txt").text(), open.preview("/open-2.txt").text()],
        ["discarded.txt", "second"]
    );
    // The same inputs were built before, but that result has gone.
    let again = project.job();
    publish(&again, &[("unwanted.txt", "unwanted.txt")]);
    assert_eq!(again.preview("/unwanted.txt").text(), "unwanted.txt");
    open.act("request-approval").ok();
    open.approve().ok();
    assert_eq!(repo.read("open.txt"), "first");
}

#[test]
fn by_default_nothing_recent_goes_and_past_the_budget_the_oldest_does() {
    let (mut daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.md", "a")]));
    let project = daemon.add(&repo);
    let jobs = ["open", "oldest", "older", "newest"].map(|name| {
        let job = project.job();
        job.patch(json!([create("large.txt", &noise(name, 2 << 20))])).ok();
        job
    });
    jobs[1..].iter().for_each(|job| drop(job.act("discard").ok()));
    let clean_up = |daemon: &Daemon| daemon.admin.post("/gc", json!({})).ok();
    let report = clean_up(&daemon);
    assert_eq!([&report["removed"], &report["warnings"]], [&json!([]); 2]);

    let mut with_budget = |bytes: u64| {
        fs::write(daemon.data.join("config.toml"), format!("[retention]\ndisk_bytes = {bytes}")).unwrap();
        daemon.restart();
        clean_up(&daemon)
    };
    // It takes a job and a half.
    let budget = report["usedBytes"].as_u64().unwrap() * 5 / 8;
    let within = with_budget(budget);
    assert_eq!(jobs.each_ref().map(exists), [true, false, false, true]);
    assert!(within["usedBytes"].as_u64().unwrap() <= budget && within["warnings"] == json!([]), "{within}");
    assert!(text(&with_budget(1)["warnings"][0]).contains("`retention.disk_bytes`"));
    assert_eq!(jobs.each_ref().map(exists), [true, false, false, false]);
    assert_eq!(jobs[0].file("large.txt").ok()["content"], noise("open", 2 << 20));
}

#[test]
fn the_daemon_cleans_up_by_itself_with_what_runs_and_crashes_left() {
    let installation = Installation::default().settings("retention = { job_days = 0, every_seconds = 1 }");
    let (daemon, repo) = (installation.start(&["up", "--no-worker"]), Repo::new(&[("a.md", "a")]));
    let project = daemon.add(&repo);
    let (open, ended) = (project.job(), project.job());
    let left = |path: &str, days| leave(daemon.data.join(path), days);
    let live_run = left("runs/.live-running/records/file", 0).parent().unwrap().with_file_name("file");
    let run = fs::File::open(live_run.parent().unwrap()).unwrap();
    run.lock().unwrap();
    let kept = [
        leave(live_run, 5),
        left(&format!("runs/{}-AbCdEf/held.txt", open.id), 400),
        left(&format!("worktrees/{}-0123456789abcdef.json", open.id), 400),
        left("runs/0123456789abcdef-AbCdEf/of-another-daemons-job.txt", 400),
        left("projects/of-another-database/mirrors/0123456789abcdef/file", 400),
        left("targets/.new-young/file", 0),
        left("targets/of-a-removed-project/file", 400),
    ];
    let gone = [
        left(&format!("runs/{}-AbCdEf/held.txt", ended.id), 0),
        left(&format!("worktrees/{}-0123456789abcdef.json", ended.id), 0),
        left("runs/.live-killed/file", 2),
        left("targets/.new-killed/file", 2),
        left("projects/app/mirrors/0123456789abcdef/file", 0),
        left("artifacts/ab/cdef#1", 2),
    ];
    ended.act("discard").ok();
    eventually("the clean-up", || (!exists(&ended) && gone.iter().all(|path| !path.exists())).then_some(()));
    daemon.admin.post("/gc", json!({})).ok();
    assert_eq!(kept.iter().find(|path| !path.exists()), None);
}

#[test]
fn builds_that_race_clean_ups_keep_their_files() {
    let (daemon, is_done) = (start(KEEP_NOTHING), AtomicBool::new(false));
    let (_repo, project) = site(&daemon, json!({}));
    let work = || {
        // Each round needs the very files that the one before has made garbage.
        for round in 0..12 {
            let job = project.job();
            publish(
                &job,
                &[("same.txt", &noise("same", 1100 << 10)), ("other.txt", &(round / 2).to_string())],
            );
            daemon.admin.post("/gc", json!({})).ok();
            assert_eq!(job.preview("/same.txt").bytes.len(), 1100 << 10);
            job.act("discard").ok();
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                daemon.admin.post("/gc", json!({})).ok();
            }
        });
        let worked = scope.spawn(work).join();
        is_done.store(true, Ordering::Relaxed);
        worked.unwrap();
    });
}

#[test]
fn a_daemon_with_another_database_removes_no_artifact() {
    let rightful = Installation::default().private_cache().start(&["up"]);
    let (_repo, project) = site(&rightful, json!({}));
    let job = project.job();
    publish(&job, &[("page.txt", "kept")]);

    let other =
        Installation::default().env("ANTEROOM_S3_URL", rightful.variable("ANTEROOM_S3_URL")).settings("");
    fs::create_dir_all(rightful.data.join("artifacts")).unwrap();
    std::os::unix::fs::symlink(rightful.data.join("artifacts"), other.data.join("artifacts")).unwrap();
    let other = other.start(&["up", "--no-worker"]);
    let report = other.admin.post("/gc", json!({})).ok();
    assert!(report["removed"] == json!([]) && text(&report["warnings"][0]).contains("another database"));
    assert_eq!(job.preview("/page.txt").text(), "kept");
}

#[test]
fn a_mirror_is_packed_and_its_jobs_read_on() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.md", "a")]));
    let project = daemon.add(&repo);
    let jobs = Vec::from_iter((0..6).map(|commit| {
        (0..90).for_each(|file| repo.write(&format!("{file}.md"), format!("{commit} {file}")));
        repo.git(&["add", "."]);
        repo.commit(&[]);
        project.job()
    }));
    let before = tree(&daemon.data.join("projects")).len();
    assert_eq!(daemon.admin.post("/gc", json!({})).ok()["warnings"], json!([]));
    assert!(tree(&daemon.data.join("projects")).len() < before - 540);
    repo.commit(&[("a.md", "later")]);
    jobs[1].act("refresh").ok();
    assert_eq!([&jobs[0], &jobs[1]].map(|job| text(&job.file("7.md").ok()["content"])), ["0 7", "5 7"]);
    assert_eq!(jobs[1].fetch(&Repo::init(&[])), jobs[1].head());
}
