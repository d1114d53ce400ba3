//! REST, as one caller.

use std::{net::SocketAddr, sync::Arc};

use reqwest::{
    Method,
    blocking::{Client, ClientBuilder, RequestBuilder},
    dns::{Addrs, Name, Resolve, Resolving},
    header::HeaderMap,
};
use serde_json::Value;

use crate::PATIENCE;

/// It follows its daemon across restarts.
#[derive(Clone)]
pub struct Api {
    /// Empty for a login.
    pub token: String,
    pub(crate) url: Arc<std::sync::Mutex<String>>,
    pub(crate) http: Client,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
    /// Null unless the body is JSON.
    pub json: Value,
}

/// One server-sent event.
#[derive(Debug, PartialEq)]
pub struct Event {
    pub id: String,
    pub name: String,
    pub data: Value,
}

impl Api {
    /// `route` is what follows `/api/v1`.
    pub fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.at(method, &format!("/api/v1{route}"))
    }

    /// Any path of the admin origin.
    pub fn at(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url.lock().unwrap()));
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    /// `path` is what follows `/git`. The token is in it.
    pub fn git_url(&self, path: &str) -> String {
        format!(
            "{}/git{path}",
            self.url.lock().unwrap().replacen("://", &format!("://git:{}@", self.token), 1)
        )
    }

    pub fn get(&self, route: &str) -> Reply {
        Reply::to(self.request(Method::GET, route))
    }

    pub fn post(&self, route: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::POST, route).json(&body))
    }

    pub fn put(&self, route: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::PUT, route).json(&body))
    }

    pub fn delete(&self, route: &str) -> Reply {
        Reply::to(self.request(Method::DELETE, route))
    }

    /// The first page of a list.
    #[track_caller]
    pub fn items(&self, route: &str) -> Vec<Value> {
        self.get(route).ok()["items"].as_array().unwrap().clone()
    }

    /// A build's events; this returns when the build has ended.
    pub fn events(&self, build: &str, last_event_id: Option<&str>) -> Vec<Event> {
        let request = self.request(Method::GET, &format!("/builds/{build}/events"));
        let reply = Reply::to(
            last_event_id.into_iter().fold(request, |request, id| request.header("Last-Event-ID", id)),
        );
        assert_eq!(reply.status, 200, "{}", reply.text());
        let event = |block: &str| {
            let field = |name| block.lines().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
            Some(Event {
                id: field("id: ")?,
                name: field("event: ")?,
                data: field("data: ")?.parse().unwrap(),
            })
        };
        reply.text().split("\n\n").filter_map(event).collect()
    }

    /// Waits for a build to end, and gives it.
    pub fn finished(&self, build: &str) -> Value {
        self.events(build, None);
        self.get(&format!("/builds/{build}")).ok()
    }

    /// Waits for a build to end, and gives its log.
    pub fn log(&self, build: &str) -> String {
        self.events(build, None).iter().filter_map(|event| event.data["text"].as_str()).collect()
    }
}

impl Reply {
    #[track_caller]
    pub fn to(request: RequestBuilder) -> Self {
        Self::attempt(request).unwrap()
    }

    /// For a daemon that may die meanwhile.
    pub fn attempt(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send()?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let bytes = response.bytes()?.to_vec();
        Ok(Self { status, headers, json: serde_json::from_slice(&bytes).unwrap_or_default(), bytes })
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into()
    }

    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Asserts success, and gives the body.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{}: {}", self.status, self.text());
        self.json
    }

    /// Asserts a whole problem with this status and code, and gives it.
    #[track_caller]
    pub fn refused(self, status: u16, code: &str) -> Value {
        assert_eq!((self.status, self.json["code"].as_str()), (status, Some(code)), "{}", self.text());
        assert_eq!(self.header("content-type"), "application/problem+json");
        for field in ["detail", "hint"] {
            assert!(
                self.json[field].as_str().is_some_and(|text| !text.is_empty()),
                "no {field}: {}",
                self.json
            );
        }
        self.json
    }
}

/// An HTTP client that finds every name, `*.localhost` among them, on loopback.
pub fn http() -> ClientBuilder {
    struct Loopback;

    impl Resolve for Loopback {
        fn resolve(&self, _: Name) -> Resolving {
            Box::pin(async { Ok(Box::new([SocketAddr::from(([127, 0, 0, 1], 0))].into_iter()) as Addrs) })
        }
    }

    Client::builder().no_proxy().tls_certs_only([]).dns_resolver(Arc::new(Loopback)).timeout(PATIENCE)
}

/// A client that follows redirects and keeps cookies, as a browser does.
pub fn visitor() -> Client {
    http().cookie_store(true).build().unwrap()
}
