//! A running daemon on free ports. It is killed when dropped, and its log is printed if the test failed.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    ops::Deref,
    process::{Child, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use nix::{sys::signal::Signal, unistd::Pid};
use serde_json::{Value, json};

use crate::{Api, Installation, Job, Project, Reply, Repo, http, is_cluster_pass, text};

pub struct Daemon {
    pub url: String,
    pub login_url: String,
    pub preview_addr: String,
    pub admin: Api,
    pub process: Process,
    /// In the cluster pass, the worker beside the local one.
    second_worker: Option<Process>,
    arguments: Vec<String>,
    projects: AtomicU32,
    installation: Installation,
}

/// A process that a test started.
pub struct Process(pub Child);

impl Daemon {
    pub fn start() -> Self {
        Installation::default().start(&["up"])
    }

    /// Enough for projects with the recipe `none`, and for tests that start workers by hand.
    pub fn without_worker() -> Self {
        Installation::default().start(&["up", "--no-worker"])
    }

    /// `kill -9`, if it still lives, and a new start on the same data folder. Every `Api` follows it.
    pub fn restart(&mut self) {
        self.process.kill();
        (self.process, self.url, self.login_url, self.preview_addr) =
            self.installation.launch(&self.arguments);
        *self.admin.url.lock().unwrap() = self.url.clone();
        self.start_second_worker();
    }

    /// The one that the cluster pass adds.
    pub fn stop_second_worker(&mut self) {
        self.second_worker = None;
    }

    fn start_second_worker(&mut self) {
        let is_on_engines = !self.variable("ANTEROOM_DATABASE_URL").is_empty();
        if is_cluster_pass() && is_on_engines && !self.arguments.contains(&"--no-worker".into()) {
            self.second_worker = Some(Process::start(&mut self.worker()));
        }
    }

    pub fn token(&self, role: &str, project: Option<&str>) -> Api {
        let token = self.admin.post("/tokens", json!({"role": role, "project": project, "name": role})).ok();
        Api { token: text(&token["token"]), ..self.admin.clone() }
    }

    /// Projects are named `app`, `app-2`, `app-3` and so on.
    #[track_caller]
    pub fn add(&self, repo: &Repo) -> Project {
        self.add_with(json!({"repo": repo.path}))
    }

    #[track_caller]
    pub fn template(&self) -> Project {
        self.add_with(json!({"template": "react-vite"}))
    }

    /// `body` is what `POST /projects` takes, less the name.
    #[track_caller]
    pub fn add_with(&self, mut body: Value) -> Project {
        body["name"] = match self.projects.fetch_add(1, Ordering::Relaxed) {
            0 => "app".into(),
            earlier => format!("app-{}", earlier + 1).into(),
        };
        self.staff(self.admin.post("/projects", body).ok())
    }

    /// Gives a project an author and a reviewer.
    pub fn staff(&self, json: Value) -> Project {
        let name = text(&json["name"]);
        Project {
            author: self.token("author", Some(&name)),
            reviewer: self.token("reviewer", None),
            name,
            json,
        }
    }

    /// The bare repository that git serves a job from.
    pub fn repository(&self, job: &Job) -> Repo {
        let refs = format!("{}/info/refs?service=git-upload-pack", text(&job.get()["gitUrl"]));
        Reply::to(http().build().unwrap().get(refs).bearer_auth(&job.author.token)).ok();
        let folders = fs::read_dir(self.data.join("pushes")).unwrap().map(|it| Repo::at(it.unwrap().path()));
        let head = job.head();
        let holds_head = |repo: &Repo| {
            repo.command()
                .args(["--git-dir=.", "cat-file", "-e", &head])
                .output()
                .is_ok_and(|ran| ran.status.success())
        };
        folders.into_iter().find(holds_head).expect("the job has a repository")
    }

    /// `anteroom worker`, ready to spawn with `Process::start`. It writes to the daemon's log.
    pub fn worker(&self) -> Command {
        let mut worker = self.command(&["worker"]);
        worker.env("ANTEROOM_URL", &self.url).env("ANTEROOM_TOKEN", self.token("worker", None).token);
        worker.stderr(self.installation.log_file());
        worker
    }
}

impl Installation {
    /// `arguments` begin with `up` or `demo`. Returns when the daemon says that it is ready.
    pub fn start(self, arguments: &[&str]) -> Daemon {
        let ports = ["--json", "--listen", "127.0.0.1:0", "--preview-listen", "127.0.0.1:0"];
        let arguments: Vec<_> = arguments.iter().chain(&ports).map(ToString::to_string).collect();
        let (process, url, login_url, preview_addr) = self.launch(&arguments);
        let token = self.run(&["token", "create", "--role", "admin", "--name", "admin"]).ok();
        let admin = Api { token, url: Arc::new(url.clone().into()), http: http().build().unwrap() };
        let mut daemon = Daemon {
            url,
            login_url,
            preview_addr,
            admin,
            process,
            second_worker: None,
            arguments,
            projects: 0.into(),
            installation: self,
        };
        daemon.start_second_worker();
        daemon
    }

    /// All that the daemon and its workers wrote to stderr.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    fn launch(&self, arguments: &[String]) -> (Process, String, String, String) {
        let mut process =
            Process::start(self.command(&[]).args(arguments).stdout(Stdio::piped()).stderr(self.log_file()));
        let mut line = String::new();
        BufReader::new(process.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let ready: Value =
            line.parse().unwrap_or_else(|_| panic!("the daemon did not start: {line}{}", self.log()));
        (process, text(&ready["url"]), text(&ready["loginUrl"]), text(&ready["previewAddr"]))
    }

    pub fn log_file(&self) -> File {
        File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap()
    }
}

impl Deref for Daemon {
    type Target = Installation;

    fn deref(&self) -> &Installation {
        &self.installation
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The daemon's log:\n{}", self.log());
        }
    }
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        nix::sys::signal::kill(Pid::from_raw(self.0.id().cast_signed()), signal).unwrap();
    }

    pub fn kill(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
