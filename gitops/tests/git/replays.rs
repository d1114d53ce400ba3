//! A replay into a new mirror brings the job's work, and nothing that only the old mirror showed.

use anteroom_gitops::{Carried, JobRepo, Mirror};
use serde_json::json;

use crate::{carries::*, fixture::*};

const SETTINGS: &str = "const host = 'example';\nconst port = 8080;\nconst token = 'sk-4f9a0c';\nconst retries = 3;\n\
                        const wait = 10;\nconst mode = 'fast';\n";

fn with_settings() -> Fixture {
    let fixture = numbered();
    fixture.write("src/settings.ts", SETTINGS);
    fixture.sh(r"printf '\0\1\2\n\0image 4f9a0c' >src/scan.png; save");
    fixture
}

/// Also checks every object that the new repository has or borrows, reachable or not.
fn replay(moving: &mut Moving, hidden: &[&str]) -> Carried {
    let (fixture, policy) = (moving.fixture, policy(json!({"policy": {"hidden": hidden}})));
    let mirror = Mirror::open(&fixture.at("../second"), moving.mirror.target()).unwrap();
    let (onto, folder) = (mirror.update(&policy, &|_| {}).unwrap(), fixture.at("../replayed"));
    let into = JobRepo::at(&mirror, &folder);
    let carried = moving.job.snapshot().replay(&into, &onto, &policy, &moving.job.scope, NOTE).unwrap();
    fixture.sh(&format!("rm -r ../mirror '{}'", moving.job.folder.display()));
    (moving.job.repo, moving.job.folder, moving.job.base, moving.mirror) = (into, folder, onto, mirror);
    moving.advance(&carried.stored);
    assert_eq!(moving.job.sh("git rev-list --count main; git fsck --unreachable"), "2");
    assert_eq!(moving.job.sh("git cat-file --batch-all-objects --batch | grep -ac 4f9a0c || :"), "0");
    carried
}

#[test]
fn a_file_that_is_hidden_now_comes_along_by_no_edit_rename_or_copy() {
    let near_copy = SETTINGS.replace("8080", "9090").replace('\n', "\r\n");
    let table = [
        (vec![edit("src/settings.ts", "8080", "9090")], "src/settings.ts"),
        (vec![rename("src/settings.ts", "src/s.ts")], "src/s.ts src/settings.ts"),
        (
            vec![rename("src/settings.ts", "src/s.ts"), edit("src/s.ts", "8080", "9090")],
            "src/s.ts src/settings.ts",
        ),
        (vec![create("src/s.ts", SETTINGS)], "src/s.ts"),
        (vec![create("src/s.ts", &near_copy)], "src/s.ts"),
        (vec![update("src/a.ts", &format!("a\n{SETTINGS}"))], "src/a.ts"),
        (vec![create("src/s.png", "\0\u{1}\u{2}\n\0image 4f9a0c")], "src/s.png"),
    ];
    for (mut operations, dropped) in table {
        let fixture = with_settings();
        operations.push(create("src/own.ts", "const retries = 3;\n"));
        let mut moving = Moving::new(&fixture, "", &operations);
        let carried = replay(&mut moving, &["settings.ts", "scan.png"]);
        assert_eq!(names(&carried.dropped).join(" "), dropped);
        assert_eq!(
            (moving.changed(), moving.text("src/own.ts")),
            ("A src/own.ts".into(), "const retries = 3;\n".into())
        );
    }
}

#[test]
fn a_purged_secret_comes_along_in_no_conflict_or_copy() {
    let name = "src/settings.ts";
    let (cut, remove) = ("sed -i /token/d src/settings.ts", "rm src/settings.ts");
    let moved =
        SETTINGS.replace("const token = 'sk-4f9a0c';\n", "") + "const token = 'sk-4f9a0c';\n// mine\n";
    let table = [
        (edit(name, "'fast'", "'mine'"), cut, name, false),
        (edit(name, "retries", "mine"), cut, name, true),
        (edit(name, "const token", "const mine"), cut, name, true),
        (update(name, &moved), cut, name, true),
        (edit(name, "'fast'", "'mine'"), remove, name, true),
        (create("src/s.ts", &format!("{SETTINGS}// mine\n")), cut, "src/s.ts", true),
        (create("src/s.ts", "// mine\nconst token = 'sk-4f9a0c';\n"), remove, "src/s.ts", true),
    ];
    for (row, (operation, script, name, conflicts)) in table.into_iter().enumerate() {
        // A refresh before the purge leaves the secret in markers, and in none of the job's bases but the first.
        for refreshes_first in [false, true] {
            let fixture = with_settings();
            let mut moving = Moving::new(&fixture, "", std::slice::from_ref(&operation));
            fixture.sh(&format!("{script}; rm src/scan.png; save"));
            if refreshes_first {
                moving.after("");
            }
            let carried = replay(&mut moving, &[]);
            let text = moving.text(name);
            assert!(text.contains("mine"), "row {row}: {text}");
            assert_eq!(text.matches("<<<<<<<").count(), usize::from(conflicts), "row {row}: {text}");
            assert_eq!(carried.conflicts.len(), usize::from(conflicts), "row {row}: {text}");
        }
    }
}

#[test]
fn other_work_is_replayed_exactly_and_lands() {
    let fixture = with_settings();
    let operations =
        [edit("src/n.ts", "line 12", "job"), rename("src/a.ts", "a.ts"), create("j.png", "\0job")];
    let mut moving = Moving::new(&fixture, "", &operations);
    moving.job.patch(&[create("draft.md", "4f9a0c")]).unwrap();
    moving.job.patch(&[delete("draft.md")]).unwrap();
    fixture.sh("git rm -q src/settings.ts src/scan.png; git commit -q --amend --allow-empty -m rewritten");
    assert!(replay(&mut moving, &[]).identical);
    moving.job.land().unwrap();
    assert_eq!(
        fixture.sh("git fsck --strict --no-dangling; git diff --name-only main^ | xargs"),
        "a.ts j.png src/n.ts"
    );
}
