//! Opening and creating targets.

use anteroom_gitops::{Git, Target};
use anteroom_schema::Code;

use crate::fixture::*;

#[test]
fn a_folder_inside_a_checkout_tells_the_root_and_shares_its_identity() {
    let fixture = Fixture::new();
    fixture.sh("git worktree add -q ../linked -b other");
    let open = |folder, branch| Target::open(&fixture.git(), &fixture.at(folder), branch).unwrap();
    let (top, inside, linked) = (open("", None), open("src", None), open("../linked", None));
    assert_eq!((inside.root().to_string(), inside.path()), ("src".into(), top.path()));
    assert_eq!((top.branch(), linked.branch()), ("main", "other"));
    assert_ne!(top.identity(), linked.identity());
    for same in [inside, open(".git", None), open("../linked", Some("refs/heads/main"))] {
        assert_eq!(same.identity(), top.identity());
    }
}

#[test]
fn what_cannot_be_a_target_is_refused_with_its_reason() {
    let fixture = Fixture::new();
    fixture.sh("mkdir ../plain; git symbolic-ref refs/heads/alias refs/heads/main; git checkout -q --detach");
    for (folder, branch, reason) in [
        ("../missing", None, "not a git repository"),
        ("../plain", None, "not a git repository"),
        ("src/a.ts", None, "not a git repository"),
        ("", None, "detached"),
        ("", Some("trunk"), "no branch"),
        ("", Some("alias"), "no branch"),
        ("", Some("../../config"), "no branch"),
    ] {
        let error = Target::open(&fixture.git(), &fixture.at(folder), branch).err().unwrap();
        assert!(error.code == Code::InvalidRepository && error.detail.contains(reason), "{error}");
        assert!(!folder.is_empty() || error.hint.contains("main"), "{}", error.hint);
    }
    assert_eq!(Git::new([]).version().unwrap_err().code, Code::Unavailable);
    assert!(fixture.sh("git version").ends_with(&fixture.git().version().unwrap()));
}

#[test]
fn a_bare_repository_whose_head_was_never_pushed_means_its_one_branch() {
    let fixture = Fixture::new();
    fixture.sh("git init -q --bare -b master ../bare; git push -q ../bare main");
    assert_eq!(fixture.mirror_of("../bare", None).target().branch(), "main");
}

#[test]
fn the_tip_follows_the_branch_and_starts_git_only_when_packed_refs_change() {
    for options in ["", "--ref-format=reftable"] {
        let fixture = Fixture::with_options(options);
        let target = Target::open(&fixture.git(), &fixture.at(""), None).unwrap();
        for step in ["git pack-refs --all", "echo 1 >n.md; save", "echo 2 >n.md; save; git gc -q"] {
            let expected = fixture.sh(&format!("{step}; git rev-parse HEAD"));
            assert_eq!(target.tip().unwrap().unwrap().as_str(), expected);
            fixture.script("../bin/git", "exit 99");
            assert_eq!(target.tip().unwrap().unwrap().as_str(), expected);
            fixture.sh("rm ../bin/git");
        }
        fixture.sh("rm -rf .git");
        assert_eq!(target.tip().unwrap_err().code, Code::InvalidRepository);
    }
}

#[test]
fn a_template_becomes_a_clean_checkout_and_never_replaces_one() {
    let fixture = Fixture::new();
    let files = [(path("src/main.ts"), &b"main\n"[..]), (path(".gitignore"), b"*.ts\n")];
    let create = || Target::create(&fixture.git(), &fixture.at("../targets/new"), &files, "Start");
    assert_eq!(create().unwrap().branch(), "main");
    assert_eq!(create().err().unwrap().code, Code::AlreadyExists);
    let state = "cd ../targets; ls -A; cd new; git fsck --strict; git status -s; git log --format='%an %s'; git ls-files";
    assert_eq!(fixture.sh(state), "new\nOperator Start\n.gitignore\nsrc/main.ts");
}
