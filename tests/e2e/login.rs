//! The admin origin over HTTP: logins, CSRF, host names and the headers that protect its pages.

use anteroom_tests::*;
use reqwest::{
    Method,
    blocking::{Client, RequestBuilder},
    redirect::Policy,
};

/// A login, with its cookie sent by hand so that a test can leave things out.
struct Session {
    url: String,
    cookie: String,
}

impl Session {
    fn open(daemon: &Daemon, link: &str) -> Self {
        let cookie = get(link).header("set-cookie").split(';').next().unwrap().into();
        Self { url: daemon.url.clone(), cookie }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        client().request(method, format!("{}{path}", self.url)).header("Cookie", &self.cookie)
    }

    fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path))
    }

    fn csrf_token(&self) -> String {
        text(&self.get("/csrf").ok()["token"])
    }

    fn post(&self, path: &str, origin: Option<&str>, token: Option<&str>) -> Reply {
        let headers = [("Origin", origin), ("X-CSRF-Token", token)].into_iter();
        let given = headers.filter_map(|(name, value)| Some((name, value?)));
        Reply::to(
            given
                .fold(self.request(Method::POST, path), |request, (name, value)| request.header(name, value)),
        )
    }
}

fn client() -> Client {
    http().redirect(Policy::none()).build().unwrap()
}

fn get(url: &str) -> Reply {
    Reply::to(client().get(url))
}

fn link(api: &Api, body: Value) -> String {
    text(&api.post("/login-links", body).ok()["url"])
}

fn job(daemon: &Daemon) -> (Repo, Job) {
    let repo = Repo::new(&[("a.txt", "a\n")]);
    let job = daemon.add(&repo).job();
    (repo, job)
}

#[test]
fn a_login_link_works_once_and_opens_its_job() {
    let daemon = Daemon::without_worker();
    let (_repo, job) = job(&daemon);
    let link = link(&job.reviewer, json!({"jobId": job.id}));
    assert_eq!(Reply::to(client().head(&link)).status, 405);

    let first = get(&link);
    assert_eq!((first.status, first.header("location")), (303, job.route("").as_str()));
    let cookie = first.header("set-cookie");
    assert!(cookie.ends_with("; Path=/; HttpOnly; SameSite=Lax"), "{cookie}");
    let session = Session { url: daemon.url.clone(), cookie: cookie.split(';').next().unwrap().into() };
    assert_eq!(session.get("/api/v1/caller").ok()["role"], "reviewer");

    get(&link).refused(401, "unauthenticated");
    let again = session.get(link.strip_prefix(&daemon.url).unwrap());
    assert_eq!((again.status, again.header("location"), again.header("set-cookie")), (303, "/", ""));
}

#[test]
fn every_page_and_route_needs_a_credential() {
    let daemon = Daemon::without_worker();
    let session = Session::open(&daemon, &daemon.login_url);
    let page = session.get("/").text();
    let script = page.split('"').find(|quoted| quoted.ends_with(".js")).unwrap();
    assert_eq!(session.get(script).header("content-type"), "text/javascript; charset=utf-8");

    let forged = Session { url: daemon.url.clone(), cookie: format!("{}0", session.cookie) };
    for path in
        ["/", "/jobs/0123456789abcdef", script, "/csrf", "/login", "/api/v1/jobs", "/api/v1/nothing", "/x"]
    {
        let reply = get(&format!("{}{path}", daemon.url));
        assert_eq!(reply.header("www-authenticate"), "Bearer", "{path}");
        reply.refused(401, "unauthenticated");
        forged.get(path).refused(401, "unauthenticated");
    }
    Reply::to(session.request(Method::GET, "/api/v1/jobs").bearer_auth("wrong"))
        .refused(401, "unauthenticated");

    let browser = Reply::to(client().get(&daemon.url).header("Accept", "text/html,*/*"));
    assert_eq!((browser.status, browser.header("content-type")), (401, "text/html; charset=utf-8"));
    assert!(browser.text().contains("<code>anteroom login</code>"));
}

#[test]
fn a_write_by_cookie_needs_its_csrf_token_and_the_right_origin() {
    let daemon = Daemon::without_worker();
    let (_repo, job) = job(&daemon);
    let [session, other] = [(); 2].map(|()| Session::open(&daemon, &link(&job.reviewer, json!({}))));
    let (discard, token) = (format!("/api/v1{}", job.route("/discard")), session.csrf_token());
    let gateway = format!("http://{}", daemon.preview_addr);

    for origin in [None, Some("null"), Some(gateway.as_str()), Some("http://a.localhost")] {
        session.post(&discard, origin, Some(&token)).refused(403, "forbidden");
    }
    for token in [None, Some(""), Some(other.csrf_token().as_str())] {
        session.post(&discard, Some(&daemon.url), token).refused(403, "forbidden");
    }
    let upgrade = session.request(Method::GET, "/api/v1/caller").header("Upgrade", "websocket");
    Reply::to(upgrade).refused(403, "forbidden");
    assert_eq!(job.stage(), "ready_for_code");

    assert_eq!(session.post(&discard, Some(&daemon.url), Some(&token)).ok()["stage"], "discarded");
}

#[test]
fn logging_out_or_revoking_the_token_ends_a_login() {
    let daemon = Daemon::without_worker();
    let reviewer = daemon.token("reviewer", None);
    let [session, other] = [(); 2].map(|()| Session::open(&daemon, &link(&reviewer, json!({}))));

    session.post("/logout", Some(&daemon.url), None).refused(403, "forbidden");
    let out = session.post("/logout", Some(&daemon.url), Some(&session.csrf_token()));
    assert!(out.status == 204 && out.header("set-cookie").contains("=; Max-Age=0;"));
    session.get("/api/v1/caller").refused(401, "unauthenticated");

    let token = text(&other.get("/api/v1/caller").ok()["tokenId"]);
    daemon.admin.delete(&format!("/tokens/{token}")).ok();
    other.get("/api/v1/caller").refused(401, "unauthenticated");
}

#[test]
fn two_daemons_on_one_host_keep_their_logins() {
    let (daemons, browser) = ([(); 2].map(|()| Daemon::without_worker()), visitor());
    for daemon in &daemons {
        Reply::to(browser.get(&daemon.login_url)).ok();
    }
    for daemon in &daemons {
        assert_eq!(Reply::to(browser.get(format!("{}/api/v1/caller", daemon.url))).ok()["role"], "admin");
    }
}

#[test]
fn an_unknown_host_is_refused_whatever_the_credential() {
    let daemon = Daemon::without_worker();
    let port = daemon.url.rsplit(':').next().unwrap();
    let named = |host: String| Reply::to(daemon.admin.request(Method::GET, "/caller").header("Host", host));
    named(format!("localhost:{port}")).ok();
    for host in [format!("other.example:{port}"), format!("a.localhost:{port}"), "127.0.0.1".into()] {
        named(host).refused(421, "unknown_host");
    }
    Reply::to(client().get(&daemon.login_url).header("Host", "other.example")).refused(421, "unknown_host");
    assert_eq!(get(&daemon.login_url).status, 303);
}

#[test]
fn every_answer_forbids_framing_sniffing_and_other_hosts() {
    let daemon = Daemon::without_worker();
    let session = Session::open(&daemon, &daemon.login_url);
    for reply in [session.get("/"), session.get("/api/v1/jobs"), session.get("/nothing"), get(&daemon.url)] {
        let policy = reply.header("content-security-policy");
        for directive in
            ["default-src 'none';", "script-src 'self';", "connect-src 'self';", "frame-ancestors 'none';"]
        {
            assert!(policy.contains(directive), "{policy}");
        }
        assert!(!policy.contains("unsafe"), "{policy}");
        let others =
            ["x-frame-options", "x-content-type-options", "cross-origin-resource-policy", "cache-control"];
        assert_eq!(others.map(|name| reply.header(name)), ["DENY", "nosniff", "same-origin", "no-store"]);
    }
}

#[test]
fn no_code_cookie_or_token_reaches_the_log() {
    let daemon = Installation::default().env("ANTEROOM_LOG", "trace").start(&["up", "--no-worker"]);
    let link = link(&daemon.admin, json!({}));
    let session = Session::open(&daemon, &link);
    let csrf_token = session.csrf_token();
    get(&link).refused(401, "unauthenticated");
    session.post("/api/v1/projects", None, Some(&csrf_token)).refused(403, "forbidden");
    let (_repo, job) = job(&daemon);
    job.submit(json!([update("a.txt", "b\n")])).approve().ok();

    let log = daemon.log();
    assert!(log.contains("landed"), "{log}");
    for secret in [&link, &daemon.login_url, &session.cookie, &csrf_token, &daemon.admin.token] {
        assert!(!log.contains(secret.rsplit('=').next().unwrap()), "{log}");
    }
}
