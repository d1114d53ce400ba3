//! The `vite` recipe on the template and on projects as people have them.

use std::{fs, path::Path, process::Command, thread, time::Duration};

use super::*;

#[test]
fn a_type_error_fails_the_check_with_its_line_while_the_preview_succeeds() {
    let daemon = Daemon::start();
    let project = daemon.template();
    let job = project.job();
    succeeded(&daemon, &send(&job, json!([edit("src/App.tsx", "Book the train", "Book the ferry")])));
    assert_eq!(job.finished("check")["status"], "succeeded");
    assert_has(&job.previewed_code(), &["Book the ferry"]);

    succeeded(
        &daemon,
        &send(&job, json!([create("src/größe.ts", "\r\nexport const size: string = 1;\r\n")])),
    );
    let summary = failed(&daemon, &text(&job.finished("check")["id"]));
    assert!(summary.starts_with("src/größe.ts:2: TS2322"), "{summary}");
}

#[test]
fn a_failed_build_names_file_and_line_and_leaves_the_last_good_preview_up() {
    let daemon = Daemon::start();
    let project = daemon.template();
    let job = project.job();
    let good = send(&job, json!([edit("src/App.tsx", "Book the train", "The last good one")]));
    succeeded(&daemon, &good);
    for (code, place) in [
        ("\n\nconst = 1;", "src/App.tsx:3: "),
        ("type A = 1;\n\nimport gone from './gone';\nexport default gone;", "src/App.tsx:3: "),
        ("\nimport gone from 'not-installed';\nexport default gone;", "src/App.tsx:2: "),
    ] {
        let summary = failed(&daemon, &send(&job, json!([update("src/App.tsx", code)])));
        assert!(summary.starts_with(place) && !summary.contains("/work/"), "{summary}");
        assert_eq!(job.get()["activeBuildId"], good);
        assert_has(&job.previewed_code(), &["The last good one"]);
    }
}

#[test]
fn a_project_is_built_with_its_own_config_and_the_previews_variables_and_files() {
    let config = r#"
        import fs from "node:fs";
        const stamp = { name: "stamp", closeBundle: () => fs.writeFileSync("public_html/stamp.txt", "stamped") };
        export default { root: "site", base: "/shop/", plugins: [stamp], build: { outDir: "../public_html" } };"#;
    let repo = app(&[
        ("vite.config.js", config),
        ("site/index.html", PAGE),
        ("site/main.js", ""),
        ("site/flag.json", "0"),
    ]);
    let preview = json!({
        "env": {"VITE_API": "from-a-variable"},
        "files": {"site/flag.json": "\"from-a-file\"", "site/.env": "VITE_MORE=from-dot-env"},
    });
    let daemon = Daemon::start();
    let project = daemon.add_with(json!({"repo": repo.path, "config": {"preview": preview}}));
    let job = project.job();
    let code = "import flag from './flag.json'; console.log(flag, import.meta.env.VITE_API, import.meta.env.VITE_MORE);";
    succeeded(&daemon, &send(&job, json!([update("site/main.js", code)])));
    assert_has(&job.previewed_code(), &["from-a-variable", "from-a-file", "from-dot-env"]);
    assert_eq!(job.preview("/stamp.txt").text(), "stamped");

    job.act("request-approval").ok();
    job.approve().ok();
    assert_eq!(repo.git(&["show", "--name-only", "--format="]), "site/main.js");
}

#[test]
fn a_workspace_member_builds_with_an_older_vite_and_no_lock_file() {
    let web = r#"{"name": "web", "dependencies": {"ui": "*", "tone": "file:../../../tone"}, "devDependencies": {"vite": "5.4.21"}}"#;
    let repo = Repo::new(&[
        ("js/package.json", "{\"workspaces\": [\"apps/*\", \"packages/*\"]}\r\n"),
        ("js/apps/web/package.json", web),
        ("js/apps/web/index.html", PAGE),
        ("js/apps/web/main.js", "import ui from 'ui'; import tone from 'tone'; console.log(ui, tone);"),
        ("js/packages/ui/package.json", r#"{"name": "ui", "version": "1.0.0"}"#),
        ("js/packages/ui/index.js", "export default 'from-the-workspace';"),
        ("tone/package.json", r#"{"name": "tone", "dependencies": {"clsx": "2.1.1"}}"#),
        ("tone/index.js", "import clsx from 'clsx'; export default clsx('from-a-file-package');"),
    ]);
    let daemon = Daemon::start();
    let project = daemon.add_with(json!({"repo": repo.path, "root": "js/apps/web"}));
    let job = project.job();
    succeeded(&daemon, &send(&job, json!([edit("js/apps/web/main.js", "ui, tone", "ui, tone, 'first'")])));
    assert_has(&job.previewed_code(), &["from-the-workspace", "from-a-file-package"]);

    // The layer links to local packages, so it stays while their code moves.
    repo.commit(&[("js/packages/ui/index.js", "export default 'a-newer-base';")]);
    let job = project.job();
    let log = succeeded(&daemon, &send(&job, json!([edit("js/apps/web/main.js", "ui, tone", "tone, ui")])));
    assert!(!log.contains("Installing"), "{log}");
    assert_has(&job.previewed_code(), &["a-newer-base"]);
    let summary = failed(&daemon, &send(&job, json!([update("js/apps/web/main.js", "\nconst = 1;")])));
    assert!(summary.starts_with("js/apps/web/main.js:2: "), "{summary}");
}

#[test]
fn hidden_files_are_absent_from_a_build_and_a_base_that_needs_one_names_it() {
    let list = "import fs from 'node:fs'; console.log('files:', fs.readdirSync('.').sort().join()); export default {};";
    let hidden = [(".env", "VITE_KEY=hidden-value"), ("dev.pem", "hidden-value")];
    let repo = app(&[&hidden[..], &[("vite.config.js", list)]].concat());
    let daemon = Daemon::start();
    let project = daemon.add(&repo);
    let job = project.job();
    let log =
        succeeded(&daemon, &send(&job, json!([update("main.js", "console.log('env', import.meta.env);")])));
    assert_has(
        &log,
        &["files: index.html,main.js,node_modules,package-lock.json,package.json,vite.config.js\n"],
    );
    let code = job.previewed_code();
    assert!(code.contains("BASE_URL") && !code.contains("hidden-value"), "{code}");

    let needy = "import fs from 'node:fs';\nexport default { server: { https: { cert: fs.readFileSync('dev.pem') } } };";
    let repo = app(&[&hidden[..], &[("vite.config.js", needy)]].concat());
    let project = daemon.add(&repo);
    let summary = failed(&daemon, &base_build(&project));
    assert_has(&summary, &["vite.config.js:2: ", "dev.pem", "hidden"]);
}

#[test]
fn a_warm_build_gives_a_cold_ones_bytes_when_the_configs_depend_on_changed_files() {
    let vite = r#"
        import fs from "node:fs";
        import react from "@vitejs/plugin-react";
        import { name } from "./name.js";
        export default { plugins: [react()], define: { NAME: JSON.stringify(name + fs.readFileSync("read.txt")) } };"#;
    let postcss = r#"
        import { colour } from "./theme.js";
        export default { plugins: [{ postcssPlugin: "theme", Once: (css) => css.append(`a { color: ${colour} }`) }] };"#;
    let fixed = [
        ("vite.config.js", vite),
        ("postcss.config.js", postcss),
        ("main.js", "import './main.css'; import './view.tsx'; console.log(NAME, process.env.NODE_ENV);"),
        ("main.css", "p { margin: 0 }"),
    ];
    let sources = |word: &str, colour: &str| {
        [
            ("name.js", format!("export const name = 'imported-{word}';")),
            ("read.txt", format!(",read-{word}")),
            ("theme.js", format!("export const colour = '{colour}';")),
            (
                "tsconfig.json",
                format!(r#"{{"compilerOptions": {{"useDefineForClassFields": {}}}}}"#, word == "old"),
            ),
            ("view.tsx", "console.log(<p>view</p>, class { field?: number });".into()),
        ]
    };
    let repo = |sources: &[(&str, String)]| {
        app(&fixed
            .into_iter()
            .chain(sources.iter().map(|(path, text)| (*path, text.as_str())))
            .collect::<Vec<_>>())
    };
    let served = |job: &Job| {
        let page = job.preview("/").text();
        let assets = page.split('"').filter(|quoted| quoted.starts_with("/assets/"));
        assets.map(|path| job.preview(path).text()).collect::<String>() + &page
    };
    let daemon = Daemon::start();
    let (old, new) = (repo(&sources("old", "#111112")), sources("new", "#abcdef"));
    let config = json!({"policy": {"protected": ["!tsconfig.json"]}});
    let project = daemon.add_with(json!({"repo": old.path, "config": config}));
    succeeded(&daemon, &base_build(&project));
    let mut attempts = 0..;
    let warm = eventually("a build in a warm sandbox", || {
        // Warming gives way to all other work, so a busy machine needs longer.
        let attempt = attempts.next().unwrap();
        thread::sleep(Duration::from_secs(1 << attempt));
        let job = project.job();
        let mut operations: Vec<_> = new.iter().map(|(path, text)| update(path, text)).collect();
        // Each attempt has a tree of its own, or the first one's artifact would be reused.
        operations.push(create("attempt.md", &attempt.to_string()));
        succeeded(&daemon, &send(&job, operations.into())).contains("warm sandbox").then(|| served(&job))
    });
    assert_has(&warm, &["imported-new,read-new", "#abcdef", "production"]);

    let new = repo(&new);
    let project = daemon.add(&new);
    assert_has(&succeeded(&daemon, &base_build(&project)), &["cold sandbox"]);
    let job = project.job();
    assert_has(&succeeded(&daemon, &text(&job.act("builds").ok()["id"])), &["built before"]);
    assert_eq!(served(&job), warm);
}

#[test]
fn a_toolchain_under_a_home_folder_shows_nothing_else_of_it() {
    let home = scratch();
    let version = home.path().join(".nvm/versions/node/v0");
    let locate =
        "realpath \"$(command -v node)\"; dirname \"$(dirname \"$(realpath \"$(command -v npm)\")\")\"";
    let found = Ran::of(Command::new("sh").args(["-c", locate]), "").ok();
    let copy = |from: &str, to: &Path| {
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        Ran::of(Command::new("cp").arg("-r").arg(from).arg(to), "").ok();
    };
    let (node, npm) = found.split_once('\n').unwrap();
    copy(node, &version.join("bin/node"));
    copy(npm, &version.join("lib/node_modules/npm"));
    std::os::unix::fs::symlink("../lib/node_modules/npm/bin/npm-cli.js", version.join("bin/npm")).unwrap();
    for private in
        [home.path().join("diary"), version.join("bin/other"), version.join("lib/node_modules/other")]
    {
        fs::write(private, "private").unwrap();
    }

    let look = format!(
        "import fs from 'node:fs';
        console.log(process.execPath, [{:?}, {version:?} + '/bin', {version:?} + '/lib/node_modules'].map((at) => fs.readdirSync(at)).join('|'));
        export default {{}};",
        home.path()
    );
    let repo = app(&[("vite.config.js", &look)]);
    let path = format!("{}/bin:{}", version.display(), std::env::var("PATH").unwrap());
    let daemon = Installation::default().private_cache().env("PATH", path).start(&["up"]);
    let project = daemon.add(&repo);
    assert_has(
        &succeeded(&daemon, &base_build(&project)),
        &[&format!("{}/bin/node .nvm|node|npm\n", version.display())],
    );
}
