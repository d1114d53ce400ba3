//! schemathesis makes requests up from the OpenAPI file, right ones and wrong ones. None may be the daemon's fault.
//! For a longer run, set SCHEMATHESIS_EXAMPLES, SCHEMATHESIS_SEED and SCHEMATHESIS_PHASES=coverage,fuzzing.

use std::{collections::BTreeMap, env, fs, path::Path, process::Command};

use anteroom_tests::*;

/// Its stream has no end, and it takes no input.
const ENDLESS: &str = "watch_jobs";

#[test]
fn no_request_gets_a_server_error() {
    let model = Provider::default();
    let daemon = model.configure(Installation::default()).start(&["up", "--no-worker"]);
    let repo = Repo::new(&[("index.html", "<p>Old\n"), (".env", "KEY=hidden\n")]);
    let scene = json!({
        "url": daemon.url, "token": daemon.admin.token, "repo": repo.path, "ids": built(&daemon, &repo, &model),
        "on_the_built_job": ["get_preview", "get_preview_log", "create_share", "list_shares", "revoke_share"],
    });

    let top = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let setting = |name, default: &str| env::var(name).unwrap_or(default.into());
    let mut run = Command::new(top.join("target/tmp/schemathesis/bin/schemathesis"));
    run.arg("run").arg(top.join("docs/openapi.json")).current_dir(daemon.folder.path());
    run.args([
        "--url",
        &format!("{}/api/v1", daemon.url),
        "--max-redirects",
        "0",
        "--request-timeout",
        "240",
    ]);
    run.args(["--header", &format!("Authorization: Bearer {}", daemon.admin.token)]);
    run.args(["--checks", "not_a_server_error", "--exclude-operation-id", ENDLESS]);
    run.args([
        "--phases",
        &setting("SCHEMATHESIS_PHASES", "fuzzing"),
        "--seed",
        &setting("SCHEMATHESIS_SEED", "1"),
    ]);
    run.args(["--max-examples", &setting("SCHEMATHESIS_EXAMPLES", "10"), "--generation-database", "none"]);
    run.args(["--suppress-health-check", "all", "--no-shrink", "--no-color", "--warnings", "off"]);
    run.env("SCENE", scene.to_string()).env("SCHEMATHESIS_HOOKS", top.join("tests/api/hooks.py"));
    println!("{}", Ran::of(run.env("PYTHONDONTWRITEBYTECODE", "1").env("NO_PROXY", "*"), "").ok());

    let answers = fs::read_to_string(daemon.folder.path().join("answers")).unwrap();
    let mut statuses = BTreeMap::<_, Vec<_>>::new();
    for (operation, status) in answers.lines().filter_map(|line| line.split_once(' ')) {
        statuses.entry(operation).or_default().push(status);
    }
    let description = daemon.admin.get("/openapi.json").ok();
    let routes =
        description["paths"].as_object().unwrap().values().flat_map(|it| it.as_object().unwrap().values());
    let missed: Vec<_> = routes
        .map(|route| text(&route["operationId"]))
        .filter(|name| {
            name != ENDLESS && statuses.get(&**name).into_iter().flatten().all(|status| *status == "404")
        })
        .collect();
    assert!(missed.is_empty(), "these need an id in tests/api/hooks.py: {missed:?}");
}

/// The ids of what takes a worker or a model to make. No worker runs afterwards, so nothing is ever installed.
fn built(daemon: &Daemon, repo: &Repo, model: &Provider) -> Value {
    let _worker = Process::start(&mut daemon.worker());
    let project = daemon.add(repo);
    let job = project.job();
    let post = |route: &str, body| daemon.admin.post(route, body).ok();
    let turn = post(&job.route("/agent-turns"), json!({"message": "Renew it", "baseSnapshotId": job.head()}));
    model.asked().patch(json!([update("index.html", "<p>New\n")]));
    daemon.admin.get(&format!("/turns/{}/events", text(&turn["turnId"])));
    let build = job.finished("preview");
    let release = post("/projects/app/releases", json!({}));
    daemon.admin.finished(&text(&release["buildId"]));
    post("/login-links", json!({"endUser": "owner", "project": "app"}));
    json!({
        "project": "app", "owner": "owner", "job": job.id, "snapshot": job.head(), "build": build["id"],
        "turn": turn["turnId"], "release": release["number"], "share": post(&job.route("/shares"), json!({}))["id"],
        "webhook": post("/projects/app/webhooks", json!({"url": format!("{}/healthz", daemon.url)}))["id"],
    })
}
