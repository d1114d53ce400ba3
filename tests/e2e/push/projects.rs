//! Pushes to projects that do more than hold files: one that builds, and one whose target is a URL.

use super::*;

const FOR_MAIN: [&str; 4] = ["origin", "HEAD:refs/for/main", "-o", "topic=work"];

#[test]
fn a_push_to_a_project_with_a_recipe_is_validated_and_built_and_lands() {
    let daemon = Daemon::start();
    let project = daemon.template();
    let site = Site { daemon, target: project.target(), project };
    let work = site.work();
    let page = work.read("src/App.tsx");
    work.commit(&[("src/App.tsx", "const = 1;")]);
    work.commit(&[("src/App.tsx", &page.replace("Book the train", "Book the ferry"))]);
    work.push(&FOR_MAIN);
    let job = &site.jobs()[0];
    for kind in ["preview", "check"] {
        let build = job.finished(kind);
        assert_eq!((text(&build["status"]), text(&build["snapshotId"])), ("succeeded".into(), work.head()));
    }
    assert!(job.previewed_code().contains("Book the ferry"));
    land(job);
    assert_eq!(site.target.read("src/App.tsx"), work.read("src/App.tsx"));
}

#[test]
fn a_push_to_a_project_whose_target_is_a_url_lands_on_its_server() {
    let (daemon, colleague) = (Daemon::without_worker(), Repo::new(&FILES));
    colleague.git(&["clone", "-q", "--bare", ".", "../app.git"]);
    let target = Repo::at(colleague.path.with_file_name("app.git"));
    let project = daemon.add_with(json!({"repo": format!("file://{}", target.path.display())}));
    let site = Site { daemon, target, project };
    let work = site.work();
    assert!(!work.path.join(".env").exists());

    let newer = colleague.commit(&[("docs/guide.md", "newer\n")]);
    colleague.git(&["push", "-q", "../app.git", "main"]);
    work.commit(&[("src/b.ts", "pushed\n")]);
    work.push(&[&FOR_MAIN[..], &["-o", "scope=src"]].concat());
    let job = &site.jobs()[0];
    assert_eq!(site.target.tip(), newer);
    land(job);
    assert_eq!(site.target.git(&["rev-parse", "main^"]), newer);
    assert_eq!(site.target.git(&["diff", "--name-only", "main^", "main"]), "src/b.ts");
    site.target.git(&["fsck", "--strict"]);
}
