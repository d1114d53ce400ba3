//! Clients that ask too often, open too many connections, or are too slow.

use std::{io::Write, net::TcpListener, thread, time::Duration};

use super::*;

/// Far more than the kernel buffers for a reader that has stopped.
const UNREAD_BYTES: usize = 32 << 20;

fn limited(daemon: &Daemon, listener: &str, limit: &str) -> f64 {
    daemon.metric(&format!("anteroom_limited_total{{limit=\"{limit}\",listener=\"{listener}\"}}"))
}

/// Asks until it is refused, which must not be before `allowed` answers.
#[track_caller]
fn runs_out(allowed: usize, key: &str, ask: impl Fn() -> Reply) {
    let (answered, refusal) =
        (0..).map(|count| (count, ask())).take(1000).find(|(_, it)| it.status == 429).unwrap();
    assert!(answered >= allowed, "refused after {answered}");
    assert!(refusal.header("retry-after").parse::<u64>().unwrap() >= 1);
    assert!(text(&refusal.refused(429, "too_many_requests")["detail"]).contains(key));
}

#[test]
fn a_token_past_its_rate_waits_and_holds_nobody_else_up() {
    let daemon =
        Installation::default().settings("token_requests_per_minute = 30").start(&["up", "--no-worker"]);
    let project = daemon.add(&Repo::new(&[("a.ts", "")]));
    runs_out(30, "token_requests_per_minute", || project.author.get("/caller"));
    project.reviewer.get("/caller").ok();
    assert_eq!(limited(&daemon, "admin", "token_requests_per_minute"), 1.0);
    thread::sleep(Duration::from_secs(2));
    project.author.get("/caller").ok();
}

#[test]
fn an_address_past_its_rate_is_refused_on_either_listener() {
    let settings = "address_requests_per_minute = 20\npreview_requests_per_minute = 25";
    let daemon = Installation::default().settings(settings).start(&["up", "--no-worker"]);
    let client = http().build().unwrap();
    let from = |address: &str, url: &str| Reply::to(client.get(url).header("X-Forwarded-For", address));
    for (url, allowed, key) in [
        (daemon.url.clone(), 20, "address_requests_per_minute"),
        (format!("http://{}", daemon.preview_addr), 25, "preview_requests_per_minute"),
    ] {
        runs_out(allowed, key, || from("192.0.2.1", &url));
        assert_ne!(from("192.0.2.2", &url).status, 429);
    }
    assert_eq!(from("192.0.2.1", &format!("{}/readyz", daemon.url)).status, 200);
    assert!(daemon.log().contains("client=192.0.2.1"));
}

#[test]
fn a_connection_past_a_limit_is_told_so_until_one_closes() {
    for (settings, key) in [
        ("connections = 8", "`connections`"),
        ("address_connections = 8\ntrusted_proxies = []", "`address_connections`"),
    ] {
        let daemon = Installation::default().settings(settings).start(&["up", "--no-worker"]);
        for address in [&daemon.url, &daemon.preview_addr] {
            let mut held = Vec::new();
            let refusal = loop {
                let mut wire = Wire::to(address).ask("GET /", &[]);
                match wire.head().starts_with("HTTP/1.1 429") {
                    true => break wire.rest(),
                    false => held.push(wire),
                }
                assert!(held.len() <= 8);
            };
            // The daemon's own client has one of the admin listener's.
            assert!(held.len() >= 6 && refusal.contains(key), "{}: {refusal}", held.len());
            let probe = Wire::to(address).ask("GET /healthz", &[]).head();
            assert_eq!(probe.starts_with("HTTP/1.1 200"), *address == daemon.url, "{probe}");
            held.pop();
            eventually("a place", || {
                (!Wire::to(address).ask("GET /", &[]).head().contains(" 429 ")).then_some(())
            });
        }
    }
}

#[test]
fn a_token_with_too_many_streams_is_refused_until_one_closes() {
    let daemon = Installation::default().settings("token_open_requests = 4").start(&["up", "--no-worker"]);
    let project = daemon.add(&Repo::new(&[("a.ts", "")]));
    let follow = |api: &Api| {
        let mut wire = Wire::to(&daemon.url).ask("GET /api/v1/events", &[&bearer(api)]);
        wire.head().starts_with("HTTP/1.1 200").then_some(wire)
    };
    let mut held = Vec::from([(); 4].map(|()| follow(&project.author).unwrap()));
    assert!(follow(&project.author).is_none() && follow(&project.reviewer).is_some());
    names(project.author.get("/caller").refused(429, "too_many_requests"), "`token_open_requests`");
    held.pop();
    eventually("a place", || follow(&project.author));
}

#[test]
fn a_tool_that_waits_holds_up_no_other_large_request() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("index.html", "")]));
    let project = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": "static"}}));
    // Two of these do not fit in the room for large bodies.
    let send = |api: &Api, path: &str, body: Value| {
        let body = body.to_string() + &" ".repeat(17 * MIB);
        let (length, json) = (format!("Content-Length: {}", body.len()), "Content-Type: application/json");
        let accept = "Accept: application/json, text/event-stream";
        let headers = [&*bearer(api), &length, json, accept, "Connection: close"];
        let mut wire = Wire::to(&daemon.url).ask(&format!("POST {path}"), &headers);
        wire.0.write_all(body.as_bytes()).unwrap();
        wire
    };
    for path in ["/api/v1/tools/get_build", "/mcp"] {
        let job = project.job().submit(json!([update("index.html", path)]));
        let build = text(&project.author.items(&job.route("/builds"))[0]["id"]);
        let mut body = json!({"buildId": build, "wait": true});
        if path == "/mcp" {
            let params = json!({"name": "get_build", "arguments": body});
            body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        }
        let waiting = send(&project.author, path, body);
        names(send(&project.reviewer, "/api/v1/tools/list_jobs", json!({})).rest(), "nextCursor");
        daemon.admin.post(&format!("/builds/{build}/cancel"), json!({})).ok();
        names(waiting.rest(), "cancelled");
    }
}

#[test]
fn a_slow_client_is_cut_off_on_either_listener() {
    let large = "x".repeat(UNREAD_BYTES);
    let (daemon, _repo, job) = previewed("slow_client_seconds = 2", &[("large.txt", &large)]);
    let mute_backend = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = json!({"/api": format!("http://{}", mute_backend.local_addr().unwrap())});
    daemon.admin.put("/projects/app/config", json!({"recipe": "static", "preview": {"proxy": proxy}})).ok();
    let ([host, cookie], token, head) = (visit(&job), bearer(&job.author), job.head());
    let (admin, gateway) = (|| Wire::to(&daemon.url), || Wire::to(&daemon.preview_addr));
    let mut kept_alive = admin().ask("HEAD /healthz", &[]);
    kept_alive.head();

    let mute = [admin(), gateway()];
    let half_a_head =
        [admin(), gateway()].map(|mut wire| wire.0.write_all(b"GET / HTTP/1.1\r\nHo").map(|()| wire));
    let length = "Content-Length: 100000";
    let dribbling = [
        admin().ask(&format!("POST /api/v1{}", job.route("/patches")), &[&token, length]),
        admin().ask("POST /mcp", &[&token, length]),
        admin().ask(
            "POST /git/projects/app.git/git-upload-pack",
            &[&token, length, "Content-Type: application/x-git-upload-pack-request"],
        ),
        gateway().ask("POST /api/notes", &[&host, &cookie, length]),
    ];
    for wire in &dribbling {
        let mut stream = wire.0.try_clone().unwrap();
        thread::spawn(move || {
            while stream.write_all(b" ").is_ok() {
                thread::sleep(Duration::from_millis(200));
            }
        });
    }
    let deaf = gateway().ask("GET /large.txt", &[&host, &cookie]);

    for wire in mute.into_iter().chain(half_a_head.map(Result::unwrap)) {
        assert_eq!(wire.rest(), "");
    }
    for answer in dribbling.map(Wire::rest) {
        assert!(answer.starts_with("HTTP/1.1 408") && answer.contains("`slow_client_seconds`"), "{answer}");
    }
    eventually("the download to be cut", || {
        (limited(&daemon, "preview", "slow_client_seconds") == 4.0).then_some(())
    });
    assert!(deaf.rest().len() < UNREAD_BYTES);
    assert!(kept_alive.ask("HEAD /healthz", &[]).head().contains(" 200 "));
    assert_eq!(job.head(), head);
}
