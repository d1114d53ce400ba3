//! The reviewer's diff, against what git makes of the same two trees.

mod finding;
mod hostile;
mod mailboxes;
mod timeline;
mod unified;

use anteroom_gitops::{Against, Hunks, Note};
use anteroom_schema::{Code, Result, api::LineKind};
use serde_json::json;

use crate::fixture::*;

const NOTE: Note = Note { summary: "A diff", author: "author", time: TIME };

/// Gives the new snapshots' summaries.
fn apply(fixture: &Fixture, job: &mut Job, diff: impl AsRef<[u8]>) -> Result<Vec<String>> {
    let made = job.snapshot().apply_diff(&fixture.policy, &job.scope, diff.as_ref(), NOTE)?;
    made.into_iter().map(|(stored, summary)| job.advance(stored.commit).map(|()| summary)).collect()
}

/// What `script` prints, byte for byte. `diff` exits with 1.
fn printed(fixture: &Fixture, script: &str) -> Vec<u8> {
    fixture.sh(&format!("({script}) >../printed || test $? = 1"));
    std::fs::read(fixture.at("../printed")).unwrap()
}

fn tree(job: &Job) -> String {
    job.sh("git rev-parse main^{tree}")
}

fn lines(range: std::ops::Range<u32>) -> String {
    range.map(|number| format!("this is line {number}\n")).collect()
}

fn varied_job(fixture: &Fixture) -> Job<'_> {
    fixture.write("long.md", lines(0..40));
    fixture.write("moved.md", lines(100..140));
    fixture.write("old.png", b"\0\x01\x02");
    fixture.write("gone.png", b"\0\x03");
    fixture.write("latin.txt", b"caf\xe9\r\nb\r\n");
    fixture.sh("echo '* -diff binary' >.gitattributes; git config --global diff.renames false; : >empty.md; echo r >run.py; chmod +x run.py; save");
    let binary = |op, path| json!({"op": op, "path": path, "content": "AP8AAQID", "encoding": "base64"});
    fixture.job("").with(&[
        update("long.md", &(lines(1..40) + "no line break")),
        rename("moved.md", "docs/é moved.md"),
        update("docs/é moved.md", &lines(100..141)),
        rename("run.py", "src/\"run\".py"),
        delete("src/b.ts"),
        delete("gone.png"),
        create("caf\\xe9 .md", "x\n"),
        create("nul.ts", &format!("/* \0 */\n{}", lines(200..203))),
        update("empty.md", "full\n"),
        create("blank.md", ""),
        json!({"op": "update_file", "path": "latin.txt", "edits": [{"find": "b", "replace": "c"}]}),
        binary("update_file", "old.png"),
        binary("create_file", "new.png"),
    ])
}

#[test]
fn the_diff_shows_every_change_whatever_the_attributes_say() {
    let fixture = Fixture::new();
    let files = varied_job(&fixture).snapshot().diff(Against::Base, Hunks::None).unwrap();
    let summary = files.iter().map(|file| {
        let from = file.old_path.as_ref().map(|old| format!(" from {old}")).unwrap_or_default();
        let counts =
            if file.binary { "binary".into() } else { format!("+{} -{}", file.additions, file.deletions) };
        format!("{} {}{from} {counts}", file.status, file.path)
    });
    let expected = [
        "added blank.md +0 -0",
        "added caf\\xe9 .md +1 -0",
        "renamed docs/é moved.md from moved.md +1 -0",
        "modified empty.md +1 -0",
        "deleted gone.png binary",
        "modified latin.txt +1 -1",
        "modified long.md +1 -1",
        "added new.png binary",
        "added nul.ts +4 -0",
        "modified old.png binary",
        "renamed src/\"run\".py from run.py +0 -0",
        "deleted src/b.ts +0 -1",
    ];
    assert_eq!(Vec::from_iter(summary), expected);
    assert!(files.iter().all(|file| file.hunks.is_none()));
}

#[test]
fn hunks_come_for_one_file_or_within_a_budget() {
    let fixture = Fixture::new();
    let snapshot = varied_job(&fixture).snapshot();
    let [file] = &snapshot.diff(Against::Base, Hunks::Of(&path("long.md"))).unwrap()[..] else {
        panic!("not one file")
    };
    let [first, second] = &file.hunks.as_ref().unwrap()[..] else { panic!("not two hunks") };
    assert_eq!((first.header.as_str(), first.lines[0].kind), ("@@ -1,4 +1,3 @@", LineKind::Deleted));
    let last = second.lines.last().unwrap();
    assert_eq!((last.text.as_str(), last.old_line, last.new_line), ("no line break", None, Some(40)));
    let within = snapshot.diff(Against::Base, Hunks::Within { lines: 10 }).unwrap();
    let shown: usize =
        within.iter().flat_map(|file| &file.hunks).flatten().map(|hunk| hunk.lines.len()).sum();
    assert_eq!((within.len(), shown), (12, 10));
    assert_eq!(snapshot.diff(Against::Base, Hunks::Of(&path("src/a.ts"))).unwrap_err().code, Code::NotFound);
}

#[test]
fn git_applies_the_exported_patch() {
    for options in ["", "--object-format=sha256"] {
        let fixture = Fixture::with_options(options);
        let job = varied_job(&fixture);
        fixture.write("../job.patch", job.snapshot().export(Against::Base).unwrap());
        assert_eq!(
            fixture.sh("git apply --index ../job.patch; git write-tree"),
            job.sh("git rev-parse main^{tree}")
        );
    }
}

#[test]
fn an_exported_patch_or_mail_is_a_way_back_in() {
    for options in ["", "--object-format=sha256"] {
        let fixture = Fixture::with_options(options);
        let job = varied_job(&fixture);
        let patch = job.snapshot().export(Against::Base).unwrap();
        let operations = fixture.job("").snapshot().operations_of(&fixture.policy, &patch).unwrap();
        let by_operations = fixture.job("").with(&Vec::from_iter(operations.iter().map(|it| json!(it))));
        assert_eq!(tree(&by_operations), tree(&job));
        for export in [patch, job.snapshot().export_mail(NOTE).unwrap()] {
            let mut other = fixture.job("");
            apply(&fixture, &mut other, export).unwrap();
            assert_eq!(tree(&other), tree(&job));
        }
    }
}

#[test]
fn git_am_takes_the_mail_and_no_patch_from_its_message() {
    let fixture = Fixture::new();
    let plain = fixture.job("").with(&[create("new.md", "new\n")]);
    let subject = "Café: a subject, =?long?= enough to be folded over several lines";
    let summary =
        format!("{subject}\n\nFrom: x <x@example.com>\n---\n--- /dev/null\n+++ b/evil.sh\n@@ -0,0 +1 @@\n+x");
    for (is_varied, encoding) in [(false, "8bit"), (true, "base64")] {
        let varied = is_varied.then(|| varied_job(&fixture));
        let job = varied.as_ref().unwrap_or(&plain);
        let mail =
            job.snapshot().export_mail(Note { summary: &summary, author: "Zoë\nBcc: y", ..NOTE }).unwrap();
        assert!(String::from_utf8_lossy(&mail).contains(&format!("Encoding: {encoding}")));
        fixture.write("../job.mbox", mail);
        let made = fixture
            .sh("git am -q ../job.mbox; git log -1 --format='%T %an %at %s'; git reset -q --hard HEAD^");
        assert_eq!(made, format!("{} ZoëBcc: y 1700000000 {subject}", tree(job)));
    }
}
