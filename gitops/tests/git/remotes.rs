//! Targets that are a URL. The server is the bare repository `../server`.

use std::assert_matches;

use anteroom_gitops::{Mirror, Recovery, Target, recover};
use anteroom_schema::{Code, Result};

use crate::{fixture::*, landings::change};

fn with_server(options: &str) -> Fixture {
    let fixture = Fixture::with_options(options);
    fixture.sh("echo d >docs/d.md; save; git clone -q --bare . ../server");
    fixture
}

fn open(fixture: &Fixture, branch: Option<&str>) -> Result<Target> {
    let url = format!("file://{}", fixture.at("../server").display());
    Target::open_remote(&fixture.git(), &url, branch, &fixture.at("../remotes/own"))
}

fn job_on_server<'a>(fixture: &'a Fixture) -> Job<'a> {
    let mirror = Mirror::open(&fixture.at("../mirror"), &open(fixture, None).unwrap()).unwrap();
    fixture.job_on(&mirror, "src").with(&change())
}

const PUSH_A_COMMIT: &str = "git pull -q ../server main; echo 1 >>later.md; save; git push -q ../server main";
const SERVERS_TIP: &str = "cd ../server; git fsck --strict --no-dangling; git rev-parse main";

#[test]
fn a_remote_is_followed_and_takes_a_landing() {
    for options in ["", "--object-format=sha256"] {
        let fixture = with_server(options);
        let job = job_on_server(&fixture);
        let moved = fixture.sh(&format!("{PUSH_A_COMMIT}; {PUSH_A_COMMIT}; git rev-parse main"));
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| job.target.fetch().unwrap()))));
        let landed = job.land().unwrap();
        assert_eq!(fixture.sh(&format!("{SERVERS_TIP} main^")), format!("{landed}\n{moved}"));

        fixture.sh("mv ../server ../away");
        assert_eq!(open(&fixture, Some("main")).unwrap().tip(), Ok(Some(landed)));
        assert_eq!(job.target.fetch().unwrap_err().code, Code::Unavailable);
    }
}

#[test]
fn the_servers_branch_is_found_or_its_lack_is_told() {
    let fixture = Fixture::new();
    fixture.sh("git init -q --bare -b master ../server");
    let empty = open(&fixture, None).unwrap();
    assert_eq!((empty.branch(), empty.fetch(), empty.tip()), ("main", Ok(()), Ok(None)));
    let job = fixture.job_on(&Mirror::open(&fixture.at("../mirror"), &empty).unwrap(), "");
    assert_eq!(job.with(&[create("a.md", "a")]).land().unwrap().as_str(), fixture.sh(SERVERS_TIP));

    fixture.sh("rm -r ../remotes; cd ../server; git branch -m main trunk");
    let refusal = open(&fixture, Some("main")).err().unwrap();
    assert!(refusal.code == Code::InvalidRepository && refusal.hint.contains("trunk"), "{refusal}");
    assert!(is_empty(&fixture.at("../remotes")));
    let target = open(&fixture, None).unwrap();
    assert_eq!(target.branch(), "trunk");
    fixture.sh("git -C ../server branch -m trunk gone");
    assert_eq!(target.fetch().unwrap_err().code, Code::InvalidRepository);
}

#[test]
fn a_push_never_replaces_what_the_server_gained_or_lost() {
    for work in [PUSH_A_COMMIT, "git push -qf ../server main^:main"] {
        let fixture = with_server("");
        let job = job_on_server(&fixture);
        let landing = job.prepare("A change").unwrap();
        let (journal, before) = (landing.journal().clone(), fixture.sh(&format!("{work}; {SERVERS_TIP}")));
        assert_eq!(landing.commit().unwrap_err().code, Code::TargetChanged);
        assert_matches!(recover(&job.target, &journal), Ok(Recovery::NotLanded { .. }));
        assert_eq!(fixture.sh(SERVERS_TIP), before);
    }
}

#[test]
fn an_unknown_outcome_is_settled_by_what_the_server_has() {
    let arrived = "git -C ../remotes/own push -q ../../server $new:refs/heads/main";
    for (meanwhile, lands) in [
        (":".to_owned(), true),
        (arrived.into(), true),
        (format!("{arrived}; {PUSH_A_COMMIT}; {PUSH_A_COMMIT}"), true),
        (PUSH_A_COMMIT.into(), false),
        ("git -C ../server config receive.hideRefs refs/heads/main".into(), false),
    ] {
        let fixture = with_server("");
        let job = job_on_server(&fixture);
        let journal = job.cut_off();
        fixture.sh(&format!("new={}; {meanwhile}; mv ../server ../away", journal.new));
        assert_eq!(recover(&job.target, &journal).unwrap_err().code, Code::Unavailable);
        fixture.sh("mv ../away ../server");
        assert_eq!(
            matches!(recover(&job.target, &journal).unwrap(), Recovery::Applied(_)),
            lands,
            "{meanwhile}"
        );
        assert_eq!(fixture.sh("git -C ../server rev-list main").contains(journal.new.as_str()), lands);
    }
}

#[test]
fn ssh_runs_as_the_operator_set_it_up_and_cannot_ask() {
    let fixture = with_server("");
    fixture.script(
        "../bin/ssh",
        "echo $SSH_ASKPASS_REQUIRE $SSH_ASKPASS >~/asks; for last; do :; done; cd; eval $last",
    );
    fixture.sh("git config --global url.git@forge.example:.insteadOf short:");
    let target = Target::open_remote(&fixture.git(), "short:server", None, &fixture.at("../own")).unwrap();
    assert_eq!(target.tip().unwrap().unwrap().as_str(), fixture.sh(SERVERS_TIP));
    assert_eq!(fixture.sh("cat ~/asks"), "force false");
}

#[test]
fn a_url_is_never_a_command_or_an_option_and_is_shown_without_its_login() {
    let fixture = Fixture::new();
    fixture.script("../bin/ssh", "touch ~/ran");
    let open = |url| Target::open_remote(&fixture.git(), url, None, &fixture.at("../own")).err().unwrap();
    for url in
        ["ext::ssh x", "ext://ssh", "fd::3", "--upload-pack=ssh:x", "ssh://-oX=y/z", "-oX=y:z", "a:b\nc"]
    {
        assert_eq!(open(url).code, Code::InvalidRepository, "{url}");
    }
    fixture
        .sh("git config --global protocol.ext.allow always; git config --global url.ext::ssh.insteadOf s:x");
    assert!(open("s:x").detail.contains("not allowed") && !fixture.at("../ran").exists());

    for (url, shown) in [
        ("https://me:p%40ss@forge.example/a@b.git", "https://forge.example/a@b.git"),
        ("https://token@forge.example/app", "https://forge.example/app"),
        ("https://me:p/ss@forge.example/app", "(not a URL)"),
        ("ssh://git:pass@forge.example/app", "ssh://forge.example/app"),
        ("git@forge.example:org/app.git", "git@forge.example:org/app.git"),
    ] {
        assert!(Target::is_url(url));
        assert_eq!(Target::display_url(url), shown);
    }
    assert!(!Target::is_url("/srv/a:b") && !Target::is_url("./a:b") && !Target::is_url("app"));
}
