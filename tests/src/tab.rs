//! A preview that is open, as in a browser's tab: its origin and its cookies.

use std::{net::TcpStream, sync::Arc};

use reqwest::{
    Url,
    blocking::{Client, RequestBuilder},
    cookie::{CookieStore, Jar},
};
use serde_json::{Value, json};
use tungstenite::{ClientRequestBuilder, HandshakeError, WebSocket};

use crate::{Job, PATIENCE, Reply, http, text};

pub struct Tab {
    pub client: Client,
    pub origin: Url,
    pub jar: Arc<Jar>,
}

pub struct Socket(pub WebSocket<TcpStream>);

impl Job {
    /// `body` is what `POST /jobs/{job}/preview` takes.
    #[track_caller]
    pub fn open(&self, body: Value) -> Tab {
        let link = text(&self.author.post(&self.route("/preview"), body).ok()["url"]);
        let jar = Arc::new(Jar::default());
        let client = http().cookie_provider(jar.clone()).build().unwrap();
        Tab { origin: client.get(link).send().unwrap().url().clone(), client, jar }
    }

    /// A dev server's page with these modules loaded, and its socket for hot reloads.
    #[track_caller]
    pub fn open_dev(&self, modules: &[&str]) -> (Tab, Socket) {
        let tab = self.open(json!({"mode": "dev"}));
        for module in modules {
            assert_eq!(tab.get(module).status, 200, "{module}");
        }
        let mut socket = tab.socket(&tab.vite_socket_path(), "vite-hmr").unwrap();
        socket.until("connected");
        (tab, socket)
    }
}

impl Tab {
    pub fn request(&self, path: &str) -> RequestBuilder {
        self.client.get(self.origin.join(path).unwrap())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(path))
    }

    /// The error is the status of a refused handshake.
    #[track_caller]
    pub fn socket(&self, path: &str, protocol: &str) -> Result<Socket, u16> {
        let mut url = self.origin.join(path).unwrap();
        url.set_scheme("ws").unwrap();
        let mut request = ClientRequestBuilder::new(url.as_str().parse().unwrap())
            .with_sub_protocol(protocol)
            .with_header("Origin", self.origin.origin().ascii_serialization());
        if let Some(cookies) = self.jar.cookies(&self.origin) {
            request = request.with_header("Cookie", cookies.to_str().unwrap());
        }
        let stream = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        match tungstenite::client(request, stream) {
            Ok((socket, _)) => Ok(Socket(socket)),
            Err(HandshakeError::Failure(tungstenite::Error::Http(answer))) => Err(answer.status().as_u16()),
            Err(error) => panic!("the handshake broke: {error}"),
        }
    }

    /// With the token that Vite puts in its client.
    pub fn vite_socket_path(&self) -> String {
        let client = self.get("/@vite/client").text();
        let token = client.split("wsToken = \"").nth(1).and_then(|rest| rest.split('"').next());
        format!("/?token={}", token.unwrap_or_else(|| panic!("no token in {client}")))
    }
}

impl Socket {
    /// The next message that holds `part`.
    #[track_caller]
    pub fn until(&mut self, part: &str) -> String {
        loop {
            let message = self.0.read().unwrap().to_string();
            if message.contains(part) {
                return message;
            }
        }
    }
}
