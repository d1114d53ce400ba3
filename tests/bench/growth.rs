//! Rows whose peer is Anteroom itself: the same work with ten times the files, or after much other work.

use std::time::Duration;

use anteroom_tests::*;

use crate::{
    Rounds,
    repository::{FILES, edited, large, with_files},
    time,
};

const OPEN_JOBS: usize = 10_000;
const SNAPSHOTS: usize = 1000;

pub fn create_among_files(daemon: &Daemon) -> Rounds {
    let (grown, repo) = (with_files(10 * FILES), large());
    creating(&daemon.add(&grown), &daemon.add(&repo))
}

pub fn patch_among_files(daemon: &Daemon) -> Rounds {
    let (grown, repo) = (with_files(10 * FILES), large());
    patching(&daemon.add(&grown).job(), &daemon.add(&repo).job())
}

pub fn create_among_jobs(daemon: &Daemon) -> Rounds {
    let (repo, fresh) = (large(), Daemon::start());
    creating(&crowded(daemon, &repo), &fresh.add(&repo))
}

pub fn patch_among_jobs(daemon: &Daemon) -> Rounds {
    let (repo, fresh) = (large(), Daemon::start());
    patching(&crowded(daemon, &repo).job(), &fresh.add(&repo).job())
}

/// Each snapshot changed another file, so the gate has that many to judge.
pub fn patch_after_snapshots(daemon: &Daemon) -> Rounds {
    let repo = large();
    let project = daemon.add(&repo);
    let grown = project.job();
    (0..SNAPSHOTS).for_each(|snapshot| _ = patch(&grown, 1000 + snapshot));
    patching(&grown, &project.job())
}

/// One author holds all the jobs.
fn crowded(daemon: &Daemon, repo: &Repo) -> Project {
    let project =
        daemon.add_with(json!({"repo": repo.path, "config": {"limits": {"open_jobs": 2 * OPEN_JOBS}}}));
    (0..OPEN_JOBS).for_each(|round| _ = patch(&project.job(), round));
    project
}

fn creating(grown: &Project, usual: &Project) -> Rounds {
    nix::unistd::sync();
    Rounds::of(100, |_| (time(|| grown.job()), time(|| usual.job())))
}

fn patching(grown: &Job, usual: &Job) -> Rounds {
    nix::unistd::sync();
    Rounds::of(100, |round| (patch(grown, round), patch(usual, round)))
}

fn patch(job: &Job, round: usize) -> Duration {
    let (path, content) = edited(round);
    time(|| job.patch(json!([update(&path, &content)])).ok())
}
