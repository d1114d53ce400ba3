//! Rows that are about git: a repository of 6,000 source files, and a twin of it for the peer.

use anteroom_tests::*;
use reqwest::Method;

use crate::{Rounds, time};

pub const FILES: usize = 6000;

pub fn create_job(daemon: &Daemon) -> Rounds {
    let (repo, twin, worktrees) = (large(), large(), scratch());
    let project = daemon.add(&repo);
    Rounds::of(20, |round| {
        let worktree = worktrees.path().join(round.to_string());
        // The peer leaves 6,000 files unwritten, and the next sync on this disk would pay for them.
        nix::unistd::sync();
        (time(|| project.job()), time(|| twin.git(&["worktree", "add", "-q", worktree.to_str().unwrap()])))
    })
}

pub fn patch(daemon: &Daemon) -> Rounds {
    let (repo, twin) = (large(), large());
    let job = daemon.add(&repo).job();
    Rounds::of(100, |round| {
        let (path, content) = edited(round);
        (time(|| job.patch(json!([update(&path, &content)])).ok()), time(|| commit(&twin, &path, &content)))
    })
}

pub fn landing(daemon: &Daemon) -> Rounds {
    let (repo, twin) = (large(), large());
    let project = daemon.add(&repo);
    Rounds::of(40, |round| {
        let (path, content) = edited(round);
        let job = project.job().submit(json!([update(&path, &content)]));
        let approval = job.approval();
        twin.git(&["switch", "-q", "-C", "change"]);
        commit(&twin, &path, &content);
        twin.git(&["switch", "-q", "main"]);
        let ours = time(|| job.reviewer.post(&job.route("/approve"), approval).ok());
        (ours, time(|| twin.git(&["merge", "-q", "--ff-only", "change"])))
    })
}

pub fn refresh(daemon: &Daemon) -> Rounds {
    let (repo, twin) = (large(), large());
    let job = daemon.add(&repo).job();
    job.patch(json!([create("mine.ts", "")])).ok();
    twin.git(&["switch", "-q", "-c", "change"]);
    commit(&twin, "mine.ts", "");
    Rounds::of(30, |round| {
        let (path, content) = edited(round);
        commit(&repo, &path, &content);
        twin.git(&["switch", "-q", "main"]);
        commit(&twin, &path, &content);
        twin.git(&["switch", "-q", "change"]);
        (time(|| job.act("refresh").ok()), time(|| twin.git(&["merge", "-q", "--no-edit", "main"])))
    })
}

pub fn diff(daemon: &Daemon) -> Rounds {
    let (repo, twin) = (large(), large());
    let job = daemon.add(&repo).job();
    let edits: Vec<_> = (0..100).map(edited).collect();
    job.patch(edits.iter().map(|(path, content)| update(path, content)).collect()).ok();
    edits.iter().for_each(|(path, content)| twin.write(path, content));
    twin.git(&["commit", "-qam", "A change"]);
    let export = || job.author.request(Method::GET, &job.route("/diff")).header("Accept", "text/x-diff");
    Rounds::of(40, |_| (time(|| Reply::to(export()).ok()), time(|| twin.git(&["diff", "HEAD~", "HEAD"]))))
}

pub fn first_mirror(daemon: &Daemon) -> Rounds {
    let (repo, clones) = (large(), scratch());
    let url = format!("file://{}", repo.path.display());
    Rounds::of(10, |round| {
        let (name, clone) = (format!("app-{round}"), clones.path().join(round.to_string()));
        let ours = time(|| daemon.admin.post("/projects", json!({"name": name, "repo": repo.path})).ok());
        (ours, time(|| repo.git(&["clone", "-q", "--bare", "--depth", "1", &url, clone.to_str().unwrap()])))
    })
}

pub fn large() -> Repo {
    with_files(FILES)
}

/// Packed, as a clone is, and set to sync what Anteroom syncs.
pub fn with_files(count: usize) -> Repo {
    let repo = Repo::init(&[]);
    (0..count).for_each(|file| repo.write(&path(file), source(file)));
    // Git reads again any file that is not older than the index.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    repo.git(&["add", "."]);
    repo.git(&["commit", "-q", "-m", "Add the source"]);
    repo.git(&["repack", "-adq"]);
    repo.git(&["config", "core.fsync", "all"]);
    nix::unistd::sync();
    repo
}

/// Twenty to a folder, however many there are.
fn path(file: usize) -> String {
    format!("src/area{}/part{}/file{file}.ts", file / FILES * 20 + file % 20, file / 20 % 15)
}

fn source(file: usize) -> String {
    (0..30)
        .map(|line| format!("export const value{line} = \"{:.40}\";\n", sha256(format!("{file} {line}"))))
        .collect()
}

pub fn edited(round: usize) -> (String, String) {
    let file = round * 997 % FILES;
    (path(file), format!("{}// Edit {round}\n", source(file)))
}

pub fn commit(repo: &Repo, path: &str, content: &str) {
    repo.write(path, content);
    repo.git(&["add", path]);
    repo.git(&["commit", "-q", "-m", "A change"]);
}
