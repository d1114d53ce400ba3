//! Tokens, roles, and the table of who may call what, tried on every route that the OpenAPI file lists.

mod doors;
mod projects;

use anteroom_tests::*;
use reqwest::Method;

/// What each role may call beyond the roles before it. A new route fails these tests until it is listed.
const RIGHTS: [(&str, &str); 5] = [
    (
        "author",
        "add_comment apply_patch build call_tool cancel_build cancel_turn create_turn get_agent get_turn list_turns watch_turn create_job discard fetch_target get_build get_build_log \
         get_caller get_diff get_file_diff get_grant get_job get_openapi get_preview get_preview_log get_project \
         get_snapshot list_builds list_comments list_commits list_files list_grants list_jobs list_modules list_project_jobs \
         list_projects list_snapshots read_file refresh reply_to_comment request_approval request_grant revert \
         rollback search_files validate watch_build watch_jobs withdraw",
    ),
    (
        "owner",
        "activate_release approve create_release download_release get_release get_release_link get_usage \
         list_releases request_changes resolve_comment",
    ),
    ("reviewer", "create_login_link create_share decide_grant list_job_audit list_shares revoke_share"),
    (
        "admin",
        "add_project add_webhook configure_project create_token get_project_config get_project_progress list_audit \
         list_left_out list_tokens list_webhooks purge_project remove_project remove_webhook revoke_token \
         set_release_visibility clean_up get_owner list_owners remove_owner set_quotas",
    ),
    ("worker", "connect_worker"),
];

struct Route {
    operation: String,
    method: Method,
    path: String,
}

fn routes(daemon: &Daemon) -> Vec<Route> {
    let description = daemon.admin.get("/openapi.json").ok();
    let mut routes = Vec::new();
    for (path, methods) in description["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let method = method.to_uppercase().parse().unwrap();
            routes.push(Route { operation: text(&operation["operationId"]), method, path: path.clone() });
        }
    }
    routes
}

impl Route {
    fn status(&self, caller: &Api, ids: &[(&str, &str)], body: &Value) -> u16 {
        let path = ids.iter().fold(self.path.clone(), |path, (name, id)| path.replace(name, id));
        let request = caller.request(self.method.clone(), &path);
        if self.method == Method::GET { request } else { request.json(body) }
            .send()
            .unwrap()
            .status()
            .as_u16()
    }
}

/// Each kind of caller, with how many rows of `RIGHTS` it has from the top.
fn callers(daemon: &Daemon) -> Vec<(&'static str, usize, Api)> {
    let project = daemon.template();
    let log_in = |body| daemon.log_in(&text(&daemon.admin.post("/login-links", body).ok()["url"]));
    vec![
        ("author", 1, project.author.clone()),
        ("owner's login", 2, daemon.owned(&project, "user-1").author),
        ("reviewer", 3, project.reviewer),
        ("limited reviewer", 3, daemon.token("reviewer", Some("app"))),
        ("reviewer's login", 3, log_in(json!({"reviewer": "A reviewer"}))),
        ("admin", 4, daemon.admin.clone()),
        ("admin's login", 4, log_in(json!({}))),
        ("worker", 0, daemon.token("worker", None)),
        ("monitor", 0, daemon.token("monitor", None)),
    ]
}

/// One with no credential, and one with a wrong token.
fn strangers(daemon: &Daemon) -> [Api; 2] {
    ["", "anteroom_wrong"].map(|token| {
        let mut stranger = daemon.admin.clone();
        stranger.token = token.into();
        stranger
    })
}

#[test]
fn every_route_needs_a_credential_and_exactly_its_role() {
    let daemon = Daemon::without_worker();
    let callers = callers(&daemon);
    for route in routes(&daemon) {
        let needed =
            RIGHTS.iter().position(|(_, names)| names.split(' ').any(|name| name == route.operation));
        let needed = needed.unwrap_or_else(|| panic!("{} has no authorisation case", route.operation));
        for stranger in strangers(&daemon) {
            assert_eq!(route.status(&stranger, &[], &json!({})), 401, "{}", route.operation);
        }
        for (kind, rows, caller) in &callers {
            let renews_itself = route.operation == "create_login_link" && kind.ends_with("login");
            let allowed = (needed < *rows || RIGHTS[needed].0 == *kind) && !renews_itself;
            let status = route.status(caller, &[], &json!({}));
            assert!(status != 401 && (status != 403) == allowed, "{} as {kind}: {status}", route.operation);
        }
    }
}

#[test]
fn what_is_not_yours_is_missing_on_every_route() {
    let daemon = Daemon::without_worker();
    let (project, other) = (daemon.template(), daemon.add(&Repo::new(&[("a.ts", "")])));
    let job = project.job();
    let build = text(&job.patch(json!([create("src/a.ts", "")])).ok()["buildId"]);
    let head = job.head();
    let comment = text(&job.author.post(&job.route("/comments"), json!({"body": "A note"})).ok()["id"]);
    let asked = json!({"reason": "To build", "operations": [create("Makefile", "")]});
    let grant = text(&job.author.post(&job.route("/grants"), asked.clone()).ok()["id"]);
    let ids = [
        ("{job}", &*job.id),
        ("{build}", &build),
        ("{snapshot}", &head),
        ("{path}", "src/a.ts"),
        ("{project}", "app"),
        ("{comment}", &comment),
        ("{grant}", &grant),
        ("/search", "/search?q=a"),
    ];
    let (colleague, elsewhere) =
        (daemon.token("author", Some("app")), daemon.token("reviewer", Some(&other.name)));
    let neighbour = daemon.owned(&other, "user-2").author;
    daemon.owned(&project, "user-1");

    for route in
        routes(&daemon).iter().filter(|route| route.path.contains('{') && !route.path.contains("{token}"))
    {
        let body = match route.operation.as_str() {
            "apply_patch" => json!({"summary": "", "operations": [create("src/b.ts", "")]}),
            "approve" => job.approval(),
            "create_job" => json!({"requirement": "Mine"}),
            "add_comment" | "reply_to_comment" => json!({"body": "Mine"}),
            "create_turn" => json!({"message": "Mine", "baseSnapshotId": head}),
            "resolve_comment" => json!({"resolved": true}),
            "request_grant" => asked.clone(),
            "decide_grant" => json!({"allow": true}),
            "rollback" => json!({"snapshotId": head}),
            _ => json!({}),
        };
        let needs = |role: usize| RIGHTS[role].1.split(' ').any(|name| name == route.operation);
        if needs(0) || needs(1) {
            assert_eq!(route.status(&neighbour, &ids, &body), 404, "{}", route.operation);
        }
        if needs(0) || needs(1) || needs(2) {
            assert_eq!(route.status(&elsewhere, &ids, &body), 404, "{}", route.operation);
        }
        if needs(0) && !route.path.contains("{project}") {
            assert_eq!(route.status(&colleague, &ids, &body), 404, "{}", route.operation);
        }
    }
    assert!(colleague.items("/jobs").is_empty() && colleague.items("/projects/app/jobs").is_empty());
    assert!(elsewhere.items("/jobs").is_empty());
    assert_eq!(elsewhere.items("/projects").len(), 1);
    assert_eq!((job.head(), job.stage()), (head, "ready_for_review".into()));
    assert!(
        job.audit().iter().all(|event| event["refusal"].is_null()),
        "strangers wrote into the job's trail"
    );
    project.author.get(&format!("/builds/{}", text(&project.json["baseBuildId"]))).refused(404, "not_found");
}

#[test]
fn an_author_is_shown_no_host_path() {
    let (mut daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]));
    let project = daemon.add(&repo);
    let job = project.job();
    assert!(project.author.get("/projects/app").ok().get("repo").is_none());

    std::fs::remove_dir_all(&repo.path).unwrap();
    for _ in ["while running", "after a restart"] {
        let refused = project.author.post("/projects/app/jobs", json!({"requirement": "More"}));
        assert!(refused.status >= 400 && !refused.text().contains("anteroom-test-"), "{}", refused.text());
        assert_eq!(job.stage(), "ready_for_code");
        daemon.restart();
    }
    job.act("discard").ok();
    daemon.admin.delete("/projects/app").ok();
}

#[test]
fn a_token_ends_when_it_is_revoked_or_its_project_is_removed() {
    let (mut daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]));
    let project = daemon.add(&repo);
    let id = text(&project.reviewer.get("/caller").ok()["tokenId"]);
    daemon.admin.delete(&format!("/tokens/{id}")).ok();
    let job = project.job();
    daemon.admin.delete("/projects/app").refused(409, "in_use");
    job.act("discard").ok();
    daemon.admin.delete("/projects/app").ok();
    daemon.admin.post("/projects", json!({"name": "app", "repo": repo.path})).ok();

    for _ in ["while running", "after a restart"] {
        project.reviewer.get("/caller").refused(401, "unauthenticated");
        project.author.get("/caller").refused(401, "unauthenticated");
        daemon.restart();
    }
    assert!(daemon.admin.items("/audit?project=app").iter().any(|event| event["action"] == "discard"));
}

#[test]
fn no_token_reaches_the_log_or_the_data_folder() {
    let daemon = Installation::default().env("ANTEROOM_LOG", "trace").start(&["up"]);
    let repo = Repo::new(&[("a.ts", "")]);
    let project = daemon.add(&repo);
    let job = project.job().submit(json!([update("a.ts", "a")]));
    project.author.post(&job.route("/approve"), job.approval()).refused(403, "forbidden");
    job.approve().ok();
    assert!(visitor().get(&daemon.login_url).send().unwrap().status().is_success());

    let log = daemon.log();
    assert!(log.contains("refused") && log.contains("landed") && !log.contains("anteroom_"), "{log}");
    let code = daemon.login_url.rsplit('=').next().unwrap();
    for secret in [&*daemon.admin.token, &project.author.token, &project.reviewer.token, code] {
        let grep = std::process::Command::new("grep")
            .args(["-rlF", secret])
            .arg(daemon.folder.path())
            .output()
            .unwrap();
        assert_eq!(grep.status.code(), Some(1), "{}", String::from_utf8_lossy(&grep.stdout));
    }
}

#[test]
fn an_author_has_a_limit_of_open_jobs() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]));
    let project = daemon.add_with(json!({"repo": repo.path, "config": {"limits": {"open_jobs": 2}}}));
    let (first, _) = (project.job(), project.job());
    let refusal = project
        .author
        .post("/projects/app/jobs", json!({"requirement": "A third"}))
        .refused(422, "limit_reached");
    assert!(text(&refusal["detail"]).contains("limits.open_jobs"));
    first.act("discard").ok();
    project.job();
}
