//! Releases: what is published, who may see it, and the way back.

use std::{fs, process::Command};

use anteroom_tests::*;
use reqwest::Method;

use crate::gateway::{
    Visit,
    apps::{Backend, review, served},
    publish, site,
};

const RELEASES: &str = "/projects/app/releases";

fn release(daemon: &Daemon, arguments: &[&str]) -> Value {
    daemon.run(&[&["release", "--json"], arguments].concat()).ok().parse().unwrap()
}

fn open(daemon: &Daemon, arguments: &[&str]) -> Visit {
    Visit::by(&release(daemon, &[&["link"], arguments].concat())["url"])
}

fn land(project: &Project, path: &str, content: &str) -> Job {
    let job = project.job();
    publish(&job, &[(path, content)]);
    job.act("request-approval").ok();
    job.approve().ok();
    job
}

#[test]
fn a_release_is_private_stays_as_it_is_and_can_be_gone_back_to() {
    let daemon = Daemon::start();
    let (repo, project) = site(&daemon, json!({}));
    project.author.post(RELEASES, json!({})).refused(403, "forbidden");
    project.reviewer.post(RELEASES, json!({"public": true})).refused(403, "forbidden");
    project.reviewer.post(RELEASES, json!({"jobId": project.job().id})).refused(409, "wrong_stage");

    repo.commit(&[("version.txt", "1"), (".env", "KEY=hidden")]);
    let first = release(&daemon, &["publish"]);
    assert_eq!([&first["status"], &first["commit"]], ["published", &repo.tip()]);
    Visit::stranger(&first["url"]).is_shut_out("/");
    Visit::stranger(&first["projectUrl"]).is_shut_out("/");
    let (own, live) = (open(&daemon, &["1"]), open(&daemon, &[]));
    assert_eq!(live.navigate("/").text(), repo.read("index.html"));
    own.get("/.env").refused(404, "not_found");

    repo.commit(&[("version.txt", "2")]);
    let second = release(&daemon, &["publish"]);
    assert_eq!((&second["projectUrl"], &second["number"]), (&first["projectUrl"], &json!(2)));
    assert_ne!(second["artifactDigest"], first["artifactDigest"]);
    assert_eq!([&own, &live].map(|visit| visit.get("/version.txt").text()), ["1", "2"]);

    release(&daemon, &["public"]);
    let anyone = Visit::stranger(&first["projectUrl"]);
    assert_eq!(anyone.get("/version.txt").text(), "2");
    Visit::stranger(&first["url"]).is_shut_out("/");
    assert!(daemon.run(&["release", "rollback"]).stderr.contains("now private"));
    assert_eq!((release(&daemon, &["show"]), live.get("/version.txt").text()), (first, "1".into()));
    anyone.is_shut_out("/version.txt");
    let actions = daemon.admin.get("/audit?limit=1000").text();
    assert!(
        ["release_published", "set_release_visibility", "activate_release"]
            .iter()
            .all(|it| actions.contains(it))
    );

    daemon.admin.items("/jobs").iter().for_each(|job| {
        drop(daemon.admin.post(&format!("/jobs/{}/discard", text(&job["id"])), json!({})).ok())
    });
    daemon.admin.delete("/projects/app").ok();
    daemon.admin.post("/projects", json!({"name": "app", "repo": repo.path})).ok();
    assert!(daemon.admin.items(RELEASES).is_empty());
    Visit::stranger(&second["url"]).is_shut_out("/");
    live.is_shut_out("/");
}

#[test]
fn a_release_is_built_afresh_with_its_own_variables_and_must_pass_its_checks() {
    let (daemon, backend) = (Daemon::start(), Backend::start());
    let build = "fs.mkdirSync('dist'); const { ONLY_PREVIEW, STAGE } = process.env; \
                 const seen = [ONLY_PREVIEW, STAGE, fs.existsSync('stand-in.txt'), crypto.randomUUID()]; \
                 fs.writeFileSync('dist/seen.json', JSON.stringify(seen));";
    let check = "if (fs.existsSync('fault.txt')) console.error('the check found a fault'), process.exit(1)";
    let config = json!({
        "recipe": {"toolchain": "node", "build": ["node", "-e", build], "check": ["node", "-e", check], "output": "dist"},
        "preview": {
            "env": {"ONLY_PREVIEW": "1", "STAGE": "preview"}, "files": {"stand-in.txt": ""},
            "proxy": {"/test": backend.url},
        },
        "release": {"env": {"STAGE": "release"}, "proxy": {"/live": backend.url}},
    });
    let repo = Repo::new(&[("a.txt", "a")]);
    let project = daemon.add_with(json!({"repo": repo.path, "config": config}));

    let published =
        [(); 2].map(|()| (release(&daemon, &["publish"]), open(&daemon, &[]).get("/seen.json").ok()));
    let [(first, seen), (_, again)] = &published;
    assert_eq!(seen.as_array().unwrap()[..3], [json!(null), json!("release"), json!(false)]);
    assert_ne!(seen[3], again[3]);
    assert!(text(&first["toolchain"]).to_lowercase().contains("node"), "{first}");
    assert_eq!(["/live/echo", "/test/echo"].map(|path| open(&daemon, &[]).get(path).status), [200, 404]);

    repo.commit(&[("fault.txt", "")]);
    daemon.run(&["release", "publish"]).fails("the check found a fault");
    let failed = project.reviewer.get(&format!("{RELEASES}/3")).ok();
    assert_eq!((&failed["status"], &failed["url"]), (&json!("failed"), &json!(null)));
    assert!(!failed.to_string().contains("fault"), "the cause is for admins: {failed}");
    project.reviewer.post(&format!("{RELEASES}/3/activate"), json!({})).refused(409, "builds_failed");
    assert_eq!(&open(&daemon, &[]).get("/seen.json").ok(), again);
}

#[test]
fn an_applied_job_is_published_as_it_landed_and_downloads_as_a_tar() {
    let daemon = Daemon::start();
    let (repo, project) = site(&daemon, json!({}));
    let (long, large) = (format!("{}/café.txt", "folder".repeat(20)), "0123456789".repeat(150_000) + "!");
    repo.commit(&[("large.txt", &large), ("empty.txt", "")]);
    let job = land(&project, &long, "landed");
    repo.commit(&[("later.txt", "later")]);

    let published = release(&daemon, &["publish", "--job", &job.id]);
    assert_eq!(published["commit"], job.get()["landedCommit"]);
    let tar = daemon.command(&["release", "download"]).output().unwrap().stdout;
    assert!(tar == project.reviewer.get(&format!("{RELEASES}/1/tar")).bytes);
    let folder = scratch();
    let listed = Ran::of(Command::new("tar").arg("-xv").current_dir(&folder), tar).ok();
    assert_eq!(listed.lines().count(), 4, "{listed}");
    assert!(
        [("large.txt", &*large), (&long, "landed")]
            .iter()
            .all(|(path, content)| { fs::read_to_string(folder.path().join(path)).unwrap() == *content })
    );
    assert_eq!(project.job().file("later.txt").ok()["content"], "later");
}

#[test]
fn one_release_builds_at_a_time_and_outlives_its_worker() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("index.html", "A site")]));
    let recipe =
        json!({"toolchain": "node", "build": ["node", "-e", "setTimeout(() => {}, 3000)"], "output": "."});
    let project = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": recipe}}));
    daemon.admin.post(&format!("/builds/{}/cancel", text(&project.json["baseBuildId"])), json!({})).ok();
    let asked = project.reviewer.post(RELEASES, json!({}));
    assert_eq!((asked.status, &asked.json["status"]), (202, &json!("building")));
    project.reviewer.post(RELEASES, json!({})).refused(409, "builds_pending");
    project.reviewer.get(&format!("{RELEASES}/1/tar")).refused(409, "builds_pending");

    let (build, worker) =
        (format!("/builds/{}", text(&asked.json["buildId"])), Process::start(&mut daemon.worker()));
    eventually("the build to start", || (daemon.admin.get(&build).ok()["status"] != "queued").then_some(()));
    drop(worker);
    let _worker = Process::start(&mut daemon.worker());
    eventually("the release to end", || {
        (project.reviewer.items(RELEASES)[0]["status"] != "building").then_some(())
    });
    assert_eq!(open(&daemon, &[]).get("/").text(), "A site");
}

#[test]
fn a_released_server_runs_and_keeps_its_log_from_the_public() {
    let daemon = Daemon::start();
    let (_repo, _) = served(&daemon);
    let anyone = Visit::stranger(&release(&daemon, &["publish", "--public"])["projectUrl"]);
    assert_eq!(anyone.send(Method::DELETE, "/echo", &[]).ok()["method"], "DELETE");
    let crash = anyone.get("/crash").refused(503, "unavailable");
    assert!(!crash.to_string().contains("fell over"), "{crash}");
}

#[test]
fn a_released_server_has_its_own_variables_and_no_stand_in_also_after_a_restart() {
    let mut daemon = Daemon::start();
    let serve = "const seen = JSON.stringify([process.env.STAGE, process.env.ONLY_PREVIEW, fs.readdirSync('.')]); \
                 http.createServer((_, response) => response.end(seen)).listen(process.env.PORT)";
    let config = json!({
        "recipe": {"toolchain": "node", "serve": ["node", "-e", serve]},
        "preview": {"env": {"ONLY_PREVIEW": "1", "STAGE": "preview"}, "files": {"stand-in.txt": ""}},
        "release": {"env": {"STAGE": "release"}},
    });
    let repo = Repo::new(&[("a.txt", "a")]);
    daemon.add_with(json!({"repo": repo.path, "config": config}));
    release(&daemon, &["publish"]);
    let published = json!(["release", null, ["a.txt"]]);
    assert_eq!(open(&daemon, &[]).get("/").ok(), published);

    repo.commit(&[("later.txt", "")]);
    daemon.restart();
    assert_eq!(open(&daemon, &[]).get("/").ok(), published);
}

#[test]
fn the_pages_share_a_preview_and_publish_and_roll_back_a_release() {
    let daemon = Daemon::start();
    let (_repo, project) = site(&daemon, json!({}));
    let job = project.job().submit(json!([update("index.html", "<h1>The new site</h1>")]));
    job.finished("preview");
    review("publishing.js", &daemon, &job, json!({"adminLoginUrl": daemon.login_url}));
    assert_eq!(release(&daemon, &["show", "2"])["commit"], job.get()["landedCommit"]);
}
