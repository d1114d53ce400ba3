//! The main job from end to end, through REST.

use anteroom_tests::*;

fn actions(job: &Job) -> Vec<String> {
    let line = |event: &Value| {
        let outcome = event["refusal"].as_str().or(event["stage"].as_str()).unwrap_or("-");
        format!("{} {} {outcome}", text(&event["actor"]), text(&event["action"]))
    };
    job.audit().iter().map(line).collect()
}

fn template_change_is_previewed_and_lands(daemon: &Daemon) {
    let project = daemon.template();
    assert_eq!(project.json["recipe"], "vite");
    assert_eq!(daemon.admin.finished(&text(&project.json["baseBuildId"]))["status"], "succeeded");

    let job = project.job();
    job.act("preview").refused(409, "no_preview");
    let app = job.file("src/App.tsx").ok();
    let content = format!("console.log(\"a new line\");\n{}", text(&app["content"]));
    let change = json!({"op": "update_file", "path": "src/App.tsx", "content": content, "expectedSha256": app["sha256"]});
    let patched = job.patch(json!([change]));
    assert_eq!(patched.status, 201);

    let build = job.author.finished(&text(&patched.json["buildId"]));
    assert_eq!((&build["status"], &build["snapshotId"]), (&json!("succeeded"), &patched.json["snapshotId"]));
    assert_eq!((job.stage(), &job.get()["activeBuildId"]), ("previewing".into(), &build["id"]));
    assert!(job.previewed_code().contains("a new line"));
    assert_eq!(job.finished("check")["status"], "succeeded");

    assert_eq!(job.act("request-approval").ok()["stage"], "awaiting_human_approval");
    let landed = job.approve_with(json!({"confirmation": "APPLY app"})).ok();
    let target = project.target();
    assert_eq!((text(&landed["stage"]), text(&landed["landedCommit"])), ("applied".into(), target.tip()));
    assert_eq!(target.git(&["log", "-1", "--format=%s"]), "Improve the app");
    assert_eq!(target.read("src/App.tsx"), content);
    assert_eq!(target.git(&["status", "--porcelain"]), "");
    target.git(&["fsck", "--strict"]);
}

#[test]
fn a_change_to_the_template_is_previewed_and_lands() {
    template_change_is_previewed_and_lands(&Daemon::start());
}

#[test]
fn an_ordinary_user_can_do_the_same_from_an_empty_cache() {
    template_change_is_previewed_and_lands(
        &Installation::default().unprivileged().private_cache().start(&["up"]),
    );
}

#[test]
fn a_repository_without_vite_is_reviewed_and_landed_with_no_preview() {
    let repo = Repo::new(&[("main.py", "print(1)\n")]);
    let daemon = Installation::default().start(&["up", repo.path.to_str().unwrap(), "--no-worker"]);
    let project = daemon.staff(daemon.admin.get("/projects/app").ok());
    assert_eq!((&project.json["recipe"], &project.json["baseBuildId"]), (&json!("none"), &Value::Null));

    let job = project.job();
    job.act("request-approval").refused(422, "empty_change");
    assert_eq!(job.patch(json!([update("main.py", "print(2)\n")])).ok()["buildId"], Value::Null);
    job.act("builds").refused(422, "unsupported");
    job.act("preview").refused(409, "no_preview");
    assert_eq!(job.act("validate").ok()["stage"], "ready_for_review");
    job.act("request-approval").ok();
    job.patch(json!([update("main.py", "print(3)\n")])).refused(409, "wrong_stage");
    job.approve_with(json!({"confirmation": "apply app"})).refused(422, "wrong_confirmation");
    job.approve_with(json!({"message": "Print two"})).ok();

    assert_eq!(
        (repo.read("main.py"), repo.git(&["log", "-1", "--format=%s"])),
        ("print(2)\n".into(), "Print two".into())
    );
    insta::assert_snapshot!(actions(&job).join("\n"), @"
    author create_job -
    author created ready_for_code
    author request_approval empty_change
    author snapshot ready_for_code
    author build unsupported
    author get_preview no_preview
    author validate validating
    author validation_passed ready_for_review
    author validate validating
    author validation_passed ready_for_review
    author request_approval awaiting_human_approval
    author apply_patch wrong_stage
    reviewer approve wrong_confirmation
    reviewer approve -
    reviewer land applied
    ");
}

#[test]
fn snapshots_have_a_timeline_manifests_and_files_with_hashes() {
    let repo = Repo::new(&[("src/a.ts", "one\n"), ("src/café menu.ts", "x\n")]);
    let daemon = Daemon::without_worker();
    let job = daemon.add(&repo).job_in("src");
    let first = job.head();
    assert_eq!(job.get()["confirmation"], "APPLY src");
    let image =
        json!({"op": "create_file", "path": "src/dot.png", "content": "iVBORw0KGgo=", "encoding": "base64"});
    job.patch(json!([update("src/a.ts", "two\n"), image])).ok();

    let timeline = job.author.items(&job.route("/snapshots"));
    assert_eq!(
        (timeline.len(), &timeline[0]["snapshotId"], &timeline[0]["parentSnapshotId"]),
        (2, &json!(first), &Value::Null)
    );
    assert_eq!(
        (&timeline[1]["parentSnapshotId"], &timeline[1]["createdBy"]),
        (&json!(first), &json!("author"))
    );
    assert_eq!(timeline[1]["patchSummary"], "A change");

    let files = job.author.get(&job.route(&format!("/snapshots/{}", job.head()))).ok()["files"].clone();
    assert_eq!(
        (&files[0]["path"], &files[0]["contentDigest"]),
        (&json!("src/a.ts"), &json!(sha256("two\n")))
    );
    assert_eq!(
        (&files[2]["mediaType"], &files[2]["encoding"], &files[2]["sizeBytes"]),
        (&json!("image/png"), &json!("base64"), &json!(8))
    );
    assert_eq!(job.file("src/a.ts").ok()["sha256"], sha256("two\n"));
    assert_eq!(job.file(&format!("src/a.ts?snapshotId={first}")).ok()["content"], "one\n");
    assert_eq!(job.file("src/café menu.ts").ok()["content"], "x\n");
    assert_eq!(job.file("src/dot.png").ok()["content"], "iVBORw0KGgo=");

    let stale = json!({"summary": "Late", "baseSnapshotId": first, "operations": [delete("src/a.ts")]});
    job.author.post(&job.route("/patches"), stale).refused(409, "stale_snapshot");
    assert_eq!(job.get()["behind"], false);
    repo.commit(&[("b.ts", "")]);
    assert_eq!(job.get()["behind"], true);
}

#[test]
fn a_job_that_fails_validation_says_why_and_can_be_mended() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "a\n")]));
    let job = daemon.add(&repo).job();
    job.patch(json!([update("a.ts", "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n")])).ok();
    job.act("request-approval").refused(422, "policy_violation");
    assert_eq!(
        (job.stage(), &job.get()["violations"][0]["code"]),
        ("failed".into(), &json!("conflict_markers"))
    );
    job.patch(json!([update("a.ts", "b\n")])).ok();
    assert_eq!((job.stage(), &job.get()["violations"]), ("ready_for_code".into(), &json!([])));
}

#[test]
fn builds_that_have_not_passed_hold_a_landing_until_the_reviewer_gives_a_reason() {
    let daemon = Daemon::without_worker();
    let project = daemon.template();
    let job = project.job().submit(json!([create("src/note.ts", "export {};\n")]));
    job.approve().refused(409, "builds_pending");
    job.approve_with(json!({"overrideReason": " "})).refused(409, "builds_pending");
    let build = &job.author.items(&job.route("/builds"))[0];
    assert_eq!(
        job.author.post(&format!("/builds/{}/cancel", text(&build["id"])), json!({})).ok()["status"],
        "cancelled"
    );
    job.approve().refused(409, "builds_failed");
    assert_eq!(job.stage(), "awaiting_human_approval");

    job.approve_with(json!({"overrideReason": "Only a note"})).ok();
    let overridden = job.audit().into_iter().find(|event| event["action"] == "override_builds").unwrap();
    assert!(overridden["actor"] == "reviewer" && text(&overridden["detail"]).starts_with("Only a note"));
    assert!(job.author.items(&job.route("/builds")).iter().all(|build| build["status"] == "cancelled"));
}

#[test]
fn lists_come_in_pages() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]));
    let project = daemon.add(&repo);
    let mut made: Vec<_> = (0..5).map(|_| json!(project.job().id)).collect();
    made.reverse();
    let (mut listed, mut query) = (Vec::new(), Some(String::new()));
    while let Some(cursor) = query {
        let page = project.author.get(&format!("/projects/app/jobs?limit=2{cursor}")).ok();
        assert!(page["items"].as_array().unwrap().len() <= 2);
        listed.extend(page["items"].as_array().unwrap().iter().map(|job| job["id"].clone()));
        query = page["nextCursor"].as_str().map(|cursor| format!("&cursor={cursor}"));
    }
    assert_eq!(listed, made);
}

#[test]
fn many_authors_can_patch_at_once() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]));
    let project = daemon.add(&repo);
    let shared = project.job();
    std::thread::scope(|threads| {
        for author in 0..20 {
            let (project, shared) = (&project, &shared);
            threads.spawn(move || {
                project.job().patch(json!([update("a.ts", &author.to_string())])).ok();
                shared.patch(json!([create(&format!("{author}.ts"), "")])).ok();
            });
        }
    });
    assert_eq!(shared.author.get(&shared.route("/diff")).ok()["files"].as_array().unwrap().len(), 20);
}
