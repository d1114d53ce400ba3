//! Backups: made while the daemon works, restored anywhere, and refused when they are not whole.

use std::{
    fs,
    io::Read,
    os::unix::fs::{PermissionsExt, symlink},
    process::Stdio,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use anteroom_tests::*;

use crate::{
    formats::{Recorded, sqlite, tree},
    gateway::{publish, site},
    recovery::noise,
};

fn back_up(installation: &Installation) -> String {
    let file = installation.folder.path().join("backup.tar.gz").to_str().unwrap().to_owned();
    installation.run(&["backup", &file]).ok();
    file
}

fn restored(file: &str, into: Installation) -> Daemon {
    into.run(&["restore", file]).ok();
    into.start(&["up", "--no-worker"])
}

#[test]
fn everything_goes_from_a_data_folder_to_postgresql_and_s3_and_back() {
    // The fixture is such a folder, and this version has never run on it.
    let original = Installation::default().embedded();
    let recorded = Recorded::unpack(1, &original);
    let file = back_up(&original);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let on_engines = restored(&file, Installation::default().on_engines());
    assert!(!on_engines.data.join("anteroom.db").exists() && !on_engines.data.join("artifacts").exists());
    recorded.assert_same_answers(&on_engines);

    // With the first one's settings, a restore would write over its database.
    let file = back_up(&on_engines);
    let twin =
        Installation::default().env("ANTEROOM_DATABASE_URL", on_engines.variable("ANTEROOM_DATABASE_URL"));
    twin.run(&["restore", &file]).fails("is not empty");

    let back = restored(&file, Installation::default().embedded());
    let earlier_places =
        ["/srv/anteroom", original.data.to_str().unwrap(), on_engines.data.to_str().unwrap()];
    for (path, content) in tree(&back.data) {
        let content = String::from_utf8_lossy(&content);
        assert!(earlier_places.iter().all(|place| !content.contains(place)), "{path:?}");
    }
    recorded.assert_same_answers(&back);
    recorded.assert_work_goes_on(&back);
    recorded.assert_work_goes_on(&on_engines);
}

#[test]
fn a_backup_of_a_busy_daemon_has_all_that_was_acknowledged_before_it() {
    let settings = "retention = { job_days = 0, every_seconds = 1 }";
    let daemon = Installation::default().settings(settings).start(&["up", "--no-worker"]);
    // A target in the data folder, added by its full path.
    let source = Repo::new(&[("a.md", "a")]);
    let target = Repo::at(daemon.data.join("targets/own"));
    source.git(&["clone", "-q", ".", target.path.to_str().unwrap()]);
    let project = daemon.add(&target);
    let (acknowledged, is_done) = (Mutex::new(Vec::new()), AtomicBool::new(false));
    let work = || {
        for round in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
            let (job, path) = (project.job(), format!("{round}.md"));
            job.patch(json!([create(&path, &noise(&path, 10_000))])).ok();
            acknowledged.lock().unwrap().push((job, path));
            project.job().submit(json!([update("a.md", &round.to_string())])).approve().ok();
        }
    };
    let (before, file) = thread::scope(|scope| {
        scope.spawn(work);
        let before =
            eventually("some work", || Some(acknowledged.lock().unwrap().clone()).filter(|it| it.len() > 3));
        let file = scope.spawn(|| back_up(&daemon)).join();
        is_done.store(true, Ordering::Relaxed);
        (before, file.unwrap())
    });

    let elsewhere = Installation::default();
    Ran::of(&mut elsewhere.command(&["restore", "-"]), fs::read(file).unwrap()).ok();
    drop(daemon);
    let (daemon, clone) = (elsewhere.start(&["up", "--no-worker"]), Repo::init(&[]));
    let as_admin = |id: String| Job { id, author: daemon.admin.clone(), reviewer: daemon.admin.clone() };
    for (job, path) in before {
        assert_eq!(as_admin(job.id).file(&path).ok()["content"], noise(&path, 10_000));
    }
    for job in daemon.admin.items("/jobs?stage=ready_for_code") {
        assert_eq!(as_admin(text(&job["id"])).fetch(&clone), job["snapshotId"]);
    }
    let project = daemon.staff(daemon.admin.get("/projects/app").ok());
    let target = project.target();
    assert_eq!(target.path, daemon.data.join("targets/own"));
    project.job().submit(json!([update("a.md", "restored")])).approve().ok();
    assert_eq!([target.read("a.md"), target.git(&["status", "--porcelain"])], ["restored", ""]);
    target.git(&["fsck", "--strict"]);
}

#[test]
fn nothing_is_removed_while_a_backup_runs_and_work_goes_on() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.md", "a")]));
    let (job, _empty) = (daemon.add(&repo).job(), daemon.add(&repo));
    job.patch(json!([create("large.txt", &noise("large", 1 << 20))])).ok();
    // It is larger than a pipe, so it waits for its reader.
    let mut backup = Process::start(daemon.command(&["backup", "-"]).stdout(Stdio::piped()));
    let (mut output, mut bytes) = (backup.0.stdout.take().unwrap(), vec![0]);
    output.read_exact(&mut bytes).unwrap();
    daemon.admin.post("/gc", json!({})).refused(409, "in_use");
    daemon.admin.delete("/projects/app-2").refused(409, "in_use");
    job.clone().submit(json!([create("later.md", "later")])).approve().ok();

    output.read_to_end(&mut bytes).unwrap();
    assert!(backup.0.wait().unwrap().success());
    daemon.admin.delete("/projects/app-2").ok();
    Ran::of(&mut Installation::default().command(&["restore", "-"]), bytes).ok();
}

#[test]
fn what_is_not_a_whole_backup_or_has_no_empty_place_is_refused() {
    // The checks look at SQLite's file.
    let [original, fresh] = [(); 2].map(|()| Installation::default().embedded());
    fresh.run(&["backup", "nothing.tar.gz"]).fails("nothing to back up");
    Recorded::unpack(1, &original);
    original.run(&["backup", "data/inside.tar.gz"]).fails("in the data folder");
    original.run(&["backup", "no/such/folder.tar.gz"]).fails("cannot be written");
    let file = back_up(&original);
    let (whole, before) = (fs::read(&file).unwrap(), tree(&original.data));
    original.run(&["restore", &file]).fails("is not empty");
    assert!(tree(&original.data) == before);

    let restore = |bytes: &[u8]| Ran::of(&mut fresh.command(&["restore", "-"]), bytes);
    for not_one in [&b""[..], b"\xef\xbb\xbftext\r\n", include_bytes!("../../formats/1.tar.gz")] {
        restore(not_one).fails("not a backup");
        assert!(!fresh.data.exists());
    }
    let repack = |script: &str| {
        let script = format!(
            "cd \"$(mktemp -d -p .)\" && tar -xzf \"$0\" && {script} && tar -czf ../repacked anteroom-backup.json $(ls | grep -v json)"
        );
        Ran::of(
            std::process::Command::new("sh").current_dir(original.folder.path()).args(["-c", &script, &file]),
            "",
        )
        .ok();
        fs::read(original.folder.path().join("repacked")).unwrap()
    };
    restore(&repack("sed -i 's/\"format\":1/\"format\":9999/' *.json")).fails("a newer Anteroom");
    restore(&repack("rm end")).fails("damaged");
    for place in [whole.len() / 8, whole.len() / 2, whole.len() - 5] {
        restore(&whole[..place]).fails("damaged");
        let mut flipped = whole.clone();
        flipped[place] ^= 0x10;
        restore(&flipped).fails("damaged");
        assert!(!fresh.data.join("projects").exists());
    }
    restore(&whole).ok();
    let count = |installation: &Installation| sqlite(installation, "SELECT COUNT(*) FROM audit", "close()");
    assert_eq!(count(&fresh), count(&original));
}

#[test]
fn a_copy_that_is_restored_onto_the_same_store_removes_none_of_the_originals_artifacts() {
    let live = Installation::default().private_cache().start(&["up"]);
    let (_repo, project) = site(&live, json!({}));
    publish(&project.job(), &[("old.txt", "old")]);
    let (file, job) = (back_up(&live), project.job());
    publish(&job, &[("new.txt", "new")]);
    let is_warned =
        |daemon: &Daemon| daemon.admin.post("/gc", json!({})).ok().to_string().contains("another database");

    let drill = Installation::default().env("ANTEROOM_S3_URL", live.variable("ANTEROOM_S3_URL")).settings("");
    fs::create_dir_all(live.data.join("artifacts")).unwrap();
    symlink(live.data.join("artifacts"), drill.data.join("artifacts")).unwrap();
    drill.run(&["restore", &file]).ok();
    assert!(is_warned(&live));
    assert!(is_warned(&drill.start(&["up", "--no-worker"])));
    assert_eq!(job.preview("/new.txt").text(), "new");

    let alone = Installation::default().embedded();
    let owners = alone.data.join("artifacts/owners");
    fs::create_dir_all(&owners).unwrap();
    fs::write(owners.join("lost"), "").unwrap();
    let alone = restored(&file, alone);
    assert!(!is_warned(&alone));
    assert_eq!(fs::read_dir(owners).unwrap().count(), 1);
}

#[test]
fn folders_that_were_moved_to_another_disk_or_are_named_like_locks_are_backed_up() {
    let original = Installation::default().embedded();
    Recorded::unpack(1, &original);
    let files = ["projects/door.lock/kept", "targets/own/kept"];
    for file in files.into_iter().chain(["projects/door.lock/HEAD.lock"]).map(|it| original.data.join(it)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "content").unwrap();
    }
    symlink("kept", original.data.join("targets/own/link")).unwrap();
    let disk = |number: usize| original.folder.path().join(format!("disk-{number}"));
    for (number, folder) in ["projects/door.lock", "targets/own", "targets", "projects"].iter().enumerate() {
        fs::rename(original.data.join(folder), disk(number)).unwrap();
        symlink(disk(number), original.data.join(folder)).unwrap();
    }
    let (file, copy) = (back_up(&original), Installation::default());
    for number in [0, 3] {
        fs::remove_dir_all(disk(number)).unwrap();
        original.run(&["backup", &file]).fails("follow the link");
    }
    (1..3).for_each(|number| fs::remove_dir_all(disk(number)).unwrap());

    copy.run(&["restore", &file]).ok();
    assert_eq!(files.map(|file| fs::read_to_string(copy.data.join(file)).unwrap()), ["content"; 2]);
    assert!(copy.data.join("targets/own/link").is_symlink());
    assert!(!copy.data.join("projects/door.lock/HEAD.lock").exists());
}

#[test]
fn jobs_are_not_migrated_while_a_backup_runs() {
    let original = Installation::default().embedded();
    let recorded = Recorded::unpack(1, &original);
    let (projects, log) = (original.data.join("projects"), original.folder.path().join("log"));
    fs::write(projects.join("large"), noise("large", 1 << 20)).unwrap();
    let before = tree(&projects);
    let mut backup = Process::start(original.command(&["backup", "-"]).stdout(Stdio::piped()));
    backup.0.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let watcher = thread::spawn(move || {
        eventually("the daemon to wait", || {
            fs::read_to_string(&log).ok().filter(|log| log.contains("once the backup has ended"))
        });
        let meanwhile = tree(&projects);
        backup.kill();
        meanwhile
    });
    let daemon = original.start(&["up", "--no-worker"]);
    assert!(watcher.join().unwrap() == before);
    recorded.assert_same_answers(&daemon);
}
