//! Pushes that open and advance jobs, and those that are turned away.

use std::os::unix::fs::PermissionsExt;

use super::*;

const FOR_MAIN: [&str; 3] = ["push", "origin", "HEAD:refs/for/main"];

fn with<'a>(options: &[&'a str]) -> Vec<&'a str> {
    FOR_MAIN.into_iter().chain(options.iter().flat_map(|option| ["-o", option])).collect()
}

#[test]
fn an_ordinary_user_does_the_whole_job_with_git() {
    let (daemon, target) =
        (Installation::default().unprivileged().start(&["up", "--no-worker"]), Repo::new(&FILES));
    daemon.give(&target.path);
    let site = Site::of(daemon, target, json!({}));
    let work = site.work();
    work.write("src/café menu.ts", "menu\r\n");
    work.git(&["add", "."]);
    work.git(&["commit", "-q", "-m", "Add the menu\n\nPeople asked for it."]);
    let said = work.push(&FOR_MAIN[1..]);
    let job = &site.jobs()[0];
    let shown = job.get();
    for link in ["reviewUrl", "gitUrl"] {
        assert!(
            said.lines().any(|line| line.starts_with("remote: ") && line.contains(&text(&shown[link]))),
            "{said}"
        );
    }
    assert_eq!(
        (job.head(), text(&shown["requirement"])),
        (work.head(), "Add the menu\n\nPeople asked for it.".into())
    );

    let work = Work::of_job(job);
    let commits = [work.commit(&[("src/b.ts", "1\n")]), work.commit(&[("src/b.ts", "2\n")])];
    work.push(&["-o", "submit"]);
    let timeline = job.author.items(&job.route("/snapshots"));
    assert_eq!(Vec::from_iter(timeline[2..].iter().map(|row| text(&row["snapshotId"]))), commits);
    assert_eq!(changed_paths(job), ["src/b.ts", "src/café menu.ts"]);

    work.commit(&[("src/b.ts", "after the review\n")]);
    work.refused(&["push"], "awaiting_human_approval");
    job.approve().ok();
    work.refused(&["push"], "applied");
    assert_eq!([site.target.read("src/b.ts"), site.target.read(".env")], ["2\n", SECRET]);
    site.target.git(&["fsck", "--strict"]);
}

#[test]
fn sha256_and_empty_targets_take_pushes() {
    let daemon = Daemon::without_worker();
    for (options, files) in [(&["--object-format=sha256"][..], &FILES[..]), (&[], &[])] {
        let target = Repo::init(options);
        files.chunks(FILES.len()).for_each(|files| drop(target.commit(files)));
        let job = daemon.add(&target).job();
        let work = Work::of_job(&job);
        work.commit(&[("src/new.ts", "new\n")]);
        work.push(&[]);
        land(&job);
        assert_eq!(target.read("src/new.ts"), "new\n");
        target.git(&["fsck", "--strict"]);
    }
}

#[test]
fn a_topic_keeps_to_one_job_and_drops_nothing_unseen() {
    let site = Site::new();
    let work = site.work();
    work.commit(&[("src/b.ts", "first\n")]);
    work.push(&with(&["topic=menu", "scope=src"])[1..]);
    let job = &site.jobs()[0];
    assert_eq!(job.get()["confirmation"], "APPLY src");
    work.git(&["commit", "-q", "--amend", "-m", "Amended"]);
    assert!(work.push(&with(&["topic=menu"])[1..]).contains("in place of snapshot"));
    assert!(work.push(&with(&["topic=menu"])[1..]).contains("has this commit already"));
    assert_eq!(job.head(), work.head());

    job.patch(json!([create("src/c.ts", "by REST\n")])).ok();
    work.commit(&[("src/b.ts", "second\n")]);
    work.refused(&with(&["topic=menu"]), "would leave out");
    work.git(&["pull", "-q", "--no-rebase", "--no-edit", &signed(&job_url(job), &job.author), "main"]);
    work.refused(&with(&["topic=menu", "scope=docs"]), "has the scope");
    work.push(&with(&["topic=menu", "submit"])[1..]);
    assert_eq!((site.jobs().len(), job.stage()), (1, "awaiting_human_approval".into()));
    assert_eq!(changed_paths(job), ["src/b.ts", "src/c.ts"]);

    let colleague = site.daemon.token("author", Some("app"));
    assert!(
        work.push(&[&signed(&site.url(), &colleague), FOR_MAIN[2], "-o", "topic=menu"])
            .contains("Opened job")
    );
    job.act("discard").ok();
    assert!(work.push(&with(&["topic=menu"])[1..]).contains("Opened job"));
}

#[test]
fn a_push_is_kept_when_only_its_request_for_approval_fails() {
    let site = Site::new();
    let work = site.work();
    work.commit(&[("src/b.ts", "<<<<<<< ours\n")]);
    assert!(work.push(&with(&["submit"])[1..]).contains("src/b.ts: line 1 is a conflict marker"));
    assert_eq!((site.jobs()[0].head(), site.jobs()[0].stage()), (work.head(), "failed".into()));
}

#[test]
fn other_refs_and_options_are_refused_with_the_remedy() {
    let site = Site::new();
    let (work, job) = (site.work(), site.project.job());
    work.refused(&FOR_MAIN, "no new commit");
    work.commit(&[("docs/guide.md", "new\n")]);
    work.git(&["tag", "v1"]);
    assert!(work.refused(&["push"], "not to refs/heads/main").contains("git push origin HEAD:refs/for/main"));
    work.refused(&["push", "origin", "HEAD:refs/for/other"], "not to refs/for/other");
    work.refused(&["push", "origin", "HEAD:refs/for/main", "v1"], "no tag can be pushed");
    work.refused(&with(&["wip"]), "no push option \"wip\"");
    work.refused(&with(&["topic="]), "cannot be a topic");
    work.refused(&with(&["scope=../up"]), "cannot be a scope");
    work.refused(&with(&["scope=src"]), "docs/guide.md: the path is outside the job's scope");
    work.commit(&[("nowhere/a.ts", "")]);
    work.git(&["rebase", "-q", "--onto", "HEAD~2", "HEAD~1"]);
    work.refused(&with(&["scope=nowhere"]), "no visible folder");

    let url = signed(&job_url(&job), &job.author);
    work.refused(&["push", &url, ":main"], "cannot be deleted");
    work.refused(&["push", &url, "HEAD:feature"], "not to refs/heads/feature");
    work.refused(&["push", &url, "main", "-o", "scope=src"], "no push option");
    assert_eq!((site.jobs().len(), changed_paths(&job).len()), (1, 0));
}

#[test]
fn a_secret_that_a_later_commit_removes_is_refused_and_no_object_is_kept() {
    let site = Site::new();
    let (work, job) = (site.work(), site.project.job());
    let first = work.commit(&[(".env", "KEY=1\n")]);
    work.git(&["rm", "-q", ".env"]);
    work.commit(&[("Makefile", "all: more\n"), ("src/b.ts", "fine\n")]);
    let before = site.kept();
    for arguments in [FOR_MAIN, ["push", &signed(&job_url(&job), &job.author), "main"]] {
        let said = work.refused(&arguments, ".env: files with such a name are hidden");
        assert!(said.contains(&format!("since commit {first:.12}")), "{said}");
        assert!(said.contains("remote:   Makefile: the file is protected"), "{said}");
    }
    assert_eq!((site.kept(), site.jobs().len()), (before, 1));
    let trail = site.daemon.admin.items("/audit?limit=1000");
    let refusals =
        trail.iter().filter(|event| event["action"] == "git_push" && event["refusal"] == "policy_violation");
    assert_eq!(refusals.filter(|event| text(&event["detail"]).contains(".env")).count(), 2);
}

#[test]
fn nothing_is_accepted_if_the_hook_does_not_run_and_a_killed_daemon_leaves_nothing() {
    let mut site = Site::new();
    let (work, before) = (site.work(), site.kept());
    work.commit(&[("src/b.ts", "new\n")]);
    let hook = site.daemon.data.join("pushes/hooks/pre-receive");
    fs::set_permissions(&hook, PermissionsExt::from_mode(0o600)).unwrap();
    assert!(!work.refused(&FOR_MAIN, "the daemon failed").contains("anteroom-test-"));
    assert!(site.daemon.log().contains("did not run the hook"));

    let ended = site.daemon.folder.path().join("git-ended");
    let kill = format!("kill -9 {} $PPID; touch '{}'", site.daemon.process.0.id(), ended.display());
    fs::write(&hook, format!("#!/bin/sh\n{kill}\n")).unwrap();
    fs::set_permissions(&hook, PermissionsExt::from_mode(0o700)).unwrap();
    assert_ne!(work.run(&FOR_MAIN, "").code, Some(0));
    eventually("git to end", || ended.exists().then_some(()));
    assert_ne!(site.kept(), before);
    site.daemon.restart();
    assert_eq!((site.kept(), site.jobs().len()), (before, 0));

    let url = text(&site.project.author.get("/projects/app").ok()["gitUrl"]);
    work.push(&[&signed(&url, &site.project.author), FOR_MAIN[2]]);
    site.daemon.restart();
    assert_eq!(Work::of_job(&site.jobs()[0]).read("src/b.ts"), "new\n");
}
