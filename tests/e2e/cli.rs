//! The command line, as an operator, an author and a reviewer use it.

use std::{fs, os::unix::fs::PermissionsExt};

use anteroom_tests::*;
use nix::sys::signal::Signal;

fn patch(operations: Value) -> String {
    json!({"summary": "A change", "operations": operations}).to_string()
}

#[test]
fn the_whole_job_works_from_a_terminal() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("src/a.py", "one\n")]));
    assert!(daemon.run(&["project", "add", repo.path.to_str().unwrap()]).ok().contains("recipe  none"));
    let token =
        daemon.run(&["token", "create", "--role", "author", "--project", "app", "--name", "agent"]).ok();
    let author = |arguments: &[&str], input: &str| {
        let mut command = daemon.command(arguments);
        Ran::of(
            command
                .env_remove("ANTEROOM_DATA")
                .env("ANTEROOM_URL", &daemon.url)
                .env("ANTEROOM_TOKEN", &token),
            input,
        )
    };

    let job = author(&["job", "new", "Count to two"], "").ok();
    let refusal =
        author(&["job", "patch", &job], &patch(json!([create(".env", ""), create("Makefile", "")])))
            .fails("2 reasons");
    assert!(refusal.contains("\n  .env: ") && refusal.contains("\n  Makefile: "));
    let snapshot = author(&["job", "patch", &job], &patch(json!([update("src/a.py", "two\n")]))).ok();
    assert_eq!(author(&["job", "read", &job, "src/a.py"], "").ok(), "two");
    let diff = author(&["job", "diff", &job], "").ok();
    Ran::of(repo.command().args(["apply", "--check"]), diff + "\n").ok();
    assert_eq!(author(&["job", "submit", &job], "").ok(), format!("{}/jobs/{job}", daemon.url));
    assert_eq!(
        author(&["job", "list"], "").ok(),
        format!("{job}  app  awaiting_human_approval  agent  Count to two")
    );

    let approve = |typed: &str| Ran::of(&mut daemon.command(&["approve", &job]), typed);
    let shown = approve("yes\n").fails("not this job's phrase");
    insta::assert_snapshot!(shown.replace(&job, "JOB").replace(&snapshot, "SNAPSHOT").replace(&daemon.url, "URL"), @"
    modified src/a.py (+1 -1)
    @@ -1 +1 @@
    -one
    +two

    job          JOB
    requirement  Count to two
    project      app
    owner        agent
    stage        awaiting_human_approval
    snapshot     SNAPSHOT
    review       URL/jobs/JOB
    git          URL/git/jobs/JOB.git

    Type `APPLY app` to land this snapshot: error: that is not this job's phrase
    hint: Type `APPLY app` exactly.
    ");
    assert_eq!(approve("APPLY app\r\n").ok(), format!("Landed as {}", repo.tip()));
    assert_eq!(repo.read("src/a.py"), "two\n");
    assert!(daemon.run(&["audit", &job]).ok().lines().last().unwrap().contains("operator  land"));

    let problem: Value = author(&["job", "discard", &job, "--json"], "").stderr.parse().unwrap();
    assert_eq!((&problem["code"], &problem["status"]), (&json!("wrong_stage"), &json!(409)));
}

#[test]
fn builds_are_followed_from_a_terminal() {
    let daemon = Daemon::start();
    let added = daemon.run(&["project", "new", "shop"]);
    assert!(added.stderr.contains("The base of shop builds."), "{}", added.stderr);
    let job = daemon.run(&["job", "new", "Add a note"]).ok();
    let send = |operation| {
        Ran::of(&mut daemon.command(&["job", "patch", &job, "--wait"]), patch(json!([operation])))
    };

    send(create("src/note.ts", "export const note: number = \"text\";\n")).fails("src/note.ts:1");
    assert!(daemon.run(&["job", "logs", &job]).ok().contains("TS2322"));
    assert!(daemon.run(&["job", "show", &job]).ok().contains("check failed"));
    send(edit("src/note.ts", "number", "string")).ok();
    daemon.run(&["job", "build", &job]).ok();
    let page = Reply::to(visitor().get(daemon.run(&["job", "preview", &job]).ok()));
    assert!(page.status == 200 && page.text().contains("<script"));
}

#[test]
fn an_authors_text_cannot_drive_the_terminal() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]));
    let hostile = "\u{1b}[2K\rfine\u{9b}1A\u{202e}";
    let job = daemon.add(&repo).job_with(json!({"requirement": format!("{hostile}\nstage  applied")}));
    let job = job.submit(json!([update("a.ts", hostile)]));
    for arguments in [
        &["job", "list"][..],
        &["job", "show", &job.id],
        &["job", "show", &job.id, "--json"],
        &["audit"],
        &["approve", &job.id],
    ] {
        let ran = daemon.run(arguments);
        let shown = ran.stdout + &ran.stderr;
        assert!(
            shown.contains("fine") && !shown.contains(['\u{1b}', '\r', '\u{9b}', '\u{202e}']),
            "{shown:?}"
        );
        assert!(!shown.contains("\nstage  applied"));
    }
}

#[test]
fn a_config_goes_out_and_comes_back_as_users_save_it() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("notes.unusual", "text\n")]));
    let project = daemon.add(&repo);
    let config = daemon.run(&["project", "config", "app"]).ok();
    assert!(config.contains("\"*.unusual\""), "{config}");

    let edited = config.replace("protected = []", "protected = [\"données/\"]").replace('\n', "\r\n");
    fs::write(daemon.folder.path().join("app.toml"), format!("\u{feff}{edited}")).unwrap();
    daemon.run(&["project", "config", "app", "app.toml"]).ok();
    project.job().patch(json!([create("données/a.md", "")])).refused(422, "policy_violation");
    project.job().patch(json!([create("more.unusual", "")])).ok();

    let typo = Ran::of(&mut daemon.command(&["project", "config", "app", "-"]), "[policy]\nhiden = []\n")
        .fails("hiden");
    assert!(typo.contains("line 2"));
}

#[test]
fn up_adds_a_repository_once_and_stops_cleanly() {
    let repo = Repo::new(&[("a.ts", "")]);
    let mut daemon = Installation::default().start(&["up", repo.path.to_str().unwrap()]);
    let job = daemon.run(&["job", "new", "Mine"]).ok();
    daemon.process.signal(Signal::SIGTERM);
    assert!(daemon.process.0.wait().unwrap().success());
    daemon.run(&["job", "list"]).fails("no daemon is running");

    daemon.restart();
    assert_eq!(daemon.admin.items("/projects").len(), 1);
    assert!(daemon.run(&["job", "list"]).ok().starts_with(&job));
}

#[test]
fn tokens_are_listed_and_revoked() {
    let daemon = Daemon::without_worker();
    daemon.run(&["token", "create", "--role", "author"]).fails("needs a project");
    daemon.run(&["token", "create", "--role", "author", "--project", "missing"]).fails("no project missing");
    let created: Value =
        daemon.run(&["token", "create", "--role", "reviewer", "--json"]).ok().parse().unwrap();
    let listed = daemon.run(&["token", "list"]).ok();
    assert!(listed.contains(&text(&created["id"])) && !listed.contains(&text(&created["token"])));
    daemon.run(&["token", "revoke", &text(&created["id"])]).ok();
    assert!(!daemon.run(&["token", "list"]).ok().contains("reviewer"));
}

#[test]
fn doctor_finds_a_data_folder_that_runs_no_program() {
    let mount = r#"mkdir "$ANTEROOM_DATA" && mount -t tmpfs -o noexec none "$ANTEROOM_DATA" && exec "$@""#;
    let doctor =
        Installation::default().wrapped(&["unshare", "-rm", "sh", "-c", mount, "-"]).run(&["doctor"]);
    let finding = doctor.stdout.lines().find(|line| line.starts_with("FAIL  data folder"));
    assert!(finding.is_some_and(|line| line.contains("`noexec`")), "{}{}", doctor.stdout, doctor.stderr);
}

#[test]
fn doctor_passes_here_and_names_a_missing_program() {
    let report = Installation::default().run(&["doctor"]).ok();
    assert!(report.contains("ok    git") && report.contains("ok    sandbox"), "{report}");
    let bare = Installation::default().env("PATH", "/nonexistent").run(&["doctor"]);
    assert!(bare.stdout.contains("FAIL  git"), "{}", bare.stdout);
    bare.fails("checks failed");
}

#[test]
fn among_several_projects_a_command_means_the_jobs_or_the_one_that_it_is_run_in() {
    let (daemon, repos) = (Daemon::without_worker(), [(); 2].map(|()| Repo::new(&[("src/a.py", "")])));
    let [_, second] = repos.each_ref().map(|repo| daemon.add(repo));
    let new = ["job", "new", "Count", "--json"];
    daemon.run(&new[..3]).fails("several projects");
    let inside = Ran::of(daemon.command(&new).current_dir(repos[1].path.join("src")), "");
    assert_eq!(inside.ok().parse::<Value>().unwrap()["project"], second.name);
    daemon.run(&["job", "new", "More", "--follow-up", &second.job().id]).fails("has not landed");
}

#[test]
fn a_data_folder_that_the_user_made_is_closed_to_others_unless_it_serves_other_ends() {
    for (before, inside, after) in [(0o755, "", 0o700), (0o755, "other", 0o755), (0o1777, "", 0o1777)] {
        let installation = Installation::default().settings("");
        fs::create_dir_all(installation.data.join(inside)).unwrap();
        fs::set_permissions(&installation.data, PermissionsExt::from_mode(before)).unwrap();
        let daemon = installation.start(&["up", "--no-worker"]);
        assert_eq!(daemon.data.metadata().unwrap().permissions().mode() & 0o7777, after);
    }
}
