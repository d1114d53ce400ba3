//! What an author sends over REST, and the merge that a refresh makes of it.

use anteroom_gitops::worktree;
use anteroom_schema::{Code, Folder, api::Patch};

use crate::{Target, parts, repository::Repository, taken};

pub fn diff() -> Target {
    applied(&[
        "git diff main work -- src/a.ts",
        "git diff main work -- src gone.md",
        "git diff -M --no-prefix main work -- old.md new.md",
        "git diff --binary main work -- '*.png'",
        "git diff main work -- src/a.ts | sed 's/^@@.*/@@/; s/$/\r/'",
        "echo '```diff'; seq 3 41 | diff -u --label a/src/a.ts --label b/src/a.ts src/a.ts - || echo '```'",
    ])
}

pub fn mailbox() -> Target {
    applied(&[
        "git format-patch --stdout main..work",
        "git format-patch --stdout --attach main..work~1",
        "git format-patch --stdout --cover-letter main..work~1",
        r"printf '\377\376'; git format-patch --stdout main..work~1 | iconv -f UTF-8 -t UTF-16LE",
    ])
}

pub fn patch() -> Target {
    let repository = Repository::new();
    let seeds = [
        r#"{"op": "create_file", "path": "src/\\xff.ts", "content": "AAE=", "encoding": "base64"}"#,
        r#"{"op": "update_file", "path": "src/é b.ts", "edits": [{"find": "one\ntwo", "replace": "1\n2"}]}"#,
        r#"{"op": "rename_file", "path": "old.md", "to": "src/old.md"}, {"op": "delete_file", "path": "gone.md"}"#,
    ];
    Target::new(seeds.map(|list| format!(r#"{{"summary": "", "operations": [{list}]}}"#)), move |input| {
        let Repository { policy, snapshot, .. } = &repository;
        let check = |patch: Patch| taken(snapshot.check(policy, &Folder::TOP, &patch.operations));
        serde_json::from_slice(input).ok().and_then(check).is_some()
    })
}

pub fn merge() -> Target {
    let seeds = [
        "a\nb\nc\n\x1eA\nb\nc\n\x1ea\nb\nC\n",
        "\u{feff}a\r\nb\r\n\x1e<<<<<<< job\nA\n=======\nB\n>>>>>>> target\nb\n\x1ea\r\nb\r\n",
    ];
    Target::new(seeds, |input| {
        let [ancestor, job, target] = parts(input);
        taken(worktree::merge(ancestor, job, target)).flatten().is_some()
    })
}

/// Whatever a diff comes to must apply as a patch too, unless the gate refuses it.
fn applied(seeds: &[&str]) -> Target {
    let repository = Repository::new();
    let seeds: Vec<_> = seeds.iter().map(|script| repository.output(script)).collect();
    Target::new(seeds, move |input| {
        let Repository { policy, snapshot, .. } = &repository;
        let Some(operations) = taken(snapshot.operations_of(policy, input)) else { return false };
        if let Err(error) = snapshot.check(policy, &Folder::TOP, &operations) {
            assert!(
                operations.is_empty() || error.code == Code::PolicyViolation,
                "{error:?}\n{operations:?}"
            );
        }
        true
    })
}
