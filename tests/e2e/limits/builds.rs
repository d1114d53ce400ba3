//! The default limits of a build, and artifacts, logs and proxied bodies on their way through.

use std::io::{self, Read};

use reqwest::blocking::Body;

use super::{site::*, *};

fn download(tab: &Tab, path: &str) -> usize {
    io::copy(&mut tab.client.get(tab.origin.join(path).unwrap()).send().unwrap(), &mut io::sink()).unwrap()
        as usize
}

#[test]
fn a_build_fails_just_past_each_limit() {
    let site = Site::new(&[]);
    let wait = "setTimeout(() => {}, 60e3)";
    for (key, code) in [
        ("artifact_bytes", sparse(256 * MIB + 1)),
        ("artifact_files", "for (let at = 0; at <= 20000; at++) fs.writeFileSync(`out/${at}`, '')".into()),
        ("sandbox_written_bytes", "for (let at = 0; at <= 1024; at++) fs.appendFileSync('fill', Buffer.alloc(1 << 20))".into()),
        ("sandbox_memory_bytes", format!("globalThis.kept = Buffer.alloc(1537 << 20, 1); {wait}")),
        ("sandbox_tasks", "require('child_process').execSync('n=0; while [ $((n += 1)) -le 512 ]; do sh -c \\'kill -STOP $$\\' & done; wait')".into()),
    ] {
        let (_, build) = site.streams(|| site.build(&code, "failed"));
        names(&build["errorSummary"], &format!("limits.{key}"));
    }
}

#[test]
fn a_large_artifact_and_a_flood_of_log_stream() {
    let site = Site::new(&[]);
    let (job, _) = site.streams(|| site.build(&sparse(96 * MIB), "succeeded"));
    assert_eq!(site.streams(|| download(&job.open(json!({})), "/large")), 96 * MIB);

    let flood = "process.stdout._handle.setBlocking(true);
        for (let at = 0; at < 1024; at++) process.stdout.write('x'.repeat(1 << 16) + '\\n');
        console.log('the end');";
    let log = site.streams(|| site.project.author.log(&text(&site.build(flood, "succeeded").1["id"])));
    assert!(log.len() <= 4 * MIB, "{}", log.len());
    ["limits.log_bytes", "the end"].iter().for_each(|part| names(&log, part));
}

#[test]
fn a_servers_files_and_its_bodies_stream() {
    let site = Site::new(&["node", "server.js"]);
    let (job, _) = site.streams(|| site.build(&sparse(96 * MIB), "succeeded"));
    let tab = job.open(json!({}));
    assert_eq!(site.streams(|| download(&tab, "/")), 96 * MIB);
    let upload = tab.client.post(tab.origin.clone()).body(Body::new(io::repeat(0).take(128 * MIB as u64)));
    assert_eq!(site.streams(|| Reply::to(upload)).text(), (128 * MIB).to_string());
}

#[test]
fn an_eleventh_server_takes_the_place_of_another() {
    let site = Site::new(&["node", "server.js"]);
    let jobs: Vec<_> = (0..11).map(|_| site.build(&sparse(1), "succeeded").0).collect();
    assert_eq!(site.daemon.metric("anteroom_servers"), 10.0);
    assert_eq!(download(&jobs[0].open(json!({})), "/"), 1);
}

/// On a machine with no CPU to spare above the default, the limit is set one below what there is.
#[test]
fn a_build_gets_no_more_cpus_than_its_limit() {
    let cpus = (std::thread::available_parallelism().unwrap().get() - 1).clamp(1, 2);
    let site = Site::limited(&[], json!({"sandbox_cpus": cpus}));
    let count = "fs.writeFileSync('out/cpus', String(require('os').availableParallelism()))";
    assert_eq!(site.build(count, "succeeded").0.preview("/cpus").text(), cpus.to_string());
}
