//! A target, its mirror and jobs in a scratch folder, with a git config of their own.

use std::{
    ffi::OsString,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use anteroom_gitops::{
    Approved, Base, Git, JobRepo, Journal, Landing, Mirror, NewSnapshot, Snapshot, Target,
    transport::{Inbox, Source},
};
use anteroom_hooks::Policy;
use anteroom_schema::{Folder, ObjectId, RepoPath, Result, Timestamp, config::LandingConfig, recipe::Recipe};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const TIME: Timestamp = Timestamp { millis: 1_700_000_000_000 };

pub fn path(text: &str) -> RepoPath {
    text.parse().unwrap()
}

pub fn policy(config: Value) -> Policy {
    Policy::new(&Folder::TOP, &Recipe::default(), &serde_json::from_value(config).unwrap()).unwrap()
}

/// Put together here, so that this file holds no key.
pub fn private_key() -> String {
    format!("-----BEGIN {0}-----\n{1}\n-----END {0}-----\n", "PRIVATE KEY", "MC4CAQAwBQYDK2Vw".repeat(4))
}

pub fn create(path: &str, content: &str) -> Value {
    json!({"op": "create_file", "path": path, "content": content})
}

pub fn update(path: &str, content: &str) -> Value {
    json!({"op": "update_file", "path": path, "content": content})
}

pub fn delete(path: &str) -> Value {
    json!({"op": "delete_file", "path": path})
}

pub fn rename(path: &str, to: &str) -> Value {
    json!({"op": "rename_file", "path": path, "to": to})
}

pub struct Fixture {
    scratch: TempDir,
    pub policy: Policy,
}

impl Fixture {
    /// The checkout is `repo`, with three files in one commit.
    pub fn new() -> Self {
        Self::with_options("")
    }

    pub fn with_options(init_options: &str) -> Self {
        let fixture = Self::without_commits(init_options);
        fixture.sh("mkdir src docs; echo a >src/a.ts; echo b >src/b.ts; echo c >docs/c.md; save");
        fixture
    }

    pub fn without_commits(init_options: &str) -> Self {
        let scratch = TempDir::with_prefix("anteroom é").unwrap();
        let fixture = Self { scratch, policy: policy(json!({})) };
        fixture.write("../.gitconfig", "[user]\nname = Operator\nemail = operator@example.com\n");
        fixture.sh(&format!("git init -q -b main {init_options}"));
        fixture
    }

    pub fn at(&self, from_checkout: &str) -> PathBuf {
        self.scratch.path().join("repo").join(from_checkout)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.at("")).unwrap();
        fs::create_dir_all(self.at(path).parent().unwrap()).unwrap();
        fs::write(self.at(path), content).unwrap();
    }

    pub fn script(&self, path: &str, body: &str) {
        self.write(path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.at(path), PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Runs in the checkout, and must succeed. `save` commits everything.
    pub fn sh(&self, script: &str) -> String {
        let script = format!("save() {{ git add -Af; git commit -qm saved; }}\n{script}");
        let mut shell = Command::new("sh");
        shell.args(["-ec", &script]).current_dir(self.at("")).env_clear().envs(self.environment(""));
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    /// A script at `../bin/git` stands in for git.
    pub fn git(&self) -> Git {
        let bin = self.scratch.path().join("bin");
        Git::new(self.environment(bin.to_str().unwrap()))
    }

    pub fn mirror(&self) -> Mirror {
        self.mirror_of("", None)
    }

    pub fn mirror_of(&self, folder: &str, branch: Option<&str>) -> Mirror {
        let target = Target::open(&self.git(), &self.at(folder), branch).unwrap();
        Mirror::open(&self.at("../mirror"), &target).unwrap()
    }

    pub fn base(&self, mirror: &Mirror) -> Base {
        mirror.update(&self.policy, &|_| {}).unwrap()
    }

    pub fn job(&self, scope: &str) -> Job<'_> {
        self.job_on(&self.mirror(), scope)
    }

    pub fn job_on(&self, mirror: &Mirror, scope: &str) -> Job<'_> {
        let base = self.base(mirror);
        let folder = TempDir::with_prefix_in("job", self.scratch.path()).unwrap().keep();
        let repo = JobRepo::at(mirror, &folder);
        let (head, target) = (base.commit.clone(), mirror.target().clone());
        let (options, series) = Default::default();
        Job {
            fixture: self,
            repo,
            inbox: Inbox::open(&folder.with_extension("inbox"), "false").unwrap(),
            folder,
            base,
            head,
            scope: scope.parse().unwrap(),
            target,
            options,
            series,
        }
    }

    fn environment(&self, first_on_path: &str) -> [(OsString, OsString); 3] {
        let path = format!("{first_on_path}:{}", std::env::var("PATH").unwrap());
        [
            ("PATH".into(), path.trim_start_matches(':').into()),
            ("HOME".into(), self.scratch.path().into()),
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
        ]
    }
}

pub struct Job<'a> {
    fixture: &'a Fixture,
    pub repo: JobRepo,
    pub folder: PathBuf,
    inbox: Inbox,
    pub target: Target,
    pub base: Base,
    pub head: ObjectId,
    pub scope: Folder,
    pub options: LandingConfig,
    pub series: Vec<(Snapshot, String)>,
}

impl Job<'_> {
    pub fn snapshot(&self) -> Snapshot {
        self.repo.snapshot(&self.base, &self.head)
    }

    pub fn patch(&mut self, operations: &[Value]) -> Result<()> {
        let operations = serde_json::from_value::<Vec<_>>(operations.into()).unwrap();
        let new = NewSnapshot { operations: &operations, summary: "A patch", author: "author", time: TIME };
        let stored = self.snapshot().patch(&self.fixture.policy, &self.scope, new)?;
        self.advance(stored.commit)
    }

    /// Makes `head` the newest snapshot, with the summary "Snapshot N".
    pub fn advance(&mut self, head: ObjectId) -> Result<()> {
        self.head = head;
        self.series.push((self.snapshot(), format!("Snapshot {}", self.series.len() + 1)));
        Ok(())
    }

    pub fn with(mut self, operations: &[Value]) -> Self {
        self.patch(operations).unwrap();
        self
    }

    pub fn prepare(&self, message: &str) -> Result<Landing> {
        self.prepare_snapshot(&self.snapshot(), message)
    }

    pub fn prepare_snapshot(&self, snapshot: &Snapshot, message: &str) -> Result<Landing> {
        let approved = Approved {
            job: &[0xab; 8].into(),
            scope: &self.scope,
            message,
            approver: "reviewer",
            time: TIME,
            options: &self.options,
            series: &self.series,
        };
        Landing::prepare(snapshot, &self.fixture.policy, approved)
    }

    /// A landing that ends just after it has stored its commit, as git will not start.
    pub fn cut_off(&self) -> Journal {
        let landing = self.prepare("A change").unwrap();
        let journal = landing.journal().clone();
        self.fixture.script("../bin/git", "kill -9 $$");
        landing.commit().unwrap_err();
        self.fixture.sh("rm ../bin/git");
        journal
    }

    pub fn land(&self) -> Result<ObjectId> {
        Ok(self.prepare("A change")?.commit()?.commit)
    }

    /// The job's repository as git serves it, at its head.
    pub fn served(&self) -> PathBuf {
        Source::of_job(&self.inbox, &self.repo, &self.base, &self.head).unwrap().folder().into()
    }

    /// Runs there.
    pub fn sh(&self, script: &str) -> String {
        self.fixture.sh(&format!("cd '{}'\n{script}", self.served().display()))
    }
}

pub fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).unwrap().next().is_none()
}
