//! The repositories that people really have.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use anteroom_tests::*;

use crate::landing::{FILES, assert_landed, change};

/// Gives the repository a symbolic link and a submodule in `src`.
pub fn add_link_and_submodule(repo: &Repo) {
    symlink("../docs", repo.path.join("src/link")).unwrap();
    fs::create_dir(repo.path.join("src/module")).unwrap();
    repo.git(&["add", "src/link"]);
    repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},src/module", repo.tip())]);
    repo.commit(&[]);
}

fn paths(job: &Job) -> Vec<String> {
    let snapshot = job.author.get(&job.route(&format!("/snapshots/{}", job.head()))).ok();
    snapshot["files"].as_array().unwrap().iter().map(|file| text(&file["path"])).collect()
}

#[test]
fn other_formats_and_partial_checkouts_work() {
    let daemon = Daemon::without_worker();
    let cases: [(&[&str], &[&str]); 4] = [
        (&["--object-format=sha256"], &["gc", "-q"]),
        (&["--ref-format=reftable"], &["gc", "-q"]),
        (&[], &["sparse-checkout", "set", "--sparse-index", "src"]),
        (&[], &["update-index", "--split-index"]),
    ];
    for (options, command) in cases {
        let repo = Repo::init(options);
        repo.commit(&FILES);
        repo.git(command);
        let job = daemon.add(&repo).job().submit(change());
        assert_eq!(job.file("docs/c.md").ok()["content"], "c\n");
        assert_eq!(job.reviewer.get(&job.route("/diff")).ok()["files"].as_array().unwrap().len(), 3);
        job.approve().ok();
        assert_landed(&job, &repo);
    }
}

#[test]
fn a_shallow_clone_and_a_bare_one_work() {
    let (daemon, origin) = (Daemon::without_worker(), Repo::new(&[("first.md", "")]));
    origin.commit(&FILES);
    origin.git(&["clone", "-q", "--depth=1", &format!("file://{}", origin.path.display()), "../shallow"]);
    origin.git(&["clone", "-q", "--bare", ".", "../bare"]);
    let [shallow, bare] = ["shallow", "bare"].map(|name| Repo::at(origin.path.with_file_name(name)));
    let [shallow_job, bare_job] = [&shallow, &bare].map(|repo| daemon.add(repo).job().submit(change()));
    shallow_job.approve().ok();
    assert_landed(&shallow_job, &shallow);
    assert_eq!(bare_job.approve().ok()["landedCommit"], bare.tip());
    assert_eq!(bare.git(&["rev-parse", "main^{tree}"]), shallow.git(&["rev-parse", "main^{tree}"]));
    bare.git(&["fsck", "--strict"]);
}

#[test]
fn a_repository_with_no_commit_gets_its_first() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::init(&[]));
    let job = daemon
        .add(&repo)
        .job()
        .submit(json!([create("src/a.ts", "new a\n"), create("src/new/n.ts", "new n\n")]));
    job.approve().ok();
    assert_landed(&job, &repo);
}

#[test]
fn links_and_submodules_are_left_out_and_survive_a_landing() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    add_link_and_submodule(&repo);
    let entries = || repo.git(&["ls-tree", "main", "src/link", "src/module"]);
    let (job, before) = (daemon.add(&repo).job(), entries());
    assert_eq!(paths(&job), ["docs/c.md", "docs/d.md", "src/a.ts", "src/b.ts"]);
    let job = job.submit(change());
    job.approve().ok();
    assert_landed(&job, &repo);
    assert!(entries() == before && before.lines().count() == 2);
}

#[test]
fn what_is_left_out_is_listed_with_its_reason_but_not_for_authors() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    let project = daemon.add(&repo);
    repo.commit(&[(".env", "A=1")]);
    add_link_and_submodule(&repo);
    let listed = daemon.admin.items("/projects/app/left-out");
    let reasons = listed.iter().map(|it| format!("{} {}", text(&it["path"]), text(&it["reason"])));
    assert_eq!(Vec::from_iter(reasons), [".env hidden", "src/link symlink", "src/module submodule"]);
    let shown = daemon.run(&["project", "show", "app"]).ok();
    for entry in &listed {
        let tells = |line: &str| ["path", "detail"].iter().all(|field| line.contains(&text(&entry[field])));
        assert!(shown.lines().any(tells), "{entry}\n{shown}");
    }
    project.author.get("/projects/app/left-out").refused(403, "forbidden");
}

#[test]
fn a_commit_marks_jobs_as_behind_and_an_amendment_takes_its_files_away() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    let job = daemon.add(&repo).job();
    job.patch(change()).ok();
    repo.commit(&[("leak.md", "a secret")]);
    assert_eq!(job.get()["behind"], true);
    job.act("refresh").ok();
    assert_eq!(job.file("leak.md").ok()["content"], "a secret");
    let earlier = job.head();
    repo.git(&["rm", "-q", "leak.md"]);
    repo.git(&["commit", "-q", "--amend", "--allow-empty", "--no-edit"]);
    eventually("the job's replay", || (job.head() != earlier).then_some(()));
    job.file("leak.md").refused(404, "not_found");
    job.author.get(&job.route(&format!("/snapshots/{earlier}"))).refused(404, "not_found");
    job.act("request-approval").ok();
    job.approve().ok();
    assert_landed(&job, &repo);
}

#[test]
fn builds_get_the_lfs_content_that_the_target_has_and_the_log_names_the_rest() {
    let pointer = |content: &str| {
        let (hash, size) = (sha256(content), content.len());
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{hash}\nsize {size}\n")
    };
    let [here, later, secret] = ["here", "later", "secret"].map(pointer);
    let daemon = Daemon::start();
    let project = daemon.template();
    let repo = project.target();
    repo.commit(&[("public/here.txt", &here), ("public/later.txt", &later), (".env", &secret)]);
    let pull = |content: &str| {
        let hash = sha256(content);
        repo.write(&format!(".git/lfs/objects/{}/{}/{hash}", &hash[..2], &hash[2..4]), content);
    };
    ["here", "secret"].into_iter().for_each(pull);
    let job = project.job();
    let built = |operations: Value| {
        let log = job.author.log(&text(&job.patch(operations).ok()["buildId"]));
        (log, ["/here.txt", "/later.txt", "/mine.txt"].map(|path| job.preview(path).text()))
    };
    let (log, files) = built(json!([create("public/mine.txt", &secret)]));
    assert!(log.contains("public/later.txt") && !log.contains("public/here.txt"), "{log}");
    assert_eq!(files, ["here", &later, &secret]);
    assert_eq!(job.file("public/here.txt").ok()["content"], here);

    pull("later");
    let (log, files) = built(json!([create("public/more.txt", "")]));
    assert!(!log.contains("public/later.txt"), "{log}");
    assert_eq!(files, ["here", "later", &secret]);
    job.finished("check");
    job.act("request-approval").ok();
    job.approve().ok();
    assert_eq!(repo.read("public/here.txt"), here);
    repo.git(&["fsck", "--strict"]);
}

#[test]
fn an_app_in_a_monorepo_sees_the_packages_and_changes_only_itself() {
    let repo = Repo::new(&[("apps/web/a.ts", "a"), ("packages/ui/b.ts", "b")]);
    let daemon = Daemon::without_worker();
    for body in [json!({"repo": repo.path, "root": "apps/web"}), json!({"repo": repo.path.join("apps/web")})]
    {
        let project = daemon.add_with(body);
        let job = project.job();
        assert_eq!(job.file("packages/ui/b.ts").ok()["content"], "b");
        job.patch(json!([update("packages/ui/b.ts", "")])).refused(422, "policy_violation");
        job.submit(json!([update("apps/web/a.ts", &project.name)])).approve().ok();
        assert_eq!(repo.read("apps/web/a.ts"), project.name);
    }
}

#[test]
fn none_of_the_programs_in_the_users_git_config_runs() {
    let (repo, home) = (Repo::new(&FILES), scratch());
    let [trap, ran, config] = ["reference-transaction", "ran", "config"].map(|name| home.path().join(name));
    fs::write(&trap, format!("#!/bin/sh\ntouch {}\n", ran.display())).unwrap();
    fs::set_permissions(&trap, PermissionsExt::from_mode(0o755)).unwrap();
    ["post-index-change", "post-merge"]
        .iter()
        .for_each(|hook| symlink(&trap, home.path().join(hook)).unwrap());
    let (hooks, trap) = (home.path().display(), trap.display());
    let settings = format!(
        "[core]\nhooksPath={hooks}\nfsmonitor={trap}\n[commit]\ngpgsign=true\n[gpg]\nprogram={trap}\n\
         [user]\nname=Operator\nemail=operator@example.com\n"
    );
    fs::write(&config, settings).unwrap();
    let installation = Installation::default().env("GIT_CONFIG_GLOBAL", &config).env("GIT_DIR", "/nowhere");
    let daemon = installation.start(&["up", "--no-worker"]);
    let job = daemon.add(&repo).job().submit(change());
    job.approve().ok();
    assert_landed(&job, &repo);
    assert_eq!(repo.git(&["log", "-1", "--format=%cn %ce"]), "Operator operator@example.com");
    assert!(!ran.exists());
    Ran::of(repo.command().env("GIT_CONFIG_GLOBAL", &config).args(["branch", "proof"]), "").ok();
    assert!(ran.exists(), "the user's own git does run them");
}

#[test]
fn no_history_and_no_hidden_file_is_copied_into_the_data_folder() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("notes.md", "an old secret")]));
    let old = [repo.tip(), repo.git(&["rev-parse", "main:notes.md"])];
    repo.commit(&[("notes.md", "public"), (".env", "a hidden secret")]);
    let job = daemon.add(&repo).job().submit(json!([create("a.md", "the job's own")]));
    for id in old.into_iter().chain([repo.tip()]) {
        job.author.get(&job.route(&format!("/snapshots/{id}"))).refused(404, "not_found");
    }
    // Git can read the job only in its copy.
    daemon.repository(&job);
    let heads = Ran::of(
        std::process::Command::new("find").arg(&daemon.data).args(["-name", "HEAD", "-printf", "%h\n"]),
        "",
    );
    let everything = |folder| Repo::at(folder).git(&["cat-file", "--batch-all-objects", "--batch"]);
    let held: String = heads.ok().lines().map(everything).collect();
    assert!(held.contains("public") && held.contains("the job's own") && !held.contains("secret"), "{held}");
}

#[test]
fn a_repository_that_cannot_be_written_is_reviewed_but_refuses_the_landing() {
    let (daemon, repo) =
        (Installation::default().unprivileged().start(&["up", "--no-worker"]), Repo::new(&FILES));
    let job = daemon.add(&repo).job().submit(change());
    let allow = |mode| fs::set_permissions(repo.path.join("src"), PermissionsExt::from_mode(mode)).unwrap();
    allow(0o555);
    assert!(text(&job.approve().refused(422, "invalid_repository")["hint"]).contains("owner"));
    allow(0o755);
    daemon.give(&repo.path);
    job.approve().ok();
    assert_landed(&job, &repo);
}
