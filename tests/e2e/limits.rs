//! Every limit, at its value and just past it, and what it costs the daemon to get there.

mod clients;

use anteroom_tests::*;

/// A daemon with these settings, and a job whose static preview shows `files`.
fn previewed(settings: &str, files: &[(&str, &str)]) -> (Daemon, Repo, Job) {
    let daemon = Installation::default().settings(settings).start(&["up"]);
    let repo = Repo::new(&[&[("index.html", "")], files].concat());
    let job = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": "static"}})).job();
    job.patch(json!([update("index.html", "<p>New")])).ok();
    assert_eq!(job.finished("preview")["status"], "succeeded");
    (daemon, repo, job)
}

fn bearer(api: &Api) -> String {
    format!("Authorization: Bearer {}", api.token)
}

/// The `Host` and `Cookie` headers that open the job's preview.
fn visit(job: &Job) -> [String; 2] {
    let link: reqwest::Url = text(&job.act("preview").ok()["url"]).parse().unwrap();
    let stays = http().redirect(reqwest::redirect::Policy::none()).build().unwrap();
    let traded = Reply::to(stays.get(link.clone()));
    [
        format!("Host: {}", link.authority()),
        format!("Cookie: {}", traded.header("set-cookie").split(';').next().unwrap()),
    ]
}
