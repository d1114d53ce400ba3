//! A worker on another machine: in a network namespace whose one way out leads to a proxy that speaks TLS.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use nix::unistd::geteuid;

use super::*;

/// The cable out of the namespace. It passes bytes as they are; a veth pair would need root.
const CABLE: &str = "const net = require('net');
    net.createServer((near) => {
      const far = net.connect('proxy.sock');
      near.on('error', () => far.destroy()).pipe(far.on('error', () => near.destroy())).pipe(near);
    }).listen(8443, '127.0.0.1', () => console.log('up'));";

const SERVER: &str = "const fs = require('fs');
    require('http').createServer((request, answer) => {
      answer.write(fs.readFileSync('/work/output/built.txt') + ' and served: ');
      request.pipe(answer);
    }).listen(process.env.PORT);";

#[test]
fn a_worker_in_another_network_namespace_builds_and_serves_through_tls() {
    let public_url = "https://localhost:8443";
    let settings = format!("public_url = \"{public_url}\"");
    let daemon = Installation::default().on_engines().settings(&settings).start(&["up", "--no-worker"]);
    let folder = daemon.folder.path();
    let _proxy =
        tls_proxy(folder, &format!("unix:{}/proxy.sock", folder.display()), &[("localhost", &daemon.url)]);

    let (create, enter): (&[_], &[_]) = match geteuid().is_root() {
        true => (&[], &[]),
        false => (&["--map-current-user", "--keep-caps"], &["--user", "--preserve-credentials"]),
    };
    let mut unshare = Command::new("unshare");
    unshare.args(create).args(["--net", "sh", "-c", r#"ip link set lo up && exec node -e "$0""#, CABLE]);
    let mut machine = Process::start(unshare.current_dir(folder).stdout(Stdio::piped()));
    assert_eq!(BufReader::new(machine.0.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "up");
    let home = scratch();
    let there = |program: &std::ffi::OsStr| {
        let mut command = Command::new("nsenter");
        command.args(enter).args(["--net", "--target", &machine.0.id().to_string()]).arg(program);
        command
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "PATH"))
            .env("HOME", home.path());
        command
    };
    let direct = Ran::of(there("curl".as_ref()).args(["--silent", &daemon.url]), "");
    assert_eq!(direct.code, Some(7), "the daemon's own port is out of reach");

    let mut worker = there(binary().as_ref());
    worker
        .arg("worker")
        .env("ANTEROOM_URL", public_url)
        .env("ANTEROOM_TOKEN", daemon.token("worker", None).token);
    let distrustful = Process::start(worker.stderr(daemon.log_file()));
    daemon.await_log("invalid peer certificate", 1);
    drop(distrustful);
    let _worker = Process::start(worker.env("SSL_CERT_FILE", folder.join("certificate")));

    let repo = Repo::new(&[("server.js", SERVER), ("page.txt", "base")]);
    let build = "require('fs').cpSync('page.txt', '/work/output/built.txt')";
    let recipe = json!({"toolchain": "node", "build": ["node", "-e", build], "serve": ["node", "server.js"]});
    let job = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": recipe}})).job();
    succeeded(&daemon, &send(&job, json!([update("page.txt", "built far away")])));
    let tab = job.open(json!({}));
    let answer = Reply::to(
        tab.client
            .post(tab.origin.clone())
            .header("Origin", tab.origin.origin().ascii_serialization())
            .body("live"),
    );
    assert_eq!(answer.text(), "built far away and served: live");
}
