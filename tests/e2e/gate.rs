//! The gate and a patch's operations, as an author meets them.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use anteroom_tests::*;

use crate::{landing::FILES, repositories::add_link_and_submodule};

/// The violations as `path code` lines. Each must come with a message.
#[track_caller]
fn violations(reply: Reply) -> Vec<String> {
    let problem = reply.refused(422, "policy_violation");
    let line = |violation: &Value| {
        assert!(text(&violation["message"]).contains(';'), "no remedy in {violation}");
        format!("{} {}", text(&violation["path"]), text(&violation["code"]))
    };
    problem["violations"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn promise_5_one_gate_judges_the_resulting_tree_and_a_refusal_leaves_nothing_behind() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    let job = daemon.add(&repo).job_in("src");
    // Neither half is a key. Only the file that results is.
    let body = "MC4CAQAwBQYDK2Vw".repeat(4);
    job.patch(json!([create("src/key.ts", &format!("HEADER\n{body}\n"))])).ok();
    let stored = || {
        let objects = Ran::of(
            Command::new("find").arg(&daemon.data).args(["-path", "*/projects/*", "-printf", "%p %s\n"]),
            "",
        )
        .ok();
        assert!(objects.contains("objects.log"));
        (objects, job.get(), job.author.items(&job.route("/snapshots")))
    };
    let before = stored();
    let refused = job.patch(json!([
        create("src/fine.ts", "fine"),
        create("/etc/passwd", ""),
        create("src/../a.ts", ""),
        create("src/.GIT/config", ""),
        update("docs/c.md", ""),
        create("src/.env", ""),
        rename("src/b.ts", "src/vite.config.ts"),
        create("src/x.ts/run.exe", ""),
        create("src/A.ts", ""),
        create("src/big.md", &"a".repeat((4 << 20) + 1)),
        create("src/inline.css", &format!("url(data:image/png;base64,{})", "A".repeat(300_000))),
        edit("src/key.ts", "HEADER", &format!("-----BEGIN {}-----", "PRIVATE KEY")),
    ]));
    let expected = [
        "/etc/passwd invalid_path",
        "docs/c.md outside_scope",
        "src/../a.ts invalid_path",
        "src/.GIT/config invalid_path",
        "src/.env hidden",
        "src/A.ts name_clash",
        "src/big.md file_too_large",
        "src/inline.css data_url_too_large",
        "src/key.ts private_key",
        "src/vite.config.ts protected",
        "src/x.ts/run.exe not_writable",
    ];
    assert_eq!(violations(refused), expected);
    assert_eq!(stored(), before);
    job.file("src/fine.ts").refused(404, "not_found");
    assert_eq!(job.audit().last().unwrap()["refusal"], "policy_violation");
}

#[test]
fn a_job_cannot_write_over_or_below_what_the_mirror_left_out() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    add_link_and_submodule(&repo);
    repo.commit(&[("conf.json/.env", "secret")]);
    let job = daemon.add(&repo).job();
    for path in ["conf.json", "src/link/x.md", "src/module/x.md", "src/LINK/x.md"] {
        assert_eq!(violations(job.patch(json!([create(path, "")]))), [format!("{path} collision")]);
    }
}

#[test]
fn todays_policy_decides_at_landing() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    let project = daemon.add(&repo);
    let (job, tip) = (project.job().submit(json!([update("src/a.ts", "")])), repo.tip());
    daemon
        .admin
        .put(&format!("/projects/{}/config", project.name), json!({"policy": {"protected": ["src/"]}}))
        .ok();
    assert_eq!((violations(job.approve()), repo.tip()), (vec!["src/a.ts protected".into()], tip));
}

#[test]
fn the_kinds_of_text_file_that_a_project_has_are_writable() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.sql", ""), ("LICENSE", "")]));
    let job = daemon.add(&repo).job();
    job.patch(json!([create("b.sql", ""), update("LICENSE", "MIT")])).ok();
    assert_eq!(violations(job.patch(json!([create("a.sh", "")]))), ["a.sh not_writable"]);
}

#[test]
fn conflict_markers_are_stored_but_cannot_be_submitted() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    let job = daemon.add(&repo).job();
    job.patch(json!([update("src/a.ts", "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n")])).ok();
    assert_eq!(violations(job.act("request-approval")), ["src/a.ts conflict_markers"]);
    assert_eq!(job.stage(), "failed");
    job.submit(json!([update("src/a.ts", "b\n")])).approve().ok();
}

#[test]
fn an_edit_keeps_line_endings_encodings_and_modes() {
    let files: [(&str, &[u8], &[u8]); 4] = [
        ("crlf.ts", b"one\r\ntwo\r\nend\r\n", b"1\r\n2\r\n3\r\nend\r\n"),
        ("bom.cs", b"\xef\xbb\xbfone\ntwo", b"\xef\xbb\xbf1\n2\n3"),
        ("latin.txt", b"caf\xe9 one\ntwo \xff", b"caf\xe9 1\n2\n3 \xff"),
        ("run.sh", b"one\ntwo\n", b"1\n2\n3\n"),
    ];
    let (daemon, repo) = (Daemon::without_worker(), Repo::init(&[]));
    files.iter().for_each(|(path, before, _)| repo.write(path, before));
    fs::set_permissions(repo.path.join("run.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    repo.git(&["add", "."]);
    repo.commit(&[]);
    let job =
        daemon.add(&repo).job().submit(json!(files.map(|(path, ..)| edit(path, "one\ntwo", "1\n2\n3"))));
    assert_eq!(job.file("latin.txt").ok()["encoding"], "base64");
    job.approve().ok();
    for (path, _, after) in files {
        assert_eq!(fs::read(repo.path.join(path)).unwrap(), after, "{path}");
        assert_eq!(job.file(path).ok()["sha256"], sha256(after));
    }
    assert!(repo.git(&["ls-tree", "main", "run.sh"]).starts_with("100755"));
}

#[test]
fn a_patch_that_does_not_fit_the_file_says_how_and_applies_no_part() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "same\nsame\n")]));
    let job = daemon.add(&repo).job();
    let head = job.head();
    for (operation, status, code, reason) in [
        (edit("a.ts", "other", ""), 422, "edit_mismatch", "nowhere"),
        (edit("a.ts", "same", ""), 422, "edit_mismatch", "twice"),
        (
            json!({"op": "delete_file", "path": "a.ts", "expectedSha256": sha256("")}),
            409,
            "hash_mismatch",
            "a.ts",
        ),
        (create("a.ts", ""), 422, "invalid_request", "exists"),
        (json!({"op": "package_manifest_request", "add": {"zod": "^4"}}), 422, "unsupported", "packages"),
    ] {
        let problem = job.patch(json!([create("b.ts", ""), operation])).refused(status, code);
        assert!(text(&problem["detail"]).contains(reason), "{problem}");
        assert_eq!(job.head(), head);
    }
}

#[test]
fn a_path_with_accents_and_spaces_is_the_same_everywhere() {
    let path = "docs/café menu #1.md";
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&FILES));
    let job = daemon.add(&repo).job().submit(json!([create(path, "soup\n")]));
    assert_eq!(job.file(&path.replace('#', "%23")).ok()["path"], path);
    assert_eq!(job.reviewer.get(&job.route("/diff")).ok()["files"][0]["path"], path);
    assert!(daemon.run(&["job", "diff", &job.id]).ok().contains(path));
    job.approve().ok();
    assert_eq!(repo.read(path), "soup\n");
}
