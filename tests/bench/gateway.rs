//! Rows that are about the gateway: many small requests, on connections that stay open.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::{Command, Stdio},
    thread,
};

use anteroom_tests::*;
use reqwest::{Url, redirect::Policy};

use crate::{Rounds, time};

const APP: &str = include_str!("../browser/fixtures/app-server.cjs");
const CONNECTIONS: usize = 8;
const REQUESTS_EACH: usize = 1000;
const BODY_BYTES: usize = 1024;

pub fn files(daemon: &Daemon) -> Rounds {
    let repo = Repo::new(&[("index.html", ""), ("small", &"x".repeat(BODY_BYTES))]);
    measure(daemon, &repo, json!("static"), "", &format!("root {};", repo.path.display()))
}

/// The same Node app answers on both sides: in a sandbox behind the gateway, and bare behind nginx.
pub fn server(daemon: &Daemon) -> Rounds {
    let mut app =
        Process::start(Command::new("node").args(["-e", APP]).env("PORT", "0").stdout(Stdio::piped()));
    let port = BufReader::new(app.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    measure(
        daemon,
        &Repo::new(&[("server.cjs", APP)]),
        json!({"toolchain": "node", "serve": ["node", "server.cjs"]}),
        &format!("upstream app {{ server 127.0.0.1:{port}; keepalive {CONNECTIONS}; }}"),
        "proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection '';",
    )
}

fn measure(daemon: &Daemon, repo: &Repo, recipe: Value, upstream: &str, location: &str) -> Rounds {
    let job = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": recipe}})).job();
    job.author.finished(&text(&job.act("builds").ok()["id"]));
    let link: Url = text(&job.act("preview").ok()["url"]).parse().unwrap();
    let entered = Reply::to(http().redirect(Policy::none()).build().unwrap().get(link.clone()));
    let cookie = entered.header("set-cookie").split(';').next().unwrap();
    let request = format!("GET /small HTTP/1.1\r\nHost: {}\r\nCookie: {cookie}\r\n\r\n", link.authority());

    let (folder, port) = (scratch(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
    let config = format!(
        "daemon off; worker_processes auto; pid pid; events {{}} http {{ access_log off; keepalive_requests 1000000;
         client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
         open_file_cache max=16; {upstream} server {{ listen 127.0.0.1:{port} reuseport; location / {{ {location} }} }} }}"
    );
    fs::write(folder.path().join("nginx.conf"), config).unwrap();
    let nginx =
        Command::new("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path()).spawn();
    let _nginx = Nginx(Process(nginx.unwrap()));
    eventually("nginx to listen", || TcpStream::connect(("127.0.0.1", port)).ok());

    Rounds::of(12, |_| (time(|| load(link.port().unwrap(), &request)), time(|| load(port, &request))))
}

/// Killed outright, it would leave its workers running.
struct Nginx(Process);

impl Drop for Nginx {
    fn drop(&mut self) {
        self.0.signal(nix::sys::signal::Signal::SIGTERM);
        self.0.0.wait().unwrap();
    }
}

/// Plain sockets, as a client library would take more of the machine than either server.
fn load(port: u16, request: &str) {
    let client = || {
        let mut stream = BufReader::new(TcpStream::connect(("127.0.0.1", port)).unwrap());
        let (mut head, mut body) = (Vec::new(), [0; BODY_BYTES]);
        for _ in 0..REQUESTS_EACH {
            stream.get_mut().write_all(request.as_bytes()).unwrap();
            head.clear();
            while stream.read_until(b'\n', &mut head).unwrap() > 2 {}
            assert!(head.starts_with(b"HTTP/1.1 200"), "{}", String::from_utf8_lossy(&head));
            stream.read_exact(&mut body).unwrap();
        }
    };
    thread::scope(|scope| (0..CONNECTIONS).for_each(|_| drop(scope.spawn(client))));
}
