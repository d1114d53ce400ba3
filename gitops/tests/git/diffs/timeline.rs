//! Two snapshots compared, and lines followed, while the target moves.

use anteroom_gitops::Snapshot;
use anteroom_schema::api::{Anchor, Side};

use super::*;

fn edit(path: &str, line: u32, text: &str) -> serde_json::Value {
    json!({"op": "update_file", "path": path, "edits": [{"find": format!("this is line {line}\n"), "replace": text}]})
}

fn refresh(fixture: &Fixture, job: &mut Job, script: &str) {
    fixture.sh(&format!("{script}; save"));
    let onto = fixture.base(&fixture.mirror());
    let carried = job.snapshot().refresh(&onto, &fixture.policy, &job.scope, NOTE).unwrap();
    job.base = onto;
    job.advance(carried.stored.commit).unwrap();
}

/// Each file's path, and its changed lines.
fn changed(job: &Job, against: Against) -> String {
    let mut shown = String::new();
    for file in job.snapshot().diff(against, Hunks::Within { lines: 1000 }).unwrap() {
        shown += &format!("{}\n", file.path);
        let lines = file.hunks.into_iter().flatten().flat_map(|hunk| hunk.lines);
        for line in lines.filter(|line| line.kind != LineKind::Context) {
            shown += &format!("{}{}", if line.kind == LineKind::Added { '+' } else { '-' }, line.text);
        }
    }
    shown
}

fn seen(fixture: &Fixture) -> (Job<'_>, Snapshot) {
    fixture.write("long.md", lines(1..40));
    fixture.sh("save");
    let job = fixture.job("").with(&[edit("long.md", 10, "ten\n")]);
    let seen = job.snapshot();
    (job, seen)
}

#[test]
fn since_leaves_out_what_a_refresh_brought_in_and_nothing_else() {
    let fixture = Fixture::new();
    let (mut job, seen) = seen(&fixture);
    refresh(&fixture, &mut job, "echo end >>long.md; echo z >src/a.ts");
    assert_eq!(changed(&job, Against::Snapshot(&seen)), "long.md\n+end\nsrc/a.ts\n-a\n+z\n");
    assert_eq!(changed(&job, Against::Since(&seen)), "");
    // The files are again as they were seen, which now undoes the target's work.
    job.patch(&[update("src/a.ts", "a\n"), update("long.md", &seen.read(&path("long.md")).unwrap().content)])
        .unwrap();
    assert_eq!(changed(&job, Against::Snapshot(&seen)), "");
    assert_eq!(changed(&job, Against::Since(&seen)), "long.md\n-end\nsrc/a.ts\n-z\n+a\n");
}

#[test]
fn since_shows_how_a_conflict_was_settled() {
    let fixture = Fixture::new();
    let (mut job, seen) = seen(&fixture);
    refresh(&fixture, &mut job, "sed -i 's/.* 10$/TEN/' long.md");
    for (kept, dropped) in [("ten", "-TEN\n"), ("TEN", "-ten\n")] {
        job.patch(&[update("long.md", &lines(1..40).replace("this is line 10", kept))]).unwrap();
        assert!(changed(&job, Against::Since(&seen)).contains(dropped));
    }
}

#[test]
fn a_line_is_followed_through_edits_renames_and_refreshes() {
    let fixture = Fixture::new();
    let (mut job, seen) = seen(&fixture);
    let at = |file: &str, side, line| Anchor { path: path(file), side, line };
    assert_eq!(seen.line(&at("long.md", Side::New, 10)).unwrap(), "ten");
    assert_eq!(seen.line(&at("long.md", Side::Old, 10)).unwrap(), "this is line 10");
    assert_eq!(seen.line(&at("long.md", Side::New, 40)).unwrap_err().code, Code::InvalidRequest);
    assert_eq!(seen.line(&at("gone.md", Side::New, 1)).unwrap_err().code, Code::NotFound);
    refresh(&fixture, &mut job, "sed -i '1i first' long.md");
    job.patch(&[edit("long.md", 5, ""), edit("long.md", 20, "a\nb\nc\n"), rename("long.md", "docs/long.md")])
        .unwrap();
    job.patch(&[delete("src/a.ts")]).unwrap();
    let follow = |anchor| job.snapshot().follow(&seen, &anchor).unwrap();
    for (then, now) in [(1, Some(2)), (5, None), (10, Some(10)), (19, Some(19)), (20, None), (21, Some(23))] {
        assert_eq!(follow(at("long.md", Side::New, then)), now.map(|now| at("docs/long.md", Side::New, now)));
    }
    assert_eq!(follow(at("long.md", Side::Old, 10)), Some(at("long.md", Side::Old, 11)));
    assert_eq!(follow(at("src/a.ts", Side::New, 1)), None);
}
