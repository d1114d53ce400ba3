//! The landing options: a pull request's branch, signing, and keeping snapshots.

use anteroom_gitops::{Hunks, Mirror, Note, Recovery, recover};
use anteroom_schema::Code;
use serde_json::json;

use crate::{
    fixture::*,
    landings::{LEFTOVERS, STATE, change},
};

const NOTE: Note = Note { summary: "Carried", author: "author", time: TIME };

#[test]
fn a_pull_request_on_a_local_target_only_makes_its_branch() {
    let fixture = Fixture::new();
    // Recovery has no business with the history, where this name would be refused.
    fixture.sh(r"echo >'a\b'; save; rm 'a\b'; save");
    let before = fixture.sh(&format!("echo mine >src/a.ts; {STATE}"));
    let mut job = fixture.job("").with(&change());
    job.options.pull_request = true;
    let journal = job.cut_off();
    let Ok(Recovery::Applied(landed)) = recover(&job.target, &journal) else { panic!("it did not land") };
    let branch = landed.branch.unwrap();
    assert_eq!((branch.as_str(), landed.pull_request_url), ("anteroom/abababababababab", None));
    assert_eq!(
        fixture.sh(&format!("git diff --name-only main {branch}; git rev-list --count {branch}")),
        "src/a.ts\nsrc/b.ts\nsrc/new/n.ts\n4"
    );
    assert_eq!(fixture.sh(&format!("{STATE}; {LEFTOVERS}")), before);
    assert_eq!(job.prepare("Another").unwrap().commit().unwrap_err().code, Code::AlreadyExists);
}

#[test]
fn every_commit_is_signed_with_the_operators_set_up_or_nothing_lands() {
    let gpg = "gpg -q --batch --passphrase '' --quick-gen-key 'Operator <operator@example.com>' ed25519";
    let ssh = "ssh-keygen -qt ed25519 -N '' -f ~/key; echo \"* $(cat ~/key.pub)\" >~/signers
               git config gpg.format ssh; git config user.signingKey ~/key; git config gpg.ssh.allowedSignersFile ~/signers";
    for setup in [gpg, ssh] {
        let fixture = Fixture::new();
        let mut job = fixture.job("").with(&change()).with(&[create("é.md", "")]);
        (job.options.sign, job.options.keep_snapshots) = (true, true);
        let before = fixture.sh(STATE);
        let refusal = job.land().unwrap_err();
        assert!(refusal.detail.contains("secret key") && refusal.hint.contains("landing.sign"), "{refusal}");
        assert_eq!(fixture.sh(STATE), before);
        fixture.sh(setup);
        let landed = job.land();
        fixture.sh("gpgconf --kill all");
        landed.unwrap();
        let log = fixture
            .sh("git fsck --strict --no-dangling; git status -s; git log --format='%G? %cn %ct %s' -2");
        assert_eq!(log, "G Operator 1700000000 Snapshot 2\nG Operator 1700000000 Snapshot 1");
    }
}

/// Lands `job` with its snapshots, checks that review showed just those commits, and gives their subjects.
fn land_each(fixture: &Fixture, mut job: Job<'_>) -> String {
    let single = job.cut_off();
    job.options.keep_snapshots = true;
    let shown = job.snapshot().commits(&job.series, Hunks::None).unwrap();
    job.land().unwrap();
    let range = format!("{}..main", single.old.unwrap());
    let landed = fixture.sh(&format!("git fsck --strict --no-dangling; git rev-list --reverse {range}"));
    assert_eq!(landed.lines().count(), shown.len());
    for (commit, (snapshot, summary, files)) in landed.lines().zip(shown) {
        let message = fixture.sh(&format!("git log -1 --format=%B {commit}"));
        assert!(message.starts_with(&summary) && message.contains(snapshot.as_str()), "{message}");
        let blobs = files.iter().map(|file| {
            format!("{} {}", file.blob_id.as_ref().map_or("0".repeat(40), ToString::to_string), file.path)
        });
        let listing = format!("git diff-tree -r {commit}^ {commit} | awk '{{print $4, $6}}'");
        assert_eq!(fixture.sh(&listing), Vec::from_iter(blobs).join("\n"));
    }
    assert_eq!(fixture.sh(&format!("git status -s; git diff {} main", single.new)), "");
    fixture.sh(&format!("git log --reverse --format=%s {range} | paste -sd,"))
}

fn refresh(fixture: &Fixture, mirror: &Mirror, job: &mut Job<'_>) {
    let onto = fixture.base(mirror);
    let carried = job.snapshot().refresh(&onto, &fixture.policy, &job.scope, NOTE).unwrap();
    job.base = onto;
    job.advance(carried.stored.commit).unwrap();
}

#[test]
fn kept_snapshots_leave_out_what_was_amended_away_or_rolled_back() {
    let fixture = Fixture::new();
    let mut job = fixture.job("").with(&[create("one.md", "1")]);
    let first = job.snapshot();
    let fork = job.head.clone();
    job.patch(&[create("amended.md", "abandoned")]).unwrap();
    job.head = fork;
    job.patch(&[create("undone.md", "abandoned")]).unwrap();
    let back = job.snapshot().roll_back_to(&first, &fixture.policy, &job.scope, NOTE).unwrap();
    job.advance(back.commit).unwrap();
    let job = job.with(&[create("brief.md", "brief")]).with(&[delete("brief.md"), update("src/a.ts", "x")]);
    assert_eq!(land_each(&fixture, job), "Snapshot 1,Snapshot 5,Snapshot 6");
    assert!(!fixture.sh("git cat-file --batch-all-objects --batch").contains("abandoned"));
    assert!(fixture.sh("git log -1 --format=%b").starts_with("A change\n"));
}

#[test]
fn no_kept_snapshot_reverts_the_targets_work_or_has_conflict_markers() {
    let lines = |first: &str, last: &str| format!("{first}\n2\n3\n4\n5\n6\n{last}\n");
    let fixture = Fixture::new();
    fixture.sh("seq 7 >src/a.ts; save");
    let mirror = fixture.mirror();
    let mut job = fixture.job_on(&mirror, "").with(&[update("src/a.ts", &lines("job", "7"))]);
    job.patch(&[update("src/b.ts", "job\n")]).unwrap();
    fixture.write("src/a.ts", lines("1", "target"));
    fixture.sh("echo target >src/b.ts; echo target >new.md; save");
    refresh(&fixture, &mirror, &mut job);
    let job = job.with(&[update("src/b.ts", "job\ntarget\n")]).with(&[create("last.md", "")]);
    assert_eq!(land_each(&fixture, job), "Snapshot 1,Snapshot 2,Snapshot 5");
    assert_eq!(fixture.sh("git log -3 -p --format= | grep '^-[^-]\\|<<<<'"), "-1");
}

#[test]
fn a_kept_snapshot_passes_todays_gate_even_if_a_later_one_undoes_it() {
    let mut fixture = Fixture::new();
    let job = fixture.job("").with(&[create("brief.md", "x")]).with(&[rename("brief.md", "kept.md")]);
    let (head, series, before) = (job.snapshot(), job.series, fixture.sh(STATE));
    fixture.policy = policy(json!({"policy": {"protected": ["brief.md"]}}));
    let mut job = fixture.job("");
    (job.series, job.options.keep_snapshots) = (series, true);
    let refusal = job.prepare_snapshot(&head, "A change").err().unwrap();
    assert!(refusal.code == Code::PolicyViolation && refusal.detail.contains("brief.md"), "{refusal}");
    assert_eq!(fixture.sh(STATE), before);
}
