//! SIGTERM lets running work finish, and starts no more.

use super::*;

/// Another job of the same project, with a build that nobody may take.
fn queue_another(daemon: &Daemon) -> (Job, String) {
    let job = daemon.staff(daemon.admin.get("/projects/app").ok()).job();
    let build = send(&job, json!([update("page.txt", "queued")]));
    (job, build)
}

#[test]
fn a_daemon_finishes_its_builds_and_leaves_the_queue_to_the_next() {
    let mut daemon = Installation::default().settings("drain_seconds = 600").start(&["up"]);
    let (_repo, job) = paced_job(&daemon);
    let running = begin(&job);
    daemon.process.signal(Signal::SIGTERM);
    daemon.await_log("draining", 1);
    // No standby can take over yet, and workers must still reach this one.
    assert_eq!(Reply::to(daemon.admin.at(reqwest::Method::GET, "/readyz")).status, 200);
    let (other, queued) = queue_another(&daemon);
    release(&job);
    assert_eq!(exit_code(&mut daemon.process), Some(0));

    let mut next = daemon.standby(|up| up.arg("--no-worker"));
    daemon.follow(&mut next);
    assert_eq!(
        [&build(&job, &running)["status"], &build(&other, &queued)["status"]],
        ["succeeded", "queued"]
    );
}

#[test]
fn a_daemon_waits_no_longer_than_its_limit_or_a_second_signal() {
    for (seconds, signals) in [(1, 1), (600, 2)] {
        let mut daemon =
            Installation::default().settings(&format!("drain_seconds = {seconds}")).start(&["up"]);
        let (_repo, job) = paced_job(&daemon);
        let running = begin(&job);
        for _ in 0..signals {
            daemon.process.signal(Signal::SIGTERM);
            daemon.await_log("draining", 1);
        }
        assert_eq!(exit_code(&mut daemon.process), Some(0));
        eventually("the sandbox to end", || paced_process(&job).is_none().then_some(()));
        daemon.restart();
        assert_eq!(build(&job, &running)["status"], "expired");
        release(&job);
        assert_eq!(job.finished("preview")["status"], "succeeded");
    }
}

#[test]
fn a_worker_finishes_its_builds_and_takes_no_more() {
    let daemon = Daemon::without_worker();
    let mut worker = Process::start(&mut daemon.worker());
    let (_repo, job) = paced_job(&daemon);
    let running = begin(&job);
    worker.signal(Signal::SIGTERM);
    daemon.await_log("draining", 1);
    let (other, queued) = queue_another(&daemon);
    release(&job);
    assert_eq!(exit_code(&mut worker), Some(0));
    assert_eq!(
        [&build(&job, &running)["status"], &build(&other, &queued)["status"]],
        ["succeeded", "queued"]
    );
}
