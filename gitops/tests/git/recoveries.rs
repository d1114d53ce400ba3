//! Landings whose git is killed in the middle of its work, and what the user may do before recovery.

use std::assert_matches;

use anteroom_gitops::{Journal, Landed, Recovery, recover};

use crate::{
    fixture::*,
    landings::{LEFTOVERS, STATE, change},
};

/// Runs `damage` in place of `read-tree`, and then kills it and the git that holds the branch, as a power cut
/// would: no lock is let go.
fn interrupted<'a>(fixture: &'a Fixture, damage: &str) -> (Job<'a>, Journal) {
    let job = fixture.job("").with(&change());
    let landing = job.prepare("A change").unwrap();
    let git = fixture.sh("command -v git");
    let wrapper = format!(
        "case \"$*\" in
           *update-ref*) echo $$ >\"$HOME/holder\" ;;
           *read-tree*) cd \"$HOME/repo\"; real() {{ {git} \"$@\"; }}; {damage}; kill -9 $(cat ../holder) $$ ;;
         esac
         exec {git} \"$@\""
    );
    fixture.script("../bin/git", &wrapper);
    let journal = landing.journal().clone();
    landing.commit().unwrap_err();
    fixture.sh("rm ../bin/git");
    (job, journal)
}

const HALF_WRITTEN: &str = ": >.git/index.lock; rm src/b.ts; printf 'new' >src/a.ts";

#[test]
fn a_landing_rolls_forward_from_any_point_in_its_checkout() {
    for options in ["", "--ref-format=reftable"] {
        for damage in [
            ":",
            ": >.git/index.lock",
            ": >.git/index.lock; rm src/b.ts",
            ": >.git/index.lock; rm src/b.ts src/a.ts",
            HALF_WRITTEN,
            ": >.git/index.lock; rm src/b.ts; echo new a >src/a.ts; mkdir src/new; : >src/new/n.ts",
            "real \"$@\"",
        ] {
            let fixture = Fixture::with_options(options);
            fixture.sh("echo mine >>docs/c.md");
            let (job, journal) = interrupted(&fixture, damage);
            for _ in 0..2 {
                assert_eq!(
                    recover(&job.target, &journal),
                    Ok(Recovery::Applied(Landed {
                        commit: journal.new.clone(),
                        branch: None,
                        pull_request_url: None
                    })),
                    "{damage}"
                );
            }
            let after = fixture.sh(&format!(
                "git fsck --strict --no-dangling; git status -s; git rev-parse HEAD; {LEFTOVERS}"
            ));
            assert_eq!(after, format!(" M docs/c.md\n{}", journal.new), "{options} {damage}");
        }
    }
}

#[test]
fn a_file_that_the_user_has_edited_since_is_never_replaced() {
    for damage in [HALF_WRITTEN, "real \"$@\""] {
        for file in ["src/a.ts", "src/b.ts", "src/new/n.ts"] {
            let fixture = Fixture::new();
            let (job, journal) = interrupted(&fixture, damage);
            fixture.write(file, "mine");
            assert_matches!(recover(&job.target, &journal), Ok(Recovery::Applied(_)), "{damage} {file}");
            assert_eq!(fixture.sh(&format!("git status -s | cut -c4-; cat {file}")), format!("{file}\nmine"));
        }
    }
}

#[test]
fn a_landing_that_had_changed_nothing_gives_way_to_the_user() {
    for work in ["echo mine >src/a.ts", "rm src/a.ts", ": >src/a.ts", "echo mine >mine.md; save"] {
        let fixture = Fixture::new();
        let job = fixture.job("").with(&change());
        let journal = job.cut_off();
        let before = fixture.sh(&format!("{work}; {STATE}"));
        assert_matches!(recover(&job.target, &journal), Ok(Recovery::NotLanded { .. }), "{work}");
        assert_eq!(fixture.sh(&format!("{STATE}; {LEFTOVERS}")), before);
    }
}

#[test]
fn a_commit_that_is_not_stored_whole_never_lands() {
    for lost in ["", "^{tree}", ":src/new", ":src/a.ts"] {
        let fixture = Fixture::new();
        let job = fixture.job("").with(&change());
        let (before, journal) = (fixture.sh(STATE), job.cut_off());
        fixture.sh(&format!("rm .git/objects/$(git rev-parse '{}{lost}' | sed 's|..|&/|')", journal.new));
        assert_matches!(recover(&job.target, &journal), Ok(Recovery::NotLanded { .. }), "{lost}");
        assert_eq!(fixture.sh(&format!("{STATE}; {LEFTOVERS}")), before);
        job.land().unwrap();
        fixture.sh("git fsck --strict");
    }
}

#[test]
fn after_a_commit_by_the_user_recovery_only_reports() {
    let fixture = Fixture::new();
    let (job, journal) = interrupted(&fixture, HALF_WRITTEN);
    let before = fixture.sh(&format!("find .git -name '*.lock' -delete; save; {STATE}"));
    let Ok(Recovery::NotLanded { notice }) = recover(&job.target, &journal) else { panic!("it landed") };
    assert!(notice.contains("git status"), "{notice}");
    assert_eq!(fixture.sh(STATE), before);

    let landing = fixture.job("").with(&[create("x.md", "")]).prepare("Another").unwrap();
    let journal = landing.journal().clone();
    let landed = landing.commit().unwrap();
    fixture.sh("echo later >later.md; save");
    assert_eq!(recover(&job.target, &journal), Ok(Recovery::Applied(landed)));
}

#[test]
fn a_lock_that_is_not_its_own_leaves_a_half_done_landing_undecided() {
    let fixture = Fixture::new();
    let (job, journal) = interrupted(&fixture, HALF_WRITTEN);
    fixture.sh("rm .git/HEAD.lock; : >.git/HEAD.lock");
    assert_eq!(recover(&job.target, &journal).unwrap_err().code, anteroom_schema::Code::TargetBusy);
    fixture.sh("rm .git/HEAD.lock");
    assert_matches!(recover(&job.target, &journal), Ok(Recovery::Applied(_)));
    assert_eq!(fixture.sh("git status -s"), "");
}
