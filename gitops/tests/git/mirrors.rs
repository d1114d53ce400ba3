//! What a mirror shows, and what it never holds.

use std::sync::Mutex;

use anteroom_gitops::Mirror;
use anteroom_hooks::Omission::*;
use anteroom_schema::{Code, Folder};
use serde_json::json;

use crate::fixture::*;

const SECRETS: &str = "
    echo secret-in-history >old.md; save; rm old.md
    mkdir -p conf node_modules/a; echo secret-1 >.env; echo secret-2 >conf/tls.key; echo secret-3 >node_modules/a/i.js
    ln -s secret-4 link; echo secret-5 >'back\\slash'; git add -Af
    git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; git commit -qm secret-message; mkdir sub
    echo secret-untracked >untracked.md; echo secret-unsaved >>src/a.ts";

fn everything_in_the_mirror(fixture: &Fixture) -> String {
    fixture.sh("cd ../mirror/git; git fsck --strict; git cat-file --batch-all-objects --batch")
}

#[test]
fn a_mirror_holds_nothing_hidden_whether_it_is_packed_or_loose() {
    for (files, options) in [(0, ""), (600, ""), (600, "--object-format=sha256")] {
        let fixture = Fixture::with_options(options);
        // Near copies, so that the target stores visible files as deltas against a hidden one.
        fixture.sh(&format!("seq 300 >.env.big; echo secret-6 >>.env.big; for n in $(seq {files}); do seq 300 >src/$n.md; echo $n >>src/$n.md; done"));
        fixture.write("src/signer.ts", private_key() + "secret-7");
        fixture.sh(SECRETS);
        fixture.sh("git gc -q");
        let (mirror, reports) = (fixture.mirror(), Mutex::new(Vec::new()));
        let base =
            mirror.update(&fixture.policy, &|progress| reports.lock().unwrap().push(progress)).unwrap();
        assert_eq!(reports.into_inner().unwrap().is_empty(), files == 0);
        assert_eq!(mirror.manifest(&base.tree).unwrap().len(), 3 + files);
        assert_eq!(mirror.read(&base, &path("src/a.ts")).unwrap().unwrap(), b"a\n");
        let held = everything_in_the_mirror(&fixture);
        for word in ["secret", ".env", "signer", "Operator", base.target.as_ref().unwrap().as_str()] {
            assert!(!held.contains(word), "{word}");
        }
        let hidden = fixture.sh("git rev-parse HEAD:.env").parse().unwrap();
        assert_eq!(fixture.job_on(&mirror, "").repo.blob(&hidden).unwrap_err().code, Code::NotFound);
        let expected = [
            (".env", Hidden),
            (".env.big", Hidden),
            (r"back\\slash", BadName),
            ("conf/tls.key", Hidden),
            ("link", Symlink),
            ("node_modules", Hidden),
            ("src/signer.ts", PrivateKey),
            ("sub", Submodule),
        ];
        assert_eq!(
            fixture.mirror().left_out(&base).unwrap(),
            expected.map(|(path, why)| (path.to_owned(), why))
        );
    }
}

#[test]
fn each_update_gives_what_a_first_mirror_would() {
    let fixture = Fixture::new();
    fixture.write("../key", private_key());
    let mirror = fixture.mirror();
    let mut bases = vec![fixture.base(&mirror)];
    for (number, step) in [
        "echo x >.env; ln -s a link",
        "cp ../key src/a.ts; chmod +x src/b.ts",
        "echo plain >src/a.ts; rm link; mkdir link; echo l >link/l.md",
        "rm -r docs link; echo d >docs; mkdir node_modules; echo n >node_modules/n.js",
        "rm -r node_modules; echo n >node_modules",
        "rm node_modules docs .env; mkdir node_modules docs; echo n | tee node_modules/n.js docs/.env",
        "rm -r src",
    ]
    .iter()
    .enumerate()
    {
        fixture.sh(&format!("{step}\nsave"));
        let fresh = Mirror::open(&fixture.at(&format!("../fresh{number}")), mirror.target()).unwrap();
        let (base, expected) = (fixture.base(&mirror), fixture.base(&fresh));
        assert_eq!(
            (&base.tree, mirror.left_out(&base)),
            (&expected.tree, fresh.left_out(&expected)),
            "{step}"
        );
        assert_eq!(fixture.base(&fixture.mirror()), base);
        bases.insert(0, base);
    }
    let history = fixture.sh("cd ../mirror/git; git fsck --strict; git rev-list main");
    assert!(history.lines().eq(bases.iter().map(|base| base.commit.as_str())));
    assert_eq!(fixture.sh("git -C ../mirror/git for-each-ref refs/bases").lines().count(), bases.len());
}

#[test]
fn hiding_less_adds_a_base_and_hiding_more_is_noticed_in_any_base() {
    let fixture = Fixture::new();
    fixture.write("test.pem", private_key());
    fixture.sh("save");
    let mirror = fixture.mirror();
    let hiding = |pattern: &str| policy(json!({"policy": {"hidden": [pattern]}}));
    let first = fixture.base(&mirror);
    fixture.sh("rm docs/c.md; save");
    let open = mirror.update(&hiding("!test.pem"), &|_| {}).unwrap();
    assert_eq!(
        [&first, &open].map(|base| mirror.read(base, &path("test.pem")).unwrap().is_some()),
        [false, true]
    );
    assert_eq!(mirror.newly_hidden(&hiding("!test.pem")).unwrap(), None);
    assert_eq!(mirror.newly_hidden(&hiding("!*.pem")).unwrap(), Some(path("test.pem")));
    let both = |pattern: &str| policy(json!({"policy": {"hidden": ["!test.pem", pattern]}}));
    assert_eq!(mirror.newly_hidden(&both("docs/")).unwrap(), Some(path("docs/c.md")));
    assert_eq!(mirror.newly_hidden(&both("unused/")).unwrap(), None);
}

#[test]
fn an_earlier_commit_can_be_shown_only_while_the_branch_has_it() {
    let fixture = Fixture::new();
    let [earlier, amended] = ["echo 1 >n.md; save", "echo 2 >n.md; save"]
        .map(|work| fixture.sh(&format!("{work}; git rev-parse HEAD")).parse().unwrap());
    fixture.sh("git commit -q --amend -m other");
    let mirror = fixture.mirror();
    assert_eq!(mirror.show(&fixture.policy, &amended).unwrap_err().code, Code::InvalidRequest);
    let base = mirror.show(&fixture.policy, &earlier).unwrap();
    assert_eq!(mirror.read(&base, &path("n.md")).unwrap().unwrap(), b"1\n");
}

#[test]
fn a_fingerprint_moves_only_with_its_scope() {
    let fixture = Fixture::new();
    let mirror = fixture.mirror();
    let fingerprint = |scope: &str| mirror.fingerprint(&fixture.base(&mirror), &scope.parse().unwrap());
    let before = ["src", ""].map(fingerprint);
    fixture.sh("mkdir conf; echo x | tee src/.env conf/.env docs/c.md; save");
    assert!(fingerprint("src") == before[0] && fingerprint("") != before[1]);
    for scope in ["conf", "missing", "src/a.ts"] {
        assert_eq!(fingerprint(scope).unwrap_err().code, Code::InvalidRequest);
    }
}

#[test]
fn a_tree_past_its_limit_or_a_lost_branch_is_refused() {
    let fixture = Fixture::new();
    let mirror = fixture.mirror();
    let update = |bytes: u64| mirror.update(&policy(json!({"limits": {"tree_bytes": bytes}})), &|_| {});
    assert!(update(5).unwrap_err().detail.contains("limits.tree_bytes"));
    assert!(is_empty(&fixture.at("../mirror/bases")));
    update(6).unwrap();
    fixture.sh("rm src/b.ts; echo aaa >src/a.ts; seq 99 >.env; save");
    let base = update(6).unwrap();
    mirror.fingerprint(&base, &Folder::TOP).unwrap();
    assert_eq!(update(5).unwrap_err().code, Code::LimitReached);
    fixture.sh("git branch -m trunk");
    assert_eq!(update(6).unwrap_err().code, Code::InvalidRepository);
}

#[test]
fn a_partial_clone_is_never_filled_unasked() {
    let fixture = Fixture::new();
    fixture.sh("git config uploadpack.allowFilter true; git clone -q --bare --filter=blob:none \"file://$PWD\" ../partial");
    let error = fixture.mirror_of("../partial", None).update(&fixture.policy, &|_| {}).unwrap_err();
    assert!(error.code == Code::InvalidRepository && error.hint.contains("--refetch"), "{error}");
    fixture.sh("git -C ../partial fetch -q --refetch --no-filter");
    fixture.base(&fixture.mirror_of("../partial", None));
}

#[test]
fn suggestions_cover_the_text_files_that_a_project_has() {
    let fixture = Fixture::new();
    fixture.sh("echo x | tee LICENSE a.sql b.SQL Makefile tls.key; printf 'a\\0' >a.bin; save");
    let mirror = fixture.mirror();
    assert_eq!(
        mirror.suggest_writable(&fixture.base(&mirror), &fixture.policy).unwrap(),
        ["*.sql", "LICENSE"]
    );
}
