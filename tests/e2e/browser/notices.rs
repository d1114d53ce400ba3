//! What the pages say of a target that moves, of added packages, and of more jobs than one page holds.

use super::*;
use crate::builds::{mirror::Registry, send, succeeded};

#[test]
fn a_fetch_shows_a_job_as_behind_and_its_refresh_shows_the_conflict() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.txt", "one\n"), ("b.txt", "one\n")]));
    let job = daemon.add_with(json!({"repo": format!("file://{}", repo.path.display())})).job();
    job.patch(json!([update("a.txt", "the author's\n")])).ok();
    repo.commit(&[("a.txt", "the team's\n"), ("b.txt", "two\n")]);
    assert_eq!(job.get()["behind"], false, "nothing has fetched the remote target");

    browse(
        "refresh.js",
        &daemon,
        json!({"loginUrl": daemon.login_url, "jobId": job.id, "authorToken": job.author.token}),
    );
    assert_eq!(job.file("b.txt").ok()["content"], "two\n");
}

#[test]
fn the_review_lists_added_packages_with_those_asked_for_first() {
    let registry = Registry::start();
    registry.publish("a-leaf", json!({}), &[]);
    registry.publish("button", json!({"dependencies": {"a-leaf": "^1"}}), &[]);
    let (daemon, repo) = (registry.operator().start(&["up"]), Repo::new(&[("package.json", "{}")]));
    let recipe = json!({"extends": "npm", "check": ["node", "-e", ""]});
    let config = json!({"recipe": recipe, "dependencies": {"allow": ["button"]}});
    let job = daemon.add_with(json!({"repo": repo.path, "config": config})).job();
    let request = json!({"op": "package_manifest_request", "add": {"button": "^1"}, "remove": []});
    succeeded(&daemon, &send(&job, json!([request])));
    review("packages.js", &daemon, &job);
}

#[test]
fn the_job_list_shows_older_jobs_on_request() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.txt", "a\n")]));
    let project = daemon.add(&repo);
    for number in 1..=105 {
        project.job_with(json!({"requirement": format!("Change {number}")}));
    }
    browse("paging.js", &daemon, json!({"loginUrl": daemon.login_url, "authorToken": project.author.token}));
}
