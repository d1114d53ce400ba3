//! The default limits of a change that comes over REST.

use std::thread;

use reqwest::Method;

use super::*;

fn small_project(daemon: &Daemon) -> (Repo, Project) {
    let repo = Repo::new(&[("a.ts", "")]);
    let project = daemon.add(&repo);
    (repo, project)
}

fn send(job: &Job, media_type: &str, body: String) -> Reply {
    Reply::to(
        job.author
            .request(Method::POST, &job.route("/patches"))
            .header("Content-Type", media_type)
            .body(body),
    )
}

#[test]
fn a_patch_passes_at_each_limit_and_is_refused_just_past_it() {
    let daemon = capped();
    let (_repo, project) = small_project(&daemon);
    type Patch = fn(usize) -> Value;
    let cases: [(&str, usize, Patch); 5] = [
        ("file_bytes", 4 * MIB, |bytes| json!([create("b.txt", &"x".repeat(bytes))])),
        ("data_url_bytes", 256 << 10, |bytes| {
            json!([create("b.md", &format!("data:image/png;base64,{}", "A".repeat(bytes - 22)))])
        }),
        ("path_bytes", 1024, |bytes| {
            json!([create(
                &format!("{}{:x>2$}", format!("{:d>199}/", "").repeat(5), ".ts", bytes - 1000),
                ""
            )])
        }),
        ("path_levels", 32, |levels| json!([create(&format!("{}b.ts", "d/".repeat(levels - 1)), "")])),
        ("changed_files", 5000, |files| (0..files).map(|at| create(&format!("d/{at}.ts"), "")).collect()),
    ];
    for (key, limit, patch) in cases {
        let job = project.job();
        within(64 * MIB, &daemon.process, || {
            names(job.patch(patch(limit + 1)).refused(422, "policy_violation"), &format!("limits.{key}"));
            job.patch(patch(limit)).ok();
            job.author.get(&job.route("/diff?hunks=true")).ok();
        });
    }
}

#[test]
fn large_bodies_take_turns_in_memory() {
    let daemon = capped();
    let (_repo, project) = small_project(&daemon);
    let job = project.job();
    let padded = |bytes: usize| {
        format!("--- a/missing.ts\n+++ b/missing.ts\n@@ -1 +1 @@\n-a\n+{}\n", "b".repeat(bytes - 51))
    };
    assert_eq!(padded(100).len(), 100);
    within(128 * MIB, &daemon.process, || {
        names(
            send(&job, "text/x-diff", padded(32 * MIB + 1)).refused(413, "too_large"),
            "request_body_bytes",
        );
        thread::scope(|scope| {
            for _ in 0..12 {
                scope.spawn(|| {
                    names(
                        send(&job, "text/x-diff", padded(32 * MIB)).refused(422, "invalid_request"),
                        "missing.ts",
                    )
                });
            }
        });
    });
    let zeros = format!(r#"{{"summary": "\"", "operations": [{{"edits": [{}0]}}]}}"#, "0,".repeat(15 * MIB));
    within(64 * MIB, &daemon.process, || {
        names(send(&job, "application/json", zeros.clone()).refused(413, "too_large"), "JSON values");
        let mcp = http().build().unwrap().post(format!("{}/mcp", daemon.url)).bearer_auth(&job.author.token);
        Reply::to(mcp.body(zeros)).refused(413, "too_large");
    });
    job.patch(json!([create("commas.csv", &"\",\\,".repeat(300_000))])).ok();
}

#[test]
fn a_file_of_four_million_lines_is_compared_in_little_memory() {
    let daemon = capped();
    let (repo, project) = small_project(&daemon);
    let (job, half) = (project.job(), "\n".repeat(2 * MIB - 1));
    let first =
        text(&job.patch(json!([create("empty.txt", &format!("{half}a\n{half}"))])).ok()["snapshotId"]);
    within(64 * MIB, &daemon.process, || {
        assert_eq!(job.author.get(&job.route("/diff?hunks=true")).ok()["files"][0]["additions"], 4 * MIB - 1);
        names(job.author.get(&job.route("/diff/empty.txt")).refused(413, "too_large"), "too many to list");
        let patch =
            Reply::to(job.author.request(Method::GET, &job.route("/diff")).header("Accept", "text/x-diff"));
        Ran::of(repo.command().args(["apply", "--whitespace=nowarn"]), patch.bytes).ok();
        assert!(repo.read("empty.txt") == format!("{half}a\n{half}"));

        job.patch(json!([edit("empty.txt", "a", "b")])).ok();
        let step = job.author.get(&job.route(&format!("/diff/empty.txt?from={first}"))).ok();
        assert_eq!(
            step["hunks"][0]["lines"][4],
            json!({"kind": "added", "oldLine": null, "newLine": 2 * MIB, "text": "b\n"})
        );
    });
}

#[test]
fn a_mailbox_has_a_limit_of_patches() {
    let daemon = capped();
    let (_repo, project) = small_project(&daemon);
    let mail = |at| {
        format!(
            "From x Mon Sep 17 00:00:00 2001\nSubject: {at}\n\n--- /dev/null\n+++ b/{at}.ts\n@@ -0,0 +1 @@\n+a\n"
        )
    };
    let job = project.job();
    within(96 * MIB, &daemon.process, || {
        names(
            send(&job, "text/x-diff", (0..501).map(mail).collect()).refused(413, "too_large"),
            "limits.push_commits",
        );
        send(&job, "text/x-diff", (0..500).map(mail).collect()).ok();
    });
}

#[test]
fn an_author_can_open_a_thousand_jobs_and_no_more() {
    let daemon = capped();
    let (_repo, project) = small_project(&daemon);
    within(64 * MIB, &daemon.process, || (0..1000).for_each(|_| drop(project.job())));
    let refusal = project.author.post("/projects/app/jobs", json!({"requirement": "One more"}));
    names(refusal.refused(422, "limit_reached"), "limits.open_jobs");
}

#[test]
fn a_visible_tree_one_byte_too_large_is_refused() {
    let (daemon, repo) = (capped(), Repo::new(&[("a.ts", "x")]));
    let job = daemon.add_with(json!({"repo": repo.path, "config": {"limits": {"tree_bytes": 2}}})).job();
    names(job.patch(json!([create("b.ts", "xx")])).refused(422, "policy_violation"), "limits.tree_bytes");
    job.patch(json!([create("b.ts", "x")])).ok();

    let blob = Ran::of(repo.command().args(["hash-object", "-w", "--stdin"]), vec![b'x'; 4 * MIB]).ok();
    let entries: String = (0..192).map(|at| format!("100644 {blob}\t{at}.txt\n")).collect();
    Ran::of(repo.command().args(["update-index", "--index-info"]), entries).ok();
    repo.git(&["commit", "-qm", "Fill the tree"]);
    let add = || daemon.admin.post("/projects", json!({"name": "larger", "repo": repo.path}));
    names(within(STREAMING, &daemon.process, add).refused(422, "limit_reached"), "limits.tree_bytes");
}
