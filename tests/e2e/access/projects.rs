//! A token that is limited to several projects, by each way in.

use std::io::{BufRead, BufReader};

use super::*;

fn limited(daemon: &Daemon, role: &str) -> Api {
    let mut api = daemon.admin.clone();
    api.token =
        daemon.run(&["token", "create", "--role", role, "--project", "app", "--project", "app-2"]).ok();
    api
}

fn projects_of(items: Vec<Value>, key: &str) -> Vec<String> {
    items.iter().map(|item| text(&item[key])).collect()
}

#[test]
fn lists_streams_git_and_mcp_show_a_tokens_projects_alone() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]));
    let [first, second, closed] = [(); 3].map(|()| daemon.add(&repo));
    let (reviewer, author) = (limited(&daemon, "reviewer"), limited(&daemon, "author"));
    let news = BufReader::new(reviewer.request(Method::GET, "/events").send().unwrap());
    let jobs = [&closed, &first, &second].map(Project::job);

    let news = news.lines().map(Result::unwrap).filter(|line| line.contains("jobId"));
    let until_the_last = news.take_while(|line| !line.contains(&jobs[2].id)).collect::<String>();
    assert!(until_the_last.contains(&jobs[1].id) && !until_the_last.contains(&jobs[0].id));
    assert_eq!(projects_of(reviewer.items("/projects"), "name"), ["app", "app-2"]);
    assert_eq!(projects_of(reviewer.items("/jobs"), "project"), ["app-2", "app"]);
    assert_eq!(projects_of(reviewer.items("/jobs?project=app"), "project"), ["app"]);
    reviewer.get("/jobs?project=app-3").refused(404, "not_found");

    let lists = |url: &Value| {
        let url = text(url).replace("://", &format!("://git:{}@", reviewer.token));
        Ran::of(repo.command().args(["ls-remote", &url]), "").code == Some(0)
    };
    assert!(lists(&second.json["gitUrl"]) && lists(&jobs[2].get()["gitUrl"]));
    assert!(!lists(&closed.json["gitUrl"]) && !lists(&jobs[0].get()["gitUrl"]));

    let create =
        |project| author.post("/tools/create_job", json!({"requirement": "Mine", "project": project}));
    create("app-2").ok();
    create("app-3").refused(404, "not_found");
    assert_eq!(author.items("/jobs").len(), 1);

    // A refusal goes into no trail but that of the caller's own projects.
    reviewer.post("/projects/app-3/releases", json!({})).refused(404, "not_found");
    assert!(daemon.admin.items("/audit?project=app-3").iter().all(|event| event["refusal"].is_null()));
    let id = text(&reviewer.get("/caller").ok()["tokenId"]);
    for project in ["app", "app-2"] {
        let trail = daemon.admin.items(&format!("/audit?project={project}"));
        assert!(trail.iter().any(|event| text(&event["detail"]).starts_with(&id)), "{project}");
    }
}

#[test]
fn a_removed_project_leaves_the_tokens_that_named_it() {
    let (mut daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]));
    let _ = [(); 2].map(|()| daemon.add(&repo));
    let reviewer = limited(&daemon, "reviewer");
    for bad in [json!([]), json!(["app", "nothing"])] {
        assert!(daemon.admin.post("/tokens", json!({"role": "reviewer", "projects": bad})).status >= 400);
    }
    daemon.admin.delete("/projects/app").ok();
    daemon.admin.post("/projects", json!({"name": "app", "repo": repo.path})).ok();
    for _ in ["while running", "after a restart"] {
        assert_eq!(projects_of(reviewer.items("/projects"), "name"), ["app-2"]);
        daemon.restart();
    }
    daemon.admin.delete("/projects/app-2").ok();
    for _ in ["while running", "after a restart"] {
        reviewer.get("/caller").refused(401, "unauthenticated");
        daemon.restart();
    }
}
