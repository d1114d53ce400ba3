//! Authors and reviewers at work, while the daemon and its workers are killed at random. `scripts/soak` runs it
//! for longer. The seed decides every choice, though not how the threads interleave.

use std::{
    collections::BTreeSet,
    env, fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use anteroom_tests::*;
use nix::{sys::signal, unistd::Pid};

use super::{
    leftovers,
    workload::{Author, Dice, Record, Shared},
};

#[test]
fn mixed_work_survives_random_kills() {
    let setting = |name, default| env::var(name).map_or(default, |value| value.parse().expect(name));
    let (kills, seed) = (setting("SOAK_KILLS", 20), setting("SOAK_SEED", 1));
    eprintln!("{kills} kills with the seed {seed}");
    // Every descendant inherits this limit, which nothing enforces, even if it clears its environment.
    let mark = (1_000_000_000 + std::process::id()).to_string();
    let installation = Installation::default().wrapped(&["prlimit", &format!("--locks={mark}")]);
    let settings = "failover_seconds = 6\nretention = { artifact_days = 0, every_seconds = 1 }";
    let mut daemon = installation.private_cache().settings(settings).start(&["up"]);
    let mut worker = Process::start(&mut daemon.worker());

    let scopes = ["one", "two", "two"];
    let repo = Repo::new(&[("index.html", "<h1>A site</h1>"), ("one/a.txt", "a"), ("two/a.txt", "a")]);
    let first = repo.tip();
    repo.write("index.html", "The user's unstaged edit");
    let recipe =
        json!({"extends": "static", "check": ["sh", "-c", "while [ $((i += 1)) -lt 30000 ]; do :; done"]});
    let project = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": recipe}}));

    let (shared, mut dice, is_over) = (Shared::default(), Dice::new(seed), AtomicBool::new(false));
    let records: Vec<Record> = thread::scope(|scope| {
        let authors = scopes.map(|folder| {
            let author = Author::new(&project, folder, dice.fork(), &shared, &is_over);
            scope.spawn(move || author.work())
        });
        let _ends_the_work = SetOnDrop(&is_over);
        let wait_for = |what, done: &dyn Fn() -> bool| {
            eventually(what, || (done() || authors.iter().any(|author| author.is_finished())).then_some(()));
            !authors.iter().any(|author| author.is_finished())
        };
        for _ in 0..kills {
            // Counted in answers, so that a slow machine gets as much done between kills as a quick one.
            let due = shared.writes.load(Ordering::Relaxed) + dice.below(12);
            if !wait_for("some work", &|| shared.writes.load(Ordering::Relaxed) >= due) {
                break;
            }
            thread::sleep(Duration::from_micros(dice.below(60_000)));
            match dice.below(4) {
                0 => kill_local_worker(&daemon),
                1 => worker = Process::start(&mut daemon.worker()),
                _ => {
                    daemon.restart();
                    worker = Process::start(&mut daemon.worker());
                }
            }
        }
        wait_for("a landing", &|| shared.landings.load(Ordering::Relaxed) > 0);
        drop(_ends_the_work);
        authors.into_iter().flat_map(|author| author.join().unwrap()).collect()
    });

    daemon.restart();
    check_snapshots(&records);
    check_target(&records, &repo, &first);
    let snapshots: usize = records.iter().map(|record| record.snapshots.len()).sum();
    eprintln!(
        "{} jobs, {snapshots} snapshots and {:?} landings were acknowledged",
        records.len(),
        shared.landings
    );

    assert!(marked_processes(&mark).len() >= 3);
    drop(worker);
    daemon.process.kill();
    daemon.stop_second_worker();
    eventually("every process to end", || marked_processes(&mark).is_empty().then_some(()));
    // A sandbox's mounts are in a namespace that ends with its last process.
    assert!(
        !fs::read_to_string("/proc/self/mountinfo").unwrap().contains(daemon.folder.path().to_str().unwrap())
    );
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn check_snapshots(records: &[Record]) {
    let clone = Repo::init(&[]);
    for Record { job, snapshots, .. } in records {
        for (snapshot, written) in snapshots {
            let files = job.author.get(&job.route(&format!("/snapshots/{snapshot}"))).ok()["files"].take();
            for path in written {
                let file = files.as_array().unwrap().iter().find(|file| file["path"] == *path);
                assert!(text(&file.expect(path)["contentDigest"]).ends_with(&sha256(path)), "{path}");
            }
        }
        assert_eq!(job.fetch(&clone), job.head());
        // Without a ref, each fetch would bring the mirror's whole history again.
        clone.git(&["update-ref", "refs/heads/main", "FETCH_HEAD"]);
        for build in job.author.items(&job.route("/builds")) {
            let build = job.author.finished(&text(&build["id"]));
            assert_ne!(build["status"], "failed", "{build}");
        }
        if job.stage() == "previewing" {
            assert_eq!(job.preview("/one/a.txt").text(), "a");
        }
    }
}

/// Each commit is all of one snapshot that a reviewer approved, and the jobs say the same as the target.
fn check_target(records: &[Record], repo: &Repo, first: &str) {
    let mut landed = BTreeSet::new();
    for commit in repo.git(&["rev-list", &format!("{first}..main")]).lines() {
        let trailer =
            |key| repo.git(&["log", "-1", &format!("--format=%(trailers:key={key},valueonly)"), commit]);
        let (job, snapshot) = (trailer("Anteroom-Job"), trailer("Anteroom-Snapshot"));
        let record = records.iter().find(|record| record.job.id == job).expect(commit);
        let changed = repo.git(&["diff-tree", "-r", "--no-commit-id", "--name-only", commit]);
        assert_eq!(
            Some(&changed.lines().map(String::from).collect()),
            record.approved.get(&snapshot),
            "{commit}"
        );
        changed.lines().for_each(|path| assert_eq!(repo.read(path), path));
        assert!(record.job.get()["landedCommit"] == commit && landed.insert(job), "{commit}");
    }
    for Record { job, has_landed, .. } in records {
        assert_eq!(job.stage() == "applied", landed.contains(&job.id), "{}", job.id);
        assert!(!has_landed || landed.contains(&job.id), "{}", job.id);
    }
    assert_eq!(repo.git(&["status", "--porcelain"]), " M index.html");
    assert_eq!(leftovers(&repo.path.join(".git")), [""; 0]);
    repo.git(&["fsck", "--strict"]);
}

/// The daemon starts another by itself.
fn kill_local_worker(daemon: &Daemon) {
    let parent = format!("PPid:\t{}\n", daemon.process.0.id());
    let is_it =
        |id: &i32| read(*id, "status").contains(&parent) && read(*id, "cmdline").contains("--supervised");
    let id = eventually("the local worker", || processes().find(is_it));
    signal::kill(Pid::from_raw(id), signal::SIGKILL).unwrap();
}

fn marked_processes(mark: &str) -> Vec<i32> {
    processes()
        .filter(|id| read(*id, "limits").contains(mark) && !read(*id, "status").contains("(zombie)"))
        .collect()
}

fn processes() -> impl Iterator<Item = i32> {
    fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn read(process: i32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default()
}
