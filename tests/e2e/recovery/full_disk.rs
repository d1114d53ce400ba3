//! A data folder on a small file system of its own, which fills up for real.

use std::{
    fs,
    io::{Read, Write},
    path::PathBuf,
    process::{Command, Stdio},
};

use anteroom_tests::*;

use super::noise;
use crate::gateway::{publish, site};

struct Disk {
    /// The file system is mounted only in the namespace of this process.
    _holder: Process,
    /// Its top, from outside.
    top: PathBuf,
}

fn on_a_small_disk(settings: &str) -> (Daemon, Disk) {
    // A database server's disk is not this one.
    let installation = Installation::default().embedded().private_cache().settings("");
    let (unshare, enter): (&[_], &[_]) = match nix::unistd::geteuid().is_root() {
        true => (&[], &[]),
        false => (&["--map-current-user", "--keep-caps"], &["--user", "--preserve-credentials"]),
    };
    let mut holder = Command::new("unshare");
    holder.args(unshare).args([
        "--mount",
        "sh",
        "-c",
        r#"mount -t tmpfs -o size=24m none "$0" && echo && read _"#,
    ]);
    let mut holder =
        Process::start(holder.arg(&installation.data).stdin(Stdio::piped()).stdout(Stdio::piped()));
    holder.0.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let id = holder.0.id().to_string();
    let top = PathBuf::from(format!("/proc/{id}/root{}", installation.data.display()));
    fs::write(top.join("config.toml"), settings).unwrap();
    let daemon =
        installation.wrapped(&[&["nsenter", "--mount", "--target", &id], enter].concat()).start(&["up"]);
    (daemon, Disk { _holder: holder, top })
}

impl Disk {
    fn fill(&self) {
        let mut filler = fs::File::options().create(true).append(true).open(self.top.join("filler")).unwrap();
        while filler.write_all(&[1; 4096]).is_ok() {}
    }

    fn free(&self) {
        fs::remove_file(self.top.join("filler")).unwrap();
    }
}

#[test]
fn a_full_disk_gives_clear_errors_loses_nothing_and_needs_no_restart() {
    let (mut daemon, disk) = on_a_small_disk("");
    let (repo, project) = site(&daemon, json!({}));
    let [job, waiting] = ["page.txt", "waiting.txt"].map(|path| {
        let job = project.job();
        publish(&job, &[(path, "acknowledged")]);
        job
    });
    waiting.act("request-approval").ok();
    let (work, head, tip) = (Repo::init(&[]), job.head(), repo.tip());
    work.git(&["reset", "-q", "--hard", &job.fetch(&work)]);
    work.commit(&[("pushed.txt", &noise("pushed", 100_000))]);
    let push =
        || Ran::of(work.command().args(["-c", "http.proxy=", "push", &job.git_url(), "HEAD:main"]), "");
    let patch = || job.patch(json!([create("large.txt", &noise("large", 100_000))]));
    let create_job = || project.author.post("/projects/app/jobs", json!({"requirement": "More"}));

    for restarts in [false, true] {
        disk.fill();
        if restarts {
            daemon.restart();
            disk.fill();
        }
        // SQLite's log may have some room of its own left.
        let refusal = std::iter::repeat_with(create_job).find(|reply| reply.status != 201).unwrap();
        assert_eq!(refusal.refused(507, "storage_full")["detail"], "the daemon's disk is full");
        patch().refused(507, "storage_full");
        assert!(
            text(&waiting.approve().refused(507, "storage_full")["hint"]).contains("Free some disk space")
        );
        let pushed = push();
        assert!(pushed.code != Some(0) && pushed.stderr.contains("disk is full"), "{}", pushed.stderr);

        assert_eq!([job.head(), repo.tip(), repo.git(&["status", "--porcelain"])], [&*head, &tip, ""]);
        assert_eq!(job.file("page.txt").ok()["content"], "acknowledged");
        assert_eq!(job.preview("/page.txt").text(), "acknowledged");
    }

    disk.free();
    push().ok();
    patch().ok();
    assert_eq!(job.finished("preview")["status"], "succeeded");
    assert_eq!(job.preview("/pushed.txt").text(), noise("pushed", 100_000));
    create_job().ok();
    waiting.approve().ok();
    assert_eq!(repo.read("waiting.txt"), "acknowledged");
}

#[test]
fn a_clean_up_makes_room_on_a_full_disk() {
    let (daemon, disk) = on_a_small_disk("retention = { job_days = 0 }");
    let repo = Repo::new(&[("a.md", "a")]);
    let project = daemon.add(&repo);
    daemon.run(&["gc"]).ok();
    let [ended, open] = [(); 2].map(|()| project.job());
    ended.patch(json!([create("large.txt", &noise("ended", 2 << 20))])).ok();
    ended.act("discard").ok();
    disk.fill();
    let patch = || open.patch(json!([create("large.txt", &noise("open", 100_000))]));
    patch().refused(507, "storage_full");
    daemon.run(&["gc"]).ok();
    patch().ok();
}
