//! Figures that have no peer: what Anteroom holds at rest, and how it answers under load.

use std::{
    fs,
    process::Command,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread::{self, sleep},
    time::Duration,
};

use anteroom_tests::*;

use crate::{
    milliseconds,
    repository::{edited, large},
    time,
};

const JOBS: usize = 1000;
const AUTHORS: usize = 100;
const PATCHES_EACH: usize = 20;
const REST: Duration = Duration::from_secs(20);

pub fn report() {
    println!("\n| what | figure |\n| --- | --- |");
    for measure in [disk, at_rest, many_authors, reads_during_builds] {
        let (what, figure) = measure(&Daemon::start());
        println!("| {what} | {figure} |");
    }
}

/// The database's share is included.
fn disk(daemon: &Daemon) -> (&'static str, String) {
    let repo = large();
    let project = daemon.add(&repo);
    let kilobytes = || {
        let listed = Ran::of(Command::new("du").arg("-sk").arg(&daemon.data), "").ok();
        listed.split_whitespace().next().unwrap().parse::<usize>().unwrap()
    };
    let before = kilobytes();
    for job in (0..JOBS).map(|_| project.job()) {
        (0..5).map(edited).for_each(|(path, content)| drop(job.patch(json!([update(&path, &content)])).ok()));
    }
    ("disk of an open job with 5 snapshots", format!("{} KB", (kilobytes() - before) / JOBS))
}

/// After it has built, served and landed a change.
fn at_rest(daemon: &Daemon) -> (&'static str, String) {
    let job = daemon.template().job().submit(json!([create("src/new.ts", "export {};\n")]));
    job.finished("check");
    job.previewed_code();
    job.approve().ok();
    sleep(REST / 4);
    let read = |file| fs::read_to_string(format!("/proc/{}/{file}", daemon.process.0.id())).unwrap();
    // User and system time, in hundredths of a second.
    let ticks = || read("stat").split(' ').skip(13).take(2).map(|it| it.parse::<u64>().unwrap()).sum::<u64>();
    let before = ticks();
    sleep(REST);
    let status = read("status");
    let [resident, own] = ["VmRSS:", "RssAnon:"].map(|key| {
        let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024 / 1_000_000
    });
    let cpu = (ticks() - before) * 10;
    (
        "the idle daemon",
        format!("{resident} MB resident, {own} MB of it not the program's file; {cpu} ms of CPU in {REST:?}"),
    )
}

fn many_authors(daemon: &Daemon) -> (&'static str, String) {
    let repo = large();
    let project = daemon.add(&repo);
    let jobs = Vec::from_iter((0..AUTHORS).map(|_| daemon.staff(project.json.clone()).job()));
    let author = |job: &Job| {
        let patch =
            |(path, content): (String, String)| time(|| job.patch(json!([update(&path, &content)])).ok());
        Vec::from_iter((0..PATCHES_EACH).map(edited).map(patch))
    };
    let mut times = Vec::new();
    let whole = time(|| {
        thread::scope(|scope| {
            let authors = Vec::from_iter(jobs.iter().map(|job| scope.spawn(|| author(job))));
            times.extend(authors.into_iter().flat_map(|author| author.join().unwrap()));
        })
    });
    let (rate, [median, p95]) = (times.len() as f64 / whole.as_secs_f64(), milliseconds(times));
    (
        "100 authors patching at once",
        format!("no error; {rate:.0} patches a second, median {median:.0} ms, p95 {p95:.0} ms"),
    )
}

fn reads_during_builds(daemon: &Daemon) -> (&'static str, String) {
    let (project, done) = (daemon.template(), AtomicBool::new(false));
    let read = project.job();
    let build = |job: Job| {
        for round in (0..).take_while(|_| !done.load(Relaxed)) {
            let patched =
                job.patch(json!([create(&format!("src/{}-{round}.ts", job.id), "export {};\n")])).ok();
            job.author.finished(&text(&patched["buildId"]));
        }
    };
    let reads = || {
        let one = |_| (sleep(Duration::from_millis(10)), time(|| read.file("src/App.tsx").ok())).1;
        milliseconds((0..500).map(one).collect())
    };
    read.author.finished(&text(&read.act("builds").ok()["id"]));
    sleep(REST / 4);
    let [idle, _] = reads();
    let [median, p95] = thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(|| build(project.job()))));
        let busy = reads();
        done.store(true, Relaxed);
        busy
    });
    (
        "reading a file while 4 jobs build",
        format!("median {median:.1} ms, p95 {p95:.1} ms; {idle:.1} ms with no build"),
    )
}
