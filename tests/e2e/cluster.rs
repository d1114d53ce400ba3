//! Several machines: PostgreSQL, S3, a standby and far workers, and what happens when one of them is lost.

mod database;
mod draining;
mod leases;
mod namespace;
mod settings;
mod standby;
mod store;

use std::fs;

use anteroom_tests::*;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::builds::{send, succeeded};

/// Makes a page of `page.txt`. While `name.txt` has text, it takes that as its name and first waits for SIGUSR2.
const BUILD: &str = "import fs from 'node:fs';
    const name = fs.readFileSync('name.txt', 'utf8');
    const finish = () => {
      fs.cpSync('page.txt', '/work/output/index.html');
      process.exit();
    };
    if (!name) finish();
    process.on('SIGUSR2', finish).title = name;
    setInterval(() => {}, 1000);";

fn paced_job(daemon: &Daemon) -> (Repo, Job) {
    let repo =
        Repo::new(&[("a-build-that-waits-to-be-told.mjs", BUILD), ("name.txt", ""), ("page.txt", "base")]);
    let recipe = json!({"toolchain": "node", "build": ["node", "a-build-that-waits-to-be-told.mjs"]});
    let job = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": recipe}})).job();
    (repo, job)
}

/// A build that runs until it is released. It is named after its job, so no other test sees it.
fn begin(job: &Job) -> String {
    let build = send(job, json!([update("name.txt", &job.id), update("page.txt", "paced")]));
    eventually("the build to start", || paced_process(job));
    build
}

fn paced_process(job: &Job) -> Option<Pid> {
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    let found = processes
        .find(|it| fs::read(it.path().join("cmdline")).is_ok_and(|it| it.starts_with(job.id.as_bytes())));
    Some(Pid::from_raw(found?.file_name().to_str()?.parse().ok()?))
}

fn release(job: &Job) {
    kill(eventually("the build to start", || paced_process(job)), Signal::SIGUSR2).unwrap();
}

fn build(job: &Job, id: &str) -> Value {
    job.author.get(&format!("/builds/{id}")).ok()
}

/// An installation on both engines, whose way to the database can be broken.
fn behind_relay() -> (Installation, Relay) {
    let relay = Relay::to(POSTGRES.port);
    (
        Installation::default().on_engines().env("ANTEROOM_DATABASE_URL", POSTGRES.new_schema(relay.port)),
        relay,
    )
}

fn port_of(url: &str) -> u16 {
    url.rsplit(':').next().unwrap().parse().unwrap()
}

/// Waits for a process to end by itself, and gives its exit code.
fn exit_code(process: &mut Process) -> Option<i32> {
    eventually("the process to end", || process.0.try_wait().unwrap()).code()
}
