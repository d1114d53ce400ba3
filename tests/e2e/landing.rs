//! Landing on a repository that its user goes on working in.

use std::{fs, sync::Barrier, thread};

use anteroom_tests::*;

pub const FILES: [(&str, &str); 4] =
    [("src/a.ts", "a\n"), ("src/b.ts", "b\n"), ("docs/c.md", "c\n"), ("docs/d.md", "d\n")];

pub fn change() -> Value {
    json!([update("src/a.ts", "new a\n"), delete("src/b.ts"), create("src/new/n.ts", "new n\n")])
}

/// The branch, the index, and every file that differs from it.
pub fn state(repo: &Repo) -> [String; 4] {
    let others = repo.git(&["ls-files", "--others"]);
    let others = others.lines().map(|path| format!("{path}: {}", repo.read(path))).collect();
    [repo.tip(), repo.git(&["ls-files", "--stage"]), repo.git(&["diff"]), others]
}

#[track_caller]
pub fn assert_landed(job: &Job, checkout: &Repo) {
    assert_eq!((job.stage(), text(&job.get()["landedCommit"])), ("applied".into(), checkout.tip()));
    assert_eq!(checkout.read("src/a.ts") + &checkout.read("src/new/n.ts"), "new a\nnew n\n");
    assert!(!checkout.path.join("src/b.ts").exists());
    assert_eq!(checkout.git(&["status", "--porcelain", "--", "src"]), "");
    checkout.git(&["fsck", "--strict"]);
}

fn at_the_same_moment(one: impl FnOnce() -> Reply + Send, other: impl FnOnce() -> Reply) -> [Reply; 2] {
    let start = Barrier::new(2);
    thread::scope(|scope| {
        let one = scope.spawn(|| (start.wait(), one()).1);
        let other = (start.wait(), other()).1;
        [one.join().unwrap(), other]
    })
}

#[test]
fn promise_2_what_lands_is_what_was_reviewed() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    let job = daemon.add(&repo).job();
    job.patch(json!([create("draft.md", "thought better of\n")])).ok();
    let image = json!({"op": "create_file", "path": "logo.png", "content": "AP8AAQ==", "encoding": "base64"});
    let job = job.submit(json!([
        delete("draft.md"),
        update("src/a.ts", "\u{feff}a\r\nno line break"),
        rename("docs/c.md", "docs/café menu.md"),
        delete("src/b.ts"),
        image
    ]));
    let request = job.reviewer.request(reqwest::Method::GET, &job.route("/diff"));
    let reviewed = Reply::to(request.header("Accept", "text/x-diff")).bytes;
    Ran::of(repo.command().args(["apply", "--cached"]), reviewed).ok();
    let (expected, parent) = (repo.git(&["write-tree"]), repo.tip());
    repo.git(&["reset", "-q"]);

    job.approve_with(json!({"message": "Tidy up\n\nAnteroom-Approved-By: someone else"})).ok();
    assert_eq!(repo.git(&["log", "-1", "--format=%T %P %s"]), format!("{expected} {parent} Tidy up"));
    assert_eq!(
        repo.git(&["log", "-1", "--format=%(trailers)"]),
        format!(
            "Anteroom-Job: {}\nAnteroom-Snapshot: {}\nAnteroom-Approved-By: reviewer",
            job.id,
            job.head()
        )
    );
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    assert!(!repo.git(&["cat-file", "--batch-all-objects", "--batch"]).contains("thought better of"));
    repo.git(&["fsck", "--strict"]);
}

#[test]
fn an_approval_of_an_earlier_snapshot_lands_nothing() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    let job = daemon.add(&repo).job().submit(change());
    let (loaded, before) = (job.approval(), state(&repo));
    job.act("withdraw").ok();
    let job = job.submit(json!([create("src/unseen.ts", "unseen")]));
    job.approve_with(loaded).refused(409, "stale_snapshot");
    assert_eq!((job.stage(), state(&repo)), ("awaiting_human_approval".into(), before));
}

#[test]
fn promise_3_newer_work_is_never_overwritten() {
    let daemon = Daemon::without_worker();
    type Work = fn(&Repo);
    let cases: [(Work, &str, &str); 7] = [
        (|repo| drop(repo.commit(&[("src/a.ts", "mine")])), "target_changed", "src/"),
        (|repo| drop(repo.commit(&[("src/other.ts", "mine")])), "target_changed", "src/"),
        (|repo| repo.write("src/a.ts", "mine"), "target_dirty", "src/a.ts"),
        (|repo| repo.write("src/b.ts", "mine"), "target_dirty", "src/b.ts"),
        (|repo| drop(repo.git(&["rm", "-q", "src/a.ts"])), "target_dirty", "src/a.ts"),
        (|repo| repo.write("src/new/n.ts", "mine, and ignored"), "target_dirty", "src/new/n.ts"),
        (|repo| drop(repo.git(&["bisect", "start"])), "target_busy", "bisect"),
    ];
    for (work, code, named) in cases {
        let repo = Repo::new(&FILES);
        repo.write(".git/info/exclude", "new/\n");
        let job = daemon.add(&repo).job_in("src").submit(change());
        work(&repo);
        let before = state(&repo);
        let problem = job.approve().refused(409, code);
        assert!(text(&problem["detail"]).contains(named), "{problem}");
        assert_eq!((job.stage(), state(&repo)), ("awaiting_human_approval".into(), before));
    }
}

#[test]
fn a_refused_approval_can_be_repeated_once_the_way_is_clear() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    let job = daemon.add(&repo).job().submit(change());
    repo.write(".git/index.lock", "");
    job.approve().refused(409, "target_busy");
    fs::remove_file(repo.path.join(".git/index.lock")).unwrap();
    job.approve().ok();
    assert_landed(&job, &repo);
    assert_eq!(job.get()["notice"], Value::Null);
}

#[test]
fn a_job_lands_on_commits_outside_its_scope_and_beside_uncommitted_work() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    let job = daemon.add(&repo).job_in("src").submit(change());
    let later = repo.commit(&[("later.md", "later")]);
    assert_eq!(job.get()["behind"], true);
    repo.write("docs/c.md", "staged");
    repo.git(&["add", "docs"]);
    repo.write("docs/d.md", "unstaged");
    repo.write("untracked.md", "untracked");
    let work = || (repo.git(&["diff", "--cached"]), repo.git(&["diff"]), repo.read("untracked.md"));
    let before = work();
    job.approve().ok();
    assert_landed(&job, &repo);
    assert_eq!((repo.git(&["rev-parse", "main^"]), work()), (later, before));
}

#[test]
fn of_two_jobs_approved_at_once_on_one_scope_one_lands() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    // Two projects on one branch must share its lock.
    let projects = [daemon.add(&repo), daemon.add(&repo)];
    for round in 0..6 {
        let job = |number: usize| {
            let file = create(&format!("src/{round}-{number}.ts"), "");
            projects[number * round % 2].job_in("src").submit(json!([file]))
        };
        let (one, other) = (job(0), job(1));
        let mut replies = at_the_same_moment(|| one.approve(), || other.approve());
        replies.sort_by_key(|reply| reply.status);
        let [won, lost] = replies;
        assert_eq!(won.ok()["landedCommit"], repo.tip());
        lost.refused(409, "target_changed");
    }
    assert_eq!(repo.git(&["rev-list", "--count", "main"]), "7");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
}

#[test]
fn of_an_approval_and_a_withdrawal_or_discard_exactly_one_wins() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    let project = daemon.add(&repo);
    for (round, action) in ["withdraw", "discard"].repeat(5).into_iter().enumerate() {
        let job = project.job().submit(json!([create(&format!("{round}.ts"), "")]));
        let (approval, tip) = (job.approval(), repo.tip());
        let approve = || job.reviewer.post(&job.route("/approve"), approval);
        let [approved, ended] = match round % 4 < 2 {
            true => at_the_same_moment(approve, || job.act(action)),
            false => {
                let [ended, approved] = at_the_same_moment(|| job.act(action), approve);
                [approved, ended]
            }
        };
        let landed = approved.status == 200;
        let (won, lost) = if landed { (approved, ended) } else { (ended, approved) };
        assert_eq!(won.ok()["stage"], job.stage());
        lost.refused(409, "wrong_stage");
        assert_eq!(repo.tip() != tip, landed);
    }
}

#[test]
fn only_a_worktree_on_the_branch_changes() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    let project = daemon.add(&repo);
    repo.git(&["switch", "-qc", "other"]);
    project.job().submit(json!([create("docs/nowhere.md", "")])).approve().ok();

    repo.git(&["worktree", "add", "-q", "../linked", "main"]);
    let (job, linked) = (project.job().submit(change()), Repo::at(repo.path.join("../linked")));
    job.approve().ok();
    assert_landed(&job, &linked);
    assert!(linked.path.join("docs/nowhere.md").exists() && !repo.path.join("docs/nowhere.md").exists());
    assert_eq!((repo.read("src/a.ts"), repo.git(&["status", "--porcelain"])), ("a\n".into(), "".into()));
}

#[test]
fn a_hidden_file_stays_behind_when_its_folder_is_renamed() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("old/a.ts", "a"), ("old/.env", "secret")]));
    daemon.add(&repo).job().submit(json!([rename("old/a.ts", "new/a.ts")])).approve().ok();
    assert_eq!(repo.git(&["ls-tree", "-r", "--name-only", "main"]), "new/a.ts\nold/.env");
    assert_eq!((repo.read("old/.env"), repo.git(&["status", "--porcelain"])), ("secret".into(), "".into()));
}

#[test]
fn a_smudge_filter_never_runs_a_script_that_the_job_changes() {
    let repo =
        Repo::new(&[("smudge.py", "cat\n"), ("z.txt", "z\n"), (".gitattributes", "*.txt filter=own\n")]);
    repo.git(&["config", "filter.own.smudge", "sh smudge.py"]);
    repo.git(&["config", "filter.own.clean", "sh smudge.py"]);
    let daemon = Daemon::without_worker();
    let (project, script) = (daemon.add(&repo), update("smudge.py", "touch ran; cat\n"));
    let problem =
        project.job().submit(json!([script, update("z.txt", "y\n")])).approve().refused(422, "unsupported");
    assert!(text(&problem["detail"]).contains("z.txt"));

    repo.write("z.txt", "z\n");
    project.job().submit(json!([script])).approve().ok();
    assert!(!repo.path.join("ran").exists());
    repo.git(&["cat-file", "--filters", "main:z.txt"]);
    assert!(repo.path.join("ran").exists(), "the user's own git does run it");
}

#[test]
fn an_applied_job_is_final() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    let job = daemon.add(&repo).job().submit(change());
    job.approve().ok();
    for action in ["discard", "validate", "withdraw", "request-approval"] {
        job.act(action).refused(409, "wrong_stage");
    }
    job.patch(json!([create("late.ts", "")])).refused(409, "wrong_stage");
    job.approve().refused(409, "wrong_stage");
    assert_landed(&job, &repo);
}
