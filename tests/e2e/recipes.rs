//! The presets other than Vite's, an operator's own recipe, and the toolchains that they run on.

use std::process::Command;

use anteroom_tests::*;

use crate::builds::{
    assert_has, base_build, failed,
    mirror::{Registry, TOKEN, archive, login},
    send, succeeded,
};

fn shell(script: &str) -> Value {
    json!(["/bin/sh", "-ec", script])
}

#[test]
fn a_static_site_is_served_from_its_root_as_it_is() {
    let daemon = Daemon::start();
    let repo = Repo::new(&[("site/index.html", "old"), ("site/.env", "secret"), ("notes.txt", "")]);
    let project = daemon.add_with(json!({"repo": repo.path, "root": "site"}));
    assert_eq!(project.json["recipe"], "static");
    let job = project.job();
    succeeded(
        &daemon,
        &send(&job, json!([update("site/index.html", "new"), create("site/a/é.css", "p {}")])),
    );
    assert_eq!(["/", "/a/é.css"].map(|path| job.preview(path).text()), ["new", "p {}"]);
    assert!(!job.preview("/.env").text().contains("secret") && job.preview("/notes.txt").status == 404);
}

#[test]
fn a_rust_projects_tests_are_its_check_with_crates_from_the_operators_mirror() {
    let registry = Registry::start();
    let package = |name| format!("[package]\nname = \"{name}\"\nversion = \"1.0.0\"\nedition = \"2021\"\n");
    let packed = archive(
        "tgz",
        "answer-1.0.0/",
        &[("Cargo.toml", &package("answer")), ("src/lib.rs", "pub const IT: u8 = 42;")],
    );
    let entry =
        json!({"name": "answer", "vers": "1.0.0", "deps": [], "features": {}, "cksum": sha256(&packed)});
    registry.put("/mirror/config.json", json!({"dl": format!("{}crates", registry.url)}).to_string());
    registry.put("/mirror/an/sw/answer", entry.to_string());
    registry.put("/mirror/crates/answer/1.0.0/download", packed);
    let home = Repo::new(&[
        (
            "config.toml",
            &format!(
                "source.crates-io.replace-with = 'ours'\nregistries.ours.index = 'sparse+{}'",
                registry.url
            ),
        ),
        ("credentials.toml", &format!("registries.ours.token = '{TOKEN}'")),
    ]);
    let daemon = registry.operator().env("CARGO_HOME", &home.path).start(&["up"]);

    let rustup = std::env::home_dir().unwrap().join(".rustup/settings.toml");
    let test = format!(
        "#[test]\nfn answers() {{\n    assert_eq!(answer::IT, 42);\n    for path in [{:?}, {rustup:?}] {{ assert!(std::fs::metadata(path).is_err()); }}\n}}",
        home.path
    );
    let repo = Repo::new(&[
        ("Cargo.toml", &(package("app") + "[dependencies]\nanswer = \"1\"")),
        ("src/main.rs", &(test + "fn main() {}")),
    ]);
    let project = daemon.add(&repo);
    assert_eq!(project.json["recipe"], "cargo");
    let job = project.job();
    let passed = send(&job, json!([create("README.md", "")]));
    assert_has(&succeeded(&daemon, &passed), &["1 passed"]);
    assert_has(&text(&daemon.admin.finished(&passed)["toolchain"]), &["rustc 1."]);
    job.act("preview").refused(409, "no_preview");
    assert_has(
        &failed(&daemon, &send(&job, json!([edit("src/main.rs", "42", "41")]))),
        &["src/main.rs:3: 'answers'"],
    );
}

#[test]
fn a_python_projects_tests_are_its_check() {
    let daemon = Daemon::start();
    let repo = Repo::new(&[
        ("pyproject.toml", "[project]\nname = 'app'\ndependencies = ['six']"),
        ("src/app.py", "import six, sqlite3, ssl\nANSWER = 42"),
        ("tests/test_app.py", "import app\n\ndef test_answer():\n    assert app.ANSWER == 42\n"),
    ]);
    let project = daemon.add(&repo);
    assert_eq!(project.json["recipe"], "python");
    let job = project.job();
    assert_has(&succeeded(&daemon, &send(&job, json!([create("README.md", "")]))), &["1 passed"]);
    let summary = failed(&daemon, &send(&job, json!([edit("src/app.py", "42", "41")])));
    assert_has(&summary, &["tests/test_app.py:4: in test_answer", "assert 41 == 42"]);
}

/// Version 1 of a package with one file, and `more` in its metadata.
fn put_wheel(registry: &Registry, name: &str, more: &str, file: (&str, &str)) {
    let info = |file| format!("{name}-1.dist-info/{file}");
    let files = [
        file,
        (&info("METADATA"), &format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{more}")),
        (&info("WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"),
        (&info("RECORD"), ""),
    ];
    let path = format!("/files/{name}-1-py3-none-any.whl");
    registry.put(&path, archive("zip", "", &files));
    registry.put(&format!("/mirror/{name}/"), format!(r#"<a href="{path}">1</a>"#));
}

#[test]
fn no_wheels_code_runs_while_python_packages_are_installed() {
    let registry = Registry::start();
    let say = "import os; print('ran', 'online' if 'ANTEROOM_REGISTRY' in os.environ else 'offline')";
    put_wheel(&registry, "eager", "", ("eager.pth", say));
    put_wheel(&registry, "tool", "Requires-Dist: eager", ("tool.py", ""));
    put_wheel(&registry, "backend", "", ("backend.py", say));
    put_wheel(&registry, "builder", "Requires-Dist: app @ file:///work/tree", ("builder.py", ""));
    let index = format!("http://me:{TOKEN}@{}/mirror", registry.address);
    let daemon = registry.operator().env("PIP_INDEX_URL", index).start(&["up"]);
    let install = json!({"command": ["python3", "/work/recipe/install.py", "tool"]});
    let recipe = json!({"extends": "pip", "install": install, "check": ["python3", "-c", "import tool"]});
    let build = |requirements| {
        let manifest = "[build-system]\nrequires = ['backend']\nbuild-backend = 'backend'";
        let repo = Repo::new(&[("requirements.txt", requirements), ("pyproject.toml", manifest)]);
        let job = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": recipe}})).job();
        daemon.admin.finished(&send(&job, json!([create("a.py", "")])))
    };
    let summary = text(&build("builder")["errorSummary"]);
    assert!(!registry.asked.lock().unwrap().iter().any(|path| path.contains("backend")), "{summary}");
    assert_has(&summary, &["wheel"]);
    let log = succeeded(&daemon, &text(&build("eager\n-e libs/own\napp @ file:///work/tree")["id"]));
    assert!(log.contains("ran offline") && !log.contains("ran online"), "{log}");
}

#[test]
fn python_packages_come_from_the_operators_index_and_only_as_wheels() {
    let registry = Registry::start();
    put_wheel(&registry, "answer", "", ("answer.py", "IT = 42"));
    registry.put("/mirror/answer/", r#"<a href="answer-2.tar.gz">2</a><a data-requires-python=">=3" href="../../files/answer-1-py3-none-any.whl">1</a>"#);
    registry.put("/mirror/source/", r#"<a href="source-1.tar.gz">1</a>"#);
    let index = format!("http://me:{TOKEN}@{}/mirror", registry.address);
    let daemon = registry.operator().env("PIP_INDEX_URL", index).start(&["up"]);
    // The host's own packages are out of sight.
    let check =
        "import answer, importlib.metadata as m; print(answer.IT, [d.name for d in m.distributions()])";
    let config = json!({"recipe": {"extends": "pip", "check": ["python3", "-c", check]}});
    let build = |requirements| {
        let repo = Repo::new(&[
            ("requirements.txt", "-r requirements/base.txt"),
            ("requirements/base.txt", requirements),
        ]);
        let job = daemon.add_with(json!({"repo": repo.path, "config": config})).job();
        daemon.admin.finished(&send(&job, json!([create("a.py", "")])))
    };
    assert_has(&succeeded(&daemon, &text(&build("\u{feff}answer\r\n-e .\r\n")["id"])), &["42 ['answer']"]);
    assert_has(&text(&build("source")["errorSummary"]), &["could not be installed", "source", "wheel"]);
    assert!(!registry.asked.lock().unwrap().iter().any(|path| path.ends_with(".tar.gz")));
}

#[test]
fn a_release_is_checked_and_built_afresh_without_the_previews_stand_ins() {
    let daemon = Daemon::start();
    let build = shell("echo \"built for $WHO\"; [ ! -e stand-in.txt ] || echo 'with a stand-in'");
    let config = json!({
        "recipe": {"check": shell("echo checked; [ ! -e broken.txt ]"), "build": build, "output": "."},
        "preview": {"env": {"WHO": "review"}, "files": {"stand-in.txt": ""}},
        "release": {"env": {"WHO": "users"}},
    });
    let repo = Repo::new(&[("index.html", "")]);
    let project = daemon.add_with(json!({"repo": repo.path, "config": config}));
    assert_has(&succeeded(&daemon, &base_build(&project)), &["built for review", "with a stand-in"]);
    let release = || text(&daemon.admin.post("/projects/app/releases", json!({})).ok()["buildId"]);
    for _ in 0..2 {
        let log = succeeded(&daemon, &release());
        assert!(log.contains("checked\n") && log.ends_with("built for users\n"), "{log}");
    }
    repo.commit(&[("broken.txt", "")]);
    let broken = release();
    failed(&daemon, &broken);
    assert!(!daemon.admin.log(&broken).contains("built for"));
}

#[test]
fn a_wrong_table_or_an_image_without_a_digest_is_refused_with_its_key() {
    let daemon = Daemon::without_worker();
    let repo = Repo::new(&[("a.txt", "")]);
    daemon.add(&repo);
    for (config, key) in [
        (json!({"recipe": {"build": "make all"}}), "recipe.build"),
        (json!({"toolchain": "node:22"}), "toolchain"),
    ] {
        let refusal = daemon.admin.put("/projects/app/config", config).refused(422, "invalid_config");
        assert_has(&text(&refusal["detail"]), &[key]);
    }
}

#[test]
fn an_image_is_verified_unpacked_cached_and_recorded() {
    let registry = Registry::start();
    let blob = |content: Vec<u8>, media_type: &str| {
        let (digest, size) = (format!("sha256:{}", sha256(&content)), content.len());
        registry.put(&format!("/v2/tools/blobs/{digest}"), content);
        json!({"mediaType": format!("application/vnd.oci.image.{media_type}"), "digest": digest, "size": size})
    };
    // As in most images, /bin and /lib are links.
    let pack = "mkdir usr; cp -L --parents /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*') usr; ln -s /usr/bin usr/lib* .; tar -c .";
    let with_shell =
        Command::new("sh").args(["-c", pack]).current_dir(scratch().path()).output().unwrap().stdout;
    let layer = |files| blob(archive("tgz", "", files), "layer.v1.tar+gzip");
    let layers = [
        blob(with_shell, "layer.v1.tar"),
        layer(&[("etc/tools/old", "")]),
        layer(&[("etc/tools/.wh.old", ""), ("etc/tools/new", "")]),
    ];
    let config = blob(json!({"config": {"Env": ["WHO=image"]}}).to_string().into(), "config.v1+json");
    let manifest =
        |layers: &[Value]| json!({"schemaVersion": 2, "config": config, "layers": layers}).to_string();
    let publish = |named_for: &str, manifest: &str| {
        registry.put(&format!("/v2/tools/manifests/sha256:{}", sha256(named_for)), manifest);
        format!("{}/tools@sha256:{}", registry.address, sha256(named_for))
    };
    let docker =
        Repo::new(&[("config.json", &json!({"auths": {&registry.address: {"auth": login()}}}).to_string())]);
    let daemon = registry.operator().env("DOCKER_CONFIG", &docker.path).start(&["up"]);
    let repo = Repo::new(&[("a.txt", "")]);
    let build = |image: &str| {
        let recipe = json!({"build": shell("echo $WHO /etc/tools/* /bin/*"), "output": "."});
        base_build(
            &daemon.add_with(json!({"repo": repo.path, "config": {"recipe": recipe, "toolchain": image}})),
        )
    };

    let whole = manifest(&layers);
    let image = publish(&whole, &whole);
    let first = build(&image);
    assert_has(&succeeded(&daemon, &first), &["image /etc/tools/new /bin/sh\n"]);
    assert_eq!(daemon.admin.finished(&first)["toolchain"], image);
    registry.asked.lock().unwrap().clear();
    succeeded(&daemon, &build(&image));
    assert!(registry.asked.lock().unwrap().is_empty());

    assert_has(&failed(&daemon, &build(&publish("another", &whole))), &["cannot be used", "digest"]);
    registry.put(
        &format!("/v2/tools/blobs/{}", text(&layers[1]["digest"])),
        archive("tgz", "", &[("swapped", "")]),
    );
    let shorter = manifest(&layers[..2]);
    assert_has(&failed(&daemon, &build(&publish(&shorter, &shorter))), &["cannot be used", "digest"]);
}
