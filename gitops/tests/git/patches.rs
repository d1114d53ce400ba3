//! A patch's operations, and the snapshots that they make.

use anteroom_gitops::JobRepo;
use anteroom_schema::{
    Code, Digest,
    api::Encoding,
    violation::ViolationCode::{self, *},
};
use serde_json::{Value, json};

use crate::fixture::*;

fn edit(path: &str, find: &str, replace: &str) -> Value {
    json!({"op": "update_file", "path": path, "edits": [{"find": find, "replace": replace}]})
}

fn expecting(mut operation: Value, content: &str) -> Value {
    operation["expectedSha256"] = json!(Digest::of(content));
    operation
}

#[test]
fn an_edit_changes_only_the_bytes_that_it_names() {
    let table: &[(&[u8], &str, &str, &[u8])] = &[
        (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\r\n", "\nb\n", "\nx\n", b"a\r\nx\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\nb\r\nc\n", "b", "x\ny", b"a\nx\r\ny\r\nc\n"),
        (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"\xef\xbb\xbfa\r\n", "a", "b", b"\xef\xbb\xbfb\r\n"),
        (b"caf\xe9 a \xff", " a ", " b ", b"caf\xe9 b \xff"),
        (b"a", "a", "", b""),
    ];
    let fixture = Fixture::new();
    table.iter().enumerate().for_each(|(row, (before, ..))| fixture.write(&format!("{row}.py"), before));
    fixture.sh("chmod +x *.py; save");
    let mut job = fixture.job("");
    for (row, (_, find, replace, after)) in table.iter().enumerate() {
        let name = format!("{row}.py");
        job.patch(&[edit(&name, find, replace)]).unwrap();
        let file = job.snapshot().changes().unwrap().remove(&path(&name)).unwrap().unwrap();
        assert_eq!(
            (job.repo.blob(&file.blob).unwrap().as_slice(), file.executable),
            (*after, true),
            "row {row}"
        );
    }
    job.sh("git fsck --strict");
}

#[test]
fn a_refused_patch_says_why_and_writes_nothing() {
    let fixture = Fixture::new();
    fixture.sh("printf 'aaa\\nb\\nb\\n' >src/a.ts; save");
    let mut job = fixture.job("");
    let many_edits = vec![json!({"find": "a", "replace": "a".repeat(1000)}); 2000];
    for (operation, code, reason) in [
        (edit("src/a.ts", "x", ""), Code::EditMismatch, "nowhere"),
        (edit("src/a.ts", "b", ""), Code::EditMismatch, "lines 2 and 3"),
        (edit("src/a.ts", "aa", ""), Code::EditMismatch, "more than once"),
        (edit("src/a.ts", "", "x"), Code::EditMismatch, "empty"),
        (expecting(update("src/b.ts", ""), "other"), Code::HashMismatch, "src/b.ts"),
        (expecting(delete("src/x.ts"), ""), Code::HashMismatch, "no such file"),
        (expecting(rename("src/b.ts", "b.ts"), ""), Code::HashMismatch, "src/b.ts"),
        (create("src/a.ts", ""), Code::InvalidRequest, "exists"),
        (rename("src/a.ts", "src/b.ts"), Code::InvalidRequest, "exists"),
        (update("src/x.ts", ""), Code::InvalidRequest, "no file"),
        (rename("src", "lib"), Code::InvalidRequest, "is a folder"),
        (json!({"op": "update_file", "path": "src/a.ts"}), Code::InvalidRequest, "what to write"),
        (
            json!({"op": "create_file", "path": "a.png", "content": "*", "encoding": "base64"}),
            Code::InvalidRequest,
            "base64",
        ),
        (json!({"op": "update_file", "path": "src/a.ts", "edits": many_edits}), Code::TooLarge, "1 GiB"),
        (json!({"op": "package_manifest_request", "add": {"zod": "^4"}}), Code::Unsupported, "dependencies"),
        (create("src/a.ts/b.ts", ""), Code::PolicyViolation, "both a file and a folder"),
        (create("src", ""), Code::PolicyViolation, "both a file and a folder"),
        (create(&("a/".repeat(200_000) + "a.ts"), ""), Code::PolicyViolation, "limits.path_bytes"),
    ] {
        let error = job.patch(&[create("fine.ts", "fine"), operation]).unwrap_err();
        assert!(error.code == code && error.detail.contains(reason), "{reason}: {error}");
    }
    assert_eq!(job.sh("find objects -type f"), "objects/info/alternates");
}

#[test]
fn every_violation_comes_at_once_and_none_tells_of_hidden_content() {
    let fixture = Fixture::new();
    fixture.write("src/signer.ts", private_key());
    fixture.sh("echo secret >src/.env; ln -s /tmp src/link; save");
    let mut job = fixture.job("src");
    let operations = [
        create("../a.ts", ""),
        update("docs/c.md", ""),
        rename("src/.env", "src/.git/a"),
        create("src/A.ts", ""),
        create("src/key.ts", &private_key()),
        create("src/link/a.ts", ""),
        update("src/missing.ts", ""),
        create("src/package.json", ""),
        delete("src/signer.ts"),
    ];
    let codes: Vec<ViolationCode> =
        job.patch(&operations).unwrap_err().violations.iter().map(|it| it.code).collect();
    assert_eq!(
        codes,
        [
            InvalidPath,
            OutsideScope,
            Hidden,
            InvalidPath,
            NameClash,
            PrivateKey,
            Collision,
            Protected,
            Collision
        ]
    );

    for name in ["src/.env", "src/signer.ts"] {
        let right = fixture.sh(&format!("cat {name}")) + "\n";
        let guesses = [
            edit(name, &right, ""),
            edit(name, "wrong", ""),
            expecting(delete(name), &right),
            expecting(delete(name), "wrong"),
        ];
        let answers = guesses.map(|guess| job.patch(&[guess]).unwrap_err());
        assert!(answers.iter().all(|answer| *answer == answers[0] && answer.code == Code::PolicyViolation));
        let [hidden, missing] = [name, "src/x.ts"].map(|name| job.snapshot().read(&path(name)).unwrap_err());
        assert_eq!((hidden.code, hidden.detail.replace(name, "src/x.ts")), (missing.code, missing.detail));
    }
}

#[test]
fn the_gate_judges_the_whole_change_and_only_its_result() {
    let mut fixture = Fixture::new();
    fixture.policy = policy(json!({"limits": {"changed_files": 2}}));
    let mut job = fixture.job("").with(&[create("1.ts", ""), create("2.ts", "")]);
    assert_eq!(job.patch(&[create("3.ts", "")]).unwrap_err().violations[0].code, TooManyFiles);
    job.patch(&[delete("1.ts"), update("2.ts", &private_key()), update("2.ts", "<<<<<<< ours\n")]).unwrap();
    assert!(!job.sh("git cat-file --batch-all-objects --batch").contains("PRIVATE"));
    let validate = |job: &Job| job.snapshot().validate(&fixture.policy, &job.scope).unwrap();
    assert_eq!(validate(&job).violations[0].code, ConflictMarkers);
    assert_eq!(job.land().unwrap_err().code, Code::PolicyViolation);
    job.patch(&[delete("2.ts")]).unwrap();
    assert!(validate(&job).empty && validate(&job).violations.is_empty());
    assert_eq!(job.land().unwrap_err().code, Code::EmptyChange);
    job.patch(&[rename("src/a.ts", "src/A.ts")]).unwrap();
    assert_eq!(job.sh("git rev-list --count main"), "5");
}

#[test]
fn a_snapshot_lists_and_reads_its_files() {
    let fixture = Fixture::new();
    let image =
        json!({"op": "create_file", "path": "é f.png", "content": "AP8A\n/w==", "encoding": "base64"});
    let job = fixture.job("").with(&[image, expecting(delete("src/b.ts"), "b\n")]);
    let files = job.snapshot().files().unwrap();
    let listed =
        Vec::from_iter(files.iter().map(|it| (it.path.to_string(), it.media_type.as_str(), it.size_bytes)));
    assert_eq!(
        listed,
        [
            ("docs/c.md".into(), "text/markdown", 2),
            ("src/a.ts".into(), "text/plain", 2),
            ("é f.png".into(), "image/png", 4)
        ]
    );
    let read = job.snapshot().read(&path("é f.png")).unwrap();
    assert_eq!((read.content.as_str(), read.encoding), ("AP8A/w==", Encoding::Base64));
    assert!(read.sha256 == Digest::of(b"\0\xff\0\xff") && read.sha256 == files[2].content_digest);
}

#[test]
fn a_job_is_a_sound_repository_and_sees_no_other_job() {
    let fixture = Fixture::new();
    let job = fixture.job("").with(&[create("mine.ts", "mine")]);
    assert_eq!(
        job.sh(
            "git fsck --strict; git clone -q --no-local . ../clone; cat ../clone/mine.ts ../clone/src/a.ts"
        ),
        "minea"
    );
    let blob = job.sh("git rev-parse main:mine.ts").parse().unwrap();
    assert_eq!(fixture.job("").repo.blob(&blob).unwrap_err().code, Code::NotFound);
}

#[test]
fn a_job_with_loose_objects_is_migrated() {
    for init in ["", "--object-format=sha256"] {
        let fixture = Fixture::with_options(init);
        let job = fixture.job("").with(&[create("mine.ts", "mine")]);
        let folder = job.folder.display();
        job.sh(&format!("rm '{folder}/objects.log'; cp -r objects refs HEAD '{folder}'"));
        (0..2).for_each(|_| JobRepo::migrate(&job.folder).unwrap());
        assert_eq!(job.sh(&format!("ls '{folder}'")), "objects.log");
        assert_eq!(job.snapshot().read(&path("mine.ts")).unwrap().content, "mine");
    }
}
