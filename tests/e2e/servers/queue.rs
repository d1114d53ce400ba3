//! Whose build runs next.

use super::*;

#[test]
fn one_authors_hundred_builds_do_not_hold_back_anothers_one() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("index.html", "base")]));
    let mut project = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": "static"}}));
    let queue =
        |project: &Project| text(&project.job().patch(json!([update("index.html", "new")])).ok()["buildId"]);
    let many: Vec<_> = (0..100).map(|_| queue(&project)).collect();
    project.author = daemon.token("author", Some(&project.name));
    let one = queue(&project);

    let _worker = Process::start(&mut daemon.worker());
    // Events are numbered across all builds.
    let started = |build: &String| daemon.admin.events(build, None)[1].id.parse::<u64>().unwrap();
    let many: Vec<_> = many.iter().map(started).collect();
    assert!(started(&one) < many[1]);
    assert!(many.is_sorted(), "an author's own builds keep their order");
}
