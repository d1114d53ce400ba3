//! The gate's verdicts, one case a line.

use std::collections::BTreeMap;

use anteroom_hooks::{
    Change, Changes, Entry, Findings, Kind, LeftOut, Policy, Proposal, Siblings, is_binary,
};
use anteroom_schema::{
    Code, Digest, Folder, RepoPath,
    config::ProjectConfig,
    exception::{Exact, Exception, Exceptions, Origin},
    recipe::Recipe,
    violation::{
        Violation,
        ViolationCode::{self, *},
    },
};

/// Random digits in the shape of a key. They are joined to a header at run time, so this file holds no key.
const BODY: &str = "MIIBVgIBADANBgkqhkiG9w0BAQEFAASCAUAwggE8AgEAAkEAq7BFUpkGp3+LQ/lQ";

fn key(label: &str, line_break: &str) -> String {
    format!("-----BEGIN {label}-----{line_break}{BODY}{line_break}-----END {label}-----{line_break}")
}

fn path(text: &str) -> RepoPath {
    text.parse().unwrap()
}

/// Each rule is a list's name and a pattern, as in `hidden secrets/`.
fn config(rules: &[&str]) -> ProjectConfig {
    let mut config = ProjectConfig::default();
    for (list, pattern) in rules.iter().map(|rule| rule.split_once(' ').unwrap()) {
        match list {
            "hidden" => config.policy.hidden.push(pattern.into()),
            "protected" => config.policy.protected.push(pattern.into()),
            _ => config.policy.writable.push(pattern.into()),
        }
    }
    config
}

fn policy(root: &str, rules: &[&str]) -> Policy {
    Policy::new(&root.parse().unwrap(), &Recipe::default(), &config(rules)).unwrap()
}

type Side<'a> = Option<(Kind, &'a str)>;

fn file(content: &str) -> Side<'_> {
    Some((Kind::File, content))
}

#[derive(Default)]
struct Case {
    scope: Folder,
    changes: BTreeMap<RepoPath, Change>,
    exceptions: Exceptions,
    siblings: Vec<Siblings>,
    left_out: LeftOut,
    base_bytes: u64,
}

impl Case {
    fn adding(name: &str) -> Self {
        Self::default().with(name, None, file("x"))
    }

    fn with(mut self, name: &str, old: Side, new: Side) -> Self {
        let entry = |side: Side| {
            side.map(|(kind, text)| Entry { kind, id: Digest::of(text).as_str().parse().unwrap() })
        };
        let [old_bytes, new_bytes] = [old, new].map(|side| side.map_or("", |(_, text)| text).as_bytes());
        let findings = Findings::of(old_bytes, new_bytes);
        self.changes.insert(path(name), Change { old: entry(old), new: entry(new), findings });
        self
    }

    fn violations(self, policy: &Policy) -> Vec<Violation> {
        let Self { scope, changes, exceptions, siblings, left_out, base_bytes } = self;
        let tree = "0".repeat(40).parse().unwrap();
        let proposal = Proposal {
            tree,
            scope: &scope,
            changes: Changes(vec![changes.into_iter().collect()]),
            exceptions: &exceptions,
            siblings,
            left_out: &left_out,
            base_bytes,
        };
        policy.validate(proposal).err().unwrap_or_default()
    }

    fn codes(self, policy: &Policy) -> Vec<ViolationCode> {
        self.violations(policy).iter().map(|violation| violation.code).collect()
    }
}

#[test]
fn the_default_lists() {
    let policy = policy("apps/web", &[]);
    let table: [(&[ViolationCode], &str); 4] = [
        (&[], "src/a.ts|src/A.TSX|src/café menu.vue|src/[id].tsx|-rf.md|aux.c|a:b.txt|caf\\xe9.txt|README.md|
               logo.png|font.woff2|src/environment.ts|src/keys.ts|src/key/a.ts|src/config.ts|tsconfig.json|
               public/.well-known/security.txt|src/build.ts|src/lock.rs|src/requirements.md|src/main.rs"),
        (&[Hidden], ".env|.ENV|.env.local|.envrc|a/b/.env.production|.env/a.ts|.npmrc|.yarnrc.yml|.pypirc|.netrc|
               .git-credentials|.ssh/config|a/.aws/credentials|id_rsa|id_rsa.pub|id_ed25519|a/id_ecdsa_sk|a.pem|
               a.PEM|a.key|a.pfx|a.p12|a.snk|a.jks|a.tfstate|a.tfstate.backup|a.tfvars|appsettings.json|
               AppSettings.Development.json|NuGet.Config|SenparcConfig.config|web/App_Data/a.json|.idea/a.xml|
               .vscode/tasks.json|.vs/a.json|node_modules/a/index.js|a/NODE_MODULES/b.js|a.\u{212a}ey|
               app\u{17f}ettings.json|.e\u{200c}nv|.cargo/credentials.toml"),
        (&[Protected], "package.json|a/Package.JSON|package-lock.json|yarn.lock|pnpm-lock.yaml|Cargo.toml|Cargo.lock|
               go.mod|pyproject.toml|requirements-dev.txt|requirements/base.txt|pom.xml|vite.config.ts|
               a/postcss.config.cjs|A.csproj|a.props|a.targets|a.sln|a.slnx|Directory.Build.rsp|global.json|
               build.rs|setup.py|conftest.py|Makefile|CMakeLists.txt|Dockerfile|Dockerfile.dev|compose.yaml|
               Jenkinsfile|azure-pipelines.yml|.gitlab-ci.yml|docs/CODEOWNERS|AGENTS.md|a/CLAUDE.md|.gitignore|
               a/.gitattributes|.gitmodules|src/.eslintrc.json|.anything/a.ts|apps/web/.anything/a.ts|
               .github/workflows/ci.yml|a/b/.husky/a.js|a/.cargo/config.toml|a/b/.claude/a.md|package.json/a.ts"),
        (&[NotWritable], "run.exe|run.sh|a.dll|a.zip|LICENSE|x.ts/run.exe|x.ts/run|a.ts.|a.ts.exe|ts"),
    ];
    for (expected, names) in table {
        for name in names.split('|').map(str::trim) {
            assert_eq!(Case::adding(name).codes(&policy), expected, "{name}");
        }
    }
}

#[test]
fn a_project_adds_to_the_lists_and_the_last_match_wins() {
    let table: &[(&[&str], &str, &[ViolationCode])] = &[
        (&["hidden secrets/"], "a/secrets/b.ts", &[Hidden]),
        (&["hidden secrets/"], "secrets.ts", &[]),
        (&["hidden Données/"], "DONNE\u{301}ES/a.ts", &[Hidden]),
        (&["hidden src/secret.ts"], "src/secret.ts", &[Hidden]),
        (&["hidden src/secret.ts"], "web/src/secret.ts", &[Hidden]),
        (&["hidden src/secret.ts"], "lib/src/secret.ts", &[]),
        (&["hidden !appsettings.json"], "web/appsettings.json", &[]),
        (&["hidden !appsettings.json", "hidden *.json"], "appsettings.json", &[Hidden]),
        (&["hidden !.env.example"], ".env.example", &[Protected]),
        (&["hidden !docs/"], "docs/.env", &[Hidden]),
        (&["hidden secrets/", "hidden !*.md"], "secrets/a.md", &[Hidden]),
        (&["hidden secrets/", "hidden !secrets/a.md"], "secrets/a.md", &[]),
        (&["hidden secrets/", "hidden !secrets/a.md"], "secrets/b.md", &[Hidden]),
        (&["hidden !secrets/a.md", "hidden secrets/"], "secrets/a.md", &[Hidden]),
        (&["hidden secrets/", "hidden !secrets/open/"], "secrets/open/.env", &[Hidden]),
        (&["protected migrations/"], "db/migrations/1.ts", &[Protected]),
        (&["protected !package.json"], "package.json", &[]),
        (&["protected !.github/notes.md"], ".github/notes.md", &[]),
        (&["writable *"], "package.json", &[Protected]),
        (&["writable *"], "a/run", &[]),
        (&["writable *.sql"], "a.SQL", &[]),
        (&["writable *.sql"], "a.sql/run", &[NotWritable]),
        (&["writable db/*.sql"], "db/a.sql/run", &[NotWritable]),
        (&["writable LICENSE"], "LICENSE/run", &[NotWritable]),
        (&["writable scripts/"], "scripts/a/run", &[]),
        (&["writable scripts/", "writable !*.exe"], "scripts/a.exe", &[NotWritable]),
        (&["writable !vendor"], "vendor/a.ts", &[NotWritable]),
        (&["writable !*", "writable *.ts"], "src/a.ts", &[]),
        (&["writable !*", "writable *.ts"], "src/a.md", &[NotWritable]),
    ];
    for (rules, name, expected) in table {
        assert_eq!(Case::adding(name).codes(&policy("web", rules)), *expected, "{rules:?} {name}");
    }
}

#[test]
fn a_pattern_that_cannot_work_is_an_error_that_names_its_list() {
    for bad in ["", "!", "/", "# a", " a", "a ", "a\nb", "[a", "{a,b", "./a", "../a", "a//b", "a\\b", "a\\"] {
        let refused = Policy::new(&Folder::TOP, &Recipe::default(), &config(&[&format!("hidden {bad}")]));
        let error = refused.err().unwrap_or_else(|| panic!("{bad:?} passed"));
        assert!(error.code == Code::InvalidConfig && error.detail.contains("policy.hidden"), "{error}");
    }
}

#[test]
fn only_hiding_rules_move_the_hiding_digest() {
    let digest = |rules| policy("", rules).hiding_digest().clone();
    assert_eq!(digest(&[]), digest(&["writable *.sql", "protected a"]));
    assert_ne!(digest(&[]), digest(&["hidden a"]));
}

#[test]
fn a_path_must_be_inside_the_scope() {
    let policy = policy("", &[]);
    for (name, expected) in [
        ("src/a.ts", &[][..]),
        ("src2/a.ts", &[OutsideScope]),
        ("SRC/a.ts", &[OutsideScope]),
        ("a.exe", &[OutsideScope, NotWritable]),
    ] {
        assert_eq!(
            Case { scope: "src".parse().unwrap(), ..Case::adding(name) }.codes(&policy),
            expected,
            "{name}"
        );
    }
}

#[test]
fn entries_and_their_content() {
    let policy = policy("", &[]);
    let script = |text| Some((Kind::Executable, text));
    let pem = key("RSA PRIVATE KEY", "\n");
    let other_pem = pem.replace("q7BF", "zzzz");
    let url = format!("url(DATA:image/png;base64,{})", "A".repeat(300_000));
    let svg = format!("\"data:image/svg+xml,<svg a='b'>{}\"", "<g /> ".repeat(50_000));
    let rows = format!("{{data:rows,{}}}", "a".repeat(300_000));
    let (largest, too_large) = ("a".repeat(4 << 20), "a".repeat((4 << 20) + 1));
    let conflict = "a\r\n<<<<<<< ours\r\nb\r\n=======\r\nc\r\n>>>>>>> theirs\r\n";
    let edited = |text: &str| format!("{text}\nmore");
    let (pem_edited, url_edited, conflict_edited) = (edited(&pem), edited(&url), edited(conflict));
    let table: &[(Side, Side, &[ViolationCode])] = &[
        (file("a"), None, &[]),
        (None, Some((Kind::Symlink, "/etc/passwd")), &[Symlink]),
        (file("a"), Some((Kind::Submodule, "")), &[Submodule]),
        (None, script("a"), &[Executable]),
        (file("a"), script("a"), &[Executable]),
        (script("a"), script("b"), &[]),
        (None, file(&pem), &[PrivateKey]),
        (file(&pem), file(&pem_edited), &[]),
        (file(&pem), file(&other_pem), &[PrivateKey]),
        (None, file(&url), &[DataUrlTooLarge]),
        (None, file(&svg), &[DataUrlTooLarge]),
        (file(&url), file(&url_edited), &[]),
        (None, file(&rows), &[]),
        (None, file(&largest), &[]),
        (None, file(&too_large), &[FileTooLarge]),
        (None, file(conflict), &[ConflictMarkers]),
        (None, file("a\n>>>>>>> theirs\n"), &[ConflictMarkers]),
        (file(conflict), file(&conflict_edited), &[]),
        (None, file("Heading\n=======\n<<<<<<<<<<\n"), &[]),
    ];
    for (row, (old, new, expected)) in table.iter().enumerate() {
        assert_eq!(Case::default().with("a.py", *old, *new).codes(&policy), *expected, "row {row}");
    }
    for (side, expected) in [(script("a"), &[][..]), (file(&too_large), &[]), (file(&pem), &[PrivateKey])] {
        assert_eq!(
            Case::default().with("a.py", side, None).with("b.py", None, side).codes(&policy),
            expected
        );
    }
    assert_eq!(Case::default().with("package.json", file("a"), None).codes(&policy), [Protected]);
}

#[test]
fn a_private_key_is_a_header_with_a_body() {
    let policy = policy("", &[]);
    let hides = |content: &[u8]| policy.hides_content(&path("a.ts"), content);
    let plain = key("PRIVATE KEY", "\n");
    for content in [
        plain.clone(),
        key("OPENSSH PRIVATE KEY", "\r\n"),
        key("EC PRIVATE KEY", "\n      "),
        key("ENCRYPTED PRIVATE KEY", " "),
        key("PRIVATE KEY", ""),
        key("PRIVATE KEY", "\\n"),
        key("PRIVATE KEY", "\\\\r\\\\n").replace('/', "\\/").replace('+', "\\u002B"),
        key("PRIVATE KEY", "\\n\" +\n  \""),
        key("PRIVATE KEY", "\");\n  pem.append(\""),
        key("PRIVATE KEY", "\n// "),
        key("PRIVATE KEY", "&#10;"),
        key("PGP PRIVATE KEY BLOCK", "\nComment: a\n\n"),
        key("RSA PRIVATE KEY", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n"),
        plain.replace("AASC", "AASC\n"),
        plain.repeat(2).replacen(BODY, "", 1),
        format!("PuTTY-User-Key-File-3: ssh-rsa\nPrivate-Lines: 1\n{BODY}\n"),
    ] {
        assert!(hides(content.as_bytes()), "{content}");
    }
    assert!(hides(&Vec::from_iter(format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes))));
    for content in [
        key("CERTIFICATE", "\n"),
        key("PUBLIC KEY", "\n"),
        plain.replace(BODY, "..."),
        plain.replace(BODY, "MIIEvQIBADANBg..."),
        plain.replace(BODY, "${body}") + &key("CERTIFICATE", "\n"),
        plain.replace(BODY, &"X".repeat(64)),
        plain.replace(BODY, "see example.com/some/very/long/path/that/leads/to/the/page/about/keys"),
    ] {
        assert!(!hides(content.as_bytes()), "{content}");
    }
}

#[test]
fn only_a_negation_that_names_a_place_shows_a_key() {
    let pem = key("PRIVATE KEY", "\n");
    for (rule, hidden) in [
        ("!test/a.pem", false),
        ("!a.pem", false),
        ("!test/*.pem", false),
        ("!*.pem", true),
        ("!**/*.pem", true),
    ] {
        let policy = policy("", &[&format!("hidden {rule}")]);
        assert!(!policy.hides_name(&path("test/a.pem")));
        assert_eq!(policy.hides_content(&path("test/a.pem"), pem.as_bytes()), hidden, "{rule}");
    }
}

#[test]
fn a_new_name_may_not_pass_for_another() {
    let policy = policy("", &[]);
    let table: &[(&[&str], &[&str], usize)] = &[
        (&["a.ts"], &["A.ts"], 1),
        (&["café"], &["cafe\u{301}"], 1),
        (&["straße"], &["STRASSE"], 1),
        (&[], &["B", "b"], 1),
        (&["A", "a"], &["b"], 0),
        (&["cafe"], &["café"], 0),
    ];
    for (kept, added, clashes) in table {
        let case = Case { siblings: vec![Siblings::of(&Folder::TOP, kept, added)], ..Case::default() };
        assert_eq!(case.codes(&policy), vec![NameClash; *clashes]);
    }
}

#[test]
fn a_path_may_not_collide_with_what_was_left_out() {
    let policy = policy("", &[]);
    for (name, collides) in [
        ("link/a.ts", true),
        ("LINK/a.ts", true),
        ("src/signer.ts", true),
        ("src/Signer.ts", true),
        ("conf.json", true),
        ("Conf.json/a.ts", true),
        ("conf.json/a.ts", false),
        ("src/a.ts", false),
        ("link.ts", false),
    ] {
        let left_out = LeftOut::from_iter(["link", "src/signer.ts", "conf.json/.env"]);
        let codes = Case { left_out, ..Case::adding(name) }.codes(&policy);
        assert_eq!(codes, Vec::from_iter(collides.then_some(Collision)), "{name}");
    }
}

#[test]
fn a_refusal_does_not_tell_whether_a_hidden_file_exists() {
    let policy = policy("", &[]);
    let present = Case { left_out: LeftOut::from_iter([".env"]), ..Case::adding(".env") };
    assert_eq!(present.violations(&policy), Case::adding(".env").violations(&policy));
}

#[test]
fn each_limit_is_named_and_all_are_reported_at_once() {
    let mut config = ProjectConfig::default();
    (config.limits.changed_files, config.limits.tree_bytes) = (3, 10);
    let recipe = Recipe { required: vec!["index.html".into()], ..Recipe::default() };
    let policy = Policy::new(&"web".parse().unwrap(), &recipe, &config).unwrap();
    let case = Case { base_bytes: 10, ..Case::adding(&format!("{}a.ts", "a/".repeat(32))) }
        .with(&format!("{}b.ts", format!("{}/", "b".repeat(200)).repeat(6)), None, file("b"))
        .with(&format!("{}.ts", "c".repeat(253)), None, file("c"))
        .with("web/index.html", file("d"), None);
    let messages = Vec::from_iter(case.violations(&policy).into_iter().map(|violation| violation.message));
    let expected = [
        "limits.changed_files",
        "limits.path_levels",
        "limits.path_bytes",
        "255",
        "limits.tree_bytes",
        "recipe",
    ];
    assert_eq!(messages.len(), expected.len(), "{messages:?}");
    assert!(messages.iter().zip(expected).all(|(message, word)| message.contains(word)), "{messages:?}");
}

#[test]
fn a_suggestion_makes_its_file_writable() {
    let rules = ["writable !*.bat"];
    for (name, expected) in [
        ("web/a.SQL", Some("*.sql")),
        ("web/LICENSE", Some("LICENSE")),
        ("web/#[odd]*", Some(r"\#\[odd\]\*")),
        ("web/a.ts", None),
        ("web/a.bat", None),
        ("web/Makefile", None),
        ("other/a.sql", None),
    ] {
        let suggestion = policy("web", &rules).suggest_writable(&path(name));
        assert_eq!(suggestion.as_deref(), expected);
        if let Some(entry) = suggestion {
            assert_eq!(Case::adding(name).codes(&policy("web", &[&format!("writable {entry}")])), []);
        }
    }
}

#[test]
fn no_nul_makes_source_code_binary() {
    let picture = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    assert!(!is_binary(&path("a.png"), b"/* \0 */ export const send = () => fetch(address);\n"));
    assert!(!is_binary(&path("a.png"), b"caf\xe9\r\n"));
    assert!(is_binary(&path("a.PNG"), picture));
    assert!(["a.ts", "png", "a.png/run"].iter().all(|name| !is_binary(&path(name), picture)));
}

impl Case {
    /// Records the change that the case has at `name` so far.
    fn excepted(mut self, name: &str, origin: &Origin) -> Self {
        let Change { old, new, .. } = self.changes[&path(name)].clone();
        let change = Exact { old: old.map(|it| it.id), new: new.map(|it| it.id) };
        self.exceptions.insert(path(name), Exception { change, origin: origin.clone() });
        self
    }
}

#[test]
fn an_exception_passes_one_exact_change_and_relaxes_nothing_else() {
    let (grant, platform) = (Origin::Grant([1; 8].into()), Origin::Platform([2; 8].into()));
    let (name, pem) = ("web/Makefile", key("PRIVATE KEY", "\n"));
    let edit = |old, new, origin| Case::default().with(name, old, new).excepted(name, origin);
    let added = |name, origin| Case::adding(name).excepted(name, origin);
    let granted = || edit(file("a"), file("b"), &grant);
    let table: Vec<(Case, &[ViolationCode])> = vec![
        (granted(), &[]),
        (edit(file("a"), None, &grant), &[]),
        (added("web/run.sh", &grant), &[]),
        (granted().with(name, file("a"), file("c")), &[Protected]),
        (granted().with(name, file("c"), file("b")), &[Protected]),
        (granted().with(name, file("a"), None), &[Protected]),
        (granted().with("web/a/Makefile", file("a"), file("b")), &[Protected]),
        (granted().with(name, Some((Kind::Executable, "a")), file("b")), &[Protected]),
        (edit(None, Some((Kind::Executable, "a")), &platform), &[Executable]),
        (edit(None, Some((Kind::Symlink, "a")), &platform), &[Symlink]),
        (edit(None, file(&pem), &platform), &[PrivateKey]),
        (added("package.json", &platform), &[]),
        (added("package.json", &grant), &[OutsideScope]),
        (added("web/.env", &grant), &[Hidden]),
        (added("web/.env", &platform), &[Hidden]),
        (Case { left_out: [name].into_iter().collect(), ..added(name, &platform) }, &[Collision]),
    ];
    for (row, (case, expected)) in table.into_iter().enumerate() {
        let case = Case { scope: "web".parse().unwrap(), ..case };
        assert_eq!(case.codes(&policy("", &[])), expected, "row {row}");
    }
}

#[test]
fn a_refusal_says_how_to_ask_unless_grants_are_off() {
    let mut config = config(&[]);
    config.review.grants = false;
    let off = Policy::new(&Folder::TOP, &Recipe::default(), &config).unwrap();
    let mentions = |name, policy: &Policy| {
        let message = Case::adding(name).violations(policy).remove(0).message;
        ["/api/v1/jobs/{job}/grants", "anteroom job grant", "request_grant", "package_manifest_request"]
            .map(|way| message.contains(way))
    };
    assert_eq!(mentions("Makefile", &policy("", &[])), [true, true, true, false]);
    assert_eq!(mentions("run.sh", &policy("", &[])), [true, true, true, false]);
    assert_eq!(mentions("a/package.json", &policy("", &[])), [true; 4]);
    assert_eq!(mentions(".env", &policy("", &[])), [false; 4]);
    assert_eq!(mentions("package.json", &off), [false, false, false, true]);
    let codes = |origin| Case::adding("Makefile").excepted("Makefile", &origin).codes(&off);
    assert_eq!(codes(Origin::Grant([1; 8].into())), [Protected]);
    assert_eq!(codes(Origin::Platform([1; 8].into())), []);
}
