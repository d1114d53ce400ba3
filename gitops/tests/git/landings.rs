//! Landing on each kind of repository, and each reason not to.

use std::assert_matches;

use anteroom_gitops::{Recovery, recover};
use anteroom_schema::Code;
use serde_json::json;

use crate::fixture::*;

pub fn change() -> [serde_json::Value; 3] {
    [update("src/a.ts", "new a\n"), delete("src/b.ts"), create("src/new/n.ts", "new n\n")]
}

pub const STATE: &str =
    "git rev-parse main; git ls-files -s; find . -name .git -prune -o -type f -exec cksum {} + | sort";
pub const LEFTOVERS: &str = "find .git -name '*.lock' -o -name 'anteroom-*' -o -name 'tmp_obj*'";

#[test]
fn every_kind_of_repository_takes_a_landing() {
    // Options for `git init`, a script, the path that is opened, and the checkout that must follow.
    for (options, setup, opened, checkout) in [
        ("", "", "", "."),
        ("--object-format=sha256", "", "", "."),
        ("--ref-format=reftable", "", "", "."),
        ("--ref-format=reftable", "git switch -qc other; git worktree add -q ../w main", "", "../w"),
        ("--separate-git-dir=../own", "", "", "."),
        ("--shared=group", "git gc -q; git update-index --split-index", ".git", "."),
        ("", "touch -d yesterday src/*", "src", "."),
        ("", "git config core.autocrlf true; rm src/*; git checkout -q src", "", "."),
        ("", "git switch -qc other; git worktree add -q ../w main", "", "../w"),
        ("", "git worktree add -q ../w -b other", "../w", "."),
        ("", "git commit -qm two --allow-empty; git clone -q --depth 1 \"file://$PWD\" ../w", "../w", "../w"),
        ("", "git clone -q --shared . ../w", "../w", "../w"),
        ("", "git clone -q --bare . ../bare; git -C ../bare worktree add -q ../w main", "../bare", "../w"),
        ("", "git sparse-checkout set --sparse-index src", "", "."),
    ] {
        let fixture = Fixture::with_options(options);
        fixture.sh(setup);
        let job = fixture.job_on(&fixture.mirror_of(opened, Some("main")), "").with(&change());
        let landed = job.land().unwrap_or_else(|error| panic!("{options} {setup}: {error}"));
        let after = format!(
            "cd {checkout}; git fsck --strict; git status -s; git rev-parse HEAD; ls src; cat src/a.ts"
        );
        assert_eq!(fixture.sh(&after), format!("{landed}\na.ts\nnew\nnew a"), "{options} {setup}");
        assert_eq!(fixture.sh(&format!("git status -s; {LEFTOVERS}")), "");
    }
}

#[test]
fn only_the_branch_moves_where_its_files_are_not_checked_out() {
    for (setup, opened) in [
        ("git switch -qc other", ""),
        ("git checkout -q --detach", ""),
        ("git switch -qc other; git worktree add -q ../w main; rm -r ../w", ""),
        ("git clone -q --bare . ../bare", "../bare"),
        ("git sparse-checkout set --sparse-index docs", ""),
    ] {
        let fixture = Fixture::new();
        let files = "git status -s; find . -name .git -prune -o -type f -exec cksum {} +";
        let before = fixture.sh(&format!("{setup}; {files}"));
        let landed =
            fixture.job_on(&fixture.mirror_of(opened, Some("main")), "").with(&change()).land().unwrap();
        assert_eq!(
            fixture.sh(&format!("cd ./{opened}; git fsck --strict; git rev-parse main")),
            landed.as_str()
        );
        assert_eq!(fixture.sh(files), before, "{setup}");
    }
}

#[test]
fn the_first_commit_of_an_empty_repository_can_be_a_landing() {
    let fixture = Fixture::without_commits("");
    fixture.sh("echo mine >staged.md; git add staged.md");
    fixture.job("").with(&[create("src/a.ts", "a")]).land().unwrap();
    assert_eq!(
        fixture.sh("git fsck --strict; git status -s; git rev-list --count main; cat src/a.ts"),
        "A  staged.md\n1\na"
    );
}

#[test]
fn other_work_in_the_checkout_stays_as_it_was() {
    let fixture = Fixture::new();
    let job = fixture.job("src").with(&change());
    fixture.sh("echo 1 >later.md; save; echo 2 >>docs/c.md; git add docs; echo 3 >>docs/c.md; mkdir src/new; echo 4 >src/new/u.md");
    let work = "git status -suall; git diff; git diff --cached; cat later.md src/new/u.md";
    let (before, tip) = (fixture.sh(work), fixture.sh("git rev-parse HEAD"));
    job.land().unwrap();
    assert_eq!((fixture.sh(work), fixture.sh("git rev-parse HEAD^")), (before, tip));
}

#[test]
fn the_index_refers_to_nothing_that_the_target_lacks() {
    let fixture = Fixture::new();
    fixture.sh("chmod +x src/a.ts; save");
    let job = fixture.job("").with(&[update("src/a.ts", "new a\n")]);
    // What is left of the index is just what the landing changes.
    fixture.sh("git rm -q src/b.ts docs/c.md");
    job.land().unwrap();
    let after = fixture.sh("git fsck --strict; git gc -q; test -x src/a.ts; git status -s");
    assert_eq!(after, "D  docs/c.md\nD  src/b.ts");
}

#[test]
fn newer_work_stops_a_landing_and_nothing_moves() {
    use Code::{TargetBusy as Busy, TargetChanged as Changed, TargetDirty as Dirty};
    for (work, code, named) in [
        ("echo x >src/other.ts; save", Changed, "src/"),
        ("git rm -qr src; git commit -qm gone", Changed, "src/"),
        ("ln -s /tmp src/new; save", Changed, "src/new/n.ts"),
        ("mkdir -p src/new/n.ts; echo x >src/new/n.ts/.env; save", Changed, "src/new/n.ts"),
        ("echo x >src/a.ts", Dirty, "src/a.ts"),
        ("echo x >src/b.ts", Dirty, "src/b.ts"),
        ("rm src/a.ts", Dirty, "src/a.ts"),
        ("chmod +x src/a.ts", Dirty, "src/a.ts"),
        ("echo x >src/a.ts; git add src; echo a >src/a.ts", Dirty, "src/a.ts"),
        ("git update-index --assume-unchanged src/a.ts; echo x >src/a.ts", Dirty, "src/a.ts"),
        ("git update-index --skip-worktree src/a.ts; echo x >src/a.ts", Dirty, "src/a.ts"),
        ("echo new >.git/info/exclude; mkdir src/new; echo x >src/new/n.ts", Dirty, "src/new/n.ts"),
        ("echo new >.git/info/exclude; echo x >src/new", Dirty, "src/new"),
        (
            "echo new >.git/info/exclude; mkdir -p src/new/n.ts; echo x >src/new/n.ts/x",
            Dirty,
            "src/new/n.ts/x",
        ),
        ("mkdir ../outside; ln -s ../../outside src/new", Dirty, "src/new"),
        ("GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD", Busy, "rebase"),
        ("git bisect start; git checkout -q --detach", Busy, "bisect"),
        (
            "git switch -qc side; echo s >s.md; save; git switch -q main; git merge -q --no-ff --no-commit side",
            Busy,
            "merge",
        ),
        ("git worktree add -qf ../w main", Busy, "two worktrees"),
        (": >.git/index.lock", Busy, "index"),
        (": >.git/refs/heads/main.lock", Busy, "branch"),
    ] {
        let fixture = Fixture::new();
        let job = fixture.job("src").with(&change());
        fixture.sh(work);
        let state = || fixture.sh(&format!("{STATE}; {LEFTOVERS}"));
        let before = state();
        let error = job.prepare("A change").map_or_else(
            |error| error,
            |landing| {
                let journal = landing.journal().clone();
                let error = landing.commit().expect_err(work);
                anteroom_gitops::recover(&job.target, &journal).unwrap();
                error
            },
        );
        assert!(error.code == code && error.detail.contains(named), "{work}: {error}");
        assert_eq!(state(), before, "{work}");
    }
}

#[test]
fn a_commit_between_the_checks_and_the_lock_wins() {
    let fixture = Fixture::new();
    let landing = fixture.job("").with(&change()).prepare("A change").unwrap();
    let before = fixture.sh(&format!("echo x >x.md; save; {STATE}"));
    assert_eq!(landing.commit().unwrap_err().code, Code::TargetChanged);
    assert_eq!(fixture.sh(STATE), before);
}

#[test]
fn an_ignored_file_that_appears_after_the_checks_is_not_overwritten() {
    let fixture = Fixture::new();
    let job = fixture.job("").with(&change());
    let landing = job.prepare("A change").unwrap();
    let journal = landing.journal().clone();
    let before =
        fixture.sh(&format!("echo new >.git/info/exclude; mkdir src/new; echo mine >src/new/n.ts; {STATE}"));
    assert_eq!(landing.commit().unwrap_err().code, Code::TargetDirty);
    assert_matches!(recover(&job.target, &journal), Ok(Recovery::NotLanded { .. }));
    assert_eq!(fixture.sh(&format!("{STATE}; {LEFTOVERS}")), before);
}

#[test]
fn a_file_and_a_folder_can_trade_places() {
    let mut fixture = Fixture::new();
    fixture.policy = policy(json!({"policy": {"writable": ["*"]}}));
    let swap = [delete("docs/c.md"), create("docs", "d"), delete("src/a.ts"), create("src/a.ts/x", "x")];
    fixture.job("").with(&swap).land().unwrap();
    assert_eq!(fixture.sh("git status -s; cat docs src/a.ts/x"), "dx");
}

#[test]
fn todays_policy_decides() {
    let mut fixture = Fixture::new();
    let snapshot = fixture.job("").with(&change()).snapshot();
    fixture.policy = policy(json!({"policy": {"protected": ["src/a.ts"]}}));
    let refusal = fixture.job("").prepare_snapshot(&snapshot, "A change").err().unwrap();
    assert_eq!(refusal.code, Code::PolicyViolation);
}

#[test]
fn none_of_the_users_programs_runs() {
    let fixture = Fixture::new();
    fixture.sh("echo '*.md filter=a=b' >.gitattributes; save; touch -d yesterday src/*; touch docs/c.md");
    fixture.script("../trap", "echo \"$0\" >>\"$HOME/ran\"; cat");
    fixture.sh(
        "for hook in reference-transaction post-index-change post-checkout post-merge; do cp ../trap .git/hooks/$hook; done
         for key in core.fsmonitor core.pager gpg.program filter.a=b.clean filter.a=b.smudge; do git config $key \"'$HOME/trap'\"; done
         git config commit.gpgsign true; git config filter.a=b.required true",
    );
    fixture.job("").with(&change()).land().unwrap();
    let refusal = fixture.job("").with(&[update("docs/c.md", "x")]).land().unwrap_err();
    assert!(refusal.code == Code::Unsupported && refusal.detail.contains("docs/c.md"), "{refusal}");
    assert!(!fixture.at("../ran").exists());
    fixture.sh("git branch proof; test -e ../ran");
}

#[test]
fn no_message_can_forge_or_break_the_trailers() {
    let fixture = Fixture::new();
    for (number, message) in [
        "Subject\r\n\r\nAnteroom-Approved-By: forged\nSigned-off-by: forged",
        "Subject\n\n ANTEROOM-JOB : forged\ranteroom-\0job: forged\n---\ntext",
        "Subject\n\nReviewed-by: forged\n# ------------------------ >8 ------------------------\n\u{1b}[2J",
        " \n",
    ]
    .iter()
    .enumerate()
    {
        let job = fixture.job("").with(&[create(&format!("{number}.md"), "")]);
        job.prepare(message).unwrap().commit().unwrap();
        let expected = format!(
            "Anteroom-Job: abababababababab\nAnteroom-Snapshot: {}\nAnteroom-Approved-By: reviewer",
            job.head
        );
        assert_eq!(fixture.sh("git log -1 --format=%B | git interpret-trailers --parse"), expected);
        assert_eq!(
            fixture.sh("git fsck --strict; git log -1 --format=%B | grep -i '^ *anteroom-\\|\u{1b}'"),
            expected
        );
    }
    assert_eq!(
        fixture.sh("git log -2 --format='%cn %ce %s'"),
        "Operator operator@example.com Apply job abababababababab\nOperator operator@example.com Subject"
    );
}

#[test]
fn a_landing_leaves_every_file_to_the_repositorys_owner() {
    let fixture = Fixture::new();
    // Only root can give a repository away. For any other user, the owner is that user.
    let owner = fixture.sh("[ $(id -u) = 0 ] && echo 54321 || id -u");
    fixture.sh(&format!("chmod 755 ..; chown -R {owner} ."));
    fixture.job("").with(&change()).land().unwrap();
    assert_eq!(fixture.sh(&format!("find . ! -uid {owner}; cat src/a.ts")), "new a");
}
