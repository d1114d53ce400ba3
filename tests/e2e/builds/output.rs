//! What leaves a sandbox: the artifact and the log.

use std::fs;

use super::*;

/// Runs the job's `after.js` once Vite has written `dist`.
const AFTER: [(&str, &str); 2] = [
    ("after.js", ""),
    (
        "vite.config.js",
        "import fs from 'node:fs';
        const closeBundle = () => new Function('fs', fs.readFileSync('after.js', 'utf8'))(fs);
        export default { plugins: [{ name: 'after', closeBundle }] };",
    ),
];

fn after(job: &Job, code: &str) -> String {
    send(job, json!([update("after.js", code)]))
}

#[test]
fn a_symlink_in_the_output_is_not_served() {
    let host = scratch();
    let (folder, file) = (host.path(), host.path().join("private.txt"));
    fs::write(&file, "private").unwrap();
    let (daemon, repo) = (Daemon::start(), app(&AFTER));
    let project = daemon.add(&repo);
    let job = project.job();
    let links = format!(
        "fs.symlinkSync({file:?}, 'dist/host.txt'); fs.symlinkSync({folder:?}, 'dist/folder');
        fs.writeFileSync('dist/réal.txt', 'real'); fs.symlinkSync('réal.txt', 'dist/near.txt');"
    );
    succeeded(&daemon, &after(&job, &links));
    assert_eq!(job.preview("/réal.txt").text(), "real");
    for path in ["/host.txt", "/folder/private.txt", "/near.txt"] {
        assert_eq!(job.preview(path).status, 404, "{path}");
    }

    let whole = format!("fs.rmSync('dist', {{ recursive: true }}); fs.symlinkSync({folder:?}, 'dist');");
    assert_has(&failed(&daemon, &after(&job, &whole)), &["left no folder"]);
}

#[test]
fn an_artifact_past_a_limit_fails_and_names_it() {
    let (daemon, repo) = (Daemon::start(), app(&AFTER));
    let project = limited(&daemon, &repo, json!({"artifact_files": 5, "artifact_bytes": 100_000}));
    let job = project.job();
    let files = |count| format!("for (let i = 2; i < {count}; i++) fs.writeFileSync(`dist/${{i}}`, '');");
    succeeded(&daemon, &after(&job, &files(5)));
    assert_has(&failed(&daemon, &after(&job, &files(6))), &["`limits.artifact_files` (5)"]);
    let sparse = "fs.truncateSync('dist/index.html', 500e6);";
    assert_has(&failed(&daemon, &after(&job, sparse)), &["`limits.artifact_bytes` (100000)"]);
}

#[test]
fn a_long_log_keeps_its_head_and_tail_and_no_terminal_code() {
    let (daemon, repo) = (Daemon::start(), app(&AFTER));
    let project = limited(&daemon, &repo, json!({"log_bytes": 4000}));
    let flood = r"console.log('\x1b[31mfirst\x1b[0m'); console.log('middle\n'.repeat(200000)); throw new Error('last');";
    let build = after(&project.job(), flood);
    assert_has(&failed(&daemon, &build), &["last"]);
    let log = project.author.log(&build);
    assert_has(&log, &["\nfirst\n", "`limits.log_bytes`", "last"]);
    assert!(log.len() <= 4000 && !log.contains('\x1b'), "{log}");
}
