//! Where previews are found: under a wildcard domain, by path, and behind a proxy that ends TLS.

use anteroom_tests::*;
use reqwest::Method;

use crate::gateway::{
    Visit,
    apps::{Backend, review, served},
    publish, site,
};

const BY_PATH: [&str; 3] = ["up", "--preview-url", "http://127.0.0.1:0"];

/// Follows a link in path mode, and gives the base that it leads to.
fn enter(link: &Value) -> (Visit, String) {
    let visit = Visit::stranger(link);
    let entered = visit.get(visit.link.as_str());
    assert_eq!((entered.status, entered.header("set-cookie")), (307, ""));
    (visit, entered.header("location").into())
}

#[test]
fn behind_nginx_links_and_cookies_use_the_public_scheme_and_host() {
    let [port] = free_ports();
    let (admin, previews) =
        (format!("https://review.admin.localhost:{port}"), format!(".previews.localhost:{port}"));
    let settings = format!("public_url = \"{admin}\"\npreview_url = \"https://*{previews}\"\n");
    let daemon = Installation::default().settings(&settings).start(&["up"]);

    let gateway = format!("http://{}", daemon.preview_addr);
    let doors = [("review.admin.localhost", daemon.url.as_str()), ("*.previews.localhost", &gateway)];
    let _nginx = tls_proxy(daemon.folder.path(), &format!("127.0.0.1:{port}"), &doors);

    let (_repo, job) = served(&daemon);
    for url in [daemon.login_url.clone(), text(&job.get()["reviewUrl"]), text(&job.get()["gitUrl"])] {
        assert!(url.starts_with(&format!("{admin}/")), "{url}");
    }
    let link = text(&job.act("preview").ok()["url"]);
    assert!(link.starts_with("https://") && link.contains(&format!("{previews}/")), "{link}");
    review("preview-form.js", &daemon, &job, json!({}));
}

#[test]
fn a_preview_domain_beside_the_admin_origin_is_refused() {
    let installation = Installation::default();
    let up = "up --listen 127.0.0.1:0 --preview-listen 127.0.0.1:0 \
              --public-url https://review.example.com --preview-url https://*.previews.example.com";
    installation.run(&up.split(' ').collect::<Vec<_>>()).fails("both under example.com");
    assert!(!installation.data.exists());
}

#[test]
fn by_path_an_app_is_built_for_its_secret_and_runs_with_an_opaque_origin() {
    let (daemon, backend) = (Installation::default().start(&BY_PATH), Backend::start());
    let job = daemon.template().job();
    let config = json!({"recipe": "vite", "preview": {"proxy": {"/api": backend.url}}});
    daemon.admin.put("/projects/app/config", config).ok();
    publish(&job, &[("public/a.txt", "a")]);

    let (visit, base) = enter(&job.act("preview").ok()["url"]);
    assert!(visit.get(&base).text().contains(&format!("src=\"{base}assets/")));
    review("preview-path.js", &daemon, &job, json!({}));
}

#[test]
fn by_path_a_secret_opens_only_while_a_link_for_it_is_live() {
    let daemon = Installation::default().start(&BY_PATH);
    let (_repo, project) = site(&daemon, json!({"limits": {"preview_link_seconds": 3}}));
    let job = project.job();
    publish(&job, &[("docs/index.html", "docs")]);
    let (visit, first) = enter(&job.act("preview").ok()["url"]);
    assert_eq!(visit.get(&format!("{first}docs")).header("location"), format!("{first}docs/"));
    for (path, status) in
        [(format!("{first}docs/"), 200), (format!("{first}gone.js"), 404), ("/p/guess/".into(), 401)]
    {
        let reply = visit.get(&path);
        let marks = [reply.header("content-security-policy"), reply.header("access-control-allow-origin")];
        assert_eq!((reply.status, marks), (status, ["sandbox allow-scripts allow-forms", "*"]));
    }
    eventually("the link to expire", || (visit.get(&first).status == 401).then_some(()));
    visit.is_shut_out(visit.link.as_str());

    publish(&job, &[("second.txt", "2")]);
    let share = job.reviewer.post(&job.route("/shares"), json!({})).ok();
    let (guest, second) = enter(&share["url"]);
    assert_eq!(
        (guest.get(&format!("{second}second.txt")).text().as_str(), guest.get(&first).status),
        ("2", 401)
    );
    job.reviewer.delete(&job.route(&format!("/shares/{}", text(&share["id"])))).ok();
    guest.is_shut_out(&second);

    let release: Value = daemon.run(&["release", "publish", "--public", "--json"]).ok().parse().unwrap();
    let landed = visitor().get(text(&release["projectUrl"])).send().unwrap();
    assert_eq!((landed.status().as_u16(), landed.url().as_str()), (200, text(&release["url"]).as_str()));
}

#[test]
fn by_path_no_cookie_passes_and_a_server_is_told_its_base() {
    let daemon = Installation::default().start(&BY_PATH);
    let (_repo, job) = served(&daemon);
    let (app, base) = enter(&job.act("preview").ok()["url"]);

    let seen = app.send(Method::GET, &format!("{base}echo"), &[("Cookie", "own=1")]).ok();
    assert_eq!([&seen["url"], &seen["headers"]["x-forwarded-prefix"]], ["/echo", base.trim_end_matches('/')]);
    assert_eq!(seen["headers"]["cookie"], Value::Null);
    let moved = app.reply(&format!("{base}reply"), 303, json!({"Location": "/next", "Set-Cookie": "own=2"}));
    assert_eq!([moved.header("location"), moved.header("set-cookie")], [&format!("{base}next"), ""]);
}

#[test]
fn by_path_a_dev_server_hot_reloads() {
    let daemon = Installation::default().start(&BY_PATH);
    review("hot-reload.js", &daemon, &daemon.template().job(), json!({}));
}
