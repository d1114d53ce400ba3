//! A fault at every step of creating a job, patching, pushing, storing an artifact and landing. What was
//! acknowledged is there afterwards, anything else is whole or absent, and the same operation then works.

use std::fs;

use anteroom_tests::*;
use reqwest::Method;

use super::{
    leftovers,
    trap::{Fault, Fault::*, Trap},
};
use crate::landing::{FILES, assert_landed, change, state};

/// The jobs with this requirement.
fn jobs_for(project: &Project, requirement: &str) -> Vec<Job> {
    let Project { author, reviewer, .. } = project;
    let job = |job: &Value| Job { id: text(&job["id"]), author: author.clone(), reviewer: reviewer.clone() };
    author.items(&format!("/jobs?q={requirement}")).iter().map(job).collect()
}

fn content(job: &Job, path: &str) -> Option<String> {
    let reply = job.file(path);
    (reply.status != 404).then(|| text(&reply.ok()["content"]))
}

#[test]
fn creating_a_job() {
    let (mut trap, repo, clone) = (Trap::new(), Repo::new(&FILES), Repo::init(&[]));
    let project = trap.daemon.add(&repo);
    trap.at_every_step(&[Kill, Error, Full], |round| {
        // The target has moved, so the mirror must move first.
        let name = format!("round-{}.", round.number);
        repo.commit(&[("moved.md", &name)]);
        let request =
            project.author.request(Method::POST, "/projects/app/jobs").json(&json!({"requirement": name}));
        let created = round.attempt(|fault| fault.send(request));

        let mut jobs = jobs_for(&project, &name);
        assert!(jobs.len() <= 1 && created.is_none_or(|created| created["id"] == jobs[0].id));
        jobs.push(project.job());
        for job in jobs {
            assert_eq!(
                (job.stage(), content(&job, "moved.md")),
                ("ready_for_code".into(), Some(name.clone()))
            );
            assert_eq!(job.fetch(&clone), job.head());
        }
    });
}

#[test]
fn patching() {
    let (mut trap, repo, clone) = (Trap::new(), Repo::new(&FILES), Repo::init(&[]));
    let project = trap.daemon.add(&repo);
    // A job's first patch makes its files, and a later one adds to them.
    for earlier in [None, Some("kept\n".to_owned())] {
        trap.at_every_step(&[Kill, Error, Full], |round| {
            let (job, new) = (project.job(), format!("{earlier:?} {}\n", round.number));
            earlier.iter().for_each(|earlier| drop(job.patch(json!([create("earlier.md", earlier)])).ok()));
            let (before, operations) =
                (job.head(), json!([create("one.md", &new), create("src/two.ts", &new)]));
            let body = json!({"summary": "A change", "operations": operations});
            let request = job.author.request(Method::POST, &job.route("/patches")).json(&body);
            match round.attempt(|fault| fault.send(request)) {
                Some(patched) => assert_eq!(patched["snapshotId"], job.head()),
                None if job.head() == before => drop(job.patch(operations).ok()),
                None => assert!(round.fault.kills(), "a patch was refused, and kept"),
            }
            let found = ["one.md", "src/two.ts", "earlier.md"].map(|path| content(&job, path));
            assert_eq!(found, [Some(new.clone()), Some(new), earlier.clone()]);
            assert_eq!(job.fetch(&clone), job.head());
        });
    }
}

/// Whether git says that it worked.
fn push(work: &Repo, url: &str, to: &str, fault: Option<Fault>) -> bool {
    let pushed = Ran::of(work.command().args(["-c", "http.proxy=", "push", url, &format!("HEAD:{to}")]), "");
    let is_clear = ["disk is full", "No space left"].iter().any(|cause| pushed.stderr.contains(cause));
    assert!(pushed.code == Some(0) || fault.is_some_and(|it| it != Full || is_clear), "{}", pushed.stderr);
    pushed.code == Some(0)
}

#[test]
fn pushing_a_new_job() {
    let (mut trap, repo, work, clone) = (Trap::new(), Repo::new(&FILES), Repo::init(&[]), Repo::init(&[]));
    let project = trap.daemon.add(&repo);
    let base = project.job().fetch(&work);
    trap.at_every_step(&[Kill, Error, Full], |round| {
        let name = format!("round-{}.", round.number);
        work.git(&["reset", "-q", "--hard", &base]);
        work.write("pushed.md", &name);
        work.git(&["add", "pushed.md"]);
        work.git(&["commit", "-q", "-m", &name]);
        let url = project.git_url();
        let pushed = round.attempt(|fault| push(&work, &url, "refs/for/main", Some(fault)).then_some(()));

        // A job that got no snapshot says so, unasked.
        let is_settled = || jobs_for(&project, &name).iter().all(|job| job.stage() != "snapshotting");
        eventually("the job to be settled", || is_settled().then_some(()));
        let whole =
            || Vec::from_iter(jobs_for(&project, &name).into_iter().filter(|job| job.stage() != "failed"));
        if whole().is_empty() {
            assert!(pushed.is_none() && push(&work, &project.git_url(), "refs/for/main", None));
        }
        assert_eq!(Vec::from_iter(whole().iter().map(|job| job.fetch(&clone))), [work.tip()]);
    });
}

#[test]
fn pushing_to_a_job() {
    let (mut trap, repo, work, clone) = (Trap::new(), Repo::new(&FILES), Repo::init(&[]), Repo::init(&[]));
    let job = trap.daemon.add(&repo).job();
    work.git(&["reset", "-q", "--hard", &job.fetch(&work)]);
    trap.at_every_step(&[Kill, Error, Full], |round| {
        let (before, url) = (job.head(), job.git_url());
        ["one.md", "two.md"].iter().for_each(|path| drop(work.commit(&[(path, &round.number.to_string())])));
        let pushed = round.attempt(|fault| push(&work, &url, "main", Some(fault)).then_some(()));
        if job.head() == before {
            assert!(pushed.is_none() && push(&work, &job.git_url(), "main", None));
        }
        assert_eq!([job.head(), job.fetch(&clone)], [work.tip(), work.tip()]);
    });
}

#[test]
fn building_and_uploading_an_artifact() {
    let (mut trap, repo) = (Trap::new(), Repo::new(&[("index.html", "<h1>A site</h1>")]));
    let project = trap.daemon.add_with(json!({"repo": repo.path, "config": {"recipe": "static"}}));
    let worker = Process::start(&mut trap.daemon.worker());
    trap.daemon.admin.finished(&text(&project.json["baseBuildId"]));
    drop(worker);
    trap.at_every_step(&[Kill, Error, Full], |round| {
        let (job, page) = (project.job(), format!("Round {}", round.number));
        let build =
            format!("/builds/{}", text(&job.patch(json!([create("page.txt", &page)])).ok()["buildId"]));
        // The build's first step is its lease, which waits for a worker.
        let (mut command, mut worker) = (round.daemon.worker(), None);
        let (has_blown, is_full) = (round.watch(), round.fault == Full);
        let built = round.attempt(|_| {
            worker = Some(Process::start(&mut command));
            let status = eventually("the build to end, or its fault", || {
                let Ok(reply) = Reply::attempt(job.author.request(Method::GET, &build)) else {
                    return Some(None);
                };
                let is_over = !reply.json["finishedAt"].is_null() || (is_full && has_blown());
                is_over.then(|| Some(reply.json["status"].clone()))
            });
            status.filter(|status| status == "succeeded")
        });

        let _worker =
            if round.fault.kills() { Some(Process::start(&mut round.daemon.worker())) } else { worker };
        let last = eventually("a build to end for good", || {
            Some(job.finished("preview")).filter(|build| build["status"] != "expired")
        });
        assert!(built.is_none() || job.author.get(&build).ok()["status"] == "succeeded");
        if last["status"] != "succeeded" {
            let causes: &[_] = if round.fault == Full { &["disk is full", "storage_full"] } else { &["log"] };
            let is_clear = causes.iter().any(|cause| text(&last["errorSummary"]).contains(cause));
            assert!(is_clear && !round.fault.kills(), "{last}");
            assert_eq!(job.author.finished(&text(&job.act("builds").ok()["id"]))["status"], "succeeded");
        }
        assert_eq!(job.preview("/page.txt").text(), page);
    });

    // No file has a name that is not its content's.
    let shards = fs::read_dir(trap.daemon.data.join("artifacts")).unwrap().map(Result::unwrap);
    for shard in shards.filter(|shard| shard.file_name().len() == 2) {
        for file in fs::read_dir(shard.path()).unwrap().map(Result::unwrap) {
            let name = format!("{}{}", shard.file_name().display(), file.file_name().display());
            assert!(name.contains('#') || name == sha256(fs::read(file.path()).unwrap()), "{name}");
        }
    }
}

#[test]
fn landing() {
    let (mut trap, repo) = (Trap::new(), Repo::new(&FILES));
    let project = trap.daemon.add(&repo);
    trap.at_every_step(&[Crash, Error, Full, Kill], |round| {
        // Whatever a round that failed has left must not fail the next.
        leftovers(&repo.path.join(".git"))
            .iter()
            .for_each(|name| drop(fs::remove_file(repo.path.join(".git").join(name))));
        repo.git(&["rm", "-rqf", "--ignore-unmatch", "src/new"]);
        drop(fs::remove_dir_all(repo.path.join("src/new")));
        let parent = repo.commit(&FILES);
        repo.write("docs/d.md", "unstaged");
        let (job, before) = (project.job().submit(change()), state(&repo));
        let request = job.reviewer.request(Method::POST, &job.route("/approve")).json(&job.approval());
        let landed = round.attempt(|fault| fault.send(request));

        // Nobody need ask for a landing that was begun to be settled.
        let is_settled =
            || job.audit().iter().rfind(|event| event["refusal"].is_null()).unwrap()["action"] != "approve";
        eventually("the landing to be settled", || is_settled().then_some(()));
        if job.stage() != "applied" {
            assert_eq!((landed, state(&repo)), (None, before));
            job.approve().ok();
        }
        assert_landed(&job, &repo);
        assert_eq!([repo.git(&["rev-parse", "main^"]), repo.read("docs/d.md")], [&*parent, "unstaged"]);
        assert_eq!(leftovers(&repo.path.join(".git")), [""; 0]);
    });
}
