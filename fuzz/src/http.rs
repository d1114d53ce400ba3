//! The gateway between a visitor and an app, both hostile: its paths, cookies, ranges and forwarded addresses.

use std::{
    ops::Range,
    sync::{Arc, Mutex},
    time::Duration,
};

use anteroom_proxy::{
    Connection, Content, Origins, PreviewLinks, PreviewLog, Previews, Server, Site, Traffic, serve_previews,
};
use anteroom_schema::{
    Code, Digest, Error, Result, TokenId,
    artifact::{Artifact, ArtifactFile},
    settings::Settings,
};
use async_trait::async_trait;
use axum::body::Body;
use bstr::ByteSlice;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_util::sync::CancellationToken;

use crate::{Target, parts, runtime};

const FILES: &str = "ffffffffffffffffffffffffffffffff";
const APP: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";

/// Two public sites. The app answers with `headers`, and keeps the head that it `heard`.
#[derive(Default)]
struct Sites {
    headers: Mutex<Option<Vec<u8>>>,
    heard: Arc<Mutex<Vec<u8>>>,
}

/// An input is a path, the visitor's headers and the app's.
pub fn gateway() -> Target {
    let (runtime, sites) = (runtime(), Arc::new(Sites::default()));
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    let links = PreviewLinks::new(&[0; 32], Origins::new(None, address, address).unwrap());
    let door = serve_previews(listener, Arc::clone(&sites), links, CancellationToken::new());
    runtime.spawn(Traffic::of_gateway(&Settings::default(), 1024).govern(door));

    let seeds = [
        "docs?é\u{80}",
        "docs/a%20b.txt?x\x1eRange: bytes=1-2\nIf-None-Match: W/\"a\", *x\nX-Request-Id: a-1\x1eETag: 1",
        "docs/\x1eCookie: a=1; anteroom-preview=0123456789abcdef.1.00\nAccept: text/html\n\
         X-Forwarded-For: 192.0.2.1, [::1]:2\x1eSet-Cookie: b=2; Domain=localhost; Path=/x\nLocation: http://localhost:8080/a",
    ];
    Target::new(seeds, move |input| {
        let [path, sent, answered] = parts(input);
        *sites.headers.lock().unwrap() = Some(header_lines(answered));
        let ask = async |label| {
            let start = format!(" HTTP/1.1\r\nHost: {label}.localhost:{}\r\n", address.port());
            let request =
                [b"GET /", &path.replace("\n", "")[..], start.as_bytes(), &header_lines(sent), b"\r\n"];
            let mut stream = TcpStream::connect(address).await.unwrap();
            stream.write_all(&request.concat()).await.unwrap();
            head(&mut stream).await
        };
        let answers = runtime.block_on(async { [ask(FILES).await, ask(APP).await] });
        for answer in &answers {
            // A panic in the gateway shows as no answer.
            assert!(
                answer.starts_with(b"http/1.") && !answer[8..].starts_with(b" 500"),
                "{}",
                answer.as_bstr()
            );
            for mut cookie in values(answer, "set-cookie:") {
                assert!(!cookie.next().unwrap().starts_with(b"anteroom-"), "{}", answer.as_bstr());
                assert!(!cookie.any(|attribute| attribute.starts_with(b"domain")), "{}", answer.as_bstr());
            }
        }
        let heard = std::mem::take(&mut *sites.heard.lock().unwrap());
        assert!(
            !values(&heard, "cookie:").flatten().any(|pair| pair.starts_with(b"anteroom-")),
            "{}",
            heard.as_bstr()
        );
        assert_eq!(values(&heard, "authorization:").count(), 0);
        !heard.is_empty() && answers.iter().all(|answer| matches!(answer[9], b'2' | b'3'))
    })
}

/// None that announce a body, which would be waited for.
fn header_lines(text: &[u8]) -> Vec<u8> {
    let frames = |line: &[u8]| {
        ["content-length", "transfer-encoding", "expect"]
            .iter()
            .any(|name| line.to_ascii_lowercase().contains_str(name))
    };
    let lines = text.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty() && !frames(line));
    lines.flat_map(|line| [line, b"\r\n"].concat()).collect()
}

/// In lower case.
async fn head(stream: impl AsyncRead + Unpin) -> Vec<u8> {
    let (mut stream, mut head) = (BufReader::new(stream), Vec::new());
    while stream.read_until(b'\n', &mut head).await.is_ok_and(|bytes| bytes > 2) {}
    head.to_ascii_lowercase()
}

/// Each such header's value, parted at its semicolons.
fn values<'a>(head: &'a [u8], name: &'a str) -> impl Iterator<Item = impl Iterator<Item = &'a [u8]>> {
    let values = ByteSlice::lines(head).filter_map(move |line| line.strip_prefix(name.as_bytes()));
    values.map(|value| value.split_str(";").map(<[u8]>::trim_ascii))
}

#[async_trait]
impl Previews for Sites {
    async fn site(&self, label: &str, _: Option<&TokenId>) -> Result<Option<Arc<Site>>> {
        let file = |path: &str| (path.parse().unwrap(), ArtifactFile { digest: Digest::of(path), size: 10 });
        let content = match label {
            APP => Content::Server { server: Server::Build([0; 8].into()), routes_by_base: false },
            _ => Content::Files(
                Artifact { files: ["index.html", "docs/index.html", "docs/a b.txt"].map(file).into() }.into(),
            ),
        };
        let (connect, backends, cookie_life) = (Vec::new(), Vec::new(), Duration::from_secs(60));
        Ok(Some(Site { content, built_for: label.into(), connect, backends, cookie_life, log: None }.into()))
    }

    async fn read(&self, file: &ArtifactFile, range: Range<u64>) -> Result<Body> {
        assert!(range.start < range.end && range.end <= file.size, "{range:?}");
        Ok(vec![b'x'; range.count()].into())
    }

    async fn connect(&self, _: &Server) -> Result<Box<dyn Connection>> {
        let ((near, mut far), heard) = (tokio::io::duplex(1 << 16), Arc::clone(&self.heard));
        let start = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n";
        // Asked again after an answer that could not be read, it has crashed. That spares the gateway's long wait.
        let headers =
            self.headers.lock().unwrap().take().ok_or_else(|| Error::new(Code::NoPreview, "", ""))?;
        let answer = [start, &headers[..], b"\r\n"].concat();
        tokio::spawn(async move {
            let head = head(&mut far).await;
            *heard.lock().unwrap() = head;
            let _ = far.write_all(&answer).await;
            let _ = far.shutdown().await;
            let _ = far.read_to_end(&mut Vec::new()).await;
        });
        Ok(Box::new(near))
    }

    fn note(&self, _: &PreviewLog, _: String) {}
}
