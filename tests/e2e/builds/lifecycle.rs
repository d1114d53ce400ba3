//! A build's states and events, and that its sandbox ends with its lease.

use std::fs;

use nix::sys::signal::Signal;

use super::*;

/// The build hangs while `hang.txt` has text, and its process takes that as its name.
const HANGING: [(&str, &str); 2] = [
    ("hang.txt", ""),
    (
        "vite.config.js",
        "import fs from 'node:fs';
        const name = fs.readFileSync('hang.txt', 'utf8');
        if (name) {
          process.title = name;
          console.log('hanging');
          await new Promise(() => setInterval(() => {}, 1000));
        }
        export default {};",
    ),
];

/// A build that has started and will not finish. It is named after its job, so no other test sees it.
fn hang(job: &Job) -> String {
    let build = send(job, json!([update("hang.txt", &job.id)]));
    eventually("the build to start", || is_running(job).then_some(build.clone()))
}

fn is_running(job: &Job) -> bool {
    let commands =
        fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    commands.into_iter().any(|command| command.starts_with(job.id.as_bytes()))
}

#[track_caller]
fn assert_ends(job: &Job, build: &str, status: &str) {
    assert_eq!(job.author.events(build, None).last().unwrap().name, status);
    eventually("the sandbox to die", || (!is_running(job)).then_some(()));
}

#[test]
fn events_replay_from_the_start_and_from_the_last_one_seen() {
    let (daemon, repo) = (Daemon::start(), app(&[]));
    let job = daemon.add(&repo).job();
    let build = send(&job, json!([update("main.js", "console.log('events');")]));
    let live = job.author.events(&build, None);
    let mut names: Vec<_> = live.iter().map(|event| event.name.as_str()).collect();
    names.dedup();
    assert_eq!(names, ["queued", "running", "log", "succeeded"]);
    assert_eq!(job.author.events(&build, None), live);
    assert_eq!(job.author.events(&build, Some(&live[1].id)), live[2..]);
    assert!(job.author.finished(&build)["usage"]["peakMemoryBytes"].as_u64().unwrap() > 0);
}

#[test]
fn a_stale_or_cancelled_build_loses_its_sandbox() {
    let (daemon, repo) = (Daemon::start(), app(&HANGING));
    let project = daemon.add(&repo);
    let job = project.job();
    let stale = hang(&job);
    let newer = send(&job, json!([update("hang.txt", ""), update("main.js", "console.log('newer');")]));
    assert_ends(&job, &stale, "stale");
    succeeded(&daemon, &newer);

    let cancelled = hang(&job);
    job.author.post(&format!("/builds/{cancelled}/cancel"), json!({})).ok();
    assert_ends(&job, &cancelled, "cancelled");
    assert_eq!(job.get()["activeBuildId"], newer);
}

#[test]
fn a_build_is_stopped_at_its_time_limit_and_keeps_its_lease_until_then() {
    let daemon = Installation::default().settings("lease_seconds = 3").start(&["up"]);
    let repo = app(&HANGING);
    let project = limited(&daemon, &repo, json!({"build_seconds": 5}));
    let job = project.job();
    let build = send(&job, json!([update("hang.txt", &job.id)]));
    assert_has(&failed(&daemon, &build), &["`limits.build_seconds` (5)"]);
    assert!(!is_running(&job));
}

#[test]
fn a_silent_workers_lease_expires_and_it_comes_back() {
    let daemon = Installation::default().settings("lease_seconds = 3").start(&["up", "--no-worker"]);
    let worker = Process::start(&mut daemon.worker());
    let repo = app(&HANGING);
    let project = daemon.add(&repo);
    let job = project.job();
    let build = hang(&job);
    worker.signal(Signal::SIGSTOP);
    assert_eq!(job.author.finished(&build)["status"], "expired");
    let next = send(&job, json!([update("hang.txt", ""), update("main.js", "console.log('back');")]));
    worker.signal(Signal::SIGCONT);
    assert_ends(&job, &build, "expired");
    succeeded(&daemon, &next);
}

#[test]
fn a_killed_worker_takes_its_sandbox_with_it() {
    let (daemon, repo) = (Daemon::without_worker(), app(&HANGING));
    let mut worker = Process::start(&mut daemon.worker());
    let job = daemon.add(&repo).job();
    let build = hang(&job);
    worker.kill();
    assert_ends(&job, &build, "expired");
}

#[test]
fn the_same_inputs_are_built_once() {
    let daemon = Daemon::start();
    let project = daemon.template();
    let job = project.job();
    let mut logs = Vec::new();
    for (from, to) in [("the train", "the bus"), ("the bus", "the ferry"), ("the ferry", "the bus")] {
        let preview = succeeded(&daemon, &send(&job, json!([edit("src/App.tsx", from, to)])));
        let check = succeeded(&daemon, &text(&job.finished("check")["id"]));
        logs.push([preview, check].map(|log| log.contains("sandbox")));
        assert_has(&job.previewed_code(), &[to]);
    }
    assert_eq!(logs, [[true, true], [true, true], [false, false]]);
}

#[test]
fn a_worker_with_the_wrong_token_says_so_and_stops() {
    let daemon = Daemon::without_worker();
    let reviewer = daemon.token("reviewer", None).token;
    Ran::of(daemon.worker().env("ANTEROOM_TOKEN", reviewer), "").fails("--role worker");
}
