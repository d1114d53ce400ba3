//! A model's provider on loopback, whose answers a test gives. It is the one part that tests do not have for real.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
};

use serde_json::{Value, json};

use crate::{Installation, eventually};

pub const MODEL_KEY: &str = "the-models-key";

pub struct Provider(TcpListener);

/// A request to a server of a test's. Dropping it unanswered breaks its connection.
pub struct Request {
    /// The request line and the headers, whose names are in lower case.
    pub head: Vec<String>,
    pub body: String,
    stream: TcpStream,
}

impl Default for Provider {
    fn default() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }
}

impl Provider {
    pub fn configure(&self, installation: Installation) -> Installation {
        let url = format!("http://{}/v1", self.0.local_addr().unwrap());
        installation
            .env("ANTEROOM_MODEL", "scripted")
            .env("ANTEROOM_MODEL_URL", url)
            .env("ANTEROOM_MODEL_KEY", MODEL_KEY)
    }

    /// Waits for the daemon to ask.
    #[track_caller]
    pub fn asked(&self) -> Request {
        Request::to(&self.0)
    }
}

impl Request {
    #[track_caller]
    pub fn to(listener: &TcpListener) -> Self {
        listener.set_nonblocking(true).unwrap();
        let mut stream = BufReader::new(eventually("a request", || listener.accept().ok()).0);
        let head = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let mut request = Self { head, body: String::new(), stream: stream.get_ref().try_clone().unwrap() };
        stream
            .take(request.header("content-length").parse().unwrap())
            .read_to_string(&mut request.body)
            .unwrap();
        request
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap()
    }

    /// What the model was told last.
    pub fn last_message(&self) -> String {
        let body: Value = self.body.parse().unwrap();
        let content = &body["messages"].as_array().unwrap().last().unwrap()["content"];
        content.as_str().map_or_else(|| content.to_string(), str::to_owned)
    }

    pub fn answer(mut self, status: u16, body: Value) {
        let (body, headers) = (body.to_string(), "content-type: application/json\r\nconnection: close");
        write!(
            self.stream,
            "HTTP/1.1 {status} Answer\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
    }

    pub fn complete(self, message: Value, finish_reason: &str) {
        let usage = json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110});
        self.answer(200, json!({"model": "scripted", "choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage}));
    }

    pub fn say(self, text: &str) {
        self.complete(json!({"role": "assistant", "content": text}), "stop");
    }

    pub fn call(self, tool: &str, arguments: impl ToString) {
        let call = json!({"id": "call_1", "type": "function", "function": {"name": tool, "arguments": arguments.to_string()}});
        self.complete(json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls");
    }

    pub fn patch(self, operations: Value) {
        self.call("apply_patch", json!({"summary": "A plan", "message": "Done.", "operations": operations}));
    }
}
