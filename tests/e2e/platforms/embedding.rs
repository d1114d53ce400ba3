//! The editor in a frame of a platform's page.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use reqwest::redirect::Policy;

use super::*;
use crate::browser::browse;

const PLATFORM: &str = "https://platform.example";

fn link_for(daemon: &Daemon, origin: Option<&str>) -> Reply {
    daemon.admin.post("/login-links", json!({"endUser": "user-1", "project": "app", "embedIn": origin}))
}

fn in_frame(url: &str, cookie: &str) -> Reply {
    let request = http().redirect(Policy::none()).build().unwrap().get(url);
    Reply::to(request.header("sec-fetch-dest", "iframe").header("cookie", cookie))
}

fn framers(reply: &Reply) -> &str {
    let framers = reply.header("content-security-policy").split("frame-ancestors ").nth(1).unwrap();
    assert_eq!(framers == "'none';", reply.header("x-frame-options") == "DENY");
    framers.trim_end_matches(';')
}

#[test]
fn only_an_owners_login_is_framed_and_only_by_the_origin_that_it_was_made_for() {
    let settings = format!("embed_origins = ['{PLATFORM}', 'HTTPS://Second.example:443/']");
    let mut daemon = Installation::default().settings(&settings).start(&["up", "--no-worker"]);
    let repo = Repo::new(&[("a.txt", "a\n")]);
    let job = daemon.add(&repo).job();
    let editor = format!("{}/editor/agent", daemon.url);
    let cookie_of = |reply: Reply| reply.header("set-cookie").split(';').next().unwrap().to_owned();

    link_for(&daemon, Some("https://other.example")).refused(422, "invalid_request");
    daemon.admin.post("/login-links", json!({"embedIn": PLATFORM})).refused(422, "invalid_request");
    let entered = in_frame(&text(&link_for(&daemon, Some(PLATFORM)).ok()["url"]), "");
    assert!(entered.header("set-cookie").ends_with("HttpOnly; SameSite=None; Secure; Partitioned"));
    assert_eq!(entered.header("location"), "/editor/agent");
    let framed = cookie_of(entered);
    assert_eq!(framers(&in_frame(&editor, &framed)), PLATFORM);

    // A link for a tab is refused in a frame, and still works in a tab.
    let mut tabs = Vec::new();
    for link in [text(&link_for(&daemon, None).ok()["url"]), daemon.login_url.clone()] {
        in_frame(&link, "").refused(403, "forbidden");
        tabs.push(cookie_of(Reply::to(http().redirect(Policy::none()).build().unwrap().get(link))));
    }
    for cookie in &tabs {
        assert_eq!(framers(&Reply::to(visitor().get(&editor).header("cookie", cookie))), "'none'");
        let renamed = cookie.replace('=', "-frame=");
        for refusal in [in_frame(&editor, cookie), in_frame(&editor, &renamed)] {
            assert_eq!(framers(&refusal), "https://platform.example https://second.example");
            refusal.refused(401, "unauthenticated");
        }
    }
    // A platform on Anteroom's own site is sent an admin's cookie too.
    let both = visitor()
        .get(format!("{}/api/v1/caller", daemon.url))
        .header("cookie", format!("{}; {framed}", tabs[1]));
    assert_eq!(Reply::to(both.header("x-anteroom-framed", "1")).ok()["role"], "owner");

    let owner = daemon.with_cookie(&framed);
    let discard = || owner.request(reqwest::Method::POST, &job.route("/discard"));
    Reply::to(discard().header("origin", PLATFORM)).refused(403, "forbidden");
    Reply::to(discard().header("x-csrf-token", "")).refused(403, "forbidden");
    Reply::to(discard()).ok();

    // The cookie's name follows the port, which each start picks anew.
    let secret = framed.split_once('=').unwrap().1;
    for (origins, status) in [(format!("'{PLATFORM}', "), 200), (String::new(), 401)] {
        let settings = format!("embed_origins = [{origins}'https://second.example']");
        std::fs::write(daemon.data.join("config.toml"), settings).unwrap();
        daemon.restart();
        let other =
            cookie_of(in_frame(&text(&link_for(&daemon, Some("https://second.example")).ok()["url"]), ""));
        let cookie = format!("{}={secret}", other.split_once('=').unwrap().0);
        assert_eq!(in_frame(&format!("{}/editor/agent", daemon.url), &cookie).status, status);
    }
}

#[test]
fn an_origin_that_cannot_safely_embed_stops_the_start() {
    for origin in ["*", "https://*.example.com", "https://a.example/page", "http://a.example"] {
        Installation::default()
            .run(&[
                "up",
                "--listen",
                "127.0.0.1:0",
                "--preview-listen",
                "127.0.0.1:0",
                "--embed-origin",
                origin,
            ])
            .fails("embed_origins");
    }
}

/// Serves an empty page under any name, for the script to put frames in.
fn blank_pages() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            thread::spawn(move || {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                let head = "HTTP/1.1 200 OK\r\ncontent-type: text/html\r\nconnection: close";
                write!(stream, "{head}\r\n\r\n<!doctype html><title>A platform</title><h1>A platform</h1>")
                    .ok();
            });
        }
    });
    port
}

#[test]
fn in_a_cross_site_frame_an_owner_edits_previews_and_approves() {
    let port = blank_pages();
    let [platform, second, stranger] =
        ["platform", "second", "stranger"].map(|name| format!("http://{name}.localhost:{port}"));
    let daemon =
        Installation::default().start(&["up", "--embed-origin", &platform, "--embed-origin", &second]);
    let target = daemon.template().target();
    let facts =
        json!({"loginUrl": daemon.login_url, "platform": platform, "second": second, "stranger": stranger});
    browse("embedded.js", &daemon, facts);
    assert!(target.read("src/App.tsx").contains("<h1>Framed"));
    assert!(target.git(&["log", "-1", "--format=%B"]).contains("End user 1"));
}

#[test]
fn the_project_page_makes_an_owner_and_sets_quotas() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.txt", "a\n")]));
    daemon.add(&repo);
    browse("owner.js", &daemon, json!({"loginUrl": daemon.login_url}));
    assert!(daemon.admin.items("/owners").is_empty());
}
