//! New modules: from the page, the command line and MCP, and straight in a checkout.

use std::fs;

use anteroom_tests::*;

use super::{HOST, SOLUTION, on_module};
use crate::{
    browser::browse,
    mcp::{Client, Transport},
};

fn landed_files(site: &Repo) -> Vec<String> {
    site.git(&["show", "--format=", "--name-only"]).lines().map(String::from).collect()
}

#[test]
fn an_ordinary_user_makes_edits_previews_and_lands_a_module_in_chromium() {
    let dotnet = Dotnet::default().with_package().with_template().for_anyone();
    let (site, installation) = (dotnet.site(), dotnet.equip(Installation::default().unprivileged()));
    let before = site.tip();
    [site.path.as_path(), dotnet.home.path()].iter().for_each(|folder| installation.give(folder));
    let daemon = installation.start(&["up", "--no-worker"]);
    let base = text(&daemon.add_site(&site).json["baseBuildId"]);
    daemon.admin.post(&format!("/builds/{base}/cancel"), json!({})).ok();
    let worker = Process::start(&mut daemon.worker());
    browse("dotnet-module.js", &daemon, json!({"loginUrl": daemon.login_url}));
    drop(worker);

    assert_eq!(site.git(&["rev-parse", "HEAD^"]), before);
    let module = [
        "Pages/Guests.cshtml",
        "Pages/Guests.cshtml.cs",
        "README.md",
        "Site.Guests.csproj",
        "wwwroot/icon.png",
    ];
    let module = module.map(|file| format!("src/Site.Guests/{file}"));
    assert_eq!(landed_files(&site), [&module[..], &[HOST.into(), SOLUTION.into()]].concat());
    assert!(site.read(&module[0]).contains("Edited: "));
    assert!(!site.path.join("src/Site.Web/obj").exists(), "landing built something");
    Ran::of(dotnet.command(&["build", SOLUTION, "--disable-build-servers"]).current_dir(&site.path), "").ok();
}

#[test]
fn a_refresh_enters_a_new_module_in_a_host_and_solution_that_have_moved() {
    let dotnet = Dotnet::default().with_template();
    let (site, mut daemon) =
        (dotnet.site(), dotnet.equip(Installation::default()).start(&["up", "--no-worker"]));
    daemon.add_site(&site);
    // Previews have tests of their own.
    let no_builds = "[recipe]\nextends = 'dotnet'\ninstall.command = []\nbuild = []\nserve = []\ncheck = ['/bin/sh', '-c', ':']";
    let project = daemon.staff(daemon.reconfigure_site("[modules]", &format!("{no_builds}\n[modules]")));
    let job = |id: String| Job { id, author: daemon.admin.clone(), reviewer: daemon.admin.clone() };
    let wish = |name, template| {
        let mut body = on_module(name);
        body["scaffold"] = json!({"template": template});
        body
    };
    let open = |name, template| project.author.post("/projects/app/jobs", wish(name, template));
    open("Site.Notes", "site-module").refused(409, "already_exists");
    open("Site.Blog", "webapi").refused(422, "invalid_request");
    let accepted = open("Site.Blog", "not-installed");
    assert_eq!((accepted.status, &accepted.json["stage"]), (202, &json!("snapshotting")));
    let missing = job(text(&accepted.json["id"]));
    missing.patch(json!([create("src/Site.Blog/A.cs", "")])).refused(409, "wrong_stage");
    daemon.restart();
    let job = |id: String| Job { id, author: daemon.admin.clone(), reviewer: daemon.admin.clone() };
    let _worker = Process::start(&mut daemon.worker());
    missing.finished("scaffold");
    let failed = missing.get();
    assert!(
        failed["stage"] == "failed" && text(&failed["notice"]).contains("dotnet new install"),
        "{failed}"
    );

    let by_hand = ["job", "new", "Add a blog", "--module", "Site.Blog", "--template", "site-module"];
    let made = daemon.run(&[&by_hand[..], &["--option", "Readme=true"]].concat());
    assert!(made.stderr.contains("left out: src/Site.Blog/appsettings.json"), "{}", made.stderr);
    let blog = job(made.ok());
    let mut model = Client::connect(&daemon, &project.author, Transport::Http);
    assert!(
        model.call("list_modules", json!({}))["templates"]["site-module"]["options"]["Title"].is_object()
    );
    let shop = job(text(&model.call("create_job", wish("Site.Shop", "site-module"))["id"]));
    shop.author.finished(&text(&shop.get()["scaffold"]["buildId"]));

    let readme = text(&blog.file("src/Site.Blog/README.md").ok()["content"]);
    blog.patch(json!([update(HOST, "<Project />")])).refused(422, "policy_violation");
    blog.patch(json!([edit("src/Site.Blog/Site.Blog.csproj", ">true<", ">false<")]))
        .refused(422, "policy_violation");
    let blog = blog.submit(json!([
        create("src/Site.Blog/Post.cs", "class Post;"),
        delete("src/Site.Blog/wwwroot/icon.png")
    ]));
    let left_out = blog.get()["scaffold"]["leftOut"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| text(&it["path"]))
        .collect::<Vec<_>>();
    assert_eq!(left_out, ["src/Site.Blog/appsettings.json", "src/Site.Blog/wwwroot/icon.png"]);
    shop.act("request-approval").ok();
    for job in [&shop, &blog] {
        job.finished("check");
    }
    shop.approve().ok();
    blog.approve().refused(409, "target_changed");

    daemon.run(&["job", "refresh", &blog.id]).ok();
    blog.act("request-approval").ok();
    blog.finished("check");
    blog.approve().ok();
    assert_eq!(site.read("src/Site.Blog/README.md"), readme, "the template ran again");
    assert_eq!(
        landed_files(&site)[2..],
        [
            "src/Site.Blog/Post.cs",
            "src/Site.Blog/README.md",
            "src/Site.Blog/Site.Blog.csproj",
            HOST,
            SOLUTION
        ]
    );
    for file in [HOST, SOLUTION].map(|file| site.read(file)) {
        assert_eq!(
            ["Notes", "Shop", "Blog"].map(|name| file.matches(&format!("{name}.csproj")).count()),
            [1; 3],
            "{file}"
        );
    }
    let solution = site.read(SOLUTION);
    assert_eq!(solution.matches('\n').count(), solution.matches("\r\n").count());
    assert!(!site.read(HOST).contains(['\r', '\u{feff}']));
}

#[test]
fn the_trusted_path_writes_a_whole_module_or_nothing() {
    let dotnet = Dotnet::default().with_template();
    let (site, installation) = (dotnet.site(), dotnet.equip(Installation::default()));
    let scaffold = |name| {
        let mut command =
            installation.command(&["scaffold", name, "--template", "site-module", "--config", DOTNET_CONFIG]);
        Ran::of(command.current_dir(site.path.join("src/Site.Web")), "")
    };
    let status = || site.git(&["status", "--short", "--ignored"]);
    // The last of the three steps fails.
    site.git(&["mv", SOLUTION, "src/Site.slnx"]);
    site.write("src/Site.slnx", r#"<Solution><Project Path="Site.Web/Site.Web.csproj" />"#);
    let before = status();
    scaffold("Site.Blog").fails("Nothing was written");
    assert_eq!(status(), before);

    site.write("src/Site.slnx", site.read("src/Site.slnx") + "</Solution>");
    site.write(HOST, site.read(HOST) + "<!-- Not committed -->\n");
    let written = scaffold("Site.Blog").ok();
    assert!(written.contains("src/Site.Blog/appsettings.json") && written.contains(HOST), "{written}");
    assert!(site.read(HOST).contains("Site.Blog.csproj") && site.read(HOST).contains("Not committed"));
    assert!(site.read("src/Site.slnx").contains("Site.Blog/Site.Blog.csproj"));
    let icon = |folder: &std::path::Path| fs::read(folder.join("wwwroot/icon.png")).unwrap();
    assert_eq!(icon(&site.path.join("src/Site.Blog")), icon(&dotnet.home.path().join("template")));
    assert_eq!(status(), format!(" M {HOST}\n{before}\n?? src/Site.Blog/"));
    scaffold("site.blog").fails("match");
    scaffold("Site.BLOG").fails("is taken");

    let (template, before) = (Repo::at(dotnet.home.path().join("template")), status());
    template
        .write("Site.Template.csproj", template.read("Site.Template.csproj").replace(r"..\", r"..\..\..\"));
    scaffold("Site.Shop").fails(r"..\..\..\Site.Core\Site.Core.csproj leaves the repository");
    assert_eq!(status(), before);
}

#[test]
fn the_trusted_path_gives_its_sandbox_no_hidden_file_and_follows_no_link() {
    let dotnet = Dotnet::default().with_template();
    let (site, installation) = (dotnet.site(), dotnet.equip(Installation::default()));
    let [cache, outside] = ["own-cache", "outside"].map(|name| installation.folder.path().join(name));
    let (label, body) = ("PRIVATE KEY", "MIIBVgIBADANBgkqhkiG9w0BAQEFAASCAUAwggE8AgEAAkEAq7BFUpkGp3+LQ/lQ");
    site.write(
        "src/Key.props",
        format!("marker-key\n-----BEGIN {label}-----\n{body}\n-----END {label}-----\n"),
    );
    site.write("src/App_Data/Hidden.props", "marker-name");
    site.write("src/Shown.props", "marker-shown");
    fs::write(&outside, "marker-link").unwrap();
    std::os::unix::fs::symlink(outside, site.path.join("src/Linked.props")).unwrap();
    let mut command = installation.command(&[
        "scaffold",
        "Site.Blog",
        "--template",
        "site-module",
        "--config",
        DOTNET_CONFIG,
    ]);
    Ran::of(command.arg("--cache").arg(&cache).current_dir(&site.path), "").ok();
    let cached = Ran::of(std::process::Command::new("grep").args(["-rho", "^marker-.*"]).arg(cache), "").ok();
    assert_eq!(cached, "marker-shown");
}

#[test]
fn no_name_or_option_makes_a_protected_file() {
    let dotnet = Dotnet::default().with_template();
    Repo::at(dotnet.home.path().join("template")).write("PageName.md", "Notes");
    let (site, daemon) = (dotnet.site(), dotnet.equip(Installation::default()).start(&["up"]));
    let base = text(&daemon.add_site(&site).json["baseBuildId"]);
    daemon.admin.post(&format!("/builds/{base}/cancel"), json!({})).ok();
    let open = |name, template| {
        let mut body = on_module(name);
        body["scaffold"] = json!({"template": template});
        daemon.admin.post("/projects/app/jobs", body)
    };
    let refusal = open("Directory.Build", "not-installed").refused(422, "invalid_request");
    assert!(text(&refusal["detail"]).contains("protected"), "{refusal}");
    let id = text(&open("Site.Claude", "site-module").json["id"]);
    let job = Job { id, author: daemon.admin.clone(), reviewer: daemon.admin.clone() };
    job.finished("scaffold");
    let left_out = job.get()["scaffold"]["leftOut"].take();
    assert_eq!(left_out[0]["path"], "src/Site.Claude/Claude.md", "{left_out}");
    job.file("src/Site.Claude/Pages/Claude.cshtml").ok();
}
