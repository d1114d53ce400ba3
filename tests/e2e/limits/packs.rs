//! The default limits of a push, and packs on their way in and out.

use std::io::{Read, Write};

use super::*;

fn url(git_url: &Value, caller: &Api) -> String {
    text(git_url).replacen("://", &format!("://anyone:{}@", caller.token), 1)
}

fn clone(job: &Job) -> Repo {
    let work = Repo::init(&[]);
    fs::remove_dir_all(work.path.join(".git")).unwrap();
    work.git(&["clone", "-q", "-c", "http.proxy=", &url(&job.get()["gitUrl"], &job.author), "."]);
    work
}

/// Commits so many files of 4 MiB, each made by `content`.
fn commit_files(work: &Repo, count: usize, compression: u8, content: impl Fn(usize) -> Vec<u8>) {
    work.git(&["config", "core.compression", &compression.to_string()]);
    work.git(&["config", "pack.window", "0"]);
    (0..count).for_each(|at| work.write(&format!("{at}.png"), content(at)));
    work.git(&["add", "."]);
    work.git(&["commit", "-qm", "Add large files"]);
}

fn noise(_: usize) -> Vec<u8> {
    let mut bytes = vec![0; 4 * MIB];
    fs::File::open("/dev/urandom").unwrap().read_exact(&mut bytes).unwrap();
    bytes
}

#[track_caller]
fn refused(work: &Repo, key: &str) {
    let pushed = Ran::of(work.command().arg("push"), "");
    assert_ne!(pushed.code, Some(0));
    names(pushed.stderr, key);
    work.git(&["reset", "-q", "--hard", "origin/main"]);
}

#[test]
fn a_push_is_refused_just_past_each_limit() {
    let (daemon, repo) = (capped(), Repo::new(&[("a.ts", "")]));
    let work = clone(&daemon.add(&repo).job());
    commit_files(&work, 16, 0, noise);
    within(STREAMING, &daemon.process, || refused(&work, "limits.pack_bytes"));
    commit_files(&work, 64, 1, |at| vec![at as u8; 4 * MIB]);
    within(STREAMING, &daemon.process, || refused(&work, "limits.unpacked_bytes"));

    let commit = |at| {
        let parent = if at == 0 { "from refs/heads/main^0\n" } else { "" };
        format!(
            "commit refs/heads/main\ncommitter T <t@example.com> 1 +0000\ndata 1\nx\n{parent}M 644 inline a.ts\ndata 3\n{at:03}\n"
        )
    };
    Ran::of(work.command().arg("fast-import"), (0..501).map(commit).collect::<String>()).ok();
    let allowed = work.git(&["rev-parse", "HEAD~1"]);
    within(STREAMING, &daemon.process, || refused(&work, "limits.push_commits"));
    within(STREAMING, &daemon.process, || work.git(&["push", "-q", "origin", &format!("{allowed}:main")]));
}

#[test]
fn a_pack_near_its_limit_streams_in_and_out() {
    let (daemon, repo) = (capped(), Repo::new(&[("a.ts", "")]));
    let job = daemon.add(&repo).job();
    let work = clone(&job);
    commit_files(&work, 15, 0, noise);
    within(STREAMING, &daemon.process, || work.git(&["push", "-q"]));
    assert_eq!(within(STREAMING, &daemon.process, || clone(&job)).tip(), work.tip());
}

#[test]
fn fetches_past_their_limit_wait_and_one_token_cannot_take_every_place() {
    let daemon = Installation::default().settings("concurrent_fetches = 2").start(&["up", "--no-worker"]);
    let repo = Repo::init(&[]);
    commit_files(&repo, 4, 0, noise);
    let project = daemon.add(&repo);
    let list = |caller: &Api| {
        let mut git = repo.command();
        git.args(["-c", "http.proxy=", "ls-remote", &url(&project.json["gitUrl"], caller)]);
        git
    };
    let wants = format!("0032want {:.40}\n00000009done\n", Ran::of(&mut list(&project.author), "").ok());
    // It reads nothing, so its git process stays.
    let fetch = |caller: &Api| {
        let length = format!("Content-Length: {}", wants.len());
        let headers = [&bearer(caller), &length, "Content-Type: application/x-git-upload-pack-request"];
        let mut wire = Wire::to(&daemon.url).ask("POST /git/projects/app.git/git-upload-pack", &headers);
        wire.0.write_all(wants.as_bytes()).unwrap();
        wire
    };
    let mut first = fetch(&project.author);
    first.head();
    let _same_token = fetch(&project.author);
    let mut other_token = fetch(&project.reviewer);
    other_token.head();

    let mut waiting = Process::start(list(&daemon.admin).stdout(std::process::Stdio::null()));
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert!(waiting.0.try_wait().unwrap().is_none());
    assert_eq!(daemon.metric("anteroom_fetches"), 2.0);
    drop(other_token);
    assert!(waiting.0.wait().unwrap().success());
}
