//! The project's toolchain and packages, and the agent's own program.

use std::{env, os::unix::fs::symlink, process::Command};

use super::*;

#[test]
fn the_projects_packages_are_there_and_its_checks_run() {
    // The operator's own home folder, for its registry settings.
    let daemon = Daemon::without_worker();
    let job = daemon.template().job();
    let script = "echo 'export const n: number = 1' > src/n.ts && tsc --noEmit && npm exec vite build > /dev/null \
                  && ! touch node_modules/new 2> /dev/null && git status --short";
    let ran = daemon.run(&["run", "--job", &job.id, "--", "sh", "-c", script]);
    assert!(!ran.stderr.contains("held back"), "{}", ran.stderr);
    assert_eq!(ran.ok(), "?? src/n.ts");
    job.file("src/n.ts").ok();
}

#[test]
fn an_agent_in_a_home_folder_comes_with_its_packages_and_nothing_around_them() {
    let desk = Desk::new(Installation::default());
    let home = desk.home();
    desk.put(".local/diary.md", "private");
    desk.put(".local/bin/script", "#!/bin/sh\nls -A \"${0%/bin/*}\"");
    desk.put(
        ".local/lib/node_modules/agent/cli.js",
        "#!/usr/bin/env node\nconsole.log(require('words'), process.argv[2])",
    );
    desk.put(".local/lib/node_modules/words/index.js", "module.exports = 'node says'");
    symlink("../lib/node_modules/agent/cli.js", home.join(".local/bin/by-npm")).unwrap();
    let venv = home.join(".local/venv");
    assert!(
        Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(&venv).status().unwrap().success()
    );
    desk.put(
        ".local/venv/bin/agent",
        &format!("#!{}/bin/python\nimport ssl, sys\nprint(sys.prefix)", venv.display()),
    );
    symlink(venv.join("bin/agent"), home.join(".local/bin/by-pipx")).unwrap();

    let path = format!("{}/.local/bin:{}", home.display(), env::var("PATH").unwrap());
    let run = |words: &[&str]| {
        let mut command = desk.daemon.command(&[&["run", "--job", &desk.job.id], words].concat());
        Ran::of(command.env("PATH", &path), "")
    };
    assert_eq!(run(&["--", "script"]).ok(), "bin");
    assert_eq!(run(&["--show", "~/.local/lib", "--", ".local/bin/script"]).ok(), "bin\nlib");
    assert_eq!(run(&["--", "by-npm", "$HOME"]).ok(), "node says $HOME");
    assert_eq!(run(&["--", "by-pipx"]).ok(), venv.to_str().unwrap());
    assert_eq!(run(&["--", "python3", "-c", "import ssl; print(1 + 1)"]).ok(), "2");
    run(&["--show", "/dev", "--", "true"]).fails("the sandbox's own");
    run(&["--", desk.repo.path.join("a.md").to_str().unwrap()]).fails("lies in a target");

    let around = desk.repo.path.parent().unwrap().to_str().unwrap();
    assert_eq!(
        run(&["--show", around, "--", "find", around, "-mindepth", "1", "-printf", "%P\\n"]).ok(),
        "app"
    );
}
