//! Artifacts in S3, and builds and previews while it is away.

use super::*;

#[test]
fn without_the_artifact_store_builds_wait_and_previews_say_why_until_it_is_back() {
    let relay = Relay::to(S3.port);
    let daemon = Installation::default().env("ANTEROOM_S3_URL", S3.new_prefix(relay.port)).start(&["up"]);
    let (_repo, job) = paced_job(&daemon);
    let first = send(&job, json!([update("page.txt", "first")]));
    succeeded(&daemon, &first);
    let link = text(&job.author.post(&job.route("/preview"), json!({"buildId": first})).ok()["url"]);
    let show_first = || Reply::to(visitor().get(&link));

    relay.cut();
    let problem = show_first().refused(503, "storage_unavailable");
    assert_eq!(problem["detail"], "the daemon cannot use its artifact store");
    let met = job.author.finished(&send(&job, json!([update("page.txt", "second")])));
    assert_eq!(met["status"], "expired");
    assert!(text(&met["errorSummary"]).contains("artifact store"), "{met}");
    let again = &job.author.items(&job.route("/builds"))[0];
    assert_eq!([&again["status"], &again["progress"]["step"]], ["queued", "Waiting for the artifact store"]);
    await_status(&daemon.url, "/readyz", 200);

    relay.mend();
    succeeded(&daemon, &text(&again["id"]));
    assert_eq!([job.preview("/").text(), show_first().text()], ["second", "first"]);
}

#[test]
fn a_file_of_several_parts_comes_back_whole_and_by_range() {
    let (daemon, repo) = (Installation::default().on_engines().start(&["up"]), Repo::new(&[("a.txt", "")]));
    let write =
        "fs.mkdirSync('/work/output'); fs.writeFileSync('/work/output/large.txt', '0123456'.repeat(3e6))";
    let recipe = json!({"toolchain": "node", "build": ["node", "-e", write]});
    let job = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": recipe}})).job();
    succeeded(&daemon, &send(&job, json!([update("a.txt", "a")])));
    let tab = job.open(json!({}));
    assert!(tab.get("/large.txt").bytes == b"0123456".repeat(3_000_000));
    let part = Reply::to(tab.request("/large.txt").header("Range", "bytes=14000001-14000003"));
    assert_eq!((part.status, part.text().as_str()), (206, "123"));
}
