//! Diffs as git, `diff` and models write them.

use anteroom_schema::violation::ViolationCode;
use proptest::{
    collection::vec,
    sample::select,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

use super::*;

/// What `a.md` holds after `hunks`, or the refusal.
fn edited(fixture: &Fixture, before: &str, hunks: &str) -> String {
    let mut job = fixture.job("").with(&[create("a.md", before)]);
    match apply(fixture, &mut job, format!("--- a/a.md\n+++ b/a.md\n{hunks}")) {
        Ok(_) => job.snapshot().read(&path("a.md")).unwrap().content,
        Err(refusal) => refusal.detail,
    }
}

#[test]
fn whatever_git_diff_prints_gives_gits_tree() {
    let fixture = Fixture::new();
    let noise = Vec::from_iter((0..90_000u32).map(|at| (at.wrapping_mul(at) >> 7) as u8));
    for (name, start) in [("one", 0), ("two", 100), ("three", 200), ("four", 300)] {
        fixture.write(&format!("{name}.md"), lines(start..start + 60));
    }
    fixture.write("big.png", &noise);
    fixture.sh(r"printf '\0\1' >gone.png; printf 'a\r\nb\r\n' >dos.txt; printf a >open.md; : >empty.md; echo r >run.py; chmod +x run.py; save");
    let mirror = fixture.mirror();
    let mut jobs = Vec::from_iter((0..8).map(|_| fixture.job_on(&mirror, "")));
    fixture.write("big.png", [&noise[..80_000], b"more", &noise[80_000..]].concat());
    fixture.sh(
        r#"mv one.md swap; mv two.md one.md; mv swap two.md; cp three.md 'z copy.md'; echo more >>three.md
        mv four.md 'docs/é "moved".md'; echo more >>'docs/é "moved".md'; rm gone.png empty.md src/b.ts; printf '\0\2' >'new é.png'
        printf 'a\nb\n' >dos.txt; printf 'a\nb' >open.md; : >'blank b.md'; chmod -x run.py; printf 'caf\351\r\n' >latin.txt; git add -A"#,
    );
    let expected = fixture.sh("git write-tree");
    let ways = [
        "",
        "-B -M",
        "-C -C",
        "--no-renames",
        "-U0",
        "--no-prefix",
        "--src-prefix=i/ --dst-prefix=w/",
        "--stat -p",
    ];
    for (job, options) in jobs.iter_mut().zip(ways) {
        let diff = printed(&fixture, &format!("git diff --cached --binary {options}"));
        assert!(String::from_utf8_lossy(&diff).contains("\ndelta ") || options.contains("-B"));
        apply(&fixture, job, diff).unwrap_or_else(|error| panic!("{options}: {error}"));
        assert_eq!(tree(job), expected, "{options}");
    }
}

#[test]
fn whatever_diff_prints_names_the_right_files() {
    let fixture = Fixture::new();
    fixture
        .sh("for copy in old new; do mkdir ../$copy; cp -r src docs ../$copy; done; echo z >../new/src/a.ts");
    for script in [
        "diff -u src/a.ts ../new/src/a.ts",
        "diff -u ./src/a.ts \"$PWD/../new/src/a.ts\"",
        "cd ../new; cp ../old/src/a.ts src/a.ts.orig; diff -u src/a.ts.orig src/a.ts | expand; rm src/a.ts.orig",
        "cd ..; diff -ru old new",
        "cd ..; git diff --no-index old new",
        "cd ..; diff -u --label a/src/a.ts --label b/src/a.ts old/src/a.ts new/src/a.ts",
    ] {
        let mut job = fixture.job("");
        apply(&fixture, &mut job, printed(&fixture, script))
            .unwrap_or_else(|error| panic!("{script}: {error}"));
        assert_eq!(
            job.sh("git diff --name-only main^ main; git show main:src/a.ts"),
            "src/a.ts\nz",
            "{script}"
        );
    }
    fixture.sh("cd ../new; rm src/b.ts; mkdir lib; echo n >'lib/é new.ts'");
    let mut job = fixture.job("");
    let refusal = apply(&fixture, &mut job, printed(&fixture, "cd ..; diff -ru old new")).unwrap_err();
    assert!(refusal.detail.contains("-ruN"), "{refusal}");
    apply(&fixture, &mut job, printed(&fixture, "cd ..; TZ=EST5 diff -ruN old new")).unwrap();
    assert_eq!(tree(&job), fixture.sh("git --work-tree=../new add -A; git write-tree"));
}

#[test]
fn hunks_are_read_by_their_lines_and_placed_by_their_context() {
    let fixture = Fixture::new();
    let twice = format!("a\nb\n{}a\nb\n", "x\n".repeat(80));
    for (before, hunks, after) in [
        ("a\nb\nc\n", "@@ -7,3 +7,3 @@\n a\n-b\n+B\n c\n", "a\nB\nc\n"),
        ("a\nb\nc\n", "@@ -1,1 +1,1 @@\n a\n-b\n+B\n c\n", "a\nB\nc\n"),
        ("a\nb\nc\n", "@@ -1,2 +1,2 @@\n a\n-b\n+B\n+C\n", "a\nB\nC\nc\n"),
        ("a\nb\nc\n", "@@ -1,9 +1,9 @@\n a\n-b\n+B\n\n\nThat is all.\n", "a\nB\nc\n"),
        ("a\nb\nc\n", "@@ ... @@\n-c\n+C\n...\n@@\n-a\n+A", "A\nb\nC\n"),
        ("a\nb\nc\n", "@@ -1,2 +1,2 @@\n-a\n+A\n b\n@@ -2,2 +2,2 @@\n b\n-c\n+C\n", "A\nb\nC\n"),
        ("a\n\nc\n", "@@ -1,3 +1,3 @@\n a\n\n-c\n+C\n", "a\n\nC\n"),
        ("a\n- \n", "@@ -1,2 +1 @@\n a\n-- \n-- \n2.47.0\n", "a\n"),
        ("a\nb\n", "@@ -1,3 +1,1 @@\n a\n-b\n-- \n2.47.0\n", "a\n"),
        ("a\r\nb\r\nc", "@@ -1,3 +1,4 @@\n a\n-b\n+B\n+b\n c\n", "a\r\nB\r\nb\r\nc"),
        ("a\r\nb", "@@ -2 +2,2 @@\n b\n+c\n", "a\r\nb\r\nc\r\n"),
        ("\u{feff}a\nb\n", "@@ -1,2 +1,2 @@\n-a\n+A\n b\n", "\u{feff}A\nb\n"),
        (&twice, "@@ -81,2 +81,2 @@\n a\n-b\n+B\n", &format!("{}B\n", twice.strip_suffix("b\n").unwrap())),
        (
            &twice,
            "@@ -40,2 +40,2 @@\n a\n-b\n+B\n",
            "a.md: hunk 1 is ambiguous: it matches at lines 1 and 83",
        ),
        (
            "a\nb\na\nb\n",
            "@@ -2,2 +2,2 @@\n a\n-b\n+B\n",
            "a.md: hunk 1 is ambiguous: it matches at lines 1 and 3",
        ),
        (
            "a\nb\n",
            "@@ -1 +1 @@\n-a\n+A\n@@ -2 +2 @@\n-x\n+X\n",
            "a.md: hunk 2 matches nowhere: line 2 is \"b\", where it expects \"x\"",
        ),
        ("a\nb\n", "@@ -1 +1 @@\n-a\n+A\n@@ -1 +1 @@\n-a\n+Z\n", "a.md: hunks 1 and 2 change the same lines"),
        ("a\nb\n", "@@ -1 +1,2 @@\n a\n+b\n", "a.md: hunk 1 is applied already"),
        ("a\n", "@@ -0,0 +1 @@\n+b\n", "a.md exists already, but the diff creates it"),
        (
            "a\nb\nc\n",
            "@@ -1,3 +1,3 @@\n-a\n+A\nb\n-c\n+C\n",
            "line 6 of the diff is inside a hunk, but does not start with a space, `-` or `+`",
        ),
        ("a  \nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n+B\n   \n", "a  \nB\n"),
        (
            "a\nb\n",
            "@@ -1 +1 @@\n-a\n+A\n\x1b[36m@@ -2 +2 @@\n",
            "line 6 of the diff has colour codes; make it with `--no-color`",
        ),
        (
            "a\nb\n",
            "@@ -1 +1 @@\n-a\n+A\nThen @@ -2 +2 @@\n-b\n",
            "line 6 of the diff has a hunk's header, but not at its start",
        ),
        (
            "a\n",
            "@@ -1 +1 @@\n-a\n+A\nAnd:\n--- /dev/null\n+++ b/n.md\n+n\n",
            "line 7 of the diff names a file, but no hunk follows",
        ),
        ("a\n", "@@ -1 +1 @@\n", "line 3 of the diff starts a hunk that changes nothing"),
    ] {
        assert_eq!(edited(&fixture, before, hunks), after, "{hunks}");
    }
}

#[test]
fn a_diff_applies_however_it_was_saved() {
    let fixture = Fixture::new();
    // Each count is one too large, and so reaches over the next file's names.
    let diff = "--- a/src/a.ts\n+++ b/src/a.ts\n@@ -1,2 +1,2 @@\n-a\n+é\n--- /dev/null\n+++ b/new.md\n@@ -0,0 +1,2 @@\n+x\n\n+```\n";
    let crlf = diff.replace('\n', "\r\n");
    let expected = tree(&fixture.job("").with(&[update("src/a.ts", "é\n"), create("new.md", "x\n\n```\n")]));
    for saved in [
        diff.trim_end().into(),
        format!("\u{feff}{crlf}").into_bytes(),
        format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("Here it is:\n\n```diff\n{diff}```\n\n- one file changes\n+ one is new\n").into(),
    ] {
        let mut job = fixture.job("");
        assert_eq!(apply(&fixture, &mut job, saved).unwrap(), ["A diff"]);
        assert_eq!(tree(&job), expected);
    }
}

#[test]
fn a_refused_diff_keeps_nothing_and_tells_nothing_of_hidden_files() {
    let fixture = Fixture::new();
    fixture.write("key.txt", private_key());
    fixture.sh("echo A=1 >.env; save");
    let mut job = fixture.job("");
    let mut refusal = |section: &str| {
        let diff = format!("--- /dev/null\n+++ b/fine.md\n@@ -0,0 +1 @@\n+fine\n{section}");
        apply(&fixture, &mut job, diff).unwrap_err()
    };
    let edit = |name: &str, line: &str| format!("--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-{line}\n+x\n");
    let new = |name: &str, mode: &str| {
        format!(
            "diff --git a/{name} b/{name}\nnew file mode {mode}\n--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+x\n"
        )
    };
    for (section, code) in [
        (new("link.ts", "120000"), ViolationCode::Symlink),
        (new("module.ts", "160000"), ViolationCode::Submodule),
        (new("run.py", "100755"), ViolationCode::Executable),
        (new("package.json", "100644"), ViolationCode::Protected),
        (new("../up.ts", "100644"), ViolationCode::InvalidPath),
        (new(".git/hooks/x", "100644"), ViolationCode::InvalidPath),
        (
            "diff --git a/src/a.ts b/src/b.ts\ncopy from .env\ncopy to shown.md\n".into(),
            ViolationCode::Hidden,
        ),
        (
            "diff --git a/src/a.ts b/src/b.ts\nrename from src/a.ts\nrename to .env.a\n".into(),
            ViolationCode::Hidden,
        ),
    ] {
        assert_eq!(
            Vec::from_iter(refusal(&section).violations.iter().map(|it| it.code)),
            [code],
            "{section}"
        );
    }
    for (section, cause) in [
        (new("src/a.ts", "100644").as_str(), "exists already"),
        ("--- a/src/a.ts\n+++ /dev/null\n@@ -1 +0,0 @@\n-other\n", "matches nowhere"),
        (
            "diff --git a/src/a.ts b/src/a.ts\ndeleted file mode 100644\nindex 1234567..0000000\n",
            "its content is another",
        ),
        (
            "diff --git a/a.png b/a.png\nnew file mode 100644\nBinary files /dev/null and b/a.png differ\n",
            "leaves out",
        ),
    ] {
        assert!(refusal(section).detail.contains(cause), "{section}");
    }
    assert_eq!(refusal(&edit(".env", "A=1")), refusal(&edit(".env", "A=2")));
    for (there, missing) in [(".env", ".env.gone"), ("key.txt", "gone.txt")] {
        let [one, other] =
            [there, missing].map(|name| format!("{:?}", refusal(&edit(name, "x"))).replace(name, ""));
        assert_eq!(one.replace(".env", ""), other.replace(".env", ""));
    }
    assert_eq!(job.sh("git count-objects"), "0 objects, 0 kilobytes");
}

#[test]
fn a_small_binary_patch_cannot_inflate_past_the_limit() {
    let mut fixture = Fixture::new();
    fixture.policy = policy(json!({"limits": {"file_bytes": 200_000}}));
    fixture.write("old.png", Vec::from_iter((0..100_000u32).map(|at| (at.wrapping_mul(at) >> 7) as u8)));
    fixture.sh("save");
    let mut job = fixture.job("");
    fixture.sh(
        "head -c 3000000 /dev/zero >zero.png; cat old.png old.png old.png >../x; mv ../x old.png; git add -A",
    );
    let [literal, delta] =
        ["zero.png", "old.png"].map(|name| fixture.sh(&format!("git diff --cached --binary {name}")));
    assert!(literal.contains("literal 3000000") && delta.contains("delta ") && delta.len() < 1000);
    for diff in [&literal, &delta] {
        assert_eq!(
            apply(&fixture, &mut job, diff).unwrap_err().violations[0].code,
            ViolationCode::FileTooLarge
        );
    }
    let understated =
        apply(&fixture, &mut job, literal.replace("literal 3000000", "literal 30")).unwrap_err();
    assert_eq!(understated.detail, "zero.png: the binary patch is damaged");
}

#[test]
fn gits_diff_of_any_two_texts_turns_one_into_the_other() {
    let fixture = Fixture::new();
    let mirror = fixture.mirror();
    let pieces = vec![
        "a\n", "a\n", "b\n", "a\r\n", "\n", "-- a\n", "++ b\n", "- \n", "@@\n", "```\n", "\u{feff}", "c",
        "\r",
    ];
    let texts = vec((vec(select(pieces.clone()), 0..30), vec(select(pieces), 0..30)), 60);
    let config = Config { cases: 2, failure_persistence: None, max_shrink_iters: 0, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let ran = runner.run(&texts, |texts| {
        texts
            .iter()
            .enumerate()
            .for_each(|(name, (old, _))| fixture.write(&format!("{name}.md"), old.concat()));
        fixture.sh("save");
        let jobs = [0, 1, 3].map(|context| (context, fixture.job_on(&mirror, "")));
        texts
            .iter()
            .enumerate()
            .for_each(|(name, (_, new))| fixture.write(&format!("{name}.md"), new.concat()));
        for (context, mut job) in jobs {
            apply(&fixture, &mut job, printed(&fixture, &format!("git diff -U{context}"))).unwrap();
            for (name, (old, new)) in texts.iter().enumerate() {
                let made = job.snapshot().read(&path(&format!("{name}.md"))).unwrap().content;
                assert_eq!(made, new.concat(), "from {:?} with -U{context}", old.concat());
            }
        }
        Ok(())
    });
    ran.unwrap_or_else(|failure| panic!("{}", String::from_iter(failure.to_string().chars().take(1000))));
}
