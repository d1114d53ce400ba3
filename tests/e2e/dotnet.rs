//! .NET modules, with the real SDK. Its builds are slow, so each test covers much.

mod building;
mod scaffolding;

use anteroom_tests::*;

const NOTES: &str = "src/Site.Notes/Site.Notes.csproj";
const HOST: &str = "src/Site.Web/Site.Web.csproj";
const SOLUTION: &str = "src/Site.sln";

fn on_module(name: &str) -> Value {
    json!({"requirement": "Improve the module", "module": name})
}

fn codes(violations: &Value) -> Vec<String> {
    violations.as_array().unwrap().iter().map(|violation| text(&violation["code"])).collect()
}

#[test]
fn a_module_job_can_touch_nothing_else() {
    let (daemon, site) = (Daemon::without_worker(), Dotnet::default().site());
    site.commit(&[("src/Site.Web/bin/secret.json", "built secret"), ("src/Site.Notes/data.xml", "<a />")]);
    let project = daemon.add_site(&site);
    assert_eq!(project.json["recipe"], "dotnet");
    let listed = project.author.get("/projects/app/modules").ok();
    assert_eq!((&listed["solution"], &listed["host"]), (&json!(SOLUTION), &json!(HOST)));
    assert_eq!(listed["modules"], json!([{"name": "Site.Notes", "projectFile": NOTES}]));

    let job = project.job_with(on_module("site.notes"));
    let shown = job.get();
    assert_eq!([&shown["module"], &shown["scope"]], ["Site.Notes", "src/Site.Notes"]);
    for (operation, expected) in [
        (update("src/Site.Core/Guestbook.cs", ""), "outside_scope"),
        (update(NOTES, "<Project />"), "protected"),
        (update(HOST, "<Project />"), "outside_scope protected"),
        (update("src/Directory.Build.props", "<Project />"), "outside_scope protected"),
        (create("src/Site.Notes/Directory.Build.props", "<Project />"), "protected"),
        (create("src/Site.Notes/appsettings.json", "{}"), "hidden"),
        (update("src/Site.Web/appsettings.json", "{}"), "hidden"),
        (create("src/Site.Notes/obj/Site.Notes.csproj.evil.json", "{}"), "hidden"),
        (create("src/Site.Notes/page.html", ""), "not_writable"),
        (update("src/Site.Notes/data.xml", ""), "not_writable"),
    ] {
        let refusal = job.patch(json!([operation])).refused(422, "policy_violation");
        assert_eq!(codes(&refusal["violations"]).join(" "), expected, "{operation}");
    }
    job.file("src/Site.Web/appsettings.json").refused(404, "not_found");
    job.file("src/Site.Web/bin/secret.json").refused(404, "not_found");
    // The recipe is detected from a first mirror, which must not stay in the history of the one that jobs get.
    let clone = Repo::init(&[]);
    let url = text(&project.json["gitUrl"]).replace("://", &format!("://author:{}@", project.author.token));
    clone.git(&["pull", "-q", &url, "main"]);
    assert!(!clone.git(&["log", "--patch"]).contains("built secret"));

    let open = |body: Value| project.author.post("/projects/app/jobs", body);
    assert!(
        text(&open(on_module("Site.Nots")).refused(422, "invalid_request")["detail"]).contains("Site.Notes")
    );
    open(json!({"requirement": "Both", "module": "Site.Notes", "scope": "src"}))
        .refused(422, "invalid_request");
    open(json!({"requirement": "No name", "scaffold": {"template": "site-module"}}))
        .refused(422, "invalid_request");
    let plain = Repo::new(&[("a.md", "")]);
    let plain =
        daemon.staff(daemon.admin.post("/projects", json!({"name": "plain", "repo": plain.path})).ok());
    plain.author.post("/projects/plain/jobs", on_module("Site.Notes")).refused(422, "unsupported");
    assert_eq!(plain.author.get("/projects/plain/modules").ok()["modules"], json!([]));
}

#[test]
fn validation_follows_references_and_keeps_the_project_file() {
    let (daemon, site) = (Daemon::without_worker(), Dotnet::default().site());
    let project = daemon.add_site(&site);
    let broken = |job: &Job| text(&job.act("validate").ok()["violations"][0]["message"]);
    assert!(
        broken(&project.job_with(on_module("Site.Core"))).contains("does not reference the module Site.Core")
    );

    let granted = |find, replace| {
        let job = project.job_with(on_module("Site.Notes"));
        let wish = json!({"reason": "It needs this", "operations": [edit(NOTES, find, replace)]});
        let grant = job.author.post(&job.route("/grants"), wish).ok();
        job.reviewer.post(&format!("/grants/{}/decision", text(&grant["id"])), json!({"allow": true})).ok();
        job
    };
    assert_eq!(granted(">true<", ">false<").act("validate").ok()["stage"], "ready_for_review");
    let outside = r"..\..\..\Site.Core\Site.Core.csproj";
    assert!(broken(&granted(r"..\Site.Core", r"..\..\..\Site.Core")).contains(outside));

    daemon.reconfigure_site(
        "[preview]",
        "[policy]\nprotected = ['!*.csproj']\nwritable = ['*.csproj']\n[preview]",
    );
    let job = project.job_with(on_module("Site.Notes"));
    job.patch(json!([edit(NOTES, ">true<", ">false<")])).ok();
    assert!(broken(&job).contains("project file stays as it is"));
    job.act("request-approval").refused(422, "policy_violation");

    site.commit(&[(NOTES, &site.read(NOTES).replace(r"..\Site.Core\Site.Core.csproj", outside))]);
    let refusal =
        project.author.post("/projects/app/jobs", on_module("Site.Notes")).refused(422, "invalid_config");
    assert!(text(&refusal["detail"]).contains(outside), "{refusal}");
}
