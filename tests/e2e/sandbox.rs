//! The sandbox as a build meets it. The project's Vite config runs whatever a job puts in `src/probe.js`.

use std::{
    fs::{self, Permissions},
    io::ErrorKind,
    net::TcpListener,
    os::{
        linux::net::SocketAddrExt,
        unix::{
            fs::PermissionsExt,
            net::{SocketAddr, UnixListener},
        },
    },
    path::Path,
};

use anteroom_tests::*;

const SECRET: &str = "only-the-host-knows-this";

const CONFIG: &str = r#"
import fs from "node:fs";
const probe = `${process.cwd()}/src/probe.js`;
export default { plugins: [{ name: "probe", buildStart: () => fs.existsSync(probe) && import(probe) }] };
"#;

const IMPORTS: &str = r#"
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import net from "node:net";
"#;

#[test]
fn a_build_is_confined_and_held_to_its_limits() {
    confined_and_limited(Installation::default());
}

#[test]
fn an_ordinary_users_build_is_confined_and_held_to_its_limits() {
    confined_and_limited(Installation::default().unprivileged());
}

fn confined_and_limited(installation: Installation) {
    let daemon = installation.env("HOST_SECRET", SECRET).start(&["up"]);
    let project = probing_project(&daemon);
    nothing_of_the_host_is_in_reach(&daemon, &project);
    each_runaway_is_stopped_by_its_limit(&daemon, &project);
}

fn nothing_of_the_host_is_in_reach(daemon: &Daemon, project: &Project) {
    let folder = scratch();
    let file = folder.path().join("secret");
    fs::write(&file, SECRET).unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let name = folder.path().to_str().unwrap();
    let _unix = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    let host = json!({
        "file": file,
        "data": daemon.data,
        "port": tcp.local_addr().unwrap().port(),
        "socket": format!("\0{name}"),
    });

    let probe = r#"
        const attempt = (action) => { try { return action() ?? "done" } catch (error) { return error.code } };
        const read = (path) => attempt(() => fs.readFileSync(path, "utf8"));
        const write = (path) => attempt(() => fs.writeFileSync(path, ""));
        const connect = (...to) => new Promise((settle) =>
            net.connect(...to, () => settle("connected")).on("error", (error) => settle(error.code)));
        const processes = fs.readdirSync("/proc").filter(Number);
        console.log("seen", JSON.stringify({
            file: [read(host.file), read(`/proc/self/root/..${host.file}`)],
            data: attempt(() => fs.readdirSync(host.data)),
            listeners: [await connect(host.port, "127.0.0.1"), await connect(host.socket)],
            writes: ["/new", "/etc/passwd", "node_modules/vite/package.json", "src/new"].map(write),
            mounts: read("/proc/self/mountinfo"),
        }));
        for (const pid of [1, ...processes])
            for (const file of ["environ", "cmdline", `root${host.file}`]) console.log(read(`/proc/${pid}/${file}`));
    "#;
    let build = start_probe(project, &format!("const host = {host}; {probe}"));
    let log = project.author.log(&build);
    let seen = log.split_once("seen ").unwrap_or_else(|| panic!("the probe did not run: {log}")).1;
    let expected = json!({
        "file": ["ENOENT", "ENOENT"],
        "data": "ENOENT",
        "listeners": ["ECONNREFUSED", "ECONNREFUSED"],
        "writes": ["EROFS", "EROFS", "EROFS", "done"],
        "mounts": "",
    });
    assert_eq!(seen.lines().next().unwrap().parse::<Value>().unwrap(), expected);
    assert!(log.contains("HOME=/home/sandbox"), "{log}");
    assert!(!log.contains(SECRET) && !log.contains("ANTEROOM_"), "{log}");
    tcp.set_nonblocking(true).unwrap();
    assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

fn each_runaway_is_stopped_by_its_limit(daemon: &Daemon, project: &Project) {
    let config = format!("/projects/{}/config", project.name);
    for (key, value, probe) in [
        ("sandbox_tasks", 128, r#"spawnSync("sh", ["-c", "while :; do sh -c 'kill -STOP $$' & done"])"#),
        ("sandbox_memory_bytes", 512 << 20, "for (const all = []; ; ) all.push(Buffer.alloc(1 << 20, 1))"),
        (
            "sandbox_written_bytes",
            32 << 20,
            r#"for (;;) fs.appendFileSync("/tmp/fill", Buffer.alloc(1 << 20))"#,
        ),
        ("build_seconds", 3, "for (;;);"),
    ] {
        daemon.admin.put(&config, json!({"recipe": "vite", "limits": {key: value}})).ok();
        let route = format!("/builds/{}", start_probe(project, probe));
        // Every one of these requests must be answered while the runaway runs.
        let build = eventually(key, || {
            Some(project.author.get(&route).ok()).filter(|build| !build["finishedAt"].is_null())
        });
        assert_eq!(build["status"], "failed", "{build}");
        assert!(text(&build["errorSummary"]).contains(&format!("limits.{key}")), "{build}");
    }
    daemon.admin.put(&config, json!({"recipe": "vite"})).ok();
    let build = project.author.finished(&start_probe(project, ""));
    assert_eq!(build["status"], "succeeded", "{build}");
}

#[test]
fn no_sandbox_outlives_a_killed_worker() {
    let daemon = Daemon::without_worker();
    let mut worker = Process::start(&mut daemon.worker());
    let project = probing_project(&daemon);
    // A process that has left the build's session, and ignores the signals that it can.
    let stubborn =
        r#"spawnSync("sh", ["-c", "trap '' HUP TERM; while :; do :; done", "stubborn"], { detached: true })"#;
    start_probe(&project, stubborn);
    let processes = eventually("the probe", || {
        let processes = descendants(worker.0.id());
        processes.iter().any(|&pid| command_line(pid).ends_with("stubborn\0")).then_some(processes)
    });

    worker.kill();
    eventually("the sandboxes to end", || {
        processes.iter().all(|&pid| command_line(pid).is_empty()).then_some(())
    });
    let cgroups: Vec<_> = processes.iter().map(|pid| format!("anteroom-sandbox-{pid}")).collect();
    assert!(!holds_any(Path::new("/sys/fs/cgroup"), &cgroups));
}

#[test]
fn without_a_sandbox_builds_are_refused_and_an_override_still_lands() {
    const REMEDY: &str = "sudo sysctl -w user.max_user_namespaces=";
    // The setting belongs to the user namespace that `unshare` makes, so the host's is untouched.
    let forbid = r#"echo 0 > /proc/sys/user/max_user_namespaces && exec "$@""#;
    let wrapper = ["unshare", "--user", "--map-root-user", "sh", "-c", forbid, "sh"];
    let daemon = Installation::default().wrapped(&wrapper).start(&["up"]);

    let doctor = daemon.run(&["doctor"]);
    assert_eq!(doctor.code, Some(1));
    assert!(doctor.stdout.contains("FAIL  sandbox") && doctor.stdout.contains(REMEDY), "{}", doctor.stdout);

    let project = probing_project(&daemon);
    let witness = daemon.folder.path().join("project-code-ran");
    let probe = format!("{IMPORTS} fs.writeFileSync({}, '');\n", json!(witness));
    let job = project.job().submit(json!([create("src/probe.js", &probe)]));
    for kind in ["preview", "check"] {
        let build = job.finished(kind);
        assert!(build["status"] == "failed" && text(&build["errorSummary"]).contains(REMEDY), "{build}");
    }
    assert!(!witness.exists());

    assert_eq!(job.reviewer.get(&job.route("/diff")).ok()["files"][0]["path"], "src/probe.js");
    job.approve().refused(409, "builds_failed");
    job.approve_with(json!({"overrideReason": "This machine cannot build"})).ok();
    assert_eq!(project.target().read("src/probe.js"), probe);
}

/// The template, with its dependencies installed and the probing config committed.
fn probing_project(daemon: &Daemon) -> Project {
    let project = daemon.template();
    daemon.admin.finished(&text(&project.json["baseBuildId"]));
    project.target().commit(&[("vite.config.ts", CONFIG)]);
    daemon.give(&project.target().path);
    project
}

/// Gives the id of the build that runs `code`.
fn start_probe(project: &Project, code: &str) -> String {
    let patch = json!([create("src/probe.js", &format!("{IMPORTS}{code}"))]);
    text(&project.job().patch(patch).ok()["buildId"])
}

fn descendants(ancestor: u32) -> Vec<u32> {
    let is_child = |pid: &u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status"));
        status.is_ok_and(|status| status.contains(&format!("\nPPid:\t{ancestor}\n")))
    };
    let all =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    all.filter(is_child).flat_map(|child| descendants(child).into_iter().chain([child])).collect()
}

/// Empty once the process has ended.
fn command_line(pid: u32) -> String {
    fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default()
}

fn holds_any(folder: &Path, names: &[String]) -> bool {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders
        .any(|entry| names.iter().any(|name| entry.file_name() == **name) || holds_any(&entry.path(), names))
}
