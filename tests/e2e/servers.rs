//! Server previews, dev mode and the queue, through the real binary.

mod dev;
mod life;
mod queue;
mod quota;
mod traffic;

use std::fs;

use anteroom_tests::*;

/// Long enough for the process to put a name in its place.
const SCRIPT: &str = "a-server-whose-process-takes-a-name-of-its-own.mjs";

fn node_repo(files: &[(&str, &str)]) -> Repo {
    Repo::new(
        &[&[(SCRIPT, include_str!("servers/fixtures/server.mjs")), ("name.txt", "base")], files].concat(),
    )
}

fn node_project(daemon: &Daemon, repo: &Repo, limits: Value) -> Project {
    let recipe = json!({"toolchain": "node", "serve": ["node", SCRIPT]});
    daemon.add_with(json!({"repo": repo.path, "config": {"recipe": recipe, "limits": limits}}))
}

/// One snapshot's server. It is named after its job, so no other test sees it.
struct Version {
    job: Job,
    name: String,
    build: String,
}

impl Version {
    /// `manner` is how the fixture starts: `plain`, `slow`, `mute` or `broken`.
    #[track_caller]
    fn send(job: &Job, number: u32, manner: &str) -> Self {
        let name = format!("{}-{number}", job.id);
        let patched = job.patch(json!([update("name.txt", &format!("{name} {manner}"))])).ok();
        Self { job: job.clone(), name, build: text(&patched["buildId"]) }
    }

    #[track_caller]
    fn live(job: &Job, number: u32) -> Self {
        let version = Self::send(job, number, "plain");
        version.ended("succeeded");
        version
    }

    #[track_caller]
    fn ended(&self, status: &str) -> Value {
        let build = self.job.author.finished(&self.build);
        assert_eq!(build["status"], status, "{build}\n{}", self.job.author.log(&self.build));
        build
    }

    fn open(&self) -> Tab {
        self.job.open(json!({"buildId": self.build}))
    }

    fn is_running(&self) -> bool {
        let mut processes = fs::read_dir("/proc").unwrap().flatten();
        processes.any(|it| {
            fs::read(it.path().join("cmdline")).is_ok_and(|it| it.starts_with(self.name.as_bytes()))
        })
    }

    #[track_caller]
    fn stops(&self) {
        eventually("the server to stop", || (!self.is_running()).then_some(()));
    }
}

/// The job's whole preview log, once it holds `part`.
#[track_caller]
fn logged(job: &Job, part: &str) -> Value {
    let read = || job.author.get(&job.route("/preview/log")).ok();
    eventually(part, || Some(read()).filter(|log| text(&log["text"]).contains(part)))
}

/// The first answer to `path` that holds `part`.
#[track_caller]
fn shown(tab: &Tab, path: &str, part: &str) -> Reply {
    eventually(part, || Some(tab.get(path)).filter(|reply| reply.text().contains(part)))
}
