//! `kill -9` of the daemon around each of a landing's git commands, with what its user may do before the restart.

mod faults;
mod full_disk;
mod soak;
mod trap;
mod workload;

use std::{env, fs, os::unix::fs::PermissionsExt, path::Path};

use anteroom_tests::*;
use tempfile::TempDir;

use crate::landing::{FILES, assert_landed, change, state};

/// Stands in for git, and counts the steps of its parent: before and after each call, and each line that
/// `update-ref` is given. At the step that the file `fuse` names, it kills that parent, the daemon.
const WRAPPER: &str = r#"#!/bin/sh
here=${0%/*}
PATH=${PATH#*:}
[ -e "$here/fuse" ] || exec git "$@"
step() {
    echo "$1" >>"$here/steps"
    [ "$(wc -l <"$here/steps")" = "$(cat "$here/fuse")" ] || return 0
    kill -9 $PPID
    return 1
}
step "before $*" || exit 1
case "$*" in
*update-ref*) while read -r line && step "$line"; do echo "$line"; done | git "$@" ;;
*) git "$@" ;;
esac
status=$?
step "after $*"
exit $status
"#;

struct Rig {
    daemon: Daemon,
    wrapper: TempDir,
}

impl Rig {
    fn new() -> Self {
        let wrapper = scratch();
        fs::write(wrapper.path().join("git"), WRAPPER).unwrap();
        fs::set_permissions(wrapper.path().join("git"), PermissionsExt::from_mode(0o755)).unwrap();
        let path = format!("{}:{}", wrapper.path().display(), env::var("PATH").unwrap());
        Self { daemon: Installation::default().env("PATH", path).start(&["up", "--no-worker"]), wrapper }
    }

    /// For each step in turn: approves a new job, has the daemon killed there, and calls `then`, which must
    /// restart it. Gives the number of steps.
    fn kill_at_every_step(mut self, mut then: impl FnMut(&mut Daemon, &Job, &Repo)) -> usize {
        let [fuse, steps] = ["fuse", "steps"].map(|name| self.wrapper.path().join(name));
        for step in 1.. {
            let repo = Repo::new(&FILES);
            repo.write("docs/d.md", "unstaged");
            let job = self.daemon.add(&repo).job().submit(change());
            // A file that is older than the index says makes the landing refresh the index.
            let touched = fs::File::open(repo.path.join("src/a.ts")).unwrap();
            touched.set_modified(std::time::UNIX_EPOCH).unwrap();
            let request =
                job.reviewer.request(reqwest::Method::POST, &job.route("/approve")).json(&job.approval());
            fs::write(&steps, "").unwrap();
            fs::write(&fuse, step.to_string()).unwrap();
            let answer = request.send();
            fs::remove_file(&fuse).unwrap();
            if let Ok(answer) = answer {
                assert_eq!(answer.status(), 200);
                return step - 1;
            }
            eprintln!("Killed at {}", fs::read_to_string(&steps).unwrap().lines().nth(step - 1).unwrap());
            then(&mut self.daemon, &job, &repo);
            assert_eq!(leftovers(&repo.path.join(".git")), [""; 0]);
            repo.git(&["fsck", "--strict"]);
        }
        unreachable!()
    }
}

/// Text that does not compress below half.
pub fn noise(seed: &str, bytes: usize) -> String {
    (0..bytes / 64).map(|part| sha256(format!("{seed} {part}"))).collect()
}

fn leftovers(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(Result::unwrap);
    let names =
        entries.flat_map(|entry| leftovers(&entry.path()).into_iter().chain(entry.file_name().into_string()));
    names.filter(|name| name.ends_with(".lock") || name.starts_with("anteroom")).collect()
}

/// The daemon's git outlives it for a moment.
fn wait_for_git(repo: &Repo) {
    let is_unlocked = || !leftovers(&repo.path.join(".git")).iter().any(|name| name.ends_with(".lock"));
    eventually("git to let go of its locks", || is_unlocked().then_some(()));
}

#[test]
fn after_a_kill_at_any_step_the_job_is_applied_or_nothing_changed() {
    let mut rolled_forward = 0;
    let steps = Rig::new().kill_at_every_step(|daemon, job, repo| {
        daemon.restart();
        if job.stage() == "applied" {
            rolled_forward += 1;
        } else {
            assert_eq!(repo.git(&["rev-list", "--count", "main"]), "1");
            assert_eq!(repo.git(&["status", "--porcelain"]), " M docs/d.md");
            job.approve().ok();
        }
        assert_landed(job, repo);
        assert_eq!(
            (repo.git(&["rev-list", "--count", "main"]), repo.read("docs/d.md")),
            ("2".into(), "unstaged".into())
        );
    });
    assert!(rolled_forward >= 10 && steps > rolled_forward, "{rolled_forward} of {steps}");
}

#[test]
fn a_commit_between_the_kill_and_the_restart_is_never_touched() {
    let (mut applied, mut reported) = (0, 0);
    Rig::new().kill_at_every_step(|daemon, job, repo| {
        wait_for_git(repo);
        let had_landed = repo.git(&["rev-list", "--count", "main"]) == "2";
        let was_journalled = !leftovers(&repo.path.join(".git")).is_empty();
        repo.commit(&[("src/a.ts", "mine")]);
        let before = state(repo);
        daemon.restart();
        assert_eq!(state(repo), before);
        if had_landed {
            assert_eq!(job.get()["landedCommit"], repo.git(&["rev-parse", "main^"]));
            applied += 1;
        } else {
            assert_eq!(
                job.get()["notice"].as_str().is_some_and(|notice| notice.contains("moved")),
                was_journalled
            );
            reported += usize::from(was_journalled);
            job.approve().refused(409, "target_changed");
        }
    });
    assert!(applied > 0 && reported > 0, "{applied} applied, {reported} reported");
}

#[test]
fn an_edit_between_the_kill_and_the_restart_is_never_replaced() {
    Rig::new().kill_at_every_step(|daemon, job, repo| {
        wait_for_git(repo);
        repo.write("src/a.ts", "mine");
        daemon.restart();
        assert_eq!(repo.git(&["status", "--porcelain"]), " M docs/d.md\n M src/a.ts");
        assert_eq!(repo.read("src/a.ts"), "mine");
        assert_eq!(repo.path.join("src/new/n.ts").exists(), job.stage() == "applied");
    });
}
