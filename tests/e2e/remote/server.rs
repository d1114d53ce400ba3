//! A git server on loopback: `git http-backend`, behind a password and a connection that a test can cut.

use std::{
    collections::HashMap,
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
    process::Stdio,
    sync::{Arc, Mutex},
    thread,
};

use anteroom_tests::*;
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::landing::FILES;

pub const PASSWORD: &str = "open-sesame@1";

pub struct Server {
    pub url: String,
    pub bare: Repo,
    /// Someone else's checkout, beside the server's repository.
    pub colleague: Repo,
    line: Arc<Mutex<Line>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Line {
    Open,
    Down,
    /// Goes down as a push arrives, before the server sees it.
    FailsBeforePush,
    /// Goes down once the server has taken a push, before its answer.
    FailsAfterPush,
}

impl Server {
    pub fn start() -> Self {
        let colleague = Repo::new(&FILES);
        colleague.git(&["clone", "-q", "--bare", ".", "../app.git"]);
        let bare = Repo::at(colleague.path.with_file_name("app.git"));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/app.git", listener.local_addr().unwrap());
        let line = Arc::new(Mutex::new(Line::Open));
        let (shared, path) = (line.clone(), bare.path.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (line, bare) = (shared.clone(), Repo::at(&path));
                thread::spawn(move || serve(client, &bare, &line));
            }
        });
        Self { url, bare, colleague, line }
    }

    pub fn set(&self, line: Line) {
        *self.line.lock().unwrap() = line;
    }

    pub fn hook(&self, name: &str, script: &str) {
        let path = format!("hooks/{name}");
        self.bare.write(&path, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.bare.path.join(path), PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// The colleague pushes a commit, and gives it.
    pub fn gain(&self, path: &str, content: &str) -> String {
        self.colleague.git(&["pull", "-q", "../app.git", "main"]);
        self.colleague.commit(&[(path, content)]);
        self.colleague.git(&["push", "-q", "../app.git", "main"]);
        self.bare.tip()
    }
}

/// Answers one request, or hangs up.
fn serve(mut client: TcpStream, bare: &Repo, line: &Mutex<Line>) -> Option<()> {
    let mut reader = BufReader::new(client.try_clone().ok()?);
    let head = Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
    let [method, address, _] = Vec::from_iter(head.first()?.split(' '))[..] else { return None };
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value)).collect();
    let header = |name| headers.get(name).copied().unwrap_or("");
    let mut body = vec![0; header("content-length").parse().unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;

    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    let is_up = |failing: Line| {
        let mut line = line.lock().unwrap();
        if *line == failing && path.ends_with("/git-receive-pack") {
            *line = Line::Down;
        }
        (*line != Line::Down).then_some(())
    };
    is_up(Line::FailsBeforePush)?;
    if header("authorization") != format!("Basic {}", BASE64_STANDARD.encode(format!("operator:{PASSWORD}")))
    {
        let refusal = "HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n";
        return client.write_all(refusal.as_bytes()).ok();
    }
    let mut backend = bare.command();
    backend.arg("http-backend").env("GIT_PROJECT_ROOT", bare.path.parent()?).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "operator"),
        ("REQUEST_METHOD", method),
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("GIT_PROTOCOL", header("git-protocol")),
    ]);
    let mut backend = backend.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?;
    let sent = backend.stdin.take()?.write_all(&body);
    let answer = backend.wait_with_output().ok()?.stdout;
    sent.ok().and(is_up(Line::FailsAfterPush))?;
    client.write_all(&[b"HTTP/1.0 200 OK\r\n", &answer[..]].concat()).ok()
}
