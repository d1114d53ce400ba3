//! HTTP by hand, for a client that is slow, greedy or silent.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use crate::PATIENCE;

pub struct Wire(pub TcpStream);

impl Wire {
    /// `address` is a daemon's `url` or its `preview_addr`.
    pub fn to(address: &str) -> Self {
        let stream = TcpStream::connect(address.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(stream)
    }

    /// Sends a request's head. Its `Host` is the listener's own, unless `headers` has one.
    pub fn ask(mut self, method_and_path: &str, headers: &[&str]) -> Self {
        let own = format!("Host: {}", self.0.peer_addr().unwrap());
        let host = (!headers.iter().any(|header| header.starts_with("Host:"))).then_some(own.as_str());
        let lines: String = headers.iter().copied().chain(host).map(|line| format!("{line}\r\n")).collect();
        self.0.write_all(format!("{method_and_path} HTTP/1.1\r\n{lines}\r\n").as_bytes()).unwrap();
        self
    }

    /// The answer's status line and headers.
    pub fn head(&mut self) -> String {
        let (mut head, mut byte) = (Vec::new(), [0]);
        while !head.ends_with(b"\r\n\r\n") {
            self.0.read_exact(&mut byte).unwrap();
            head.extend(byte);
        }
        String::from_utf8(head).unwrap()
    }

    /// All that comes until the daemon hangs up. Panics if it never does.
    pub fn rest(mut self) -> String {
        let mut bytes = Vec::new();
        if let Err(error) = self.0.read_to_end(&mut bytes) {
            assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
        }
        String::from_utf8_lossy_owned(bytes)
    }
}
