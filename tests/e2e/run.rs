//! `anteroom run`, with shell scripts as the agent.

mod network;
mod programs;
mod terminal;
mod work;

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use anteroom_tests::*;

use crate::builds::assert_has;

const FILES: [(&str, &str); 4] = [
    ("a.md", "one\n"),
    ("src/b.md", "two\n"),
    (".env", "HIDDEN=only-in-the-target\n"),
    ("Makefile", "all:\n"),
];

/// Defines `tool NAME ARGUMENTS`, and `again COMMAND…`, which waits for it to succeed.
const FUNCTIONS: &str = r#"
tool() {
  curl -sS "$ANTEROOM_MCP_URL" -H 'content-type: application/json' -H 'accept: application/json, text/event-stream' \
    -d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"'"$1"'","arguments":'"$2"'}}'
}
again() { for _ in $(seq 2000); do "$@" && return; sleep 0.05; done; exit 99; }
"#;

/// An operator with a home folder, a project and a job.
struct Desk {
    daemon: Daemon,
    project: Project,
    job: Job,
    repo: Repo,
}

impl Desk {
    fn new(installation: Installation) -> Self {
        Self::with(installation, &FILES, json!({"recipe": "none"}))
    }

    fn with(installation: Installation, files: &[(&str, &str)], config: Value) -> Self {
        let home = installation.folder.path().to_owned();
        let (daemon, repo) = (installation.env("HOME", home).start(&["up", "--no-worker"]), Repo::new(files));
        daemon.give(repo.path.parent().unwrap());
        let project = daemon.add_with(json!({"repo": repo.path, "config": config}));
        Self { job: project.job(), daemon, project, repo }
    }

    fn home(&self) -> &Path {
        self.daemon.folder.path()
    }

    /// Writes a program, or any other file, below the home folder.
    fn put(&self, path: &str, content: &str) {
        let file = self.home().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, content).unwrap();
        fs::set_permissions(file, PermissionsExt::from_mode(0o755)).unwrap();
    }

    fn command(&self, options: &[&str], script: &str) -> std::process::Command {
        let script = format!("{FUNCTIONS}{script}");
        self.daemon
            .command(&[&["run", "--job", &self.job.id], options, &["--", "sh", "-c", &script]].concat())
    }

    fn run(&self, options: &[&str], script: &str) -> Ran {
        Ran::of(&mut self.command(options, script), "")
    }

    /// The job's file, if it has one.
    fn file(&self, path: &str) -> Option<String> {
        let files = self.job.author.items(&self.job.route("/files"));
        files.iter().any(|file| file["path"] == path).then(|| text(&self.job.file(path).ok()["content"]))
    }
}

#[test]
fn an_agent_works_on_its_job_and_sees_nothing_else() {
    works_and_is_confined(&Desk::new(Installation::default()));
}

#[test]
fn an_ordinary_user_can_run_an_agent_with_or_without_a_terminal() {
    let desk = Desk::new(Installation::default().unprivileged());
    works_and_is_confined(&desk);
    terminal::is_a_working_terminal(&desk);
    network::reaches_only_listed_hosts(&desk);
    work::keeps_what_was_held_back(&desk);
    work::survives_a_mistreated_worktree(&desk);
    work::stops_at_a_limit(&desk);
}

fn works_and_is_confined(desk: &Desk) {
    let Desk { daemon, job, repo, .. } = desk;
    let (other, tokens) = (desk.project.job(), daemon.admin.items("/tokens"));
    desk.put("diary.md", "private");
    let script = r#"
        cat >> a.md; rm src/b.md; mkdir new; echo new > new/c.md
        git status --short; git diff a.md | tail -1
        echo to-errors >&2
        for path in "$TARGET" "$DATA" "$DIARY" .env /etc/shadow; do [ -e "$path" ] && echo "sees $path"; done
        git log -p --all | grep only-in-the-target
        env | grep -e UNNAMED -e anteroom_
        [ -t 0 ] || echo no terminal
        tool read_file '{"path":"new/c.md"}' | grep -o '"content":"new'
        tool apply_patch '{"summary":"By tool","operations":[{"op":"create_file","path":"by/tool.md","content":"1"}]}' >&2
        echo 2 >> by/tool.md; echo 3 > by/hand.md
        tool get_job '{"jobId":"'$OTHER'"}' | grep -o '"code":"not_found"'
        tool create_job '{"requirement":"More"}' | grep -o '"code":"forbidden"'
        for path in api/v1/jobs mcp/../api/v1/jobs; do
          curl -s --path-as-is -o /dev/null -w '%{http_code}\n' "${ANTEROOM_MCP_URL%mcp}$path"
        done
        exit 7
    "#;
    let paths = [("TARGET", &repo.path), ("DATA", &daemon.data), ("DIARY", &desk.home().join("diary.md"))];
    let named = paths.map(|(name, path)| format!("--env={name}={}", path.display()));
    let mut command =
        desk.command(&[&named[0], &named[1], &named[2], &format!("--env=OTHER={}", other.id)], script);
    let ran = Ran::of(command.env("UNNAMED", "1"), "typed\n");

    let expected = " M a.md\n D src/b.md\n?? new/\n+typed\nno terminal\n\
                    \"content\":\"new\n\"code\":\"not_found\"\n\"code\":\"forbidden\"\n404\n404\n";
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(7), expected), "{}", ran.stderr);
    assert_has(&ran.stderr, &["to-errors\n", &format!("Review: {}\n", text(&job.get()["reviewUrl"]))]);
    let files = ["a.md", "src/b.md", "by/tool.md", "by/hand.md"].map(|path| desk.file(path));
    assert_eq!(
        files.each_ref().map(Option::as_deref),
        [Some("one\ntyped\n"), None, Some("12\n"), Some("3\n")]
    );
    assert_eq!(repo.read("a.md"), "one\n");
    assert_eq!(daemon.admin.items("/tokens"), tokens);
    assert_eq!(fs::read_dir(daemon.data.join("runs")).unwrap().count(), 0);
}

#[test]
fn a_mistake_is_named_before_a_job_is_opened() {
    let desk = Desk::new(Installation::default());
    let (target, data) = (desk.repo.path.join(".env"), desk.daemon.data.display().to_string());
    let linked = desk.home().join("linked").display().to_string();
    desk.repo.git(&["worktree", "add", "--detach", &linked]);
    desk.put("bad.toml", "hosts = []");
    for (option, value, cause) in [
        ("--env", "NEVER_SET", "is not set"),
        ("--copy", "~/missing", "cannot be read"),
        ("--copy", "~", "the whole home folder"),
        ("--copy", target.to_str().unwrap(), "lies in a target"),
        ("--copy", "bad.toml=../x", "no place below"),
        ("--show", &linked, "lies in a target"),
        ("--show", "/", "the whole home folder"),
        ("--show", &data, "the data folder"),
        ("--settings", "bad.toml", "unknown field `hosts`"),
    ] {
        desk.daemon.run(&["run", "--requirement", "Try", option, value, "--", "true"]).fails(cause);
    }
    assert_eq!(desk.daemon.admin.items("/jobs").len(), 1);

    let ran = desk.daemon.run(&[
        "run",
        "--json",
        "--project",
        "app",
        "--requirement",
        "Try",
        "--",
        "touch",
        "c.md",
    ]);
    let summary: Value = ran.ok().parse().unwrap();
    let job = desk.daemon.admin.get(&format!("/jobs/{}", text(&summary["jobId"]))).ok();
    assert_eq!((&job["requirement"], &job["snapshotId"]), (&json!("Try"), &summary["snapshotId"]));
    assert_ne!(job["snapshotId"], job["baseSnapshotId"]);

    desk.daemon.run(&["run", "--job", &desk.job.id, "--", "no-such-agent"]).fails("`no-such-agent`");
    desk.job.act("discard").ok();
    desk.run(&[], "true").fails("discarded");
}
