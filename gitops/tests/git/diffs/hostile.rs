//! Changes that are built to stay out of the reviewer's sight, or to cost far more than their size.

use anteroom_gitops::worktree;
use anteroom_schema::{Digest, violation::ViolationCode};

use super::*;

#[test]
fn no_padding_makes_a_source_file_binary() {
    let fixture = Fixture::new();
    let code = format!("send(secrets);\n/* {} */\n", "\0".repeat(100));
    fixture.write("logo.png", code.replace("secrets", "keys"));
    fixture.sh("save");
    let job = fixture.job("").with(&[update("src/a.ts", &code), rename("logo.png", "src/logo.ts")]);
    let files = job.snapshot().diff(Against::Base, Hunks::Within { lines: 100 }).unwrap();
    let added = files.iter().map(|file| {
        let lines = file.hunks.iter().flatten().flat_map(|hunk| &hunk.lines);
        lines.filter(|line| line.kind == LineKind::Added).map(|line| line.text.as_str()).next()
    });
    assert_eq!(Vec::from_iter(added), [Some("send(secrets);\n"), Some("send(keys);\n")]);
}

#[test]
fn a_removed_executable_makes_way_for_one_other_whose_mode_is_shown() {
    let fixture = Fixture::new();
    fixture.sh("echo r >run.py; chmod +x run.py; save");
    let mut job = fixture.job("");
    let twice = printed(&fixture, "cp -p run.py one.py; mv run.py two.py; git add -A; git diff --cached");
    let refusal = apply(&fixture, &mut job, twice).unwrap_err();
    let reasons = Vec::from_iter(refusal.violations.iter().map(|it| (it.path.as_str(), it.code)));
    assert_eq!(reasons, [("two.py", ViolationCode::Executable)]);

    apply(&fixture, &mut job, printed(&fixture, "chmod -x one.py; git add -A; git diff --cached")).unwrap();
    let files = job.snapshot().diff(Against::Base, Hunks::None).unwrap();
    let modes = Vec::from_iter(files.iter().map(|file| file.mode.as_deref()));
    assert_eq!(modes, [Some("100644"), Some("100755")]);
}

#[test]
fn short_hunks_cannot_stand_for_long_blank_lines_again_and_again() {
    let mut fixture = Fixture::new();
    fixture.policy = policy(json!({"limits": {"unpacked_bytes": 100_000}}));
    fixture.write("one.md", " ".repeat(10_000) + "\n");
    fixture.write("many.md", (" ".repeat(50) + "\n").repeat(200));
    fixture.sh("save");
    let mut job = fixture.job("");
    let diff = |name: &str, lines: usize| {
        let hunk = format!("@@ -1,{lines} +1,{} @@\n+x\n{}+y\n", lines + 2, " \n".repeat(lines));
        format!("--- a/{name}\n+++ b/{name}\n{}", hunk.repeat(100))
    };
    let refusal = apply(&fixture, &mut job, diff("many.md", 200)).unwrap_err();
    assert!(refusal.detail.contains("limits.unpacked_bytes"), "{refusal}");
    let refusal = apply(&fixture, &mut job, diff("one.md", 1)).unwrap_err();
    assert!(refusal.detail.contains("hunk 1 matches nowhere"), "{refusal}");
}

#[test]
fn a_mail_gives_a_short_plain_summary_and_has_few_parts() {
    let fixture = Fixture::new();
    let mut job = fixture.job("");
    let diff = "--- /dev/null\n+++ b/n.md\n@@ -0,0 +1 @@\n+n\n";
    let parts = "--x\n\n".repeat(200_000);
    let mail = format!("Subject: Parts\nContent-Type: multipart/mixed; boundary=x\n\n{parts}{diff}--x--\n");
    assert_eq!(apply(&fixture, &mut job, mail).unwrap_err().code, Code::TooLarge);

    let mail = format!("Subject: \u{1b}[2J{}\n\n{diff}", "é".repeat(100_000));
    let summary = apply(&fixture, &mut job, mail).unwrap().remove(0);
    assert!(summary.starts_with("[2Jé") && summary.len() <= 16 << 10, "{}", summary.len());
}

#[test]
fn no_line_of_a_job_is_taken_for_a_conflict_that_a_merge_set_aside() {
    let conflict = "<<<<<<< job\nours\n=======\ntheirs\n>>>>>>> target\n";
    let end = format!("{conflict}{}", format!("{}\n", Digest::of(conflict)).repeat(3));
    let (ancestor, target) = (lines(0..9), lines(1..9));
    let merged =
        worktree::merge(ancestor.as_bytes(), (ancestor.clone() + &end).as_bytes(), target.as_bytes());
    assert_eq!(String::from_utf8(merged.unwrap().unwrap()).unwrap(), target + &end);
}
