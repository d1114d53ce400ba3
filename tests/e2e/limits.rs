//! Every limit, at its value and just past it, and what it costs the daemon to get there.

mod agent;
mod builds;
mod changes;
mod clients;
mod openapi;
mod packs;
mod site;
mod times;

use std::{fs, process::Command};

use anteroom_tests::*;

const MIB: usize = 1 << 20;
const CAP: usize = 512 * MIB;
/// What buffers and caches may take while something far larger passes through.
const STREAMING: usize = 48 * MIB;

/// A daemon with these settings, and a job whose static preview shows `files`.
fn previewed(settings: &str, files: &[(&str, &str)]) -> (Daemon, Repo, Job) {
    let daemon = Installation::default().settings(settings).start(&["up"]);
    let repo = Repo::new(&[&[("index.html", "")], files].concat());
    let job = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": "static"}})).job();
    job.patch(json!([update("index.html", "<p>New")])).ok();
    assert_eq!(job.finished("preview")["status"], "succeeded");
    (daemon, repo, job)
}

fn bearer(api: &Api) -> String {
    format!("Authorization: Bearer {}", api.token)
}

fn link(job: &Job) -> reqwest::Url {
    text(&job.act("preview").ok()["url"]).parse().unwrap()
}

/// The gateway's own answer to a link.
fn trade(link: &reqwest::Url) -> Reply {
    Reply::to(http().redirect(reqwest::redirect::Policy::none()).build().unwrap().get(link.clone()))
}

/// The `Host` and `Cookie` headers that open the job's preview.
fn visit(job: &Job) -> [String; 2] {
    let link = link(job);
    let traded = trade(&link);
    [
        format!("Host: {}", link.authority()),
        format!("Cookie: {}", traded.header("set-cookie").split(';').next().unwrap()),
    ]
}

/// A daemon that the kernel stops at `CAP`. Its worker is started apart, as sandboxes have limits of their own.
fn capped() -> Daemon {
    cap(Installation::default())
}

fn cap(installation: Installation) -> Daemon {
    let daemon = installation.start(&["up", "--no-worker"]);
    let pid = daemon.process.0.id();
    Ran::of(Command::new("prlimit").arg(format!("--pid={pid}")).arg(format!("--data={CAP}")), "").ok();
    daemon
}

/// Runs `work`, and asserts that the process's memory never rises by more than `most` bytes meanwhile.
#[track_caller]
fn within<T>(most: usize, process: &Process, work: impl FnOnce() -> T) -> T {
    let folder = format!("/proc/{}", process.0.id());
    let peak = || {
        let status = fs::read_to_string(format!("{folder}/status")).unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        kib.unwrap().parse::<usize>().unwrap() << 10
    };
    // This resets the peak to the present.
    fs::write(format!("{folder}/clear_refs"), "5").unwrap();
    let before = peak();
    let result = work();
    let rise = peak().saturating_sub(before);
    assert!(rise <= most, "memory rose by {} MiB", rise / MIB);
    result
}

#[track_caller]
fn names(text: impl ToString, key: &str) {
    let text = text.to_string();
    assert!(text.contains(key), "{key} is not in {text:.2000}");
}
