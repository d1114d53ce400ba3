//! Pushes that are malformed, or built to exhaust the daemon.

use super::*;

impl Work {
    /// Stores a tree exactly as given, as (mode, name, id).
    pub(super) fn tree(&self, entries: &[(&str, &str, &str)]) -> String {
        let entry = |(mode, name, id): &(_, _, &str)| {
            [format!("{mode} {name}\0").into(), hex::decode(id).unwrap()].concat()
        };
        let data: Vec<u8> = entries.iter().flat_map(entry).collect();
        self.run(&["hash-object", "-w", "--literally", "-t", "tree", "--stdin"], data).ok()
    }

    /// A commit on `HEAD` whose `src` is this tree. It moves no ref.
    pub(super) fn commit_of(&self, source: &str) -> String {
        let [makefile, docs] = ["HEAD:Makefile", "HEAD:docs"].map(|name| self.git(&["rev-parse", name]));
        let top = self.tree(&[
            ("100644", "Makefile", &makefile),
            ("40000", "docs", &docs),
            ("40000", "src", source),
        ]);
        self.git(&["commit-tree", "-p", "HEAD", "-m", "Made by hand", &top])
    }

    #[track_caller]
    fn refuses_tree(&self, source: &str, reason: &str) -> String {
        self.refused(&["push", "origin", &format!("{}:main", self.commit_of(source))], reason)
    }
}

#[test]
fn malformed_trees_are_refused() {
    let site = Site::new();
    let job = site.project.job();
    let (work, before) = (Work::of_job(&job), site.kept());
    let blob = &work.git(&["rev-parse", "HEAD:src/b.ts"]);
    let (empty, folder) = (&work.tree(&[]), &work.tree(&[("100644", "a.ts", blob)]));
    for (entries, reason) in [
        (&[("100644", "a.ts", &**blob), ("100644", "a.ts", blob)][..], "duplicateEntries"),
        (&[("100644", "a.ts", blob), ("40000", "a.ts", folder)], "duplicateEntries"),
        (&[("100644", "b.ts", blob), ("100644", "a.ts", blob)], "treeNotSorted"),
        (&[("100664", "a.ts", blob)], "malformed"),
        (&[("100600", "b.ts", blob)], "malformed"),
        (&[("040000", "sub", folder)], "zeroPaddedFilemode"),
        (&[("100644", "sub/a.ts", blob)], "fullPathname"),
        (&[("40000", "empty", empty)], "\"src/empty\" is an empty folder"),
        (
            &[("40000", ".GIT", folder)],
            "src/.GIT/a.ts: the path has a name that some file system reads as '.git'",
        ),
        (&[("40000", "..", folder)], "src/../a.ts: the path has a '.' or '..' part"),
        (&[("120000", "a.ts", blob)], "src/a.ts: a job cannot add a symbolic link"),
        (&[("160000", "a.ts", &"1".repeat(40))], "src/a.ts: a job cannot add a submodule"),
        (&[("100755", "a.ts", blob)], "src/a.ts: a job cannot make a file executable"),
    ] {
        work.refuses_tree(&work.tree(entries), reason);
    }
    let forged = work.tree(&[("100644", "a\nOpened job \u{1b}[2J.ts", blob)]);
    let said =
        work.refuses_tree(&forged, "src/a\\nOpened job \\u{1b}[2J.ts: the path has a control character");
    assert!(!said.contains('\u{1b}'));
    assert_eq!(site.kept(), before);
    work.push(&["origin", &format!("{}:main", work.commit_of(folder))]);
}

#[test]
fn only_what_the_commits_reach_is_kept() {
    let site = Site::new();
    let job = site.project.job();
    let work = Work::of_job(&job);
    let blob = work.git(&["rev-parse", "HEAD:src/b.ts"]);
    let [source, stowaway] = ["c.ts", "stowaway.ts"].map(|name| work.tree(&[("100644", name, &blob)]));
    let commit = work.commit_of(&source);
    let trees = [&commit, &source, &stowaway].map(|name| wire::whole(&work, wire::TREE, name));
    let said =
        wire::push(&job, &commit, &[&[wire::whole(&work, wire::COMMIT, &commit)], &trees[..]].concat());
    assert!(said.contains("ok refs/heads/main"), "{said}");
    let kept = site.daemon.repository(&job).git(&["cat-file", "--batch-all-objects", "--batch-check"]);
    let is_kept = |id: &str| kept.contains(id);
    assert!(is_kept(&source) && !is_kept(&stowaway));
}

#[test]
fn a_few_objects_that_stand_for_gigabytes_or_billions_of_paths_are_refused() {
    let site = Site::new();
    let job = site.project.job();
    let work = Work::of_job(&job);
    let blob = work.git(&["rev-parse", "HEAD:src/b.ts"]);
    let said = wire::push(&job, &"1".repeat(40), &[wire::delta(&blob, 2, 8 << 30, b"\x90\x02")]);
    assert!(said.contains("limits.unpacked_bytes") && said.contains("ng refs/heads/main"), "{said}");

    let repeated = |count: usize, mode: &str, id: &str| {
        let names = Vec::from_iter((0..count).map(|name| format!("{name:04}.ts")));
        work.tree(&Vec::from_iter(names.iter().map(|name| (mode, name.as_str(), id))))
    };
    let nested =
        |levels, width, leaf: String| (0..levels).fold(leaf, |tree, _| repeated(width, "40000", &tree));
    work.refuses_tree(&nested(9, 10, repeated(10, "100644", &blob)), "limits.changed_files");
    work.refuses_tree(&nested(9, 10, work.tree(&[])), "an empty folder");
    work.refuses_tree(&nested(40, 1, repeated(1, "100644", &blob)), "limits.path_levels");

    let status = fs::read_to_string(format!("/proc/{}/status", site.daemon.process.0.id())).unwrap();
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")).unwrap();
    assert!(peak.parse::<u64>().unwrap() < 200 * 1024, "{peak} kB");
}

#[test]
fn each_limit_of_a_push_holds_and_is_named() {
    let site = Site::with(
        json!({"limits": {"pack_bytes": 100_000, "unpacked_bytes": 1_000_000, "push_commits": 2}}),
    );
    let job = site.project.job();
    let (work, before) = (Work::of_job(&job), site.kept());
    // The largest is still on its way when the daemon has seen enough.
    let noise = |lines: u32| (0..lines).map(|line| sha256(line.to_string())).collect::<String>().into_bytes();
    for (content, limit) in [
        (noise(4000), "pack_bytes"),
        (noise(160_000), "pack_bytes"),
        (vec![b' '; 1_000_001], "unpacked_bytes"),
    ] {
        work.write("src/b.ts", content);
        work.git(&["commit", "-qam", "Too much"]);
        work.refused(&["push"], &format!("limits.{limit}"));
        work.git(&["reset", "-q", "--hard", "origin/main"]);
    }
    (0..3).for_each(|number| drop(work.commit(&[("src/b.ts", &number.to_string())])));
    work.refused(&["push"], "limits.push_commits");
    assert_eq!(site.kept(), before);
    work.push(&["origin", "HEAD~1:main"]);
    work.push(&[]);
}
