//! Workers that are cut off, and what they say afterwards.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use super::*;

/// A worker's connection with no worker behind it, so that it can say what a sound one never would.
struct Link {
    socket: TcpStream,
    streams: u32,
}

impl Link {
    fn dial(daemon: &Daemon, token: &str) -> Self {
        let address = daemon.url.trim_start_matches("http://");
        let mut socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let upgrade = "Connection: upgrade\r\nUpgrade: anteroom-worker";
        write!(socket, "GET /api/v1/worker HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n{upgrade}\r\n\r\n").unwrap();
        let (mut link, mut head) = (Self { socket, streams: 0 }, Vec::new());
        while !head.ends_with(b"\r\n\r\n") {
            head.extend(link.read(1));
        }
        assert!(head.starts_with(b"HTTP/1.1 101"));
        link
    }

    /// A yamux frame is a version, a type (0 for data), flags (1 opens the stream), the stream and a length.
    fn call(&mut self, call: Value) -> Value {
        self.streams += 1;
        let (stream, call) = ((2 * self.streams - 1).to_be_bytes(), call.to_string());
        let [inner, outer] = [call.len(), call.len() + 4].map(|length| (length as u32).to_be_bytes());
        self.socket.write_all(&[&[0, 0, 0, 1], &stream, &outer, &inner, call.as_bytes()].concat()).unwrap();
        let mut answer = Vec::new();
        loop {
            let header = self.read(12);
            if header[1] == 0 {
                let data = self.read(u32::from_be_bytes(header[8..].try_into().unwrap()) as usize);
                answer.extend(data.iter().filter(|_| header[4..8] == stream));
            }
            if let Some(Ok(answer)) = answer.get(4..).map(serde_json::from_slice) {
                return answer;
            }
        }
    }

    fn read(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.socket.read_exact(&mut bytes).unwrap();
        bytes
    }
}

#[test]
fn a_late_result_from_an_expired_lease_is_refused() {
    let daemon = Installation::default().settings("lease_seconds = 4").start(&["up", "--no-worker"]);
    let (token, (_repo, job)) = (daemon.token("worker", None).token, paced_job(&daemon));
    let base = text(&daemon.admin.get("/projects/app").ok()["baseBuildId"]);
    daemon.admin.post(&format!("/builds/{base}/cancel"), json!({})).ok();
    let first = send(&job, json!([update("page.txt", "late")]));
    let finish = |lease: &Value| {
        let usage = json!({"wallMs": 1, "cpuMs": 1, "peakMemoryBytes": 1});
        json!({"Finish": [lease["id"], {"outcome": {"Succeeded": {"artifact": {"files": {}}}}, "usage": usage}]})
    };

    let mut silent = Link::dial(&daemon, &token);
    let expired = silent.call(json!({"Lease": "preview"}))["Ok"].take();
    assert_eq!(expired["build"], first);
    assert_eq!(job.author.finished(&first)["status"], "expired");
    // The daemon has hung up on it, so the result can only come by a new connection.
    silent.socket.read_to_end(&mut Vec::new()).unwrap();

    let mut back = Link::dial(&daemon, &token);
    assert_eq!(back.call(finish(&expired))["Err"]["code"], "lease_lost");
    assert_eq!(
        (&build(&job, &first)["status"], &job.get()["activeBuildId"]),
        (&json!("expired"), &Value::Null)
    );
    let current = back.call(json!({"Lease": "preview"}))["Ok"].take();
    assert_eq!(back.call(finish(&expired))["Err"]["code"], "lease_lost");
    assert_eq!(back.call(finish(&current)), json!({"Ok": null}));
    assert_eq!(job.get()["activeBuildId"], current["build"]);
}

#[test]
fn both_ends_notice_a_silent_cut_and_the_build_runs_again_when_it_heals() {
    let relay = Relay::default();
    let url = format!("http://127.0.0.1:{}", relay.port);
    let settings = format!("lease_seconds = 4\npublic_url = \"{url}\"");
    let daemon = Installation::default().settings(&settings).start(&["up", "--no-worker"]);
    relay.lead_to(port_of(&daemon.url));
    let _worker = Process::start(daemon.worker().env("ANTEROOM_URL", url));
    let (_repo, job) = paced_job(&daemon);
    let running = begin(&job);

    relay.silence();
    let expired = job.author.finished(&running);
    assert_eq!(expired["status"], "expired");
    assert!(text(&expired["errorSummary"]).contains("its worker"), "{expired}");
    daemon.await_log("the daemon has been silent", 1);
    eventually("the sandbox to end", || paced_process(&job).is_none().then_some(()));

    relay.mend();
    release(&job);
    assert_eq!(job.finished("preview")["status"], "succeeded");
    assert_eq!(job.preview("/").text(), "paced");

    // An idle worker has no lease to lapse, and must not be handed the next build.
    let dropped = daemon.log().matches("a worker has been silent").count();
    relay.silence();
    daemon.await_log("a worker has been silent", dropped + 1);
    let next = send(&job, json!([update("name.txt", ""), update("page.txt", "next")]));
    relay.mend();
    succeeded(&daemon, &next);
}
