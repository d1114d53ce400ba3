//! Probes, metrics and logs, as a cluster reads them.

use anteroom_tests::*;
use reqwest::Method;

const POD: &str = "Host: 10.1.2.3:7420";

#[test]
fn probes_answer_anybody_under_any_host_and_say_nothing_more() {
    let daemon = Daemon::without_worker();
    let ask = |path| Wire::to(&daemon.url).ask(&format!("GET {path}"), &[POD, "Connection: close"]).rest();
    for probe in ["/healthz", "/readyz"] {
        let answer = ask(probe);
        assert!(answer.starts_with("HTTP/1.1 200") && answer.ends_with("\r\n\r\nok\n"), "{answer}");
    }
    assert!(ask("/api/v1/caller").starts_with("HTTP/1.1 421"));
}

#[test]
fn metrics_need_a_token_that_can_do_nothing_else() {
    let daemon = Daemon::without_worker();
    let project = daemon.add(&Repo::new(&[("a.ts", "")]));
    daemon.scrape("anteroom_wrong").refused(401, "unauthenticated");
    for other in [&project.author, &project.reviewer, &daemon.token("worker", None)] {
        daemon.scrape(&other.token).refused(403, "forbidden");
    }
    let token = daemon.run(&["token", "create", "--role", "monitor"]).ok();
    let bearer = format!("Authorization: Bearer {token}");
    let answer = Wire::to(&daemon.url).ask("GET /metrics", &[POD, &bearer, "Connection: close"]).rest();
    assert!(
        answer.contains("text/plain; version=0.0.4") && answer.contains("\nanteroom_projects 1\n"),
        "{answer}"
    );

    let monitor = daemon.token("monitor", None);
    for (path, methods) in daemon.admin.get("/openapi.json").ok()["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            Reply::to(monitor.request(method.to_uppercase().parse().unwrap(), path))
                .refused(403, "forbidden");
        }
    }
}

#[test]
fn metrics_follow_the_work_and_take_no_label_from_a_client() {
    let daemon = Daemon::without_worker();
    let repo = Repo::new(&[("index.html", "<p>Old")]);
    let project = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": "static"}}));
    let job = project.job();
    job.patch(json!([update("index.html", "<p>New")])).ok();
    job.patch(json!([create(".env", "")])).refused(422, "policy_violation");
    assert!(daemon.metric(r#"anteroom_builds_queued{kind="preview"}"#) >= 1.0);
    assert!(daemon.metric("anteroom_queue_wait_seconds") > 0.0);
    assert_eq!(daemon.metric("anteroom_workers"), 0.0);

    let worker = Process::start(&mut daemon.worker());
    assert_eq!(job.finished("preview")["status"], "succeeded");
    assert!(job.preview("/").text().contains("New"));
    for (series, value) in [
        ("anteroom_workers", 1.0),
        ("anteroom_database_up", 1.0),
        (r#"anteroom_jobs{stage="previewing"}"#, 1.0),
        (r#"anteroom_errors_total{code="policy_violation"}"#, 1.0),
        (r#"anteroom_requests_total{listener="preview",status="2xx"}"#, 2.0),
        (r#"anteroom_request_duration_seconds_count{method="POST",route="/api/v1/jobs/{job}/patches"}"#, 2.0),
    ] {
        assert_eq!(daemon.metric(series), value, "{series}");
    }
    assert!(
        daemon.metric(r#"anteroom_build_duration_seconds_count{kind="preview",status="succeeded"}"#) >= 1.0
    );
    drop(worker);
    eventually("the worker to be missed", || (daemon.metric("anteroom_workers") == 0.0).then_some(()));

    for route in ["/invented", "/jobs/invented"] {
        Reply::to(job.author.request(Method::from_bytes(b"invented").unwrap(), route));
    }
    let page = daemon.scrape(&daemon.admin.token).text();
    assert!(!page.contains("invented") && !page.contains(&job.id), "{page}");
    let guide = include_str!("../../docs/monitoring.md");
    for name in page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(guide.contains(&format!("`{name}`")), "docs/monitoring.md lacks {name}");
    }
}

#[test]
fn a_json_log_names_each_request_and_holds_no_secret() {
    let installation =
        Installation::default().env("ANTEROOM_LOG_FORMAT", "json").env("ANTEROOM_LOG", "trace");
    let repo = Repo::new(&[("index.html", "<p>Old")]);
    let daemon = installation.start(&["up", repo.path.to_str().unwrap()]);
    let job = daemon.staff(daemon.admin.get("/projects/app").ok()).job();
    job.patch(json!([update("index.html", "<p>New")])).ok();
    job.finished("preview");
    let link = text(&job.act("preview").ok()["url"]);
    let (preview, login) = (Reply::to(visitor().get(&link)), Reply::to(visitor().get(&daemon.login_url)));
    assert_ne!(preview.header("x-request-id"), login.header("x-request-id"));
    assert_eq!(preview.header("x-request-id").len(), 16);
    job.author.get(&format!("/tokens/{}?token={0}", job.author.token));
    let refused = job.patch(json!([create(".env", "")]));
    let named = |id| Reply::to(job.author.request(Method::GET, "/caller").header("X-Request-Id", id));
    assert_eq!(named("from-the-proxy").header("x-request-id"), "from-the-proxy");
    assert_eq!(named("a \"forged\" line").header("x-request-id").len(), 16);

    let log = daemon.log();
    let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let lines: Vec<Value> =
        whole.map(|line| line.parse().unwrap_or_else(|_| panic!("not JSON: {line}"))).collect();
    let own: Vec<_> =
        lines.iter().filter(|line| line["request_id"] == refused.header("x-request-id")).collect();
    let [audited, answered] = own[..] else { panic!("{own:?}") };
    assert_eq!((&audited["message"], &audited["code"]), (&json!("refused"), &json!("policy_violation")));
    assert_eq!(
        ["level", "route", "job", "status", "actor", "client"].map(|field| answered[field].clone()),
        [
            json!("info"),
            json!("/api/v1/jobs/{job}/patches"),
            json!(job.id),
            json!(422),
            json!("author"),
            json!("127.0.0.1")
        ]
    );
    assert!(lines.iter().any(|line| line["message"] == "the worker is connected"));
    for secret in
        ["anteroom_", daemon.login_url.rsplit('=').next().unwrap(), link.rsplit('=').next().unwrap()]
    {
        assert!(!log.contains(secret), "{secret} is in {log}");
    }
}

#[test]
fn an_unknown_log_format_is_refused() {
    Installation::default().env("ANTEROOM_LOG_FORMAT", "xml").run(&["up"]).fails("ANTEROOM_LOG_FORMAT");
}
