//! Promises 1, 4 and 8 of docs/security.md. The others are shown beside the part that keeps them.

use std::{fs, process::Command, sync::Mutex, thread};

use anteroom_tests::*;
use reqwest::Method;

/// A digest of every byte below the repository, its `.git` included.
fn everything_in(repo: &Repo) -> String {
    sha256(
        Command::new("tar").args(["--sort=name", "-c", "."]).current_dir(&repo.path).output().unwrap().stdout,
    )
}

#[test]
fn promise_1_nothing_reaches_the_target_without_a_person() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "one\n")]));
    let before = everything_in(&repo);
    let project = daemon.add(&repo);
    let job = project.job();
    job.patch(json!([update("a.ts", "two\n"), create("b.ts", "")])).ok();
    job.act("validate").ok();
    job.approve().refused(409, "wrong_stage");
    job.act("request-approval").ok();

    for caller in [&project.author, &daemon.token("worker", None)] {
        caller.post(&job.route("/approve"), job.approval()).refused(403, "forbidden");
        caller.post("/tokens", json!({"role": "reviewer"})).refused(403, "forbidden");
        caller.post("/login-links", json!({})).refused(403, "forbidden");
    }
    let mut as_author = daemon.command(&["approve", &job.id]);
    Ran::of(as_author.env("ANTEROOM_TOKEN", &project.author.token), "APPLY app\n").fails("reviewer role");
    job.approve_with(json!({"confirmation": ""})).refused(422, "wrong_confirmation");
    let description = daemon.admin.get("/openapi.json").ok();
    assert_eq!(description["paths"]["/jobs/{job}/approve"]["post"]["x-ai-may-call"], false);
    assert_eq!(everything_in(&repo), before);

    job.approve().ok();
    assert_eq!(repo.read("a.ts"), "two\n");
}

#[test]
fn promise_4_hidden_files_never_reach_an_author_or_a_build() {
    const SECRET: &str = "s3cr3t-value";
    let daemon = Daemon::start();
    let project =
        daemon.add_with(json!({"template": "react-vite", "config": {"policy": {"hidden": ["private/"]}}}));
    let target = project.target();
    let hidden = [".env", "src/private/keys.json", "public/server.pem"];
    let contents = [format!("VITE_KEY={SECRET}\n"), format!("\"{SECRET}\""), SECRET.into()];
    target.commit(&[0, 1, 2].map(|at| (hidden[at], contents[at].as_str())));
    target.write("public/untracked.txt", SECRET);

    let job = project.job();
    for path in hidden.into_iter().chain(["public/untracked.txt"]) {
        let (there, missing) =
            (job.file(path).refused(404, "not_found"), job.file("missing.ts").refused(404, "not_found"));
        assert_eq!(there.to_string().replace(path, "missing.ts"), missing.to_string());
        assert!(job.patch(json!([rename(path, "src/copy.txt")])).status >= 400);
    }
    let gather = "console.log(import.meta.env, import.meta.glob(['/src/**/*.json', '/.env*'], \
                  { query: '?raw', eager: true, exhaustive: true }), 'gathered');\n";
    let main = text(&job.file("src/main.tsx").ok()["content"]);
    job.patch(json!([update("src/main.tsx", &format!("{main}{gather}"))])).ok();
    let build = job.finished("preview");
    assert_eq!(build["status"], "succeeded", "{build}");

    let manifest = job.author.get(&job.route(&format!("/snapshots/{}", job.head()))).text();
    assert!(manifest.contains("src/main.tsx") && hidden.iter().all(|path| !manifest.contains(path)));
    let seen = [
        job.previewed_code(),
        job.author.log(&text(&build["id"])),
        job.preview("/server.pem").text(),
        job.preview("/untracked.txt").text(),
    ];
    assert!(seen[0].contains("gathered") && !seen.concat().contains(SECRET));

    let jobs_repository = daemon.repository(&job);
    let objects = jobs_repository.git(&["cat-file", "--batch-all-objects", "--batch"]);
    assert!(objects.contains("gathered") && !objects.contains(SECRET));
}

#[test]
fn promise_8_what_was_acknowledged_survives_kill_9() {
    let (mut daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]));
    let project = daemon.add(&repo);
    let acknowledged = Mutex::new(Vec::new());
    let post = |route: &str, body: Value| -> Option<Value> {
        let reply = project.author.request(Method::POST, route).json(&body).send().ok()?;
        assert_eq!(reply.status(), 201);
        reply.json().ok()
    };
    let work_until_killed = || -> Option<()> {
        loop {
            let job = text(&post("/projects/app/jobs", json!({"requirement": "Count"}))?["id"]);
            for count in 0..3 {
                let content = format!("{job} {count}");
                let patched = post(
                    &format!("/jobs/{job}/patches"),
                    json!({"summary": "", "operations": [update("a.ts", &content)]}),
                )?;
                acknowledged.lock().unwrap().push((job.clone(), text(&patched["snapshotId"]), content));
            }
        }
    };
    for round in 1..=6 {
        thread::scope(|threads| {
            (0..4).for_each(|_| drop(threads.spawn(work_until_killed)));
            eventually("more patches", || (acknowledged.lock().unwrap().len() >= round * 20).then_some(()));
            daemon.process.kill();
        });
        daemon.restart();
    }

    for (job, snapshot, content) in acknowledged.into_inner().unwrap() {
        assert_eq!(
            project.author.get(&format!("/jobs/{job}/files/a.ts?snapshotId={snapshot}")).ok()["content"],
            content
        );
    }
    for job in project.author.items("/jobs?limit=1000") {
        let route = format!("/jobs/{}/patches", text(&job["id"]));
        let further = project.author.post(&route, json!({"summary": "", "operations": [create("b.ts", "")]}));
        match text(&job["stage"]).as_str() {
            "ready_for_code" => further.ok(),
            stage => {
                assert!(stage == "failed" && text(&job["notice"]).contains("stopped"), "{job}");
                further.refused(409, "wrong_stage")
            }
        };
    }
}

#[test]
fn promise_8_a_full_disk_is_an_error_and_loses_nothing() {
    // The data folder is a small tmpfs in a mount namespace, which the test reaches through the daemon's root.
    let mount = r#"[ "$2" != up ] || exec unshare -Urm sh -c 'mount -t tmpfs -o size=16m disk "$ANTEROOM_DATA" && exec "$@"' - "$@"
        exec nsenter -t "$(cat pid)" -U -m --preserve-credentials "$@""#;
    let script = format!(r#"[ "$2" != up ] || echo $$ > pid; {mount}"#);
    // On PostgreSQL most of these writes would not need this disk.
    let daemon = Installation::default()
        .embedded()
        .settings("")
        .wrapped(&["sh", "-c", &script, "-"])
        .start(&["up", "--no-worker"]);
    let repo = Repo::new(&[("a.ts", "one\n")]);
    let project = daemon.add(&repo);
    let job = project.job();
    job.patch(json!([update("a.ts", "two\n")])).ok();
    let (head, tip) = (job.head(), repo.tip());

    let filler = format!("/proc/{}/root{}/filler", daemon.process.0.id(), daemon.data.display());
    assert!(fs::write(&filler, vec![1; 17 << 20]).is_err());
    job.patch(json!([update("a.ts", "three\n")])).refused(507, "storage_full");
    project.author.post("/projects/app/jobs", json!({"requirement": "More"})).refused(507, "storage_full");
    job.act("request-approval").refused(507, "storage_full");
    assert_eq!((job.head(), job.stage(), repo.tip()), (head, "ready_for_code".into(), tip));

    fs::remove_file(filler).unwrap();
    job.act("request-approval").ok();
    job.approve().ok();
    assert_eq!(repo.read("a.ts"), "two\n");
}
