//! What crosses the gateway and the worker's connection, to servers under an operator's own recipes.

use std::{
    io::{BufRead, BufReader, Read, Write},
    thread,
    time::Duration,
};

use reqwest::blocking::Body;
use tungstenite::Message;

use super::*;

const PYTHON: &str = r#"
import os
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"first" * 1_000_000)

print("listening")
HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"#;

#[test]
fn a_node_server_has_its_packages_its_builds_output_and_the_previews_settings() {
    let build = "fs.mkdirSync('dist'); fs.writeFileSync('dist/built.txt', crypto.randomUUID())";
    let config = json!({
        "recipe": {"extends": "npm", "build": ["node", "-e", build], "output": "dist", "serve": ["node", SCRIPT]},
        "preview": {"env": {"GIVEN": "a variable"}, "files": {"given.txt": "a file"}},
    });
    let repo = node_repo(&[("package.json", r#"{"dependencies": {"ws": "8.18.3"}}"#)]);
    let daemon = Daemon::start();
    let job = daemon.add_with(json!({"repo": repo.path, "config": config})).job();
    let first = Version::live(&job, 1);
    assert!(text(&first.ended("succeeded")["toolchain"]).to_lowercase().contains("node"));
    let tab = first.open();
    let given = tab.get("/given").ok();
    assert_eq!([&given[0], &given[1]], ["a variable", "a file"]);

    let mut socket = tab.socket("/chat", "echo").unwrap();
    for message in [Message::text("café"), Message::binary(vec![7; 3 << 20])] {
        socket.0.send(message.clone()).unwrap();
        assert!(socket.0.read().unwrap() == message);
    }

    Version::live(&job, 2);
    first.stops();
    assert!(socket.0.read().is_err(), "a socket ends with its server");
    assert_eq!(tab.get("/given").ok(), given, "a restart builds nothing again");
}

#[test]
fn a_python_servers_answer_arrives_whole_though_only_its_close_ends_it() {
    let (daemon, repo) = (Daemon::start(), Repo::new(&[("app.py", PYTHON), ("requirements.txt", "")]));
    let recipe = json!({"extends": "pip", "serve": ["python3", "app.py"]});
    let job = daemon.add_with(json!({"repo": repo.path, "config": {"recipe": recipe}})).job();
    job.patch(json!([edit("app.py", "first", "later")])).ok();
    assert_eq!(job.finished("preview")["errorSummary"], Value::Null);
    assert!(job.preview("/").text() == "later".repeat(1_000_000));
    logged(&job, "listening");
}

#[test]
fn bodies_and_events_stream_both_ways_and_a_slow_reader_holds_the_server_back() {
    let (daemon, repo) = (Installation::default().unprivileged().start(&["up"]), node_repo(&[]));
    daemon.give(&repo.path);
    let version = Version::live(&node_project(&daemon, &repo, json!({})).job(), 1);
    let tab = version.open();
    let post = |path, body: Body| Reply::to(tab.client.post(tab.origin.join(path).unwrap()).body(body));

    let large: Vec<_> = (0..8_000_000_u32).map(|at| (at % 251) as u8).collect();
    assert!(post("/echo", large.clone().into()).bytes == large);

    // Each part of an unfinished request comes back in an unfinished answer.
    let mut events = BufReader::new(tab.request("/events").send().unwrap()).lines().map(Result::unwrap);
    assert_eq!(events.next().unwrap(), "data: hello");
    let (body, mut parts) = std::io::pipe().unwrap();
    thread::scope(|scope| {
        scope.spawn(|| post("/tell", Body::new(body)).ok());
        for part in ["one", "two"] {
            parts.write_all(part.as_bytes()).unwrap();
            assert_eq!(events.nth(1).unwrap(), format!("data: {part}"));
        }
        drop(parts);
    });
    drop(events);
    shown(&tab, "/listeners", "0");

    let mut endless = tab.request("/flood").send().unwrap();
    let flooded = || tab.get("/flooded").ok().as_u64().unwrap();
    let stalled_at = eventually("the server to stall", || {
        let before = flooded();
        thread::sleep(Duration::from_millis(300));
        assert!(before < 128 << 20, "{before} bytes are on their way to a reader who reads none");
        (flooded() == before).then_some(before)
    });
    endless.read_exact(&mut vec![0; stalled_at as usize + (1 << 20)]).unwrap();

    thread::scope(|scope| {
        for _ in 0..40 {
            scope.spawn(|| assert_eq!(tab.get("/").text(), version.name));
        }
    });
}
