//! The preview gateway over HTTP, serving what real builds made.

pub mod apps;
mod shares;

use anteroom_tests::*;
use reqwest::{Method, Url, blocking::RequestBuilder, redirect::Policy};

const REPORTER: &str = "<script src=\"/.anteroom/reporter\"></script>";

/// One preview's origin, with the cookie that a link was traded for.
pub struct Visit {
    pub link: Url,
    cookie: String,
}

impl Visit {
    pub fn open(api: &Api, job: &Job, body: Value) -> Self {
        Self::by(&api.post(&job.route("/preview"), body).ok()["url"])
    }

    pub fn stranger(url: &Value) -> Self {
        Self { link: text(url).parse().unwrap(), cookie: String::new() }
    }

    pub fn by(link: &Value) -> Self {
        let stranger = Self::stranger(link);
        let entered = stranger.get(stranger.link.as_str());
        assert_eq!((entered.status, entered.header("location")), (303, "/"));
        stranger.with_cookie(entered.header("set-cookie").split(';').next().unwrap())
    }

    fn with_cookie(&self, cookie: &str) -> Self {
        Self { link: self.link.clone(), cookie: cookie.into() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let client = http().redirect(Policy::none()).build().unwrap();
        client.request(method, self.link.join(path).unwrap()).header("Cookie", &self.cookie)
    }

    pub fn send(&self, method: Method, path: &str, headers: &[(&str, &str)]) -> Reply {
        let request = self.request(method, path);
        Reply::to(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)))
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(Method::GET, path, &[])
    }

    pub fn navigate(&self, path: &str) -> Reply {
        self.send(Method::GET, path, &[("Accept", "text/html"), ("Sec-Fetch-Dest", "document")])
    }

    #[track_caller]
    pub fn is_shut_out(&self, path: &str) {
        let reply = self.get(path);
        assert_eq!((reply.header("location"), reply.header("set-cookie")), ("", ""));
        reply.refused(401, "unauthenticated");
    }
}

/// A project whose files are served as they are.
pub fn site(daemon: &Daemon, mut config: Value) -> (Repo, Project) {
    config["recipe"] = json!("static");
    let repo = Repo::new(&[("index.html", "<!doctype html><h1>A site</h1>")]);
    let project = daemon.add_with(json!({"repo": repo.path, "config": config}));
    (repo, project)
}

/// Adds files, and gives the id of the build that has them.
pub fn publish(job: &Job, files: &[(&str, &str)]) -> Value {
    job.patch(files.iter().map(|(path, content)| create(path, content)).collect()).ok();
    let build = job.finished("preview");
    assert_eq!(build["status"], "succeeded", "{build}");
    build["id"].clone()
}

pub fn visit(project: &Project, files: &[(&str, &str)]) -> (Job, Visit) {
    let job = project.job();
    publish(&job, files);
    let visit = Visit::open(&job.author, &job, json!({}));
    (job, visit)
}

#[test]
fn an_app_loads_at_any_route_and_a_missing_file_is_missing() {
    let daemon = Daemon::start();
    let files =
        [("docs/index.html", "docs"), ("café menu.txt", "menu"), ("a.svg", "<svg/>"), ("a.json", "1")];
    let files = files.map(|(path, content)| (format!("public/{path}"), content));
    let (job, site) = visit(&daemon.template(), &files.each_ref().map(|(path, content)| (&**path, *content)));

    let index = site.navigate("/");
    assert_eq!(index.header("content-type"), "text/html; charset=utf-8");
    assert_eq!(job.preview("/").text(), index.text().replace(REPORTER, ""));
    let deep = site.navigate("/settings/profile?tab=a.js");
    assert_eq!((deep.status, deep.text()), (200, index.text()));
    let page = index.text();
    let asset =
        |ending| page.split('"').find(|url| url.starts_with("/assets/") && url.ends_with(ending)).unwrap();
    for (path, media_type) in [
        (asset(".js"), "text/javascript; charset=utf-8"),
        (asset(".css"), "text/css; charset=utf-8"),
        ("/a.svg", "image/svg+xml"),
        ("/a.json", "application/json"),
    ] {
        let reply = site.get(path);
        assert_eq!((reply.status, reply.header("content-type")), (200, media_type));
    }

    site.get("/assets/gone.js").refused(404, "not_found");
    assert_eq!(site.navigate("/gone.js").status, 404);
    site.get("/..%2f..%2fpackage.json").refused(404, "not_found");
    assert_eq!(site.get("/caf%C3%A9%20menu.txt").text(), "menu");
    assert_eq!(site.get("/docs/").text(), "docs");
    assert_eq!(site.get("/docs?page=2").header("location"), "/docs/?page=2");

    publish(&job, &[("public/404.html", "our own")]);
    for path in ["/settings/profile", "/assets/gone.js"] {
        let reply = site.navigate(path);
        assert_eq!((reply.status, reply.text().as_str()), (404, "our own"));
    }
}

#[test]
fn files_come_whole_in_part_or_not_again() {
    let daemon = Daemon::start();
    let large = "0123456789".repeat(300_000);
    let (_repo, project) = site(&daemon, json!({}));
    let (_, site) = visit(&project, &[("small.txt", "0123456789"), ("large.txt", &large), ("empty.txt", "")]);

    for (path, content) in [("/small.txt", "0123456789"), ("/large.txt", &large)] {
        let (whole, size) = (site.get(path), content.len());
        assert!(whole.text() == content);
        let again = site.send(Method::GET, path, &[("If-None-Match", whole.header("etag"))]);
        assert_eq!((again.status, again.bytes.len()), (304, 0));
        let head = site.send(Method::HEAD, path, &[]);
        assert_eq!((head.status, head.header("content-length")), (200, size.to_string().as_str()));
        let part = site.send(Method::GET, path, &[("Range", "bytes=-3")]);
        assert_eq!((part.status, part.text().as_str()), (206, "789"));
        assert_eq!(part.header("content-range"), format!("bytes {}-{}/{size}", size - 3, size - 1));
        assert_eq!(site.send(Method::GET, path, &[("Range", "bytes=9999999-")]).status, 416);
    }
    let empty = site.get("/empty.txt");
    assert_eq!((empty.status, empty.bytes.len()), (200, 0));

    let post = site.send(Method::POST, "/", &[]);
    assert_eq!(post.header("allow"), "GET, HEAD");
    post.refused(405, "method_not_allowed");
    site.send(Method::GET, "/small.txt", &[("Service-Worker", "script")]).refused(403, "forbidden");
}

#[test]
fn a_link_or_cookie_opens_its_own_preview_and_nothing_else() {
    let daemon = Daemon::start();
    let (_repo, project) = site(&daemon, json!({}));
    let (job, ours) = visit(&project, &[("who.txt", "ours")]);
    let (_, theirs) = visit(&project, &[("who.txt", "theirs")]);
    let (name, pass) = ours.cookie.split_once('=').unwrap();
    let link_pass = ours.link.query().unwrap().strip_prefix("pass=").unwrap();

    for cookie in ["", &theirs.cookie, &format!("{name}={link_pass}"), &format!("{name}={pass}0")] {
        ours.with_cookie(cookie).is_shut_out("/who.txt");
    }
    let stranger = ours.with_cookie("");
    stranger.is_shut_out(&format!("{}?pass={pass}", ours.link.path()));
    stranger.is_shut_out(&format!("{}?{}", ours.link.path(), theirs.link.query().unwrap()));
    let bearer = format!("Bearer {}", job.author.token);
    stranger.send(Method::GET, "/", &[("Authorization", &bearer)]).refused(401, "unauthenticated");
    ours.send(Method::GET, "/", &[("Host", &daemon.preview_addr)]).refused(421, "unknown_host");
    ours.get(&format!("{}/api/v1/caller", daemon.url)).refused(401, "unauthenticated");

    let planted = ours.with_cookie(&format!("{}; {}", theirs.cookie, ours.cookie));
    assert_eq!(planted.get("/who.txt").text(), "ours");
    assert!(!daemon.log().contains(pass) && !daemon.log().contains(link_pass));
}

#[test]
fn a_job_origin_follows_its_builds_and_a_build_origin_stays() {
    let daemon = Daemon::start();
    let (_repo, project) = site(&daemon, json!({}));
    let job = project.job();
    let first = publish(&job, &[("first.txt", "1")]);
    let [of_job, of_build] =
        [json!({}), json!({"buildId": first})].map(|body| Visit::open(&job.author, &job, body));
    assert_ne!(of_job.link.host(), of_build.link.host());

    publish(&job, &[("second.txt", "2")]);
    assert_eq!(of_job.get("/second.txt").text(), "2");
    assert_eq!(of_build.get("/first.txt").text(), "1");
    of_build.get("/second.txt").refused(404, "not_found");

    assert_eq!(of_job.navigate("/").text(), format!("<!doctype html>{REPORTER}<h1>A site</h1>"));
    assert_eq!(of_build.navigate("/").text(), "<!doctype html><h1>A site</h1>");
}

#[test]
fn access_ends_with_the_token_or_the_job() {
    let daemon = Daemon::start();
    let (_repo, project) = site(&daemon, json!({}));
    let (applied, author) = visit(&project, &[("a.txt", "a")]);
    let (discarded, other) = visit(&project, &[("b.txt", "b")]);
    let guest = daemon.token("reviewer", None);
    let revoked = Visit::open(&guest, &applied, json!({}));
    let visits = [revoked, author, other];
    assert!(visits.iter().all(|visit| visit.get("/").status == 200));

    daemon.admin.delete(&format!("/tokens/{}", text(&guest.get("/caller").ok()["tokenId"]))).ok();
    assert_eq!(visits.each_ref().map(|visit| visit.get("/").status), [401, 200, 200]);
    applied.act("request-approval").ok();
    applied.approve().ok();
    discarded.act("discard").ok();
    for visit in visits {
        visit.is_shut_out("/");
        visit.is_shut_out(visit.link.as_str());
    }
}

#[test]
fn links_and_cookies_expire_and_the_policy_follows_the_config() {
    let daemon = Daemon::start();
    let (_repo, project) = site(&daemon, json!({}));
    let (job, lasting) = visit(&project, &[("a.txt", "a")]);
    let policy = |visit: &Visit| visit.get("/").header("content-security-policy").to_owned();
    let framers =
        format!("frame-ancestors 'self' {} {}", daemon.url, daemon.url.replace("127.0.0.1", "localhost"));
    let own = "'unsafe-inline' 'unsafe-eval' data: blob:";
    assert_eq!(
        policy(&lasting),
        format!("default-src 'self' {own}; form-action 'self'; {framers}; report-uri /.anteroom/report")
    );

    let configure = |limits: Value| {
        let config =
            json!({"recipe": "static", "preview": {"connect": ["api.example.com"]}, "limits": limits});
        daemon.admin.put("/projects/app/config", config).ok();
    };
    configure(json!({"preview_cookie_seconds": 1}));
    assert!(policy(&lasting).starts_with("default-src 'self' api.example.com 'unsafe-inline'"));

    let brief = Visit::open(&job.author, &job, json!({}));
    eventually("the cookie to expire", || (brief.get("/").status == 401).then_some(()));

    configure(json!({"preview_link_seconds": 1}));
    let link = text(&job.act("preview").ok()["url"]);
    eventually("the link to expire", || (brief.get(&link).status == 401).then_some(()));
    let revisit = lasting.get(&link);
    assert_eq!((revisit.status, revisit.header("set-cookie")), (303, ""));
}

#[test]
fn blocked_fetches_reach_the_log_and_errors_do_from_the_job_origin_alone() {
    let daemon = Daemon::start();
    let (_repo, project) = site(&daemon, json!({}));
    let (job, unlisted) = (project.job(), apps::Backend::start());
    let script = format!(
        "document.body.append('Route ' + location.pathname); fetch('{}/echo?key=secret'); \
         throw new Error('<b>broken</b>');",
        unlisted.url
    );
    job.patch(json!([update("index.html", "<!DOCTYPE html>\r\n<body><script src=/assets/app.js></script>")]))
        .ok();
    let build = publish(&job, &[("assets/app.js", &script)]);
    apps::review("preview-reports.js", &daemon, &job, json!({"buildId": build, "unlisted": unlisted.url}));

    let report = |link: Value, body: String| {
        Reply::to(Visit::open(&job.author, &job, link).request(Method::POST, "/.anteroom/report").body(body))
    };
    let error = |text: String| json!({"error": text}).to_string();
    report(json!({}), error("x".repeat(20_000))).refused(413, "too_large");
    report(json!({}), "not JSON".into()).refused(422, "invalid_request");
    report(json!({"buildId": build}), error("From a build".into())).refused(422, "invalid_request");
}
