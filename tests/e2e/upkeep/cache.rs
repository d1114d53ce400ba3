//! A worker's cache stays within its allowance, and loses nothing that is in use.

use anteroom_tests::*;

use super::{gc, leave, removed};

#[test]
fn a_worker_trims_its_own_cache_and_so_does_the_command() {
    let (daemon, cache) = (Daemon::without_worker(), scratch());
    let entry = |kind: &str, days: u64| match kind {
        "blobs" => leave(cache.path().join(kind).join(&sha256(days.to_string())[..40]), days),
        _ => leave(cache.path().join(kind).join(sha256(days.to_string())).join("file"), days),
    };
    let entries = [("layers", 40), ("images", 9), ("blobs", 8), ("layers", 2), ("blobs", 0)]
        .map(|(kind, days)| entry(kind, days));
    let left = || entries.each_ref().map(|path| path.exists());

    let _worker = Process::start(
        daemon.worker().arg("--cache").arg(cache.path()).env("ANTEROOM_CACHE_BYTES", "140000"),
    );
    eventually("the trim", || daemon.log().contains("kind=blobs").then_some(()));
    assert_eq!(left(), [false, false, false, true, true]);
    let options = ["--cache", cache.path().to_str().unwrap(), "--cache-days", "0"];
    assert_eq!(removed(&gc(&daemon, &[&options[..], &["--dry-run"]].concat()), "layers"), [sha256("2")]);
    assert_eq!(left(), [false, false, false, true, true]);
    gc(&daemon, &options);
    // A build may be about to read a blob that was used within the hour.
    assert_eq!(left(), [false, false, false, false, true]);
}

#[test]
fn a_layer_stays_for_as_long_as_a_sandbox_has_it() {
    let daemon = Installation::default().private_cache().start(&["up", "--no-worker"]);
    let worker = Process::start(&mut daemon.worker());
    let python = |code| ["python", "-uc", code];
    let install =
        json!({"command": python("import os; os.makedirs('packages/installed')"), "folder": "packages"});
    let build = python("import os, time; print(os.listdir('packages')); time.sleep(1000)");
    let recipe = json!({"toolchain": "python", "install": install, "build": build, "output": "."});
    let repo = Repo::new(&[("a.md", "a")]);
    let project = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": recipe}}));
    let log = format!("/builds/{}/log", text(&project.json["baseBuildId"]));
    eventually("the build", || daemon.admin.get(&log).text().contains("['installed']").then_some(()));
    let layers = || removed(&gc(&daemon, &["--cache-bytes", "0"]), "layers").len();
    assert_eq!(layers(), 0);
    drop(worker);
    eventually("the layer to go", || (layers() == 1).then_some(()));
}
