//! Rows that are about the review page: from opening its address in a new Chromium, with nothing cached, to the
//! first painted lines. The peer is the same content in a file, which Chromium shows as plain text.

use std::{fs, process::Command, time::Duration};

use anteroom_tests::*;

use crate::Rounds;

pub fn many_files(daemon: &Daemon) -> Rounds {
    let path = |file: usize| format!("src/area{}/part{}/file{file}.ts", file % 20, file / 20 % 15);
    diff(daemon, (0..5000).map(|file| (path(file), source(10))).collect())
}

pub fn long_file(daemon: &Daemon) -> Rounds {
    diff(daemon, vec![("src/long.ts".into(), source(50_000))])
}

/// Here the first lines are the log's last, at which it opens.
pub fn long_log(daemon: &Daemon) -> Rounds {
    let project = daemon.template();
    project.target().commit(&[("vite.config.js", include_str!("../browser/fixtures/noisy.config.js"))]);
    let job = project.job().submit(json!([create("src/a.ts", "export {};\n")]));
    let [preview, _] = ["preview", "check"].map(|kind| job.finished(kind));
    let log = job.author.log(&text(&preview["id"]));
    measure(daemon, &job, &log, json!({"text": "the last line of output", "log": true}))
}

fn diff(daemon: &Daemon, files: Vec<(String, String)>) -> Rounds {
    let [repo, twin] = [(); 2].map(|()| Repo::new(&[("src/main.ts", "export {};\n")]));
    let job =
        daemon.add(&repo).job().submit(files.iter().map(|(path, content)| create(path, content)).collect());
    files.iter().for_each(|(path, content)| twin.write(path, content));
    twin.git(&["add", "."]);
    measure(daemon, &job, &twin.git(&["diff", "--cached"]), json!({"text": "export const value0 "}))
}

fn measure(daemon: &Daemon, job: &Job, plain: &str, mut facts: Value) -> Rounds {
    let file = daemon.folder.path().join("plain.txt");
    fs::write(&file, plain).unwrap();
    (facts["url"], facts["jobId"], facts["plainFile"]) = (json!(daemon.url), json!(job.id), json!(file));
    Rounds::of(7, |_| {
        facts["loginUrl"] = job.reviewer.post("/login-links", json!({})).ok()["url"].take();
        let mut node = Command::new("node");
        node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/browser/first-lines.js"))
            .env("FACTS", facts.to_string());
        let times: [f64; 2] = serde_json::from_str(&Ran::of(&mut node, "").ok()).unwrap();
        times.map(|milliseconds| Duration::from_secs_f64(milliseconds / 1000.0)).into()
    })
}

fn source(lines: usize) -> String {
    (0..lines)
        .map(|line| format!("export const value{line} = \"{:.40}\";\n", sha256(line.to_string())))
        .collect()
}
