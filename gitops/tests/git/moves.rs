//! Noticing that a target has moved, and that its history was rewritten.

use std::{fs, sync::mpsc, time::Duration};

use anteroom_gitops::{Target, Watch};
use anteroom_schema::{Code, ObjectId};

use crate::fixture::*;

const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Receives the tip as it is at each notice.
fn watch(target: &Target) -> (Watch, mpsc::Receiver<Option<ObjectId>>) {
    let ((notices, received), watched) = (mpsc::channel(), target.clone());
    (target.watch(move || drop(notices.send(watched.tip().ok().flatten()))).unwrap(), received)
}

#[test]
fn a_watch_tells_of_every_move_however_the_ref_is_kept() {
    for options in ["", "--ref-format=reftable"] {
        let fixture = Fixture::with_options(options);
        fixture.sh("git branch -m team/web/next; git pack-refs --all");
        let target = Target::open(&fixture.git(), &fixture.at(""), None).unwrap();
        let (_watch, notices) = watch(&target);
        drop(watch(&target));
        for step in ["echo 1 >n.md; save", "git gc -q; echo 2 >n.md; save", "git gc -q; git reset -q HEAD^"] {
            let tip = fixture.sh(&format!("{step}; git rev-parse HEAD")).parse().ok();
            while notices.recv_timeout(LONGEST_WAIT).expect(step) != tip {}
        }
    }
}

#[test]
fn reads_and_other_branches_cause_no_notice_and_all_watches_share_one_instance() {
    let fixture = Fixture::new();
    fixture.sh("git branch other");
    let open = |branch| Target::open(&fixture.git(), &fixture.at(""), Some(branch)).unwrap();
    let ((_main, of_main), (_other, of_other)) = (watch(&open("main")), watch(&open("other")));
    fixture.sh("git log; git status; git update-ref refs/heads/other $(git commit-tree -m x HEAD^{tree})");
    // Events come in order, so any for `main` would have come before this one.
    of_other.recv_timeout(LONGEST_WAIT).unwrap();
    assert!(of_main.try_recv().is_err());
    let open_files = fs::read_dir("/proc/self/fd").unwrap().flatten().flat_map(|fd| fs::read_link(fd.path()));
    assert_eq!(open_files.filter(|file| file.as_os_str() == "anon_inode:inotify").count(), 1);
}

#[test]
fn a_rewritten_history_is_told_from_one_that_grew() {
    let forget = "git reflog expire --expire=now --all; git gc -q --prune=now";
    let side = "git switch -qc side HEAD^; echo s >s.md; save";
    for (work, is_rewritten) in [
        ("echo 1 >n.md; save".to_owned(), false),
        (format!("echo 1 >n.md; save; echo 2 >n.md; save; {forget}"), false),
        (format!("{side}; git merge -q --no-edit main; git branch -f main"), false),
        ("git commit -q --amend -m other".into(), true),
        ("git reset -q --hard HEAD^".into(), true),
        (format!("{side}; git rebase -q side main"), true),
        (format!("git commit -q --amend -m other; {forget}"), true),
    ] {
        let fixture = Fixture::new();
        fixture.sh("echo second >second.md; save");
        let mirror = fixture.mirror();
        fixture.base(&mirror);
        fixture.script("../bin/git", "exit 99");
        assert_eq!(mirror.is_rewritten(), Ok(false));
        fixture.sh(&format!("rm ../bin/git; {work}"));
        assert_eq!(mirror.is_rewritten(), Ok(is_rewritten), "{work}");
        let refusal = mirror.update(&fixture.policy, &drop).err().map(|error| error.code);
        assert_eq!(refusal, is_rewritten.then_some(Code::TargetChanged), "{work}");
    }
}

#[test]
fn a_shallow_clone_counts_as_rewritten_only_across_a_gap() {
    let fixture = Fixture::new();
    fixture.sh("git clone -q --depth 1 \"file://$PWD\" ../shallow");
    let mirror = fixture.mirror_of("../shallow", None);
    for (commits, depth, is_rewritten) in [(2, "", false), (1, "--depth 1", false), (2, "--depth 1", true)] {
        fixture.base(&mirror);
        fixture.sh(&format!(
            "for n in $(seq {commits}); do echo $n >>n.md; save; done
             cd ../shallow; git fetch -q {depth}; git reset -q --hard origin/main
             git reflog expire --expire=now --all; git gc -q --prune=now"
        ));
        assert_eq!(mirror.is_rewritten(), Ok(is_rewritten), "{commits} {depth}");
    }
}
