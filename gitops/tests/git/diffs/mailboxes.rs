//! What `git format-patch` prints.

use super::*;

const SUBJECT: &str = "[ui] Réécrire a subject that is long enough for git to fold it over two lines";

fn commit_twice(fixture: &Fixture) {
    fixture.write("../message", format!("{SUBJECT}\n\nFrom here on, it is better.\nNote: much better.\n"));
    fixture.sh(r"git branch earlier; echo é >>src/a.ts; printf 'x\r\n' >dos.txt; git add -A; git commit -qF ../message");
    fixture.sh("git mv src/a.ts src/c.ts; git rm -q docs/c.md; git commit -qm Second");
}

#[test]
fn each_mail_becomes_a_snapshot() {
    let fixture = Fixture::new();
    let ways = [
        "",
        "-p --no-signature",
        "--attach",
        "--cover-letter --interdiff=earlier -v2",
        "--signature='-me' --base=earlier",
        "| sed 's/$/\\r/'",
    ];
    let mut jobs = ways.map(|_| fixture.job(""));
    commit_twice(&fixture);
    for (job, options) in jobs.iter_mut().zip(ways) {
        let mailbox = printed(&fixture, &format!("git format-patch --stdout earlier {options}"));
        let summaries = apply(&fixture, job, mailbox).unwrap_or_else(|error| panic!("{options}: {error}"));
        assert_eq!(summaries, [SUBJECT, "Second"], "{options}");
        let log = "git log -2 --format='%T %B' main";
        assert_eq!(job.sh(log), fixture.sh(log), "{options}");
    }
}

#[test]
fn a_mailbox_applies_whole_or_not_at_all() {
    let mut fixture = Fixture::new();
    fixture.policy = policy(json!({"limits": {"push_commits": 4}}));
    let mut job = fixture.job("");
    commit_twice(&fixture);
    fixture.sh("echo A=1 >.env; save; git rm -q .env; save");
    let mailbox = printed(&fixture, "git format-patch --stdout earlier");
    let refusal = apply(&fixture, &mut job, &mailbox).unwrap_err();
    assert!(
        refusal.detail.starts_with("in mail 3 of 4: ") && refusal.violations[0].path == ".env",
        "{refusal}"
    );
    let refusal = apply(&fixture, &mut job, mailbox.repeat(2)).unwrap_err();
    assert!(refusal.detail.contains("limits.push_commits"), "{refusal}");
    assert_eq!(job.sh("git count-objects"), "0 objects, 0 kilobytes");
}
