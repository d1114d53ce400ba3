//! What passes between a visitor and an app that answers for itself: a preview's server, or a backend.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Command, Stdio},
};

use anteroom_tests::*;
use reqwest::Method;

use super::{Visit, site, visit};
use crate::browser::browse;

const APP: &str = include_str!("../../browser/fixtures/app-server.cjs");
const UPGRADE: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";

/// The same app outside any sandbox.
pub struct Backend {
    pub url: String,
    process: Process,
}

impl Backend {
    pub fn start() -> Self {
        let mut process =
            Process::start(Command::new("node").args(["-e", APP]).env("PORT", "0").stdout(Stdio::piped()));
        let port = BufReader::new(process.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Self { url: format!("http://127.0.0.1:{port}"), process }
    }
}

/// A job whose preview is the app.
pub fn served(daemon: &Daemon) -> (Repo, Job) {
    let repo = Repo::new(&[("server.cjs", APP)]);
    let recipe = json!({"toolchain": "node", "serve": ["node", "server.cjs"]});
    let job = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": recipe}})).job();
    super::publish(&job, &[("notes.txt", "A change")]);
    (repo, job)
}

/// Runs a browser script from the job's review page.
#[track_caller]
pub fn review(script: &str, daemon: &Daemon, job: &Job, mut facts: Value) {
    facts["loginUrl"] = job.reviewer.post("/login-links", json!({"jobId": job.id})).ok()["url"].take();
    (facts["jobId"], facts["authorToken"]) = (json!(job.id), json!(job.author.token));
    browse(script, daemon, facts);
}

impl Visit {
    /// Has the app answer with this status and these headers.
    pub fn reply(&self, path: &str, status: u16, headers: Value) -> Reply {
        Reply::to(self.request(Method::POST, path).json(&json!({"status": status, "headers": headers})))
    }

    /// Sends `target` as it is written, which a client library would not, and gives the answer's status.
    pub fn raw(&self, target: &str, headers: &str) -> (u16, BufReader<TcpStream>) {
        let (host, port) = (self.link.host_str().unwrap(), self.link.port().unwrap());
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        write!(
            stream,
            "GET {target} HTTP/1.1\r\nHost: {host}:{port}\r\nCookie: {}\r\n{headers}\r\n",
            self.cookie
        )
        .unwrap();
        let mut answer = BufReader::new(stream);
        let head: Vec<_> =
            answer.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        (head[0][9..12].parse().unwrap(), answer)
    }
}

#[test]
fn a_server_sees_no_credential_and_sets_nothing_beyond_itself() {
    let daemon = Daemon::start();
    let (_repo, job) = served(&daemon);
    let app = Visit::open(&job.author, &job, json!({}));

    let jar = app.with_cookie(&format!("own=1; {}; anteroom-0123abcd=login; other=2", app.cookie));
    let sent = jar
        .request(Method::PUT, "/echo?a=%20")
        .bearer_auth(&job.author.token)
        .header("X-Forwarded-Host", "forged");
    let seen = Reply::to(sent.body("a body")).ok();
    assert_eq!(
        [&seen["url"], &seen["body"], &seen["headers"]["cookie"]],
        ["/echo?a=%20", "a body", "own=1; other=2"]
    );
    assert_eq!(seen["headers"]["x-forwarded-host"], app.link.authority());
    assert!(!seen.to_string().contains("anteroom"), "{seen}");
    let connections = || [(); 2].map(|()| text(&app.get("/echo").ok()["connection"]));
    eventually("a connection to be used again", || {
        Some(connections()).filter(|[first, second]| first == second)
    });
    app.send(Method::POST, "/echo", &[("Origin", "http://sibling.localhost")]).refused(403, "forbidden");
    let unnamed =
        |site| app.send(Method::POST, "/echo", &[("Origin", "null"), ("Sec-Fetch-Site", site)]).status;
    assert_eq!(["same-origin", "same-site", "cross-site"].map(unnamed), [200, 403, 403]);

    let cookies =
        ["own=2; Domain=localhost", "anteroom-preview=1", "__Host-anteroom-preview=1; Secure; Path=/"];
    let loosening = json!({
        "Set-Cookie": cookies, "Content-Security-Policy": "default-src *; report-uri /elsewhere",
        "Cache-Control": "public, max-age=999", "Cross-Origin-Resource-Policy": "cross-origin",
        "Access-Control-Allow-Origin": "*", "Clear-Site-Data": "\"cookies\"", "X-Accel-Redirect": "/internal",
    });
    let answer = app.reply("/reply", 200, loosening);
    let all =
        |name| answer.headers.get_all(name).iter().map(|value| value.to_str().unwrap()).collect::<Vec<_>>();
    assert_eq!(all("set-cookie"), ["own=2; SameSite=None; Secure; Partitioned"]);
    assert_eq!(
        all("content-security-policy"),
        ["default-src *", app.get("/echo").header("content-security-policy")]
    );
    assert_eq!(
        [all("cache-control"), all("cross-origin-resource-policy")],
        [["private, no-cache"], ["same-origin"]]
    );
    assert!(
        ["access-control-allow-origin", "clear-site-data", "x-accel-redirect"].map(all).concat().is_empty()
    );

    for (location, seen) in [
        ("/next?a=1", "/next?a=1"),
        ("http://localhost:8080//next#a", "/next#a"),
        ("https://example.com/next", "https://example.com/next"),
    ] {
        let moved = app.reply("/reply", 302, json!({"Location": location}));
        assert_eq!((moved.status, moved.header("location")), (302, seen));
    }

    let crash = app.navigate("/crash");
    assert_eq!((crash.status, crash.header("content-type")), (503, "text/plain; charset=utf-8"));
    assert!(crash.text().contains("<b>the app fell over</b>"), "{}", crash.text());
}

#[test]
fn a_form_with_an_antiforgery_cookie_submits_inside_the_frame() {
    let daemon = Daemon::start();
    let (_repo, job) = served(&daemon);
    review("preview-form.js", &daemon, &job, json!({}));

    let app = Visit::open(&job.author, &job, json!({}));
    let (status, mut socket) = app.raw("/socket", UPGRADE);
    job.act("discard").ok();
    let mut heard = Vec::new();
    socket.read_to_end(&mut heard).unwrap();
    assert_eq!((status, &heard[2..]), (101, &b"hi"[..]));
    app.is_shut_out("/");
}

#[test]
fn a_hot_reload_socket_connects_with_the_cookie_and_is_refused_without() {
    let daemon = Daemon::start();
    let job = daemon.template().job();
    let dev = Visit::by(&json!(daemon.run(&["job", "preview", &job.id, "--dev"]).ok()));
    let client = dev.get("/@vite/client").text();
    let token =
        client.split("wsToken = \"").nth(1).and_then(|rest| rest.split('"').next()).expect("Vite's token");

    let origin = dev.link.origin().ascii_serialization();
    let hello = format!("{UPGRADE}Sec-WebSocket-Protocol: vite-hmr\r\nOrigin: {origin}\r\n");
    let status = |visit: &Visit| visit.raw(&format!("/?token={token}"), &hello).0;
    assert_eq!([status(&dev), status(&dev.with_cookie(""))], [101, 401]);
    assert!(dev.navigate("/").text().contains(super::REPORTER));
}

#[test]
fn a_prefix_leads_to_its_backend_and_nowhere_else() {
    let (daemon, mut backend) = (Daemon::start(), Backend::start());
    let proxy = json!({"/api": format!("{}/v1", backend.url), "/kept": backend.url});
    let (_repo, project) = site(&daemon, json!({"preview": {"proxy": proxy}}));
    let (job, app) = visit(&project, &[("apiary.txt", "bees")]);

    let seen =
        Reply::to(app.request(Method::POST, "/api/echo?q=1").bearer_auth(&job.author.token).body("sent"))
            .ok();
    assert_eq!(
        [&seen["url"], &seen["body"], &seen["headers"]["host"]],
        ["/v1/echo?q=1", "sent", &backend.url[7..]]
    );
    assert!(!seen.to_string().contains("anteroom"), "{seen}");
    assert_eq!(app.get("/kept/echo").ok()["url"], "/kept/echo");
    assert_eq!(app.get("/apiary.txt").text(), "bees");
    app.with_cookie("").is_shut_out("/api/echo");
    for climbing in
        ["/api/../echo", "/api/%2e%2e/echo", "/api/..%2Fecho", "/api/..;/echo", "/api/%252e%252e/echo"]
    {
        assert_eq!(app.raw(climbing, "").0, 400, "{climbing}");
    }
    let moved = app.reply("/api/reply", 307, json!({"Location": format!("{}/v1/echo", backend.url)}));
    assert_eq!((moved.status, moved.header("location")), (307, "/api/echo"));

    // The backend lives on, so it is the gateway that ends these.
    let streams = [app.raw("/api/socket", UPGRADE), app.raw("/api/events", "Connection: close\r\n")];
    assert_eq!(streams.each_ref().map(|(status, _)| *status), [101, 200]);
    job.act("discard").ok();
    for (_, mut stream) in streams {
        assert_ne!(stream.read_to_end(&mut Vec::new()).unwrap(), 0);
    }

    backend.process.kill();
    visit(&project, &[("b.txt", "b")]).1.get("/api/echo").refused(503, "unavailable");
    for proxy in [
        json!({"api": backend.url}),
        json!({"/.anteroom": backend.url}),
        json!({"/api": "http://u:p@a.example"}),
    ] {
        let refusal = daemon.admin.put("/projects/app/config", json!({"preview": {"proxy": proxy}}));
        assert!(text(&refusal.refused(422, "invalid_config")["detail"]).contains("preview.proxy"));
    }
}
