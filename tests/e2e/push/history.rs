//! Pushes among a job's other snapshots: amended, raced, refreshed, rolled back and granted.

use std::os::unix::fs::PermissionsExt;

use super::*;

const MERGE: [&str; 4] = ["pull", "-q", "--no-rebase", "--no-edit"];

#[test]
fn an_amended_commit_is_force_pushed_and_the_earlier_snapshot_stays() {
    let site = Site::new();
    let job = site.project.job();
    let work = Work::of_job(&job);
    let earlier = work.commit(&[("src/b.ts", "earlier\n")]);
    work.push(&[]);
    work.write("src/b.ts", "amended\n");
    work.git(&["commit", "-qa", "--amend", "--no-edit"]);
    work.push(&["--force"]);
    assert_eq!(job.head(), work.head());
    job.author.get(&job.route(&format!("/snapshots/{earlier}"))).ok();
    let other = Work::of_job(&job);
    other.git(&["fetch", "-q", "origin", &earlier]);
    assert_eq!(other.git(&["show", "FETCH_HEAD:src/b.ts"]), "earlier");
    other.push(&["--force", "origin", "FETCH_HEAD:main"]);
    assert_eq!(job.head(), earlier);
}

#[test]
fn a_push_that_races_another_snapshot_overwrites_nothing() {
    let site = Site::new();
    let job = site.project.job();
    let (slow, quick) = (Work::of_job(&job), Work::of_job(&job));
    slow.commit(&[("src/a.ts", "slow\n")]);
    let winner = quick.commit(&[("src/b.ts", "quick\n")]);
    // This hook runs after git has seen the head, and before it sends anything.
    slow.write(".git/hooks/pre-push", format!("#!/bin/sh\ngit -C '{}' push -q\n", quick.path.display()));
    fs::set_permissions(slow.path.join(".git/hooks/pre-push"), PermissionsExt::from_mode(0o755)).unwrap();
    slow.refused(&["push", "--force"], &format!("gained the snapshot {winner}"));
    assert_eq!(job.head(), winner);
    slow.git(&MERGE);
    slow.push(&[]);
    assert_eq!(changed_paths(&job), ["src/a.ts", "src/b.ts"]);
}

#[test]
fn a_clone_pulls_a_refresh_and_resolves_its_conflict_by_a_push() {
    let site = Site::new();
    let job = site.project.job();
    let work = Work::of_job(&job);
    work.commit(&[("src/a.ts", "one\nours\nthree\n")]);
    work.push(&[]);
    site.target.commit(&[("src/a.ts", "one\ntheirs\nthree\n"), ("Makefile", "all: theirs\n")]);
    assert_eq!(job.act("refresh").ok()["conflicts"], json!(["src/a.ts"]));
    work.git(&["pull", "-q", "--ff-only"]);
    assert!(work.read("src/a.ts").contains("<<<<<<<"));
    work.commit(&[("src/a.ts", "one\nboth\nthree\n")]);
    work.push(&[]);
    assert_eq!((&job.get()["conflicts"], changed_paths(&job)), (&json!([]), vec!["src/a.ts".into()]));
    land(&job);
    assert_eq!(
        [site.target.read("src/a.ts"), site.target.read("Makefile")],
        ["one\nboth\nthree\n", "all: theirs\n"]
    );
}

#[test]
fn merging_or_rebasing_onto_the_project_moves_the_base() {
    let site = Site::new();
    for way in ["--no-rebase", "--rebase"] {
        let job = site.project.job();
        let work = Work::of_job(&job);
        work.commit(&[("src/b.ts", way)]);
        work.push(&[]);
        site.target.commit(&[("Makefile", way)]);
        work.git(&["pull", "-q", way, "--no-edit", &signed(&site.url(), &job.author), "main"]);
        work.push(&["--force"]);
        assert_eq!((&job.get()["behind"], changed_paths(&job)), (&json!(false), vec!["src/b.ts".into()]));
    }
}

#[test]
fn a_push_after_a_rollback_never_reverts_the_targets_work() {
    let site = Site::new();
    let job = site.project.job();
    job.patch(json!([update("src/b.ts", "ours\n")])).ok();
    let before_refresh = job.head();
    site.target.commit(&[("docs/guide.md", "theirs\n")]);
    job.act("refresh").ok();
    let unaware = Work::of_job(&job);
    job.author.post(&job.route("/rollback"), json!({"snapshotId": before_refresh})).ok();

    unaware.commit(&[("src/c.ts", "c\n")]);
    unaware.git(&MERGE);
    assert_eq!(unaware.read("docs/guide.md"), "guide\n");
    unaware.refused(&["push"], "merges a rollback");

    let work = Work::of_job(&job);
    work.commit(&[("src/c.ts", "c\n")]);
    work.push(&[]);
    assert_eq!(
        (&job.get()["behind"], changed_paths(&job).join(" ")),
        (&json!(true), "src/b.ts src/c.ts".into())
    );

    work.commit(&[("src/d.ts", "d\n")]);
    job.act("refresh").ok();
    work.git(&MERGE);
    work.push(&[]);
    land(&job);
    assert_eq!([site.target.read("docs/guide.md"), site.target.read("src/d.ts")], ["theirs\n", "d\n"]);
}

#[test]
fn a_grant_passes_to_descendants_for_exactly_its_content() {
    let site = Site::new();
    let job = site.project.job();
    let request = json!({"reason": "A new rule", "operations": [update("Makefile", "all: granted\n")]});
    let grant = text(&job.author.post(&job.route("/grants"), request).ok()["id"]);
    job.reviewer.post(&format!("/grants/{grant}/decision"), json!({"allow": true})).ok();
    let work = Work::of_job(&job);
    work.commit(&[("src/a.ts", "1\n")]);
    work.commit(&[("src/a.ts", "2\n")]);
    work.push(&[]);
    work.refused(
        &["push", &signed(&site.url(), &job.author), "HEAD:refs/for/main"],
        "Makefile: the file is protected",
    );
    work.commit(&[("Makefile", "all: more\n")]);
    work.refused(&["push"], "Makefile: the file is protected");
    land(&job);
    assert_eq!(site.target.read("Makefile"), "all: granted\n");
}

#[test]
fn history_that_does_not_start_from_the_mirror_is_refused() {
    let site = Site::new();
    let url = signed(&site.url(), &site.project.author);
    let source = format!("file://{}", site.target.path.display());
    site.target.commit(&[("src/b.ts", "second\n")]);
    for depth in ["--depth=1", "--depth=9"] {
        let work = Work::empty();
        work.git(&["pull", "-q", depth, &source]);
        work.commit(&[("src/b.ts", "from the target's own clone\n")]);
        let said =
            work.refused(&["push", &url, "HEAD:refs/for/main"], "does not start from the project's mirror");
        assert!(said.contains("git format-patch"));
    }
    assert!(site.jobs().is_empty());
}

#[test]
fn a_clone_that_is_behind_sends_only_its_own_commits() {
    let noise: String = (0..2000).map(|line| sha256(line.to_string())).collect();
    let config = json!({"limits": {"pack_bytes": 10_000}});
    let site = Site::of(Daemon::without_worker(), Repo::new(&[("noise.ts", &noise)]), config);
    let work = site.work();
    site.target.commit(&[("theirs.ts", "")]);
    work.commit(&[("ours.ts", "")]);
    work.push(&["origin", "HEAD:refs/for/main"]);
    let job = &site.jobs()[0];
    assert_eq!((&job.get()["behind"], changed_paths(job)), (&json!(true), vec!["ours.ts".into()]));
}
