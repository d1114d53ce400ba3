//! Git's own protocol, with the stock client: fetches, pushes, and what neither may do.

mod fetching;
mod history;
mod hostile;
mod jobs;
mod leaks;
mod projects;
mod property;
mod wire;

use std::{
    fs,
    ops::Deref,
    path::{Path, PathBuf},
};

use anteroom_tests::*;

const SECRET: &str = "TOKEN=never-for-authors\n";
const FILES: [(&str, &str); 5] = [
    ("src/a.ts", "one\ntwo\nthree\n"),
    ("src/b.ts", "b\n"),
    ("docs/guide.md", "guide\n"),
    ("Makefile", "all:\n"),
    (".env", SECRET),
];

/// A daemon with one project.
struct Site {
    daemon: Daemon,
    target: Repo,
    project: Project,
}

/// An author's clone.
struct Work(Repo);

impl Site {
    fn new() -> Self {
        Self::with(json!({}))
    }

    fn with(config: Value) -> Self {
        Self::of(Daemon::without_worker(), Repo::new(&FILES), config)
    }

    fn of(daemon: Daemon, target: Repo, config: Value) -> Self {
        let project = daemon.add_with(json!({"repo": target.path, "config": config}));
        Self { daemon, target, project }
    }

    fn url(&self) -> String {
        text(&self.project.json["gitUrl"])
    }

    fn work(&self) -> Work {
        Work::of(&self.url(), &self.project.author, &[])
    }

    fn jobs(&self) -> Vec<Job> {
        let Project { author, reviewer, .. } = &self.project;
        let job =
            |job: &Value| Job { id: text(&job["id"]), author: author.clone(), reviewer: reviewer.clone() };
        author.items("/jobs").iter().map(job).collect()
    }

    /// Every file that pushes could have left in the data folder, with its size. A job's copy only follows its log.
    fn kept(&self) -> Vec<(u64, PathBuf)> {
        fn files(folder: &Path) -> Vec<PathBuf> {
            let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
            paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
        }
        let mut kept = ["projects", "pushes"].map(|name| files(&self.daemon.data.join(name))).concat();
        kept.retain(|file| !file.to_string_lossy().contains("/pushes/job-"));
        kept.sort();
        kept.into_iter().map(|file| (file.metadata().unwrap().len(), file)).collect()
    }
}

impl Work {
    #[track_caller]
    fn of(url: &str, caller: &Api, options: &[&str]) -> Self {
        let work = Self::empty();
        fs::remove_dir_all(work.path.join(".git")).unwrap();
        work.git(&[&["clone", "-q", "-c", "http.proxy="], options, &[&signed(url, caller), "."]].concat());
        work
    }

    #[track_caller]
    fn of_job(job: &Job) -> Self {
        Self::of(&job_url(job), &job.author, &[])
    }

    fn empty() -> Self {
        let repo = Repo::init(&[]);
        repo.git(&["config", "http.proxy", ""]);
        Self(repo)
    }

    fn run(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        Ran::of(self.command().env("GIT_TERMINAL_PROMPT", "0").args(arguments), input)
    }

    /// Asserts success, and gives what git said.
    #[track_caller]
    fn push(&self, arguments: &[&str]) -> String {
        let pushed = self.run(&[&["push"], arguments].concat(), "");
        assert_eq!(pushed.code, Some(0), "{}", pushed.stderr);
        pushed.stderr
    }

    /// Asserts that git fails, having shown the daemon's reason and its hint.
    #[track_caller]
    fn refused(&self, arguments: &[&str], reason: &str) -> String {
        let Ran { code, stderr, .. } = self.run(arguments, "");
        let shown = stderr.lines().any(|line| line.starts_with("remote: ") && line.contains(reason));
        assert!(code != Some(0) && shown && stderr.contains("remote: hint: "), "{stderr}");
        stderr
    }

    fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }
}

impl Deref for Work {
    type Target = Repo;

    fn deref(&self) -> &Repo {
        &self.0
    }
}

fn signed(url: &str, caller: &Api) -> String {
    url.replacen("://", &format!("://anyone:{}@", caller.token), 1)
}

fn job_url(job: &Job) -> String {
    text(&job.get()["gitUrl"])
}

fn changed_paths(job: &Job) -> Vec<String> {
    let diff = job.author.get(&job.route("/diff")).ok();
    diff["files"].as_array().unwrap().iter().map(|file| text(&file["path"])).collect()
}

#[track_caller]
fn land(job: &Job) {
    job.act("request-approval").ok();
    job.approve().ok();
}
