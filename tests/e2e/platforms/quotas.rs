//! Each quota, used up: who is refused, what they are told, and what lets them go on.

use super::*;

fn used(project: &Project, meter: &str) -> u64 {
    project.author.get(&format!("/projects/{}/usage", project.name)).ok()[meter]["used"].as_u64().unwrap()
}

#[track_caller]
fn over_quota(reply: Reply, what: &str, advice: &str) {
    let refusal = reply.refused(422, "quota_exceeded");
    assert!(text(&refusal["detail"]).contains(what) && text(&refusal["hint"]).contains(advice), "{refusal}");
}

#[test]
fn model_tokens_are_counted_across_restarts_and_stop_a_turn() {
    let (model, repo) = (Provider::default(), Repo::new(&[("a.txt", "a\n")]));
    let installation = Installation::default().settings("[quotas]\nmodel_tokens = 200");
    let mut daemon = model.configure(installation).start(&["up", "--no-worker"]);
    let (staff, unowned) = (daemon.add(&repo), daemon.add(&repo));
    let job = daemon.owned(&staff, "user-1").job();

    let turn = begin_turn(&job).ok();
    for _ in 0..2 {
        model.asked().call("read_file", json!({"path": "a.txt"}));
    }
    let turn = ended(&job, &turn);
    assert!(turn["status"] == "failed" && text(&turn["assistantMessage"]).contains("220 of 200"), "{turn}");

    daemon.restart();
    daemon.admin.delete("/owners/user-1").ok();
    let project = daemon.owned(&staff, "user-1");
    let job = project.job();
    assert_eq!(used(&project, "modelTokens"), 220);
    over_quota(begin_turn(&job), "model tokens", "by hand");
    job.patch(json!([update("a.txt", "by hand\n")])).ok();
    let free = unowned.job();
    let turn = begin_turn(&free).ok();
    model.asked().call("reply", json!({"message": "Fine"}));
    assert_eq!(ended(&free, &turn)["status"], "succeeded");

    daemon.run(&["owner", "quota", "user-1", "--model-tokens", "1000000"]).ok();
    let turn = begin_turn(&job).ok();
    let unanswered = model.asked();
    job.author.post(&format!("/turns/{}/cancel", text(&turn["turnId"])), json!({})).ok();
    assert!(
        used(&project, "modelTokens") > 220 + unanswered.body.len() as u64 / 8,
        "a cancelled request counts"
    );
    assert!(daemon.run(&["owner", "quota", "user-1", "--model-tokens", "default"]).ok().contains(" of 200"));
}

#[test]
fn a_request_that_the_model_does_not_answer_in_time_counts() {
    let (model, repo) = (Provider::default(), Repo::new(&[("a.txt", "a\n")]));
    let installation = Installation::default().settings("model_seconds = 1\n[quotas]\nmodel_tokens = 200");
    let daemon = model.configure(installation).start(&["up", "--no-worker"]);
    let project = daemon.owned(&daemon.add(&repo), "user-1");
    let job = project.job();
    let turn = begin_turn(&job).ok();
    let unanswered = model.asked();
    assert!(text(&ended(&job, &turn)["assistantMessage"]).contains("quota of model tokens"));
    assert!(used(&project, "modelTokens") > unanswered.body.len() as u64 / 8);
}

#[test]
fn releases_asked_for_at_once_make_one_mirror_and_it_counts() {
    let daemon = Daemon::without_worker();
    let (repo, staff) = site(&daemon);
    let project = daemon.owned(&staff, "user-1");
    let job = project.job().submit(json!([update("index.html", "Second")]));
    for build in project.author.items(&job.route("/builds")) {
        daemon.admin.post(&format!("/builds/{}/cancel", text(&build["id"])), json!({})).ok();
    }
    job.approve_with(json!({"overrideReason": "No worker runs"})).ok();
    repo.commit(&[("later.txt", "")]);
    let _follows_the_target = project.job();
    let quota = used(&project, "diskBytes") + 1;
    daemon.admin.put("/owners/user-1/quotas", json!({"diskBytes": quota})).ok();
    let mirrors = || daemon.admin.get("/audit?limit=1000").text().matches("for a release of").count();

    let publish = || project.author.post("/projects/app/releases", json!({"jobId": job.id})).status;
    let mut statuses =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(publish)).map(|it| it.join().unwrap()));
    statuses.sort_unstable();
    assert_eq!((statuses, mirrors()), ([202, 409, 409, 409], 1));
    over_quota(project.author.post("/projects/app/jobs", json!({"requirement": "More"})), "disk", "discard");
}

#[test]
fn past_the_quota_of_builds_changes_are_kept_and_nothing_is_built() {
    let daemon = Daemon::start();
    let ((_repo, staff), (_other_repo, other)) = (site(&daemon), site(&daemon));
    let (project, neighbour) = (daemon.owned(&staff, "user-1"), daemon.owned(&other, "user-2"));
    daemon.admin.put("/owners/user-1/quotas", json!({"builds": 2})).ok();

    let jobs =
        [1, 2, 3].map(|number| project.job().submit(json!([update("index.html", &number.to_string())])));
    let mut builds = jobs.map(|job| (job.finished("preview"), job));
    builds.sort_by_key(|(build, _)| text(&build["status"]));
    assert_eq!(
        builds.each_ref().map(|(build, _)| text(&build["status"])),
        ["cancelled", "succeeded", "succeeded"]
    );
    let (refused, job) = &builds[0];
    assert!(text(&refused["errorSummary"]).contains("2 of 2 for the month"), "{refused}");
    job.approve().refused(409, "builds_failed");
    over_quota(job.act("builds"), "builds", "raise the quota");
    over_quota(project.author.post("/projects/app/releases", json!({})), "builds", "until 2");
    let elsewhere = neighbour.job().submit(json!([update("index.html", "Mine")]));
    assert_eq!(elsewhere.finished("preview")["status"], "succeeded");
    assert_eq!((used(&project, "builds"), used(&neighbour, "builds")), (2, 1));

    daemon.admin.put("/owners/user-1/quotas", json!({"builds": 3})).ok();
    job.act("builds").ok();
    assert_eq!(job.finished("preview")["status"], "succeeded");
    job.approve().ok();
}

#[test]
fn past_the_quota_of_disk_no_way_in_stores_more_until_a_job_ends() {
    let daemon = Daemon::start();
    let (_repo, staff) = site(&daemon);
    let project = daemon.owned(&staff, "user-1");
    let (large, small, pushed) = (project.job(), project.job(), staff.job());
    let empty = used(&project, "diskBytes");
    daemon.admin.put("/owners/user-1/quotas", json!({"diskBytes": empty + 300_000})).ok();
    small.patch(json!([create("a.txt", "a")])).ok();

    // Hexadecimal digits of hashes, which pack to half their size.
    let noise: String = (0..16_000_u32).map(|at| sha256(at.to_be_bytes())).collect();
    large.patch(json!([create("noise.txt", &noise)])).ok();
    let head = small.head();
    over_quota(small.patch(json!([create("b.txt", "b")])), "disk", "discard");
    over_quota(project.author.post("/projects/app/jobs", json!({"requirement": "More"})), "disk", "discard");
    let grant = json!({"reason": "To build", "operations": [create("Makefile", "")]});
    over_quota(project.author.post(&small.route("/grants"), grant), "disk", "discard");
    over_quota(project.author.post("/projects/app/releases", json!({})), "disk", "discard");
    let url = text(&pushed.get()["gitUrl"]).replace("://", &format!("://author:{}@", staff.author.token));
    let clone = Repo::init(&[]);
    clone.git(&["pull", "-q", &url]);
    clone.commit(&[("c.txt", "c")]);
    let push = Ran::of(clone.command().args(["push", &url, "HEAD"]), "");
    assert!(push.code != Some(0) && push.stderr.contains("quota of disk"), "{}", push.stderr);
    assert_eq!(small.head(), head);

    let refused = large.finished("preview");
    assert!(refused["status"] == "cancelled" && text(&refused["errorSummary"]).contains("disk"), "{refused}");
    daemon.admin.put("/owners/user-1/quotas", json!({"diskBytes": empty + 1_000_000})).ok();
    large.act("builds").ok();
    assert_eq!(large.finished("preview")["status"], "succeeded");
    over_quota(small.patch(json!([create("b.txt", "b")])), "disk", "discard");
    assert!(used(&project, "diskBytes") > empty + noise.len() as u64 * 3 / 2, "the objects and the artifact");
    large.act("discard").ok();
    small.patch(json!([create("b.txt", "b")])).ok();
}
