//! For random trees and patches: what lands is what was reviewed, and nothing else changes.

use std::cell::Cell;

use anteroom_gitops::{Against, Hunks};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

use crate::fixture::*;

/// Few enough that paths collide, and chosen to sort differently as files and as folders.
fn any_path() -> impl Strategy<Value = String> {
    let names = ["a.ts", "a.ts.md", "a-b.ts", "A.ts", "b.md", "é c.md", ".env", "k.pem"];
    vec(select(names.to_vec()), 1..4).prop_map(|names| names.join("/"))
}

fn any_content() -> impl Strategy<Value = String> {
    vec(select(vec!["one\n", "two\r\n", "three", "\0\u{1}", "é\n"]), 0..6).prop_map(|lines| lines.concat())
}

#[test]
fn the_landed_diff_is_the_reviewed_one_and_hidden_entries_stay() {
    let config = Config { cases: 40, failure_persistence: None, max_shrink_iters: 50, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let files = vec((any_path(), any_content(), 0..8), 1..12);
    let operations = vec((0..4, any::<Index>(), any_path(), any_content()), 1..16);
    let landed = Cell::new(0);
    let outcome = runner.run(&(files, operations), |(files, operations)| {
        let fixture = Fixture::new();
        for (name, content, kind) in &files {
            let file = fixture.at(name);
            if std::fs::create_dir_all(file.parent().unwrap()).is_ok() && file.symlink_metadata().is_err() {
                match kind {
                    0 => std::os::unix::fs::symlink("nowhere", file).unwrap(),
                    1 => fixture.script(name, content),
                    _ => fixture.write(name, content),
                }
            }
        }
        fixture.sh("echo last >last.md; save");
        let mut job = fixture.job("");
        for (kind, which, name, content) in &operations {
            let present = job.snapshot().files().unwrap();
            let present =
                present.get(which.index(present.len().max(1))).map_or(name.clone(), |it| it.path.to_string());
            let choices =
                [create(name, content), update(&present, content), delete(&present), rename(&present, name)];
            if let Err(refusal) = job.patch(&choices[*kind as usize..][..1]) {
                prop_assert_eq!(refusal.code.http_status(), 422, "{}", refusal);
            }
        }
        let reviewed = job.snapshot().diff(Against::Base, Hunks::None).unwrap();
        if reviewed.is_empty() {
            return Ok(());
        }
        fixture.write("../job.patch", job.snapshot().export(Against::Base).unwrap());
        let exported = fixture.sh("git apply --cached ../job.patch; git write-tree; git reset -q");
        job.land().unwrap();
        landed.set(landed.get() + 1);

        prop_assert_eq!(
            fixture.sh("git fsck --strict --no-dangling; git status -s; git rev-parse HEAD^{tree}"),
            exported
        );
        let raw = |from: &str| format!("git diff-tree -r -z --no-renames {from} main");
        prop_assert_eq!(fixture.sh(&raw("main^")), job.sh(&raw(job.base.commit.as_str())));
        let mut shown =
            Vec::from_iter(reviewed.iter().flat_map(|file| file.old_path.iter().chain([&file.path])));
        shown.sort();
        let shown: String = shown.iter().map(|path| format!("{path}\0")).collect();
        prop_assert_eq!(fixture.sh("git diff-tree -r -z --name-only main^ main | sort -z"), shown);
        let hidden =
            |commit| fixture.sh(&format!("git ls-tree -r {commit} | grep -E '^120000|env|pem' || :"));
        prop_assert_eq!(hidden("main"), hidden("main^"));
        Ok(())
    });
    outcome.unwrap();
    assert!(landed.get() > 30, "only {} cases landed", landed.get());
}
