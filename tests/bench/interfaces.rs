//! Rows for the other ways in and for reading, on the repository of 6,000 files. The peer is git in a checkout.

use std::sync::LazyLock;

use anteroom_tests::*;
use reqwest::{Method, blocking::Client};

use crate::{
    Rounds,
    repository::{commit, edited, large},
    time,
};

static CLIENT: LazyLock<Client> = LazyLock::new(|| http().build().unwrap());

pub fn create_by_command(daemon: &Daemon) -> Rounds {
    let (repo, worktrees) = (large(), scratch());
    daemon.add(&repo);
    Rounds::of(10, |round| {
        let worktree = worktrees.path().join(round.to_string());
        nix::unistd::sync();
        let ours = time(|| daemon.run(&["job", "new", "Improve the app"]).ok());
        (ours, time(|| repo.git(&["worktree", "add", "-q", worktree.to_str().unwrap()])))
    })
}

pub fn patch_by_command(daemon: &Daemon) -> Rounds {
    let (repo, twin) = (large(), large());
    let job = daemon.add(&repo).job();
    Rounds::of(40, |round| {
        let (path, content) = edited(round);
        twin.write(&path, &content);
        let diff = twin.git(&["diff"]) + "\n";
        let ours = time(|| Ran::of(&mut daemon.command(&["job", "patch", &job.id]), diff).ok());
        (ours, time(|| commit(&twin, &path, &content)))
    })
}

pub fn patch_by_tool(daemon: &Daemon) -> Rounds {
    let (repo, twin) = (large(), large());
    let job = daemon.add(&repo).job();
    Rounds::of(40, |round| {
        let (path, content) = edited(round);
        let arguments = json!({"summary": "A change", "operations": [update(&path, &content)]});
        (time(|| call(daemon, &job, "apply_patch", arguments)), time(|| commit(&twin, &path, &content)))
    })
}

pub fn large_patch(daemon: &Daemon) -> Rounds {
    let (repo, twin) = (large(), large());
    let project = daemon.add(&repo);
    Rounds::of(5, |round| {
        let (job, edits) = (project.job(), Vec::from_iter((round * 1000..).take(1000).map(edited)));
        let operations = edits.iter().map(|(path, content)| update(path, content)).collect();
        let by_hand = || {
            edits.iter().for_each(|(path, content)| twin.write(path, content));
            twin.git(&["commit", "-qam", "A change"])
        };
        (time(|| job.patch(operations).ok()), time(by_hand))
    })
}

pub fn read_by_tool(daemon: &Daemon) -> Rounds {
    reading(
        daemon,
        |job, round| call(daemon, job, "read_file", json!({"path": edited(round).0})),
        |round| format!("show HEAD:{}", edited(round).0),
    )
}

/// One file has the word, and both read all of them.
pub fn search_by_tool(daemon: &Daemon) -> Rounds {
    let word = |round| edited(round).1.split('"').nth(1).unwrap().to_owned();
    reading(
        daemon,
        |job, round| call(daemon, job, "search_files", json!({"q": word(round)})),
        |round| format!("grep -F {} HEAD", word(round)),
    )
}

/// Each file is listed with its SHA-256, so the peer reads each file too.
pub fn list(daemon: &Daemon) -> Rounds {
    let fetch = |job: &Job, _| {
        let route = job.route(&format!("/snapshots/{}", job.head()));
        job.author.request(Method::GET, &route).send().unwrap().error_for_status().unwrap().bytes().unwrap();
    };
    reading(daemon, fetch, |_| "archive HEAD".into())
}

pub fn check_out(daemon: &Daemon) -> Rounds {
    let (repo, worktrees) = (large(), scratch());
    let job = daemon.add(&repo).job();
    Rounds::of(5, |round| {
        let [ours, theirs] =
            ["ours", "theirs"].map(|side| format!("{}/{side}-{round}", worktrees.path().display()));
        let ours = time(|| daemon.run(&["job", "checkout", &job.id, &ours]).ok());
        (ours, time(|| repo.git(&["clone", "-q", "--no-local", ".", &theirs])))
    })
}

pub fn roll_back(daemon: &Daemon) -> Rounds {
    let (repo, twin) = (large(), large());
    let job = daemon.add(&repo).job();
    Rounds::of(30, |round| {
        let ((path, content), before) = (edited(round), json!({"snapshotId": job.head()}));
        job.patch(json!([update(&path, &content)])).ok();
        commit(&twin, &path, &content);
        let ours = time(|| job.author.post(&job.route("/rollback"), before).ok());
        (ours, time(|| twin.git(&["revert", "--no-edit", "HEAD"])))
    })
}

fn reading(daemon: &Daemon, ours: impl Fn(&Job, usize), git: impl Fn(usize) -> String) -> Rounds {
    let repo = large();
    let job = daemon.add(&repo).job();
    Rounds::of(20, |round| {
        (time(|| ours(&job, round)), time(|| repo.git(&Vec::from_iter(git(round).split(' ')))))
    })
}

fn call(daemon: &Daemon, job: &Job, tool: &str, mut arguments: Value) {
    arguments["jobId"] = json!(job.id);
    let params = json!({"name": tool, "arguments": arguments});
    let request = CLIENT.post(format!("{}/mcp", daemon.url)).bearer_auth(&job.author.token);
    let request = request.header("Accept", "application/json, text/event-stream");
    let reply = Reply::to(
        request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})),
    );
    assert!(reply.text().contains(r#""isError":false"#), "{}", reply.text());
}
