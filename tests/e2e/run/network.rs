//! The proxy, against servers on loopback.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc,
    thread,
};

use super::*;

#[test]
fn only_listed_hosts_are_reached() {
    reaches_only_listed_hosts(&Desk::new(Installation::default()));
}

pub fn reaches_only_listed_hosts(desk: &Desk) {
    let [(listed, heard), (unlisted, unheard), (named, unheard_by_name)] = [(); 3].map(|()| server());
    let daemon = desk.daemon.url.rsplit(':').next().unwrap();
    let script = format!(
        r#"
        get() {{ curl -s -o /dev/null -w '%{{http_connect}} %{{http_code}}\n' "$@"; }}
        proxied() {{ get --noproxy '' "$@"; }}
        curl -s http://localhost:{listed}/direct
        proxied -H 'Host: other.invalid' http://127.0.0.1:{listed}/plain?a=1
        proxied --proxytunnel http://localhost:{listed}/tunnel
        get http://127.0.0.1:{unlisted}
        proxied http://127.0.0.1:{unlisted}
        proxied https://127.0.0.1:{unlisted}
        proxied http://localhost:{named}
        proxied http://127.0.0.1:{daemon}/api/v1/jobs
        get http://127.0.0.1:{daemon}/api/v1/jobs
        true"#
    );
    let hosts = [
        format!("127.0.0.1:{listed}"),
        format!("localhost:{listed}"),
        format!("localhost:{named}"),
        format!("127.0.0.1:{daemon}"),
    ];
    let options: Vec<_> = hosts.iter().flat_map(|host| ["--allow-host", host]).collect();
    let ran = desk.run(&options, &script);

    let refusals: Vec<_> = ran.stderr.lines().filter_map(|line| line.strip_prefix("refused: ")).collect();
    let expected = [
        format!("127.0.0.1:{unlisted} is not listed; `--allow-host 127.0.0.1:{unlisted}` would allow it"),
        format!(
            "localhost:{named} leads to this machine or a private network; `--allow-host 127.0.0.1:{named}` would allow it"
        ),
        format!("127.0.0.1:{daemon} is the daemon's port, which no option opens"),
    ];
    assert_eq!(refusals, expected, "{}", ran.stderr);
    assert_eq!(ran.ok(), "hello\n000 200\n200 200\n000 000\n000 403\n403 000\n000 403\n000 403\n000 000");
    let requests: Vec<_> = heard.try_iter().collect();
    assert_eq!(requests.len(), 3);
    assert_has(&requests[1], &["get /plain?a=1 http/1.1\n", &format!("host: 127.0.0.1:{listed}")]);
    assert!(!requests[1].contains("proxy-"), "{}", requests[1]);
    assert_eq!(unheard.try_iter().chain(unheard_by_name.try_iter()).count(), 0);
}

/// Its port, and the head of each request in lower case.
fn server() -> (u16, mpsc::Receiver<String>) {
    let (listener, (tell, heard)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            tell.send(head.collect::<Vec<_>>().join("\n").to_lowercase()).unwrap();
            stream
                .write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 6\r\nconnection: close\r\n\r\nhello\n")
                .unwrap();
        }
    });
    (port, heard)
}
