//! Refresh, rollback and revert.

use std::cell::Cell;

use anteroom_gitops::{Carried, Mirror, Note, Stored};
use anteroom_schema::{Code, RepoPath, violation::ViolationCode};
use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};
use serde_json::{Value, json};

use crate::fixture::*;

pub const NOTE: Note = Note { summary: "Carried", author: "author", time: TIME };

pub fn names(paths: &[RepoPath]) -> Vec<String> {
    paths.iter().map(ToString::to_string).collect()
}

/// A job, and what it takes to move it.
pub struct Moving<'a> {
    pub fixture: &'a Fixture,
    pub mirror: Mirror,
    pub job: Job<'a>,
}

impl<'a> Moving<'a> {
    pub fn new(fixture: &'a Fixture, scope: &str, operations: &[Value]) -> Self {
        let mirror = fixture.mirror();
        Self { fixture, job: fixture.job_on(&mirror, scope).with(operations), mirror }
    }

    /// Commits what `script` does to the target, and refreshes.
    pub fn after(&mut self, script: &str) -> Carried {
        self.fixture.sh(&format!("{script}\ngit add -Af; git commit -q --allow-empty -m moved"));
        let onto = self.fixture.base(&self.mirror);
        let carried =
            self.job.snapshot().refresh(&onto, &self.fixture.policy, &self.job.scope, NOTE).unwrap();
        self.job.base = onto;
        self.advance(&carried.stored);
        let found = self.job.snapshot().validate(&self.fixture.policy, &self.job.scope).unwrap().violations;
        let found = Vec::from_iter(found.into_iter().map(|it| (it.path, it.code)));
        let named = names(&carried.conflicts).into_iter().map(|path| (path, ViolationCode::ConflictMarkers));
        assert_eq!(found, Vec::from_iter(named), "validation finds the named conflicts, and nothing else");
        carried
    }

    pub fn advance(&mut self, stored: &Stored) {
        self.job.advance(stored.commit.clone()).unwrap();
        self.job.sh("git fsck --strict --no-dangling");
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        self.job.repo.blob(&self.job.sh(&format!("git rev-parse 'main:{name}'")).parse().unwrap()).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// As in `M a.ts|A b.ts`.
    pub fn changed(&self) -> String {
        let listed = self.job.sh(&format!("git diff-tree -r --name-status {} main", self.job.base.commit));
        listed.replace('\t', " ").replace('\n', "|")
    }
}

pub fn edit(path: &str, find: &str, replace: &str) -> Value {
    json!({"op": "update_file", "path": path, "edits": [{"find": find, "replace": replace}]})
}

/// `src/n.ts` has the lines `line 11` to `line 30`.
pub fn numbered() -> Fixture {
    let fixture = Fixture::new();
    fixture.sh("seq -f 'line %g' 11 30 >src/n.ts; save");
    fixture
}

#[test]
fn a_refresh_keeps_both_changes_and_a_clone_can_pull_it() {
    let fixture = numbered();
    let mut moving = Moving::new(&fixture, "", &[edit("src/n.ts", "line 12", "job"), delete("src/b.ts")]);
    fixture.sh(&format!("git clone -q --no-local '{}' ../clone", moving.job.served().display()));
    let before = moving.job.head.clone();
    assert!(moving.after("echo new >docs/new.md").identical);
    assert_eq!(moving.job.sh("git log -1 --format=%P"), format!("{before} {}", moving.job.base.commit));
    assert!(!moving.after("sed -i 's/line 28/target/' src/n.ts").identical);
    assert_eq!(fixture.sh("cd ../clone; git pull -q --ff-only; grep -v line src/n.ts"), "job\ntarget");
    moving.job.land().unwrap();
    assert_eq!(
        fixture.sh("grep -v line src/n.ts; ls src docs | xargs"),
        "job\ntarget\ndocs: c.md new.md src: a.ts n.ts"
    );
}

#[test]
fn an_edit_follows_a_rename_by_either_side_but_nothing_follows_a_folder() {
    let job_edit = || edit("src/n.ts", "line 12", "job");
    let target_edit = "sed -i 's/line 28/target/'";
    let table = [
        (vec![job_edit()], "git mv src/n.ts docs/m.ts".into(), "M docs/m.ts", "job"),
        (
            vec![job_edit()],
            format!("git mv src/n.ts docs/m.ts; {target_edit} docs/m.ts"),
            "M docs/m.ts",
            "job\ntarget",
        ),
        (
            vec![job_edit(), rename("src/n.ts", "docs/m.ts")],
            format!("{target_edit} src/n.ts"),
            "A docs/m.ts|D src/n.ts",
            "job\ntarget",
        ),
        (
            vec![job_edit(), rename("src/n.ts", "docs/m.ts")],
            "git mv src/n.ts docs/m.ts".into(),
            "M docs/m.ts",
            "job",
        ),
        (vec![create("docs/m.ts", "job\n")], "git mv docs manual".into(), "A docs/m.ts", "job"),
    ];
    for (operations, script, changed, own_lines) in table {
        let fixture = numbered();
        let mut moving = Moving::new(&fixture, "", &operations);
        assert_eq!(moving.after(&script).conflicts, [], "{script}");
        assert_eq!(moving.changed(), changed, "{script}");
        assert_eq!(moving.job.sh("git show main:docs/m.ts | grep -v line"), own_lines, "{script}");
    }
}

#[test]
fn every_conflict_is_markers_in_a_file_that_the_author_can_fix() {
    let table = [
        (
            update("src/a.ts", "job\n"),
            "echo target >src/a.ts",
            "src/a.ts",
            "job\njob\n=======\ntarget\n>>>>>>> target",
        ),
        (
            create("src/d.ts", "job"),
            "echo target >src/d.ts",
            "src/d.ts",
            "job\njob\n=======\ntarget\n>>>>>>> target",
        ),
        (
            update("src/a.ts", "job"),
            "rm src/a.ts",
            "src/a.ts",
            "job: changed this file\njob\n=======\n>>>>>>> target: deleted it",
        ),
        (
            update("src/x.ts", "job\n"),
            "rm src/x.ts",
            "src/x.ts",
            "job: changed this file\njob\n=======\n>>>>>>> target: deleted it",
        ),
        (
            update("src/a.ts", "job\n"),
            "git mv src/a.ts docs",
            "src/a.ts",
            "job: changed this file\njob\n=======\n>>>>>>> target: deleted it",
        ),
        (
            delete("src/a.ts"),
            "echo target >src/a.ts",
            "src/a.ts",
            "job: deleted this file\n=======\ntarget\n>>>>>>> target: changed it",
        ),
        (
            rename("src/a.ts", "src/j.ts"),
            "git mv src/a.ts src/t.ts",
            "src/j.ts",
            "job: moved this file here\na\n=======\n>>>>>>> target: moved it to src/t.ts",
        ),
        (
            create("src/d.ts", "job\n"),
            "mkdir src/d.ts; echo t >src/d.ts/t.ts",
            "src/d~job.ts",
            "job: wrote this as src/d.ts\njob\n=======\n>>>>>>> target: has a folder at src/d.ts",
        ),
        (
            create("src/d/j.ts", "job\n"),
            "echo t >src/d",
            "src/d~job/j.ts",
            "job: wrote this as src/d/j.ts\njob\n=======\n>>>>>>> target: has a file at src/d",
        ),
        (
            create("src/d.ts", "job\n"),
            "mkdir src/d.ts; echo t | tee src/d.ts/t.ts src/d~job.ts",
            "src/d~job~job.ts",
            "job: wrote this as src/d.ts\njob\n=======\n>>>>>>> target: has a folder at src/d.ts",
        ),
    ];
    for (operation, script, name, markers) in table {
        let fixture = Fixture::new();
        fixture.sh("echo x >src/x.ts; chmod +x src/x.ts; save");
        let mut moving = Moving::new(&fixture, "src", &[operation]);
        let carried = moving.after(script);
        assert_eq!((names(&carried.conflicts), carried.dropped), (vec![name.to_owned()], vec![]), "{script}");
        assert_eq!(moving.text(name), format!("<<<<<<< {markers}\n"));
        assert_eq!(moving.job.land().unwrap_err().code, Code::PolicyViolation);
        moving.job.patch(&[update(name, "resolved\n")]).unwrap();
        moving.job.land().unwrap();
        assert_eq!(fixture.sh(&format!("git fsck --strict --no-dangling; cat '{name}'")), "resolved");
    }
}

#[test]
fn a_binary_conflict_says_how_to_get_each_version_however_often_the_target_moves() {
    let fixture = Fixture::new();
    fixture.sh(r"printf 'old\0' >logo.png; save");
    let mut moving = Moving::new(&fixture, "", &[update("logo.png", "job\0")]);
    let earlier = moving.job.head.clone();
    for version in ["first", "second"] {
        assert_eq!(names(&moving.after(&format!(r"printf '{version}\0' >logo.png")).conflicts), ["logo.png"]);
        assert!(moving.text("logo.png").contains(&format!("logo.png with ?snapshotId={earlier}")));
        let clone = format!(
            "git clone -q --no-local '{}' ../{version}; cd ../{version}",
            moving.job.served().display()
        );
        let got = fixture.sh(&format!("{clone}; grep -o 'git cat-file.*' logo.png | sh"));
        assert_eq!(got, format!("job\0{version}\0"));
    }
}

#[test]
fn line_endings_byte_order_marks_and_other_encodings_survive() {
    // The base, the job's version, the target's, and the result.
    let table: [[&[u8]; 4]; 6] = [
        [b"a\r\nb\r\nc\r\n", b"J\r\nb\r\nc\r\n", b"a\r\nb\r\nT\r\n", b"J\r\nb\r\nT\r\n"],
        [b"a\r\n", b"J\r\n", b"T\r\n", b"<<<<<<< job\r\nJ\r\n=======\r\nT\r\n>>>>>>> target\r\n"],
        [b"a\nb\nc\n", b"J\nb\nc\n", b"a\r\nb\r\nT\r\n", b"J\r\nb\r\nT\r\n"],
        [b"\xe9\nb\r\nc", b"\xe8\nb\r\nc", b"\xe9\nb\r\n\xff", b"\xe8\nb\r\n\xff"],
        [b"a\n", b"J\n", b"\xef\xbb\xbfa\n", b"\xef\xbb\xbfJ\n"],
        [
            b"\xef\xbb\xbfa\n",
            b"\xef\xbb\xbfJ\n",
            b"\xef\xbb\xbfT\n",
            b"\xef\xbb\xbf<<<<<<< job\nJ\n=======\nT\n>>>>>>> target\n",
        ],
    ];
    for [old, job, target, expected] in table {
        let fixture = Fixture::new();
        fixture.write("t.md", old);
        fixture.sh("echo '*.md merge=union' >.gitattributes; save");
        let content = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, job);
        let operation =
            json!({"op": "update_file", "path": "t.md", "content": content, "encoding": "base64"});
        let mut moving = Moving::new(&fixture, "", &[operation]);
        fixture.write("t.md", target);
        moving.after("");
        assert_eq!(moving.bytes("t.md").escape_ascii().to_string(), expected.escape_ascii().to_string());
    }
}

#[test]
fn earlier_markers_neither_nest_nor_get_lost() {
    let fixture = numbered();
    let mut moving = Moving::new(&fixture, "", &[edit("src/n.ts", "line 15", "job")]);
    let conflict = |side| format!("<<<<<<< job\njob\n=======\n{side}\n>>>>>>> target");
    for (script, name, expected) in [
        ("sed -i 's/line 15/first/' src/n.ts", "src/n.ts", conflict("first")),
        ("sed -i 's/line 28/far/' src/n.ts", "src/n.ts", conflict("first") + "\nfar"),
        ("sed -i 's/first/second/' src/n.ts", "src/n.ts", conflict("second") + "\nfar"),
        ("git mv src/n.ts src/m.ts", "src/m.ts", conflict("second") + "\nfar"),
        (
            "rm src/m.ts",
            "src/m.ts",
            "<<<<<<< job: changed this file\njob\nfar\n=======\n>>>>>>> target: deleted it".into(),
        ),
        (
            "echo other >src/a.ts",
            "src/m.ts",
            "<<<<<<< job: changed this file\njob\nfar\n=======\n>>>>>>> target: deleted it".into(),
        ),
    ] {
        assert_eq!(names(&moving.after(script).conflicts), [name], "{script}");
        assert_eq!(moving.job.sh(&format!("git show main:{name} | grep -v line")), expected, "{script}");
    }
}

#[test]
fn what_can_no_longer_pass_is_dropped_whole_and_the_rest_is_kept() {
    let fixture = Fixture::new();
    let operations = [
        create("keep.md", "keep"),
        create("notes/n.md", "n"),
        rename("src/a.ts", "link/a.ts"),
        update("src/b.ts", "job\n"),
    ];
    let mut moving = Moving::new(&fixture, "", &operations);
    fixture.write("src/b.ts", private_key());
    let carried = moving.after("mkdir Notes; echo t >Notes/t.md; ln -s docs link");
    assert_eq!(names(&carried.dropped), ["link/a.ts", "notes/n.md", "src/a.ts", "src/b.ts"]);
    assert_eq!((moving.changed().as_str(), carried.identical), ("A keep.md", false));
}

#[test]
fn a_rollback_past_a_refresh_never_reverts_the_target() {
    let fixture = numbered();
    let mut moving = Moving::new(&fixture, "", &[edit("src/n.ts", "line 12", "job")]);
    let (earlier, base) = (moving.job.snapshot(), moving.job.base.clone());
    moving.after("sed -i 's/line 28/target/' src/n.ts; echo new >new.md");
    let stored =
        moving.job.snapshot().roll_back_to(&earlier, &fixture.policy, &moving.job.scope, NOTE).unwrap();
    let refreshed = moving.job.head.clone();
    moving.job.base = base;
    moving.advance(&stored);
    assert_eq!(
        moving.job.sh("git log -1 --format=%P; git show main:src/n.ts | grep -v line"),
        format!("{refreshed}\njob")
    );
    assert_eq!(moving.job.land().unwrap_err().code, Code::TargetChanged);
    moving.after("");
    moving.job.land().unwrap();
    assert_eq!(fixture.sh("grep -v line src/n.ts; cat new.md"), "job\ntarget\nnew");
}

#[test]
fn a_revert_is_what_git_would_make_and_keeps_later_work() {
    let fixture = numbered();
    let operations = [
        edit("src/n.ts", "line 12", "job"),
        delete("src/a.ts"),
        create("j.md", "j"),
        rename("docs/c.md", "c.md"),
    ];
    let mut moving = Moving::new(&fixture, "", &operations);
    let (landed, commit) = (moving.job.snapshot(), moving.job.land().unwrap());
    fixture.sh("git mv src/n.ts src/m.ts; sed -i 's/line 28/later/' src/m.ts; save");
    moving.job = fixture.job_on(&moving.mirror, "");
    let job = &moving.job;
    let carried = landed.revert(&job.repo, &job.base, &fixture.policy, &job.scope, NOTE).unwrap();
    moving.advance(&carried.stored);
    assert_eq!(moving.changed(), "D c.md|A docs/c.md|D j.md|A src/a.ts|M src/m.ts");
    assert_eq!(
        carried.stored.tree.as_str(),
        fixture.sh(&format!("git revert -n {commit} >/dev/null; git write-tree"))
    );
}

/// For each of four files, what one side does: nothing, delete it, or rewrite some lines. The last is new.
fn any_side() -> impl Strategy<Value = Vec<(u8, Vec<usize>)>> {
    vec((0..10u8, vec(0..24usize, 1..3)), 4)
}

#[test]
fn a_refresh_agrees_with_git_merge_tree_and_leaves_hidden_entries_alone() {
    let config = Config { cases: 40, failure_persistence: None, max_shrink_iters: 30, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let files = ["src/p.ts", "src/é q.ts", "docs/r.md", "src/new/s.ts"];
    // No two files share a line, so nothing looks like a rename.
    let content = |file: usize, side: &str, rewritten: &[usize]| -> String {
        let ending = ["\n", "\r\n"][file % 2];
        let by = |line| if rewritten.contains(&line) { side } else { "base" };
        (0..24).map(|line| format!("{}{line} {}{ending}", file.to_string().repeat(12), by(line))).collect()
    };
    let (clean, conflicted) = (Cell::new(0), Cell::new(0));
    let outcome = runner.run(&(any_side(), any_side()), |(job, target)| {
        let fixture = Fixture::new();
        (0..3).for_each(|file| fixture.write(files[file], content(file, "", &[])));
        fixture.sh("echo secret >src/.env; ln -s src link; save");
        let mut operations = vec![create("job.md", "job")];
        for (file, (deed, lines)) in job.iter().enumerate() {
            match (deed, file) {
                (0, ..3) => operations.push(delete(files[file])),
                (5.., ..3) => operations.push(update(files[file], &content(file, "job", lines))),
                (7.., _) => operations.push(create(files[file], &content(file, "job", lines))),
                _ => {}
            }
        }
        let mut moving = Moving::new(&fixture, "", &operations);
        for (file, (deed, lines)) in target.iter().enumerate() {
            match (deed, file) {
                (0, ..3) => std::fs::remove_file(fixture.at(files[file])).unwrap(),
                (5.., ..3) | (7.., _) => fixture.write(files[file], content(file, "target", lines)),
                _ => {}
            }
        }
        let carried = moving.after("echo newer >docs/.env");
        let merged = moving.job.sh("git -c core.quotePath=false merge-tree --write-tree --name-only --no-messages main^1 main^2 || :");
        let merged = Vec::from_iter(merged.lines());
        prop_assert_eq!(names(&carried.conflicts), &merged[1..]);
        if !carried.conflicts.is_empty() {
            conflicted.set(conflicted.get() + 1);
            return Ok(());
        }
        clean.set(clean.get() + 1);
        prop_assert_eq!(carried.stored.tree.as_str(), merged[0]);
        moving.job.land().unwrap();
        let hidden = |commit| fixture.sh(&format!("git ls-tree -r {commit} | grep -E '^120000|env'"));
        prop_assert_eq!(hidden("main"), hidden("main^"));
        Ok(())
    });
    outcome.unwrap();
    assert!(clean.get() >= 10 && conflicted.get() >= 10, "{clean:?} clean, {conflicted:?} with conflicts");
}
