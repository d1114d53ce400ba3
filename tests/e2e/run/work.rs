//! No work is lost, however a run ends, and no credential comes along with it.

use std::{
    io::{BufRead, BufReader, Read},
    path::PathBuf,
    process::Stdio,
};

use nix::sys::signal::Signal;

use super::*;

#[test]
fn what_the_job_cannot_take_is_named_and_kept() {
    keeps_what_was_held_back(&Desk::new(Installation::default()));
}

pub fn keeps_what_was_held_back(desk: &Desk) {
    let script = r#"
        echo more >> Makefile; echo more >> a.md; mkdir .ssh; echo note > .ssh/note; ln -s /etc/passwd link.md
        again grep -q ^Makefile: "$ANTEROOM_HELD_BACK"
        tool request_approval '{}' > /dev/null
        echo late > late.md; chmod 0 .ssh/note .ssh
    "#;
    let ran = desk.run(&[], script);
    assert_has(
        &ran.stderr,
        &["held back: Makefile: ", "held back: late.md: the job is awaiting_human_approval"],
    );
    let kept = kept_in(&ran.stderr);
    ran.ok();
    let read = |path| fs::read_to_string(kept.join(path)).ok();
    let files = ["Makefile", ".ssh/note", "late.md", "a.md", "link.md"].map(read);
    assert_eq!(
        files.each_ref().map(Option::as_deref),
        [Some("all:\nmore\n"), Some("note\n"), Some("late\n"), None, None]
    );
    assert!(desk.file("a.md").unwrap().ends_with("\nmore\n"));
    desk.job.act("withdraw").ok();
}

#[test]
fn work_survives_a_mistreated_worktree() {
    survives_a_mistreated_worktree(&Desk::new(Installation::default()));
}

pub fn survives_a_mistreated_worktree(desk: &Desk) {
    let script = r#"
        mv /work/tree /work/old 2> /dev/null || echo stays
        echo odd > "$(printf 'caf\351\\\001')"; echo last > /work/tree/last.md; chmod 0 /work/tree
    "#;
    let ran = desk.run(&[], script);
    let kept =
        fs::read_dir(kept_in(&ran.stderr)).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
    assert_eq!(Vec::from_iter(kept), [b"odd\n"]);
    assert_eq!((ran.ok(), desk.file("last.md")), ("stays".into(), Some("last\n".into())));
}

#[test]
fn too_many_patterns_and_too_large_a_message_are_refused() {
    let script = r#"
        head -c 5000000 /dev/zero | curl -s -o /dev/null -w '%{http_code}' --data-binary @- "$ANTEROOM_MCP_URL"
        for n in 1 2 3 4 5; do mkdir $n; yes '# a comment' | head -c 250000 > $n/.gitignore; done
    "#;
    let desk = Desk::new(Installation::default());
    let ran = desk.run(&[], script);
    assert_eq!(ran.stdout, "413");
    assert!(kept_in(&ran.stderr).join("5/.gitignore").exists());
    ran.fails(".gitignore files have more than");
}

#[test]
fn a_signal_ends_the_wait_for_output_that_nobody_reads() {
    let desk = Desk::new(Installation::default());
    let mut run = started(&desk, "echo ready; timeout 1 yes; echo done > d.md");
    eventually("the command's end", || desk.file("d.md"));
    eventually("the run's end", || {
        run.signal(Signal::SIGTERM);
        run.0.try_wait().unwrap()
    });
    assert_has(&ended(run).1, &["Review: "]);
}

#[test]
fn saves_become_snapshots_while_it_runs_and_outlive_the_daemon() {
    let mut desk = Desk::new(Installation::default());
    let script = "echo ready; read _; echo 1 > c.md; read _; echo 2 > src/d.md; read _; echo 3 > e.md";
    let mut run = started(&desk, script);
    let mut step = || std::io::Write::write_all(run.0.stdin.as_mut().unwrap(), b"\n").unwrap();
    step();
    eventually("the first save", || desk.file("c.md"));
    desk.daemon.restart();
    step();
    eventually("a save after a restart", || desk.file("src/d.md"));
    desk.daemon.process.kill();
    step();
    let (code, errors) = ended(run);
    assert_eq!(code, Some(1));
    assert_has(&errors, &["the last snapshot was not taken"]);
    assert_eq!(fs::read_to_string(kept_in(&errors).join("e.md")).unwrap(), "3\n");
}

#[test]
fn a_signal_reaches_the_command_and_a_second_one_kills_it() {
    let desk = Desk::new(Installation::default());
    let run = started(&desk, "trap 'echo bye > c.md; exit 3' TERM; echo ready; sleep 200 & wait");
    run.signal(Signal::SIGTERM);
    assert_eq!((ended(run).0, desk.file("c.md")), (Some(3), Some("bye\n".into())));

    let run = started(&desk, "trap '' INT HUP; echo deaf > d.md; echo ready; sleep 200");
    run.signal(Signal::SIGINT);
    run.signal(Signal::SIGHUP);
    assert_eq!((ended(run).0, desk.file("d.md")), (Some(137), Some("deaf\n".into())));
}

#[test]
fn copies_are_the_agents_own_and_their_credentials_stay_out_of_the_job() {
    let desk = Desk::new(Installation::default());
    let login = r#"{"accessToken": "made-up-token-0001"}"#;
    desk.put(".agent/login.json", login);
    desk.put("settings/theme.txt", "dark\n");
    desk.put(".agent/pin", "the pin is 1234\n");
    std::os::unix::fs::symlink(desk.repo.path.join(".env"), desk.home().join(".agent/link")).unwrap();
    let settings = "\u{feff}copy = ['~/.agent', 'theme.txt=.config/theme']\r\nenv = ['AGENT_API_KEY', 'MODE=file', 'PLAIN']\r\n";
    desk.put("settings/agent.toml", settings);
    let script = r#"
        ls ~/.agent; cat ~/.config/theme; echo $MODE
        cp ~/.agent/login.json login.json; echo "key $AGENT_API_KEY" >> a.md; echo fine > c.md
        cp ~/.agent/pin pin.md; echo "is $PLAIN" > plain.md
        tool apply_patch '{"summary":"x","operations":[{"op":"create_file","path":"d.md","content":"'$AGENT_API_KEY'"}]}' |
          grep -o 'The call was not sent'
        echo changed > ~/.agent/login.json
    "#;
    let mut command = desk.command(&["--settings", "settings/agent.toml", "--env", "MODE=option"], script);
    let ran = Ran::of(command.env("AGENT_API_KEY", "made-up-key-0002").env("PLAIN", "made-up-value-3"), "");
    let from = "it holds what looks like a credential from";
    assert_has(
        &ran.stderr,
        &[&format!("login.json: {from} /"), &format!("a.md: {from} the variable AGENT_API_KEY")],
    );
    assert_has(&ran.stderr, &["pin.md: it is a copy of /", &format!("plain.md: {from} the variable PLAIN")]);
    assert!(!ran.stderr.contains("made-up"), "{}", ran.stderr);
    assert_eq!(ran.ok(), "login.json\npin\ndark\noption\nThe call was not sent");
    let files = ["login.json", "a.md", "c.md", "d.md"].map(|path| desk.file(path));
    assert_eq!(files.each_ref().map(Option::as_deref), [None, Some("one\n"), Some("fine\n"), None]);
    assert_eq!(fs::read_to_string(desk.home().join(".agent/login.json")).unwrap(), login);
}

#[test]
fn the_sandboxs_limits_hold_but_for_the_time() {
    stops_at_a_limit(&Desk::new(Installation::default()));
}

pub fn stops_at_a_limit(desk: &Desk) {
    let limits = json!({"sandbox_written_bytes": 8 << 20, "build_seconds": 1});
    desk.daemon.admin.put("/projects/app/config", json!({"recipe": "none", "limits": limits})).ok();
    let script = "sleep 1.2; echo before > before.md; head -c 20000000 /dev/zero > big.tmp; sleep 200";
    desk.run(&[], script).fails("`limits.sandbox_written_bytes`");
    assert_eq!(desk.file("before.md").unwrap(), "before\n");
}

/// Returns once the script has printed a line.
fn started(desk: &Desk, script: &str) -> Process {
    let mut command = desk.command(&[], script);
    let mut run = Process::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()));
    let line = BufReader::new(run.0.stdout.as_mut().unwrap()).lines().next();
    assert!(line.is_some(), "{:?}", ended(run));
    run
}

fn ended(mut run: Process) -> (Option<i32>, String) {
    let mut errors = String::new();
    run.0.stderr.take().unwrap().read_to_string(&mut errors).unwrap();
    (run.0.wait().unwrap().code(), errors)
}

#[track_caller]
fn kept_in(errors: &str) -> PathBuf {
    errors.lines().find_map(|line| line.strip_prefix("What was held back is kept in ")).expect(errors).into()
}
