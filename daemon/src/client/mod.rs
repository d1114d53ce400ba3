//! The REST client behind every command that talks to a daemon.

use anteroom_schema::{
    BuildId, Code, Context, Error, Result,
    api::{BuildEvent, Page},
    error::Problem,
};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use reqwest::{Method, RequestBuilder, Response, Url, header};
use serde::{Serialize, de::DeserializeOwned};
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};

use crate::{api, data::Contact, parse};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    token: String,
}

impl Client {
    pub fn new(contact: Contact) -> Result<Self> {
        let url = Url::parse(&contact.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            let detail = format!("{:?} is not a daemon's URL", contact.url);
            Error::new(Code::InvalidConfig, detail, "Set ANTEROOM_URL to one like http://127.0.0.1:7420.")
        })?;
        let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        // Over plain HTTP a proxy would see the token, and loading the system's certificates is time lost.
        let builder = if url.scheme() == "http" { builder.no_proxy().tls_certs_only([]) } else { builder };
        let http = builder.build().context("set up the HTTP client")?;
        Ok(Self { http, url: url.as_str().trim_end_matches('/').into(), token: contact.token.trim().into() })
    }

    /// The same daemon, as another caller.
    pub fn with_token(&self, token: String) -> Self {
        Self { token, ..self.clone() }
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.json(self.request(Method::GET, route)).await
    }

    /// Every page of a list.
    pub async fn list<T: DeserializeOwned>(&self, route: &str) -> Result<Vec<T>> {
        let (mut items, mut cursor) = (Vec::new(), None);
        loop {
            let request =
                self.request(Method::GET, route).query(&[("limit", Some("1000".into())), ("cursor", cursor)]);
            let page: Page<T> = self.json(request).await?;
            items.extend(page.items);
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(items);
            }
        }
    }

    pub async fn post<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T> {
        self.json(self.request(Method::POST, route).json(body)).await
    }

    /// A POST with no body.
    pub async fn act<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.json(self.request(Method::POST, route)).await
    }

    pub async fn put<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T> {
        self.json(self.request(Method::PUT, route).json(body)).await
    }

    pub async fn delete(&self, route: &str) -> Result<()> {
        self.send(self.request(Method::DELETE, route)).await.map(drop)
    }

    pub async fn get_patch(&self, route: &str, media_type: &str) -> Result<Bytes> {
        self.bytes(self.request(Method::GET, route).header(header::ACCEPT, media_type)).await
    }

    pub async fn post_diff<T: DeserializeOwned>(&self, route: &str, diff: Vec<u8>) -> Result<T> {
        self.json(self.request(Method::POST, route).header(header::CONTENT_TYPE, api::DIFF_TYPE).body(diff))
            .await
    }

    pub async fn download(&self, route: &str) -> Result<impl Stream<Item = Result<Bytes>> + use<'_>> {
        let response = self.send(self.request(Method::GET, route)).await?;
        Ok(response.bytes_stream().map_err(|error| self.unreachable(&error)))
    }

    /// A build's events, from its first to its last.
    pub async fn events(&self, build: &BuildId) -> Result<impl Stream<Item = Result<BuildEvent>> + use<'_>> {
        self.stream(&format!("/builds/{build}/events")).await
    }

    /// The data of a route's server-sent events.
    pub async fn stream<T: DeserializeOwned>(
        &self,
        route: &str,
    ) -> Result<impl Stream<Item = Result<T>> + use<'_, T>> {
        let response = self.send(self.request(Method::GET, route)).await?;
        let body = StreamReader::new(response.bytes_stream().map_err(std::io::Error::other));
        let lines = FramedRead::new(body, LinesCodec::new()).map_err(|error| self.unreachable(&error));
        Ok(lines.try_filter_map(|line| async move {
            line.strip_prefix("data:").map(|data| parse::json("an event", data.as_bytes())).transpose()
        }))
    }

    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{}{route}", self.url, api::PREFIX)).bearer_auth(&self.token)
    }

    async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        parse::json("the daemon's answer", &self.bytes(request).await?)
    }

    async fn bytes(&self, request: RequestBuilder) -> Result<Bytes> {
        self.send(request).await?.bytes().await.map_err(|error| self.unreachable(&error))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request.send().await.map_err(|error| self.unreachable(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(match response.json::<Problem>().await {
            Ok(problem) => problem.error,
            Err(_) => Error::new(Code::Unavailable, format!("{} answered {status}", self.url), CHECK_DAEMON),
        })
    }

    fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Error::new(
            Code::Unavailable,
            format!("the daemon at {} did not answer: {cause}", self.url),
            CHECK_DAEMON,
        )
    }
}

const CHECK_DAEMON: &str = "Check that `anteroom up` is running, and ANTEROOM_URL if you have set it.";
