//! The soak's work: jobs that are patched, pushed to, rolled back, refreshed, approved and discarded, with a record
//! of what the daemon acknowledged. Each change adds two files, which hold their own paths.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
};

use anteroom_tests::*;
use reqwest::Method;

pub struct Dice(u64);

#[derive(Default)]
pub struct Shared {
    pub writes: AtomicU64,
    pub landings: AtomicU64,
}

pub struct Record {
    pub job: Job,
    /// Those that were acknowledged, each with the files that it added.
    pub snapshots: Vec<(String, Vec<String>)>,
    /// Those that an approval was sent for, answered or not, each with the paths that the reviewer saw.
    pub approved: BTreeMap<String, BTreeSet<String>>,
    pub has_landed: bool,
}

pub struct Author<'a> {
    project: &'a Project,
    scope: &'a str,
    dice: Dice,
    shared: &'a Shared,
    is_over: &'a AtomicBool,
    clone: Repo,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    pub fn fork(&mut self) -> Self {
        Self(!self.below(u64::MAX))
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.0 = u64::from_str_radix(&sha256(self.0.to_le_bytes())[..16], 16).unwrap();
        self.0 % limit
    }
}

impl<'a> Author<'a> {
    pub fn new(
        project: &'a Project,
        scope: &'a str,
        dice: Dice,
        shared: &'a Shared,
        is_over: &'a AtomicBool,
    ) -> Self {
        Self { project, scope, dice, shared, is_over, clone: Repo::init(&[]) }
    }

    pub fn work(mut self) -> Vec<Record> {
        let (Project { author, reviewer, .. }, mut records) = (self.project, Vec::new());
        while !self.is_over.load(Ordering::Relaxed) {
            let new = json!({"requirement": "Soak", "scope": self.scope});
            let Some(job) = self.write(author, "/projects/app/jobs", new) else { continue };
            let snapshots = vec![(text(&job["snapshotId"]), Vec::new())];
            let job = Job { id: text(&job["id"]), author: author.clone(), reviewer: reviewer.clone() };
            let mut record = Record { job, snapshots, approved: BTreeMap::new(), has_landed: false };
            for _ in 0..=self.dice.below(4) {
                let made = self.change(&record);
                record.snapshots.extend(made);
            }
            match self.dice.below(8) {
                0 => (),
                1 => drop(self.act(&record.job, "discard")),
                2 => drop(self.act(&record.job, "request-approval")),
                _ => drop((0..4).find_map(|_| self.land(&mut record))),
            }
            records.push(record);
        }
        records
    }

    fn change(&mut self, Record { job, snapshots, .. }: &Record) -> Option<(String, Vec<String>)> {
        let name = self.dice.below(u64::MAX);
        let paths = Vec::from_iter(["a", "b"].map(|half| format!("{}/{name:x}-{half}.txt", self.scope)));
        match self.dice.below(6) {
            0 | 1 => {
                let git = |arguments: &[&str]| {
                    let ran = Ran::of(self.clone.command().args(["-c", "http.proxy="]).args(arguments), "");
                    (ran.code == Some(0)).then_some(())
                };
                git(&["fetch", "-q", "--no-auto-maintenance", &job.git_url()])?;
                self.clone.git(&["reset", "-q", "--hard", "FETCH_HEAD"]);
                let commit = self.clone.commit(&Vec::from_iter(paths.iter().map(|path| (&**path, &**path))));
                git(&["push", "-q", &job.git_url(), "HEAD:main"])?;
                self.shared.writes.fetch_add(1, Ordering::Relaxed);
                Some((commit, paths))
            }
            2 if snapshots.len() > 2 => {
                let (earlier, paths) = &snapshots[1];
                let rolled_back =
                    self.write(&job.author, &job.route("/rollback"), json!({"snapshotId": earlier}))?;
                Some((text(&rolled_back["snapshotId"]), paths.clone()))
            }
            _ => {
                let operations = Value::from_iter(paths.iter().map(|path| create(path, path)));
                let patch = json!({"summary": "A change", "operations": operations});
                Some((text(&self.write(&job.author, &job.route("/patches"), patch)?["snapshotId"]), paths))
            }
        }
    }

    /// `None` if it is worth another try.
    fn land(&mut self, record: &mut Record) -> Option<()> {
        let job = &record.job;
        let mut now = self.read(job, "");
        if now["stage"] == "applied" {
            return Some(());
        }
        if now["behind"] == true {
            now = self.act(job, "refresh")?;
            record.snapshots.push((text(&now["snapshotId"]), Vec::new()));
        }
        if now["stage"] != "awaiting_human_approval" {
            now = self.act(job, "request-approval")?;
        }
        let seen =
            self.read(job, "/diff")["files"].as_array().unwrap().iter().map(|it| text(&it["path"])).collect();
        let mut approval = json!({"snapshotId": now["snapshotId"], "confirmation": now["confirmation"]});
        if self.dice.below(2) == 0 {
            approval["overrideReason"] = "No time for builds".into();
        } else {
            let have_ended = |builds: Value| {
                builds["items"].as_array().unwrap().iter().all(|it| it["finishedAt"].is_string())
            };
            eventually("the job's builds", || have_ended(self.read(job, "/builds")).then_some(()));
        }
        record.approved.insert(text(&now["snapshotId"]), seen);
        self.write(&job.reviewer, &job.route("/approve"), approval)?;
        self.shared.landings.fetch_add(1, Ordering::Relaxed);
        record.has_landed = true;
        Some(())
    }

    fn act(&self, job: &Job, action: &str) -> Option<Value> {
        self.write(&job.author, &job.route(&format!("/{action}")), json!({}))
    }

    /// `None` if the daemon died, or refused for a reason that racing and half-known work explains.
    fn write(&self, caller: &Api, route: &str, body: Value) -> Option<Value> {
        let Ok(reply) = Reply::attempt(caller.request(Method::POST, route).json(&body)) else {
            eventually("the daemon", || Reply::attempt(caller.request(Method::GET, "/caller")).ok());
            return None;
        };
        let expected = ["target_changed", "builds_pending", "builds_failed", "empty_change"];
        if expected.iter().any(|code| reply.json["code"] == *code) {
            return None;
        }
        self.shared.writes.fetch_add(1, Ordering::Relaxed);
        Some(reply.ok())
    }

    fn read(&self, job: &Job, below: &str) -> Value {
        eventually("the daemon", || Reply::attempt(job.author.request(Method::GET, &job.route(below))).ok())
            .ok()
    }
}
