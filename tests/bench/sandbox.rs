//! Rows that are about sandboxes: starting one, and editing in one that stays up.

use std::{process::Command, thread::sleep, time::Duration};

use anteroom_tests::*;

use crate::{Rounds, podman::Podman, time};

const PAUSE: Duration = Duration::from_secs(2);

/// Bubblewrap sets up no cgroup, seccomp filter or Landlock.
pub fn start(daemon: &Daemon) -> Rounds {
    let options = "--unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev /bin/sh -c :";
    starting(daemon, || assert!(Command::new("bwrap").args(options.split(' ')).status().unwrap().success()))
}

pub fn start_beside_podman(daemon: &Daemon) -> Rounds {
    let podman = Podman::new();
    starting(daemon, || podman.run(&["--network=none"], ":"))
}

/// `doctor` times a sandbox from its start until the shell in it has run and it has ended.
fn starting(daemon: &Daemon, peer: impl Fn()) -> Rounds {
    Rounds::of(20, |_| {
        let findings: Value = daemon.run(&["doctor", "--json"]).ok().parse().unwrap();
        let micros =
            findings.as_array().unwrap().iter().find_map(|finding| finding["micros"].as_u64()).unwrap();
        (Duration::from_micros(micros), time(&peer))
    })
}

/// From sending a patch to Vite's update message on the page's socket. Each snapshot's own builds run too.
pub fn hot_reload(daemon: &Daemon) -> Rounds {
    let project = daemon.template();
    let (job, twin) = (project.job(), project.target());
    Ran::of(Command::new("npm").arg("ci").current_dir(&twin.path), "").ok();
    let (tab, mut socket) = job.open_dev(&["/src/main.tsx", "/src/App.tsx"]);
    let app = twin.read("src/App.tsx");
    Rounds::of(12, |round| {
        let mark = format!("Edit {round}.");
        let edited = app.replace("Today", &mark);
        let operations = json!([update("src/App.tsx", &edited)]);
        let ours = time(|| {
            job.patch(operations).ok();
            socket.until("js-update")
        });
        assert!(tab.get("/src/App.tsx").text().contains(&mark), "the dev server does not have {mark}");
        job.finished("check");
        sleep(PAUSE);
        let theirs = time(|| {
            twin.write("src/App.tsx", &edited);
            let mut vite = Command::new(twin.path.join("node_modules/.bin/vite"));
            Ran::of(vite.arg("build").current_dir(&twin.path), "").ok()
        });
        (ours, theirs)
    })
}
