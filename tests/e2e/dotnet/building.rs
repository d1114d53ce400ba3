//! Restoring, publishing and serving the host.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use anteroom_tests::*;

use super::{SOLUTION, on_module};

const PROGRAM: &str = "src/Site.Web/Program.cs";
/// Lists the published files, each with its hash.
const FILES_PAGE: &str = r#"app.MapGet("/files", () => string.Join("\n", Directory
    .GetFiles(".", "*", SearchOption.AllDirectories).Order()
    .Select(file => file + " " + Convert.ToHexString(System.Security.Cryptography.SHA256.HashData(File.ReadAllBytes(file))))));
app.Run();"#;

fn edits() -> Value {
    json!([
        edit("src/Site.Notes/Pages/Notes.cshtml", "<h1>Notes", "<h1>Edited notes"),
        edit("src/Site.Notes/Note.cs", "Nothing yet", "Something new"),
        update("src/Site.Notes/wwwroot/notes.css", "h1 { color: navy; }"),
        create("src/Site.Notes/Pages/More.cshtml", "@page\n<p>More</p>"),
    ])
}

/// Gives the log of the head's preview build, which must pass.
#[track_caller]
fn built(job: &Job) -> String {
    let build = job.finished("preview");
    let log = job.author.log(&text(&build["id"]));
    assert_eq!(build["status"], "succeeded", "{build}\n{log}");
    log
}

/// Whether a thread of this process, or of any below it, has work to do.
fn is_busy(process: &str) -> bool {
    fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten().any(|thread| {
        let read = |name| fs::read_to_string(thread.path().join(name)).unwrap_or_default();
        read("stat").contains(") R ") || read("children").split_whitespace().any(is_busy)
    })
}

/// Sends the edits once the next sandbox is warm, which nothing announces.
fn edit_warm(daemon: &Daemon, project: &Project) -> Job {
    let is_calm = |_| {
        sleep(Duration::from_millis(50));
        !is_busy(&daemon.process.0.id().to_string())
    };
    let attempt = |number: u32| {
        // It warms at low priority, which on a busy machine takes longer than anything else in these tests.
        let start = Instant::now();
        while !(0..10).all(is_calm) {
            assert!(start.elapsed() < 4 * PATIENCE, "the worker never came to rest");
        }
        let job = project.job_with(on_module("Site.Notes"));
        let mut edits = edits();
        // Another tree, so that no earlier result is used.
        edits.as_array_mut()?.push(create("src/Site.Notes/attempt.md", &number.to_string()));
        job.patch(edits).ok();
        built(&job).contains("in a warm sandbox").then_some(job)
    };
    (0..5).find_map(attempt).expect("no build was warm")
}

#[test]
fn a_warm_build_gives_a_cold_ones_bytes_and_the_host_runs_by_origin_and_by_path() {
    let dotnet = Dotnet::default().with_package();
    let site = dotnet.site();
    site.commit(&[(PROGRAM, &site.read(PROGRAM).replace("app.Run();", FILES_PAGE))]);
    let mut daemon = dotnet.equip(Installation::default().private_cache()).start(&["up"]);
    // Each worker warms its own sandbox, and only the daemon's own can be watched until it has.
    daemon.stop_second_worker();
    let project = daemon.add_site(&site);
    let base = daemon.admin.finished(&text(&project.json["baseBuildId"]));
    assert_eq!(base["status"], "succeeded", "{base}");

    let job = edit_warm(&daemon, &project);
    let tab = job.open(json!({}));
    let (front, notes, warm) = (tab.get("/").text(), tab.get("/Notes").text(), tab.get("/files").text());
    assert!(front.contains("The preview site") && front.contains("Set by a variable."), "{front}");
    assert!(!front.contains("production"), "{front}");
    assert!(notes.contains("Edited notes") && notes.contains("Something new"), "{notes}");
    assert_eq!(tab.get("/_content/Site.Notes/notes.css").text(), "h1 { color: navy; }");
    assert!(warm.contains("./Greetings.dll") && warm.contains("./Site.Notes.dll"), "{warm}");

    job.patch(json!([edit("src/Site.Notes/Note.cs", "\"Something new\"", "42")])).ok();
    let summary = text(&job.finished("preview")["errorSummary"]);
    assert!(
        summary.starts_with("src/Site.Notes/Note.cs:5: CS0029: ") && !summary.contains(".csproj"),
        "{summary}"
    );
    daemon.run(&["job", "discard", &job.id]).ok();

    // A worker's first build has no warm sandbox to take.
    let installation = dotnet.equip(Installation::default()).env("ANTEROOM_CACHE", daemon.data.join("cache"));
    let by_path = installation.start(&["up", "--no-worker", "--preview-url", "http://127.0.0.1:0"]);
    let project = by_path.add_site(&site);
    let cancel_base = |project: &Value| {
        by_path.admin.post(&format!("/builds/{}/cancel", text(&project["baseBuildId"])), json!({})).ok()
    };
    cancel_base(&project.json);
    let job = project.job_with(on_module("Site.Notes"));
    job.patch(edits()).ok();
    daemon.process.signal(nix::sys::signal::Signal::SIGTERM);
    let _worker = Process::start(&mut by_path.worker());
    assert!(built(&job).contains("in a cold sandbox"));
    let tab = job.open(json!({}));
    assert_eq!(tab.get("files").text(), warm);
    let style = format!("{}_content/Site.Notes/notes.css", tab.origin.path());
    assert!(style.starts_with("/p/") && tab.get("Notes").text().contains(&format!("href=\"{style}\"")));
    assert_eq!(tab.get(&style).status, 200);

    let reconfigured = by_path.reconfigure_site("SITE_PATH_BASE", "NCF_XNCF_PREVIEW_PATH_BASE");
    let summary = text(&by_path.admin.finished(&text(&reconfigured["baseBuildId"]))["errorSummary"]);
    assert!(summary.contains("ignores the path base in $NCF_XNCF_PREVIEW_PATH_BASE"), "{summary}");
}

#[test]
fn a_solution_with_no_host_is_checked_with_the_packages_that_can_be_had() {
    let (dotnet, packed) = (Dotnet::default(), Dotnet::default().with_package());
    let site = dotnet.site();
    site.git(&["rm", "-q", SOLUTION]);
    site.commit(&[(
        "Core.slnx",
        r#"<Solution><Project Path="src/Site.Core/Site.Core.csproj" /></Solution>"#,
    )]);
    let daemon = dotnet.equip(Installation::default().private_cache()).start(&["up"]);
    let job = daemon.add(&site).job();
    job.patch(json!([create("src/Site.Core/More.cs", "class More;")])).ok();
    let summary = text(&job.finished("check")["errorSummary"]);
    assert!(summary.contains("Site.Core.csproj: NU1101: Unable to find package Greetings"), "{summary}");

    let package = "feed/Greetings.1.2.0.nupkg";
    site.write(package, fs::read(packed.home.path().join(package)).unwrap());
    site.git(&["add", package]);
    site.commit(&[]);
    job.act("refresh").ok();
    let check = job.finished("check");
    assert_eq!(check["status"], "succeeded", "{check}");
}
